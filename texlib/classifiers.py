"""The two classifiers of Ojala, Pietikäinen and Harwood (1996), as scikit-learn estimators on histograms."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ._core.arguments import whole_number
from ._core.saving import Saved
from .histograms.divergences import are_counts, as_counts, kullback, kullback_from_rest, unchecked_g
from .learning.neighbours import nearest

_HAIR = 1e-12  # more than rounding, and less than any vote


class _HistogramClassifier(ClassifierMixin, Saved):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on data that are not histograms
        return tags

    def _fit_labels(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y)
        check_non_negative(X, type(self).__name__)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return as_counts(X, "X", allow_empty=True), labels

    def _checked(self, X: ArrayLike, known: np.ndarray) -> np.ndarray:
        """scikit-learn requires an answer for a row of zeros. `TextureHistogram` never gives one."""
        counts = as_counts(validate_data(self, X, reset=False), "X", allow_empty=True)
        if (filled := counts.any(axis=1)).all():
            return counts
        warnings.warn(
            f"row {filled.argmin()} of X is empty, so it is taken as the mean histogram", stacklevel=2
        )
        return np.where(np.expand_dims(filled, 1), counts, known.mean(axis=0))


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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Pool the histograms of each class."""
        X, labels = self._fit_labels(X, y)
        self.models_ = np.stack([X[labels == k].sum(axis=0, dtype=float) for k in range(len(self.classes_))])
        return self

    def distances(self, X: ArrayLike, part_of: ArrayLike | None = None) -> np.ndarray:
        """Kullback discrimination from each class, shape (samples, classes).

        If the samples were cut from the training images, pass their classes as ``part_of``:
        each is then subtracted from its own model first.
        """
        check_is_fitted(self)
        X = self._checked(X, self.models_)
        distances = kullback(X, self.models_)
        if part_of is not None:
            if np.shape(part_of) != (len(X),) or not np.isin(part_of, self.classes_).all():
                raise ValueError("part_of must give one of the fitted classes for each sample")
            if not are_counts(self.models_):
                raise ValueError("part_of needs counts, since a share cannot be subtracted from a model")
            owners = np.searchsorted(self.classes_, part_of)
            own = kullback_from_rest(X, self.models_, owners)
            if np.isnan(own).any():
                raise ValueError(f"sample {np.isnan(own).argmax()} has counts that its class's model lacks")
            distances[np.arange(len(X)), owners] = own
        return distances

    def predict(self, X: ArrayLike, part_of: ArrayLike | None = None) -> np.ndarray:
        """The nearest class of each histogram. See `distances` for ``part_of``."""
        best = self.distances(X, part_of).argmin(axis=1)
        return self.classes_[best]


class GNeighborsClassifier(_HistogramClassifier):
    """Let the nearest training histograms by `g_statistic` vote.

    A class scores its share of the ``n_neighbors`` nearest or, if it has fewer samples than that, of as many
    as it has. A tie goes to the class whose voters are nearer. ``fit`` takes counts of shape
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the histograms."""
        whole_number("n_neighbors", self.n_neighbors)
        X, self.labels_ = self._fit_labels(X, y)
        self.histograms_ = self._filled(X).copy()
        self.class_sizes_ = np.bincount(self.labels_)
        self.voters_ = np.flatnonzero(self.histograms_.any(axis=1))  # G puts an empty one nearest to all
        return self

    def _filled(self, X: np.ndarray) -> np.ndarray:
        if self.fill_empty and not are_counts(X):
            raise ValueError("fill_empty needs counts, since a bin of one would swamp shares")
        return np.where(X == 0, 1, X) if self.fill_empty else X

    def kneighbors(self, X: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """G to the nearest training samples and their indices, each (samples, n_neighbors), nearest first."""
        distances, indices = self._nearest(X)
        if (found := np.isfinite(distances).sum(axis=1).min()) < self.n_neighbors:
            raise ValueError(f"n_neighbors={self.n_neighbors}, but only {found} training samples can vote")
        return distances, indices

    def _nearest(self, X: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        """Where training samples run out, the distance is infinite."""
        check_is_fitted(self)
        known, voters = self.histograms_, self.voters_
        count = min(whole_number("n_neighbors", self.n_neighbors), len(known))
        queries = known if X is None else self._filled(self._checked(X, known))
        groups = (np.arange(len(known)), voters) if X is None else None
        distances, places = nearest(
            queries, known if len(voters) == len(known) else known[voters], count, unchecked_g, groups
        )
        return distances, voters[places]

    def predict_proba(self, X: ArrayLike | None) -> np.ndarray:
        """The classes' scores, summing to one: (samples, classes). The winner of a tie has a hair more."""
        distances, indices = self._nearest(X)
        rows, labels = np.arange(len(indices))[:, None], self.labels_[indices]
        seats = np.minimum(
            self.class_sizes_[labels] - (labels == self.labels_[:, None] if X is None else 0),
            distances.shape[1],
        )
        votes = (np.arange(distances.shape[1]) < seats) & np.isfinite(distances)
        scores, distance, voters = np.zeros((3, len(indices), len(self.classes_)))
        np.add.at(scores, (rows, labels), votes / np.maximum(seats, 1))
        np.add.at(distance, (rows, labels), np.where(votes, distances, 0))
        np.add.at(voters, (rows, labels), votes)
        is_tied = scores > scores.max(axis=1, keepdims=True) - _HAIR
        scores[rows[:, 0], np.where(is_tied, distance / np.maximum(voters, 1), np.inf).argmin(axis=1)] += (
            _HAIR
        )
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike | None) -> np.ndarray:
        """The winning class of each histogram."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
