"""What every descriptor shares: the grid of windows, missing pixels and threads."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.compute import BLOCK, spans, threaded
from .._core.images import Stack
from .._core.tiles import grid_shape
from .._core.types import Pair

_TILE = (256, 512)  # pixels that stay in cache as float64
_ROWS_OF_WINDOWS = 32  # at most in a tile, so that a map's results stay in cache as well
_WINDOWS_WIDE = 4  # at least, so that a tile's overlap with the next is a small part of it


@dataclass(frozen=True)
class Descriptor:
    """A vector for each window.

    ``compute(pixels, window, step, out)`` gets float64 tiles of shape (images, height, width), NaN where
    missing, and fills ``out`` of shape (images, rows, columns, features). A window's result must not
    depend on where it lies in the tile.
    """

    names: tuple[str, ...]
    compute: Callable[[Any, Pair, Pair, np.ndarray], None]
    smallest: Pair  # the smallest window that it can describe
    keeps_type: bool = False  # ``compute`` gets each tile as a `Stack` instead

    def check(self, window: Pair) -> None:
        if window[0] < self.smallest[0] or window[1] < self.smallest[1]:
            raise ValueError(f"this feature needs a window of at least {self.smallest} here, not {window}")


def covered(windows: slice, window: int, step: int) -> slice:
    """The pixels under a run of windows, along one axis."""
    return slice(windows.start * step, (windows.stop - 1) * step + window)


def run(descriptor: Descriptor, stack: Stack, window: Pair, step: Pair, min_valid: float) -> np.ndarray:
    """Shape (images, rows, columns, features)."""
    descriptor.check(window)
    images, height, width = stack.pixels.shape
    rows, columns = grid_shape((height, width), window, step)
    out = np.empty((images, rows, columns, len(descriptor.names)))
    down = _even_share(rows, max(min(_TILE[0], _ROWS_OF_WINDOWS * step[0]), window[0]) // step[0])
    across = _even_share(columns, max(_TILE[1], _WINDOWS_WIDE * window[1]) // step[1])
    groups = spans(images, BLOCK // (height * width))

    def fill(tile: tuple[slice, slice, slice]) -> None:
        where = tile[0], covered(tile[1], window[0], step[0]), covered(tile[2], window[1], step[1])
        result = np.empty(out[tile].shape)
        part = Stack(stack.pixels[where], None if stack.missing is None else stack.missing[where])
        descriptor.compute(part if descriptor.keeps_type else part.floats(), window, step, result)
        if part.missing is not None:
            missing = window_sums(part.missing, window, step)
            result[missing > (1 - min_valid) * window[0] * window[1]] = np.nan
        out[tile] = result

    threaded(fill, list(itertools.product(groups, spans(rows, down), spans(columns, across))))
    return out


def _even_share(total: int, most: int) -> int:
    """The size of equal parts of ``total``, none above ``most``."""
    return math.ceil(total / math.ceil(total / max(most, 1)))


def window_sums(counts: np.ndarray, window: Pair, step: Pair) -> np.ndarray:
    """Sum whole numbers over the windows of axes 1 and 2."""
    for size, stride in zip(window, step, strict=True):
        totals = np.zeros((counts.shape[0], counts.shape[1] + 1, *counts.shape[2:]), np.int32)
        np.cumsum(counts, axis=1, out=totals[:, 1:])
        counts = (totals[:, size::stride] - totals[:, : -size or None : stride]).swapaxes(1, 2)
    return counts
