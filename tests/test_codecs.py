"""Every layout and codec gives the pixels that were written, or those of an independent decoder."""

import itertools

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from helpers import assert_same
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

from texlib import read_image, read_tiled
from texlib._core.files.reading import open_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
RGB = data.coffee()[100:170, 200:290].copy()
CLEAR = np.tile(np.arange(90) < 30, (70, 1))
ALPHA = np.where(CLEAR, 0, 255).astype(np.uint8)
PICTURES = {
    "L": RGB[..., 1],
    "LA": np.dstack([RGB[..., 1], ALPHA]),
    "RGB": RGB,
    "RGBA": np.dstack([RGB, ALPHA]),
}
TYPES = dict.fromkeys(["none", "lzw", "zlib", "zstd", "lzma", "packbits"], "u1 u2 i2 f2 f4")
TYPES |= {"png": "u1 u2", "jpeg2000": "u1 u2 i2", "jpegxl": "u1 u2 f4", "jpegxr": "u1 u2", "lerc": "u1 i2 f4"}


def shown(picture):
    """As RGB, with the clear part masked."""
    samples = np.atleast_3d(picture)
    rgb = samples[..., :3] if samples.shape[-1] > 2 else samples[..., :1].repeat(3, -1)
    return np.ma.array(rgb, mask=np.dstack([CLEAR & (samples.shape[-1] in (2, 4))] * 3))


def write_tiff(path, picture, is_planar=False, **options):
    count = np.atleast_3d(picture).shape[-1]
    if count > 1:
        options["planarconfig"] = "separate" if is_planar else "contig"
    tifffile.imwrite(
        path,
        np.moveaxis(picture, -1, 0) if is_planar and count > 1 else picture,
        photometric="rgb" if count > 2 else "minisblack",
        extrasamples=["unassalpha"] if count in (2, 4) else None,
        **options,
    )


@pytest.mark.parametrize("mode", PICTURES)
@pytest.mark.parametrize("codec", TYPES)
def test_lossless_tiff_whole_and_in_part(codec, mode, tmp_path):
    if (codec, mode) == ("jpegxr", "LA"):
        pytest.skip("JPEG XR has no such layout")
    layouts = itertools.product(TYPES[codec].split(), [None, (32, 48)], [False, True])
    for dtype, tile, is_planar in layouts:
        picture, path = PICTURES[mode].astype(dtype), tmp_path / "a.tif"
        write_tiff(path, picture, is_planar, compression=codec, tile=tile, rowsperstrip=16)
        image = read_image(path, color=True)
        assert image.dtype == dtype
        assert_same(image, shown(picture))
        with open_image(path) as source:
            for window in np.s_[5:40, 20:61], np.s_[30:70, 47:49]:
                assert_same(source.read(color=True, window=window), image[window])


@pytest.mark.parametrize("tile", [None, (32, 48)])
@pytest.mark.parametrize(("codec", "mode"), [("jpeg", "L"), ("jpeg", "RGB"), ("webp", "RGB")])
def test_lossy_tiff_against_gdal(codec, mode, tile, tmp_path):
    write_tiff(
        path := tmp_path / "a.tif",
        PICTURES[mode],
        compression=codec,
        tile=tile,
        rowsperstrip=16,
        subsampling=(1, 1),
    )
    with rasterio.open(path) as file:
        assert_allclose(read_image(path, band="all"), np.moveaxis(file.read(), 0, -1).astype(int), atol=2)


@pytest.mark.parametrize("codec", ["aperio_jp2000_rgb", "aperio_jp2000_ycbc"])
def test_a_slide_is_its_largest_level(codec, tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "slide.svs") as file:
        for level in RGB, RGB[::4, ::4]:
            file.write(level, compression=codec, tile=(32, 32), description="Aperio Image", metadata=None)
    with open_image(path) as source:
        assert_array_equal(source.read(color=True), RGB)
    assert_array_equal(read_tiled(path, band="all").compute(), RGB)


@pytest.mark.parametrize("mode", PICTURES)
@pytest.mark.parametrize("suffix", ["jp2", "j2k"])
def test_jpeg_2000_from_two_writers(suffix, mode, tmp_path):
    path, deep = tmp_path / f"a.{suffix}", PICTURES[mode] * np.uint16(257)
    Image.fromarray(PICTURES[mode]).save(path)
    assert_same(read_image(path, color=True), shown(PICTURES[mode]))
    path.write_bytes(imagecodecs.jpeg2k_encode(deep, codecformat=suffix))
    assert_same(read_image(path, color=True), shown(deep))


@pytest.mark.parametrize(
    ("mode", "suffix"), [("YCbCr", "jp2"), ("YCbCr", "tif"), ("CMYK", "jp2"), ("CMYK", "tif")]
)
def test_other_colour_spaces_become_rgb(mode, suffix, tmp_path):
    if (mode, suffix) == ("CMYK", "jp2"):
        pytest.importorskip("PIL", "11.1", "an older Pillow cannot write the file")
    Image.fromarray(RGB).convert(mode).save(path := tmp_path / f"a.{suffix}")
    assert_allclose(read_image(path, color=True), RGB.astype(int), atol=4)


def test_alpha_after_several_bands(tmp_path):
    bands = np.dstack([RGB, RGB[..., :2], ALPHA])
    options = {"photometric": "minisblack", "planarconfig": "contig", "extrasamples": [0, 0, 0, 0, 2]}
    tifffile.imwrite(path := tmp_path / "a.tif", bands, **options)
    assert_same(read_image(path), np.ma.array(RGB[..., 0], mask=CLEAR))
    assert_array_equal(read_image(path, band="all").mask, np.dstack([CLEAR] * 5 + [CLEAR & False]))


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16, 16), "compression": "zlib"}])
def test_the_slices_of_a_volume_in_one_directory_are_pages(options, rng, tmp_path):
    volume = rng.integers(0, 999, (20, 30, 40), np.uint16)
    tifffile.imwrite(path := tmp_path / "a.tif", volume, volumetric=True, photometric="minisblack", **options)
    assert_array_equal([read_image(path, page=k) for k in range(20)], volume)
