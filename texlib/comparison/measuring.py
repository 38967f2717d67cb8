"""Every sample's vector in each fold. Images are measured once, and only what is learnt is done again."""

import math
from collections.abc import Iterator

import joblib
import numpy as np

from .._core.compute import spans
from .._core.images import as_collection, shape_of
from .._core.labels import stratified_sample
from ..embedding.counts import roots
from ..embedding.estimator import TextureEmbedding, count_quadrants, sample
from ..embedding.projection import fit_projection
from ..features.pipeline import Candidate, vector_pipeline
from ..features.transformer import TextureDescriptor
from ..histograms import TextureHistogram, none_empty
from ..histograms.by_fold import counts_by_fold, cuts_by_fold
from ..histograms.cuts import FIT_PIXELS
from ..histograms.features import histogram_size, parse
from ..learning.whitening import unit

Splits = list[tuple[np.ndarray, np.ndarray]]  # the places to train on and to test

_LEAST_IMAGES = 40  # that cuts are fitted on
_VALUES_A_FOLD = 1 << 15  # kept of those, if they are only a sample
_COUNTS_HELD = 1 << 26  # beyond this many, folds are counted a few at a time


def vectors_by_fold(
    feature: Candidate, pixels: list, truth: np.ndarray, splits: Splits
) -> Iterator[np.ndarray]:
    """The vectors of all the samples, as `vector_pipeline` gives them after fitting on each training part."""
    first = vector_pipeline(feature, 1)[0]
    is_named = not hasattr(feature, "transform")
    if is_named and isinstance(first, TextureEmbedding):
        quadrants = count_quadrants(as_collection(pixels), range(len(pixels)))
        wholes = roots(quadrants.sum(axis=1), False, False)
        for chosen in (train[sample(len(train))] for train, _ in splits):
            yield unit(fit_projection(wholes[chosen], roots(quadrants[chosen], False, False))(wholes))
    elif is_named and isinstance(first, TextureHistogram):
        for counts in _histograms(first, pixels, truth, splits):
            yield np.sqrt(np.divide(counts, counts.sum(axis=1, keepdims=True), dtype=np.float32))
    else:
        state = None
        for train, _ in splits:
            steps = vector_pipeline(feature, len(train))
            first = steps[0].fit([pixels[k] for k in train], truth[train])
            learnt = joblib.hash(first.options_) if isinstance(first, TextureDescriptor) else object()
            if learnt != state:  # at most a grey range, and usually nothing
                state, raw = learnt, first.transform(pixels)
            # Unlike those above, these are no unit vectors, so their distances need double precision.
            yield np.asarray(steps[1:].fit(raw[train]).transform(raw) if len(steps) > 1 else raw, float)


def _histograms(
    model: TextureHistogram, pixels: list, truth: np.ndarray, splits: Splits
) -> Iterator[np.ndarray]:
    histograms, images = parse(model.feature), as_collection(pixels)
    wanted = max(FIT_PIXELS // math.prod(shape_of(pixels[0])), _LEAST_IMAGES, 2 * (truth.max() + 1))
    samples = (test[np.sort(stratified_sample(truth[test], -(-wanted // len(splits))))] for _, test in splits)
    parts = [as_collection([pixels[k] for k in some]) for some in samples]
    is_all = sum(map(len, parts)) == len(pixels)
    cuts = cuts_by_fold(parts, histograms, FIT_PIXELS if is_all else _VALUES_A_FOLD)
    for some in spans(len(cuts), _COUNTS_HELD // (len(pixels) * sum(map(histogram_size, cuts[0])))):
        yield from (
            none_empty(each, images, model.feature) for each in counts_by_fold(images, histograms, cuts[some])
        )
