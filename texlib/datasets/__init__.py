"""Images to work on: downloaded data sets, built-in images and synthetic textures."""

from .builtin import builtin_scenes, builtin_textures
from .catalogue import stems
from .downloads import DatasetUnavailable, changed, fetch, load
from .synthesis import fractal, gmrf, mosaic, to_uint8

__all__ = [
    "DatasetUnavailable",
    "builtin_scenes",
    "builtin_textures",
    "changed",
    "fetch",
    "fractal",
    "gmrf",
    "load",
    "mosaic",
    "stems",
    "to_uint8",
]
