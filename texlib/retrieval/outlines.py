"""Place a box of the query's size between the stored windows, whose vectors add up to about the box's own."""

import math

import numpy as np

from .._core.types import Box

_STEPS = np.linspace(0, 1, 17)[:, None]  # places tried along each side
_LEEWAY = 0.1  # of cosine. If the box falls further behind the best window, the texture is only that large


def outline(boxes: np.ndarray, vectors: np.ndarray, best: int, query: np.ndarray, shape: np.ndarray) -> Box:
    """``boxes`` and ``vectors`` are one image's areas: the whole, and then windows from the smallest up."""
    (_, _, *whole), anchor = boxes[0].tolist(), boxes[best].tolist()
    size = [min(round(side), most) for side, most in zip(shape.tolist(), whole, strict=True)]
    if len(boxes) == 1 or (size == whole and best == 0):
        return tuple(anchor)
    # The largest windows of which two fit across the box. They are measured by height plus width.
    girths = boxes[1:, 2] + boxes[1:, 3]
    girth = int(girths[0]) << max(int(math.log2(min(size) / girths[0])), 0)
    level = 1 + np.flatnonzero(np.abs(girths - girth) < 0.35 * girth)
    if len(level) and min(anchor[2:]) > 3 * max(*size, girth / 2):
        anchor = boxes[level[(vectors[level] @ query).argmax()]].tolist()

    windows = boxes[level]
    tops, down = _overlaps(windows[:, 0], windows[:, 2], anchor[0::2], size[0], whole[0])
    lefts, across = _overlaps(windows[:, 1], windows[:, 3], anchor[1::2], size[1], whole[1])
    near = np.flatnonzero(down.any(axis=0) & across.any(axis=0))
    weights = (down[:, None, near] * across[:, near]).reshape(len(_STEPS) ** 2, -1)
    own, rival = vectors[level[near]].astype(np.float32), vectors[best].astype(np.float32)
    # cos(Σ w v, query) for each place, without forming the sums.
    lengths = np.einsum("pi,pi->p", weights @ (own @ own.T), weights)
    cosines = weights @ (own @ query.astype(np.float32)) / np.sqrt(np.maximum(lengths, 1e-9))
    row, column = divmod(place := int(cosines.argmax()), len(_STEPS))
    if cosines[place] < rival @ query / math.sqrt(rival @ rival + 1e-9) - _LEEWAY:
        return tuple(boxes[best].tolist())
    return int(tops[row, 0]), int(lefts[column, 0]), size[0], size[1]


def _overlaps(
    starts: np.ndarray, lengths: np.ndarray, anchor: list[int], size: int, whole: int
) -> tuple[np.ndarray, np.ndarray]:
    """Along one side: places where the box overlaps the anchor, and each window's weight in a box at each."""
    first, last = (
        min(max(end, 0), whole - size) for end in (anchor[0] - size * 3 // 4, sum(anchor) - size // 4)
    )
    places = np.rint(first + (last - first) * _STEPS)
    inside = np.minimum(places + size, starts + lengths) - np.maximum(places, starts)
    shares = (np.maximum(inside, 0) / lengths).astype(np.float32)
    return places, shares * shares * shares  # so a window that is half outside counts for little
