"""Images to work on: downloaded data sets, built-in images and synthetic textures."""

from .builtin import builtin_scenes, builtin_textures
from .downloads import DatasetUnavailable, fetch, load
from .synthesis import fractal, gmrf, mosaic, to_uint8

__all__ = [
    "DatasetUnavailable",
    "builtin_scenes",
    "builtin_textures",
    "fetch",
    "fractal",
    "gmrf",
    "load",
    "mosaic",
    "to_uint8",
]
