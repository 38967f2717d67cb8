"""Grouped cross-validation of one feature."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from .._core.compute import one_blas_thread, spans
from .._core.labels import balanced_error, dealt
from .._core.neighbours import nearest, squared_distances
from ..vectors import Candidate, vector_pipeline
from .classifier import TextureClassifier
from .measuring import vectors_by_fold
from .splits import grouped_splits

MAX_NEIGHBOURS = 5000  # training samples searched in a fold, so that time grows only in step with the data
_FAR = np.finfo(np.float32).max  # the distance to a class that has no training sample
_QUERIES = 256  # whose distances are held at once


def make_splits(
    truth: np.ndarray, group: np.ndarray, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    splits = grouped_splits(truth, group, folds, seed)
    # Shuffled, so that ties favour no class, and dealt, so that the limit drops no class.
    return [(train[dealt(truth[train], MAX_NEIGHBOURS, seed)], test) for train, test in splits]


def as_classifier(feature: Candidate) -> TextureClassifier | None:
    """A new classifier, if the candidate is one and not a feature."""
    if isinstance(feature, TextureClassifier):
        return clone(feature)
    return TextureClassifier() if isinstance(feature, str) and feature.lower() == "classifier" else None


def fit_winner(feature: Candidate, pixels: list, labels: np.ndarray) -> BaseEstimator:
    return make_pipeline(*vector_pipeline(feature, len(pixels)), KNeighborsClassifier(1)).fit(pixels, labels)


class Trial(NamedTuple):
    """How one candidate fared."""

    predicted: np.ndarray  # when each sample was held out
    doubt: np.ndarray
    inner: list[float]  # each fold's error within its training samples alone
    model: TextureClassifier | None  # fitted on all the samples, if that cost little more


@one_blas_thread()
def cross_validate(
    feature: Candidate, pixels: list, truth: np.ndarray, group: np.ndarray, splits: list
) -> Trial:
    predicted, doubt, inner = np.zeros_like(truth), np.zeros(len(truth)), []
    if (model := as_classifier(feature)) is not None:
        for (_, test), (shares, error) in zip(
            splits, model._cross_fit(pixels, truth, group, splits), strict=True
        ):
            is_own = truth[test, None] == np.arange(shares.shape[1])
            other = np.where(is_own, 0, shares).max(axis=1)
            predicted[test], doubt[test] = shares.argmax(axis=1), other / (other + shares[is_own])
            inner.append(error)
        return Trial(predicted, doubt, inner, model)
    for (train, test), vectors in zip(splits, vectors_by_fold(feature, pixels, truth, splits), strict=True):
        known, taught = vectors[train], truth[train]
        predicted[test], doubt[test] = _judge(vectors[test], truth[test], known, taught)
        neighbours = nearest(None, known, groups=(group[train], group[train]))[1][:, 0]
        inner.append(balanced_error(taught[neighbours], taught))
    return Trial(predicted, doubt, inner, None)


def _judge(
    queries: np.ndarray, truth: np.ndarray, known: np.ndarray, taught: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The nearest sample's class, and own / (own + other) for distances to its own class and any other."""
    predicted, own, other = np.empty_like(truth), np.empty(len(truth)), np.empty(len(truth))
    for rows in spans(len(queries), _QUERIES):
        squares, is_own = squared_distances(queries[rows], known), truth[rows, None] == taught
        predicted[rows] = taught[squares.argmin(axis=1)]
        own[rows], other[rows] = (
            squares.min(axis=1, where=which, initial=_FAR) for which in (is_own, ~is_own)
        )
    own, other = np.sqrt(own) + 1e-12, np.sqrt(other) + 1e-12
    return predicted, own / (own + other)
