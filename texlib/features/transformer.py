"""One vector for each image from any feature of windows, as a scikit-learn transformer."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._core.arguments import pair
from .._core.compute import threaded
from .._core.estimators import ImageTransformer
from .._core.grey_scale import GreyScale, require_fitted_scale
from .._core.images import ChannelAxis, Collection, batches, load_batch
from .._core.types import Pair, Size
from ..descriptors.levels import scale_and_range
from ..histograms.features import Bins, Feature
from .lookup import Options, checked, descriptor_for, has_levels, learnt
from .windows import checked_names, describe_part


class TextureDescriptor(ImageTransformer):
    """The mean over each image's windows of `describe`.

    The windows cover every pixel, and lie the same way from opposite corners. ``fit`` finds one grey range
    for co-occurrence levels, so that all images are comparable, and images on another grey scale are refused.
    An image with no valid window gives NaN.

    Parameters
    ----------
    feature, window, step : as in `describe`
        The window shrinks to fit a smaller image.
    levels, range, offsets, average, model, segment, bins : optional
        The options of `describe`, as parameters that a grid search can set. Another feature's are refused.
    method : optional
        Another word for ``feature``.
    options : dict, optional
        Any further keywords of `describe`, such as ``min_valid``.
    channel_axis : int, None or "auto"
        As in `measure`. Each band then has its own columns, which are named after it.

    Examples
    --------
    >>> TextureDescriptor("glcm").fit_transform(np.random.default_rng(0).random((2, 64, 64))).shape
    (2, 5)
    """

    options_: dict[str, Any]
    grey_scale_: GreyScale | None

    def __init__(
        self,
        feature: Feature = "gmrf",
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
        bins: Bins = None,
        method: Feature | None = None,
        channel_axis: ChannelAxis = "auto",
    ) -> None:
        self.feature = feature
        self.window = window
        self.step = step
        self.options = options
        self.levels = levels
        self.range = range
        self.offsets = offsets
        self.average = average
        self.model = model
        self.segment = segment
        self.bins = bins
        self.method = method
        self.channel_axis = channel_axis

    def set_params(self, **params: Any) -> Self:
        """Setting either word for the feature replaces what the other said."""
        blank = {"feature": "gmrf", "method": None} if params.keys() & {"feature", "method"} else {}
        super().set_params(**blank | params)
        return self

    def _fit(self, images: Collection) -> None:
        if self.method is not None and self.feature != "gmrf":
            raise TypeError("method is another word for feature; give only one")
        given = {
            name: value for name in Options.__annotations__ if (value := getattr(self, name)) is not None
        }
        if twice := given.keys() & dict(self.options or {}):
            raise TypeError(f"{twice.pop()} is given both by itself and in options")
        given |= dict(self.options or {})
        min_valid, given = given.pop("min_valid", 0.5), checked(self._feature, given)
        checked_names(self._feature, given, pair("window", self.window), min_valid)
        self.grey_scale_, levels = scale_and_range(images, given.get("range"))
        self.options_ = learnt(self._feature, given, lambda: images) | {"min_valid": min_valid}
        if has_levels(self._feature):
            self.options_.setdefault("range", levels)
        self.from_all_corners_ = True

    @property
    def _feature(self) -> Feature:
        return self.feature if self.method is None else self.method

    @property
    def _fitted(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.options_.items() if name != "min_valid" and value is not None
        }

    def _transform(self, images: Collection) -> np.ndarray:
        step, min_valid = pair("step", self.step), self.options_.get("min_valid", 0.5)

        def means(run: slice) -> np.ndarray:
            stack = load_batch(images, run)
            require_fitted_scale(self.grey_scale_, stack, images, run)
            shape, wanted = stack.pixels.shape[1:], pair("window", self.window)
            window = min(wanted[0], shape[0]), min(wanted[1], shape[1])
            sides = map(_ends, shape, window, step) if self.from_all_corners_ else [[slice(None)]] * 2
            grids = [
                describe_part(
                    stack.window((rows, columns)), self._feature, window, step, min_valid, self._fitted
                )
                for rows, columns in itertools.product(*sides)
            ]
            return np.ma.masked_invalid(np.hstack(grids)).mean(axis=(1, 2)).filled(np.nan)

        return np.concatenate(threaded(means, batches(images)))

    def _names(self) -> list[str]:
        return list(descriptor_for(self._feature, self._fitted).names)


def _ends(length: int, window: int, step: int) -> list[slice]:
    """Parts of a side that windows fill exactly. Unless it is one, half the windows start at each end."""
    if (length - window) % step == 0:
        return [slice(None)]
    windows = math.ceil((length - window) / step) + 1
    part = (math.ceil(windows / 2) - 1) * step + window
    return [slice(part), slice(length - part, length)]
