"""What segmentation measures: a few codes for each pixel, and a short vector for each cell of pixels."""

import numpy as np
from scipy import ndimage

from .._core.binning import combine_bins, equal_frequency_cuts
from .._core.compute import threaded
from .._core.counting import count_labels
from ..embedding.whitening import discriminant_axes, scatter
from ..operators.circular import circular_lbp, local_variance

CELL = 8  # pixels on a side
BINS = 59  # uniform patterns of eight points; no code needs more
LEVELS = 6  # of brightness, and of contrast
_CUT_SAMPLE = 20_000  # pixels that are enough to place the cuts between levels


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth along the last two axes."""
    return ndimage.gaussian_filter(planes, sigma, truncate=2.5, axes=(-2, -1))


def ranks(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Grey values as ranks from -1 to 1, so only their order counts. Gaps copy the nearest valid pixel."""
    _, level, counts = np.unique(pixels[valid], return_inverse=True, return_counts=True)
    grey = np.zeros(pixels.shape, np.float32)
    grey[valid] = ((2 * counts.cumsum() - counts) / level.size - 1)[level]
    return spread(grey, valid)


def spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Replace each unknown value by the nearest known one."""
    if known.all():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def pixel_codes(grey: np.ndarray, valid: np.ndarray, radii: tuple[int, ...]) -> np.ndarray:
    """For each radius, two planes: the uniform LBP, and a joint level of brightness and contrast."""

    def level(values: np.ndarray) -> np.ndarray:
        known = values[valid]
        bins = np.zeros(values.shape, np.uint32)
        combine_bins(values, equal_frequency_cuts(known[:: known.size // _CUT_SAMPLE | 1], LEVELS), bins)
        return bins.astype(np.uint8)

    def at(radius: int) -> list[np.ndarray]:
        smooth = blur(grey, 0.4 * radius) if radius > 1 else grey
        padded, inner = np.pad(smooth, radius, "reflect"), (slice(radius, -radius),) * 2
        contrast = local_variance(padded, 8, radius).data[inner]
        return [circular_lbp(padded, 8, radius, "u2").data[inner], level(smooth) * LEVELS + level(contrast)]

    return np.concatenate(threaded(at, radii))


def count_codes(codes: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Histograms of shape (groups, codes, bins). Pixels of a negative group are left out."""
    counts = count_labels(codes, BINS * np.arange(len(codes) + 1), groups, n_groups)
    return counts.reshape(n_groups, len(codes), BINS).astype(np.float32)


def cell_numbers(shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, ...]]:
    """The cell of each pixel, and the grid's shape. Cells stretch a little, so that none is a sliver."""
    grid = tuple(max(round(side / CELL), 1) for side in shape)
    rows, columns = (np.arange(side) * n // side for side, n in zip(shape, grid, strict=True))
    return (rows[:, None] * grid[1] + columns).astype(np.int32), grid


def cell_vectors(codes: np.ndarray, cells: np.ndarray, used: np.ndarray, size: int) -> np.ndarray:
    """The ``size`` mixtures of a cell's histograms that change most slowly across the image, slowest first.

    What tells regions apart survives smoothing, and the grain within one texture does not. The result
    has shape (size, rows, columns), and is zero where a cell is not ``used``.
    """
    counts = count_codes(codes, cells, used.size)
    counts /= np.maximum(counts[:, :1].sum(axis=2, keepdims=True), 1)
    counts = counts.reshape(used.size, -1)
    roots = np.sqrt(counts.T[counts.any(axis=0)], order="C")
    roots -= roots.mean(axis=1, where=used.ravel(), keepdims=True)
    roots *= used.ravel()
    smooth = roots.reshape(-1, *used.shape)
    for axis in (1, 2):
        smooth = ndimage.gaussian_filter1d(smooth, 2, axis, truncate=2.5).take(
            range(0, used.shape[axis - 1], 2), axis
        )
    total = scatter(roots.T)
    ridge = 0.1 * max(4096 / used.sum(), 1) ** 1.5  # few cells would make some noise look slow
    total += (ridge * total.diagonal().mean() + 1e-6) * np.eye(len(total))
    directions = discriminant_axes(scatter(smooth.reshape(len(smooth), -1).T), total, size)
    vectors = directions.T @ roots * np.float32(np.sqrt(used.sum()))
    return vectors.reshape(-1, *used.shape)
