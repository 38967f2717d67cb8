"""The range of an image's real values, which hot pixels and undeclared no-data values do not move."""

import math
from functools import lru_cache

import numpy as np

from .images import Stack

SAMPLE_PIXELS = 1 << 18  # exact up to 512×512, and from a seeded sample beyond
_TRIMMED = 5e-4  # share of the values left out at each end: above a sensor's share of hot pixels
_BULK_SAMPLE = 4096  # pixels that are enough to find the bulk of the values
OUTLYING = 8  # a value this many ranges outside that bulk is a hot pixel or an undeclared no-data value
_OUTLYING_VALUES = 4  # different outliers looked for at each end, such as -9999 beside -3.4e38


@lru_cache(64)
def sample_grid(shape: tuple[int, ...], pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns that cross in about this many places. They are random, since textures are periodic."""
    height, width = shape
    rows = min(height, max(math.isqrt(pixels * height // width), 1))
    rng, counts = np.random.default_rng(0), (rows, min(width, max(pixels // rows, 1)))
    down, across = (
        np.sort(rng.choice(n, count, replace=False)) for n, count in zip(shape, counts, strict=True)
    )
    return down, across


def sample_pixels(stack: Stack, pixels: int) -> np.ndarray:
    """float64 of shape (images, at most ``pixels``), with NaN for missing ones."""
    if stack.pixels[0].size <= pixels:
        return stack.floats().reshape(len(stack.pixels), -1)
    rows, columns = sample_grid(stack.pixels.shape[1:], pixels)
    return stack.floats((slice(None), rows[:, None], columns)).reshape(len(stack.pixels), -1)


def robust_range(values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of the values, after leaving out outliers and then a few at each end.

    An outlier, however often it occurs, lies farther from all the others than they lie from each other.
    """
    ordered = np.sort(values[~np.isnan(values)], axis=None)
    if ordered.size == 0:
        return 0.0, 0.0
    trimmed, distinct = int(ordered.size * _TRIMMED), ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
    reach = min(_OUTLYING_VALUES, len(distinct) // 4)  # among a few values, none can be called an outlier
    low, high = distinct[reach], distinct[-1 - reach]
    for k in range(reach - 1, -1, -1):
        span = high - low
        low = distinct[k] if low == distinct[k + 1] and low - distinct[k] <= span else low
        high = distinct[-1 - k] if high == distinct[-2 - k] and distinct[-1 - k] - high <= span else high
    kept = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
    trimmed = min(trimmed, (len(kept) - 1) // 2)
    first, last = float(kept[trimmed]), float(kept[-1 - trimmed])
    return (first, last) if last > first else (float(low), float(high))


def plausible_values(stack: Stack) -> tuple[float, float] | None:
    """Bounds that exclude the outliers of one image, or None if it has none."""
    low, high = robust_range(sample_pixels(stack, _BULK_SAMPLE))
    low, high = low - OUTLYING * (high - low), high + OUTLYING * (high - low)
    is_clean = (
        stack.missing is None and low <= float(stack.pixels.min()) and float(stack.pixels.max()) <= high
    )
    return None if is_clean or low == high else (low, high)
