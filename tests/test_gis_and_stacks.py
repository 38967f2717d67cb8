"""Files as GIS and microscopy programs save them."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from helpers import assert_same
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.control import GroundControlPoint
from rasters import PLACE, save

import texlib
from texlib import map_texture, read_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
PICTURE = np.random.default_rng(0).integers(0, 226, (96, 128), np.uint8)
LEFT = np.tile(np.arange(128) < 48, (96, 1))


def place_of_map(source, **options):
    with rasterio.open(map_texture(source, source.with_name("map.tif"), window=7, **options)) as file:
        return file.transform


@pytest.mark.parametrize("kind", ["internal mask", "mask beside", "png, mask beside", "lerc", "sparse"])
def test_no_data_is_as_gdal_sees_it(kind, tmp_path):
    path, lowest = tmp_path / "a.tif", float(np.finfo("f4").min)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind == "internal mask"):
        if kind == "lerc":
            save(path, np.where(LEFT, np.nan, PICTURE).astype("f4"), nodata=np.nan, compress="lerc")
        elif kind == "sparse":
            blocks = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
            save(path, np.where(LEFT, lowest, PICTURE).astype("f4"), nodata=lowest, **blocks)
        else:
            save(path, PICTURE, mask=LEFT)
    if kind.startswith("png"):
        Image.fromarray(PICTURE).save(path, "PNG")
    assert_same(read_image(path), np.ma.MaskedArray(PICTURE, LEFT))
    assert_same(texlib.read_tiled(path).compute(), read_image(path))
    mapped = read_image(map_texture(path, tmp_path / "map.tif", window=7))
    assert_array_equal(mapped.mask[3:-3, 3:-3], LEFT[3:-3, 3:-3])


def test_a_band_is_not_masked_by_itself_or_by_a_plain_second_band(tmp_path):
    infrared = np.where(LEFT, 0, PICTURE)
    four = save(tmp_path / "a.tif", PICTURE, PICTURE, PICTURE, infrared)
    assert_same(read_image(four, band=3), infrared)
    two = save(
        tmp_path / "a.jp2",
        PICTURE.astype("u2"),
        infrared.astype("u2"),
        driver="JP2OpenJPEG",
        reversible=True,
        quality=100,
    )
    assert_same(read_image(two, band=0), PICTURE)
    assert place_of_map(two, band=0) == PLACE


@pytest.mark.parametrize(("name", "beside"), [("a.tif", "a.tfw"), ("a.png", "a.pgw")])
def test_a_world_file_places_the_map(name, beside, tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / name)
    (tmp_path / beside).write_text("10\n0\n0\n-10\n500005\n3999995\n")
    assert place_of_map(tmp_path / name) == PLACE


def test_an_overview_and_control_points_keep_their_place(tmp_path):
    with rasterio.open(save(tmp_path / "a.tif", PICTURE), "r+") as file:
        file.build_overviews([2])
    assert place_of_map(tmp_path / "a.tif", page=1) == PLACE * rasterio.Affine.scale(2)
    points = [GroundControlPoint(row, column, column, -row) for row, column in [(0, 0), (8, 40), (80, 16)]]
    source = save(tmp_path / "b.tif", PICTURE, transform=None, gcps=points)
    with rasterio.open(map_texture(source, tmp_path / "c.tif", window=8, step=8)) as file:
        assert [(point.row, point.col, point.x) for point in file.gcps[0]] == [
            (0, 0, 0),
            (1, 5, 40),
            (10, 2, 16),
        ]


def test_planar_jpeg_and_any_name(tmp_path):
    path = save(tmp_path / "a.gtif", *[PICTURE] * 3, compress="jpeg", interleave="band", jpeg_quality=100)
    assert np.abs(read_image(path) - PICTURE.astype(int)).max() <= 2
    assert read_image(save(tmp_path / "b.dat", *[PICTURE] * 8), band="all").shape == (96, 128, 8)
    assert texlib.TextureHistogram("LBP").fit_transform(tmp_path).shape == (1, 256)


def test_a_map_of_several_bands_names_them(tmp_path):
    bands = PICTURE.astype("u2"), PICTURE[::-1] * np.uint16(40)
    source = save(tmp_path / "a.tif", *bands)
    with rasterio.open(source, "r+") as file:
        file.descriptions = "red", "<near & infrared>"
    with rasterio.open(map_texture(source, tmp_path / "b.tif", window=8, step=8, band="all")) as file:
        assert (
            file.descriptions[6] == "<near & infrared>_contrast"
            and len(json.loads(file.tags()["range"])) == 2
        )
        assert_array_equal(file.read(7), texlib.describe(bands[1], "glcm", 8, 8)[..., 1].astype("f4"))


@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {"compression": "zlib"}]
)
def test_a_microscopes_stack_is_addressed_by_its_axes(options, rng, tmp_path):
    stack, path = rng.integers(0, 999, (2, 5, 2, 20, 30), np.uint16), tmp_path / "a.tif"
    tifffile.imwrite(path, stack, metadata={"axes": "TZCYX"}, **options)
    assert_array_equal(read_image(path, page=7, band=1), stack[1, 2, 1])
    assert_array_equal(texlib.read_tiled(path, page={"t": 1, "Z": 3}).compute(), stack[1, 3, 0])
    assert_array_equal(read_image(path, page=1, band="all"), np.moveaxis(stack[0, 1], 0, -1))
    for wrong in {"band": 2}, {"page": 10}, {"page": {"Z": 5}}, {"page": {"Q": 0}}:
        with pytest.raises(ValueError, match="2 time × 5 depth × 2 channel"):
            read_image(path, **wrong)


@pytest.mark.parametrize("imagej", [True, False])
def test_a_display_colour_is_not_data(imagej, tmp_path):
    blue = np.outer([0, 0, 257], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, imagej=imagej, colormap=blue)
    assert_array_equal(read_image(tmp_path / "a.tif"), PICTURE)


@pytest.mark.skipif(
    sys.platform != "linux", reason="counts bytes in /proc, and uses a name that is not UTF-8"
)
def test_one_long_strip_is_read_once(rng, tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    path = tmp_path / os.fsdecode(b"caf\xe9.tif")
    tifffile.imwrite(
        path, rng.integers(0, 4096, (2000, 2000), np.uint16), compression="zlib", rowsperstrip=2000
    )
    assert texlib.read_tiled(path).npartitions == 1
    for _ in range(2):  # the first turn also reads libraries
        before = bytes_read()
        map_texture(path, tmp_path / "map.tif", step=40, overwrite=True)
    assert bytes_read() - before < 1.5 * path.stat().st_size


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_can_map_after_its_parent(tmp_path):
    source = save(tmp_path / "a.tif", PICTURE)
    map_texture(source, tmp_path / "b.tif")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(map_texture, (source, tmp_path / "c.tif")).get(60).exists()


def test_a_killed_map_leaves_no_target_and_the_next_write_clears_its_litter(tmp_path):
    source = save(tmp_path / "a.tif", PICTURE)
    code = "import os, sys, texlib.maps.writing as w; w.tqdm = lambda *a, **k: os.kill(os.getpid(), 9)"
    killed = subprocess.run(
        [sys.executable, "-c", f"{code}; w.map_texture(*sys.argv[1:])", source, tmp_path / "b.tif"]
    )
    assert killed.returncode == -signal.SIGKILL and len(os.listdir(tmp_path)) == 2
    map_texture(source, tmp_path / "c.tif")
    assert sorted(os.listdir(tmp_path)) == ["a.tif", "c.tif"]


def test_a_bad_target_or_size_is_refused_before_any_pixel_is_read(tmp_path, monkeypatch):
    tifffile.imwrite(source := tmp_path / "a.tif", shape=(40_000, 30_000), dtype="u1")
    monkeypatch.setattr("texlib._core.files.source.Source.read", None)
    for target, cause in (tmp_path / "absent/b.tif", "no folder"), (tmp_path, "is a folder"):
        with pytest.raises(OSError, match=cause):
            map_texture(source, target, overwrite=True)
    with pytest.raises(ValueError, match="at most"):
        texlib.segment(source)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: type("Usage", (), {"free": 10**9}))
    with pytest.raises(OSError, match=r"1\.0 GB free"):
        map_texture(source, tmp_path / "b.tif")


def test_an_old_csv_survives_a_bad_name_and_a_full_disk(tmp_path, monkeypatch):
    def half(path, content):
        path.write_text("half")
        raise OSError("No space left on device")

    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(ValueError, match=r"caf.*not UTF-8"):
        texlib.write_csv(pd.DataFrame({"file": ["caf\udce9.png"]}, dtype=object), path)
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(OSError, match="No space"):
        texlib.write_csv(pd.DataFrame({"file": ["a"]}), path)
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["a.csv"]


def test_any_path_may_start_at_home_and_thumbnails_are_passed_over(textures, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "grass", "brick":
        for k, file in enumerate(["0.png", "1.png", "@eaDir/0.png/SYNOPHOTO_THUMB_M.jpg"]):
            (tmp_path / "Pictures" / name / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(textures[name][64 * k :][:64, :64]).save(tmp_path / "Pictures" / name / file)
    one, index = "~/Pictures/grass/0.png", texlib.TextureIndex("~/index", "gmrf")
    assert index.add("~/Pictures").added == 4 and index.search(one).refine(one)._repr_html_()
    assert index.remove(one) == 1 and index.remove("~/Pictures/brick") == 2
    texlib.write_csv(texlib.compare_features("~/Pictures", features=["LBP"]).predictions, "~/a.csv")
    assert len(pd.read_csv(tmp_path / "a.csv")) == 4 and texlib.read_tiled(one).shape == (64, 64)
    assert map_texture(one, "~/map.tif") == tmp_path / "map.tif"
