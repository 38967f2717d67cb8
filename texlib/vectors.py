"""One vector for each image from any feature, as scikit-learn transformers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, QuantileTransformer
from sklearn.utils.validation import check_is_fitted

from .compute import threaded
from .descriptors import METHODS, describe, feature_names, grey_range
from .embedding.estimator import TextureEmbedding
from .features import parse
from .histograms import TextureHistogram
from .images import as_collection, batches, load_batch, pair


class TextureDescriptor(TransformerMixin, BaseEstimator):
    """The mean over each image's windows of `describe`.

    ``fit`` finds one grey range for co-occurrence levels, so that all images are comparable.

    Parameters
    ----------
    method, window, step : as in `describe`
        The window shrinks to fit a smaller image.
    options : dict, optional
        Further options of `describe`.

    Examples
    --------
    >>> TextureDescriptor("glcm").fit_transform(np.random.default_rng(0).random((2, 64, 64))).shape
    (2, 5)
    """

    def __init__(self, method: str = "gmrf", window: Any = 32, step: Any = 16, options: Any = None) -> None:
        self.method = method
        self.window = window
        self.step = step
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the options."""
        self.options_ = dict(self.options or {})
        if self.method == "glcm" and self.options_.get("range") is None:
            self.options_["range"] = grey_range(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Shape (images, features); NaN for an image with no valid window."""
        check_is_fitted(self)
        images = as_collection(X)

        def means(part: slice) -> np.ndarray:
            stack = load_batch(images, part)
            window = np.minimum(pair("window", self.window), stack.pixels.shape[1:])
            windows = describe(stack._replace(single=False), self.method, window, self.step, **self.options_)
            return np.ma.masked_invalid(windows).mean(axis=(1, 2)).filled(np.nan)

        return np.concatenate(threaded(means, batches(images)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns."""
        return np.array(feature_names(self.method, **self.options_), object)


def vector_pipeline(feature: Any, samples: int) -> Pipeline:
    """From images to vectors that Euclidean distance can compare, to be fitted on ``samples`` images."""
    name = feature.lower() if isinstance(feature, str) else None
    if name == "embedding" or hasattr(feature, "transform"):
        return make_pipeline(TextureEmbedding() if name else clone(feature))
    if name in METHODS:
        ranks = QuantileTransformer(n_quantiles=min(samples, 100), random_state=0)
        return make_pipeline(TextureDescriptor(name), SimpleImputer(keep_empty_features=True), ranks)
    parse(feature)
    # The Hellinger distance is close to G, and unlike G does not depend on an image's size.
    return make_pipeline(TextureHistogram(feature), Normalizer("l1"), FunctionTransformer(np.sqrt))
