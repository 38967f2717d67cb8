"""Count codes in the cells of an image, and turn counts into vectors."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .._core.compute import summing_kernel
from .._core.counting import count_cells
from .._core.images import Stack
from .._core.pictures import as_picture
from .._core.tiles import Tile, over_tiles, tiles
from .._core.types import Window
from . import patterns
from .gaps import grey_plane

_TILE = 512  # pixels on a side: the halo is then a quarter of the work, and the planes stay in cache
_HALO = patterns.HALO + 1  # even, for planes at half resolution


def sum_cells(
    measure: Callable[[Window, np.ndarray, np.ndarray], np.ndarray], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Shape (cell rows, cell columns, sums), between the grid lines of an image of any size.

    ``measure(window, rows, columns)`` gives those for a window, with lines counted from its corner.
    """
    if max(rows[-1], columns[-1]) <= _TILE:
        return measure(np.s_[:, :], rows, columns)

    def cells(grid: np.ndarray, own: slice) -> slice:
        return slice(grid.searchsorted(own.start, "right") - 1, grid.searchsorted(own.stop))

    def lines(grid: np.ndarray, own: slice, outer: slice) -> np.ndarray:
        inside = cells(grid, own)
        return grid[inside.start : inside.stop + 1].clip(own.start, own.stop) - outer.start

    def of_tile(tile: Tile) -> np.ndarray:
        return measure(tile.with_halo, *map(lines, (rows, columns), tile.own, tile.with_halo))

    sums = None
    for tile, part in over_tiles(of_tile, tiles((rows[-1], columns[-1]), (_TILE, _TILE), _HALO)):
        sums = (
            np.zeros((len(rows) - 1, len(columns) - 1, part.shape[-1]), part.dtype) if sums is None else sums
        )
        sums[*map(cells, (rows, columns), tile.own)] += part
    assert sums is not None
    return sums


@cache
def histograms(color: bool = False) -> dict[tuple[str, int], slice]:
    """Where the counts of each family and radius lie."""
    names = [*patterns.PLANES, *[("colour", 0)] * color]
    ends = np.cumsum([0, *(patterns.BINS[family] for family, _ in names)]).tolist()
    return dict(zip(names, map(slice, ends, ends[1:]), strict=True))


@cache
def edges(color: bool = False) -> np.ndarray:
    """Where each histogram starts, and where the last ends."""
    return np.array([0, *(part.stop for part in histograms(color).values())])


def is_measured(counts: np.ndarray) -> np.ndarray:
    """Whether any pixel has a pattern at the finest radius, for each vector of counts."""
    return np.asarray(counts[..., histograms()["signs", 1]].any(axis=-1))


def cell_counts(
    picture: Stack, rows: np.ndarray, columns: np.ndarray, color: bool, mend: bool = True
) -> np.ndarray:
    """The embedding's counts, as `sum_cells` gives them."""

    def measure(window: Window, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        part = picture.window(window)
        grey = grey_plane(part, mend)
        codes = patterns.grey_codes(grey).codes[: len(patterns.PLANES) + color]
        if color:
            rgb = np.array(np.broadcast_to(part.pixels, (3, *part.shape)), np.float32, order="C")
            rgb[0, np.isnan(grey) | ~part.valid()] = np.nan  # a mended pixel has no colour
            patterns.colour_codes(patterns.chromaticity(rgb, 1e-30), codes[-1])
        return count_cells(codes, edges(color), rows, columns)

    counts = sum_cells(measure, rows, columns)
    if not is_measured(counts).any():
        raise ValueError(f"a {rows[-1]}×{columns[-1]} image has too few valid pixels to describe")
    return counts


def quadrant_counts(image: np.ndarray, color: bool, mend: bool = True) -> np.ndarray:
    """Shape (4, bins)."""
    rows, columns = (np.array([0, (n + 1) // 2, n]) for n in image.shape[:2])
    return cell_counts(as_picture(image), rows, columns, color, mend).reshape(4, -1)


def roots(counts: np.ndarray, color: bool, rotation_invariant: bool) -> np.ndarray:
    """Square roots of each histogram's shares, which makes their noise about equal. Any leading shape."""
    flat = root_shares(counts.reshape(-1, counts.shape[-1]).astype(np.float32), edges(color))
    return (without_rotation(flat) if rotation_invariant else flat).reshape(counts.shape)


@summing_kernel
def root_shares(counts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """√(count / the total of its histogram), in place."""
    for row in range(len(counts)):
        for histogram in range(len(edges) - 1):
            first, last, total = (
                np.uint64(edges[histogram]),
                np.uint64(edges[histogram + 1]),
                np.float32(1e-9),
            )
            for k in range(first, last):
                total += counts[row, k]
            scale = np.float32(1) / total
            for k in range(first, last):
                counts[row, k] = np.sqrt(counts[row, k] * scale)
    return counts


@cache
def _arcs() -> np.ndarray:
    """The columns of the patterns that have a direction: (radii × strengths × lengths, 8 rotations)."""
    starts = [part.start for (family, _), part in histograms().items() if family == "signs"]
    first = np.add.outer(starts, [2, 2 + patterns.PATTERNS])  # at each strength, after "none" and "all"
    return np.add.outer(first, np.arange(7 * 8)).reshape(-1, 8)


def without_rotation(vectors: np.ndarray) -> np.ndarray:
    """With each arc's eight rotations replaced by the magnitudes of their Fourier transform.

    |Σ h[r] exp(-2πi u r / 8)| over the rotations r, which a turn only shifts. This is known as LBP-HF.
    """
    result = vectors.copy()
    result[..., _arcs()] = np.abs(np.fft.fft(vectors[..., _arcs()], norm="ortho"))
    return result


def repeated_without_rotation() -> np.ndarray:
    """The columns of `without_rotation` that only mirror others: frequencies 5 to 7 of eight."""
    return _arcs()[:, 5:].ravel()


def pooled_over_rotations(counts: np.ndarray) -> np.ndarray:
    """With each arc's eight rotations given their mean count."""
    pooled = counts.astype(np.float32)
    pooled[..., _arcs()] = pooled[..., _arcs()].mean(axis=-1, keepdims=True)
    return pooled
