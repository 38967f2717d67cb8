"""Grouped cross-validation of one feature."""

from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedGroupKFold

from ..compute import one_blas_thread, spans
from ..histograms import TextureHistogram
from ..vectors import vector_pipeline

MAX_NEIGHBOURS = 5000  # training samples searched in a fold, so that time grows only in step with the data


def make_splits(
    truth: np.ndarray, group: np.ndarray, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    rng, splits = np.random.default_rng(seed), []
    for train, test in StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(
        truth, truth, group
    ):
        # Shuffled, so that ties favour no class; then dealt class by class, so that a limit drops no class.
        train = rng.permutation(train)
        turn = pd.Series(truth[train]).groupby(truth[train]).cumcount()
        splits.append((train[np.argsort(turn.to_numpy(), kind="stable")[:MAX_NEIGHBOURS]], test))
    return splits


@one_blas_thread()
def cross_validate(
    feature: Any, pixels: list, truth: np.ndarray, group: np.ndarray, splits: list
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
        predicted[test], doubt[test] = _nearest(vectors, test, train, truth, group)
        inner.append(float(np.mean(_nearest(vectors, train, train, truth, group)[0] != truth[train])))
    return predicted, doubt, inner


def _nearest(
    vectors: np.ndarray, queries: np.ndarray, known: np.ndarray, truth: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The class of each query's nearest known sample from another group, and its doubt."""
    predicted, doubt, others = np.zeros_like(queries), np.zeros(len(queries)), vectors[known]
    for part in spans(len(queries), 512):
        chosen = queries[part]
        squares = euclidean_distances(vectors[chosen], others, squared=True)
        squares[group[chosen, None] == group[known]] = np.inf
        predicted[part] = truth[known][squares.argmin(axis=1)]
        same = truth[chosen, None] == truth[known]
        own, other = (
            np.sqrt(squares.min(axis=1, where=side, initial=1e300)) + 1e-12 for side in (same, ~same)
        )
        doubt[part] = own / (own + other)
    return predicted, doubt
