"""Grouped cross-validation of one feature."""

import warnings

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from .._core.compute import one_blas_thread
from .._core.neighbours import nearest
from ..histograms import TextureHistogram
from ..vectors import Candidate, vector_pipeline

MAX_NEIGHBOURS = 5000  # training samples searched in a fold, so that time grows only in step with the data


def make_splits(
    truth: np.ndarray, group: np.ndarray, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    rng, splits = np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a small class misses some folds
        parts = list(StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(truth, truth, group))
    for train, test in (part for part in parts if len(part[0]) and len(part[1])):
        # Shuffled, so that ties favour no class; then dealt class by class, so that a limit drops no class.
        train = rng.permutation(train)
        turn = pd.Series(truth[train]).groupby(truth[train]).cumcount()
        splits.append((train[np.argsort(turn.to_numpy(), kind="stable")[:MAX_NEIGHBOURS]], test))
    return splits


@one_blas_thread()
def cross_validate(
    feature: Candidate, pixels: list, truth: np.ndarray, group: np.ndarray, splits: list
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """Held-out predictions and doubts, and each fold's error within its training samples alone."""
    predicted, doubt, inner, state = np.zeros_like(truth), np.zeros(len(truth)), [], None
    for train, test in splits:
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
        inner.append(float(pd.Series(taught[neighbours] != taught).groupby(taught).mean().mean()))
    return predicted, doubt, inner


def _doubt(queries: np.ndarray, truth: np.ndarray, known: np.ndarray, taught: np.ndarray) -> np.ndarray:
    """own / (own + other), for the distances to the nearest sample of its own class and of any other."""
    other, own = nearest(queries, known, groups=(truth, taught))[0][:, 0], np.empty(len(queries))
    for label in np.unique(truth):
        own[truth == label] = nearest(queries[truth == label], known[taught == label])[0][:, 0]
    own, other = (np.sqrt(np.minimum(squares, 1e300)) + 1e-12 for squares in (own, other))
    return own / (own + other)
