"""What the scikit-learn transformers of images share."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .arguments import is_path
from .files.source import RGB, BandNames, titles
from .images import (
    ChannelAxis,
    Collection,
    as_bands,
    as_collection,
    band_order,
    image_name,
    images_with_bands,
)
from .types import Images


class ImageTransformer(TransformerMixin, BaseEstimator):
    """Gives a row for each image. With ``set_output(transform="pandas")``, files name their rows.

    With a ``channel_axis``, each band has a copy of the transformer, in ``bands_``, and rows are joined.
    """

    channel_axis: ChannelAxis
    band_names_: BandNames = ()

    def _fit(self, images: Collection) -> None:
        raise NotImplementedError

    def _transform(self, images: Collection) -> np.ndarray:
        raise NotImplementedError

    def _names(self) -> list[str]:
        raise NotImplementedError

    def fit(self, X: Images, y: object = None) -> Self:
        """Learn from a stack, a folder, or a list of arrays or paths of any sizes. Labels are ignored."""
        if self.channel_axis is None or self.channel_axis == "auto":
            self._fit(as_collection(X, self.channel_axis))
        else:
            each = clone(self).set_params(channel_axis=None).set_output(transform="default")
            _, bands, self.band_names_ = _by_band(X, self.channel_axis)
            self.bands_ = [clone(each).fit(band) for band in bands]
        return self

    def transform(self, X: Images) -> np.ndarray:
        """A row for each image."""
        check_is_fitted(self)
        if self.channel_axis is None or self.channel_axis == "auto":
            images = as_collection(X, self.channel_axis)
            return self._by_file(self._transform(images), X, images)
        images, bands, _ = _by_band(X, self.channel_axis, self.band_names_)
        if len(bands) != len(self.bands_):
            raise ValueError(f"the images have {len(bands)} bands, but fitting was on {len(self.bands_)}")
        return self._by_file(
            np.hstack([each.transform(band) for each, band in zip(self.bands_, bands, strict=True)]),
            X,
            images,
        )

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the columns."""
        check_is_fitted(self)
        if self.channel_axis in (None, "auto"):
            return np.array(self._names(), object)
        named = ["" if name in RGB else name for name in self.band_names_] or [""] * len(self.bands_)
        bands = zip(titles(named, range(len(named))), self.bands_, strict=True)
        return np.array([f"{band}_{name}" for band, each in bands for name in each._names()], object)

    def __setstate__(self, state: dict[str, object]) -> None:
        """Open a saved estimator, giving parameters that are newer than it their defaults."""
        super().__setstate__(type(self)().get_params() | state)

    def _by_file(self, rows: np.ndarray, given: Images, images: Collection) -> np.ndarray:
        """scikit-learn then names the columns. It also keeps the index of a Series that was given."""
        wanted = (
            getattr(self, "_sklearn_output_config", {}).get("transform") or get_config()["transform_output"]
        )
        if wanted != "pandas" or isinstance(given, pd.Series) or not all(map(is_path, images)):
            return rows
        return pd.DataFrame(rows, pd.Index([str(path) for path in images], name="file"))


def _by_band(
    given: Images, channel_axis: int, wanted: BandNames = ()
) -> tuple[Collection, list[list[np.ndarray]], BandNames]:
    """The images, for each band a list with that band of every image, and the bands' names."""
    images, axis = images_with_bands(given, channel_axis)
    loaded = [as_bands(image, axis) for image in images]
    wanted, count = wanted or next((names for _, names in loaded if any(names)), ()), len(loaded[0][0])
    ordered = []
    for place, (bands, names) in enumerate(loaded):
        if len(bands) != count:
            raise ValueError(f"{image_name(images, place)} has {len(bands)} bands, and the first {count}")
        ordered.append(bands[band_order(names, wanted, image_name(images, place))])
    return images, [list(same) for same in zip(*ordered, strict=True)], wanted
