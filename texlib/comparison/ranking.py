"""Which feature suits my data? A cross-validated ranking that does not flatter."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import pandas as pd

from .._core.arguments import is_path, whole_number
from .._core.compute import one_blas_thread
from .._core.files.tables import TextTable
from .._core.images import as_collection
from .._core.jobs import for_each
from .._core.types import Images
from ..features.pipeline import Candidate, ignores_gain
from ..histograms.features import FEATURE_PAIRS, SINGLE_FEATURES
from .folds import as_classifier, cross_validate, fit_winner, make_splits
from .result import Comparison
from .samples import Groups, Labels, gather, in_colour
from .uncertainty import rate_interval

MODERN_FEATURES = (
    "LBP(8,1)/VAR(8,1)+LBP(16,2)/VAR(16,2)",
    "CLBP_S(8,1)/CLBP_M(8,1)/CLBP_C(8,1)",
    "LBP(8,1)+LBP(16,2)+LBP(24,3)",
    "LBP(8,1,u2)+LBP(8,2,u2)",
    "LBP(8,1,ri)",
    "LBP(8,1)",
)
FEATURES = (
    "classifier",
    "embedding",
    *MODERN_FEATURES,
    *FEATURE_PAIRS,
    *SINGLE_FEATURES,
    "gmrf",
    "glcm",
    "psd",
)


@one_blas_thread()
def compare_features(
    images: Images,
    labels: Labels | None = None,
    groups: Groups | None = None,
    *,
    features: Iterable[Candidate] | Mapping[str, Candidate] | None = None,
    patch: int | None = None,
    folds: int = 5,
    seed: int = 0,
    progress: bool = True,
) -> Comparison:
    """Rank texture features by their cross-validated nearest-neighbour error, beside `TextureClassifier`.

    Folds never split an image, a group or a set of copies, and all that is learnt, but for the classifier's
    unit of brightness, is fitted inside them. Errors weigh the classes equally.
    If most classes have one image, each is split by area; otherwise such a class is
    left out. Each of these steps is reported in a warning and in the result.

    Parameters
    ----------
    images : folder with a subfolder for each class, or a stack, or a list of arrays or paths
    labels : one for each image, unless they come from the folders
    groups : one for each image, or a function of an image's path, optional
        Images of one specimen, site or session, which must stay on one side of a fold.
    features : list or dict, optional
        What `TextureHistogram` takes, a method of `describe`, "embedding", or a transformer of images.
        These see grey. "classifier", or a `TextureClassifier`, decides for itself, and sees colour.
        A dict names them. By default, nearly all named ones and several circular patterns.
    patch : int, optional
        Classify squares of this side in pixels, instead of whole images.
    folds : int
        Fewer are used if no class has as many groups.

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
    # A misspelt name fails here, not after the images are read.
    needs_scale = not all([not as_classifier(feature) and ignores_gain(feature) for feature in candidates])  # noqa: C419
    images = images if is_path(images) else as_collection(images)
    samples, pixels, notes = gather(
        images, labels, groups, patch, whole_number("folds", folds, 2), needs_scale
    )
    truth, classes = pd.factorize(samples.label, sort=True)
    group = samples.group.to_numpy()
    groups_a_class = samples.groupby("label").group.nunique()
    splits = make_splits(truth, group, min(folds, groups_a_class.max()), seed)
    for note in notes:
        warnings.warn(note, stacklevel=3)  # past the decorator

    originals = cache(lambda: in_colour(images, samples))
    seen = [originals() if as_classifier(feature) else pixels for feature in candidates]
    jobs = [(feature, own, truth, group, splits) for feature, own in zip(candidates, seen, strict=True)]
    *results, models = zip(*for_each(cross_validate, jobs, "Comparing" if progress else None), strict=True)
    predicted, doubt, inner = map(np.array, results)
    fold = np.zeros(len(truth), int)
    for k, (_, test) in enumerate(splits):
        fold[test] = k

    def interval(guesses: np.ndarray) -> tuple[float, float, float]:
        return rate_interval(guesses != truth, group, truth, len(classes) ** 2 / (1 / groups_a_class).sum())

    table = pd.DataFrame([(name, *interval(row)) for name, row in zip(features, predicted, strict=True)])
    table = table.set_axis(["feature", "error", "low", "high"], axis=1).sort_values("error", kind="stable")
    best, result = table.index[0], Comparison(table.reset_index(drop=True))
    result.chance = 100 - 100 / len(classes)
    result.winner_error = interval(predicted[inner.argmin(axis=0)[fold], np.arange(len(truth))])
    if (model := models[best]) is not None:
        model.classes_ = np.array(classes.tolist())  # it was fitted on their numbers
    result.classifier = model or fit_winner(candidates[best], seen[best], samples.label.to_numpy())
    result.predictions = TextTable(samples).assign(
        fold=fold, predicted=classes[predicted[best]], doubt=doubt[best]
    )
    counts = TextTable(pd.crosstab(result.predictions.label, result.predictions.predicted))
    result.confusion, result.notes = (
        counts.reindex(columns=counts.index.rename("predicted"), fill_value=0),
        notes,
    )
    return result
