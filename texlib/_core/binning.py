"""Fit cuts, and put values into the bins between them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .compute import BLOCK, kernel, spans, threaded

_RUN = 1024  # values passed over several times; they stay in the first-level cache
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
    step, table = _plan(values.dtype, cuts.astype(np.float64, copy=False).tobytes())
    threaded(lambda span: step(values[span], table, size, bins[span]), spans(values.size, 2 * BLOCK))


@lru_cache(64)
def _plan(dtype: np.dtype, cut_bytes: bytes) -> tuple[Callable[..., None], np.ndarray]:
    """The quickest kernel for these cuts, and the cuts padded as it needs them."""
    cuts = np.frombuffer(cut_bytes)
    if dtype.kind == "u" and len(cuts) and np.array_equal(cuts, np.arange(len(cuts))):
        return _clip, cuts
    if len(cuts) >= _FEW_BINS and dtype.kind in "iu" and dtype.itemsize <= 2:
        every = np.arange(1 << 16).astype(dtype)  # in the order of their unsigned bits
        return _look_up, cuts.searchsorted(every).astype(np.uint32)
    if len(cuts) >= _FEW_BINS:
        return _bisect, np.pad(cuts, (0, (1 << len(cuts).bit_length()) - len(cuts)), constant_values=np.inf)
    table = np.append(cuts, np.full(-len(cuts) % 8, np.inf))
    if dtype.kind != "f" and len(cuts) and cuts[0] >= np.iinfo(dtype).min:
        table = np.floor(table.clip(max=np.iinfo(dtype).max)).astype(dtype)  # so more fit in a vector
    return _compare, table


@kernel
def _clip(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    """With cuts at 0, 1, 2, ..., a whole number is its own bin."""
    for i in range(values.size):
        bins[i] = bins[i] * np.uint32(size) + np.uint32(min(values[i], np.uint32(size - 1)))


@kernel
def _look_up(values: np.ndarray, table: np.ndarray, size: int, bins: np.ndarray) -> None:
    for i in range(values.size):
        bins[i] = bins[i] * np.uint32(size) + table[np.uint16(values[i])]


@kernel
def _compare(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    """Count the cuts below each value, eight at a time."""
    below = np.empty(_RUN, np.uint8)
    for start in range(0, values.size, _RUN):
        run, out = values[start : start + _RUN], bins[start : start + _RUN]
        below.fill(0)
        for first in range(0, cuts.size, 8):
            a, b, c, d = cuts[first], cuts[first + 1], cuts[first + 2], cuts[first + 3]
            e, f, g, h = cuts[first + 4], cuts[first + 5], cuts[first + 6], cuts[first + 7]
            for i in range(run.size):
                v = run[i]
                below[i] += (v > a) + (v > b) + (v > c) + (v > d) + (v > e) + (v > f) + (v > g) + (v > h)
        for i in range(run.size):
            out[i] = out[i] * np.uint32(size) + below[i]


@kernel
def _bisect(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    """A binary search taken one level at a time over many values, so it has no branches."""
    below = np.empty(_RUN, np.uint32)
    for start in range(0, values.size, _RUN):
        run, out = values[start : start + _RUN], bins[start : start + _RUN]
        below.fill(0)
        step = cuts.size // 2
        while step:
            probe = cuts[step - 1 :]
            for i in range(run.size):
                below[i] += np.uint32(step) * np.uint32(run[i] > probe[below[i]])
            step //= 2
        for i in range(run.size):
            out[i] = out[i] * np.uint32(size) + below[i]
