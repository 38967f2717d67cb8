"""Find regions on the grid of cells: start with too many, and merge the most alike.

Labels count from 0, and are -1 in unused cells. ``pinned`` holds the labels that marks fix, else -1.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.cluster import hierarchy

from .._core.smoothing import smoothed
from ..learning.neighbours import nearest
from ..learning.potts import Potts
from .cells import filled
from .evidence import Grid, distinctness, fit_regions, measures, memberships, only_drifts

_SAMPLE = 1024  # cells that are clustered
_PIECES = 34  # to start with, beyond the number wanted
_CELLS_A_PIECE = 24  # fewer cannot show how a texture varies
_COMPACTNESS = 3.0  # how much crossing the image counts in clustering, in deviations of the vectors
_HASTE, _SAFE = 7, -8.0  # a round merges one in this many spare regions, if their distinctness is below this
_CORE, _LEAST_CORE = 5, 0.1  # this share of a real region lies in the middle of squares of this many cells
_LAST = 3  # spare regions, when thin ones start to be dissolved
_CLIP = 6.0  # the most log-likelihood that one cell may hold against a region
# The Potts weight at these numbers of regions: it is low while small pieces must survive.
_REGIONS, _POTTS_WEIGHTS = (8, 20), (16.0, 8.0)
_NEIGHBOURHOODS = ((1, 2), (1, 2), (1, 1))


def _odds(grid: Grid, labels: np.ndarray) -> np.ndarray:
    return distinctness(measures(grid, labels))


def find_regions(
    grid: Grid, pinned: np.ndarray, count: int | None, judge: Callable[[Grid, np.ndarray], np.ndarray] = _odds
) -> np.ndarray:
    """A label for each used cell. With marks, ``count`` is their number and their labels are kept."""
    fewest, marked = count or 1, int(pinned.max()) + 1
    labels = _pieces(grid, pinned, count)
    while (spare := labels.max() + 1 - fewest) > 0:
        odds = judge(grid, labels)
        odds[np.tril_indices(len(odds))] = odds[:marked, :marked] = np.inf
        is_settled = count is None and odds.min() > 0
        if (is_settled or spare <= _LAST) and (sliver := _thinnest(labels, marked)) is not None:
            labels = np.where(grid.used, _renumbered(filled(np.where(labels == sliver, -1, labels))), -1)
        elif is_settled:
            labels = np.minimum(labels, 0) if only_drifts(grid, labels) else labels
            break
        else:
            labels = _merged(labels, odds, spare // _HASTE)
        labels = _reassigned(grid, labels, pinned, fewest)
    return _reassigned(grid, labels, pinned, fewest)


def _pieces(grid: Grid, pinned: np.ndarray, count: int | None) -> np.ndarray:
    """More regions than there are: Ward's clusters of a sample of the cells, by vector and by place."""
    used, fewest = grid.used, count or 1
    wanted = max(min(fewest + _PIECES, used.sum() // _CELLS_A_PIECE), 2 * fewest)
    points = (smoothed(grid.vectors, (1, 1)) / np.maximum(smoothed(used, (1, 1)), 1e-6))[:, used].T
    places = np.argwhere(used) * (_COMPACTNESS * np.sqrt(points.var(axis=0).sum() / used.size) + 1e-6)
    points = np.hstack([points, places])
    sample = points[np.random.default_rng(0).permutation(len(points))[:_SAMPLE]]
    groups = hierarchy.fcluster(hierarchy.ward(sample), wanted, "maxclust")
    means = np.array([sample[groups == group].mean(axis=0) for group in np.unique(groups)])
    labels = np.full(used.shape, -1)
    labels[used] = nearest(points, means)[1][:, 0]
    labels = _with_marks(_reassigned(grid, _renumbered(labels), np.full(used.shape, -1), fewest), pinned)
    return _reassigned(grid, labels, pinned, fewest)


def _with_marks(labels: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Give each piece the label of most of its marks, and number the unmarked ones after those."""
    marked, is_pinned = int(pinned.max()) + 1, pinned >= 0
    if not marked:
        return labels
    votes = np.zeros((labels.max() + 1, marked))
    np.add.at(votes, (labels[is_pinned], pinned[is_pinned]), 1)
    names = np.where(votes.any(axis=1), votes.argmax(axis=1), marked + np.arange(len(votes)))
    return _renumbered(np.where(is_pinned, pinned, np.append(names, -1)[labels]))


def _thinnest(labels: np.ndarray, marked: int) -> int | None:
    """An unmarked region with hardly any inside. Windows that straddle a boundary make such regions."""
    inside = cores(np.pad(filled(labels), 1, constant_values=-1), _CORE)[1:-1, 1:-1][labels >= 0]
    sizes = np.bincount(labels[labels >= 0])
    shares = np.bincount(inside[inside >= 0], minlength=len(sizes)) / sizes
    thinnest = marked + int(shares[marked:].argmin())
    return thinnest if shares[thinnest] < _LEAST_CORE else None


def cores(labels: np.ndarray, side: int) -> np.ndarray:
    """The labels of the cells in the middle of a square of one label, and -1 elsewhere."""
    return np.where(ndimage.minimum_filter(labels, side) == ndimage.maximum_filter(labels, side), labels, -1)


def _merged(labels: np.ndarray, odds: np.ndarray, most: int) -> np.ndarray:
    """Merge the most alike pair, and up to ``most`` in all if the others are plainly alike as well."""
    for done in range(max(most, 1)):
        pair = list(divmod(int(odds.argmin()), len(odds)))
        if done and odds.min() > _SAFE:
            break
        labels = np.where(labels == pair[1], pair[0], labels)
        odds[pair] = odds[:, pair] = np.inf
    return _renumbered(labels)


def _reassigned(grid: Grid, labels: np.ndarray, pinned: np.ndarray, fewest: int) -> np.ndarray:
    """Move cells to the region that suits them and their neighbours, unless too few regions would be left."""
    if labels.max() == 0:
        return labels
    scores = fit_regions(grid.vectors, memberships(labels)).log_likelihoods(grid.vectors)
    prior = Potts(float(np.interp(len(scores), _REGIONS, _POTTS_WEIGHTS)), _CLIP, _NEIGHBOURHOODS)
    moved = _renumbered(prior.labels(prior.clipped(scores) * grid.used, labels, pinned))
    return moved if moved.max() + 1 >= fewest else labels


def _renumbered(labels: np.ndarray) -> np.ndarray:
    """Close the gaps between labels, keeping their order."""
    return np.append(np.cumsum(np.bincount(labels[labels >= 0]) > 0) - 1, -1)[labels]
