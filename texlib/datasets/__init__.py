"""Images to work on: downloaded data sets, built-in images and synthetic textures."""

from texlib.datasets.builtin import builtin_scenes, builtin_textures
from texlib.datasets.downloads import DatasetUnavailable, fetch, load
from texlib.datasets.synthesis import fractal, gmrf, mosaic, to_uint8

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
