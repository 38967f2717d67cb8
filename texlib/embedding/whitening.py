"""From counts to short unit vectors, by a projection that is learnt without labels."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from .._core.compute import one_blas_thread
from .._core.neighbours import nearest

DIMENSIONS = 96
_SMALL = 400  # up to this size, finding all of a matrix's eigenvectors is quicker than finding a few
FIT_SAMPLES = 4000  # more add little, so fitting takes bounded time and memory
# Chosen on the development halves of the data sets (docs/methods.md).
_SHRINKAGE = 0.2  # equal variance added in all directions, relative to the mean within a texture
_NEIGHBOURS = 8  # two samples may show one texture if each is among this many nearest of the other
_NEIGHBOUR_WEIGHT = 3.0  # how much more their differences count than those of quadrants
_PRIOR = 1e-4  # weight of random directions, too small to matter where the samples span a direction
_SAME = 3.0  # the largest squared gap between samples of one texture, relative to their quadrants' spread


class Projection(NamedTuple):
    mean: np.ndarray  # (bins,)
    axes: np.ndarray  # (bins, dimensions)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.axes

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit(self.apply(vectors))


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
    between = np.vstack([_even(wholes - mean), _even(prior) * _PRIOR**0.5])
    residuals = (quadrants - quadrants.mean(axis=1, keepdims=True)).reshape(-1, bins)
    within = scatter(_even(residuals)) * len(residuals) / (len(residuals) + bins) + _SHRINKAGE * np.eye(bins)

    def solve() -> Projection:
        return Projection(mean, discriminant_axes(between, within, DIMENSIONS))

    if not 0 < neighbours < samples - 1:
        return solve()
    rough = solve()
    first, second = _mutual_neighbours(rough(wholes), neighbours)
    # With few samples of each texture, neighbours are other textures: farther apart than quadrants are.
    spread = np.square(residuals @ rough.axes).reshape(samples, -1).sum(axis=1) / 3
    gaps = wholes[first] - wholes[second]
    gaps = gaps[np.square(gaps @ rough.axes).sum(axis=1) < _SAME * (spread[first] + spread[second])]
    within += scatter(_even(gaps)) * _NEIGHBOUR_WEIGHT * len(gaps) / (len(gaps) + bins)
    return solve()


def scatter(rows: np.ndarray) -> np.ndarray:
    """Σ x xᵀ over the rows, as float64."""
    return (rows.T @ rows).astype(np.float64)


def discriminant_axes(rows: np.ndarray, within: np.ndarray, count: int) -> np.ndarray:
    """Columns v along which the rows scatter most, scaled so that vᵀ within v = 1 (Fisher, 1936)."""
    if count <= len(rows) < len(within):  # the axes are mixtures of the rows, which a smaller matrix gives
        lower = np.linalg.cholesky(within)  # NumPy's solvers let other threads run, and SciPy's do not
        white = linalg.solve_triangular(lower, rows.T, lower=True, check_finite=False)
        mixtures = white @ np.linalg.eigh(white.T @ white)[1][:, -count:]
        axes = linalg.solve_triangular(lower, unit(mixtures.T).T, "T", lower=True, check_finite=False)
    else:
        axes = linalg.eigh(
            scatter(rows), within, subset_by_index=(max(len(within) - count, 0), len(within) - 1)
        )[1]
    return np.ascontiguousarray(axes[:, ::-1], np.float32)


def whitened_axes(centred: np.ndarray, residuals: np.ndarray, shrinkage: float, count: int) -> np.ndarray:
    """Up to ``count`` principal axes of ``centred`` in the metric (residualsᵀ residuals + shrinkage)⁻¹."""
    if centred.shape[1] < min(count, len(centred)):  # the same scatter from fewer rows
        centred = np.asarray(np.linalg.qr(centred, "r"))
    if len(residuals) < residuals.shape[1]:  # Woodbury's identity gives the same from a smaller matrix
        inner = linalg.cho_factor(scatter(residuals.T) + shrinkage * np.eye(len(residuals)))
        solved = (
            centred.T - residuals.T @ linalg.cho_solve(inner, residuals @ centred.T).astype(np.float32)
        ) / shrinkage
    else:
        within = residuals.T @ residuals + np.float32(shrinkage) * np.eye(
            residuals.shape[1], dtype=np.float32
        )
        solved = linalg.cho_solve(
            linalg.cho_factor(within, check_finite=False), centred.T, check_finite=False
        )
    products = centred @ solved
    if len(products) > max(2 * count, _SMALL):
        directions, variances, _ = randomized_svd(products, count, n_iter=1, random_state=0)
    else:
        variances, directions = (each[..., ::-1][..., :count] for each in np.linalg.eigh(products))
    kept = variances > max(1e-5 * variances[0], 1e-12)
    return (solved @ (directions[:, kept] / np.sqrt(variances[kept]))).astype(np.float32)


def _even(rows: np.ndarray) -> np.ndarray:
    """Scaled so that their scatter has a mean variance of one."""
    return rows * math.sqrt(rows.shape[1] / max(np.square(rows).sum(dtype=float), 1e-9))


def _mutual_neighbours(vectors: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    near = np.zeros((len(vectors), len(vectors)), bool)
    np.put_along_axis(near, nearest(None, vectors, count)[1], True, axis=1)
    return np.nonzero(np.triu(near & near.T))
