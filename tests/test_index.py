import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import texlib
from texlib.retrieval.index import METHODS

NAMES = ["brushed", "grass", "rain", "maze", "weave", "bark"]


@pytest.fixture
def photos(tmp_path, textures):
    folder = tmp_path / "it's 100% #1?" / "photos"
    folder.mkdir(parents=True)
    for name in NAMES:
        Image.fromarray(textures[name][:160, :192]).save(folder / f"{name}.png", compress_level=0)
    return folder


@pytest.fixture(params=METHODS)
def index(request, photos):
    with texlib.TextureIndex(photos.parent / "photos.texidx", request.param) as index:
        index.add(photos)
        yield index


def stems(hits):
    return [Path(hit.path).stem for hit in hits]


def test_finds_each_image_whole_and_by_an_unseen_part(index, photos, textures):
    for name in NAMES:
        assert stems(index.search(photos / f"{name}.png"))[0] == name
        assert stems(index.search(textures[name], box=(300, 300, 96, 128), top=1)) == [name]
    frame = index.search(textures["maze"], top=99).to_frame()
    assert list(frame) == ["path", "distance", "top", "left", "height", "width"]
    assert len(frame) == 6 and frame.distance.is_monotonic_increasing and Path(frame.path[0]).is_absolute()


def test_matching_area_lies_on_the_texture(index, photos, textures):
    index.remove(photos)
    Image.fromarray(np.hstack([textures["sand"][:192, :192], textures["coral"][:192, :192]])).save(
        photos / "two.png"
    )
    index.add(photos / "two.png")
    hit = index.search(textures["coral"][300:400, 300:400])[0]
    assert hit.left >= 176 and hit.left + hit.width <= 384


def test_images_without_seeds_or_texture_are_found(index, photos, rng):
    Image.fromarray(rng.integers(0, 256, (32, 40), np.uint8)).save(photos / "tiny.png")
    Image.new("L", (80, 80), 7).save(photos / "flat.png")
    index.add(photos)
    for name in ("tiny", "flat"):
        hits = index.search(photos / f"{name}.png")
        assert stems(hits)[0] == name and np.isfinite(hits.to_frame().distance).all()


def test_add_is_incremental_and_reports_damage(index, photos, textures):
    assert index.add(photos) == (0, 6, {})
    index.search(textures["tweed"])
    Image.fromarray(textures["tweed"][:160, :160]).save(photos / "maze.png")
    (photos / "broken.jpg").write_bytes(b"no image")
    (photos / "._brick.png").write_bytes(b"clutter")
    Image.new("L", (9, 99)).save(photos / "icon.png")
    with pytest.warns(UserWarning, match="broken.jpg"):
        report = index.add(photos)
    assert report[:2] == (1, 5) and sorted(Path(path).name for path in report.failed) == [
        "broken.jpg",
        "icon.png",
    ]
    assert len(index) == 6 and stems(index.search(textures["tweed"]))[0] == "maze"


def test_remove(index, photos, textures):
    with pytest.raises(ValueError, match="absent"):
        index.remove([photos / "maze.png", photos / "absent.png"])
    assert index.remove(photos / "maze.png") == 1 and "maze" not in stems(index.search(textures["maze"]))
    with pytest.raises(ValueError, match="empty path"):
        index.remove("")
    assert index.remove(photos) == 5
    with pytest.warns(UserWarning, match="photos.texidx is empty"):
        assert len(index.search(textures["maze"]).to_frame()) == 0
    assert (photos / "maze.png").exists()


def test_moves_with_its_photos_and_ignores_how_a_folder_was_reached(index, photos, tmp_path, textures):
    before = index.search(textures["bark"]).to_frame()
    moved = shutil.move(photos.parent, tmp_path / "próbka 試料")
    (tmp_path / "link").symlink_to(moved)
    reopened = texlib.TextureIndex(moved / "photos.texidx")
    after = reopened.search(textures["bark"]).to_frame()
    assert all(Path(path).exists() for path in after.path) and after.distance.equals(before.distance)
    assert reopened.add(tmp_path / "link" / "photos").added == 0
    assert sorted(os.listdir(moved)) == ["photos", "photos.texidx"]


def test_search_during_add_and_recovery_from_a_kill(index, photos, textures):
    Image.fromarray(textures["dunes"]).save(photos.parent / "dunes.png")
    for k in range(300):
        os.link(photos.parent / "dunes.png", photos / f"copy{k}.png")
    slowly = "read = i._read; i._read = lambda *a: time.sleep(0.1) or read(*a)"
    script = f"import sys, time, texlib, texlib.retrieval.adding as i; {slowly};"
    script += "texlib.TextureIndex(sys.argv[1]).add(sys.argv[2], progress=False)"
    with subprocess.Popen([sys.executable, "-c", script, index.path, photos]) as adder:
        while (seen := len(index.search(textures["maze"][:64, :64], top=999))) == 6 and adder.poll() is None:
            time.sleep(0.02)
        adder.kill()
    reopened = texlib.TextureIndex(index.path)
    kept = len(reopened)
    assert 6 < seen <= kept < 306
    assert reopened.add(photos) == (306 - kept, kept, {})


def test_kill_in_the_middle_of_a_write_is_undone(index, textures):
    before = index.search(textures["maze"]).to_frame()
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA cache_size = 1');"
        "db.execute('UPDATE images SET data = zeroblob(1000000)'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, index.path], check=True)
    assert Path(f"{index.path}-journal").exists()
    assert texlib.TextureIndex(index.path).search(textures["maze"]).to_frame().equals(before)


def test_foreign_and_newer_files_are_refused_untouched(index, tmp_path):
    (tmp_path / "notes").write_text("my notes " * 99)
    (tmp_path / "byte").write_text("x")
    for path, statement in [
        (tmp_path / "other", "CREATE TABLE t (x)"),
        (index.path, "PRAGMA user_version = 99"),
    ]:
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)
    for path in (tmp_path / "notes", tmp_path / "byte", tmp_path / "other", index.path):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="newer" if path == index.path else "not a texture index"):
            texlib.TextureIndex(path)
        assert path.read_bytes() == before


def test_bad_settings_create_nothing_and_change_nothing(tmp_path):
    with pytest.raises(ValueError, match="seed_rule"):
        texlib.TextureIndex(tmp_path / "a", "gmrf", seed_rule="best")
    assert not (tmp_path / "a").exists()
    texlib.TextureIndex(tmp_path / "a", "gmrf", threshold=0.3)
    with pytest.raises(ValueError, match="was made with"):
        texlib.TextureIndex(tmp_path / "a", threshold=0.2)
    with pytest.raises(OSError, match="absent"):
        texlib.TextureIndex(tmp_path / "absent" / "a")


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((-1, 0, 64, 64), "outside"),
        ((0, 150, 64, 64), "outside"),
        ((0, 0, 31, 64), "smaller"),
        ((0, 0, 64), "top, left"),
    ],
)
def test_bad_boxes_name_the_cause(box, cause, index, photos):
    with pytest.raises(ValueError, match=cause):
        index.search(photos / "maze.png", box)


def test_feedback_draws_relevant_images_near_and_pushes_others_away(index, textures):
    hits = index.search(textures["sand"][:96, :96])
    last = hits[-1]
    worse = hits.refine(irrelevant=hits[0])
    assert next(hit for hit in worse if hit.path == hits[0].path).distance > hits[0].distance
    for _ in range(20):
        hits = hits.refine(relevant=[last.path])
    assert last.path in [hit.path for hit in hits[:2]]
    with pytest.raises(ValueError, match="both"):
        hits.refine([last], [last])
    with pytest.raises(ValueError, match="not in the index"):
        hits.refine(["absent.png"])


def test_equations_5_6_and_7(tmp_path, rng):
    # An image of one texel has that texel as its only vector, so the equations can be followed by hand.
    images = [texlib.datasets.to_uint8(texlib.datasets.gmrf(32, {(0, 1): w})) for w in (0.1, 0.2, 0.3, 0.4)]
    paths = [tmp_path / f"{k}.png" for k in range(3)]
    for image, path in zip(images, paths, strict=False):
        Image.fromarray(image).save(path)
    a, b, c, query = (texlib.describe(image)[0, 0] for image in images)
    index = texlib.TextureIndex(tmp_path / "index", "gmrf")
    index.add(paths)
    hits = index.search(images[3])
    floor = np.where([0, 0, 1, 0, 0, 1, 0], 0.05 * a, 0.01)
    assert hits.to_frame().set_index("path").distance[str(paths[0])] == pytest.approx(
        np.linalg.norm((query - a) / floor)
    )
    once = hits.refine(paths[:2])
    np.testing.assert_allclose(once.query, (query + (a + b) / 2) / 2)
    np.testing.assert_allclose(once.refine(paths[2]).query, (once.query + c) / 2)
    np.testing.assert_allclose(
        hits.refine(paths[:2], paths[2:], chi=1, delta=0.5).query, (query + a + b - c / 2) / 2.5
    )
    with pytest.raises(ValueError, match="positive"):
        hits.refine(irrelevant=paths, delta=1)
