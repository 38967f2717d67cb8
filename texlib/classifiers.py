"""The two classifiers of the 1996 paper, as scikit-learn estimators on histograms."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .compute import kernel, spans, threaded
from .divergences import as_counts, kullback, kullback_from_rest, unchecked_g
from .images import whole_number


class _HistogramClassifier(ClassifierMixin, BaseEstimator):
    def _fit_labels(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return as_counts(X, "X"), labels

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return as_counts(validate_data(self, X, reset=False), "X")


class KullbackClassifier(_HistogramClassifier):
    """Give each histogram the class whose pooled histogram is nearest by `kullback`.

    ``fit`` takes counts of shape (samples, bins) and labels of any type.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    models_ : array of shape (classes, bins)
        The summed counts of each class.

    Examples
    --------
    >>> KullbackClassifier().fit([[9, 1], [2, 8]], ["sand", "wool"]).predict([[1, 3]]).tolist()
    ['wool']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Pool the histograms of each class."""
        X, labels = self._fit_labels(X, y)
        self.models_ = np.stack([X[labels == k].sum(axis=0, dtype=float) for k in range(len(self.classes_))])
        return self

    def distances(self, X: Any, part_of: Any = None) -> np.ndarray:
        """Kullback discrimination from each class, shape (samples, classes).

        If the samples were cut from the training images, pass their classes as ``part_of``:
        each is then subtracted from its own model first.
        """
        X = self._checked(X)
        distances = kullback(X, self.models_)
        if part_of is not None:
            if np.shape(part_of) != (len(X),) or not np.isin(part_of, self.classes_).all():
                raise ValueError("part_of must give one of the fitted classes for each sample")
            owners = np.searchsorted(self.classes_, part_of)
            own = kullback_from_rest(X, self.models_, owners)
            if np.isnan(own).any():
                raise ValueError(f"sample {np.isnan(own).argmax()} has counts that its class's model lacks")
            distances[np.arange(len(X)), owners] = own
        return distances

    def predict(self, X: Any, part_of: Any = None) -> np.ndarray:
        """The nearest class of each histogram. See `distances` for ``part_of``."""
        nearest = self.distances(X, part_of).argmin(axis=1)
        return self.classes_[nearest]


class GNeighborsClassifier(_HistogramClassifier):
    """Let the nearest training histograms by `g_statistic` vote.

    A tied vote goes to the class whose voters are nearer in total. ``fit`` takes counts of shape
    (samples, bins). Passing ``X=None`` afterwards gives leave-one-out results on the training set.

    Parameters
    ----------
    n_neighbors : int
    fill_empty : bool
        Set empty bins to one first, as the 1996 paper does.

    Examples
    --------
    >>> model = GNeighborsClassifier(1).fit([[9, 1], [8, 2], [2, 8]], ["sand", "sand", "wool"])
    >>> model.predict([[1, 3]]).tolist(), model.predict(None).tolist()
    (['wool'], ['sand', 'sand', 'sand'])
    """

    def __init__(self, n_neighbors: int = 9, fill_empty: bool = False) -> None:
        self.n_neighbors = n_neighbors
        self.fill_empty = fill_empty

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the histograms."""
        whole_number("n_neighbors", self.n_neighbors)
        X, self.labels_ = self._fit_labels(X, y)
        self.histograms_ = self._filled(X).copy()
        return self

    def _filled(self, X: np.ndarray) -> np.ndarray:
        return np.where(X == 0, 1, X) if self.fill_empty else X

    def kneighbors(self, X: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """G to the nearest training samples and their indices, each (samples, n_neighbors), nearest first."""
        check_is_fitted(self)
        known, leave_out = self.histograms_, X is None
        queries = known if leave_out else self._filled(self._checked(X))
        if whole_number("n_neighbors", self.n_neighbors) > len(known) - leave_out:
            raise ValueError(
                f"n_neighbors={self.n_neighbors}, but only {len(known) - leave_out} training samples can vote"
            )
        distances = np.full((len(queries), self.n_neighbors), np.inf)
        indices = np.zeros(distances.shape, np.int64)

        def search(rows: slice) -> None:
            for columns in spans(len(known), 1024):  # tile by tile, so no all-pairs matrix is held
                tile = unchecked_g(queries[rows], known[columns])
                own = rows.start if leave_out else -len(queries)
                _keep_nearest(tile, columns.start, own, distances[rows], indices[rows])

        threaded(search, spans(len(queries), 512))
        return distances, indices

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the votes, shape (samples, classes)."""
        return self._votes(X)[0] / self.n_neighbors

    def predict(self, X: Any) -> np.ndarray:
        """The winning class of each histogram."""
        votes, distance = self._votes(X)
        distance[votes < votes.max(axis=1, keepdims=True)] = np.inf
        return self.classes_[distance.argmin(axis=1)]

    def _votes(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        distances, indices = self.kneighbors(X)
        votes, distance = np.zeros((2, len(indices), len(self.classes_)))
        ballots = np.arange(len(indices))[:, None], self.labels_[indices]
        np.add.at(votes, ballots, 1)
        np.add.at(distance, ballots, distances)
        return votes, distance


@kernel
def _keep_nearest(tile: np.ndarray, first: int, own: int, distances: np.ndarray, indices: np.ndarray) -> None:
    """Merge a tile of distances into each row's sorted best. Row i skips training sample ``own + i``."""
    last = distances.shape[1] - 1
    for i in range(len(tile)):
        for j in range(tile.shape[1]):
            if tile[i, j] < distances[i, last] and first + j != own + i:
                k = last
                while k and distances[i, k - 1] > tile[i, j]:
                    distances[i, k], indices[i, k] = distances[i, k - 1], indices[i, k - 1]
                    k -= 1
                distances[i, k], indices[i, k] = tile[i, j], first + j
