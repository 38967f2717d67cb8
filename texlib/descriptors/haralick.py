"""All thirteen of Haralick's usual features, from the whole co-occurrence matrix of a window or a region.

With p the symmetric matrix of pairs of levels (i, j), from 0, and H the entropy in bits:

    asm, contrast, correlation, idm, entropy    as in `glcm`
    variance                                    of i
    sum_average, sum_variance, sum_entropy      mean, variance and H of i + j
    difference_variance, difference_entropy     variance and H of |i - j|
    imc1 = -I / H(i), imc2 = √(1 - exp(-2 I))   where I = 2 H(i) - H(i, j). Both are 0 where all is flat

His fourteenth, the maximal correlation coefficient, is unstable, and is left out as in mahotas.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.compute import inline, kernel, spans, threaded
from .._core.types import Pair
from .base import Descriptor
from .glcm import NAMES as FIRST_FIVE
from .glcm import OFFSETS, glcm, names_by_offset, quantised

NAMES = (
    *FIRST_FIVE, "variance", "sum_average", "sum_variance", "sum_entropy",
    "difference_variance", "difference_entropy", "imc1", "imc2",
)  # fmt: skip
_BOXES = 256  # in one piece of work
_COUNTS = np.arange(4096)
_INFORMATION = _COUNTS * np.log2(np.maximum(_COUNTS, 1))  # c log₂ c of the usual counts


class Tally(NamedTuple):
    """The pairs of one box in one direction. It is left empty after use."""

    cells: np.ndarray  # by lower level × levels + higher level
    filled: np.ndarray  # which cells are not empty
    levels: np.ndarray  # by i, counting both ends of a pair
    sums: np.ndarray  # by i + j
    gaps: np.ndarray  # by |i - j|


def haralick(
    levels: int = 32,
    range: Sequence[float] = (0, 256),
    offsets: Sequence[Pair] = OFFSETS,
    average: bool = True,
) -> Descriptor:
    plain = glcm(levels, range, offsets, average)  # which checks the options

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        corners = np.indices(out.shape[1:3]).reshape(2, -1).T * step
        boxes = np.hstack([corners, corners + window])
        for image, result in zip(pixels, out, strict=True):
            result[:] = of_boxes(image, None, boxes, levels, range, offsets, average).reshape(result.shape)

    return Descriptor(names_by_offset(NAMES, offsets, average), compute, plain.smallest)


def of_boxes(
    pixels: np.ndarray,
    labels: np.ndarray | None,
    boxes: np.ndarray,
    levels: int = 32,
    range: Sequence[float] = (0, 256),
    offsets: Sequence[Pair] = OFFSETS,
    average: bool = True,
) -> np.ndarray:
    """A row for each box (top, left, bottom, right). With int32 ``labels``, box k holds only label k + 1."""
    grey = np.ascontiguousarray(quantised(pixels, float(range[0]), float(range[1]), levels))
    steps = np.atleast_2d(offsets).astype(np.int64)
    out = np.full((len(boxes), len(steps), len(NAMES)), np.nan)
    owners = np.empty((0, 0), np.int32) if labels is None else labels
    threaded(
        lambda part: _describe(grey, owners, boxes[part], part.start + 1, steps, levels, out[part]),
        spans(len(boxes), _BOXES),
    )
    if not average:
        return out.reshape(len(boxes), len(steps) * len(NAMES))
    with np.errstate(invalid="ignore"):  # no direction has a pair
        return np.nansum(out, axis=1) / np.isfinite(out[..., :1]).sum(axis=1)


@kernel
def _describe(
    grey: np.ndarray,
    labels: np.ndarray,
    boxes: np.ndarray,
    first_label: int,
    offsets: np.ndarray,
    levels: int,
    out: np.ndarray,
) -> None:
    largest = ((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])).max()
    filled = np.empty(min(largest, levels * levels) + 1, np.int64)
    by_level, by_gap = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    tally = Tally(
        np.zeros(levels * levels, np.int64), filled, by_level, np.zeros(2 * levels, np.int64), by_gap
    )
    for box in range(len(boxes)):
        top, left, bottom, right = boxes[box]
        own = grey[top:bottom, left:right].copy()
        for row in range(len(own) if labels.size else 0):
            owners = labels[top + row, left:right]
            for column in range(len(owners)):
                own[row, column] = own[row, column] if owners[column] == first_label + box else -1
        for k in range(len(offsets)):
            used = _count_pairs(own, offsets[k, 0], offsets[k, 1], tally)
            if used:
                _features(tally, used, out[box, k])


@inline
def _count_pairs(grey: np.ndarray, down: int, right: int, tally: Tally) -> int:
    """Count the pairs in which neither level is negative. Returns how many cells they fill."""
    used, levels, (height, width) = 0, len(tally.levels), grey.shape
    for row in range(max(-down, 0), height - max(down, 0)):
        firsts, seconds = grey[row, max(-right, 0) :], grey[row + down, max(right, 0) :]
        for column in range(width - abs(right)):
            lower, higher = min(firsts[column], seconds[column]), max(firsts[column], seconds[column])
            if lower >= 0:
                cell = np.uint64(lower * levels + higher)
                tally.filled[np.uint64(used)] = cell
                used += tally.cells[cell] == 0
                tally.cells[cell] += 1
    return used


@inline
def _features(tally: Tally, used: int, out: np.ndarray) -> None:
    """The formulas at the top of this file. Two unequal levels stand for two cells of the matrix."""
    n, unequal, squares, information, closeness = 0, 0, 0.0, 0.0, 0.0
    for cell in tally.filled[:used]:
        count, lower = tally.cells[cell], np.uint32(cell) // np.uint32(len(tally.levels))
        higher = np.uint32(cell - lower * len(tally.levels))
        tally.cells[cell] = 0
        tally.levels[lower] += count
        tally.levels[higher] += count
        tally.sums[lower + higher] += count
        tally.gaps[higher - lower] += count
        n, unequal = n + count, unequal + count * (lower != higher)
        squares += float(count) * count * (1 + (lower == higher))
        information += _information(count)
    for gap in range(len(tally.gaps)):
        closeness += tally.gaps[gap] / (1 + gap * gap) if tally.gaps[gap] else 0
    entropy = (_information(n) - information + unequal) / n
    _, variance, level_entropy = _summary(tally.levels, 2 * n)
    out[6], out[7], out[8] = _summary(tally.sums, n)
    mean_gap, out[9], out[10] = _summary(tally.gaps, n)
    contrast, shared = out[9] + mean_gap**2, max(2 * level_entropy - entropy, 0.0)
    out[0], out[1] = squares / (2.0 * n * n), contrast
    out[2] = 1 - contrast / (2 * variance) if contrast else 1.0
    out[3], out[4], out[5] = closeness / n, entropy, variance
    out[11] = -shared / level_entropy if variance else 0.0
    out[12] = math.sqrt(1 - math.exp(-2 * shared))


@inline
def _summary(counts: np.ndarray, n: int) -> tuple[float, float, float]:
    """The mean, variance and entropy of a histogram of ``n`` values, which is then emptied."""
    total, squares, information = 0, 0, 0.0
    for value in range(len(counts)):
        total, squares = total + value * counts[value], squares + value * value * counts[value]
        information += _information(counts[value])
        counts[value] = 0
    return total / n, max(squares / n - (total / n) ** 2, 0.0), (_information(n) - information) / n


@inline
def _information(count: int) -> float:
    return _INFORMATION[np.uint64(count)] if count < len(_INFORMATION) else count * np.log2(count)
