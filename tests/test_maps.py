import dask.array as da
import numpy as np
import pytest
import tifffile
from helpers import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st

import texlib

RANDOM = np.random.default_rng(0)
IMAGE = np.ma.MaskedArray(RANDOM.integers(0, 999, (45, 50), np.uint16), RANDOM.random((45, 50)) < 0.01)
chunk_sizes = st.tuples(st.integers(5, 50), st.integers(5, 50))


@pytest.mark.parametrize("name", ["LBP", "DIFF4", "LBP(24,3)", "VAR(8,7)"])
@settings(max_examples=6)
@given(chunks=chunk_sizes)
def test_measures_survive_tiling(name, chunks):
    lazy, expected = texlib.measure(da.from_array(IMAGE, chunks), name), texlib.measure(IMAGE, name)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same(lazy.compute(), expected)


@pytest.mark.parametrize("method", ["gmrf", "glcm", "psd"])
@settings(max_examples=8)
@given(chunks=chunk_sizes, window=st.tuples(st.integers(5, 45), st.integers(5, 20)), step=st.integers(1, 12))
def test_descriptors_survive_tiling(method, chunks, window, step):
    lazy, expected = (
        texlib.describe(image, method, window, step) for image in (da.from_array(IMAGE, chunks), IMAGE)
    )
    assert lazy.shape == expected.shape
    np.testing.assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("shape", [(20, 20, 3), (3, 20, 21)])
def test_lazy_colour_and_stacks(shape, rng):
    image = rng.integers(0, 256, shape, np.uint8)
    assert_same(texlib.circular_lbp(da.from_array(image, (2, 10, 2))).compute(), texlib.circular_lbp(image))
    assert_same(
        texlib.describe(da.from_array(image, (2, 10, 2)), "glcm", 3, 1).compute(),
        texlib.describe(image, "glcm", 3, 1),
    )


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((600, 2100), {}),
        ((600, 2100), {"tile": (128, 128), "compression": "zlib", "extratags": [(42113, "s", 0, "7")]}),
        ((600, 90), {"rowsperstrip": 7, "compression": "lzw", "photometric": "miniswhite"}),
        ((600, 90), {"byteorder": ">", "extratags": [(274, "H", 1, 6)]}),
        ((600, 2100), {"tile": (256, 256)}),
        ((3, 600, 90), {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}),
        ((600, 90, 3), {"photometric": "rgb", "compression": "jpeg", "rowsperstrip": 16}),
        ((600, 90, 3), {"photometric": "rgb", "tile": (64, 64)}),
        ((3, 600, 90), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
)
def test_read_tiled_equals_read_image(shape, options, rng, tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        rng.integers(0, 99, shape, np.uint8 if "jpeg" in options.values() else np.uint16),
        **options,
    )
    assert_same(texlib.read_tiled(path).compute(), texlib.read_image(path))


def geotiff(path, image, placing, raster_type=1):
    keys = (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, raster_type, 3072, 0, 1, 32633)
    tags = [
        (34735, "H", 16, keys),
        (42113, "s", 0, "0"),
        *((code, "d", len(v), v) for code, v in placing.items()),
    ]
    tifffile.imwrite(
        path, image, tile=(64, 64), extratags=tags, resolution=(400, 400), resolutionunit="centimeter"
    )


def ground(path, row, column):
    """The map coordinates of a pixel's centre, by the GeoTIFF specification."""
    with tifffile.TiffFile(path) as file:
        tags, half = file.pages[0].tags, 0.5 * (file.geotiff_metadata["GTRasterTypeGeoKey"] == 1)
        if 34264 in tags:
            return (np.reshape(tags[34264].value, (4, 4)) @ [column + half, row + half, 0, 1])[:2]
        (i, j, _, x, y, _), (dx, dy, _) = tags[33922].value, tags[33550].value
        return x + (column + half - i) * dx, y - (row + half - j) * dy


@pytest.mark.parametrize("raster_type", [1, 2])
@pytest.mark.parametrize(
    ("window", "step", "lead", "placing"),
    [
        (7, 1, 3, {33550: (10, 20, 0), 33922: (0, 0, 0, 5e5, 4e6, 0)}),
        (32, 16, 0, {33550: (10, 20, 0), 33922: (2, 3, 0, 5e5, 4e6, 0)}),
        (16, 3, 2, {34264: (9, 1, 0, 5e5, 2, -8, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1)}),
    ],
)
def test_map_keeps_values_and_place(window, step, lead, placing, raster_type, rng, tmp_path):
    image = rng.integers(1, 4096, (800, 270), np.uint16)
    image[:40, :40] = 0
    geotiff(source := tmp_path / "source.tif", image, placing, raster_type)
    target = texlib.map_texture(source, tmp_path / "map.tif", "glcm", window, step)
    saved, expected = (
        tifffile.imread(target),
        texlib.describe(np.ma.masked_equal(image, 0), "glcm", window, step),
    )
    frame = np.full((800 // step, 270 // step, 5), np.nan, np.float32)
    frame[lead : lead + len(expected), lead : lead + expected.shape[1]] = expected
    np.testing.assert_array_equal(saved, frame)
    centre = (window - 1) / 2
    assert ground(target, lead + 5, lead + 9) == pytest.approx(
        ground(source, 5 * step + centre, 9 * step + centre), abs=1e-6
    )
    with tifffile.TiffFile(target) as file:
        assert file.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32633
        assert file.pages[0].resolution == pytest.approx((400 / step,) * 2)
    assert np.ma.is_masked(texlib.read_image(target, band=1))


def test_map_loses_no_file(tmp_path):
    tifffile.imwrite(source := tmp_path / "source.tif", np.eye(40))
    (target := tmp_path / "map.tif").write_text("earlier work")
    with pytest.raises(FileExistsError):
        texlib.map_texture(source, target)
    with pytest.raises(FileExistsError):
        texlib.map_texture(source, source, overwrite=True)
    with pytest.raises(ValueError, match="smaller than"):
        texlib.map_texture(source, target, window=99, overwrite=True)
    assert target.read_text() == "earlier work" and len(list(tmp_path.iterdir())) == 2
