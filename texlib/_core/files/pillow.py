"""Photographs and other everyday formats, through Pillow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from ..colour import also_masked
from .source import Page, Source, Window, check_index, counted, declared_orientation, header_lock

GDAL_DRIVERS = {"PNG": "PNG", "JPEG": "JPEG", "GIF": "GIF", "BMP": "BMP", "WEBP": "WEBP"}


@contextmanager
def opened(path: Path, page: Page, luma_only: bool) -> Iterator[Source]:
    with _without_pillow_limit():
        image = Image.open(path)
    with image:
        if image.format == "EPS":
            raise OSError("PostScript is a program, which Pillow would run")
        if page != 0:
            frames = getattr(image, "n_frames", 1)
            number = check_index("page", page, frames, counted(frames, "page"))
            with _without_pillow_limit():
                image.seek(number)
        if luma_only and image.format in ("JPEG", "MPO"):
            image.draft("L", None)  # the file already holds luma, so the colour need not be decoded
        try:  # the base method reads the header alone; PNG's own would decode the pixels
            orientation = declared_orientation(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
        except SyntaxError:  # viewers show a picture whose EXIF block is garbled
            orientation = 1
        colours = 1 if image.mode[0] in "1LIF" else 3
        count, decoded = (
            colours + image.has_transparency_data,
            cache(lambda: np.atleast_3d(_decode(image, path))),
        )

        def read(window: Window, bands: list[int] | None) -> tuple[np.ndarray, np.ndarray | None]:
            samples, mask = decoded()[window], _sidecar_mask(path, image.format, window)
            if samples.shape[-1] in (2, 4):  # alpha masks the other bands, but not itself
                hides = np.array(bands or [0]) < samples.shape[-1] - 1
                mask = also_masked(mask, (samples[..., -1:] == 0) & hides)
            return samples[..., slice(3 if samples.shape[-1] > 2 else 1) if bands is None else bands], mask

        holds = f"{counted(count, 'band')} of {image.height}×{image.width} pixels"
        source = Source(image.size[::-1], [f"band{k}" for k in range(count)], read, holds, orientation)
        source.driver = GDAL_DRIVERS.get(image.format or "")
        source.read_indices = partial(np.asarray, image) if image.mode == "P" else None
        yield source


def _sidecar_mask(path: Path, kind: str | None, window: Window) -> np.ndarray | None:
    """GIS programs keep a mask or a no-data value for these formats in a file alongside."""
    if kind not in GDAL_DRIVERS or not any(os.path.exists(f"{path}{end}") for end in (".msk", ".aux.xml")):
        return None
    from . import gdal

    with gdal.dataset(path, GDAL_DRIVERS[kind]) as file:
        mask = gdal.missing(file, window, list(range(3 if file.count > 2 else 1)))
    return None if mask is None else np.atleast_3d(mask.all(axis=-1))


def _decode(image: Image.Image, path: Path) -> np.ndarray:
    """Decode to grey or RGB, with alpha last if there is any."""
    # Pillow cuts deep colour to 8 bits, and misses the transparent value of 2- and 4-bit grey.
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
    with header_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit
