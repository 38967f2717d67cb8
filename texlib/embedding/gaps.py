"""Mend scattered missing pixels. A code needs up to seventeen pixels, so a few gaps would leave few codes."""

import numpy as np
from scipy import ndimage

from .._core.images import Stack

_SAMPLE = 4096  # pixels that are enough to fit the predictor
_SURROUNDED = 4  # valid neighbours that a gap needs. Along the edge of a masked area there are three
_PASSES = 3


def grey_plane(picture: Stack, mend: bool = True) -> np.ndarray:
    """Brightness as float64, with NaN for the missing pixels that cannot be mended."""
    plane = picture.grey().floats(0)
    if mend and (picture.bounds or picture.missing is not None):
        _mend_gaps(plane, *picture.bounds or (-np.inf, np.inf))
    return plane


def _mend_gaps(pixels: np.ndarray, low: float, high: float) -> None:
    """Replace each NaN or outlier that valid pixels surround by what its neighbours predict, in place."""
    pixels[(pixels < low) | (pixels > high)] = np.nan
    missing = np.isnan(pixels)
    padded = np.pad(pixels, 1, constant_values=np.nan)
    rows, columns = np.nonzero(missing & (_valid_neighbours(missing) >= _SURROUNDED))
    if not len(rows):
        return
    around = [(rows + 1 + down, columns + 1 + right) for down, right in _NEIGHBOURS]
    first_guess = np.nanmean([padded[place] for place in around], axis=0)
    padded[rows + 1, columns + 1] = first_guess
    weights = _predictor(padded, missing)
    for _ in range(_PASSES):
        neighbours = np.array([padded[place] for place in around]) - first_guess
        padded[rows + 1, columns + 1] = first_guess + weights @ np.nan_to_num(neighbours)
    pixels[rows, columns] = padded[rows + 1, columns + 1]


_NEIGHBOURS = [(0, 1), (1, 0), (1, 1), (1, -1), (0, -1), (-1, 0), (-1, -1), (-1, 1)]


def _valid_neighbours(missing: np.ndarray) -> np.ndarray:
    return ndimage.correlate((~missing).view(np.uint8), np.ones((3, 3), np.uint8), mode="constant")


def _predictor(padded: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Weights of the eight neighbours: least squares on this image's valid pixels, as in a GMRF."""
    rows, columns = (index[:: 1 + missing.size // _SAMPLE | 1] + 1 for index in np.nonzero(~missing))
    around = np.array([padded[rows + down, columns + right] for down, right in _NEIGHBOURS])
    whole = ~np.isnan(around).any(axis=0)
    mean = around[:, whole].mean(axis=0)
    pairs = around[:4, whole] + around[4:, whole] - 2 * mean
    weights = np.linalg.lstsq(pairs.T, padded[rows, columns][whole] - mean, rcond=1e-6)[0]
    return np.tile(weights - weights.mean(), 2) + 1 / 8
