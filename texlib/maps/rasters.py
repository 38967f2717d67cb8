"""Write a map as a GeoTIFF that lies where its source does."""

import glob
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.crs import CRS
from rasterio.io import DatasetWriter

from .._core.compute import spans
from .._core.files import gdal, sidecars
from .._core.files.folders import IMAGE_SUFFIXES
from .._core.files.source import RefusedImage, Source
from .._core.files.writing import whole_file
from .._core.ranges import SAMPLE_PIXELS, sample_grid
from .._core.types import Pair

TILE = 256


class Grid(NamedTuple):
    """The map's pixels, in those of the source."""

    shape: Pair
    corner: tuple[float, float] = (0, 0)  # (row, column) of its top left corner
    step: Pair = (1, 1)


@contextmanager
def new_map(
    target: Path, source_path: Path, source: Source, grid: Grid, names: list[str], dtype: str, nodata: float
) -> Iterator[DatasetWriter]:
    """A tiled file with a named band for each of ``names``. It takes the target's place once complete."""
    stale = _stale_files(target, source_path, source)
    size = (
        math.prod(math.ceil(side / TILE) * TILE for side in grid.shape)
        * len(names)
        * np.dtype(dtype).itemsize
    )
    if size > (free := shutil.disk_usage(target.parent).free):
        raise OSError(f"{target} would take {size / 1e9:.1f} GB, and its disk has {free / 1e9:.1f} GB free")
    layout = {
        "height": grid.shape[0],
        "width": grid.shape[1],
        "count": len(names),
        "dtype": dtype,
        "nodata": nodata,
    }
    tiling = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "photometric": "minisblack"}
    header = source.header()
    if header.place.keys() - {"crs"} and source.orientation != 1:
        raise RefusedImage("it has both georeferencing and an orientation tag, which GIS tools disagree on")
    place = {"crs": CRS()} | gdal.regridded(header.place, grid.corner, grid.step)
    with whole_file(target) as partial:
        plain = partial.with_name("map")
        with gdal.dataset(plain, "GTiff", "", mode="w", **layout, **tiling, **place) as out:
            out.descriptions = [xml_text(name) for name in names]
            out.update_tags(**_resolution(header.tags, source.orientation, grid))
            yield out
        if plain.stat().st_size < size:  # GDAL only logs an error that it meets while closing
            raise OSError(f"{target} could not be written in full; is its disk full?")
        plain.replace(partial)
        for path in stale:
            path.unlink(missing_ok=True)
        if os.path.exists(f"{plain}.aux.xml"):
            os.replace(f"{plain}.aux.xml", f"{target}.aux.xml")


def _stale_files(target: Path, source_path: Path, source: Source) -> list[Path]:
    """Those of an earlier map, which GIS tools would apply to this one. None may be another image's."""
    stale = sidecars.named_after(target)
    if "transform" not in source.header().place:
        placing = [
            path for paths in sidecars.georeferencing(target).values() for path in paths if path.exists()
        ]
        namesakes = target.parent.glob(f"{glob.escape(target.stem)}.*") if placing else []
        for other in namesakes:
            shared = {*placing} & {
                path for paths in sidecars.georeferencing(other).values() for path in paths
            }
            if shared and other != target and other.suffix.lower() in IMAGE_SUFFIXES:
                raise FileExistsError(f"{shared.pop()} places {other.name}, so give the map another name")
        stale += placing
    for path in [target, *stale]:
        if path.exists() and any(map(path.samefile, [source_path, *source.files])):
            raise FileExistsError(f"writing {target} would replace or delete {path}, which is the source")
    if target in sidecars.named_after(source_path.resolve()):
        raise FileExistsError(f"{target} would be taken for a part of the source; give the map another name")
    return stale


def xml_text(name: str) -> str:
    """With the characters that XML cannot hold spelt out, as Python does."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], name)


def overview(read: Callable[[slice], np.ndarray], shape: Pair) -> np.ndarray:
    """The pixels that `grey_range` would sample, given a way to read some rows."""
    rows, columns = sample_grid(shape, SAMPLE_PIXELS)
    strips = [
        read(part)[np.ix_(rows[(part.start <= rows) & (rows < part.stop)] - part.start, columns)]
        for part in spans(shape[0], TILE)
    ]
    return np.ma.concatenate(strips)


def _resolution(tags: dict[str, str], orientation: int, grid: Grid) -> dict[str, object]:
    keys = ["TIFFTAG_YRESOLUTION", "TIFFTAG_XRESOLUTION"]
    if not all(key in tags for key in keys):
        return {}
    values = [float(tags[key]) for key in (keys[::-1] if orientation > 4 else keys)]
    unit = tags.get("TIFFTAG_RESOLUTIONUNIT", "2").split()[0]
    return dict(zip(keys, np.divide(values, grid.step), strict=True)) | {"TIFFTAG_RESOLUTIONUNIT": unit}
