"""Cut an image into tiles or windows."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .compute import THREADS, Result, spans, threaded
from .types import Pair, Window


class Tile(NamedTuple):
    """A part of an image, with the halo that a local computation on that part needs."""

    own: Window  # rows and columns of the image
    with_halo: Window  # of the image
    inner: Window  # ``own``, as rows and columns of ``with_halo``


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


def over_tiles(function: Callable[[Tile], Result], work: Sequence[Tile]) -> Iterator[tuple[Tile, Result]]:
    """Each tile with its result. All cores work, on so few tiles at a time that memory stays bounded."""
    for batch in spans(len(work), 8 * THREADS):
        yield from zip(work[batch], threaded(function, work[batch]), strict=True)


def stitched(function: Callable[[Tile], np.ndarray], work: Sequence[Tile], out: np.ndarray) -> np.ndarray:
    """Fill ``out`` with the result for each tile's own pixels."""
    for tile, result in over_tiles(function, work):
        out[tile.own] = result
    return out


def grid_shape(shape: tuple[int, ...], window: Pair, step: Pair) -> Pair:
    """How many windows fit down and across."""
    if shape[0] < window[0] or shape[1] < window[1]:
        raise ValueError(f"{shape[0]}×{shape[1]} pixels is smaller than the {window[0]}×{window[1]} window")
    return (shape[0] - window[0]) // step[0] + 1, (shape[1] - window[1]) // step[1] + 1
