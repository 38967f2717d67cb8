"""Feature distributions, as scikit-learn transformers."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import features
from .binning import add_digit, equal_frequency_cuts
from .compute import threaded
from .features import Axis, Block
from .images import Stack, as_collection, batches, load_batch, whole_number

FIT_PIXELS = 1 << 20  # cuts are exact up to this many training pixels, and come from a sample beyond it


class Quantizer(TransformerMixin, BaseEstimator):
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the cuts."""
        bins = whole_number("bins", self.bins, high=features.MAX_BINS)
        values = np.ma.compressed(X)
        self.cuts_ = equal_frequency_cuts(values[np.isfinite(values)], bins)
        self.n_bins_ = len(self.cuts_) + 1
        return self

    def transform(self, X: Any) -> np.ma.MaskedArray:
        """The bin of each value, masked where the value is missing."""
        check_is_fitted(self)
        values = np.ma.getdata(X)
        native = values.dtype.isnative and values.dtype.char in "BHhifd"
        bins = np.zeros(values.shape, np.uint32)
        add_digit(values if native else values.astype(np.float64), self.cuts_, bins)
        mask = np.ma.getmask(X) | ~np.isfinite(values)
        return np.ma.MaskedArray(bins.astype(np.min_scalar_type(self.n_bins_ - 1)), mask)


class TextureHistogram(TransformerMixin, BaseEstimator):
    """Turn each image into the histogram of a texture feature.

    ``fit`` finds equal-frequency cuts on the pooled training images and ``transform`` reuses them. Both
    take a stack, a folder, or a list of arrays or paths of any sizes. Images are not normalised.

    Parameters
    ----------
    feature : str, function, tuple or list
        A name that `measure` knows. ``"A/B"`` or a tuple counts measures jointly, and ``"A+B"`` or a
        list concatenates histograms. A function maps an image to an array of its shape; its values are
        quantised, unless it has an attribute ``levels``, which declares codes from 0 to ``levels - 1``.
    bins : int or one int for each joint measure, optional
        The default is the paper's: 32, or 8 beside a code such as LBP. Codes keep one bin each.

    Attributes
    ----------
    cuts_ : for each histogram, a list with the cuts of each measure
    n_bins_ : tuple of int
        The bins really used by each measure; ties can merge them.

    Examples
    --------
    >>> images = np.random.default_rng(0).integers(0, 256, (5, 34, 34))
    >>> counts = TextureHistogram("LBP/C").fit_transform(images)
    >>> counts.shape, counts.sum(axis=1).tolist()
    ((5, 2048), [1024, 1024, 1024, 1024, 1024])
    """

    def __init__(self, feature: Any = "LBP/C", bins: Any = None) -> None:
        self.feature = feature
        self.bins = bins

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the cuts."""
        images = as_collection(X)
        histograms = features.parse(self.feature)
        counts = [features.bin_counts(axes, self.bins) for axes in histograms]
        pooled = iter(
            _pool(images, [axis for axes in histograms for axis in axes if axis.label_cuts is None])
        )
        self.cuts_ = [
            [
                equal_frequency_cuts(next(pooled), bins) if axis.label_cuts is None else axis.label_cuts
                for axis, bins in zip(axes, axis_bins, strict=True)
            ]
            for axes, axis_bins in zip(histograms, counts, strict=True)
        ]
        self.n_bins_ = tuple(len(axis_cuts) + 1 for cuts in self.cuts_ for axis_cuts in cuts)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Counts of shape (images, bins), as int32. The first measure of a pair varies slowest."""
        return self._counts(as_collection(X), None)

    def transform_boxes(self, X: Any, boxes: Any) -> np.ndarray:
        """Counts of shape (boxes, bins), for boxes of (image's place, top, left, height, width).

        Each image is measured once and whole, so a 32×32 box away from its border has 1,024 entries.

        Examples
        --------
        >>> image = np.random.default_rng(0).integers(0, 256, (60, 90))
        >>> TextureHistogram("LBP").fit(image).transform_boxes(image, [(0, 9, 50, 32, 32)]).sum().item()
        1024
        """
        images, boxes = as_collection(X), np.asarray(boxes)
        if boxes.dtype.kind not in "iu" or boxes.shape[1:] != (5,):
            raise ValueError("boxes must be rows of five whole numbers: image, top, left, height, width")
        wrong = ((boxes < 0) | (boxes >= 2**31)).any(axis=1) | (boxes[:, 0] >= len(images))
        if wrong.any():
            raise ValueError(f"box {boxes[wrong][0].tolist()} is outside the {len(images)} images")
        return self._counts(images, boxes.astype(np.int64))

    def _counts(self, images: Any, boxes: np.ndarray | None) -> np.ndarray:
        check_is_fitted(self)
        histograms = features.parse(self.feature)
        edges = np.cumsum([0, *(math.prod(len(c) + 1 for c in cuts) for cuts in self.cuts_)])
        out = np.zeros((len(images if boxes is None else boxes), edges[-1]), np.int32)

        def fill(run: slice) -> None:
            stack = load_batch(images, run)
            rows, own = (run, None) if boxes is None else _boxes_in(boxes, run, stack.pixels.shape[1:])
            counts = out[rows]
            for axes, cuts, first, last in zip(histograms, self.cuts_, edges[:-1], edges[1:], strict=True):
                _count(stack, axes, cuts, own, counts[:, first:last])
            out[rows] = counts

        threaded(fill, batches(images))
        return out


def _boxes_in(boxes: np.ndarray, run: slice, shape: tuple[int, ...]) -> tuple[Any, np.ndarray]:
    """The places of the boxes that lie in a run of images, and those boxes counted from its first image."""
    rows = np.flatnonzero((boxes[:, 0] >= run.start) & (boxes[:, 0] < run.stop))
    if (outside := (boxes[rows, 1:3] + boxes[rows, 3:] > shape).any(axis=1)).any():
        raise ValueError(f"box {boxes[rows[outside][0]].tolist()} is outside its {shape[0]}×{shape[1]} image")
    return rows, boxes[rows] - (run.start, 0, 0, 0, 0)


def _count(
    stack: Stack, axes: list[Axis], cuts: list[np.ndarray], boxes: np.ndarray | None, out: np.ndarray
) -> None:
    """Add to ``out`` the histogram of each box or, without boxes, of each image."""

    def count_block(block: Block) -> tuple[Any, np.ndarray]:
        rows, parts = block.whole() if boxes is None else block.share_of(boxes)
        return rows, features.count([axis.layers(block.pixels) for axis in axes], cuts, parts)

    for rows, counts in threaded(count_block, features.blocks(stack, axes)):
        out[rows] += counts


def _pool(images: Any, axes: list[Axis]) -> list[np.ndarray]:
    """The valid values of each axis over all images, thinned evenly to about `FIT_PIXELS`."""
    if not axes:
        return []
    known = sum(getattr(image, "size", 0) for image in images if isinstance(image, np.ndarray))
    pooled: list[list[np.ndarray]] = [[] for _ in axes]
    seen, rate = 0, 1.0
    for run in batches(images):
        stack = load_batch(images, run)
        seen += stack.pixels.size
        while max(seen, known) * rate > FIT_PIXELS:  # files reveal their size only when read
            rate /= 2
            pooled = [[_thin(np.concatenate(parts), 0.5, seen)] if parts else [] for parts in pooled]
        for axis, parts in zip(axes, pooled, strict=True):
            parts.extend(_sample(stack, axis, rate, seen))
    return [np.concatenate(parts) for parts in pooled]


def _sample(stack: Stack, axis: Axis, rate: float, seed: int) -> list[np.ndarray]:
    def sample_block(k: int) -> np.ndarray:
        _, part, rows, _ = blocks[k]
        drawn = [[_thin(a[:, rows].ravel(), rate, seed + k) for a in layer] for layer in axis.layers(part)]
        return np.concatenate([values[~mask] for values, mask in drawn])

    blocks = features.blocks(stack, [axis])
    return threaded(sample_block, range(len(blocks)))


def _thin(values: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """One value, at a seeded random place, from each run of 1 / rate."""
    if rate == 1:
        return values
    places = np.arange(0, values.size, round(1 / rate))
    places += np.random.default_rng(seed).integers(round(1 / rate), size=places.size, dtype=np.int32)
    return values[places[places < values.size]]
