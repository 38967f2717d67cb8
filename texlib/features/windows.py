"""A vector for each window of an image."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from .._core.arguments import feature_synonyms, pair
from .._core.compute import spans
from .._core.images import ChannelAxis, Collection, Stack, as_array, as_stack, has_bands, is_lazy
from .._core.types import Image, Pair, Size, Window
from ..descriptors.base import run
from ..descriptors.levels import grey_range, range_of_stack, require_overlap
from ..histograms.features import Feature
from .lookup import Options, checked, descriptor_for, has_levels, learnt

_EXAMPLES, _EXAMPLE_SIDE = 256, 64  # how many squares of an image cuts are fitted on, and their least side


@feature_synonyms
def describe(
    image: Image,
    feature: Feature = "gmrf",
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
    feature : "gmrf", "glcm", "haralick", "psd", "embedding", or what `TextureHistogram` takes
        See the notes for the first four. With the others each window is an image by itself, and gives its
        embedding, or its histogram as shares. Their projection or cuts are fitted on this image.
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
        A histogram takes ``bins``.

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
    window, step, given = pair("window", window), pair("step", step), checked(feature, options)
    features = len(checked_names(feature, given, window, min_valid))

    def of_planes(planes: Any) -> Any:
        """A `Stack`, or a dask array of grey images, which all share what is fitted."""

        def crop(part: Window) -> np.ndarray:
            return planes.window(part).masked() if isinstance(planes, Stack) else as_array(planes[..., *part])

        fitted = learnt(feature, given, partial(examples, crop, planes.shape[-2:], window))
        if has_levels(feature) and "range" not in given:
            fitted["range"] = range_of_stack(planes)
        elif has_levels(feature) and isinstance(planes, Stack):
            require_overlap(planes, given["range"])
        each = partial(
            describe_part, feature=feature, window=window, step=step, min_valid=min_valid, fitted=fitted
        )
        return (
            each(planes)
            if isinstance(planes, Stack)
            else lazy.by_window(each, planes, window, step, features)
        )

    if is_lazy(image):
        import dask.array as da

        from .._core import lazy

        grey, like_input = lazy.grey_stack(image, channel_axis)
        return cast(
            np.ndarray,
            like_input(da.stack([*map(of_planes, grey)])) if has_bands(channel_axis) else of_planes(grey),
        )
    if isinstance(image, list) and len({getattr(part, "dtype", None) for part in image}) > 1:
        grey_range(image)  # refuses a mixture of scales, which stacking would hide
    stack = as_stack(image, channel_axis=channel_axis)
    if has_bands(channel_axis):  # each has a scale of its own
        return stack.unstack(np.concatenate([of_planes(stack.part(k)) for k in spans(len(stack.pixels), 1)]))
    return cast(np.ndarray, of_planes(stack))


def checked_names(
    feature: Feature, options: dict[str, Any], window: Pair, min_valid: float
) -> tuple[str, ...]:
    """The names of the columns, having refused what `describe` cannot do."""
    if not 0 <= min_valid <= 1:
        raise ValueError(f"min_valid must be between 0 and 1, not {min_valid!r}")
    descriptor = descriptor_for(feature, options)
    descriptor.check(window)
    return descriptor.names


def describe_part(
    image: Image | Stack,
    feature: Feature,
    window: Pair,
    step: Pair,
    min_valid: float,
    fitted: dict[str, Any],
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """`describe` for a part of something whose options were checked and fitted as a whole."""
    stack = as_stack(image, channel_axis=channel_axis)
    return stack.unstack(run(descriptor_for(feature, fitted), stack, window, step, min_valid))


def examples(crop: Callable[[Window], np.ndarray], shape: Pair, window: Pair) -> Collection:
    """Squares spread evenly over an image or a stack, but for empty ones, given a way to cut them out."""
    sides = [min(max(side, _EXAMPLE_SIDE), length) for side, length in zip(window, shape, strict=True)]
    tops, lefts = (
        np.linspace(0, length - side, min(math.ceil(length / side), math.isqrt(_EXAMPLES)))
        .astype(int)
        .tolist()
        for side, length in zip(sides, shape, strict=True)
    )
    parts = (crop(np.s_[top : top + sides[0], left : left + sides[1]]) for top in tops for left in lefts)
    squares = [np.ma.masked_invalid(each) for part in parts for each in part.reshape(-1, *sides)]
    return [each for each in squares if 2 * each.count() >= each.size] or list(squares)


@feature_synonyms
def feature_names(feature: Feature, **options: Unpack[Options]) -> list[str]:
    """The names of the columns that `describe` gives with the same options, in order.

    Examples
    --------
    >>> feature_names("glcm")
    ['asm', 'contrast', 'correlation', 'idm', 'entropy']
    """
    return list(descriptor_for(feature, checked(feature, {**options, "min_valid": None})).names)
