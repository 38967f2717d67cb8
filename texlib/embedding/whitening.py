"""From counts to short unit vectors, by a projection that is learnt without labels."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ..compute import one_blas_thread, summing_kernel
from . import patterns

DIMENSIONS = 96
FIT_SAMPLES = 4000  # more add little, so fitting takes bounded time and memory
# Chosen on the development halves of the data sets (docs/methods.md).
_SHRINKAGE = 0.2  # equal variance added in all directions, relative to the mean within a texture
_NEIGHBOURS, _NEIGHBOUR_WEIGHT = 8, 3.0
_SAME = 3.0  # the largest squared gap between samples of one texture, relative to their quadrants' spread


def roots(counts: np.ndarray, color: bool, rotation_invariant: bool) -> np.ndarray:
    """Square roots of each histogram's shares, which makes their noise about equal. Any leading shape."""
    flat = _root_shares(counts.reshape(-1, counts.shape[-1]).astype(np.float32), patterns.edges(color))
    return (patterns.without_rotation(flat, color) if rotation_invariant else flat).reshape(counts.shape)


@summing_kernel
def _root_shares(counts: np.ndarray, edges: np.ndarray) -> np.ndarray:
    for row in range(len(counts)):
        for block in range(len(edges) - 1):
            first, last, total = np.uint64(edges[block]), np.uint64(edges[block + 1]), np.float32(1e-9)
            for k in range(first, last):
                total += counts[row, k]
            scale = np.float32(1) / total
            for k in range(first, last):
                counts[row, k] = np.sqrt(counts[row, k] * scale)
    return counts


class Projection(NamedTuple):
    mean: np.ndarray  # (bins,)
    axes: np.ndarray  # (bins, dimensions)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.mean) @ self.axes)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.einsum("...k,...k", vectors, vectors))[..., None], 1e-12)


@one_blas_thread()
def fit(wholes: np.ndarray, quadrants: np.ndarray, neighbours: int = _NEIGHBOURS) -> Projection:
    """The directions in which samples differ most, relative to how much one texture differs from itself.

    ``wholes`` is (samples, bins) and ``quadrants`` is (samples, 4, bins). The quadrants of a sample show
    one texture, and so, usually, do two samples that are among each other's nearest.
    """
    samples, bins = wholes.shape
    # A weak prior keeps a fit on one or two images sensible: the centre is never a sample itself,
    # and random directions fill the dimensions that the samples do not span.
    mean = (wholes.sum(axis=0) + wholes.mean()) / (samples + 1)
    prior = np.random.default_rng(0).standard_normal((DIMENSIONS, bins), np.float32)
    between = _scatter(wholes - mean) + 1e-4 * _scatter(prior)
    residuals = (quadrants - quadrants.mean(axis=1, keepdims=True)).reshape(-1, bins)
    within = _scatter(residuals) * len(residuals) / (len(residuals) + bins) + _SHRINKAGE * np.eye(bins)

    def solve() -> Projection:
        axes = eigh(between, within, subset_by_index=(bins - DIMENSIONS, bins - 1))[1]
        return Projection(mean, np.ascontiguousarray(axes[:, ::-1], np.float32))

    if not 0 < neighbours < samples - 1:
        return solve()
    rough = solve()
    first, second = _mutual_neighbours(rough(wholes), neighbours)
    # With few samples of each texture, neighbours are other textures: farther apart than quadrants are.
    spread = np.square(residuals @ rough.axes).reshape(samples, -1).sum(axis=1) / 3
    gaps = wholes[first] - wholes[second]
    gaps = gaps[np.square(gaps @ rough.axes).sum(axis=1) < _SAME * (spread[first] + spread[second])]
    within += _scatter(gaps) * _NEIGHBOUR_WEIGHT * len(gaps) / (len(gaps) + bins)
    return solve()


def _scatter(rows: np.ndarray) -> np.ndarray:
    """Scaled to a mean variance of one."""
    scatter = (rows.T @ rows).astype(np.float64)
    return scatter * len(scatter) / max(np.trace(scatter), 1e-9)


def _mutual_neighbours(vectors: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, -np.inf)
    near = np.zeros(likeness.shape, bool)
    np.put_along_axis(near, np.argpartition(likeness, -count)[:, -count:], True, axis=1)
    return np.nonzero(np.triu(near & near.T))
