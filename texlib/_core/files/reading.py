"""Read image files as a viewer shows them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..colour import also_masked, to_grey
from .folders import TIFF_SUFFIXES

MAX_PIXELS = 500_000_000

_pillow_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread it does not have
    os.register_at_fork(
        before=_pillow_lock.acquire, after_in_parent=_pillow_lock.release, after_in_child=_pillow_lock.release
    )


class RefusedImage(ValueError):
    """The file is sound, but cannot be read in the way that was asked."""


def read_image(
    path: str | os.PathLike[str],
    *,
    page: int = 0,
    band: int | None = None,
    color: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> np.ndarray:
    """Read an image file upright and at full depth, with larger values brighter.

    Parameters
    ----------
    path : str or path
        A TIFF, PNG, JPEG, JPEG 2000, GIF, BMP, WebP or other file that Pillow opens.
    page : int
        The page of a stack or frame of an animation, from 0.
    band : int, optional
        Read this band alone, from 0. By default colour becomes luma (see `to_grey`), and a
        multispectral TIFF gives its first band.
    color : bool
        Return RGB. Grey is repeated three times.
    max_pixels : int
        Larger images are refused from their header.

    Returns
    -------
    ndarray of shape (height, width), or (height, width, 3) with `color`
        In the file's type; a bilevel file gives uint8 0 and 1. A masked array if the file has a
        GDAL no-data value, NaN or fully transparent pixels.

    Raises
    ------
    OSError
        If the file is missing, damaged or not an image.
    ValueError
        If the page or band does not exist, or the image is too large.

    Notes
    -----
    Colour profiles and gamma are not applied. Colour PPM and AVIF files are read at 8 bits a channel.

    Examples
    --------
    >>> from importlib.resources import files
    >>> read_image(files("skimage") / "data" / "coffee.png").shape
    (400, 600)
    """
    path = Path(path)
    read = _read_tiff if path.suffix.lower() in TIFF_SUFFIXES else _read_with_pillow
    with _naming(path):
        image, orientation = read(path, page, band, color, max_pixels)
    return upright(image, orientation).copy(order="C")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name in any error."""
    try:
        yield
    except RefusedImage as error:
        raise ValueError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # decoders report damage with many types of exception
        raise OSError(f"cannot read {path} as an image: {error}") from error


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view of a stored image turned as its TIFF or EXIF orientation (1 to 8) declares."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    return image[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def apply_tiff_tags(
    samples: np.ndarray, page: tifffile.TiffPage, band: int | None = None, color: bool = False
) -> np.ndarray:
    """Turn any (rows, columns, samples) block of a page into the values `read_image` gives, before `upright`.

    The page's file must be open, since tifffile reads some tags on first use.
    """
    stored = samples = samples.view(np.uint8) if samples.dtype == bool else samples
    if samples.dtype.kind == "c":
        raise RefusedImage("complex samples have no grey value")
    white = 2**page.bitspersample - 1
    from_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG) and page.planarconfig == 1
    n_colours = 3
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        n_colours = 1
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        samples, n_colours = {"u": white, "i": -1, "f": 0}[samples.dtype.kind] - samples, 1
    elif page.photometric == PHOTOMETRIC.PALETTE:
        palette = np.asarray(page.colormap).T
        if page.bitspersample <= 8:  # 8-bit colours are stored scaled to 16 bits, though not by every writer
            palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        samples = palette[samples[..., 0]]
    elif page.photometric == PHOTOMETRIC.SEPARATED and samples.dtype.kind == "u" and band is None:
        light = 1 - samples / white
        samples = np.rint(white * light[..., :3] * light[..., 3:4]).astype(samples.dtype)
    elif page.photometric == PHOTOMETRIC.YCBCR and from_jpeg:
        pass  # the JPEG decoder has already made it RGB
    elif page.photometric != PHOTOMETRIC.RGB and band is None:
        raise RefusedImage(f"colour space {page.photometric!r} is not supported; choose a band")

    mask = None
    if (no_data := page.tags.valueof("GDAL_NODATA")) is not None:
        value = int(no_data) if no_data.strip().lstrip("-").isdigit() else float(no_data)
        shown = _bands(stored, 0 if page.photometric == PHOTOMETRIC.PALETTE else band, n_colours)
        with np.errstate(over="ignore"):  # the value need not fit the samples' type
            mask = (shown == value).all(axis=-1)
    for index, meaning in enumerate(page.extrasamples, start=-len(page.extrasamples)):
        if meaning != EXTRASAMPLE.UNSPECIFIED:
            mask = also_masked(mask, stored[..., index] == 0)
    return _present(_bands(samples, band, n_colours), mask, color)


@contextmanager
def tiff_page(path: Path, page: int) -> Iterator[tifffile.TiffPage]:
    """A page of an open file, with the errors of `read_image`."""
    with _naming(path), tifffile.TiffFile(path) as file:
        yield _checked_page(file, page)


def _checked_page(file: tifffile.TiffFile, page: int, max_pixels: int = 2**63) -> tifffile.TiffPage:
    if not file.pages:
        raise OSError("it has no pages")
    if page != 0:
        _check_index("page", page, len(file.pages))
    chosen = file.pages[page].aspage()
    _check_size(chosen.imagedepth * chosen.imagelength, chosen.imagewidth, max_pixels)
    if max(map(sum, zip(chosen.dataoffsets, chosen.databytecounts, strict=True))) > file.filehandle.size:
        raise OSError("the file is truncated")
    return chosen


def _read_tiff(
    path: Path, page: int, band: int | None, color: bool, max_pixels: int
) -> tuple[np.ndarray, int]:
    with tifffile.TiffFile(path) as file:
        chosen = _checked_page(file, page, max_pixels)
        planes = chosen.asarray(squeeze=False)[:, 0]  # (separate samples, rows, columns, interleaved samples)
        samples = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
        return apply_tiff_tags(samples, chosen, band, color), chosen.tags.valueof("Orientation", 1)


def _read_with_pillow(
    path: Path, page: int, band: int | None, color: bool, max_pixels: int
) -> tuple[np.ndarray, int]:
    with _without_pillow_limit():
        image = Image.open(path)
    with image:
        if image.format == "TIFF":
            return _read_tiff(path, page, band, color, max_pixels)
        if image.format == "EPS":
            raise OSError("PostScript is a program, which Pillow would run")
        _check_size(image.height, image.width, max_pixels)
        if page != 0:
            _check_index("page", page, getattr(image, "n_frames", 1))
            with _without_pillow_limit():
                image.seek(page)
            _check_size(image.height, image.width, max_pixels)
        if band is None and not color and image.format in ("JPEG", "MPO"):
            image.draft("L", None)  # the file already holds luma, so the colour need not be decoded
        samples = np.atleast_3d(_decode(image, path))
        try:  # the base method reads the header alone; PNG's own would decode the pixels again
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        except SyntaxError:  # viewers show a picture whose EXIF block is garbled
            orientation = 1
    mask = also_masked(None, samples[..., -1] == 0) if samples.shape[-1] in (2, 4) else None
    return _present(_bands(samples, band, 3 if samples.shape[-1] > 2 else 1), mask, color), orientation


def _decode(image: Image.Image, path: Path) -> np.ndarray:
    """Decode to grey or RGB, with alpha last if there is any."""
    # Pillow cuts deep colour to 8 bits, and misses the transparent value of 2- and 4-bit grey.
    if image.format == "JPEG2000":
        return imagecodecs.jpeg2k_decode(path.read_bytes())
    if image.format == "PNG" and image.tell() == 0:
        layout = image.tile[0].args  # type: ignore[attr-defined]
        if ";16" in layout or layout in ("L;2", "L;4"):
            return imagecodecs.png_decode(path.read_bytes())
    if image.mode == "1":
        bits = np.asarray(image).astype(np.uint8)
        key = image.info.get("transparency")
        return bits if key is None else np.dstack([bits, bits != bool(key)])
    if image.mode == "I" and image.format == "PPM":
        return np.asarray(image).astype(np.uint16)
    if image.mode[0] in "IF":
        return np.asarray(image)
    mode = ("L" if image.mode in ("L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
    return np.asarray(image if image.mode == mode else image.convert(mode))


@contextmanager
def _without_pillow_limit() -> Iterator[None]:
    """Lift Pillow's pixel limit, which is a global, for just as long as a header is read."""
    with _pillow_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _bands(samples: np.ndarray, band: int | None, n_colours: int) -> np.ndarray:
    if band is None:
        return samples[..., :n_colours]
    _check_index("band", band, samples.shape[-1])
    return samples[..., band : band + 1]


def _present(bands: np.ndarray, mask: np.ndarray | None, color: bool) -> np.ndarray:
    """Make one or three bands into grey or RGB in native byte order, with NaN masked too."""
    bands = bands.astype(bands.dtype.newbyteorder("="), copy=False)
    if bands.dtype.kind == "f":
        mask = also_masked(mask, np.isnan(bands).any(axis=-1))
    if color:
        image = bands if bands.shape[-1] == 3 else bands.repeat(3, axis=-1)
        return image if mask is None else np.ma.MaskedArray(image, np.dstack([mask] * 3))
    image = to_grey(bands) if bands.shape[-1] == 3 else bands[..., 0]
    return image if mask is None else np.ma.MaskedArray(image, mask)


def _check_index(name: str, index: int, count: int) -> None:
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise RefusedImage(f"{name} must be an integer from 0 to {count - 1}, got {index!r}")


def _check_size(height: int, width: int, max_pixels: int) -> None:
    if height * width > max_pixels:
        raise RefusedImage(
            f"{height} × {width} pixels is more than max_pixels={max_pixels:,}; "
            "raise the limit, or read a TIFF piece by piece with texlib.read_tiled"
        )
