"""Labels under a Potts prior, which charges for each pair of neighbours that differ, by mean-field iteration:

    qᵢ(k) ∝ exp(scoreᵢ(k) + weight × Σⱼ gᵢⱼ qⱼ(k))

where g is a Gaussian neighbourhood, so that the sum is a blur (Krähenbühl and Koltun, "Efficient inference in
fully connected CRFs with Gaussian edge potentials", 2011, with the smoothness kernel alone).
"""

from typing import NamedTuple

import numpy as np

from .._core.compute import kernel
from .._core.smoothing import Spacings, smoothed
from .discriminant import one_hot

_PINNED = 1e4  # a score that nothing outweighs


class Potts(NamedTuple):
    weight: float  # how much it counts that all of a place's neighbours are of a class
    clip: float  # the most log-likelihood that one place may hold against a class
    neighbourhoods: tuple[Spacings, ...]  # the blur of each iteration

    def clipped(self, scores: np.ndarray) -> np.ndarray:
        """Log-likelihoods of shape (classes, height, width), less each place's best."""
        return np.maximum(scores - scores.max(axis=0), np.float32(-self.clip))

    def labels(self, scores: np.ndarray, start: np.ndarray, pinned: np.ndarray | None = None) -> np.ndarray:
        """From the labels ``start``, whose negative ones stay. ``pinned`` fixes those where it is not -1."""
        valid, shares = start >= 0, one_hot(start, len(scores))
        if pinned is not None:
            rows, columns = np.nonzero(pinned >= 0)
            scores[pinned[rows, columns], rows, columns] = _PINNED
        flat = scores.reshape(len(scores), -1)
        for spacings in self.neighbourhoods:
            shares = smoothed(shares, spacings)
            _update(shares.reshape(flat.shape), flat, np.float32(self.weight), valid.ravel())
        return np.where(valid, best_of(shares), np.int32(-1))


def best_of(planes: np.ndarray) -> np.ndarray:
    """argmax over the first axis, as int32. NumPy's own is slow along that axis."""
    best, top = np.zeros(planes.shape[1:], np.int32), planes[0]
    for k in range(1, len(planes)):
        best, top = np.where(planes[k] > top, np.int32(k), best), np.maximum(top, planes[k])
    return best


@kernel
def _update(shares: np.ndarray, scores: np.ndarray, weight: np.float32, valid: np.ndarray) -> None:
    """shares = softmax(scores + weight × shares), with exp x taken as (1 + x / 16)¹⁶, which vectorises."""
    top, total = np.full(len(valid), -np.inf, np.float32), np.zeros(len(valid), np.float32)
    for k in range(len(shares)):
        for i in range(len(valid)):
            shares[k, i] = scores[k, i] + weight * shares[k, i]
            top[i] = max(top[i], shares[k, i])
    for k in range(len(shares)):
        for i in range(len(valid)):
            value = max(np.float32(1) + (shares[k, i] - top[i]) * np.float32(1 / 16), np.float32(0.125))
            for _ in range(4):
                value *= value
            shares[k, i] = value
            total[i] += value
    for k in range(len(shares)):
        for i in range(len(valid)):
            shares[k, i] = shares[k, i] / total[i] if valid[i] else np.float32(0)
