"""The panel's Python half, driven by the messages that the browser sends, and the thumbnails."""

import base64
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import tifffile
from PIL import Image

import texlib
from texlib.retrieval.hits import Hit
from texlib.retrieval.names import matching
from texlib.retrieval.thumbnails import NO_DATA, hits_html, thumbnail

BOX = (10, 20, 64, 96)


@pytest.fixture
def index(tmp_path, textures):
    for name, image in zip(["a/x", "b/x", "a/<b>x", "a/$a_b$"], textures.values(), strict=False):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image[:128, :160]).save(tmp_path / f"{name}.png")
    index = texlib.TextureIndex(tmp_path / "photos.texidx", method="gmrf")
    index.add(tmp_path, progress=False)
    return index


def send(panel, action, *buffers, **details):
    panel._handle_custom_msg({"action": action, **details}, list(map(memoryview, buffers)))
    return panel._status["message"]


def tick(panel, path, verdict):
    send(panel, "mark", key=quote(path), verdict=verdict)


def test_marks_last_and_can_be_taken_back_or_undone(index):
    panel = texlib.SearchPanel(index, box=BOX)
    first = panel.hits
    _, b, c, d = first.paths
    tick(panel, d, True)
    send(panel, "top", top=2)  # hides the ticked result
    send(panel, "refine")
    assert "Tick" in send(panel, "refine") and panel._status["round"] == 1
    tick(panel, b, False)
    tick(panel, c, True)
    send(panel, "refine")
    both = first.refine(d).refine(c, b)[:2]
    assert list(panel.hits) == both and panel.marks == {d: True, b: False, c: True}
    send(panel, "box", box=list(BOX))  # the same box again loses nothing
    tick(panel, d, None)
    assert list(panel.hits) == first.refine(c, b)[:2] and panel._status["round"] == 1
    send(panel, "pick", key=quote(b))
    assert not panel.marks
    send(panel, "undo")
    send(panel, "undo")
    assert list(panel.hits) == both and panel._status["box"] == BOX
    send(panel, "undo")
    assert list(panel.hits) == first.refine(d)[:2] and panel._status["waiting"] == 2


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("orange peel", "a"),
        ("PEEL_or", "a"),
        ("caf\u00e9", "bc"),
        ("cafe\u0301", "bc"),
        ("cafe", "bc"),
        ("x", ""),
    ],
)
def test_filter_forgives_separators_case_and_accents(typed, found):
    names = {"a": "Orange_peel-01.png", "b": "cafe\u0301.jpg", "c": "caf\u00e9 2.jpg"}
    assert matching(names, typed) == list(found)


def test_opens_when_the_first_photograph_has_gone(index):
    index.paths[0].unlink()
    panel = texlib.SearchPanel(index)
    assert panel._status["message"] == "" and panel.hits.paths[0] == str(index.paths[1])


def test_actions_give_what_the_index_gives(index):
    panel = texlib.SearchPanel(index, top=3)
    assert list(panel.hits) == list(index.search(index.paths[0], top=3))
    send(panel, "pick", key=panel._choices["listed"][2][0])
    send(panel, "box", box=list(BOX))
    expected = index.search(index.paths[2], BOX, top=3)
    good, bad = expected.paths[1:]
    for _ in range(2):
        assert list(panel.hits) == list(expected)
        tick(panel, good, True)
        tick(panel, bad, False)
        send(panel, "refine")
        expected, good, bad = expected.refine(good, bad), bad, good
    send(panel, "top", top=2)
    assert list(panel.hits) == expected[:2]


def test_list_tells_folders_apart_and_stays_short(index, monkeypatch):
    panel = texlib.SearchPanel(index)
    send(panel, "find", text="/X.")
    assert [name for _, name in panel._choices["listed"]] == ["a/x.png", "b/x.png"]
    monkeypatch.setattr(type(index), "paths", [Path(f"/photos/{k:05}.jpg") for k in range(10_000)])
    send(panel, "find", text="")
    assert (len(panel._choices["listed"]), panel._choices["found"]) == (200, 10_000)
    send(panel, "find", text="9999")
    assert [name for _, name in panel._choices["listed"]] == ["09999.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_name_that_is_not_utf8(index, tmp_path):
    path = index.paths[0].rename(tmp_path / os.fsdecode(b"caf\xe9.png"))
    index.add(path, progress=False)
    panel = texlib.SearchPanel(index, index.paths[1])
    assert send(panel, "pick", key=panel._choices["listed"][-1][0]) == ""
    assert b"caf?.png" in json.dumps(panel.get_state(), ensure_ascii=False).encode()
    assert b"caf?.png" in hits_html(panel.hits).encode()


def test_upload_in_pieces_outlives_a_damaged_one(index, textures):
    image = textures["grass"][:128, :128].astype(np.float32)
    tifffile.imwrite(file := io.BytesIO(), image)
    panel, data = texlib.SearchPanel(index), file.getvalue()
    send(panel, "upload", data[:999], name="deep.tif", start=0, last=False)
    send(panel, "upload", data[999:], name="deep.tif", start=999, last=True)
    message = send(panel, "upload", data[:999], name="cut.tif", start=0, last=True)
    assert message.startswith("cannot read cut.tif") and os.sep not in message
    assert send(panel, "box", box=BOX) == ""
    assert list(panel.hits) == list(index.search(image, BOX))


def test_errors_are_messages_and_keep_the_results(index):
    panel = texlib.SearchPanel(index, box=BOX)
    before = panel.hits
    assert "smaller than" in send(panel, "box", box=[0, 0, 5, 5])
    assert "between 1 and 100" in send(panel, "top", top=0)
    assert "Tick" in send(panel, "refine")
    index.paths[3].unlink()
    assert "cannot read b/x.png" in send(panel, "pick", key=panel._choices["listed"][3][0])
    assert panel.hits is before and panel._status["box"] == BOX
    assert send(panel, "box", box=None) == "" and len(panel.hits) == 4


def test_empty_index(tmp_path, textures):
    index = texlib.TextureIndex(tmp_path / "empty.texidx", method="gmrf")
    for image in None, textures["brick"]:
        panel = texlib.SearchPanel(index, image)
        assert "empty" in panel._status["message"] and not panel.hits
        assert "image/jpeg" in panel._repr_mimebundle_()[0]


def test_still_is_repeatable_and_shows_the_box(index):
    first, again, other = (
        texlib.SearchPanel(index, box=box)._repr_mimebundle_()[0] for box in (BOX, BOX, None)
    )
    assert first["text/plain"] == "<SearchPanel: 4 results>"
    assert first["image/jpeg"] == again["image/jpeg"]
    for bundle, has_box in (first, True), (other, False):
        query = np.asarray(Image.open(io.BytesIO(base64.b64decode(bundle["image/jpeg"]))), int)[:, :370]
        assert (query[..., 0] - query[..., 2] > 60).any() == has_box


def test_html_is_escaped_short_and_free_of_paths(index, tmp_path):
    hits = index.search(index.paths[0])
    index.paths[3].unlink()
    html = hits._repr_html_()
    assert "&lt;b&gt;x.png" in html and str(tmp_path) not in html and html.count("<img") == 4
    html = hits_html([Hit("gone.png", 0, *BOX)] * 30)
    assert html.count("<img") == 24 and "6 more" in html


def test_thumbnails_do_not_import_the_widget_library():
    code = "import sys, texlib.retrieval.thumbnails; assert 'anywidget' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("dtype, scale", [("u2", 16), ("i2", -3), ("f4", 1e-6), ("f8", 1e9)])
def test_deep_images_are_stretched_despite_outliers_and_gaps(dtype, scale):
    ramp = np.tile(np.arange(160), (160, 1))
    image = np.ma.masked_array((ramp * scale).astype(dtype), ramp.T < 10)
    image[80, 80] = 1000 * scale
    pixels = np.asarray(thumbnail(image).picture)
    assert (pixels[:10] == NO_DATA).all()
    assert np.allclose(pixels[20, :, 0], np.linspace(0, 255, 160)[:: int(np.sign(scale))], atol=3)


def test_flat_and_empty_images():
    assert (np.asarray(thumbnail(np.full((40, 40), 7.0)).picture) == 128).all()
    assert (np.asarray(thumbnail(np.full((40, 40), np.nan)).picture) == NO_DATA).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_quick_jpeg_thumbnail_agrees_with_the_full_image(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(texlib.datasets.builtin_scenes(True)["coffee"]).save(tmp_path / "a.jpg", exif=exif)
    quick, full = thumbnail(tmp_path / "a.jpg"), thumbnail(texlib.read_image(tmp_path / "a.jpg", color=True))
    assert quick.shape == full.shape
    assert np.abs(np.asarray(quick.picture, int) - full.picture).mean() < 3


def test_outline_surrounds_the_box():
    pixels = np.asarray(thumbnail(np.zeros((800, 1600), np.uint8)).outlined((200, 400, 300, 500)))
    rows, columns = np.nonzero(pixels[..., 0])
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (18, 51, 38, 91)
