"""Place a box of the query's size between the stored windows, whose vectors add up to about the box's own."""

import numpy as np

from .._core.types import Box
from ..embedding.whitening import unit

_STEPS = 21  # places tried along each side
_SHARPNESS = 3  # a window counts as this power of its overlap with the box, along each side
_LEEWAY = 0.1  # of cosine. If the box falls further behind the best window, the texture is only that large


def outline(boxes: np.ndarray, vectors: np.ndarray, best: int, query: np.ndarray, shape: np.ndarray) -> Box:
    """``boxes`` and ``vectors`` are one image's areas: the whole, and then windows from the smallest up."""
    whole, sides = boxes[0, 2:], boxes[1:, 2] + boxes[1:, 3]
    shape = np.minimum(np.rint(shape), whole).astype(int)
    if not len(sides) or (np.array_equal(shape, whole) and best == 0):
        return tuple(boxes[best].tolist())
    # The largest windows of which two fit across the box.
    side = sides[0] * 2 ** max(int(np.log2(shape.min() / sides[0])), 0)
    level = 1 + np.flatnonzero((sides > 0.7 * side) & (sides < 1.4 * side))
    if not len(level):
        return tuple(boxes[best].tolist())
    anchor = boxes[best]
    if anchor[2:].min() > 3 * max(shape.max(), side / 2):
        anchor = boxes[level[(vectors[level] @ query.astype(np.float32)).argmax()]]

    first, last = np.maximum(anchor[:2] - shape * 3 // 4, 0), anchor[:2] + anchor[2:] - shape // 4
    first, last = np.minimum(first, whole - shape), np.minimum(last, whole - shape)
    starts, stops = boxes[level, :2], boxes[level, :2] + boxes[level, 2:]
    near = np.all((stops > first) & (starts < last + shape), axis=1)
    starts, stops = starts[near], stops[near]
    places = (first + np.outer(np.arange(_STEPS), last - first) // (_STEPS - 1))[:, None]
    overlaps = np.maximum(np.minimum(places + shape, stops) - np.maximum(places, starts), 0) / (
        stops - starts
    )
    down, across = np.moveaxis(overlaps.astype(np.float32) ** _SHARPNESS, -1, 0)
    sums = (down[:, None] * across).reshape(_STEPS**2, -1) @ vectors[level[near]].astype(np.float32)
    cosines = unit(sums) @ query.astype(np.float32)
    if cosines.max() < unit(vectors[best].astype(float)) @ query - _LEEWAY:
        return tuple(boxes[best].tolist())
    row, column = divmod(int(cosines.argmax()), _STEPS)
    return int(places[row, 0, 0]), int(places[column, 0, 1]), int(shape[0]), int(shape[1])
