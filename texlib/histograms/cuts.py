"""Fit the cuts of a feature's bins on a bounded sample of the training pixels."""

from functools import partial

import numpy as np

from .._core.binning import equal_frequency_cuts
from .._core.compute import threaded
from .._core.grey_scale import GreyScale, one_scale, scales_of
from .._core.images import Collection, Stack, batches, image_name, load_batch
from .features import Axis, Bins, bin_counts, chunks

FIT_PIXELS = 1 << 20  # cuts are exact up to this many training pixels, and come from a sample beyond it


def fit_cuts(
    images: Collection, histograms: list[list[Axis]], bins: Bins
) -> tuple[list[list[np.ndarray]], GreyScale | None]:
    """For each histogram the cuts of each axis, and the grey scale if they depend on it."""
    for axes in histograms:
        bin_counts(axes, bins)  # refuses bad ones before any image is read
    quantised = [axis for axes in histograms for axis in axes if axis.codes is None]
    if bins is not None and not quantised:
        raise TypeError("bins has no effect on codes such as LBP, which keep one bin each")
    pools, scales = pool(images, quantised, FIT_PIXELS)
    needs_scale = not all(axis.ignores_gain for axis in quantised)
    scale = one_scale(scales, partial(image_name, images)) if needs_scale else None
    return cuts_from(pools, histograms, bins), scale


def cuts_from(pools: list[np.ndarray], histograms: list[list[Axis]], bins: Bins) -> list[list[np.ndarray]]:
    """Given the values of each axis that is no code."""
    values = iter(pools)

    def cuts(axis: Axis, count: int) -> np.ndarray:
        return (
            equal_frequency_cuts(next(values), count) if axis.codes is None else axis.codes[:-1].astype(float)
        )

    return [list(map(cuts, axes, bin_counts(axes, bins))) for axes in histograms]


def pool(images: Collection, axes: list[Axis], limit: int) -> tuple[list[np.ndarray], list[GreyScale]]:
    """The valid values of each axis, thinned evenly to about ``limit``, and each image's scale."""
    if not axes:
        return [], []
    known = sum(getattr(image, "size", 0) for image in images if isinstance(image, np.ndarray))
    samples: list[list[np.ndarray]] = [[] for _ in axes]
    seen, rate, scales = 0, 1.0, []
    for run in batches(images):
        stack = load_batch(images, run)
        scales += scales_of(stack)
        seen += stack.pixels.size
        while max(seen, known) * rate > limit:  # files reveal their size only when read
            rate /= 2
            samples = [[_thin(np.concatenate(parts), 0.5, seen)] if parts else [] for parts in samples]
        for axis, parts in zip(axes, samples, strict=True):
            parts.extend(_sample(stack, axis, rate, seen))
    return [np.concatenate(parts) for parts in samples], scales


def _sample(stack: Stack, axis: Axis, rate: float, seed: int) -> list[np.ndarray]:
    def sample_chunk(k: int) -> np.ndarray:
        _, part, rows, _ = parts[k]
        drawn = [[_thin(a[:, rows].ravel(), rate, seed + k) for a in layer] for layer in axis.layers(part)]
        return np.concatenate([values[~mask] for values, mask in drawn])

    parts = chunks(stack, [axis])
    return threaded(sample_chunk, range(len(parts)))


def _thin(values: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """One value, at a seeded random place, from each run of 1 / rate."""
    if rate == 1:
        return values
    places = np.arange(0, values.size, round(1 / rate))
    places += np.random.default_rng(seed).integers(round(1 / rate), size=places.size, dtype=np.int32)
    return values[places[places < values.size]]
