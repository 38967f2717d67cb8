"""The default range of co-occurrence levels."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._core.grey_scale import GreyScale, one_scale, scales_of
from .._core.images import (
    Collection,
    Stack,
    as_collection,
    as_stack,
    batches,
    image_name,
    is_lazy,
    load_batch,
)
from .._core.ranges import SAMPLE_PIXELS, robust_range, sample_pixels
from .._core.types import Images

if TYPE_CHECKING:
    from dask.array import Array as LazyArray

_LEAST_AN_IMAGE = 64  # sampled pixels, in a large collection


def grey_range(images: Images) -> tuple[float, float]:
    """Fit one co-occurrence ``range`` to an image, a stack, a folder or a list of images on one grey scale.

    It is (0, 256) for uint8, or (0, 1) if that holds a bilevel image. For every other type it runs from the
    darkest to the brightest value, after leaving out outliers such as hot pixels, and 0.05% at each end.

    Examples
    --------
    >>> grey_range(np.array([[900, 1000, 950, 970], [930, 65535, 990, 910]], np.uint16))
    (900.0, 1000.0)
    """
    if is_lazy(images):
        from .._core.lazy import grey_stack

        return range_of_stack(grey_stack(images, "auto")[0])
    return scale_and_range(as_collection(images))[1]


def scale_and_range(
    images: Collection, given: Sequence[float] | None = None
) -> tuple[GreyScale, tuple[float, float]]:
    """A ``given`` range is only checked."""
    values, scales = [], []
    for run in batches(images):
        stack = load_batch(images, run)
        values.append(sample_pixels(stack, pixels_an_image(len(images))).ravel())
        scales += scales_of(stack)
    scale = one_scale(scales, partial(image_name, images))
    if given is not None:
        require_overlap(as_stack(np.concatenate(values)[None]), given)
    return scale, _range_of(np.concatenate(values), "uint8" in scale.types)


def range_of_stack(stack: "Stack | LazyArray") -> tuple[float, float]:
    if not isinstance(stack, Stack):
        from .._core.lazy import sampled

        stack = sampled(stack, pixels_an_image(len(stack) if stack.ndim == 3 else 1))
    is_bytes = stack.pixels.dtype == np.uint8
    if is_bytes and stack.missing is None and stack.pixels[0, :2].min() > 1:
        return 0.0, 256.0  # plainly not bilevel, so nothing need be sorted
    return _range_of(sample_pixels(stack, pixels_an_image(len(stack.pixels))), is_bytes)


def range_of_regions(image: Stack, places: np.ndarray) -> tuple[float, float]:
    """Of the labelled pixels. It is widened for a region that would otherwise lie mostly outside it."""
    is_labelled = places > 0 if image.missing is None else (places > 0) & ~image.missing[0]
    values = image.pixels[0][is_labelled]
    is_bytes = values.dtype == np.uint8
    if is_bytes and values.max(initial=0) > 1:
        return 0.0, 256.0
    low, high = _range_of(values[:: len(values) // SAMPLE_PIXELS | 1].astype(float), is_bytes)
    owners = places[is_labelled]
    sizes = np.bincount(owners)
    outside = np.bincount(owners[(values < low) | (values > high)], minlength=len(sizes))
    for region in np.flatnonzero(2 * outside > sizes):
        first, last = robust_range(values[owners == region].astype(float))
        low, high = (min(low, first), max(high, last)) if first < last else (low, high)
    return low, high


def require_overlap(stack: Stack, range: Sequence[float]) -> None:
    """Refuse a ``range`` that would put all of a textured image in one level."""
    if len(range) != 2:
        raise ValueError(f"range must be (low, high), not {range!r}")
    if stack.missing is None and range[0] <= float(stack.pixels.flat[0]) <= range[1]:
        return
    values = stack.pixels if stack.missing is None else stack.pixels[~stack.missing]
    low, high = (float(values.min()), float(values.max())) if values.size else (0, 0)
    if low < high and (high < range[0] or low > range[1]):
        raise ValueError(
            f"range={tuple(range)} holds none of the grey values, which run from {low:g} to {high:g}; "
            "leave it out, or give it in the image's units"
        )


def pixels_an_image(images: int) -> int:
    return max(SAMPLE_PIXELS // images, _LEAST_AN_IMAGE)


def _range_of(values: np.ndarray, is_bytes: bool) -> tuple[float, float]:
    low, high = robust_range(values)
    if is_bytes and (low, high) != (0, 1):
        return 0.0, 256.0
    return low, high if high > low else low + max(1, abs(low))
