import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from texlib._core.colour import to_grey
from texlib._core.files.folders import find_images
from texlib._core.files.reading import read_image

ROWS, COLUMNS = np.indices((32, 45))
GREY16 = (30000 + 15000 * np.sin(ROWS / 5) + 300 * COLUMNS).astype(np.uint16)
GREY8 = (GREY16 >> 8).astype(np.uint8)
BITS = (GREY8 > 140).astype(np.uint8)
RGB16 = np.dstack([GREY16, GREY16[::-1], GREY16[:, ::-1]])
RGB8 = (RGB16 >> 8).astype(np.uint8)
HOLES = (ROWS < 3) & (COLUMNS > 30)
ALPHA8 = np.where(HOLES, 0, 200).astype(np.uint8)
ALPHA16 = ALPHA8.astype(np.uint16)
SIGNED = (GREY16.astype(int) - 32768).astype(np.int16)
FLOATS = GREY16 / np.float32(7)
PALETTE = np.random.default_rng(0).integers(0, 256, (256, 3), dtype=np.uint8)
CMYK = np.dstack([0 * RGB8, 255 - GREY8])


def luma(rgb):
    return np.floor(rgb @ [0.299, 0.587, 0.114] + 0.5 + 1e-6).astype(rgb.dtype)


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


def pillow(array, mode=None, palette=None, **options):
    def write(path):
        image = Image.frombytes(mode, array.shape[1::-1], array.tobytes()) if mode else Image.fromarray(array)
        if palette is not None:
            image.putpalette(palette.tobytes())
        image.save(path, **options)

    return write


def raw(content):
    return lambda path: path.write_bytes(content)


def grey_png(values, depth, transparent=None, size=None):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    bits = (values[..., None] >> np.arange(depth)[::-1]) & 1
    rows = np.pad(np.packbits(bits.reshape(len(values), -1), axis=1), [(0, 0), (1, 0)])
    header = chunk(b"IHDR", struct.pack(">IIB4x", *(size or values.shape[::-1]), depth))
    key = b"" if transparent is None else chunk(b"tRNS", struct.pack(">H", transparent))
    body = chunk(b"IDAT", zlib.compress(rows.tobytes()))
    return raw(b"\x89PNG\r\n\x1a\n" + header + key + body + chunk(b"IEND", b""))


def pgm(values, maximum):
    return raw(b"P5 45 32 %d\n" % maximum + values.astype(">u2").tobytes())


def no_data(array, value, **options):
    filled = array.copy()
    filled[HOLES] = value
    return tiff(filled, extratags=[(42113, "s", 0, str(value))], **options)


def holed(array, holes=HOLES):
    return np.ma.MaskedArray(array, holes)


SUN_HEADER = struct.pack(">8I", 0x59A66A95, 44, 32, 8, 44 * 32, 1, 0, 0)
EXACT = {
    "grey8.png": (pillow(GREY8), GREY8),
    "próbka 試料 [1].png": (pillow(GREY16), GREY16),
    "bit1.png": (grey_png(BITS, 1), BITS),
    "bit2.png": (grey_png(GREY8 >> 6, 2), (GREY8 >> 6) * 85),
    "bit4.png": (grey_png(GREY8 >> 4, 4), (GREY8 >> 4) * 17),
    "rgb8.png": (pillow(RGB8), luma(RGB8)),
    "rgb16.png": (raw(imagecodecs.png_encode(RGB16)), luma(RGB16)),
    "opaque.png": (pillow(np.dstack([RGB8, ALPHA8 + 1])), luma(RGB8)),
    "rgba.png": (pillow(np.dstack([RGB8, ALPHA8])), holed(luma(RGB8))),
    "grey_alpha.png": (pillow(np.dstack([GREY8, ALPHA8])), holed(GREY8)),
    "grey_alpha16.png": (raw(imagecodecs.png_encode(np.dstack([GREY16, ALPHA16]))), holed(GREY16)),
    "key1.png": (grey_png(BITS, 1, 1), holed(BITS, BITS == 1)),
    "key4.png": (grey_png(GREY8 >> 4, 4, 7), holed((GREY8 >> 4) * 17, GREY8 >> 4 == 7)),
    "key8.png": (grey_png(GREY8, 8, 117), holed(GREY8, GREY8 == 117)),
    "key16.png": (grey_png(GREY16, 16, 30000), holed(GREY16, GREY16 == 30000)),
    "palette.png": (pillow(GREY8, palette=PALETTE), luma(PALETTE[GREY8])),
    "key.gif": (pillow(GREY8, palette=PALETTE, transparency=117), holed(luma(PALETTE[GREY8]), GREY8 == 117)),
    "palette.gif": (pillow(GREY8, palette=PALETTE), luma(PALETTE[GREY8])),
    "lossless.webp": (pillow(RGB8, lossless=True), luma(RGB8)),
    "garbled_exif.png": (pillow(GREY8, exif=b"Exif\0\0not a directory"), GREY8),
    "rgb.bmp": (pillow(RGB8), luma(RGB8)),
    "grey.ras": (raw(SUN_HEADER + GREY8[:, :44].tobytes()), GREY8[:, :44]),
    "grey16.jp2": (pillow(GREY16), GREY16),
    "rgb16.jp2": (raw(imagecodecs.jpeg2k_encode(RGB16, reversible=True)), luma(RGB16)),
    "grey16.pgm": (pgm(GREY16, 65535), GREY16),
    "grey10.pgm": (pgm(GREY16 >> 6, 1023), np.rint((GREY16 >> 6) / 1023 * 65535).astype(np.uint16)),
    "png_named.jpg": (pillow(GREY8, format="PNG"), GREY8),
    "tiff_named.dat": (tiff(RGB16), luma(RGB16)),
    "UPPER.TIF": (tiff(GREY16), GREY16),
    "big_endian.tif": (tiff(GREY16, byteorder=">"), GREY16),
    "lzw.tif": (tiff(GREY16, compression="lzw"), GREY16),
    "zstd.tif": (tiff(GREY16, compression="zstd"), GREY16),
    "tiled.tif": (tiff(GREY16, compression="deflate", tile=(16, 16)), GREY16),
    "signed.tif": (tiff(SIGNED), SIGNED),
    "float64.tif": (tiff(GREY16 / 7), GREY16 / 7),
    "nan.tif": (tiff(np.where(HOLES, np.nan, FLOATS)), holed(FLOATS)),
    "group4.tif": (pillow(BITS.astype(bool), compression="group4"), BITS),
    "white1.tif": (tiff(BITS == 0, photometric="miniswhite"), BITS),
    "white4.tif": (tiff(15 - (GREY8 >> 4), photometric="miniswhite", bitspersample=4), GREY8 >> 4),
    "white16.tif": (tiff(65535 - GREY16, photometric="miniswhite"), GREY16),
    "white_no_data.tif": (no_data(65535 - GREY16, 0, photometric="miniswhite"), holed(GREY16)),
    "no_data.tif": (no_data(FLOATS, -3.4028235e38), holed(FLOATS)),
    "signed_no_data.tif": (no_data(SIGNED, -32768), holed(SIGNED)),
    "rgb_no_data.tif": (no_data(RGB8, 117), holed(luma(RGB8), HOLES | (RGB8 == 117).all(axis=-1))),
    "unused_no_data.tif": (tiff(GREY8, extratags=[(42113, "s", 0, "-9999")]), GREY8),
    "palette.tif": (tiff(GREY8, colormap=PALETTE.T.astype(np.uint16) * 257), luma(PALETTE[GREY8])),
    "rgb16.tif": (tiff(RGB16), luma(RGB16)),
    "planar.tif": (tiff(np.moveaxis(RGB16, 2, 0), photometric="rgb", planarconfig="separate"), luma(RGB16)),
    "rgba.tif": (tiff(np.dstack([RGB8, ALPHA8]), extrasamples=["unassalpha"]), holed(luma(RGB8))),
    "infrared.tif": (tiff(np.dstack([RGB8, ALPHA8]), photometric="rgb", extrasamples=[0]), luma(RGB8)),
    "cmyk.tif": (tiff(CMYK, photometric="separated"), GREY8),
    "bands.tif": (tiff(np.dstack([RGB16, RGB16]), photometric="minisblack", planarconfig="contig"), GREY16),
}
LOSSY = {
    "grey.jpg": (pillow(GREY8, quality=98), np.dstack([GREY8] * 3)),
    "rgb.jpg": (pillow(RGB8, quality=98, subsampling=0), RGB8),
    "cmyk.jpg": (pillow(CMYK, "CMYK", quality=98), np.dstack([GREY8] * 3)),
    "grey_jpeg.tif": (tiff(GREY8, compression="jpeg"), np.dstack([GREY8] * 3)),
    "ycbcr_jpeg.tif": (tiff(RGB8, compression="jpeg", subsampling=(1, 1)), RGB8),
}


@pytest.mark.parametrize("name", EXACT)
def test_lossless_file_gives_exactly_what_a_viewer_shows(tmp_path, name):
    write, expected = EXACT[name]
    write(tmp_path / name)
    image = read_image(tmp_path / name)
    assert (type(image), image.dtype) == (type(expected), expected.dtype)
    assert image.flags.writeable and image.flags.c_contiguous
    assert image.tolist() == expected.tolist()
    colour = read_image(tmp_path / name, color=True)
    assert colour.shape == (*expected.shape, 3)
    assert to_grey(colour).tolist() == expected.tolist()


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_file_is_within_a_few_levels(tmp_path, name):
    write, rgb = LOSSY[name]
    write(tmp_path / name)
    assert_allclose(read_image(tmp_path / name), luma(rgb).astype(int), atol=3)
    assert_allclose(read_image(tmp_path / name, color=True), rgb.astype(int), atol=6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"turned.{suffix}", Image.Exif()
    exif[274] = orientation
    pillow(RGB8, exif=exif)(path)
    with Image.open(path) as image:
        assert_array_equal(read_image(path, color=True), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_pages(tmp_path, suffix):
    path, pages = tmp_path / f"stack.{suffix}", [GREY8, GREY8 // 2, 255 - GREY8]
    pillow(pages[0], save_all=True, append_images=[Image.fromarray(page) for page in pages[1:]])(path)
    assert_array_equal([read_image(path, page=page) for page in range(3)], pages)
    for page in (-1, 3, 0.5):
        with pytest.raises(ValueError, match="page must be an integer from 0 to 2"):
            read_image(path, page=page)


@pytest.mark.parametrize("name", ["rgb16.png", "planar.tif", "bands.tif"])
def test_bands(tmp_path, name):
    EXACT[name][0](tmp_path / name)
    assert_array_equal(np.dstack([read_image(tmp_path / name, band=band) for band in range(3)]), RGB16)
    for band in (-1, 6):
        with pytest.raises(ValueError, match="band must be"):
            read_image(tmp_path / name, band=band)


@pytest.mark.parametrize("kept", [0, 0.02, 0.8])
@pytest.mark.parametrize(
    "name", ["grey.jpg", "rgb8.png", "rgb16.png", "palette.gif", "grey16.jp2", "tiled.tif", "grey_jpeg.tif"]
)
def test_damaged_file_raises_an_error_that_names_it(tmp_path, name, kept):
    path = tmp_path / name
    (EXACT | LOSSY)[name][0](path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(OSError, match=name):
        read_image(path)


def test_clutter_and_missing_files_raise(tmp_path):
    (tmp_path / "Thumbs.db").write_bytes(b"clutter" * 50)
    with pytest.raises(OSError, match="Thumbs"):
        read_image(tmp_path / "Thumbs.db")
    with pytest.raises(FileNotFoundError, match="absent"):
        read_image(tmp_path / "absent.tif")


def test_large_images_are_refused_from_the_header(tmp_path):
    grey_png(GREY8, 8, size=(30000, 30000))(tmp_path / "huge.png")
    with pytest.raises(ValueError, match=r"30000 × 30000.*read_tiled"):
        read_image(tmp_path / "huge.png")
    tiff(GREY8)(tmp_path / "small.tif")
    assert read_image(tmp_path / "small.tif", max_pixels=GREY8.size).shape == GREY8.shape
    with pytest.raises(ValueError, match="read_tiled"):
        read_image(tmp_path / "small.tif", max_pixels=GREY8.size - 1)


def test_pillows_own_limit_neither_fires_nor_changes_even_from_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    paths = [tmp_path / name for name in ("rgb8.png", "palette.gif", "lossless.webp", "key.gif")]
    for path in paths:
        EXACT[path.name][0](path)
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as pool:
        images = list(pool.map(read_image, paths * 20))
    assert_array_equal(images, [EXACT[path.name][1] for path in paths] * 20)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "u4", "i4", "u8", "i8"])
def test_integer_luma_is_exact_over_the_whole_range(dtype):
    native, limits = np.dtype(dtype).newbyteorder("="), np.iinfo(dtype)
    rgb = np.random.default_rng(0).integers(limits.min, limits.max, (300, 3), native).astype(dtype)
    rgb[0], rgb[1] = limits.min, limits.max
    exact = [Fraction(299 * r + 587 * g + 114 * b, 1000) for r, g, b in rgb.tolist()]
    assert to_grey(rgb).tolist() == [(value + Fraction(1, 2)) // 1 for value in exact]
    assert to_grey(rgb).dtype == native


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", bool])
def test_equal_channels_keep_their_value(dtype):
    grey = np.append(np.random.default_rng(0).random(40000), [0, np.inf, np.nan]).astype(dtype)
    assert_array_equal(to_grey(np.stack([grey] * 3, axis=-1)), grey)


def test_luma_weights_masks_and_bad_input():
    assert_allclose(to_grey(np.eye(3)), [0.299, 0.587, 0.114])
    rgba = np.ma.masked_equal([[9, 9, 9, 1], [9, 9, 9, 0], [9, -1, 9, 1]], -1)
    assert to_grey(rgba).tolist() == [9, None, None]
    assert rgba.mask.sum() == 1
    with pytest.raises(ValueError, match="last axis"):
        to_grey(GREY8)
    with pytest.raises(TypeError, match="complex"):
        to_grey(RGB8 * 1j)


def test_find_images(tmp_path, monkeypatch):
    root = tmp_path / ".photos [1]"
    images = ["B.TIF", "a.png", "deep.png/er/próbka 試料 [1].Jpeg"]
    for name in [*images, "._a.png", "Thumbs.db", "notes.txt", ".cache/a.png", "__MACOSX/a.png"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    monkeypatch.chdir(tmp_path)
    assert find_images(root.name) == sorted(root / name for name in images)
    named = iter([root / "notes.txt", root / "deep.png", root / images[2]])
    assert find_images(named) == [root / images[2], root / "notes.txt"]
    with pytest.raises(FileNotFoundError, match="absent"):
        find_images([root, "absent"])


def test_import_is_light():
    code = "import sys, texlib._core.files.reading; print({'numba', 'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_linked_class_folders_are_searched_once(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "classes").mkdir()
    (tmp_path / "elsewhere" / "a.png").touch()
    (tmp_path / "classes" / "wool").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "loop").symlink_to(tmp_path / "classes")
    assert find_images(tmp_path / "classes") == [tmp_path / "classes" / "wool" / "a.png"]
