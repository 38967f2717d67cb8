"""The binomial filter (1, 2, 1) / 4, whose repeats at growing spacings are nearly a Gaussian.

At spacing s it adds a variance of s² / 2, so the spacings (1, 2, 4) give a deviation of about 3.
"""

import math
from functools import lru_cache

import numpy as np

from .compute import kernel

Spacings = tuple[int, ...]


def smoothed(planes: np.ndarray, spacings: Spacings, axis: int = -2) -> np.ndarray:
    """Along two axes, from ``axis``, as float32. Edges are mirrored."""
    source = np.require(planes, np.float32, ["C", "W"])
    scratch, result = np.empty_like(source), np.empty_like(source)
    _filter(
        source.ravel(),
        _passes(source.shape, axis % source.ndim, spacings),
        True,
        scratch.ravel(),
        result.ravel(),
    )
    return result


@lru_cache(256)
def _passes(shape: tuple[int, ...], axis: int, spacings: Spacings) -> np.ndarray:
    along = [(shape[k], math.prod(shape[k + 1 :])) for k in (axis, axis + 1)]
    return np.array([(length, size, min(each, length // 2)) for each in spacings for length, size in along])


def smooth_rows(rows: np.ndarray, steps: tuple[int, ...], scratch: np.ndarray, out: np.ndarray) -> None:
    """Filter a float32 plane whose rows end in NaN, so that any direction is a step along its flat run.

    A neighbour that is NaN, or outside, counts as the centre.
    """
    _filter(rows.ravel(), _flat_passes(rows.shape, steps), False, scratch.ravel(), out.ravel())


@lru_cache(256)
def _flat_passes(shape: tuple[int, int], steps: tuple[int, ...]) -> np.ndarray:
    height, width = shape
    return np.array(
        [(height * width, 1, step) if step % width else (height, width, step // width) for step in steps]
    )


def smoothed_along(plane: np.ndarray, direction: tuple[int, int], spacings: Spacings) -> np.ndarray:
    """In one direction (down, right), with ``down`` 0 or 1. Beyond an edge, the centre stands in."""
    (height, width), (down, right) = plane.shape, direction
    rows, scratch, out = np.empty((3, height, width + max(spacings) * abs(right)), np.float32)
    rows[:, :width], rows[:, width:] = plane, np.nan
    smooth_rows(rows, tuple(each * (down * rows.shape[1] + right) for each in spacings), scratch, out)
    return np.ascontiguousarray(out[:, :width])


@kernel
def _filter(
    source: np.ndarray, passes: np.ndarray, mirror: bool, scratch: np.ndarray, out: np.ndarray
) -> None:
    """y[i] = x[i] + (x[i - s] - x[i]) / 4 + (x[i + s] - x[i]) / 4, leaving out a term that is NaN.

    Each pass is (length, size, s): it sees lines of ``length`` items of ``size`` values, end to end.
    Stored indexes depend on this arithmetic.
    """
    zero, x = np.float32(0), source
    for k in range(len(passes)):
        length, size, spacing = passes[k, 0], passes[k, 1], passes[k, 2]
        y = out if (len(passes) - k) % 2 else scratch
        for line in range(0, len(x), length * size):
            item = 0
            while item < length:  # in runs, of one item or of all those whose neighbours are as far from them
                before, after = item - spacing, item + spacing
                stop = length - spacing if before >= 0 and after < length else item + 1
                if not mirror:
                    stop = min(
                        spacing if before < 0 else length, length - spacing if after < length else length
                    )
                if before < 0:
                    before = -1 - before if mirror else item
                if after >= length:
                    after = 2 * length - 1 - after if mirror else item
                at, b, a = (
                    np.uint64(line + item * size),
                    np.uint64(line + before * size),
                    np.uint64(line + after * size),
                )
                for i in range(np.uint64((stop - item) * size)):
                    behind, ahead = x[b + i] - x[at + i], x[a + i] - x[at + i]
                    change = (zero if np.isnan(behind) else behind) + (zero if np.isnan(ahead) else ahead)
                    y[at + i] = x[at + i] + np.float32(0.25) * change
                item = stop
        x = y


def halved(planes: np.ndarray) -> np.ndarray:
    """float32 means of 2×2 pixels along the last two axes. An odd last row or column stands alone."""
    if planes.shape[-2] % 2 or planes.shape[-1] % 2:
        planes = np.pad(
            planes, [(0, 0)] * (planes.ndim - 2) + [(0, n % 2) for n in planes.shape[-2:]], "edge"
        )
    rows = np.add(planes[..., ::2, :], planes[..., 1::2, :], dtype=np.float32)
    return (rows[..., ::2] + rows[..., 1::2]) * np.float32(0.25)
