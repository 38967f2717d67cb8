"""Carry a TIFF's place on the ground over to its map."""

from pathlib import Path
from typing import Any

import numpy as np

from .._core.files.folders import TIFF_SUFFIXES
from .._core.files.reading import tiff_page
from .._core.types import Pair

_SCALE, _TIEPOINTS, _MATRIX, _GEO_KEYS = 33550, 33922, 34264, (34735, 34736, 34737)


def georeferencing_options(source: Path, page: int, corner: list[float], step: Pair) -> dict[str, Any]:
    """tifffile's options for resolution and georeferencing, on a grid from ``corner`` (row, column)."""
    if source.suffix.lower() not in TIFF_SUFFIXES:
        return {}
    with tiff_page(source, page) as stored:
        tags = [
            stored.tags[code] for code in (_SCALE, _TIEPOINTS, _MATRIX, *_GEO_KEYS) if code in stored.tags
        ]
        values = {tag.code: tag.value for tag in tags}
        orientation, unit = stored.tags.valueof("Orientation", 1), stored.resolutionunit
        resolution = stored.resolution[:: -1 if orientation > 4 else 1]
        is_point = (stored.geotiff_tags or {}).get("GTRasterTypeGeoKey") == 2
    if tags and orientation != 1:
        raise ValueError(
            f"{source} has both georeferencing and an orientation tag, which GIS tools disagree on"
        )
    scale = np.array(step[::-1], float)
    shift = corner[::-1] + is_point * (scale - 1) / 2  # such rasters count from a pixel's centre
    if _SCALE in values:
        values[_SCALE] = np.multiply(values[_SCALE], [*scale, 1][: len(values[_SCALE])])
    if _TIEPOINTS in values:
        points = np.reshape(values[_TIEPOINTS], (-1, 6))
        values[_TIEPOINTS] = np.hstack([(points[:, :2] - shift) / scale, points[:, 2:]]).ravel()
    if _MATRIX in values:
        grid = np.diag([*scale, 1, 1])
        grid[:2, 3] = shift
        values[_MATRIX] = (np.reshape(values[_MATRIX], (4, 4)) @ grid).ravel()
    extra = [(tag.code, tag.dtype, tag.count, values[tag.code], True) for tag in tags]
    return {"resolution": tuple(resolution / scale), "resolutionunit": unit, "extratags": extra}
