"""A feature is one or more measures counted jointly. This module reads their names and counts them."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .binning import add_digit, count_boxes
from .compute import BLOCK, spans
from .images import Stack, whole_number
from .operators import Operator, lookup, run

SINGLE_FEATURES = (
    "LBP", "DIFFX", "DIFFY", "DIFF2", "DIFF4", "L3E3", "E3L3", "L3S3", "S3L3", "SCOV", "SAC", "SRAC",
)  # fmt: skip
FEATURE_PAIRS = ("LBP/C", "LBP/SCOV", "L3E3/E3L3", "L3S3/S3L3", "DIFFX/DIFFY", "DIFFY/SCOV", "GMAG/GDIR")
MAX_BINS = 1 << 20

Layer = tuple[np.ndarray, np.ndarray]  # values and their mask, each (images, height, width)


@dataclass(frozen=True)
class Axis:
    """One measure of a feature."""

    layers: Callable[[Stack], list[Layer]]  # several are pooled
    reach: int | None  # rows needed above and below a pixel; None if it needs the whole image
    label_cuts: np.ndarray | None  # if its values are labels, the cuts that give each a bin


def _named_axis(name: str) -> Axis:
    operators: tuple[Operator, ...] = lookup(name)
    reach = max(max(operator.margins) for operator in operators)
    cuts = None if operators[0].codes is None else operators[0].codes()[:-1].astype(float)
    return Axis(lambda stack: list(zip(*run(operators, stack), strict=True)), reach, cuts)


def _function_axis(function: Callable) -> Axis:
    def layers(stack: Stack) -> list[Layer]:
        pixels = stack.pixels[0].copy()
        image = pixels if stack.missing is None else np.ma.MaskedArray(pixels, stack.missing[0].copy())
        result = np.ma.masked_invalid(np.ma.asarray(function(image), np.float64))
        if result.shape[:2] != pixels.shape or result.ndim > 3:
            raise ValueError(f"{function!r} must return the image's shape {pixels.shape}, not {result.shape}")
        planes = np.moveaxis(result.reshape(1, *pixels.shape, -1), -1, 0)
        missing = False if stack.missing is None else stack.missing
        return [(plane.filled(0).copy(), np.ma.getmaskarray(plane) | missing) for plane in planes]

    levels = getattr(function, "levels", None)
    return Axis(layers, None, None if levels is None else np.arange(levels - 1.0))


def parse(feature: Any) -> list[list[Axis]]:
    """The histograms to concatenate (``+``, or a list), each with its axes (``/``, or a tuple)."""
    if isinstance(feature, list) and feature:
        return [axes for part in feature for axes in parse(part)]
    if isinstance(feature, str):
        return [[_named_axis(name) for name in part.split("/")] for part in feature.split("+")]
    parts = feature if isinstance(feature, tuple) and feature else (feature,)
    return [[_function_axis(part) if callable(part) else _named_axis(part) for part in parts]]


def bin_counts(axes: Sequence[Axis], bins: Any = None) -> list[int]:
    """The bins asked of each axis. The paper's are 32, or 8 beside a code such as LBP."""
    if bins is None:
        bins = 8 if any(axis.label_cuts is not None for axis in axes) else 32
    asked = [bins] * len(axes) if np.ndim(bins) == 0 else list(bins)
    if len(asked) != len(axes):
        raise ValueError(f"bins={bins!r} needs one number, or one for each of the {len(axes)} measures")
    counts = [
        whole_number("bins", count) if axis.label_cuts is None else len(axis.label_cuts) + 1
        for axis, count in zip(axes, asked, strict=True)
    ]
    if math.prod(counts) > MAX_BINS:
        raise ValueError(
            f"a histogram of {'×'.join(map(str, counts))} bins is past the limit of {MAX_BINS:,}"
        )
    return counts


class Block(NamedTuple):
    """A cache-sized part of a stack: several small images, or a strip of a large one."""

    images: slice
    pixels: Stack  # a strip includes the rows that its own pixels need
    rows: slice  # those of ``pixels`` that are its own
    top: int  # where ``pixels`` starts in the image

    def whole(self) -> tuple[slice, np.ndarray]:
        """Its images, and a box round its own part of each."""
        count, _, width = self.pixels.pixels.shape
        boxes = np.empty((count, 5), np.int64)
        boxes[:] = 0, self.rows.start, 0, self.rows.stop - self.rows.start, width
        boxes[:, 0] = np.arange(count)
        return self.images, boxes

    def share_of(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the stack's boxes reach into it, and the part of each that does."""
        image, top, left, height, width = boxes.T
        first = np.maximum(top - self.top, self.rows.start)
        last = np.minimum(top + height - self.top, self.rows.stop)
        inside = np.flatnonzero((image >= self.images.start) & (image < self.images.stop) & (first < last))
        return inside, np.column_stack([image - self.images.start, first, left, last - first, width])[inside]


def blocks(stack: Stack, axes: Sequence[Axis]) -> list[Block]:
    """Cut a stack into work. A user's function gets whole images, one at a time."""
    images, height, width = stack.pixels.shape
    reaches = [axis.reach for axis in axes if axis.reach is not None]
    tileable = len(reaches) == len(axes)
    if not tileable or height * width <= BLOCK:
        groups = spans(images, BLOCK // (height * width) if tileable else 1)
        return [Block(group, stack.part(group), slice(0, height), 0) for group in groups]
    reach = max(reaches)
    work = []
    for image, rows in itertools.product(spans(images, 1), spans(height, max(BLOCK // width, 16 * reach))):
        top = max(rows.start - reach, 0)
        strip = stack.part(image, slice(top, rows.stop + reach))
        work.append(Block(image, strip, slice(rows.start - top, rows.stop - top), top))
    return work


def joint_bins(layers: Sequence[list[Layer]], cuts: Sequence[np.ndarray]) -> Iterator[Layer]:
    """Each pixel's joint bin, for every combination of the axes' layers."""
    for combination in itertools.product(*layers):
        mask = combination[0][1]
        bins = np.zeros(mask.shape, np.uint32)
        for (values, missing), axis_cuts in zip(combination, cuts, strict=True):
            add_digit(values, axis_cuts, bins)
            mask = mask if missing is mask else mask | missing
        yield bins, mask


def count(layers: Sequence[list[Layer]], cuts: Sequence[np.ndarray], boxes: np.ndarray) -> np.ndarray:
    """The joint histogram of each box (image, top, left, height, width): int32, shape (boxes, bins)."""
    counts = np.zeros((len(boxes), math.prod(len(axis_cuts) + 1 for axis_cuts in cuts)), np.int32)
    for bins, mask in joint_bins(layers, cuts):
        count_boxes(bins, mask, boxes, counts)
    return counts
