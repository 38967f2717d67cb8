"""One vector for each image from any feature, as scikit-learn transformers."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, QuantileTransformer
from sklearn.utils.validation import check_is_fitted

from ._core.arguments import choice, pair
from ._core.compute import threaded
from ._core.estimators import ImageTransformer
from ._core.images import as_collection, batches, load_batch
from ._core.types import Images, Pair, Size
from .descriptors import METHODS, describe, feature_names, grey_range, option_names
from .embedding.estimator import TextureEmbedding
from .histograms import TextureHistogram
from .histograms.features import Feature, parse

Candidate: TypeAlias = Feature | TransformerMixin  # also the name of a descriptor, or "embedding"
_QUANTILES = 100  # enough to turn a descriptor's features into ranks


class TextureDescriptor(ImageTransformer):
    """The mean over each image's windows of `describe`.

    ``fit`` finds one grey range for co-occurrence levels, so that all images are comparable.

    Parameters
    ----------
    method, window, step : as in `describe`
        The window shrinks to fit a smaller image.
    levels, range, offsets, average, model, segment : optional
        The options of `describe`, as parameters that a grid search can set. Each method takes its own.
    options : dict, optional
        Any further keywords of `describe`, such as ``min_valid``.

    Examples
    --------
    >>> TextureDescriptor("glcm").fit_transform(np.random.default_rng(0).random((2, 64, 64))).shape
    (2, 5)
    """

    def __init__(
        self,
        method: str = "gmrf",
        window: Size = 32,
        step: Size = 16,
        options: Mapping[str, object] | None = None,
        *,
        levels: int | None = None,
        range: Sequence[float] | None = None,
        offsets: Sequence[Pair] | None = None,
        average: bool | None = None,
        model: str | None = None,
        segment: int | None = None,
    ) -> None:
        self.method = method
        self.window = window
        self.step = step
        self.options = options
        self.levels = levels
        self.range = range
        self.offsets = offsets
        self.average = average
        self.model = model
        self.segment = segment

    def fit(self, X: Images, y: object = None) -> Self:
        """Fix the options."""
        method = choice("method", self.method, METHODS)
        given = {name: getattr(self, name, None) for name in option_names(method)}
        self.options_: dict = {k: v for k, v in given.items() if v is not None} | dict(self.options or {})
        if method == "glcm" and self.options_.get("range") is None:
            self.options_["range"] = grey_range(X)
        return self

    def transform(self, X: Images) -> np.ndarray:
        """Shape (images, features); NaN for an image with no valid window."""
        check_is_fitted(self)
        images = as_collection(X)

        def means(part: slice) -> np.ndarray:
            stack = load_batch(images, part)
            window = tuple(np.minimum(pair("window", self.window), stack.pixels.shape[1:]))
            windows = describe(stack._replace(single=False), self.method, window, self.step, **self.options_)
            return np.ma.masked_invalid(windows).mean(axis=(1, 2)).filled(np.nan)

        return self._by_file(np.concatenate(threaded(means, batches(images))), X, images)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the columns."""
        check_is_fitted(self)
        return np.array(feature_names(self.method, **self.options_), object)


def vector_pipeline(feature: Candidate, samples: int) -> Pipeline:
    """From images to vectors that Euclidean distance can compare, to be fitted on ``samples`` images."""
    name = feature.lower() if isinstance(feature, str) else None
    if name == "embedding" or hasattr(feature, "transform"):
        return make_pipeline(TextureEmbedding() if name else clone(feature))
    if name in METHODS:
        ranks = QuantileTransformer(n_quantiles=min(samples, _QUANTILES), random_state=0)
        return make_pipeline(TextureDescriptor(name), SimpleImputer(keep_empty_features=True), ranks)
    parse(feature)
    # The Hellinger distance is close to G, and unlike G does not depend on an image's size.
    return make_pipeline(TextureHistogram(feature), Normalizer("l1"), FunctionTransformer(np.sqrt))
