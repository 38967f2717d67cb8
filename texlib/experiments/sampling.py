"""Cut square samples from textures of any size and shape, and score their classification."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._core.arguments import whole_number
from .._core.images import as_stack
from ..comparison.uncertainty import rate_interval
from ..descriptors.base import window_sums
from .sources import NamedImages, classes

BORDER = 1  # the paper's operators leave this many pixels unmeasured at each edge
PARTS = 4  # samples in one of PARTS × PARTS parts of an image overlap or resemble each other


class Samples(NamedTuple):
    boxes: np.ndarray  # (samples, 5): image, top, left, height, width
    truth: np.ndarray  # each one's class, numbered in the order of the images
    clusters: np.ndarray  # which part of which image it lies in
    room: float  # how many would fit without overlap

    def score(self, predicted: np.ndarray) -> dict[str, object]:
        """Error in per cent with classes weighed equally, its interval, and the confusion counts."""
        error, low, high = rate_interval(predicted != self.truth, self.clusters, self.truth, self.room)
        count = self.truth.max() + 1
        confusion = np.bincount(self.truth * count + predicted, minlength=count**2).reshape(count, count)
        return {"error": error, "low": low, "high": high, "samples": len(predicted), "confusion": confusion}


def at_random(textures: NamedImages, size: int, count: int, seed: int) -> Samples:
    """``count`` windows of each class, anywhere in its images. They may overlap."""
    rng = np.random.default_rng([seed, whole_number("size", size)])
    # A window is subtracted from its class's model, so at least as much again must be left.
    return _draw(textures, size, 1, 2, lambda places: rng.integers(places, size=count))


def disjoint(textures: NamedImages, size: int, count: int, fewest: int) -> Samples:
    """Up to ``count`` windows of each class that do not overlap, spread evenly over its images."""

    def spread(places: int) -> np.ndarray:
        return np.linspace(0, places - 1, min(count, places)).round().astype(int)

    return _draw(textures, size, whole_number("size", size), fewest, spread)


def _draw(
    textures: NamedImages, size: int, step: int, fewest: int, choose: Callable[[int], np.ndarray]
) -> Samples:
    """``choose`` picks from the numbered places where a class has a window with no pixel missing."""
    truth, names = pd.factorize(classes(textures))
    images, boxes, room = list(textures.values()), [], 0.0
    inner = np.array([image.shape[:2] for image in images]) - 2 * BORDER
    for number, name in enumerate(names):
        members = np.flatnonzero(truth == number)
        grids = [_usable(images[k], size, step) for k in members]
        starts = np.cumsum([0, *(grid.sum() for grid in grids)])
        area = sum(inner[k].prod() * grid.mean() for k, grid in zip(members, grids, strict=True) if grid.size)
        fitting = area / size**2 if step == 1 else starts[-1]
        if fitting < fewest:
            raise ValueError(
                f"'{name}' has room for {int(fitting)} separate samples of {size}×{size} pixels, and needs "
                f"{fewest}; choose a smaller size, or leave that texture out"
            )
        room, chosen = room + fitting, np.sort(choose(starts[-1]))
        for k, grid, first, last in zip(members, grids, starts, starts[1:], strict=False):
            places = np.flatnonzero(grid)[chosen[(first <= chosen) & (chosen < last)] - first]
            top, left = (BORDER + step * index for index in np.divmod(places, grid.shape[1]))
            boxes.append(np.column_stack(np.broadcast_arrays(k, top, left, size, size)))
    found = np.concatenate(boxes)
    owners = found[:, 0]
    row, column = (PARTS * (found[:, 1:3] - BORDER) // (inner[owners] - size + 1)).T
    return Samples(found, truth[owners], (owners * PARTS + row) * PARTS + column, room)


def _usable(image: np.ndarray, size: int, step: int) -> np.ndarray:
    """For a window every ``step`` pixels, whether it and the pixels round it are all there."""
    stack, side = as_stack(image, one=True), size + 2 * BORDER
    grid = [len(range(0, length - side + 1, step)) for length in stack.pixels.shape[1:]]
    if stack.missing is None or 0 in grid:
        return np.ones(grid, bool)
    return window_sums(stack.missing, (side, side), (step, step))[0] == 0
