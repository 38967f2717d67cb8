"""Measure labelled images once, for any number of fits."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._core.compute import spans, threaded
from .._core.counting import count_cells
from .._core.images import Stack
from .._core.smoothing import halved
from .._core.tiles import tiles
from ..embedding import counts, patterns
from ..embedding.features import Features

_BATCH = 256  # images whose measurements are held at once
_HALVED_SIDE = 512  # of the middle of an image, which is enough to see what halving does
_CROP = 192  # pixels on a side: several windows, so that few of them are cut
_MOSTLY = 2.5  # an image with this many times the area of its middle shows little that the middle does not

Loader = Callable[[int], tuple[Stack, str]]  # from an image's place to the image, and its name for messages


class Examples(NamedTuple):
    """Training images, as `Features.vectors`."""

    wholes: np.ndarray  # (images, columns)
    quadrants: np.ndarray  # (images, 4, columns)
    halved: np.ndarray  # (images, columns): at half the size

    def some(self, which: np.ndarray) -> "Examples":
        return Examples(*(each[which] for each in self))


def measure_examples(features: Features, load: Loader, places: Sequence[int]) -> tuple[Examples, np.ndarray]:
    """Also whether each image is grey."""

    def measure(place: int) -> tuple[np.ndarray | bool, ...]:
        picture, name = load(place)
        sums = _quadrant_sums(features, picture, name)
        whole, quadrants = features.vectors(sums.sum(axis=0)), features.vectors(sums)
        quadrants[~counts.is_measured(sums)] = whole
        return whole, quadrants, _at_half_size(features, picture, whole), picture.kind == "grey"

    *measured, is_grey = map(np.array, zip(*threaded(measure, places), strict=True))
    return Examples(*measured), is_grey


def measure_batches(features: Features, load: Loader, places: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Some of the places, those images' vectors, and whether each is grey."""

    def measure(place: int) -> tuple[np.ndarray, bool]:
        picture, name = load(place)
        return _quadrant_sums(features, picture, name).sum(axis=0), picture.kind == "grey"

    for part in spans(len(places), _BATCH):
        sums, is_grey = zip(*threaded(measure, places[part].tolist()), strict=True)
        yield places[part], features.vectors(np.array(sums)), np.array(is_grey)


def spread_crops(picture: Stack, side: int) -> list[Stack]:
    """Copies of about side² pixels in all, from all over the valid part of an image."""
    if math.prod(picture.shape) <= _MOSTLY * side**2 and (middle := picture.middle(side)).missing is None:
        return [middle]
    size = min(side, _CROP)
    windows, valid = [tile.own for tile in tiles(picture.shape, (size, size), 0)], picture.valid()
    counts = np.array([np.count_nonzero(valid[window]) for window in windows])
    full = np.flatnonzero(2 * counts >= counts.max())
    wanted = min(round(side**2 / max(counts.max(), 1)), len(full))
    chosen = full[((np.arange(wanted) + 0.5) * len(full) / wanted).astype(int)]
    return [picture.window(windows[k]).middle(size) for k in chosen]


def _quadrant_sums(features: Features, picture: Stack, name: str) -> np.ndarray:
    lines = (np.array([0, side // 4 * 2, side]) for side in picture.shape)
    sums = features.measure(picture, *lines).reshape(4, -1)
    if not counts.is_measured(sums).any():
        raise ValueError(f"{name} has too few valid pixels to describe")
    return sums


def _at_half_size(features: Features, picture: Stack, vector: np.ndarray) -> np.ndarray:
    """An image's ``vector``, with the patterns that its middle shows at half the size."""
    main = halved(features.mix.planes(picture.middle(_HALVED_SIDE))[0]).astype(np.float64)
    codes, edges = patterns.grey_codes(main).codes[: len(patterns.PLANES)], counts.edges()
    counted = count_cells(codes, edges, *(np.array([0, side]) for side in main.shape))[0]
    fits = np.add.reduceat(counted[0], edges[:-1]).repeat(np.diff(edges)) > 0  # a radius may be too wide
    result = vector.copy()
    np.copyto(result[: edges[-1]], counts.root_shares(counted.astype(np.float32), edges)[0], where=fits)
    return result
