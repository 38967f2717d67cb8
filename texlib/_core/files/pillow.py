"""Photographs and other everyday formats, through Pillow."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from . import sidecars
from .source import (
    GREY,
    RGB,
    BandInfo,
    Page,
    Pages,
    Source,
    check_index,
    counted,
    declared_orientation,
    header_lock,
    take_bands,
)

_JPEG = ("JPEG", "MPO")
_ONE_PICTURE = ("MPO", "PSD")  # their further frames are a camera's depth and gain maps, and layers


def opened(path: Path, luma_only: bool, stack: ExitStack) -> Pages:
    with _without_pillow_limit():
        image = stack.enter_context(Image.open(path))
    if image.format == "EPS":
        raise OSError("PostScript is a program, which Pillow would run")

    def frames() -> int:
        return getattr(image, "n_frames", 1)

    def get(page: Page) -> Source:
        number = 0 if page == 0 else check_index("page", page, frames(), counted(frames(), "page"))
        return _source(image, path, number, luma_only, stack)

    return Pages(get, lambda: range(1 if image.format in _ONE_PICTURE else frames()))


def _source(image: Image.Image, path: Path, number: int, luma_only: bool, stack: ExitStack) -> Source:
    def frame() -> Image.Image:
        if number != image.tell() and (number or image.format not in _ONE_PICTURE):
            with _without_pillow_limit():
                image.seek(number)
        return image

    frame()
    if luma_only and image.format in _JPEG:
        image.draft("L", None)  # the file already holds luma, so the colour need not be decoded
    try:  # the base method reads the header alone; PNG's own would decode the pixels
        orientation = declared_orientation(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    except SyntaxError:  # viewers show a picture whose EXIF block is garbled
        orientation = 1
    is_grey = image.mode[0] in "1LIF" and image.mode != "LAB"
    is_grey |= image.format == "PNG" and image.mode == "RGBA" and _png_header(path)[1] == 4
    roles = [*(GREY if is_grey else RGB), *["alpha"] * image.has_transparency_data]
    decoded, shape = cache(lambda: np.atleast_3d(_decode(frame(), path))), image.size[::-1]
    declared = sidecars.Declarations(path, len(roles), np.dtype(np.float32))
    source = Source(
        shape,
        list(map(BandInfo, roles)),
        lambda window, bands: take_bands(decoded()[window], bands),
        declared.header,
        orientation,
        mask=sidecars.mask_beside(path, shape, stack),
        is_lossy=image.format in _JPEG,
    )
    if image.mode == "P":
        source.indexed = lambda: indexed(frame())
    if declared.has_auxiliary:
        sidecars.apply_header(source)
    return source


def indexed(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of an image with a palette, and the colour of each of 256."""
    colours = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    return np.asarray(image), np.pad(colours, [(0, 256 - len(colours)), (0, 0)])


def _needs_imagecodecs(image: Image.Image, path: Path) -> bool:
    """Pillow cuts a PNG's deep colour to 8 bits, and misses the transparent value of 2- and 4-bit grey."""
    if image.format != "PNG" or image.tell():
        return False
    bits, colour_type = _png_header(path)
    return bits == 16 or (bits in (2, 4) and colour_type == 0)


def _png_header(path: Path) -> tuple[int, int]:
    """The bits in a sample, and the colour type: 0 for grey, and 4 for grey with alpha."""
    with path.open("rb") as file:
        bits, colour_type = file.read(26)[24:]
    return bits, colour_type


def _decode(image: Image.Image, path: Path) -> np.ndarray:
    """Decode to grey or RGB, with alpha last if there is any."""
    if _needs_imagecodecs(image, path):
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
    with header_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit
