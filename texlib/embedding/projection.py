"""From counts to short unit vectors, by a projection that is learnt without labels."""

import math

import numpy as np

from .._core.compute import one_blas_thread
from ..learning.neighbours import nearest
from ..learning.whitening import Projection, discriminant_axes, scatter, unit

DIMENSIONS = 96
FIT_SAMPLES = 4000  # more add little, so fitting takes bounded time and memory
# Chosen on the development halves of the data sets (docs/methods.md).
_SHRINKAGE = 0.2  # equal variance added in all directions, relative to the mean within a texture
_NEIGHBOURS = 8  # two samples may show one texture if each is among this many nearest of the other
_NEIGHBOUR_WEIGHT = 3.0  # how much more their differences count than those of quadrants
_PRIOR = 1e-4  # weight of random directions, too small to matter where the samples span a direction
_SAME = 3.0  # the largest squared gap between samples of one texture, relative to their quadrants' spread


@one_blas_thread()
def fit_projection(wholes: np.ndarray, quadrants: np.ndarray, neighbours: int = _NEIGHBOURS) -> Projection:
    """The directions in which samples differ most, relative to how much one texture differs from itself.

    ``wholes`` is (samples, bins) and ``quadrants`` is (samples, 4, bins). The quadrants of a sample show
    one texture, and so, usually, do two samples that are among each other's nearest.
    """
    samples, bins = wholes.shape
    # A weak prior keeps a fit on one or two images sensible: the centre is never a sample itself,
    # and random directions fill the dimensions that the samples do not span.
    mean = (wholes.sum(axis=0) + wholes.mean()) / (samples + 1)
    prior = np.random.default_rng(0).standard_normal((DIMENSIONS, bins), np.float32)
    between = np.vstack([_even(wholes - mean), _even(prior) * _PRIOR**0.5])
    residuals = (quadrants - quadrants.mean(axis=1, keepdims=True)).reshape(-1, bins)
    within = scatter(_even(residuals)).astype(float) * len(residuals) / (
        len(residuals) + bins
    ) + _SHRINKAGE * np.eye(bins)

    def solve() -> Projection:
        return Projection(mean, discriminant_axes(between, within, DIMENSIONS))

    if not 0 < neighbours < samples - 1:
        return solve()
    rough = solve()
    first, second = _mutual_neighbours(unit(rough(wholes)), neighbours)
    # With few samples of each texture, neighbours are other textures: farther apart than quadrants are.
    spread = np.square(residuals @ rough.axes).reshape(samples, -1).sum(axis=1) / 3
    gaps = wholes[first] - wholes[second]
    gaps = gaps[np.square(gaps @ rough.axes).sum(axis=1) < _SAME * (spread[first] + spread[second])]
    within += scatter(_even(gaps)) * _NEIGHBOUR_WEIGHT * len(gaps) / (len(gaps) + bins)
    return solve()


def _even(rows: np.ndarray) -> np.ndarray:
    """Scaled so that their scatter has a mean variance of one."""
    return rows * math.sqrt(rows.shape[1] / max(np.square(rows).sum(dtype=float), 1e-9))


def _mutual_neighbours(vectors: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    near = np.zeros((len(vectors), len(vectors)), bool)
    np.put_along_axis(near, nearest(None, vectors, count)[1], True, axis=1)
    return np.nonzero(np.triu(near & near.T))
