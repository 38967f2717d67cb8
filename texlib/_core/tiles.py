"""Cut an image into tiles or windows."""

import itertools
from typing import NamedTuple

from .compute import spans
from .types import Pair


class Tile(NamedTuple):
    """A part of an image, with the halo that a local computation on that part needs."""

    own: tuple[slice, slice]  # rows and columns of the image
    with_halo: tuple[slice, slice]  # of the image
    inner: tuple[slice, slice]  # ``own``, as rows and columns of ``with_halo``


def tiles(shape: tuple[int, ...], size: Pair, halo: int) -> list[Tile]:
    """Cover an image, row by row. Halos stop at its edges."""

    def along(length: int, step: int) -> list[tuple[slice, slice, slice]]:
        parts = []
        for own in spans(length, step):
            first = max(own.start - halo, 0)
            parts.append(
                (own, slice(first, min(own.stop + halo, length)), slice(own.start - first, own.stop - first))
            )
        return parts

    grid = itertools.product(along(shape[0], size[0]), along(shape[1], size[1]))
    return [Tile(*zip(rows, columns, strict=True)) for rows, columns in grid]


def grid_shape(shape: tuple[int, ...], window: Pair, step: Pair) -> Pair:
    """How many windows fit down and across."""
    if shape[0] < window[0] or shape[1] < window[1]:
        raise ValueError(f"{shape[0]}×{shape[1]} pixels is smaller than the {window[0]}×{window[1]} window")
    return (shape[0] - window[0]) // step[0] + 1, (shape[1] - window[1]) // step[1] + 1
