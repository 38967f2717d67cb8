"""Read image files as a viewer shows them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ..types import StrPath
from . import pillow, tiff_pages
from .segments import TIFF_SIGNATURES
from .source import Band, Page, Pages, RefusedImage, Source, as_bands_of_one, is_several

MAX_PIXELS = 500_000_000
_JPEG_2000_SIGNATURES = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")


def read_image(
    path: StrPath,
    *,
    page: Page = 0,
    band: Band = None,
    color: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> np.ndarray:
    """Read an image file upright and at full depth, with larger values brighter.

    Parameters
    ----------
    path : str or path
        A TIFF, PNG, JPEG, JPEG 2000, GIF, BMP, WebP or other file that Pillow opens.
    page : int or dict
        The page of a stack or frame of an animation, from 0. In a microscope's stack it runs over time and
        depth, or names a place such as ``{"T": 2, "Z": 5}``.
    band : int, list of int or "all", optional
        Read this band or microscope's channel alone, from 0; several make a last axis. By default colour
        becomes luma (ITU-R BT.601), and any other file gives its first band.
    color : bool
        Return RGB. Grey is repeated three times.
    max_pixels : int
        Larger images are refused from their header.

    Returns
    -------
    ndarray of shape (height, width), or (height, width, 3) with `color`
        In the file's type, or float64 if it declares a scale or offset, which is applied. A bilevel file
        gives uint8 0 and 1. A masked array if it has NaN, clear pixels, a mask or a no-data value.

    Raises
    ------
    OSError
        If the file is missing, damaged or not an image.
    ValueError
        If the page or band does not exist, or the image is too large.

    Notes
    -----
    Colour profiles, gamma and a microscope's display colours are not applied.
    Colour PPM and AVIF files are read at 8 bits a channel.

    Examples
    --------
    >>> from importlib.resources import files
    >>> read_image(files("skimage") / "data" / "coffee.png").shape
    (400, 600)
    """
    if color and is_several(band):
        raise TypeError("color=True has no effect on several bands; pass one or the other")
    return read_file(path, page, band, color, max_pixels)


def read_file(
    path: StrPath,
    page: Page | None = None,
    band: Band = None,
    color: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> np.ndarray:
    """`read_image` for a path that stands for an image, so that a file of several pages is refused."""
    with open_image(path, page, luma_only=band is None and not color) as source:
        check_size(source, max_pixels)
        return source.read(band, color)


def check_size(source: Source, max_pixels: int = MAX_PIXELS) -> None:
    height, width = source.shape
    if height * width > max_pixels:
        raise RefusedImage(
            f"{height} × {width} pixels is more than max_pixels={max_pixels:,}; "
            "raise the limit, or read a TIFF piece by piece with texlib.read_tiled"
        )


@contextmanager
def open_image(
    path: StrPath, page: Page | None = None, luma_only: bool = False, pages_as_bands: bool = False
) -> Iterator[Source]:
    """Read a file's header. Errors in reading, now or later, name the file.

    Without a ``page``, the file must hold one picture or, with ``pages_as_bands``, grey ones of one size.
    """
    path = Path(path).expanduser().absolute()
    with ExitStack() as stack:
        with _naming(path):
            pages = _opened(path, luma_only, stack)
            source = _whole(pages, pages_as_bands) if page is None else pages.get(page)
        source.samples, source.header = _naming(path)(source.samples), _naming(path)(source.header)
        source.mask = source.mask and _naming(path)(source.mask)
        try:
            yield source
        except RefusedImage as error:
            raise ValueError(f"{path}: {error}") from None


def _opened(path: Path, luma_only: bool, stack: ExitStack) -> Pages:
    """A file's first bytes say what it is, since names such as .gtif, .lsm and .svs hide a TIFF."""
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(TIFF_SIGNATURES):
        return tiff_pages.opened(path, stack)
    if start.startswith(_JPEG_2000_SIGNATURES):
        from . import jpeg2000  # which needs GDAL, and that is slow to load

        return jpeg2000.opened(path, stack)
    return pillow.opened(path, luma_only, stack)


def _whole(pages: Pages, as_bands: bool) -> Source:
    first, numbers = pages.get(0), pages.pictures()
    if len(numbers) <= 1:
        return first
    if as_bands and len(first.bands) == 1:
        planes = [first, *map(pages.get, numbers[1:])]
        if all((plane.shape, len(plane.bands)) == (first.shape, 1) for plane in planes):
            return as_bands_of_one(planes, [plane.bands[0].name for plane in planes])
    raise RefusedImage(
        f"it holds {len(numbers)} pages or slices, and one image is needed. Choose one, as in "
        "texlib.read_image(path, page=0), or pass channel_axis=0 if they are an image's bands"
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except RefusedImage as error:
        raise ValueError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # decoders report damage with many types of exception
        raise OSError(f"cannot read {path} as an image: {error.__cause__ or error}") from error
