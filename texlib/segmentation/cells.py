"""Between pixels and the grid of cells."""

import numpy as np
from scipy import ndimage, special

from .._core.smoothing import Spacings, smoothed
from ..embedding.features import Features
from ..learning.potts import Potts, best_of
from .constants import CELL, WINDOW


def cell_lines(shape: tuple[int, ...], cell: int) -> list[np.ndarray]:
    return [np.append(np.arange(0, side, cell), side) for side in shape]


def used_cells(sums: np.ndarray) -> np.ndarray:
    """The cells that are full enough to learn from."""
    sizes = sums[..., -1]
    return sizes >= np.median(sizes[sizes > 0]) / 2 if sizes.any() else sizes > 0


def window_vectors(features: Features, sums: np.ndarray, window: Spacings = WINDOW) -> np.ndarray:
    """The vector of the window round each cell."""
    return features.vectors(smoothed(sums, window, axis=0))


def label_cells(
    scores: np.ndarray, used: np.ndarray, prior: Potts, pinned: np.ndarray | None = None
) -> np.ndarray:
    """Compact regions from scores of shape (classes, rows, columns)."""
    scores = smoothed(prior.clipped(scores) * used, (1,))
    return prior.labels(scores, np.where(used, best_of(smoothed(scores, (1, 2))), -1), pinned)


def cell_posterior(scores: np.ndarray, prior: Potts) -> np.ndarray:
    """Each cell's probabilities by its own scores. Clipping took about half of their evidence away."""
    return special.softmax(2 * smoothed(prior.clipped(scores), (1,)), axis=0)


def pixel_labels(
    cells: np.ndarray, valid: np.ndarray, pinned: np.ndarray | None, cell: int = CELL
) -> np.ndarray:
    """Each valid pixel takes its cell's label or, if that has none, the nearest cell's."""
    labels = filled(cells).repeat(cell, 0).repeat(cell, 1)[: len(valid), : valid.shape[1]]
    return np.where(valid, labels if pinned is None else np.where(pinned >= 0, pinned, labels), np.int32(-1))


def filled(labels: np.ndarray) -> np.ndarray:
    """Replace each negative label by the nearest other, or by 0 if there is none."""
    if labels.min() >= 0 or labels.max() < 0:
        return np.maximum(labels, 0)
    return labels[
        tuple(ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True))
    ]


def cell_labels(labels: np.ndarray, cell: int) -> np.ndarray:
    """For each cell, the one label that its labelled pixels share, and otherwise -1."""
    starts = [np.arange(0, side, cell) for side in labels.shape]

    def over_cells(extreme: np.ufunc, values: np.ndarray) -> np.ndarray:
        return extreme.reduceat(extreme.reduceat(values, starts[0]), starts[1], axis=1)

    highest = over_cells(np.maximum, labels)
    return np.where(
        over_cells(np.minimum, np.where(labels < 0, highest.max(), labels)) == highest, highest, -1
    )
