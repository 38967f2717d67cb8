"""Which feature suits my data? A cross-validated ranking that does not flatter."""

import html
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, QuantileTransformer

from ..compute import spans
from ..descriptors import METHODS
from ..features import FEATURE_PAIRS, SINGLE_FEATURES, parse
from ..histograms import TextureHistogram
from ..images import whole_number
from ..jobs import for_each
from ..uncertainty import rate_interval
from ..vectors import vector_pipeline
from .samples import gather

MODERN_FEATURES = (
    "LBP(8,1)/VAR(8,1)+LBP(16,2)/VAR(16,2)",
    "CLBP_S(8,1)/CLBP_M(8,1)/CLBP_C(8,1)",
    "LBP(8,1)+LBP(16,2)+LBP(24,3)",
    "LBP(8,1,u2)+LBP(8,2,u2)",
    "LBP(8,1,ri)",
    "LBP(8,1)",
)
FEATURES = ("embedding", *MODERN_FEATURES, *FEATURE_PAIRS, *SINGLE_FEATURES, *METHODS)
MAX_NEIGHBOURS = 5000  # training samples searched in a fold, so that time grows only in step with the data


class Comparison(pd.DataFrame):
    """The result of `compare_features`: ``feature``, ``error``, ``low`` and ``high`` in per cent, best first.

    Attributes
    ----------
    winner_error : (error, low, high)
        What to expect of the winner on new data. The first row is the luckiest of many, so here the
        winner is chosen again inside each fold, without that fold's test samples.
    classifier : Pipeline
        The winner, fitted on all samples. It takes arrays or paths.
    predictions : DataFrame
        For each sample: its image, box, label, group and fold, the winner's held-out ``predicted`` class,
        and ``doubt``, which is above 0.5 when another class is nearer than its own.
    confusion : DataFrame
        Counts by true class (rows) and predicted class.
    notes : list of str
        What was left out, and whether images were split by area.
    """

    _metadata: ClassVar = ["winner_error", "classifier", "predictions", "confusion", "notes"]

    def _summary(self) -> list[str]:
        error, low, high = self.winner_error
        expected = f"The winner's error, allowing for selection: {error:.1f}% ({low:.1f} to {high:.1f})."
        return [expected, *self.notes]

    def __repr__(self) -> str:
        return "\n".join([repr(self.round(1)), *self._summary()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._summary())
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.round(1).to_html()}{notes}</div>'


def compare_features(
    images: Any,
    labels: Any = None,
    groups: Any = None,
    *,
    features: Any = None,
    patch: int | None = None,
    folds: int = 5,
    seed: int = 0,
    progress: bool = True,
) -> Comparison:
    """Rank texture features by their cross-validated nearest-neighbour error on your images.

    Folds never split an image or a group, everything is fitted inside them, and exact duplicates are
    left out. A class with one image is split by area instead, with a warning.

    Parameters
    ----------
    images : folder with a subfolder for each class, or a stack, or a list of arrays or paths
    labels : one for each image, unless they come from the folders
    groups : one for each image, or a function of an image's path, optional
        Images of one specimen, site or session, which must stay on one side of a fold.
    features : list or dict, optional
        What `TextureHistogram` takes, "gmrf", "glcm", "psd", "embedding", or a transformer of images.
        A dict names them. By default, all named ones and several circular patterns.
    patch : int, optional
        Classify squares of this side in pixels, instead of whole images.
    folds : int
        Fewer are used if a class has fewer groups.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from texlib.datasets import gmrf
    >>> images = [gmrf(32, {offset: 0.45}, seed) for offset in [(0, 1), (1, 0)] for seed in range(6)]
    >>> result = compare_features(images, 6 * ["across"] + 6 * ["down"], features=["SCOV", "gmrf"])
    >>> result.feature[0], result.classifier.predict(images[:1]).tolist()
    ('gmrf', ['across'])
    """
    features = FEATURES if features is None else [features] if isinstance(features, str) else features
    if not isinstance(features, Mapping):
        features = {str(getattr(feature, "__name__", feature)): feature for feature in features}
    if not features:
        raise ValueError("features is empty")
    candidates = list(features.values())
    for feature in candidates:
        vector_pipeline(feature, 2)  # a misspelt name fails now, not after the images are read
    samples, pixels, notes = gather(images, labels, groups, patch, whole_number("folds", folds, 2))
    truth, classes = pd.factorize(samples.label, sort=True)
    group = samples.group.to_numpy()
    splits = _splits(truth, group, min(folds, samples.groupby("label").group.nunique().min()), seed)
    for note in notes:
        warnings.warn(note, stacklevel=2)

    jobs = [(feature, pixels, truth, group, splits) for feature in candidates]
    results = for_each(_cross_validate, jobs, "Comparing" if progress else None)
    predicted, doubt, inner = (np.array(part) for part in zip(*results, strict=True))
    fold = np.zeros(len(truth), int)
    for k, (_, test) in enumerate(splits):
        fold[test] = k

    def interval(guesses: np.ndarray) -> tuple[float, float, float]:
        return rate_interval(guesses != truth, group, independent=len(set(group)))

    table = pd.DataFrame([(name, *interval(row)) for name, row in zip(features, predicted, strict=True)])
    table = table.set_axis(["feature", "error", "low", "high"], axis=1).sort_values("error", kind="stable")
    best, result = table.index[0], Comparison(table.reset_index(drop=True))
    result.winner_error = interval(predicted[inner.argmin(axis=0)[fold], np.arange(len(truth))])
    result.classifier = make_pipeline(
        *vector_pipeline(candidates[best], len(pixels)), KNeighborsClassifier(1)
    )
    result.classifier.fit(pixels, samples.label.to_numpy())
    result.predictions = samples.assign(fold=fold, predicted=classes[predicted[best]], doubt=doubt[best])
    counts = pd.crosstab(result.predictions.label, result.predictions.predicted)
    result.confusion, result.notes = (
        counts.reindex(columns=counts.index.rename("predicted"), fill_value=0),
        notes,
    )
    return result


def _splits(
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


def _cross_validate(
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
