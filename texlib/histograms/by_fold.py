"""Histograms for every fold of a cross-validation, with each image measured once."""

from collections.abc import Sequence

import numpy as np

from .._core.compute import BLOCK, threaded
from .._core.counting import count_boxes
from .._core.images import Collection, batches, load_batch
from .cuts import cuts_from, pool
from .features import Axis, Chunk, chunks, histogram_size, joint_codes, pooled

Cuts = list[list[np.ndarray]]  # for each histogram, those of each axis

_TOGETHER = 4 * BLOCK  # pixels in a chunk: each costs a few calls a fold, which hold the GIL


def cuts_by_fold(parts: Sequence[Collection], histograms: list[list[Axis]], limit: int) -> list[Cuts]:
    """For each part, cuts fitted on about ``limit`` values from each of the others."""
    axes = [axis for axes in histograms for axis in axes if axis.codes is None]
    pools = [pool(images, axes, limit)[0] for images in parts]
    others = (zip(*pools[:k], *pools[k + 1 :], strict=True) for k in range(len(parts)))
    return [cuts_from([np.concatenate(each) for each in values], histograms, None) for values in others]


def counts_by_fold(images: Collection, histograms: list[list[Axis]], folds: list[Cuts]) -> list[np.ndarray]:
    """What `TextureHistogram` would count with each fold's cuts."""
    parts = [_counts(images, axes, list(cuts)) for axes, *cuts in zip(histograms, *folds, strict=True)]
    return [np.hstack(each) for each in zip(*parts, strict=True)]


def _counts(images: Collection, axes: list[Axis], folds: list[list[np.ndarray]]) -> list[np.ndarray]:
    """Count between all the folds' cuts at once and then merge bins, unless those outnumber the pixels."""
    counts = [np.zeros((len(images), histogram_size(cuts)), np.int32) for cuts in folds]
    finest = [np.unique(np.concatenate(cuts)) for cuts in zip(*folds, strict=True)]
    ends = [
        [np.r_[0, f.searchsorted(c) + 1, len(f) + 1] for f, c in zip(finest, cuts, strict=True)]
        for cuts in folds
    ]

    def of_chunk(chunk: Chunk) -> list[np.ndarray]:
        layers, boxes = [axis.layers(chunk.pixels) for axis in axes], chunk.whole()[1]

        def under(cuts: list[np.ndarray]) -> np.ndarray:
            codes, edges = joint_codes(layers, cuts)
            return pooled(count_boxes(codes, edges, boxes), len(codes))

        if histogram_size(finest) > chunk.pixels.pixels[0].size:
            return [under(cuts) for cuts in folds]
        fine = under(finest).reshape(-1, *(len(cuts) + 1 for cuts in finest))
        totals = _running_totals(fine)
        return [_between(totals, own) for own in ends]

    def fill(run: slice) -> None:
        for chunk in chunks(load_batch(images, run), axes, _TOGETHER):
            for out, part in zip(counts, of_chunk(chunk), strict=True):
                out[run][chunk.images] += part

    threaded(fill, batches(images))
    return counts


def _running_totals(counts: np.ndarray) -> np.ndarray:
    """The counts below each bin, along every axis but the first: a summed-area table."""
    totals = np.zeros((len(counts), *(size + 1 for size in counts.shape[1:])), np.int32)
    totals[:, *[slice(1, None)] * (counts.ndim - 1)] = counts
    for axis in range(1, counts.ndim):
        np.cumsum(totals, axis, np.int32, totals)
    return totals


def _between(totals: np.ndarray, ends: list[np.ndarray]) -> np.ndarray:
    """The counts in the wider bins that have these ends."""
    for axis, own in enumerate(ends, 1):
        at_ends = totals.take(own, axis).swapaxes(0, axis)
        totals = (at_ends[1:] - at_ends[:-1]).swapaxes(0, axis)
    return totals.reshape(len(totals), -1)
