"""Count the embedding's codes in the cells of an image, and turn counts into vectors."""

from functools import cache

import numpy as np

from .._core.compute import summing_kernel, threaded
from .._core.counting import count_cells
from .._core.images import as_stack
from .._core.tiles import Tile, tiles
from . import patterns
from .gaps import mend_gaps, plausible_values

RADII = tuple(1 << scale for scale in range(patterns.SCALES))
_TILE = 512  # pixels on a side: the halo is then a quarter of the work, and the planes stay in cache


def histograms(color: bool) -> list[tuple[str, int]]:
    """The family and radius of each histogram, in the order of the counts."""
    grey = [(family, radius) for radius in RADII for family in ("signs", "levels", "shapes")]
    return grey[: patterns.GREY_PLANES] + [("colour", 0)] * color


@cache
def edges(color: bool) -> np.ndarray:
    """Where each histogram starts, and where the last ends."""
    return np.cumsum([0, *(patterns.BINS[family] for family, _ in histograms(color))])


def cell_counts(
    image: np.ndarray, rows: np.ndarray, columns: np.ndarray, color: bool, mend: bool = True
) -> np.ndarray:
    """Shape (cell rows, cell columns, bins). ``rows`` and ``columns`` give the cell of each pixel."""
    grey = as_stack(image, one=True)
    bounds = plausible_values(grey) if mend else None
    counts = np.zeros((rows[-1] + 1, columns[-1] + 1, edges(color)[-1]), np.int32)

    def count(tile: Tile) -> tuple[int, int, np.ndarray]:
        pixels = grey.floats((0, *tile.with_halo))
        if mend and (bounds or grey.missing is not None):
            mend_gaps(pixels, *bounds or (-np.inf, np.inf))
        codes = _codes(image[tile.with_halo], pixels, color)
        down, across = rows[tile.own[0]], columns[tile.own[1]]
        lines = _grid_lines(down, tile.inner[0]), _grid_lines(across, tile.inner[1])
        return down[0], across[0], count_cells(codes, edges(color), *lines)

    for row, column, part in threaded(count, tiles(image.shape, (_TILE, _TILE), patterns.HALO)):
        counts[row : row + part.shape[0], column : column + part.shape[1]] += part
    if not counts[..., : patterns.BINS["signs"]].any():
        raise ValueError(f"a {len(rows)}×{len(columns)} image has too few valid pixels to describe")
    return counts


def quadrant_counts(image: np.ndarray, color: bool, mend: bool = True) -> np.ndarray:
    """Shape (4, bins)."""
    rows, columns = (np.arange(n) * 2 // n for n in image.shape[:2])
    return cell_counts(image, rows, columns, color, mend).reshape(4, -1)


def _codes(image: np.ndarray, grey: np.ndarray, color: bool) -> np.ndarray:
    codes = patterns.grey_codes(grey)[0][: patterns.GREY_PLANES]
    if not color:
        return codes
    rgb = np.asarray(image[..., :3], np.float32) if image.ndim == 3 else np.ones((*grey.shape, 3), np.float32)
    plane = np.full((1, *codes.shape[1:]), patterns.MISSING, np.uint8)
    is_known = (
        np.isfinite(rgb).all(axis=-1) & ~np.ma.getmaskarray(image).reshape(*grey.shape, -1).any(axis=-1)
        if image.dtype.kind == "f" or np.ma.is_masked(image)
        else True
    )
    patterns.colour_codes(rgb, np.where(is_known, grey, np.nan), plane[0])  # a mended pixel has no colour
    return np.concatenate([codes, plane])


def _grid_lines(cells: np.ndarray, place: slice) -> np.ndarray:
    """Where each cell starts and the last ends, given the cell of each pixel along one side of a tile."""
    return place.start + cells.searchsorted(np.arange(cells[0], cells[-1] + 2))


def roots(counts: np.ndarray, color: bool, rotation_invariant: bool) -> np.ndarray:
    """Square roots of each histogram's shares, which makes their noise about equal. Any leading shape."""
    flat = root_shares(counts.reshape(-1, counts.shape[-1]).astype(np.float32), edges(color))
    return (without_rotation(flat, color) if rotation_invariant else flat).reshape(counts.shape)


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


def without_rotation(vectors: np.ndarray, color: bool) -> np.ndarray:
    """Replace each arc's eight rotations by the magnitudes of their Fourier transform, in place."""
    for first in _arc_starts(color):
        arcs = vectors[:, first : first + 7 * 8]
        arcs[:] = np.abs(np.fft.fft(arcs.reshape(-1, 7, 8), norm="ortho")).reshape(arcs.shape)
    return vectors


def pooled_over_rotations(counts: np.ndarray) -> np.ndarray:
    """With each arc's eight rotations given their mean count."""
    pooled = counts.astype(np.float32)
    for first in _arc_starts(False):
        arcs = pooled[:, first : first + 7 * 8]
        arcs[:] = arcs.reshape(-1, 7, 8).mean(axis=-1).repeat(8, axis=-1)
    return pooled


def repeated_without_rotation() -> np.ndarray:
    """The columns of `without_rotation` that only mirror others: frequencies 5 to 7 of eight."""
    return np.add.outer(_arc_starts(False), np.flatnonzero(np.arange(7 * 8) % 8 > 4)).ravel()


@cache
def _arc_starts(color: bool) -> list[int]:
    """Where the 7 × 8 arcs begin, after "none" and "all", for each radius and strength."""
    starts = [
        start
        for (family, _), start in zip(histograms(color), edges(color), strict=False)
        if family == "signs"
    ]
    return [start + strength * patterns.PATTERNS + 2 for start in starts for strength in range(2)]
