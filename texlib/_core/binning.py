"""Fit cuts, and put values into the bins between them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .compute import BLOCK, kernel, spans, threaded

_REAL = np.dtype(np.float64)
_FEW_BINS = 64  # up to here, comparing with every cut is quicker than a binary search


def equal_frequency_cuts(values: np.ndarray, bins: int) -> np.ndarray:
    """The distinct quantiles that split ``values`` into at most ``bins`` non-empty bins."""
    if values.size == 0:
        raise ValueError("no valid values to fit bins on: the images are too small, or wholly masked")
    # NumPy's vectorised sort beats a partition at many ranks, but takes no single bytes.
    ordered = np.sort(values.astype(np.promote_types(values.dtype, np.int32), copy=False), axis=None)
    cuts = np.unique(ordered[(np.arange(1, bins) * ordered.size - 1) // bins])
    return cuts[cuts < ordered[-1]].astype(np.float64)


def combine_bins(values: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> None:
    """``bins = bins × (len(cuts) + 1) + np.searchsorted(cuts, values)``, in place on uint32.

    Repeated calls give joint bins. A value equal to a cut goes to the lower bin.
    """
    values, bins, size = values.ravel(), bins.ravel(), len(cuts) + 1
    step, dtype, table = _plan(values.dtype, cuts.astype(np.float64, copy=False).tobytes())
    threaded(
        lambda span: step(values[span].astype(dtype, copy=False), table, size, bins[span]),
        spans(values.size, 2 * BLOCK),
    )


@lru_cache(64)
def _plan(dtype: np.dtype, cut_bytes: bytes) -> tuple[Callable[..., None], np.dtype, np.ndarray]:
    """The quickest step for these cuts, the type that it takes values in, and its table."""
    cuts = np.frombuffer(cut_bytes)
    if dtype.kind == "u" and len(cuts) and np.array_equal(cuts, np.arange(len(cuts))):
        return _clip, dtype, cuts
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        every = np.arange(256 if dtype == np.uint8 else 1 << 16).astype(dtype)  # as uint16, they count up
        return _look_up, np.dtype(np.uint16), cuts.searchsorted(every).astype(np.uint32)
    if len(cuts) >= _FEW_BINS:
        return _bisect, _REAL, _search_tree(cuts)
    return _compare, _REAL, np.append(cuts, np.full(8 - len(cuts) % 8, np.inf))


@kernel
def _clip(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    """With cuts at 0, 1, 2, ..., a whole number is its own bin."""
    last = np.uint32(size - 1)
    for i in range(values.size):
        bins[i] = bins[i] * np.uint32(size) + (np.uint32(values[i]) if values[i] < last else last)


@kernel
def _look_up(values: np.ndarray, table: np.ndarray, size: int, bins: np.ndarray) -> None:
    for i in range(values.size):
        bins[i] = bins[i] * np.uint32(size) + table[values[i]]


@kernel
def _compare(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    """Count the cuts below each value, eight at a time."""
    for k in range(cuts.size // 8):
        a, b, c, d = cuts[8 * k], cuts[8 * k + 1], cuts[8 * k + 2], cuts[8 * k + 3]
        e, f, g, h = cuts[8 * k + 4], cuts[8 * k + 5], cuts[8 * k + 6], cuts[8 * k + 7]
        factor = np.uint32(1 if k else size)
        for i in range(values.size):
            v = values[i]
            below = (v > a) + (v > b) + (v > c) + (v > d) + (v > e) + (v > f) + (v > g) + (v > h)
            bins[i] = bins[i] * factor + below


def _search_tree(cuts: np.ndarray) -> np.ndarray:
    """The cuts level by level, from the median, so that node k has the children 2k + 1 and 2k + 2."""
    levels = len(cuts).bit_length()
    padded = np.append(cuts, np.full(2**levels - 1 - len(cuts), np.inf))
    return np.concatenate([padded[2**level - 1 :: 2 ** (level + 1)] for level in reversed(range(levels))])


def _bisect(values: np.ndarray, tree: np.ndarray, size: int, bins: np.ndarray) -> None:
    nodes = np.zeros_like(bins)
    _descend(values, tree, len(tree).bit_length(), nodes)
    nodes -= np.uint32(len(tree))  # the leaves follow the cuts, in the order of the bins
    bins *= np.uint32(size)
    bins += nodes


@kernel
def _descend(values: np.ndarray, tree: np.ndarray, levels: int, nodes: np.ndarray) -> None:
    """A binary search, one level at a time. Adding the comparison leaves the compiler no branch to make."""
    for _ in range(levels):
        for i in range(values.size):
            nodes[i] = 2 * nodes[i] + 1 + (values[i] > tree[nodes[i]])
