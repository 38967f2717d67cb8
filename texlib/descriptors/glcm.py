"""Haralick's features of the symmetric grey-level co-occurrence matrix (SGLCM).

A window's matrix is never summed. As the window slides, columns of pairs enter and leave, and each pair
updates a few running totals. For n pairs of levels (a, b), of which c fall in one cell:

    asm         = Σ p²                 = squares / 2n²
    contrast    = Σ (a - b)² p         = contrast / n
    correlation = cov(a, b) / var(a)   = (var(a + b) - contrast / n) / (var(a + b) + contrast / n)
    idm         = Σ p / (1 + (a - b)²) = closeness / n
    entropy     = -Σ p log₂ p          = (n log₂ n - Σ c log₂ c + unequal) / n

R. M. Haralick, K. Shanmugam and I. Dinstein, "Textural features for image classification",
IEEE Trans. Systems, Man, and Cybernetics 3(6), 1973.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._core.arguments import whole_number
from .._core.compute import inline, kernel, section
from .._core.types import Pair
from .base import Descriptor

NAMES = ("asm", "contrast", "correlation", "idm", "entropy")
OFFSETS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))
MAX_LEVELS = 4096
_FIXED_POINT_BITS = 57  # of an int64's 63, which leaves room for the factor log₂ c
_CELLS_A_PAIR = 8  # clearing this many cells costs about as much as removing one pair
_signed: Any = np.int64  # which is what `int` means in a kernel


class Tables(NamedTuple):
    """Terms in fixed point, so that adding and removing a pair cancel exactly."""

    information: np.ndarray  # c log₂ c
    increments: np.ndarray  # what c log₂ c gains from c to c + 1
    closeness: np.ndarray  # 1 / (1 + d²)
    unit: float  # what stands for 1


class Columns(NamedTuple):
    """The pairs of a column of a window: grey[i] and grey[i + partner], for ``height`` values of i."""

    grey: np.ndarray
    partner: int
    height: int
    width: int  # columns in a window
    stride: int  # from one column to the next


class CellTotals(NamedTuple):
    """Totals that depend on how many pairs share a cell, so a pair that leaves is subtracted."""

    squares: int  # Σ c², doubled on the diagonal
    information: int  # Σ c log₂ c


class PairTotals(NamedTuple):
    """Totals of the pairs themselves. They only grow, and a window's are the difference of two."""

    n: int
    unequal: int  # Σ [a ≠ b]
    contrast: int  # Σ (a - b)²
    closeness: int  # Σ 1 / (1 + (a - b)²)
    level: int  # Σ (a + b)
    level_squares: int  # Σ (a + b)²


def glcm(
    levels: int = 32,
    range: Sequence[float] = (0, 256),
    offsets: Sequence[Pair] = OFFSETS,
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

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        # Transposed, since windows gain and lose columns.
        grey = quantised(pixels, float(range[0]), float(range[1]), levels).transpose(0, 2, 1).ravel()
        tables = _fixed_point_tables(window[0] * window[1], levels)
        totals = np.zeros((1 if average else len(steps), *out.shape[:3], len(NAMES)))
        directions = np.zeros(totals.shape[:-1], np.int16)
        images, stride, breadth = pixels.shape
        tops = np.add.outer(breadth * stride * np.arange(images), step[0] * np.arange(out.shape[1]))
        cells, before = np.zeros(levels**2, np.uint32), np.empty((breadth, len(PairTotals._fields)), np.int64)
        for k, (down, right) in enumerate(steps.tolist()):
            columns = Columns(
                grey, right * stride + down, window[0] - abs(down), window[1] - abs(right), stride
            )
            firsts = tops.ravel() + max(-right, 0) * stride + max(-down, 0)
            sums, counted = totals[k % len(totals)], directions[k % len(totals)]
            _slide(
                columns,
                firsts,
                step[1],
                tables,
                cells,
                before,
                sums.reshape(tops.size, -1, len(NAMES)),
                counted.reshape(tops.size, -1),
            )
        with np.errstate(invalid="ignore"):  # no direction has a pair
            np.divide(totals, directions[..., None], out=totals)
        out[:] = totals[0] if average else np.concatenate(totals, axis=-1)

    down, across = np.abs(steps).max(axis=0).tolist()
    return Descriptor(names_by_offset(NAMES, offsets, average), compute, (down + 1, across + 1))


def names_by_offset(names: tuple[str, ...], offsets: Sequence[Pair], average: bool) -> tuple[str, ...]:
    return (
        names if average else tuple(f"{name}({r},{c})" for r, c in np.atleast_2d(offsets) for name in names)
    )


@lru_cache(4)
def _fixed_point_tables(pairs: int, levels: int) -> Tables:
    unit, counts = 2.0 ** (_FIXED_POINT_BITS - pairs.bit_length()), np.arange(pairs + 2)
    information = np.rint(unit * counts * np.log2(np.maximum(counts, 1))).astype(np.int64)
    closeness = np.rint(unit / (1 + np.arange(levels) ** 2)).astype(np.int64)
    return Tables(information, np.diff(information), closeness, unit)


def quantised(pixels: np.ndarray, low: float, high: float, levels: int) -> np.ndarray:
    """int16 levels from 0. Missing pixels are -1."""
    scaled = pixels - low
    scaled *= levels
    scaled /= high - low
    return np.fmax(scaled.clip(0, levels - 1, out=scaled), -1, out=scaled).astype(np.int16)


@kernel
def _slide(
    columns: Columns,
    tops: np.ndarray,
    step: int,
    tables: Tables,
    cells: np.ndarray,
    before: np.ndarray,
    out: np.ndarray,
    directions: np.ndarray,
) -> None:
    """Move along each row of windows, from its first pair in ``tops``, counting columns that enter and leave.

    A window that has any pair adds its features to ``out``, and one to ``directions``. ``cells`` starts
    and ends empty. ``before`` holds the pair totals as each column entered.
    """
    width, windows = columns.width, out.shape[1]
    may_clear = cells.size <= _CELLS_A_PAIR * columns.height * width
    for row in range(len(tops)):
        in_cells, in_pairs = CellTotals(0, 0), PairTotals(0, 0, 0, 0, 0, 0)
        start = stop = 0  # the columns now counted
        for column in range(windows + 1):  # the extra turn empties the cells
            left = column * step if column < windows else stop
            if may_clear and left - start >= (width + 1) // 2:  # quicker than removing most pairs
                for k in range(cells.size):
                    cells[k] = 0
                in_cells, start, stop = CellTotals(0, 0), left, left
            for j in range(start, left if left < stop else stop):
                top = tops[row] + j * columns.stride
                in_cells, _ = _tally(columns, top, np.int64(-1), tables, cells, in_cells, in_pairs)
            if column == windows:
                break
            for j in range(stop if left < stop else left, left + width):
                for k in range(len(in_pairs)):
                    before[j, k] = in_pairs[k]
                top = tops[row] + j * columns.stride
                in_cells, in_pairs = _tally(columns, top, np.int64(1), tables, cells, in_cells, in_pairs)
            start, stop = left, left + width
            in_window = _since(in_pairs, before, left)
            if in_window.n:
                features = _features(in_cells, in_window, tables)
                directions[row, column] += 1
                for k in range(len(features)):
                    out[row, column, k] += features[k]


@inline
def _tally(
    columns: Columns,
    top: int,
    sign: int,
    tables: Tables,
    cells: np.ndarray,
    in_cells: CellTotals,
    in_pairs: PairTotals,
) -> tuple[CellTotals, PairTotals]:
    """Add (``sign`` 1) or remove (-1) a column of pairs. A cell counts two levels in either order."""
    squares, information = in_cells
    n, unequal, contrast, closeness, level, level_squares = in_pairs
    for i in range(top, top + columns.height):
        a, b = _signed(columns.grey[np.uint64(i)]), _signed(columns.grey[np.uint64(i + columns.partner)])
        lower = a if a < b else b
        if lower < 0:
            continue
        gap = a + b - 2 * lower
        cell = np.uint64(gap * len(tables.closeness) + lower)
        others = _signed(cells[cell]) - (sign < 0)
        cells[cell] = others + (sign > 0)
        squares += sign * ((2 * others + 1) << (gap == 0))  # equal levels fall twice in one matrix cell
        information += sign * tables.increments[np.uint64(others)]
        n, unequal, contrast = n + 1, unequal + (gap > 0), contrast + gap * gap
        level, level_squares = level + a + b, level_squares + (a + b) * (a + b)
        # This total may wrap round, which a difference of two undoes.
        closeness = _signed(np.uint64(closeness) + np.uint64(tables.closeness[np.uint64(gap)]))
    return CellTotals(squares, information), PairTotals(n, unequal, contrast, closeness, level, level_squares)


@section
def _since(now: PairTotals, before: np.ndarray, column: int) -> PairTotals:
    """The totals of the pairs from this column on."""
    return PairTotals(
        now.n - before[column, 0],
        now.unequal - before[column, 1],
        now.contrast - before[column, 2],
        _signed(np.uint64(now.closeness) - np.uint64(before[column, 3])),
        now.level - before[column, 4],
        now.level_squares - before[column, 5],
    )


@section
def _features(in_cells: CellTotals, in_pairs: PairTotals, tables: Tables) -> tuple[float, ...]:
    """The five formulas at the top of this file."""
    n = in_pairs.n
    # n² times the variances of a + b and of a - b.
    along, across = (
        np.float64(n) * in_pairs.level_squares - np.float64(in_pairs.level) * in_pairs.level,
        np.float64(n) * in_pairs.contrast,
    )
    asm = in_cells.squares / (2.0 * n * n)
    correlation = (along - across) / (along + across) if in_pairs.contrast else 1.0
    idm = in_pairs.closeness / (tables.unit * n)
    entropy = ((tables.information[n] - in_cells.information) / tables.unit + in_pairs.unequal) / n
    return asm, in_pairs.contrast / n, correlation, idm, entropy
