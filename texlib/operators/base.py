"""What every operator shares: borders, masks and threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from .._core.compute import BLOCK, kernel, spans, threaded
from .._core.images import ChannelAxis, Stack, as_stack, is_lazy
from .._core.types import Image

Compute = Callable[..., None]


@dataclass(frozen=True)
class Operator:
    """A value for each pixel, computed from its neighbours.

    ``compute(pixels, width, out)`` sees the images as one flat run of pixels, which vectorises as well
    on 32×32 patches as on a large image. ``pixels[i]`` is the top left corner of the neighbourhood
    of ``out[i]``. Values that wrap round an edge are masked afterwards.
    """

    compute: Compute
    footprint: tuple[tuple[int, int], ...]  # the (row, column) offsets that it needs, (0, 0) included
    dtype: Callable[[np.dtype], DTypeLike] = lambda _: np.float64  # of the result, given the image's
    codes: Callable[[], np.ndarray] | None = None  # lists the possible values, if they are labels
    ignores_gain: bool = False  # its values are the same on any grey scale
    # A number for each image, from all of that image. ``compute`` gets it for each pixel, as a last argument.
    threshold: Callable[[Stack], np.ndarray] | None = None

    @cached_property
    def margins(self) -> tuple[int, int, int, int]:
        """The width of the masked border: top, bottom, left, right."""
        rows, columns = zip(*self.footprint, strict=True)
        return -min(rows), max(rows), -min(columns), max(columns)

    def fill(self, stack: Stack, values: np.ndarray, mask: np.ndarray) -> None:
        """Write the values and their mask, in the stack's shape. Masked values are zero."""
        _, height, width = stack.pixels.shape
        top, bottom, left, right = self.margins
        if height <= top + bottom or width <= left + right:
            values[:], mask[:] = 0, True
            return
        pixels, flat_values, flat_mask = stack.pixels.ravel(), values.ravel(), mask.ravel()
        before, after = top * width + left, bottom * width + right
        thresholds = None if self.threshold is None else self.threshold(stack)

        def fill_span(span: slice) -> None:
            around = slice(span.start - before, span.stop + after)
            extra = [] if thresholds is None else [_for_each_pixel(thresholds, height * width, span)]
            self.compute(pixels[around], width, flat_values[span], *extra)
            flat_mask[span] = False
            if stack.missing is not None:
                offsets = np.array([before + row * width + column for row, column in self.footprint])
                _mask_missing(stack.missing.ravel()[around], offsets, flat_values[span], flat_mask[span])

        threaded(fill_span, spans(pixels.size - after, BLOCK * (1 if values.itemsize == 8 else 4), before))
        for border in np.s_[:, :top], np.s_[:, height - bottom :]:
            values[border], mask[border] = 0, True
        for column in (*range(left), *range(width - right, width)):  # NumPy is slow over many short rows
            flat_values[column::width], flat_mask[column::width] = 0, True


def run(operators: Sequence[Operator], stack: Stack) -> tuple[np.ndarray, np.ndarray]:
    """Values and their mask, each of shape (operators, images, height, width)."""
    shape = (len(operators), *stack.pixels.shape)
    count, dtype = len(operators) * stack.pixels.size, np.dtype(operators[0].dtype(stack.pixels.dtype))
    # One allocation: malloc keeps a single freed block for the next call, but hands two back to the system.
    memory = np.empty(count * (dtype.itemsize + 1), np.uint8)
    values, mask = np.ndarray(shape, dtype, memory), np.ndarray(shape, bool, memory, count * dtype.itemsize)
    for k, operator in enumerate(operators):
        operator.fill(stack, values[k], mask[k])
    return values, mask


@kernel
def _mask_missing(missing: np.ndarray, offsets: np.ndarray, values: np.ndarray, mask: np.ndarray) -> None:
    """mask[i] = any(missing[i + offsets]), and masked values become zero."""
    missing_bytes, mask_bytes = missing.view(np.uint8), mask.view(np.uint8)
    for offset in offsets:
        shifted = missing_bytes[offset:]
        for i in range(mask.size):
            mask_bytes[i] |= shifted[i]
    for i in range(mask.size):
        if mask[i]:
            values[i] = 0


def _for_each_pixel(values: np.ndarray, area: int, span: slice) -> np.ndarray:
    """Each image's value, repeated over its pixels in a span of the flat run."""
    first, last = span.start // area, (span.stop - 1) // area + 1
    return values[first:last].repeat(np.diff((area * np.arange(first, last + 1)).clip(span.start, span.stop)))


def apply(
    build: Callable[..., Sequence[Operator]], settings: tuple, image: Image | Stack, channel_axis: ChannelAxis
) -> np.ma.MaskedArray:
    """Run the operators that ``build(*settings)`` gives. Only those two travel to other processes."""
    operators = build(*settings)
    if is_lazy(image):
        from .._core.lazy import by_pixel, grey_stack

        halo = max(max(each.margins) for each in operators)
        grey, like_input = grey_stack(image, channel_axis)
        return cast(np.ma.MaskedArray, like_input(by_pixel(partial(apply, build, settings), grey, halo)))
    stack = as_stack(image, channel_axis=channel_axis)
    values, mask = (
        stack.unstack(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 3, 0))
        for planes in run(operators, stack)
    )
    return np.ma.MaskedArray(values, mask)
