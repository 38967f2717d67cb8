"""Pixels, masks and no-data as GDAL sees them, through rasterio."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning
from rasterio.io import DatasetReader

from ..types import Pair
from .source import Source, Window, counted, header_lock

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # ask for sidecar files by name: listing a large folder is slow
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a damaged JPEG is padded with grey
}
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_CMYK = (ColorInterp.cyan, ColorInterp.magenta, ColorInterp.yellow, ColorInterp.black)


@contextmanager
def dataset(path: Path, driver: str, prefix: str = "", **options: Any) -> Iterator[DatasetReader]:
    """Open a file with one driver alone, so that it cannot pose as a format that refers to other files."""
    with ExitStack() as stack:
        stack.enter_context(rasterio.Env(**_SETTINGS))
        name = str(path)
        if name != name.encode(errors="replace").decode():  # rasterio takes only UTF-8, and Linux any bytes
            name = f"/dev/fd/{stack.enter_context(path.open('r+b' if 'mode' in options else 'rb')).fileno()}"
        with header_lock, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            opened = rasterio.open(prefix + name, driver=driver, **options)
        yield stack.enter_context(opened)


def source(file: DatasetReader, use_palette: bool = True) -> Source:
    meanings = file.colorinterp
    colours = 4 if meanings[:4] == _CMYK else 3 if meanings[:3] == _RGB else 1
    palette = _palette(file) if use_palette and meanings[0] == ColorInterp.palette else None
    is_inverted = file.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
    bits = int(file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8 * np.dtype(file.dtypes[0]).itemsize))

    def read(window: Window, bands: list[int] | None) -> tuple[np.ndarray, np.ndarray | None]:
        chosen = list(range(colours)) if bands is None else bands
        values = np.moveaxis(file.read([k + 1 for k in chosen], window=_ranges(window)), 0, -1)
        mask = missing(file, window, chosen)
        if bands is None and mask is not None:  # a pure red has no green, and is no less there
            mask = np.atleast_3d(mask.all(axis=-1))
        if is_inverted:
            values = {"u": 2**bits - 1, "i": -1, "f": 0}[values.dtype.kind] - values
        elif palette is not None and bands is None:
            values = palette[values[..., 0]]
        elif colours == 4 and bands is None:
            light = 1 - values / (2**bits - 1)
            values = np.rint((2**bits - 1) * light[..., :3] * light[..., 3:]).astype(values.dtype)
        return values, mask

    names = [name or f"band{k}" for k, name in enumerate(file.descriptions)]
    described = f"{counted(file.count, 'band')} of {file.height}×{file.width} pixels"
    is_picture = all(meaning == ColorInterp.alpha for meaning in meanings[colours:])
    return Source(
        file.shape, names, read, described, block=file.block_shapes[0], is_picture=is_picture, dataset=file
    )


def missing(file: DatasetReader, window: Window, bands: list[int]) -> np.ndarray | None:
    """Shape (rows, columns, bands). None if nothing is missing and the file has no no-data value."""
    flags = file.mask_flag_enums
    if all(flags[k] == [MaskFlags.all_valid] for k in bands):
        return None
    with header_lock, warnings.catch_warnings(action="ignore", category=NodataShadowWarning):
        valid = file.read_masks([k + 1 for k in bands], window=_ranges(window))
    return None if file.nodata is None and valid.all() else np.moveaxis(valid == 0, 0, -1)


def _ranges(window: Window) -> tuple[Pair, ...]:
    return tuple((side.start, side.stop) for side in window)


def _palette(file: DatasetReader) -> np.ndarray | None:
    """The colour of each stored value, unless the table only says how to display a measurement."""
    table = np.array(list(file.colormap(1).values()), int)[:, :3]
    is_plain_grey = np.abs(table - np.linspace(0, 255, len(table))[:, None]).max() < 1
    is_tint = len(table) > 16 and (np.diff(table, axis=0) >= 0).all() and (table != table[:, :1]).any()
    return None if is_plain_grey or is_tint else table.astype(np.uint8)
