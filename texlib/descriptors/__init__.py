"""Descriptors give a vector for each window."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TypedDict, Unpack, cast

import numpy as np

from .._core.arguments import choice, pair
from .._core.compute import spans
from .._core.images import ChannelAxis, Stack, as_stack, is_lazy
from .._core.types import Image, Pair, Size
from . import haralick as haralick
from .base import Descriptor, run
from .glcm import glcm
from .gmrf import gmrf
from .levels import grey_range, range_of_stack, require_overlap
from .psd import psd

METHODS: dict[str, Callable[..., Descriptor]] = {
    "gmrf": gmrf,
    "glcm": glcm,
    "psd": psd,
    "haralick": haralick.haralick,
}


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


def needs_range(method: str | None, options: Mapping[str, object]) -> bool:
    """Whether the method works on grey levels, and has not been told what they cover."""
    return method is not None and "range" in option_names(method) and options.get("range") is None


def descriptor_for(method: str, options: Mapping[str, object]) -> Descriptor:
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
    channel_axis: ChannelAxis = "auto",
    **options: Unpack[Options],
) -> np.ndarray:
    """Describe the texture in each window of an image.

    Parameters
    ----------
    image : array of shape (height, width), colour image, stack or path
        A dask array gives a dask array, with the same values.
    method : {"gmrf", "glcm", "haralick", "psd"}
        See the notes.
    window, step : int or (height, width), in pixels
        ``step=1`` gives a map with a value for each position of the window.
    min_valid : float
        A window with a smaller share of valid pixels gives NaN.
    channel_axis : as in `measure`
    **options
        ``glcm`` and ``haralick`` take ``levels`` (32), the grey ``range`` covered (by default that of this
        image or stack; state it to compare separate calls), ``offsets`` as (row, column) pairs (four
        directions at distance 1) and ``average`` (True; False keeps them apart).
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

    ``haralick`` adds his other eight, at a higher cost for overlapping windows: the variance of i; the mean,
    variance and entropy of i + j; the variance and entropy of |i - j|; and both measures of information.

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
    descriptor = descriptor_for(method, options)
    if window[0] < descriptor.smallest[0] or window[1] < descriptor.smallest[1]:
        raise ValueError(f"{method} needs a window of at least {descriptor.smallest} here, not {window}")
    each = partial(describe_part, method=method, window=window, step=step, min_valid=min_valid)
    lacks_range = needs_range(method, options)
    has_bands = channel_axis not in ("auto", None)

    if is_lazy(image):
        import dask.array as da

        from .._core import lazy

        grey, like_input = lazy.grey_stack(image, channel_axis)
        if has_bands:
            return cast(
                np.ndarray,
                like_input(
                    da.stack(
                        [
                            describe(band, method, window, step, min_valid=min_valid, **options)
                            for band in grey
                        ]
                    )
                ),
            )
        if lacks_range:
            options["range"] = range_of_stack(grey)
        return cast(
            np.ndarray, lazy.by_window(partial(each, **options), grey, window, step, len(descriptor.names))
        )

    if isinstance(image, list) and len({getattr(part, "dtype", None) for part in image}) > 1:
        grey_range(image)  # refuses a mixture of scales, which stacking would hide
    stack = as_stack(image, channel_axis=channel_axis)
    if lacks_range and has_bands:  # each band has a scale of its own
        bands = map(stack.part, spans(len(stack.pixels), 1))
        return stack.unstack(
            np.concatenate([each(band, **options | {"range": range_of_stack(band)}) for band in bands])
        )
    if lacks_range:
        descriptor = descriptor_for(method, {**options, "range": range_of_stack(stack)})
    elif (given := options.get("range")) is not None:
        for part in spans(len(stack.pixels), 1 if has_bands else len(stack.pixels)):
            require_overlap(stack.part(part), given)
    return stack.unstack(run(descriptor, stack, window, step, min_valid))


def describe_part(
    image: Image | Stack,
    method: str,
    window: Pair,
    step: Pair,
    min_valid: float = 0.5,
    channel_axis: ChannelAxis = "auto",
    **options: Unpack[Options],
) -> np.ndarray:
    """`describe` for a part of something whose settings were checked as a whole."""
    stack = as_stack(image, channel_axis=channel_axis)
    return stack.unstack(run(descriptor_for(method, options), stack, window, step, min_valid))


def feature_names(method: str, **options: Unpack[Options]) -> list[str]:
    """The names of the features that `describe` gives with the same options, in order.

    Examples
    --------
    >>> feature_names("glcm")
    ['asm', 'contrast', 'correlation', 'idm', 'entropy']
    """
    return list(descriptor_for(method, {k: v for k, v in options.items() if k != "min_valid"}).names)
