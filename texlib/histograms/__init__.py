"""Feature distributions, as scikit-learn transformers (Ojala, Pietikäinen and Harwood, 1996, section 3)."""

import itertools
import re
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.arguments import whole_number
from .._core.binning import combine_bins, equal_frequency_cuts
from .._core.compute import threaded
from .._core.counting import count_boxes
from .._core.estimators import ImageTransformer
from .._core.images import ChannelAxis, Collection, Stack, as_collection, batches, image_name, load_batch
from .._core.scale import require_fitted_scale
from .._core.types import Images
from .cuts import fit_cuts
from .features import MAX_BINS, Axis, Bins, Chunk, Feature, chunks, histogram_size, joint_codes, parse, pooled


class Quantizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Put values into bins that held equal shares of the training values.

    All values of an array, of any shape, are pooled; masked and NaN ones are ignored. A value equal to
    a cut goes to the lower bin. Ties merge cuts, so fewer than ``bins`` may be used.

    Attributes
    ----------
    cuts_ : array of shape (n_bins_ - 1,), in the values' units
    n_bins_ : int

    Examples
    --------
    >>> Quantizer(2).fit([1, 2, 3, 4]).transform([0, 2, 2.5]).tolist()
    [0, 0, 1]
    """

    def __init__(self, bins: int = 32) -> None:
        self.bins = bins

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the cuts."""
        bins = whole_number("bins", self.bins, high=MAX_BINS)
        if np.ndim(X) == 2:  # a table, whose columns keep their names
            validate_data(self, X, skip_check_array=True)
        values = np.ma.compressed(X)
        self.cuts_ = equal_frequency_cuts(values[np.isfinite(values)], bins)
        self.n_bins_ = len(self.cuts_) + 1
        return self

    def transform(self, X: ArrayLike) -> np.ma.MaskedArray:
        """The bin of each value, masked where the value is missing."""
        check_is_fitted(self)
        values = np.asarray(X)
        native = values.dtype.isnative and values.dtype.char in "BHhifd"
        bins = np.zeros(values.shape, np.uint32)
        combine_bins(values if native else values.astype(np.float64), self.cuts_, bins)
        mask = np.ma.getmask(X) | ~np.isfinite(values)
        return np.ma.MaskedArray(bins.astype(np.min_scalar_type(self.n_bins_ - 1)), mask)


class TextureHistogram(ImageTransformer):
    """Turn each image into the histogram of a texture feature.

    ``fit`` finds equal-frequency cuts on the pooled training images and ``transform`` reuses them. Both
    take a stack, a folder, or a list of arrays or paths of any sizes. Images are not normalised.
    Rows are int32 counts, in which the first measure of a pair varies slowest.

    Parameters
    ----------
    feature : str, function, tuple or list
        A name that `measure` knows. ``"A/B"`` or a tuple counts measures jointly, and ``"A+B"`` or a
        list concatenates histograms. A function maps an image to an array of its shape; its values are
        quantised, unless it has an attribute ``levels``, which declares codes from 0 to ``levels - 1``.
    bins : int or one int for each joint measure, optional
        The default is the paper's: 32, or 8 beside a code such as LBP. Codes keep one bin each.
    channel_axis : int, None or "auto"
        As in `measure`. Each band then has its own columns, which are named after it.

    Attributes
    ----------
    cuts_ : for each histogram, a list with the cuts of each measure
    n_bins_ : tuple of int
        The bins really used by each measure; ties can merge them.
    grey_scale_
        What it was fitted on. Images on another scale are refused, unless the feature ignores gain.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 256, (5, 34, 34))
    >>> counts = TextureHistogram("LBP/C").fit_transform(images)
    >>> counts.shape, counts.sum(axis=1).tolist()
    ((5, 2048), [1024, 1024, 1024, 1024, 1024])
    """

    def __init__(
        self, feature: Feature = "LBP/C", bins: Bins = None, *, channel_axis: ChannelAxis = "auto"
    ) -> None:
        self.feature = feature
        self.bins = bins
        self.channel_axis = channel_axis

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "channel_axis" not in state:  # saved by 0.1.0, whose completed LBP was the local form
            state = state | {"feature": _with_local_thresholds(state["feature"])}
            state |= {"grey_scale_": None} if "cuts_" in state else {}
        super().__setstate__(state)

    def _fit(self, images: Collection) -> None:
        self.cuts_, self.grey_scale_ = fit_cuts(images, parse(self.feature), self.bins)
        self.n_bins_ = tuple(len(axis_cuts) + 1 for cuts in self.cuts_ for axis_cuts in cuts)

    def _transform(self, images: Collection) -> np.ndarray:
        return self._none_empty(self._counts(images, None), images)

    def _none_empty(self, counts: np.ndarray, images: Collection) -> np.ndarray:
        if not (filled := counts.max(axis=1)).all():
            raise ValueError(
                f"{image_name(images, filled.argmin())} has too few valid pixels for {self.feature}"
            )
        return counts

    def transform_boxes(self, X: Images, boxes: ArrayLike) -> np.ndarray:
        """Counts of shape (boxes, bins), for boxes of (image's place, top, left, height, width).

        Each image is measured once and whole, so a 32×32 box away from its border has 1,024 entries.

        Examples
        --------
        >>> image = np.random.default_rng(0).integers(0, 256, (60, 90))
        >>> TextureHistogram("LBP").fit(image).transform_boxes(image, [(0, 9, 50, 32, 32)]).sum().item()
        1024
        """
        if self.channel_axis is not None and self.channel_axis != "auto":
            raise ValueError("transform_boxes takes one band at a time")
        images, boxes = as_collection(X, self.channel_axis), np.asarray(boxes)
        if boxes.dtype.kind not in "iu" or boxes.shape[1:] != (5,):
            raise ValueError("boxes must be rows of five whole numbers: image, top, left, height, width")
        wrong = ((boxes < 0) | (boxes >= 2**31)).any(axis=1) | (boxes[:, 0] >= len(images))
        if wrong.any():
            raise ValueError(f"box {boxes[wrong][0].tolist()} is outside the {len(images)} images")
        return self._counts(images, boxes.astype(np.int64))

    def _names(self) -> list[str]:
        """Names such as ``LBP=169,C=3``: each measure's code, or the number of its bin."""
        names: list[str] = []
        for axes, cuts in zip(parse(self.feature), self.cuts_, strict=True):
            along = [
                [f"{axis.name}={k}" for k in (range(len(each) + 1) if axis.codes is None else axis.codes)]
                for axis, each in zip(axes, cuts, strict=True)
            ]
            names += map(",".join, itertools.product(*along))
        return names

    def _counts(self, images: Collection, boxes: np.ndarray | None) -> np.ndarray:
        check_is_fitted(self)
        histograms = parse(self.feature)
        edges = np.cumsum([0, *map(histogram_size, self.cuts_)])
        out = np.zeros((len(images if boxes is None else boxes), edges[-1]), np.int32)

        def fill(run: slice) -> None:
            stack = load_batch(images, run)
            require_fitted_scale(self.grey_scale_, stack, images, run)
            rows, own = (run, None) if boxes is None else _boxes_in(boxes, run, stack.pixels.shape[1:])
            counts = out[rows]
            for axes, cuts, first, last in zip(histograms, self.cuts_, edges[:-1], edges[1:], strict=True):
                _count(stack, axes, cuts, own, counts[:, first:last])
            out[rows] = counts

        threaded(fill, batches(images))
        return out


def _with_local_thresholds(feature: Feature) -> Feature:
    if isinstance(feature, list | tuple):
        return type(feature)(map(_with_local_thresholds, feature))
    return re.sub(r"(?i)(CLBP_[MC])\b", r"\1_LOCAL", feature) if isinstance(feature, str) else feature


def _boxes_in(boxes: np.ndarray, run: slice, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The places of the boxes that lie in a run of images, and those boxes counted from its first image."""
    rows = np.flatnonzero((boxes[:, 0] >= run.start) & (boxes[:, 0] < run.stop))
    if (outside := (boxes[rows, 1:3] + boxes[rows, 3:] > shape).any(axis=1)).any():
        raise ValueError(f"box {boxes[rows[outside][0]].tolist()} is outside its {shape[0]}×{shape[1]} image")
    return rows, boxes[rows] - (run.start, 0, 0, 0, 0)


def _count(
    stack: Stack, axes: list[Axis], cuts: list[np.ndarray], boxes: np.ndarray | None, out: np.ndarray
) -> None:
    """Add to ``out`` the histogram of each box or, without boxes, of each image."""

    def count(chunk: Chunk) -> tuple[slice | np.ndarray, np.ndarray]:
        rows, parts = chunk.whole() if boxes is None else chunk.share_of(boxes)
        codes, edges = joint_codes(chunk.pixels, axes, cuts)
        return rows, pooled(count_boxes(codes, edges, parts), len(codes))

    for rows, counts in threaded(count, chunks(stack, axes)):
        out[rows] += counts
