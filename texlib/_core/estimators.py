"""What the scikit-learn transformers of images share."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .arguments import is_path
from .files.source import RGB, BandNames, titles
from .images import (
    ChannelAxis,
    Collection,
    as_bands,
    as_collection,
    band_order,
    has_bands,
    image_name,
    images_with_bands,
)
from .saving import Saved
from .types import Images


class _Rows(TransformerMixin, Saved):
    """scikit-learn wraps these two. For pandas output it names the columns, and keeps a Series's index."""

    def transform(self, X: Images) -> np.ndarray:
        return self._rows(X, fit=False)

    def fit_transform(self, X: Images, y: object = None) -> np.ndarray:
        return self._rows(X, fit=True)

    def _rows(self, given: Images, fit: bool) -> np.ndarray:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        raise NotImplementedError


class ImageTransformer(_Rows):
    """Gives a row for each image. With ``set_output(transform="pandas")``, files name their rows.

    With a ``channel_axis``, each band has a copy of the transformer, in ``bands_``, and rows are joined.
    """

    channel_axis: ChannelAxis
    band_names_: BandNames = ()

    def _fit(self, images: Collection) -> object:
        raise NotImplementedError

    def _transform(self, images: Collection) -> np.ndarray:
        raise NotImplementedError

    def _names(self) -> list[str]:
        raise NotImplementedError

    def _fit_transform(self, images: Collection) -> np.ndarray:
        self._fit(images)
        return self._transform(images)

    def _check_bands(self) -> None:
        """Refuse any parameter that would have no effect on separate bands."""

    def fit(self, X: Images, y: object = None) -> Self:
        """Learn from a stack, a folder, or a list of arrays or paths of any sizes. Labels are ignored."""
        if has_bands(self.channel_axis):
            self._check_bands()
            each = clone(self).set_params(channel_axis=None).set_output(transform="default")
            bands, self.band_names_ = _by_band(X, self.channel_axis)
            self.bands_ = [clone(each).fit(band) for band in bands]
        else:
            self._fit(as_collection(X, self.channel_axis))
        return self

    def transform(self, X: Images) -> np.ndarray:
        """A row for each image."""
        check_is_fitted(self)
        return super().transform(_by_file(X))

    def fit_transform(self, X: Images, y: object = None) -> np.ndarray:
        """`fit`, and a row for each image."""
        return super().fit_transform(_by_file(X))

    def _rows(self, given: Images, fit: bool) -> np.ndarray:
        if not has_bands(self.channel_axis):
            return (self._fit_transform if fit else self._transform)(as_collection(given, self.channel_axis))
        bands, _ = _by_band(given, self.channel_axis, (self.fit(given) if fit else self).band_names_)
        if len(bands) != len(self.bands_):
            raise ValueError(f"the images have {len(bands)} bands, but fitting was on {len(self.bands_)}")
        return np.hstack([each.transform(band) for each, band in zip(self.bands_, bands, strict=True)])

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the columns."""
        check_is_fitted(self)
        if not has_bands(self.channel_axis):
            return np.array(self._names(), object)
        named = ["" if name in RGB else name for name in self.band_names_] or [""] * len(self.bands_)
        bands = zip(titles(named, range(len(named))), self.bands_, strict=True)
        return np.array([f"{band}_{name}" for band, each in bands for name in each._names()], object)


def _by_file(given: Images) -> Images:
    """Files as a Series that they index. Anything else stays as it is."""
    if (hasattr(given, "dtype") and given.dtype.kind in "buif") or isinstance(given, pd.Series):
        return given
    images = as_collection(given)
    return (
        pd.Series(images, pd.Index(list(map(str, images)), name="file"))
        if all(map(is_path, images))
        else images
    )


def _by_band(
    given: Images, channel_axis: int, wanted: BandNames = ()
) -> tuple[list[list[np.ndarray]], BandNames]:
    """For each band a list with that band of every image, and the bands' names."""
    images, axis = images_with_bands(given, channel_axis)
    loaded = [as_bands(image, axis) for image in images]
    wanted, count = wanted or next((names for _, names in loaded if any(names)), ()), len(loaded[0][0])
    ordered = []
    for place, (bands, names) in enumerate(loaded):
        if len(bands) != count:
            raise ValueError(f"{image_name(images, place)} has {len(bands)} bands, and the first {count}")
        ordered.append(bands[band_order(names, wanted, image_name(images, place))])
    return [list(same) for same in zip(*ordered, strict=True)], wanted
