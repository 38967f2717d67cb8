"""Files beside an image that say something about it. Only those listed here are read, as inert data."""

import warnings
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tifffile

from ..types import Pair
from .segments import TIFF_SIGNATURES, page_samples
from .source import RefusedImage, Samples, Source

if TYPE_CHECKING:
    from .gdal import Header


def _spellings(start: Path, *ends: str) -> list[Path]:
    return [Path(f"{start}{spelling}") for end in ends for spelling in (end.lower(), end.upper())]


def named_after(image: Path) -> list[Path]:
    """Where GIS programs would keep an image's mask, overviews and metadata."""
    return _spellings(image, ".aux.xml", ".aux", ".msk", ".ovr")


def georeferencing(image: Path) -> dict[str, list[Path]]:
    """Where they would look for its place, by the ending that each kind has beside a TIFF."""
    stem, suffix = image.with_suffix(""), image.suffix
    world_files = _spellings(stem, f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld")
    return {".wld": world_files} | {end: _spellings(stem, end) for end in (".tab", ".rpb", "_rpc.txt")}


def _first_file(paths: list[Path]) -> Path | None:
    return next((path for path in paths if _is_file(path)), None)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # an ending can make a name too long
        return False


class Declarations:
    """What GIS programs have declared about an image, in its TIFF ``tags`` or beside it."""

    def __init__(self, image: Path | None, count: int, dtype: np.dtype, **tags: Any) -> None:
        """Without an ``image``, the tags alone count."""
        auxiliary = image and _first_file(_spellings(image, ".aux.xml"))
        self.has_auxiliary = bool(auxiliary)

        @cache
        def header() -> "Header":
            from . import gdal  # which is slow to load

            found = {end: _first_file(paths) for end, paths in georeferencing(image).items()} if image else {}
            found[".tif.aux.xml"] = auxiliary
            return gdal.interpret(count, dtype, {end: path for end, path in found.items() if path}, **tags)

        self.header = header


def apply_header(source: Source) -> None:
    header = source.header()
    source.bands = [own.updated(told) for own, told in zip(source.bands, header.bands, strict=True)]
    source.classes = header.classes
    source.shows_palette &= not source.classes


def mask_beside(image: Path, shape: Pair, stack: ExitStack) -> Samples | None:
    """GDAL's ``.msk`` file, which is a TIFF with one band for all the image's, or one for each."""
    if (path := _first_file(_spellings(image, ".msk"))) is None:
        return None
    file = stack.enter_context(path.open("rb"))
    if not file.read(4).startswith(TIFF_SIGNATURES):
        warnings.warn(f"{path} is not a TIFF, so it was not opened as a mask", stacklevel=2)
        return None
    file.seek(0)
    for page in stack.enter_context(tifffile.TiffFile(file)).pages:
        if (page := page.aspage()).shaped[2:4] == shape:
            return mask_in(page)
    raise RefusedImage(f"its mask {path.name} is not {shape[0]}×{shape[1]} pixels; replace or delete that")


def mask_in(page: tifffile.TiffPage) -> Samples:
    samples = page_samples(page)
    return samples if page.samplesperpixel > 1 else lambda window, _: samples(window, [0])
