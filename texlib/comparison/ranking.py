"""Which feature suits my data? A cross-validated ranking that does not flatter."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from .._core.arguments import whole_number
from .._core.files.tables import TextTable
from .._core.jobs import for_each
from .._core.types import Images
from ..descriptors import METHODS
from ..histograms.features import FEATURE_PAIRS, SINGLE_FEATURES
from ..vectors import Candidate, vector_pipeline
from .folds import cross_validate, make_splits
from .result import Comparison
from .samples import gather
from .uncertainty import rate_interval

MODERN_FEATURES = (
    "LBP(8,1)/VAR(8,1)+LBP(16,2)/VAR(16,2)",
    "CLBP_S(8,1)/CLBP_M(8,1)/CLBP_C(8,1)",
    "LBP(8,1)+LBP(16,2)+LBP(24,3)",
    "LBP(8,1,u2)+LBP(8,2,u2)",
    "LBP(8,1,ri)",
    "LBP(8,1)",
)
FEATURES = ("embedding", *MODERN_FEATURES, *FEATURE_PAIRS, *SINGLE_FEATURES, *METHODS)


def compare_features(
    images: Images,
    labels: Iterable[Hashable] | None = None,
    groups: Iterable[Hashable] | Callable | None = None,
    *,
    features: Iterable[Candidate] | Mapping[str, Candidate] | None = None,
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
    splits = make_splits(truth, group, min(folds, samples.groupby("label").group.nunique().min()), seed)
    for note in notes:
        warnings.warn(note, stacklevel=2)

    jobs = [(feature, pixels, truth, group, splits) for feature in candidates]
    results = for_each(cross_validate, jobs, "Comparing" if progress else None)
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
    result.predictions = TextTable(samples).assign(
        fold=fold, predicted=classes[predicted[best]], doubt=doubt[best]
    )
    counts = TextTable(pd.crosstab(result.predictions.label, result.predictions.predicted))
    result.confusion, result.notes = (
        counts.reindex(columns=counts.index.rename("predicted"), fill_value=0),
        notes,
    )
    return result
