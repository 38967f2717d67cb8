"""Classify pixels by a linear discriminant on the window round each, and near a boundary by their codes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.compute import threaded
from .._core.images import Stack
from .._core.smoothing import Spacings, smoothed
from .._core.tiles import Tile
from ..embedding.counts import pooled_over_rotations, without_rotation
from ..embedding.features import Features, fit_features
from ..embedding.planes import BandMix
from ..learning.discriminant import Discriminant, class_means, fit_discriminant, one_hot
from ..learning.potts import Potts
from ..learning.whitening import scatter
from .boundaries import likelihood_tables, sharpened
from .cells import cell_labels, cell_lines, cell_posterior, label_cells, pixel_labels, window_vectors
from .constants import CELL, CELL_PRIOR, PIXEL_PRIOR, SHRINKAGE, WINDOW, WINDOW_SAMPLE


class WindowClassifier(NamedTuple):
    features: Features
    discriminant: Discriminant  # of subclasses, which lie class by class
    first_subclasses: np.ndarray  # for each class
    tables: np.ndarray  # of `likelihood_tables`
    rotation_invariant: bool
    cell: int = CELL
    window: Spacings = WINDOW
    cell_prior: Potts = CELL_PRIOR
    pixel_prior: Potts = PIXEL_PRIOR

    def scores(self, windows: np.ndarray) -> np.ndarray:
        """Shape (classes, ...): the log-likelihood of each class's likeliest subclass."""
        scores = self.discriminant.scores(without_rotation(windows) if self.rotation_invariant else windows)
        return np.maximum.reduceat(scores, self.first_subclasses)

    def labels(self, picture: Stack, tile: Tile, pinned: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The class of each of a tile's own pixels, or -1; and the scores of its cells, with their halo."""
        pins = None if pinned is None else pinned[tile.with_halo]
        codes, valid = self.features.codes(picture, tile.with_halo), picture.window(tile.with_halo).valid()
        sums = self.features.cell_sums(codes, *cell_lines(valid.shape, self.cell))
        scores = self.scores(window_vectors(self.features, sums, self.window))
        pinned_cells = None if pins is None else cell_labels(pins, self.cell)
        cells = label_cells(scores, sums[..., -1] > 0, self.cell_prior, pinned_cells)
        blocky = pixel_labels(cells, valid, pins, self.cell)
        return sharpened(codes, blocky, self.tables, self.pixel_prior, tile.inner, pins), scores

    def probabilities(self, picture: Stack, tile: Tile, pinned: np.ndarray | None) -> np.ndarray:
        """The mean of two opinions: a pixel's label under the Potts prior, and its window's posterior."""
        labels, scores = self.labels(picture, tile, pinned)
        rows, columns = (np.arange(side.start, side.stop) // self.cell for side in tile.inner)
        posterior = smoothed(
            cell_posterior(scores, self.cell_prior).take(rows, 1).take(columns, 2), (1, 2, 4)
        )
        return (one_hot(labels, len(scores)) + posterior) / 2


def fit_windows(
    features: Features,
    windows: np.ndarray,
    subclasses: np.ndarray,
    owners: np.ndarray,
    sums: np.ndarray,
    rotation_invariant: bool,
) -> WindowClassifier:
    """From windows as rows, the subclass of each, the class of each subclass, and each class's total sums."""
    if rotation_invariant:
        windows, sums = without_rotation(windows), pooled_over_rotations(sums)
    means = class_means(windows, subclasses, len(owners))
    residuals = (windows - means[subclasses])[:: 1 + len(windows) // WINDOW_SAMPLE]
    residuals /= np.float32(math.sqrt(len(residuals)))
    # The means have units of their own, so each is shrunk by its own variance.
    variances, is_mean = np.square(residuals).sum(axis=0), features.columns.is_mean
    target = np.where(is_mean, variances, variances[~is_mean].mean())
    within = scatter(residuals, SHRINKAGE * max(1, len(target) / len(residuals)) * target + 1e-6)
    return WindowClassifier(
        features,
        fit_discriminant(means, within),
        owners.searchsorted(range(len(sums))),
        likelihood_tables(features, sums),
        rotation_invariant,
    )


def learn_from_images(
    mix: BandMix, pictures: Sequence[Stack], labels: np.ndarray, classes: int, rotation_invariant: bool
) -> list[WindowClassifier]:
    """From images of one class each. For colour ones, a second classifier serves grey images."""
    features, each = fit_features(mix, pictures), math.ceil(WINDOW_SAMPLE / len(pictures))

    def sample(job: tuple[Stack, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
        picture, rng = job
        sums = features.measure(picture, *cell_lines(picture.shape, CELL))
        windows = window_vectors(features, sums)[sums[..., -1] > 0]
        return windows[rng.permutation(len(windows))[:each]], sums.sum(axis=(0, 1))

    jobs = list(zip(pictures, np.random.default_rng(0).spawn(len(pictures)), strict=True))
    parts, totals = zip(*threaded(sample, jobs), strict=True)
    windows, owners = np.concatenate(parts), labels.repeat([len(part) for part in parts])
    sums = one_hot(labels, classes) @ np.array(totals, float)
    models = [fit_windows(features, windows, owners, np.arange(classes), sums, rotation_invariant)]
    if mix.kind == "colour":
        grey = features.columns.of("patterns", "brightness-contrast", "mean brightness")
        models.append(
            fit_windows(
                features.in_grey,
                windows[:, grey],
                owners,
                np.arange(classes),
                sums[:, grey],
                rotation_invariant,
            )
        )
    return models
