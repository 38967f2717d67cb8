"""One vector for each image from any feature, as scikit-learn transformers."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, QuantileTransformer

from ._core.arguments import choice, pair
from ._core.compute import threaded
from ._core.estimators import ImageTransformer
from ._core.images import ChannelAxis, Collection, batches, load_batch
from ._core.scale import require_fitted_scale
from ._core.types import Pair, Size
from .descriptors import METHODS, Options, describe, describe_part, feature_names, needs_range
from .descriptors.levels import scale_and_range
from .embedding.estimator import TextureEmbedding
from .histograms import TextureHistogram
from .histograms.features import Feature, parse

Candidate: TypeAlias = Feature | TransformerMixin  # also the name of a descriptor, or "embedding"
_QUANTILES = 100  # enough to turn a descriptor's features into ranks


class TextureDescriptor(ImageTransformer):
    """The mean over each image's windows of `describe`.

    The windows cover every pixel, and lie the same way from opposite corners. ``fit`` finds one grey range
    for co-occurrence levels, so that all images are comparable, and images on another grey scale are refused.
    An image with no valid window gives NaN.

    Parameters
    ----------
    method, window, step : as in `describe`
        The window shrinks to fit a smaller image.
    levels, range, offsets, average, model, segment : optional
        The options of `describe`, as parameters that a grid search can set. Another method's are refused.
    options : dict, optional
        Any further keywords of `describe`, such as ``min_valid``.
    channel_axis : int, None or "auto"
        As in `measure`. Each band then has its own columns, which are named after it.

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
        channel_axis: ChannelAxis = "auto",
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
        self.channel_axis = channel_axis

    def __setstate__(self, state: dict[str, object]) -> None:
        if (
            "channel_axis" not in state and "options_" in state
        ):  # fitted by 0.1.0, on a grid from the top left
            state = state | {"grey_scale_": None, "from_all_corners_": False}
        super().__setstate__(state)

    def _fit(self, images: Collection) -> None:
        method = choice("method", self.method, METHODS)
        given = {
            name: value for name in Options.__annotations__ if (value := getattr(self, name)) is not None
        }
        if twice := given.keys() & dict(self.options or {}):
            raise TypeError(f"{twice.pop()} is given both by itself and in options")
        self.options_: dict = given | dict(self.options or {})
        window = pair("window", self.window)
        describe(np.zeros(window), method, window, **self.options_)  # refuses options that have no effect
        self.grey_scale_, levels = scale_and_range(images, self.options_.get("range"))
        if needs_range(method, self.options_):
            self.options_["range"] = levels
        self.from_all_corners_ = True

    def _transform(self, images: Collection) -> np.ndarray:
        step = pair("step", self.step)

        def means(run: slice) -> np.ndarray:
            stack = load_batch(images, run)
            require_fitted_scale(self.grey_scale_, stack, images, run)
            shape, wanted = stack.pixels.shape[1:], pair("window", self.window)
            window = min(wanted[0], shape[0]), min(wanted[1], shape[1])
            sides = map(_ends, shape, window, step) if self.from_all_corners_ else [[slice(None)]] * 2
            grids = [
                describe_part(stack.crop(rows, columns), self.method, window, step, **self.options_)
                for rows, columns in itertools.product(*sides)
            ]
            return np.ma.masked_invalid(np.hstack(grids)).mean(axis=(1, 2)).filled(np.nan)

        return np.concatenate(threaded(means, batches(images)))

    def _names(self) -> list[str]:
        return feature_names(self.method, **self.options_)


def _ends(length: int, window: int, step: int) -> list[slice]:
    """Parts of a side that windows fill exactly. Unless it is one, half the windows start at each end."""
    if (length - window) % step == 0:
        return [slice(None)]
    windows = math.ceil((length - window) / step) + 1
    part = (math.ceil(windows / 2) - 1) * step + window
    return [slice(part), slice(length - part, length)]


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


def ignores_gain(feature: Candidate) -> bool:
    """Whether a feature may see images of different grey scales. A transformer checks that for itself."""
    first = vector_pipeline(feature, 1)[0]
    if isinstance(first, TextureHistogram):
        return all(axis.ignores_gain for axes in parse(first.feature) for axis in axes)
    return not isinstance(first, TextureDescriptor)
