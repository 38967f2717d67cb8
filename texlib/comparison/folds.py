"""Grouped cross-validation of one candidate, whose images are measured once for all the folds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from .._core.compute import one_blas_thread, spans
from .._core.labels import balanced_error, stratified_sample
from .._core.pictures import collect
from ..classification.classifier import TextureClassifier, fit_to_all
from ..classification.training import Training
from ..features.pipeline import Candidate, vector_pipeline
from ..learning.neighbours import nearest, nearest_of_each, squared_distances
from ..learning.splits import grouped_splits
from .measuring import Splits, vectors_by_fold

MAX_NEIGHBOURS = 5000  # training samples searched in a fold, so that time grows only in step with the data
_QUERIES = 256  # whose distances are held at once


def make_splits(truth: np.ndarray, group: np.ndarray, folds: int, seed: int) -> Splits:
    splits = grouped_splits(truth, group, folds, seed)
    # Shuffled, so that ties favour no class, and stratified, so that the limit drops no class.
    return [(train[stratified_sample(truth[train], MAX_NEIGHBOURS, seed)], test) for train, test in splits]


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
    doubt: np.ndarray  # own / (own + other), for its distances from its own class and from the nearest other
    inner: list[float]  # each fold's error within its training samples alone
    model: TextureClassifier | None  # fitted on all the samples, if that cost little more


class Fold(NamedTuple):
    predicted: np.ndarray
    distances: np.ndarray  # (test samples, classes)
    inner: float


@one_blas_thread()
def cross_validate(
    feature: Candidate, pixels: list, truth: np.ndarray, group: np.ndarray, splits: Splits
) -> Trial:
    if (model := as_classifier(feature)) is None:
        folds = _by_nearest_neighbour(vectors_by_fold(feature, pixels, truth, splits), truth, group, splits)
    else:
        images, parts = collect(pixels, model.channel_axis), [train for train, _ in splits]
        training = Training(images, truth, group, model.channel_axis, parts)
        folds = _by_classifier(training, model.rotation_invariant, splits)
        fit_to_all(model, training, np.arange(training.classes))
    predicted, doubt, inner = np.zeros_like(truth), np.zeros(len(truth)), []
    for (_, test), fold in zip(splits, folds, strict=True):
        is_own = truth[test, None] == np.arange(fold.distances.shape[1])
        own, other = fold.distances[is_own], np.where(is_own, np.inf, fold.distances).min(axis=1)
        predicted[test], doubt[test] = fold.predicted, own / (own + other)
        inner.append(fold.inner)
    return Trial(predicted, doubt, inner, model)


def _by_classifier(training: Training, rotation_invariant: bool, splits: Splits) -> Iterator[Fold]:
    for train, test in splits:
        model, error = training.image_model(train, rotation_invariant)
        probabilities = training.probabilities(model, test).astype(float)
        yield Fold(probabilities.argmax(axis=1), 1 / np.maximum(probabilities, 1e-30), error)


def _by_nearest_neighbour(
    by_fold: Iterator[np.ndarray], truth: np.ndarray, group: np.ndarray, splits: Splits
) -> Iterator[Fold]:
    for (train, test), vectors in zip(splits, by_fold, strict=True):
        order = np.argsort(truth[train], kind="stable")
        known, (present, starts) = vectors[train[order]], np.unique(truth[train[order]], return_index=True)
        squares, ranks = np.full((2, len(test), truth.max() + 1), np.finfo(np.float32).max, float)
        for rows in spans(len(test), _QUERIES):
            between = squared_distances(vectors[test[rows]], known).astype(float)
            squares[rows, present], places = nearest_of_each(between, np.append(starts, len(known)))
            ranks[rows, present] = order[places]
        neighbours = nearest(None, vectors[train], groups=(group[train], group[train]))[1][:, 0]
        predicted = np.lexsort((ranks, squares))[:, 0]  # of equally near samples, the earlier wins
        yield Fold(
            predicted, np.sqrt(squares) + 1e-12, balanced_error(truth[train][neighbours], truth[train])
        )
