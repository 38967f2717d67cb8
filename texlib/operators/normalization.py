"""Correct an image's mean and deviation."""

from functools import reduce

import numpy as np

from .._core.arguments import choice
from .._core.compute import BLOCK, inline, kernel, spans, summing_kernel, threaded
from .._core.images import ChannelAxis, Stack, as_stack
from .._core.types import Image

MEAN, DEVIATION = 256.0, 40.0  # those of Ojala, Pietikäinen and Harwood (1996), section 4
METHODS = ("dither", "paper", "linear")
_SAMPLE = 1 << 14  # pixels looked at to find the grey levels in use
_SLOTS_A_PIXEL = 16.0  # bounds the table of gaps, when one stray value lies very far out
_PLACES = np.sort(np.random.default_rng(0).random(_SAMPLE))


def normalize(image: Image, method: str = "dither", *, channel_axis: ChannelAxis = "auto") -> np.ndarray:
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
    channel_axis : as in `measure`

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
    method = choice("method", method, METHODS)
    stack = as_stack(image, channel_axis=channel_axis)
    keeps_mask = np.ma.isMaskedArray(image) or (
        stack.missing is not None and not isinstance(image, np.ndarray)
    )
    count, size = len(stack.pixels), stack.pixels[0].size
    out = np.empty((count, size))
    threaded(lambda images: _correct(stack.part(images), method, out[images]), spans(count, BLOCK // size))
    result = stack.unstack(out.reshape(stack.pixels.shape))
    return np.ma.MaskedArray(result, np.isnan(result)) if keeps_mask else result


def _correct(stack: Stack, method: str, out: np.ndarray) -> None:
    """Several small images, or one large one in parts."""
    flat = Stack(*(None if array is None else array.reshape(out.shape) for array in stack[:2]))  # type: ignore[arg-type]
    samples, parts = _sorted_samples(flat), spans(out.shape[1], BLOCK)

    def fill(part: slice) -> np.ndarray:
        out[:, part] = flat.pixels[:, part]
        if flat.missing is not None:
            np.putmask(out[:, part], flat.missing[:, part], np.nan)
        _spread(out[:, part], samples, part.start, method == "dither")
        return _moments(out[:, part])

    moments = reduce(np.add, threaded(fill, parts))
    threaded(lambda part: _stretch(out[:, part], moments, method == "paper"), parts)


def _sorted_samples(flat: Stack) -> np.ndarray:
    """Up to `_SAMPLE` valid values of each image, in order, with NaN last."""
    if flat.pixels.shape[1] <= _SAMPLE:
        return np.sort(flat.floats())
    samples = np.full((len(flat.pixels), _SAMPLE), np.nan)
    for k, sample in enumerate(samples):
        valid = flat.pixels[k] if flat.missing is None else flat.pixels[k][~flat.missing[k]]
        sample[: valid.size] = (
            valid if valid.size <= _SAMPLE else valid[(_PLACES * valid.size).astype(np.intp)]
        )
    return np.sort(samples)


@inline
def _reaches(sample: np.ndarray, pixels: int) -> tuple[float, np.ndarray, np.ndarray]:
    """The usual gap between grey levels, and how far each level reaches down and up, in slots of half that.

    The gap is zero if values seldom repeat, and so leave no gaps to read.
    """
    levels, count, valid = np.empty(len(sample)), 0, 0
    for value in sample:
        levels[count] = value - sample[0]
        valid += not np.isnan(value)
        count += count == 0 or levels[count] > levels[count - 1]
    if not 2 <= count <= valid // 2:
        return 0.0, levels, levels
    gaps = levels[1:count] - levels[: count - 1]
    usual = np.median(gaps)
    slots = int(min(2 * levels[count - 1] / usual + 2.5, _SLOTS_A_PIXEL * pixels))
    down, up = (
        np.full(slots, usual / 2),
        np.full(slots, usual / 2),
    )  # the last serves levels that were not seen
    for k in range(count - 1):
        lower, upper = 2 * levels[k] / usual + 0.5, 2 * levels[k + 1] / usual + 0.5
        if upper < slots - 1:  # a gap out to a stray value is no rounding step, so gaps are capped
            up[int(lower)] = down[int(upper)] = min(gaps[k], 2 * usual) / 2
    return usual, down, up


@kernel
def _spread(images: np.ndarray, samples: np.ndarray, start: int, dither: bool) -> None:
    """Subtract an origin, so that a large offset costs no precision, and spread each level over its gaps."""
    slots = np.empty(images.shape[1], np.uint32)
    for k in range(len(images)):
        values, origin = images[k], samples[k, 0]
        for i in range(values.size):
            values[i] -= origin
        usual, down, up = _reaches(samples[k], samples.shape[1])
        if not (dither and usual):
            continue
        for i in range(values.size):
            slot = values[i] * (2 / usual) + 0.5
            slots[i] = np.int32(slot if (slot >= 0) & (slot < down.size) else down.size - 1.0)
        noise = _noise(start, values.size)
        for i in range(values.size):
            values[i] += noise[i] * (down[slots[i]] + up[slots[i]]) - down[slots[i]]


@inline
def _noise(start: int, count: int) -> np.ndarray:
    """Uniform in [0, 1): a hash of the position (SplitMix64), so the same however the work is split."""
    noise = np.empty(count)
    for i in range(count):
        bits = np.uint64(start + i + 1) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        noise[i] = np.int32(bits >> np.uint64(33)) / 2.0**31
    return noise


@summing_kernel
def _moments(images: np.ndarray) -> np.ndarray:
    """Each image's count, sum and sum of squares."""
    moments = np.empty((len(images), 3))
    for k in range(len(images)):
        count = total = squares = 0.0
        for i in range(images.shape[1]):
            value = 0.0 if np.isnan(images[k, i]) else images[k, i]
            count += 0.0 if np.isnan(images[k, i]) else 1.0
            total += value
            squares += value * value
        moments[k] = count, total, squares
    return moments


@kernel
def _stretch(images: np.ndarray, moments: np.ndarray, rounded: bool) -> None:
    """x → (x - mean) × DEVIATION / deviation + MEAN."""
    for k in range(len(images)):
        mean, square = moments[k, 1] / moments[k, 0], moments[k, 2] / moments[k, 0]
        gain = DEVIATION / np.sqrt(square - mean**2) if square > mean**2 else 0.0
        for i in range(images.shape[1]):
            value = (images[k, i] - mean) * gain + MEAN
            images[k, i] = np.rint(value) if rounded else value
