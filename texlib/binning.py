"""Kernels that put values into bins and count them."""

import numpy as np

from .compute import BLOCK, kernel, spans, threaded

_RUN = 1024  # values passed over several times; they stay in the first-level cache


def equal_frequency_cuts(values: np.ndarray, bins: int) -> np.ndarray:
    """The distinct quantiles that split ``values`` into at most ``bins`` non-empty bins."""
    if values.size == 0:
        raise ValueError("no valid values to fit bins on: the images are too small, or wholly masked")
    # NumPy's vectorised sort beats a partition at many ranks, but takes no single bytes.
    ordered = np.sort(values.astype(np.promote_types(values.dtype, np.int32), copy=False), axis=None)
    cuts = np.unique(ordered[(np.arange(1, bins) * ordered.size - 1) // bins])
    return cuts[cuts < ordered[-1]].astype(np.float64)


def add_digit(values: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> None:
    """Append each value's bin to ``bins`` (uint32) as a last digit, so repeated calls give joint bins.

    A value equal to a cut goes to the lower bin.
    """
    values, bins, size = values.ravel(), bins.ravel(), len(cuts) + 1
    if values.dtype.kind == "u" and len(cuts) and cuts[0] == 0 and np.array_equal(cuts, np.arange(size - 1)):
        step, table = _clip, cuts
    elif size <= 64:
        step, table = _compare, np.full((len(cuts) + 7) // 8 * 8, np.inf)
        table[: len(cuts)] = cuts
        if values.dtype.kind != "f" and len(cuts) and cuts[0] >= np.iinfo(values.dtype).min:
            # Cuts in the values' own type fit more to a vector.
            table = np.floor(table.clip(max=np.iinfo(values.dtype).max)).astype(values.dtype)
    else:
        step, table = _bisect, np.full(1 << len(cuts).bit_length(), np.inf)
        table[: len(cuts)] = cuts
    threaded(lambda span: step(values[span], table, size, bins[span]), spans(values.size, 2 * BLOCK))


@kernel
def _clip(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    for i in range(values.size):
        bins[i] = bins[i] * np.uint32(size) + np.uint32(min(values[i], np.uint32(size - 1)))


@kernel
def _compare(values: np.ndarray, cuts: np.ndarray, size: int, bins: np.ndarray) -> None:
    """Count the cuts below each value, eight at a time."""
    below = np.empty(_RUN, np.uint8)
    for start in range(0, values.size, _RUN):
        run, out = values[start : start + _RUN], bins[start : start + _RUN]
        below[:] = 0
        for first in range(0, cuts.size, 8):
            a, b, c, d, e, f, g, h = cuts[first : first + 8]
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
        below[:] = 0
        step = cuts.size // 2
        while step:
            probe = cuts[step - 1 :]
            for i in range(run.size):
                below[i] += np.uint32(step) * np.uint32(run[i] > probe[below[i]])
            step //= 2
        for i in range(run.size):
            out[i] = out[i] * np.uint32(size) + below[i]


@kernel
def count_boxes(bins: np.ndarray, mask: np.ndarray, boxes: np.ndarray, counts: np.ndarray) -> None:
    """Add each box's unmasked bins to its row of ``counts``. A box is (image, top, left, height, width)."""
    for box in range(len(boxes)):
        image, top, left, height, width = boxes[box]
        for row in range(top, top + height):
            for column in range(np.uint64(left), np.uint64(left + width)):
                if not mask[image, row, column]:
                    counts[box, bins[image, row, column]] += 1
