"""From images to vectors that Euclidean distance can compare, with any feature."""

from typing import TypeAlias

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, QuantileTransformer

from ..descriptors import METHODS
from ..embedding.estimator import TextureEmbedding
from ..histograms import TextureHistogram
from ..histograms.features import Feature, parse
from .lookup import kind_of
from .transformer import TextureDescriptor

Candidate: TypeAlias = Feature | TransformerMixin
_QUANTILES = 100  # enough to turn a descriptor's features into ranks


def vector_pipeline(feature: Candidate, samples: int) -> Pipeline:
    """To be fitted on ``samples`` images."""
    if hasattr(feature, "transform"):
        return make_pipeline(clone(feature))
    if (name := kind_of(feature)) == "embedding":
        return make_pipeline(TextureEmbedding())
    if name in METHODS:
        ranks = QuantileTransformer(n_quantiles=min(samples, _QUANTILES), random_state=0)
        return make_pipeline(TextureDescriptor(name), SimpleImputer(keep_empty_features=True), ranks)
    parse(feature)
    # The Hellinger distance is close to G, and unlike G does not depend on an image's size.
    return make_pipeline(TextureHistogram(feature), Normalizer("l1"), FunctionTransformer(np.sqrt))


def ignores_gain(feature: Candidate) -> bool:
    """Whether a feature may see images of different grey scales. A transformer checks that for itself."""
    first = vector_pipeline(feature, 1)[0]
    if isinstance(first, TextureHistogram):
        return all(axis.ignores_gain for axes in parse(first.feature) for axis in axes)
    return not isinstance(first, TextureDescriptor)
