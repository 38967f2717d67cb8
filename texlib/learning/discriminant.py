"""Linear discriminant analysis: Gaussian classes that share one covariance W.

    score of class k = (μₖ - c)ᵀ W⁻¹ (x - c) - ½ (μₖ - c)ᵀ W⁻¹ (μₖ - c),  for any centre c

That is its log-likelihood, up to a term that all classes share (scikit-learn's user guide, "Linear and
Quadratic Discriminant Analysis"). Callers choose how W is estimated and shrunk.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg


class Discriminant(NamedTuple):
    weights: np.ndarray  # (features, classes)
    offsets: np.ndarray  # (classes,)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """Shape (classes, ...), from vectors along the last axis."""
        scores = self.weights.T @ vectors.reshape(-1, len(self.weights)).T + self.offsets[:, None]
        return scores.reshape(-1, *vectors.shape[:-1])

    def separations(self, means: np.ndarray) -> np.ndarray:
        """The squared Mahalanobis distance between each two classes' means."""
        products = (means - means.mean(axis=0)) @ self.weights
        return products.diagonal() + products.diagonal()[:, None] - 2 * products


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """float32 of shape (classes, *labels.shape). A negative label is in no class."""
    return (labels == np.arange(classes).reshape(-1, *[1] * labels.ndim)).astype(np.float32)


def class_means(rows: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    members = one_hot(labels, classes)
    return members @ rows / np.maximum(members.sum(axis=1, keepdims=True), 1)


def fit_discriminant(means: np.ndarray, within: np.ndarray) -> Discriminant:
    centre = means.mean(axis=0)
    weights = linalg.cho_solve(linalg.cho_factor(within.T, check_finite=False), (means - centre).T)
    offsets = -np.einsum("kf,fk->k", (means + centre) / 2, weights)
    return Discriminant(weights.astype(np.float32), offsets.astype(np.float32))
