"""Place boundaries to the pixel, by each region's likelihood and a preference for short boundaries."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .._core.compute import threaded
from .._core.tiles import Tile, tiles
from .features import blur, count_codes

TILE, HALO = 128, 16  # pixels


def mean_field(
    scores: np.ndarray,
    shares: np.ndarray,
    sigmas: Sequence[float],
    pull: float,
    valid: np.ndarray,
    pinned: np.ndarray,
) -> np.ndarray:
    """Labels under a Potts prior: each place weighs its own scores against its neighbours' ``shares``."""
    rows, columns = np.nonzero(pinned >= 0)
    scores[pinned[rows, columns], rows, columns] = 1e6
    for sigma in sigmas:
        energy = scores + pull * blur(shares, sigma)
        shares = np.exp(np.maximum(energy - energy.max(axis=0), -30))
        shares *= valid / shares.sum(axis=0)
    return np.where(valid, shares.argmax(axis=0), -1)


def sharpen(codes: np.ndarray, labels: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Relabel each pixel by how likely its own codes are in each nearby region. No region is lost."""
    count = labels.max() + 1
    # Codes that straddle a boundary belong to neither side, so only the cores teach what is likely.
    cores = np.where(
        ndimage.minimum_filter(labels, 25) == ndimage.maximum_filter(labels, 25), labels, np.int32(-1)
    )
    counts = count_codes(codes, cores, count) + 1e-3 * count_codes(codes, labels, count)
    tables = 0.4 * np.log(counts / counts.sum(axis=2, keepdims=True) + 1e-4)  # the codes are not independent
    result = labels.copy()

    def relabel(tile: Tile) -> None:
        box = tile.with_halo
        valid = labels[box] >= 0
        present = np.flatnonzero(np.bincount(labels[box][valid]))
        if len(present) < 2:
            return
        scores = np.sum(
            [tables[present, k].take(plane[box], axis=1) for k, plane in enumerate(codes)], axis=0
        )
        scores = blur(np.maximum(scores - scores.max(axis=0), -3) * valid, 1)
        shares = (labels[box] == present[:, None, None]).astype(np.float32)
        pins = np.where(pinned[box] >= 0, np.searchsorted(present, pinned[box]), -1)
        moved = np.append(present, -1)[mean_field(scores, shares, (4, 4, 3, 3, 2, 2), 7, valid, pins)]
        result[tile.own] = moved[tile.inner]

    threaded(relabel, tiles(labels.shape, (TILE, TILE), HALO))
    while len(lost := np.flatnonzero(np.bincount(result[result >= 0], minlength=count) == 0)):
        np.copyto(result, labels, where=np.isin(labels, lost))
    return result
