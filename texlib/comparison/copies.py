"""Find images that are copies of each other: mirrored, turned by quarters, resized, resaved or re-exposed.

A fingerprint is the cosine transform of a small thumbnail of the image's ranks, as in a perceptual hash.
Copies agree in the signs of most coefficients. Tiles of one regular texture agree only in the few that hold
its pattern, however much of the contrast those have.
"""

import numpy as np
from PIL import Image as Pillow
from scipy import fft, sparse, stats

from .._core.images import Stack
from ..learning.neighbours import nearest
from ..learning.whitening import unit

SIDE = 32
_COARSE = 12  # frequencies along each axis whose magnitudes propose candidates
_CANDIDATES = 8
# Agreement less disagreement, as a share of the signs. Of 1,776 Brodatz tiles of 64×64, no two reach this,
# while nearly every copy at JPEG quality 75 does.
_ALIKE = 0.4


def fingerprint(stack: Stack) -> np.ndarray:
    """float32 of shape (`SIDE`, `SIDE`), of a stack's one image."""
    grey = stack.floats(0)
    grey -= np.median(grey[:: 1 + len(grey) // SIDE]) if stack.missing is None else np.nanmedian(grey)
    grey[np.isnan(grey)] = 0
    thumbnail = Pillow.fromarray(grey.astype(np.float32)).resize((SIDE, SIDE), Pillow.Resampling.BILINEAR)
    ranks = stats.rankdata(thumbnail).reshape(SIDE, SIDE)
    coefficients = fft.dctn(ranks - ranks.mean(), norm="ortho").astype(np.float32)
    kept = max(min(grey.shape) // 2, SIDE // 2)  # resaving destroys the finest detail of a small image
    coefficients[kept:], coefficients[:, kept:] = 0, 0
    return coefficients


def copy_pairs(fingerprints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the first and of the second image of each pair of copies."""
    # Mirroring changes only signs, and a quarter turn also swaps the axes, so this is the same for all eight.
    sizes = np.sqrt(np.abs(fingerprints[:, :_COARSE, :_COARSE]))
    sizes = (sizes + sizes.transpose(0, 2, 1)).reshape(len(sizes), -1)
    _, candidates = nearest(None, unit(sizes - sizes.mean(axis=0)), min(_CANDIDATES, len(sizes) - 1))
    signs = np.sign(fingerprints) * (np.abs(fingerprints) > 1e-3)
    agreement = np.column_stack([_agreement(signs, signs[others]) for others in candidates.T])
    first, rank = np.nonzero(agreement > _ALIKE)
    return first, candidates[first, rank]


def _agreement(signs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each two images, under the best of the eight turns and mirrorings."""
    mirror = np.array([np.ones(SIDE), (-1) ** np.arange(SIDE)], np.float32)  # reverses the odd frequencies
    sums = [mirror @ (signs * turned) @ mirror.T for turned in (others, others.transpose(0, 2, 1))]
    return np.max(sums, axis=(0, 2, 3)) / np.maximum(
        np.minimum(*(np.abs(each).sum(axis=(1, 2)) for each in (signs, others))), (SIDE // 2) ** 2
    )


def joined(groups: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Group numbers again, with the groups of each pair made one."""
    count = groups.max() + 1
    links = sparse.coo_array((np.ones(len(first)), (groups[first], groups[second])), (count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1][groups]
