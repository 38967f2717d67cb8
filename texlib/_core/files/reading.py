"""Read image files as a viewer shows them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ..types import StrPath
from .source import Band, Page, RefusedImage, Source, check_index

MAX_PIXELS = 500_000_000
# A file's first bytes say which library reads it, since names such as .gtif, .lsm and .svs hide a TIFF.
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_2000 = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")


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
        In the file's type; a bilevel file gives uint8 0 and 1. A masked array if the file has
        NaN, fully transparent pixels, or a mask or no-data value as GDAL sees them.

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
def open_image(path: StrPath, page: Page = 0, luma_only: bool = False) -> Iterator[Source]:
    """Read a file's header. Errors in reading, now or later, name the file."""
    path = Path(path).expanduser().absolute()
    with ExitStack() as stack:
        with _naming(path):
            source = _opened(path, page, luma_only, stack)
        source.read_stored = _naming(path)(source.read_stored)
        try:
            yield source
        except RefusedImage as error:
            raise ValueError(f"{path}: {error}") from None


def _opened(path: Path, page: Page, luma_only: bool, stack: ExitStack) -> Source:
    # Each library is imported when it is first needed, since GDAL is slow to load.
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(_TIFF):
        from . import tiff

        return stack.enter_context(tiff.opened(path, page))
    if start.startswith(_JPEG_2000):
        from . import gdal

        check_index("page", page, 1, "1 page")
        return gdal.source(stack.enter_context(gdal.dataset(path, "JP2OpenJPEG")))
    from . import pillow

    return stack.enter_context(pillow.opened(path, page, luma_only))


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
