"""Kernel ridge regression of class indicators, on unit vectors.

    k(x, z) = exp(γ (x·z - 1)),    coefficients = (K + ridge × I)⁻¹ targets

This is scikit-learn's ``KernelRidge`` with its RBF kernel (user guide, "Kernel ridge regression"), which
takes a millisecond to check its input and has no form for more samples than fit in memory.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .discriminant import one_hot

_JITTER = 0.1  # added to the landmarks' kernel matrix, to keep it positive definite


class KernelRidge(NamedTuple):
    landmarks: np.ndarray  # (samples, dimensions)
    coefficients: np.ndarray  # (samples, classes)
    gamma: float

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return _kernel_matrix(vectors, self.landmarks, self.gamma) @ self.coefficients


class Nystroem:
    """Fits any number of samples, batch by batch, on the landmarks L of an earlier fit:

    (KᵀK + ridge × K_LL) coefficients = Kᵀ targets
    """

    def __init__(self, start: KernelRidge, ridge: float) -> None:
        among = _kernel_matrix(start.landmarks, start.landmarks, start.gamma)
        self.start, self.normal = start, ridge * (among + _JITTER * np.eye(len(among)))
        self.moments = np.zeros_like(start.coefficients, float)

    def add(self, vectors: np.ndarray, labels: np.ndarray) -> None:
        matrix = _kernel_matrix(vectors, self.start.landmarks, self.start.gamma).astype(float)
        self.normal += matrix.T @ matrix
        self.moments += matrix.T @ _targets(labels, self.moments.shape[1])

    def fitted(self) -> KernelRidge:
        return self.start._replace(coefficients=_solved(self.normal, self.moments))


def fit_kernel_ridge(
    vectors: np.ndarray, labels: np.ndarray, classes: int, gamma: float, ridge: float
) -> KernelRidge:
    matrix = _kernel_matrix(vectors, vectors, gamma) + ridge * np.eye(len(labels))
    return KernelRidge(vectors, _solved(matrix, _targets(labels, classes)), gamma)


def _kernel_matrix(vectors: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    return np.exp(np.float32(gamma) * (vectors @ landmarks.T - 1))


def _targets(labels: np.ndarray, classes: int) -> np.ndarray:
    return one_hot(labels, classes).T - np.float32(1 / classes)


def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(linalg.cho_factor(matrix), right).astype(np.float32)
