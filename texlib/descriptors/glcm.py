"""Haralick's features of the symmetric grey-level co-occurrence matrix (SGLCM)."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..compute import inline, kernel
from ..images import Pair, whole_number
from .base import Descriptor

NAMES = ("asm", "contrast", "correlation", "idm", "entropy")
MAX_LEVELS = 4096


def glcm(
    levels: int = 32,
    range: Any = (0, 256),
    offsets: Any = ((0, 1), (-1, 1), (-1, 0), (-1, -1)),
    average: bool = True,
) -> Descriptor:
    levels = whole_number("levels", levels, 2, MAX_LEVELS)
    if np.shape(range) != (2,) or not -np.inf < range[0] < range[1] < np.inf:
        raise ValueError(f"range must be (low, high) with low < high, not {range!r}")
    steps = np.atleast_2d(offsets)
    if (
        steps.dtype.kind not in "iu"
        or steps.shape[1:] != (2,)
        or not steps.size
        or not steps.any(axis=1).all()
    ):
        raise ValueError(f"offsets must be (row, column) pairs of whole numbers, not (0, 0); got {offsets!r}")
    names = NAMES if average else tuple(f"{name}({r},{c})" for r, c in steps.tolist() for name in NAMES)

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        grey = _levels(pixels, float(range[0]), float(range[1]), levels)
        tables = _fixed_point_tables(window[0] * window[1], levels)
        parts = np.zeros((1 if average else len(steps), *out.shape[:3], len(NAMES)))
        for k, offset in enumerate(steps.tolist()):
            _slide(grey, window, step, tuple(offset), tables, parts[k % len(parts)])
        out[:] = parts[0] / len(steps) if average else np.concatenate(parts, axis=-1)

    down, across = np.abs(steps).max(axis=0).tolist()
    return Descriptor(names, compute, (down + 1, across + 1))


@lru_cache(4)
def _fixed_point_tables(pairs: int, levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """c log₂ c, its increments, and 1 / (1 + d²), as integers, so that adding and removing cancel exactly."""
    unit = 2.0 ** (57 - pairs.bit_length())
    counts = np.arange(pairs + 2)
    information = np.rint(unit * counts * np.log2(np.maximum(counts, 1))).astype(np.int64)
    return (
        information,
        np.diff(information),
        np.rint(unit / (1 + np.arange(levels) ** 2)).astype(np.int64),
        unit,
    )


@kernel
def _levels(pixels: np.ndarray, low: float, high: float, levels: int) -> np.ndarray:
    """Transposed, since windows gain and lose columns. Missing pixels are -1."""
    out = np.empty((pixels.shape[0], pixels.shape[2], pixels.shape[1]), np.int16)
    line = np.empty(pixels.shape[2], np.int16)
    for image, row in np.ndindex(pixels.shape[:2]):
        for j in range(len(line)):
            level = (pixels[image, row, j] - low) * levels / (high - low)
            line[j] = np.int32(-1.0 if np.isnan(level) else min(max(level, 0.0), levels - 1.0))
        for j in range(len(line)):
            out[image, j, row] = line[j]
    return out


@kernel
def _slide(grey: np.ndarray, window: Pair, step: Pair, offset: Pair, tables: tuple, out: np.ndarray) -> None:
    """Move along each row of windows, counting the columns of pairs that enter and leave. Adds to ``out``."""
    (down, right), (information, increments, closeness, unit) = offset, tables
    length, height, width = grey.shape[2], window[0] - abs(down), window[1] - abs(right)
    cells = np.zeros(len(closeness) ** 2, np.uint32)
    pairs = grey.ravel(), right * length + down, height, cells, increments, closeness
    before = np.empty((grey.shape[1], 6), np.int64)  # the running sums as each column entered
    for image, row in np.ndindex(out.shape[:2]):
        top = (image * grey.shape[1] + max(-right, 0)) * length + row * step[0] + max(-down, 0)
        matrix, sums = (0, 0), (0, 0, 0, 0, 0, 0)
        start = stop = 0  # the columns now counted
        for column in range(out.shape[2] + 1):  # the extra turn empties the cells
            left = column * step[1] if column < out.shape[2] else stop
            if left - start >= (width + 1) // 2 and cells.size <= 8 * height * width:
                cells[:], matrix, start, stop = 0, (0, 0), left, left  # quicker than removing most pairs
            for j in range(start, min(left, stop)):
                matrix, _ = _tally(pairs, top + j * length, -1, matrix, sums)
            if column < out.shape[2]:
                for j in range(max(left, stop), left + width):
                    for k in range(6):
                        before[j, k] = sums[k]
                    matrix, sums = _tally(pairs, top + j * length, 1, matrix, sums)
                start, stop = left, left + width
                features = _features(matrix, sums, before, left, information, unit)
                for k in range(5):
                    out[image, row, column, k] += features[k]


@inline
def _tally(pairs: tuple, top: int, sign: int, matrix: tuple, sums: tuple) -> tuple:
    """Add (``sign`` 1) or remove (-1) a column of pairs. A cell counts two levels in either order.

    ``matrix`` holds the two sums that depend on the cells. The other ``sums`` only ever grow.
    """
    grey, partner, height, cells, increments, closeness = pairs
    (squares, information), (n, unequal, contrast, close, total, total_squares) = matrix, sums
    for i in range(top, top + height):
        a, b = np.int64(grey[np.uint64(i)]), np.int64(grey[np.uint64(i + partner)])
        lower = min(a, b)
        if lower < 0:
            continue
        gap = a + b - 2 * lower
        cell = np.uint64(gap * len(closeness) + lower)
        others = np.int64(cells[cell]) - (sign < 0)
        cells[cell] = others + (sign > 0)
        squares += sign * ((2 * others + 1) << (gap == 0))  # equal levels fall twice in one matrix cell
        information += sign * increments[np.uint64(others)]
        n, unequal, contrast = n + 1, unequal + (gap > 0), contrast + gap * gap
        total, total_squares = total + a + b, total_squares + (a + b) * (a + b)
        close = np.int64(np.uint64(close) + np.uint64(closeness[np.uint64(gap)]))  # may wrap, harmlessly
    return (squares, information), (n, unequal, contrast, close, total, total_squares)


@inline
def _features(
    matrix: tuple, sums: tuple, before: np.ndarray, left: int, information: np.ndarray, unit: float
) -> tuple:
    n, unequal, contrast = sums[0] - before[left, 0], sums[1] - before[left, 1], sums[2] - before[left, 2]
    close = np.int64(np.uint64(sums[3]) - np.uint64(before[left, 3]))
    total, total_squares = sums[4] - before[left, 4], sums[5] - before[left, 5]
    if n == 0:
        return np.nan, np.nan, np.nan, np.nan, np.nan
    along, across = float(n) * total_squares - float(total) ** 2, float(n) * contrast
    correlation = (along - across) / (along + across) if contrast else 1.0
    entropy = ((information[n] - matrix[1]) / unit + unequal) / n
    return matrix[0] / (2.0 * n * n), contrast / n, correlation, close / (unit * n), entropy
