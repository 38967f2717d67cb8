"""Correct an image's mean and deviation."""

import numpy as np

from .binning import add_digit
from .compute import BLOCK, kernel, spans, summing_kernel, threaded
from .images import Image, as_array, as_stack

MEAN, DEVIATION = 256.0, 40.0
METHODS = ("dither", "paper", "linear")
_SAMPLE = 1 << 16  # pixels looked at to find the grey levels in use


def normalize(image: Image, method: str = "dither") -> np.ndarray:
    """Correct an image to mean 256 and standard deviation 40.

    Stretching a digital image stretches the gaps between its grey levels too. A histogram of
    differences can recognise the image from those gaps alone, so the default closes them first.

    Parameters
    ----------
    image : array of shape (height, width), colour image, stack or path
        Each image of a stack is corrected by itself.
    method : {"dither", "paper", "linear"}
        ``dither`` spreads each grey level evenly over the gap to its neighbours (±½ for an ordinary
        8-bit image), in the same way on every call. ``paper`` stretches and rounds to whole numbers,
        which reproduces the 1996 tables and their leak. ``linear`` only stretches, and leaks most.

    Returns
    -------
    float64 array of the grey image's shape
        A constant image becomes 256. Missing pixels are ignored and become NaN; a masked array stays one.

    Examples
    --------
    >>> normalize([[0, 2], [2, 0]], "paper")
    array([[216., 296.],
           [296., 216.]])
    """
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    image = as_array(image)
    stack = as_stack(image)
    out = np.empty(stack.pixels.shape)
    for k, pixels in enumerate(stack.pixels):
        _correct(pixels.ravel(), None if stack.missing is None else stack.missing[k].ravel(), method, out[k])
    result = stack.unstack(out)
    return np.ma.MaskedArray(result, np.isnan(result)) if np.ma.isMaskedArray(image) else result


def _correct(pixels: np.ndarray, missing: np.ndarray | None, method: str, out: np.ndarray) -> None:
    valid = pixels if missing is None else pixels[~missing]
    out = out.ravel()
    if valid.size == 0:
        out[:] = np.nan
        return
    origin = float(valid[0])  # subtracted first, so that a large offset costs no precision
    levels = _grey_levels(valid) if method == "dither" else np.empty(0)
    if levels.size > 1:
        gaps = np.diff(levels)
        gaps = np.minimum(gaps, 2 * np.median(gaps))  # a gap out to a stray value is no rounding step
        reach = np.concatenate([gaps[:1], gaps, gaps[-1:]]) / 2

    def fill(span: slice) -> tuple[float, float]:
        np.subtract(pixels[span], origin, out=out[span], dtype=np.float64)
        if levels.size > 1:
            level = np.zeros(span.stop - span.start, np.uint32)
            add_digit(pixels[span], levels[:-1], level)
            _dither(level, reach, span.start, out[span])
        if missing is not None:
            np.copyto(out[span], np.nan, where=missing[span])
        return _moments(out[span])

    parts = spans(out.size, BLOCK)
    mean, square = np.sum(threaded(fill, parts), axis=0) / valid.size
    gain = DEVIATION / np.sqrt(square - mean**2) if square > mean**2 else 0.0
    threaded(lambda span: _stretch(out[span], mean, gain, method == "paper"), parts)


def _grey_levels(values: np.ndarray) -> np.ndarray:
    """The levels in use, or none if values seldom repeat and so leave no gaps to read."""
    if values.size > _SAMPLE:
        values = values[np.random.default_rng(0).integers(values.size, size=_SAMPLE)]
    levels = np.unique(values.astype(np.float64))
    return levels if levels.size <= values.size // 2 else levels[:0]


@kernel
def _dither(level: np.ndarray, reach: np.ndarray, start: int, out: np.ndarray) -> None:
    for i in range(out.size):
        # A hash of the position (SplitMix64) is the same however the work is split.
        bits = np.uint64(start + i + 1) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        uniform = np.int32(bits >> np.uint64(33)) / 2.0**31
        down, up = reach[level[i]], reach[level[i] + np.uint32(1)]
        out[i] += uniform * (down + up) - down


@summing_kernel
def _moments(values: np.ndarray) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(values.size):
        value = 0.0 if np.isnan(values[i]) else values[i]
        total += value
        squares += value * value
    return total, squares


@kernel
def _stretch(values: np.ndarray, mean: float, gain: float, rounded: bool) -> None:
    for i in range(values.size):
        value = (values[i] - mean) * gain + MEAN
        values[i] = np.rint(value) if rounded else value
