"""Grouped cross-validation of one feature."""

import joblib
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from .._core.compute import one_blas_thread
from .._core.labels import balanced_error, dealt
from .._core.neighbours import nearest
from ..histograms import TextureHistogram
from ..vectors import Candidate, vector_pipeline
from .classifier import TextureClassifier
from .splits import grouped_splits

MAX_NEIGHBOURS = 5000  # training samples searched in a fold, so that time grows only in step with the data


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


def fit_winner(feature: Candidate, pixels: list, labels: np.ndarray, group: np.ndarray) -> BaseEstimator:
    if (model := as_classifier(feature)) is not None:
        return model.fit(pixels, labels, group)
    return make_pipeline(*vector_pipeline(feature, len(pixels)), KNeighborsClassifier(1)).fit(pixels, labels)


@one_blas_thread()
def cross_validate(
    feature: Candidate, pixels: list, truth: np.ndarray, group: np.ndarray, splits: list
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """Held-out predictions and doubts, and each fold's error within its training samples alone."""
    predicted, doubt, inner, state = np.zeros_like(truth), np.zeros(len(truth)), [], None
    for train, test in splits:
        if (model := as_classifier(feature)) is not None:
            model.fit([pixels[k] for k in train], truth[train], group[train])
            shares = np.zeros((len(test), truth.max() + 1))
            shares[:, model.classes_] = model.predict_proba([pixels[k] for k in test])
            is_own = truth[test, None] == np.arange(shares.shape[1])
            other = np.where(is_own, 0, shares).max(axis=1)
            predicted[test], doubt[test] = shares.argmax(axis=1), other / (other + shares[is_own])
            inner.append(model.held_out_error_)
            continue
        steps = vector_pipeline(feature, len(train))
        first = steps[0].fit([pixels[k] for k in train], truth[train])
        learnt = joblib.hash(first.cuts_) if isinstance(first, TextureHistogram) else object()
        if learnt != state:  # codes such as LBP learn nothing, so one pass serves all folds
            state, raw = learnt, first.transform(pixels)
        vectors = np.asarray(steps[1:].fit(raw[train]).transform(raw) if len(steps) > 1 else raw, float)
        known, taught = vectors[train], truth[train]
        predicted[test] = taught[nearest(vectors[test], known)[1][:, 0]]
        doubt[test] = _doubt(vectors[test], truth[test], known, taught)
        neighbours = nearest(None, known, groups=(group[train], group[train]))[1][:, 0]
        inner.append(balanced_error(taught[neighbours], taught))
    return predicted, doubt, inner


def _doubt(queries: np.ndarray, truth: np.ndarray, known: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """own / (own + other), for the distances to the nearest sample of its own class and of any other."""
    other, own = nearest(queries, known, groups=(truth, taught))[0][:, 0], np.empty(len(queries))
    for label in np.unique(truth):
        own[truth == label] = nearest(queries[truth == label], known[taught == label])[0][:, 0]
    own, other = (np.sqrt(np.minimum(squares, 1e300)) + 1e-12 for squares in (own, other))
    return own / (own + other)
