"""Projections that discount what varies within a class."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

_NULL = 1e-8  # of the largest variance: what is left where the rows span no direction


class Projection(NamedTuple):
    """y = (x - mean) axes"""

    mean: np.ndarray  # (features,)
    axes: np.ndarray  # (features, dimensions)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.axes


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.einsum("...k,...k", vectors, vectors))[..., None], 1e-12)


def scatter(rows: np.ndarray, shrinkage: float | np.ndarray = 0) -> np.ndarray:
    """Σ x xᵀ over the rows, with ``shrinkage`` added to its diagonal."""
    matrix = rows.T @ rows
    matrix.flat[:: len(matrix) + 1] += shrinkage
    return matrix


def discriminant_axes(rows: np.ndarray, within: np.ndarray, count: int) -> np.ndarray:
    """Up to ``count`` columns v that maximise vᵀ scatter(rows) v, subject to vᵀ within v = 1.

    This is the generalised eigenproblem of Fisher's discriminant analysis (scikit-learn's
    ``LinearDiscriminantAnalysis``, with the solver "eigen").
    """
    if len(rows) < len(within):  # the axes are mixtures of the rows, which a smaller matrix gives
        lower = linalg.cho_factor(within.T, lower=True, check_finite=False)[0]  # .T is in LAPACK's order
        white = linalg.solve_triangular(lower, rows.T, lower=True, check_finite=False)
        variances, mixtures = (each[..., -count:] for each in np.linalg.eigh(scatter(white.astype(float))))
        white = (white @ mixtures[:, variances >= _NULL * variances[-1]]).astype(lower.dtype)
        axes = linalg.solve_triangular(lower, unit(white.T).T, "T", lower=True, check_finite=False)
    else:
        axes = linalg.eigh(
            scatter(rows), within, subset_by_index=(max(len(within) - count, 0), len(within) - 1)
        )[1]
    return np.ascontiguousarray(axes[:, ::-1], np.float32)
