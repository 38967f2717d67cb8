"""A feature is one or more measures counted jointly. This module reads their names and counts them."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from .._core.arguments import whole_number
from .._core.binning import combine_bins
from .._core.compute import BLOCK, spans
from .._core.images import Stack
from .._core.tiles import tiles
from ..operators import lookup, own_measure
from ..operators.base import run

SINGLE_FEATURES = (
    "LBP", "DIFFX", "DIFFY", "DIFF2", "DIFF4", "L3E3", "E3L3", "L3S3", "S3L3", "SCOV", "SAC", "SRAC",
)  # fmt: skip
FEATURE_PAIRS = ("LBP/C", "LBP/SCOV", "L3E3/E3L3", "L3S3/S3L3", "DIFFX/DIFFY", "DIFFY/SCOV", "GMAG/GDIR")
MAX_BINS = 1 << 20
PAPER_BINS, PAPER_BINS_BESIDE_CODE = 32, 8
_STRIP_TO_HALO = 16  # a strip is at least this many halos high, so that little is computed twice

Measure: TypeAlias = str | Callable[[np.ndarray], np.ndarray]
Feature: TypeAlias = Measure | Sequence["Feature"]  # a tuple counts jointly, and a list concatenates
Bins: TypeAlias = int | Sequence[int] | None
Layer: TypeAlias = tuple[np.ndarray, np.ndarray]  # values and their mask, each (images, height, width)


@dataclass(frozen=True)
class Axis:
    """One measure of a feature."""

    name: str
    layers: Callable[[Stack], list[Layer]]  # several are pooled
    halo: int | None  # rows needed above and below a pixel; None if it needs the whole image
    codes: np.ndarray | None  # its possible values in order, if they are labels that each get a bin
    ignores_gain: bool


def parse(feature: Feature) -> list[list[Axis]]:
    """The histograms to concatenate (``+``, or a list), each with its axes (``/``, or a tuple)."""
    if isinstance(feature, list) and feature:
        return [axes for part in feature for axes in parse(part)]
    if isinstance(feature, str):
        return [[_named_axis(name) for name in part.split("/")] for part in feature.split("+")]
    parts: tuple = feature if isinstance(feature, tuple) and feature else (feature,)
    return [[_function_axis(part) if callable(part) else _named_axis(part) for part in parts]]


@lru_cache(64)
def _named_axis(name: str) -> Axis:
    operators = lookup(name)
    return Axis(
        name=name.strip(),
        layers=lambda stack: list(zip(*run(operators, stack), strict=True)),
        halo=None if operators[0].threshold else max(max(operator.margins) for operator in operators),
        codes=None if operators[0].codes is None else operators[0].codes(),
        ignores_gain=operators[0].ignores_gain,
    )


def _function_axis(function: Callable[[np.ndarray], np.ndarray]) -> Axis:
    def of_one(stack: Stack) -> list[Layer]:
        planes = np.moveaxis(own_measure(function, stack).reshape(*stack.pixels.shape, -1), -1, 0)
        return [(plane.filled(0).copy(), np.ma.getmaskarray(plane)) for plane in planes]

    def layers(stack: Stack) -> list[Layer]:
        by_image = [of_one(stack.part(image)) for image in spans(len(stack.pixels), 1)]
        by_layer = (zip(*same, strict=True) for same in zip(*by_image, strict=True))
        return [(np.concatenate(values), np.concatenate(masks)) for values, masks in by_layer]

    levels = getattr(function, "levels", None)
    name = getattr(function, "__name__", "function")
    return Axis(
        name,
        layers,
        halo=None,
        codes=None if levels is None else np.arange(levels),
        ignores_gain=levels is not None,
    )


def bin_counts(axes: Sequence[Axis], bins: Bins = None) -> list[int]:
    """The bins asked of each axis; by default the paper's."""
    if bins is None:
        bins = PAPER_BINS if all(axis.codes is None for axis in axes) else PAPER_BINS_BESIDE_CODE
    asked: list = [bins] * len(axes) if np.ndim(bins) == 0 else np.ravel(bins).tolist()
    if len(asked) != len(axes):
        raise ValueError(f"bins={bins!r} needs one number, or one for each of the {len(axes)} measures")
    counts = [
        whole_number("bins", count) if axis.codes is None else len(axis.codes)
        for axis, count in zip(axes, asked, strict=True)
    ]
    if math.prod(counts) > MAX_BINS:
        shape = "×".join(map(str, counts))
        raise ValueError(f"a histogram of {shape} bins is past the limit of {MAX_BINS:,}")
    return counts


class Chunk(NamedTuple):
    """A cache-sized part of a stack: several small images, or a strip of a large one."""

    images: slice
    pixels: Stack  # a strip includes its halo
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


def chunks(stack: Stack, axes: Sequence[Axis], together: int = BLOCK) -> list[Chunk]:
    """Cut a stack into work. An image stays whole if a measure needs all of it.

    Small images share a chunk, of up to ``together`` pixels.
    """
    images, height, width = stack.pixels.shape
    halos = [axis.halo for axis in axes if axis.halo is not None]
    is_local = len(halos) == len(axes)
    if not is_local or height * width <= BLOCK:
        groups = spans(images, together // (height * width))
        return [Chunk(group, stack.part(group), slice(0, height), 0) for group in groups]
    strips = tiles((height, width), (max(BLOCK // width, _STRIP_TO_HALO * max(halos)), width), max(halos))
    return [
        Chunk(image, stack.part(image, strip.with_halo[0]), strip.inner[0], strip.with_halo[0].start)
        for image, strip in itertools.product(spans(images, 1), strips)
    ]


def joint_codes(measured: list[list[Layer]], cuts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's joint bin and the edges of the histogram, as `count_boxes` takes them.

    There is a plane for each combination of the axes' layers. Their counts are to be pooled.
    """
    combinations = list(itertools.product(*measured))
    codes = np.zeros((len(combinations), *measured[0][0][0].shape), np.uint32)
    size = histogram_size(cuts)
    for plane, layers in zip(codes, combinations, strict=True):
        for (values, _), axis_cuts in zip(layers, cuts, strict=True):
            combine_bins(values, axis_cuts, plane)
        for _, mask in layers:
            np.copyto(plane, size, where=mask)  # a bin beyond the last is not counted
    return codes, np.arange(0, size * len(codes) + 1, size)


def pooled(counts: np.ndarray, planes: int) -> np.ndarray:
    return (
        counts if planes == 1 else counts.reshape(len(counts), planes, counts.shape[1] // planes).sum(axis=1)
    )


def bin_names(histograms: list[list[Axis]], cuts: list[list[np.ndarray]]) -> list[str]:
    """Such as ``LBP=169,C=3``: each measure's code, or the number of its bin."""
    names: list[str] = []
    for axes, own in zip(histograms, cuts, strict=True):
        along = [
            [f"{axis.name}={k}" for k in (range(len(each) + 1) if axis.codes is None else axis.codes)]
            for axis, each in zip(axes, own, strict=True)
        ]
        names += map(",".join, itertools.product(*along))
    return names


def histogram_size(cuts: Sequence[np.ndarray]) -> int:
    return math.prod(len(axis_cuts) + 1 for axis_cuts in cuts)
