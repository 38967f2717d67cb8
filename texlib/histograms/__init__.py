"""Feature distributions, as scikit-learn transformers (Ojala, Pietikäinen and Harwood, 1996, section 3)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.arguments import whole_number
from .._core.binning import combine_bins, equal_frequency_cuts
from .._core.compute import threaded
from .._core.counting import count_boxes
from .._core.estimators import ImageTransformer
from .._core.grey_scale import GreyScale, require_fitted_scale
from .._core.images import (
    ChannelAxis,
    Collection,
    Stack,
    as_collection,
    batches,
    has_bands,
    image_name,
    load_batch,
)
from .._core.saving import Saved
from .._core.types import Images
from .cuts import fit_cuts
from .features import (
    MAX_BINS,
    Axis,
    Bins,
    Chunk,
    Feature,
    bin_names,
    chunks,
    histogram_size,
    joint_codes,
    parse,
    pooled,
)


class Quantizer(OneToOneFeatureMixin, TransformerMixin, Saved):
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

    grey_scale_: GreyScale | None

    def __init__(
        self, feature: Feature = "LBP/C", bins: Bins = None, *, channel_axis: ChannelAxis = "auto"
    ) -> None:
        self.feature = feature
        self.bins = bins
        self.channel_axis = channel_axis

    def _fit(self, images: Collection) -> None:
        self.cuts_, self.grey_scale_ = fit_cuts(images, parse(self.feature), self.bins)
        self.n_bins_ = tuple(len(axis_cuts) + 1 for cuts in self.cuts_ for axis_cuts in cuts)

    def _transform(self, images: Collection) -> np.ndarray:
        return none_empty(self._counts(images, None), images, self.feature)

    def transform_boxes(self, X: Images, boxes: ArrayLike) -> np.ndarray:
        """Counts of shape (boxes, bins), for boxes of (image's place, top, left, height, width).

        Each image is measured once and whole, so a 32×32 box away from its border has 1,024 entries.

        Examples
        --------
        >>> image = np.random.default_rng(0).integers(0, 256, (60, 90))
        >>> TextureHistogram("LBP").fit(image).transform_boxes(image, [(0, 9, 50, 32, 32)]).sum().item()
        1024
        """
        if has_bands(self.channel_axis):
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
        return bin_names(parse(self.feature), self.cuts_)

    def _counts(self, images: Collection, boxes: np.ndarray | None) -> np.ndarray:
        check_is_fitted(self)
        histograms = parse(self.feature)
        out = np.zeros(
            (len(images if boxes is None else boxes), sum(map(histogram_size, self.cuts_))), np.int32
        )

        def fill(run: slice) -> None:
            stack = load_batch(images, run)
            require_fitted_scale(self.grey_scale_, stack, images, run)
            rows, own = (run, None) if boxes is None else _boxes_in(boxes, run, stack.pixels.shape[1:])
            counts = out[rows]
            count_into(counts, stack, histograms, self.cuts_, own)
            out[rows] = counts

        threaded(fill, batches(images))
        return out


def none_empty(counts: np.ndarray, images: Collection, feature: Feature) -> np.ndarray:
    if not (filled := counts.max(axis=1)).all():
        raise ValueError(f"{image_name(images, filled.argmin())} has too few valid pixels for {feature}")
    return counts


def _boxes_in(boxes: np.ndarray, run: slice, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The places of the boxes that lie in a run of images, and those boxes counted from its first image."""
    rows = np.flatnonzero((boxes[:, 0] >= run.start) & (boxes[:, 0] < run.stop))
    if (outside := (boxes[rows, 1:3] + boxes[rows, 3:] > shape).any(axis=1)).any():
        raise ValueError(f"box {boxes[rows[outside][0]].tolist()} is outside its {shape[0]}×{shape[1]} image")
    return rows, boxes[rows] - (run.start, 0, 0, 0, 0)


def count_into(
    out: np.ndarray,
    stack: Stack,
    histograms: list[list[Axis]],
    cuts: list[list[np.ndarray]],
    boxes: np.ndarray | None = None,
) -> None:
    """Add to ``out`` the histograms of each box or, without boxes, of each image."""
    edges = np.cumsum([0, *map(histogram_size, cuts)])
    for axes, own, first, last in zip(histograms, cuts, edges[:-1], edges[1:], strict=True):
        _count(stack, axes, own, boxes, out[:, first:last])


def _count(
    stack: Stack, axes: list[Axis], cuts: list[np.ndarray], boxes: np.ndarray | None, out: np.ndarray
) -> None:
    def count(chunk: Chunk) -> tuple[slice | np.ndarray, np.ndarray]:
        rows, parts = chunk.whole() if boxes is None else chunk.share_of(boxes)
        codes, edges = joint_codes([axis.layers(chunk.pixels) for axis in axes], cuts)
        return rows, pooled(count_boxes(codes, edges, parts), len(codes))

    for rows, counts in threaded(count, chunks(stack, axes)):
        out[rows] += counts
