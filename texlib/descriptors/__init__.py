"""Descriptors give a vector for each window."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TypedDict, Unpack, cast

import numpy as np

from .._core.arguments import choice, pair
from .._core.images import Stack, as_collection, as_stack, batches, is_lazy, load_batch
from .._core.types import Image, Images, Pair, Size
from .base import Descriptor, run
from .glcm import glcm
from .gmrf import gmrf
from .psd import psd

METHODS: dict[str, Callable[..., Descriptor]] = {"gmrf": gmrf, "glcm": glcm, "psd": psd}


class Options(TypedDict, total=False):
    """What the methods take; `describe` explains each. None leaves the default."""

    levels: int | None
    range: Sequence[float] | None
    offsets: Sequence[Pair] | None
    average: bool | None
    model: str | None
    segment: int | None


@cache
def option_names(method: str) -> list[str]:
    return list(inspect.signature(METHODS[method]).parameters)


def _descriptor(method: str, options: Mapping[str, object]) -> Descriptor:
    method = choice("method", method, METHODS)
    if unknown := set(options) - set(known := option_names(method)):
        raise TypeError(f"{method} has no option {unknown.pop()!r}; it takes {', '.join(known)}")
    return METHODS[method](**{name: value for name, value in options.items() if value is not None})


def describe(
    image: Image | Stack,
    method: str = "gmrf",
    window: Size = 32,
    step: Size = 16,
    *,
    min_valid: float = 0.5,
    **options: Unpack[Options],
) -> np.ndarray:
    """Describe the texture in each window of an image.

    Parameters
    ----------
    image : array of shape (height, width), colour image, stack or path
        A dask array gives a dask array, with the same values.
    method : {"gmrf", "glcm", "psd"}
        See the notes.
    window, step : int or (height, width), in pixels
        ``step=1`` gives a map with a value for each position of the window.
    min_valid : float
        A window with a smaller share of valid pixels gives NaN.
    **options
        ``glcm`` takes ``levels`` (32), the grey ``range`` that they cover (default `grey_range` of this
        image; state it to compare 16-bit or float images), ``offsets`` as (row, column) pairs (four
        directions at distance 1) and ``average`` (True; False keeps the offsets apart).
        ``gmrf`` takes ``model``, "sar" or "third-order". ``psd`` takes ``segment`` (16 pixels).

    Returns
    -------
    float64 array of shape (rows, columns, features)
        There are ``(height - window) // step + 1`` rows. `feature_names` names the last axis.

    Notes
    -----
    ``glcm`` (Haralick, Shanmugam and Dinstein, 1973), from the symmetric matrix p of pairs of levels (i, j):

    - asm = Σ p²
    - contrast = Σ (i - j)² p
    - correlation = Σ (i - μ)(j - μ) p / σ², and 1 on a flat window
    - idm = Σ p / (1 + (i - j)²)
    - entropy = -Σ p log₂ p

    ``gmrf`` (after Khotanzad, 1987): least squares of each pixel on the sums of its opposite neighbours, with
    the window's mean removed. There are two weights and the residual variance for the axial pairs, the same
    for the diagonal pairs, and one weight for a circle of radius 1.

    ``psd`` (after Weszka, Dyer and Rosenfeld, 1976): power in four octave rings and four 45° wedges of the
    spectrum. Variances and powers are in grey levels squared.

    Examples
    --------
    >>> haralick = [[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]]
    >>> describe(haralick, "glcm", window=4, levels=4, range=(0, 4), offsets=[(0, 1)]).round(3)
    array([[[0.146, 0.583, 0.72 , 0.808, 3.022]]])
    """
    method, window, step = choice("method", method, METHODS), pair("window", window), pair("step", step)
    if not 0 <= min_valid <= 1:
        raise ValueError(f"min_valid must be between 0 and 1, not {min_valid!r}")
    source = image if is_lazy(image) else as_stack(image)
    if method == "glcm" and options.get("range") is None:
        options["range"] = _range_of([_extremes(source)]) if isinstance(source, Stack) else grey_range(source)
    descriptor = _descriptor(method, options)
    if window[0] < descriptor.smallest[0] or window[1] < descriptor.smallest[1]:
        raise ValueError(f"{method} needs a window of at least {descriptor.smallest} here, not {window}")
    if not isinstance(source, Stack):
        from .._core.lazy import by_window

        each = partial(describe, method=method, window=window, step=step, min_valid=min_valid, **options)
        return cast(np.ndarray, by_window(each, source, window, step, len(descriptor.names)))
    return source.unstack(run(descriptor, source, window, step, min_valid))


def feature_names(method: str, **options: Unpack[Options]) -> list[str]:
    """The names of the features that `describe` gives with the same options, in order.

    Examples
    --------
    >>> feature_names("glcm")
    ['asm', 'contrast', 'correlation', 'idm', 'entropy']
    """
    return list(_descriptor(method, {k: v for k, v in options.items() if k != "min_valid"}).names)


def grey_range(images: Images) -> tuple[float, float]:
    """Fit one co-occurrence ``range`` to an image, a stack, a folder or a list of images.

    It is (0, 256) for 8-bit values of any type, and otherwise runs from the darkest to the brightest pixel.

    Examples
    --------
    >>> grey_range([np.array([[900, 1000]]), np.array([[4000, 950]])])
    (900.0, 4000.0)
    """
    if is_lazy(images):
        from .._core.lazy import each_block

        return _range_of(each_block(lambda block: _extremes(as_stack(block)), images))
    images = as_collection(images)
    return _range_of([_extremes(load_batch(images, part)) for part in batches(images)])


def _extremes(stack: Stack) -> tuple[float, float, bool]:
    """The darkest and brightest valid values, and whether all of them could be bytes."""
    values = stack.pixels if stack.missing is None else stack.pixels[~stack.missing]
    if values.size == 0:
        return np.inf, -np.inf, True
    low, high = float(values.min()), float(values.max())
    in_range = low >= 0 and high < 256
    return (
        low,
        high,
        in_range and (values.dtype.kind != "f" or np.array_equal(values, values.astype(np.uint8))),
    )


def _range_of(extremes: Iterable[tuple[float, float, bool]]) -> tuple[float, float]:
    lows, highs, are_bytes = zip(*extremes, strict=True)
    low, high = min(lows), max(highs)
    if all(are_bytes):
        return (0.0, 256.0) if high > 1 else (0.0, 1.0)  # a bilevel image keeps its two levels apart
    return low, high if high > low else low + max(1, abs(low))
