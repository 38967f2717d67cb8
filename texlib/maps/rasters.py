"""Write a map as a GeoTIFF that lies where its source does."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.rpc import RPC

from .._core.compute import spans
from .._core.files import gdal
from .._core.files.source import RefusedImage, Source
from .._core.files.writing import whole_file
from .._core.ranges import SAMPLE_PIXELS, sample_grid
from .._core.types import Pair

TILE = 256
_CACHE = 128 << 20  # bytes of GDAL's block cache, beside what one block of the source takes
_SIDECARS = (".aux.xml", ".ovr", ".msk")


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
    with ExitStack() as stack:
        file = source.dataset
        if file is None and source.driver:
            file = stack.enter_context(gdal.dataset(source_path, source.driver))
        place, tags = _place(file, source.orientation, grid), _resolution(file, source.orientation, grid)
        with whole_file(target) as partial:
            plain = partial.with_name("map")
            with gdal.dataset(plain, "GTiff", "", mode="w", **layout, **tiling, **place) as out:
                out.descriptions = names
                out.update_tags(**tags)
                yield out
            if plain.stat().st_size < size:  # GDAL only logs an error that it meets while closing
                raise OSError(f"{target} could not be written in full; is its disk full?")
            plain.replace(partial)
            for end in _SIDECARS:  # those of an earlier map would be applied to this one
                Path(f"{target}{end}").unlink(missing_ok=True)
                if os.path.exists(f"{plain}{end}"):
                    os.replace(f"{plain}{end}", f"{target}{end}")


def block_cache(source: Source) -> rasterio.Env:
    """Keep GDAL's cache small, but let it hold a row of the source's blocks, so that each is decoded once."""
    file, rows = source.dataset, source.block[0] if source.block else 0
    row_bytes = 0 if file is None else file.width * file.count * np.dtype(file.dtypes[0]).itemsize
    return rasterio.Env(GDAL_CACHEMAX=_CACHE + rows * row_bytes)


def overview(read: Callable[[slice], np.ndarray], shape: Pair) -> np.ndarray:
    """The pixels that `grey_range` would sample, given a way to read some rows."""
    rows, columns = sample_grid(shape, SAMPLE_PIXELS)
    strips = [
        read(part)[np.ix_(rows[(part.start <= rows) & (rows < part.stop)] - part.start, columns)]
        for part in spans(shape[0], TILE)
    ]
    return np.ma.concatenate(strips)


def _place(file: DatasetReader | None, orientation: int, grid: Grid) -> dict[str, object]:
    """The source's transform, control points and rational polynomials, moved to the grid."""
    if file is None or (file.transform.is_identity and not file.gcps[0] and not file.rpcs):
        return {}
    if orientation != 1:
        raise RefusedImage("it has both georeferencing and an orientation tag, which GIS tools disagree on")
    (top, left), (down, across) = grid.corner, grid.step
    place: dict[str, object] = {"crs": file.crs}
    if not file.transform.is_identity:
        place["transform"] = file.transform * rasterio.Affine(across, 0, left, 0, down, top)
    elif points := file.gcps[0]:
        moved = [
            GroundControlPoint((p.row - top) / down, (p.col - left) / across, p.x, p.y, p.z) for p in points
        ]
        place = {"gcps": moved, "crs": file.gcps[1]}
    if file.rpcs:
        terms = file.rpcs.to_dict()
        for axis, start, step in (
            ("line", top, down),
            ("samp", left, across),
        ):  # they count from a pixel's centre
            terms[f"{axis}_off"] = (terms[f"{axis}_off"] + 0.5 - start) / step - 0.5
            terms[f"{axis}_scale"] /= step
        place["rpcs"] = RPC(**terms)
    return place


def _resolution(file: DatasetReader | None, orientation: int, grid: Grid) -> dict[str, object]:
    keys, tags = ["TIFFTAG_YRESOLUTION", "TIFFTAG_XRESOLUTION"], {} if file is None else file.tags()
    if not all(key in tags for key in keys):
        return {}
    values = [float(tags[key]) for key in (keys[::-1] if orientation > 4 else keys)]
    unit = tags.get("TIFFTAG_RESOLUTIONUNIT", "2").split()[0]
    return dict(zip(keys, np.divide(values, grid.step), strict=True)) | {"TIFFTAG_RESOLUTIONUNIT": unit}
