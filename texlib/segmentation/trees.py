"""Classify each pixel by extremely randomised trees on its multiscale features.

    P(class) ∝ prior^PRIOR_POWER × the mean of the trees' shares

The trees are scikit-learn's ``ExtraTreesClassifier``, fitted with the classes weighted equally.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from .._core.compute import spans, threaded
from .._core.images import Stack
from .._core.labels import stratified_sample
from .._core.smoothing import smoothed
from .._core.tiles import Tile, tiles
from ..embedding.planes import BandMix
from ..learning.discriminant import one_hot
from ..learning.forest import Forest, as_forest
from .constants import (
    BESIDE,
    FOLD_SAMPLE,
    FOLD_TREES,
    HALO,
    LEAF,
    NARROW,
    OFFSET_JITTER,
    PLENTY,
    PRIOR_POWER,
    SPLIT_CHOICE,
    TILE,
    TRANSPLANTED,
    TREES,
)
from .multiscale import Multiscale
from .strokes import Sample

_PARTS = 4  # of the forest, which are fitted side by side
_BATCH = 1 << 13  # pixels whose features are held at once
_PROBE = 4096  # pixels that are enough to find the classes' shares and widths


class TreeClassifier(NamedTuple):
    features: Multiscale
    forest: Forest
    class_weights: np.ndarray

    def probabilities(self, picture: Stack, tile: Tile) -> np.ndarray:
        """Shape (classes, height, width), for a tile's own pixels.

        Each pixel of a 2×2 square asks another quarter of the trees. The blur, which a map needs anyway,
        weighs the four quarters equally everywhere, so the whole forest votes at a quarter of its cost.
        """
        pyramid = self.features.pyramid(picture, tile.with_halo)
        sides = zip(tile.inner, pyramid.blurs.shape[1:], strict=True)
        rows, columns = (np.arange(max(own.start - 2, 0), min(own.stop + 2, side)) for own, side in sides)
        votes = np.empty((len(self.class_weights), len(rows), len(columns)), np.float32)

        def vote(strip: slice) -> None:
            for quarter, (down, across) in enumerate(itertools.product(range(2), repeat=2)):
                own = np.s_[strip.start + down : strip.stop : 2, across::2]
                places = np.meshgrid(rows[own[0]], columns[own[1]], indexing="ij")
                shares = self.forest.some(np.s_[quarter::4]).probabilities(
                    pyramid.features(*map(np.ravel, places))
                )
                votes[:, *own] = shares.T.reshape(len(votes), *places[0].shape)

        threaded(vote, spans(len(rows), 2 * max(2 * _BATCH // len(columns), 1)))
        own = (
            slice(part.start - line[0], part.stop - line[0])
            for part, line in zip(tile.inner, (rows, columns), strict=True)
        )
        weighted = smoothed(votes, (1,))[:, *own] * self.class_weights[:, None, None]
        return weighted / weighted.sum(axis=0)


class MarkedTrees:
    """The marks' features, and what small forests make of the folds that they did not see."""

    def __init__(self, mix: BandMix, pictures: list[Stack], sample: Sample) -> None:
        self.features, self.sample, classes = Multiscale(mix), sample, sample.classes.max() + 1
        marked, beside, *anywhere = _measured(self.features, pictures, sample)
        # A class of a few dots would be lost to large leaves, transplants and the prior, so those shrink.
        self.plenty = min(np.bincount(sample.classes).min() / PLENTY, 1)
        self.rows = _augmented(self.features, marked, self.plenty * TRANSPLANTED)
        held_out = one_hot(sample.classes, classes).T  # which a lone pixel keeps
        probe = stratified_sample(sample.classes, _PROBE)

        def predict(fold: int) -> list[np.ndarray]:
            own = sample.folds == fold
            kept = np.flatnonzero(~own)[stratified_sample(sample.classes[~own], FOLD_SAMPLE)]
            forest = as_forest(self._trees(kept, FOLD_TREES, fold))
            held_out[own] = forest.probabilities(marked[own])
            return [*map(forest.probabilities, [marked[probe], beside[probe], *anywhere])]

        by_fold = threaded(predict, sample.held_out_folds() or [0])
        votes = [np.sum(each, axis=0) for each in zip(*by_fold, strict=True)]
        counts = np.bincount(votes[2].argmax(axis=1), minlength=classes) + 1
        self.shares = counts / counts.sum()  # of the images round the marks
        self.weights = (self.shares ** (self.plenty * PRIOR_POWER)).astype(np.float32)
        self.held_out = held_out * self.weights / (held_out @ self.weights)[:, None]  # (pixels, classes)

        on, off, here, there = ((each * self.weights).argmax(axis=1) for each in votes)
        is_right = on == sample.classes[probe]
        persistence = _persistence(on[is_right], off[is_right], classes), _persistence(here, there, classes)
        self.is_narrow = np.maximum(*persistence) < NARROW

    def fit(self) -> TreeClassifier:
        parts = threaded(partial(self._trees, np.arange(len(self.rows)), TREES // _PARTS), range(_PARTS))
        return TreeClassifier(self.features, as_forest(itertools.chain(*parts)), self.weights)

    def _trees(self, kept: np.ndarray, count: int, seed: int) -> list:
        leaf = max(int(self.plenty * LEAF), 1)
        choice = int(np.interp(self.plenty, (0, 1), SPLIT_CHOICE))
        trees = ExtraTreesClassifier(
            count,
            min_samples_leaf=leaf,
            max_features=choice,
            class_weight="balanced",
            random_state=seed,
        )
        return list(trees.fit(self.rows[kept], self.sample.classes[kept]).estimators_)


def _augmented(features: Multiscale, marked: np.ndarray, share: float) -> np.ndarray:
    """The marks' features under other exposures, and some of them in other surroundings.

    Trees would as soon tell a stroke by its surroundings as by what lies under it. So a ``share`` take their
    features beyond a random scale from another pixel.
    """
    rng, count = np.random.default_rng(0), len(marked)
    kept_scales = np.where(rng.random(count) < share, rng.integers(1, features.scales, count), np.inf)
    rows = np.where(features.reaches > kept_scales[:, None], marked[rng.permutation(count)], marked)
    rows[:, features.brightness_columns] += rng.normal(0, OFFSET_JITTER * marked[:, 0].std(), (count, 1))
    return rows


def _persistence(here: np.ndarray, beside: np.ndarray, classes: int) -> np.ndarray:
    """For each class, the share of its pixels that have it beside them too."""
    return np.bincount(here, here == beside, classes) / np.maximum(np.bincount(here, minlength=classes), 1)


def _measured(features: Multiscale, pictures: list[Stack], sample: Sample) -> list[np.ndarray]:
    """The features of the sampled pixels, and of a pixel beside each; and the same for any pixels nearby."""
    work = [
        (picture, tile, own)
        for image, picture in enumerate(pictures)
        for tile in tiles(picture.shape, (TILE, TILE), HALO)
        if len(own := sample.inside(image, tile.own))
    ]

    def measure(job: tuple[Stack, Tile, np.ndarray]) -> list[np.ndarray]:
        picture, tile, own = job
        pyramid, rng = features.pyramid(picture, tile.with_halo), np.random.default_rng(own[0])
        valid = picture.window(tile.with_halo).valid()
        marked = np.array([sample.rows[own], sample.columns[own]]) - [[side.start] for side in tile.with_halo]
        anywhere = rng.choice(np.flatnonzero(valid), 1 + _PROBE // len(work))
        features_at = []
        for places in marked, np.array(np.divmod(anywhere, valid.shape[1])):
            angles = rng.uniform(0, 2 * np.pi, places.shape[1])
            beside = places + np.rint(BESIDE * np.array([np.sin(angles), np.cos(angles)])).astype(int)
            beside = np.clip(beside, 0, np.subtract(valid.shape, 1)[:, None])
            features_at += [pyramid.features(*places), pyramid.features(*beside)]
        return features_at

    marked, beside, *anywhere = map(np.concatenate, zip(*threaded(measure, work), strict=True))
    order = np.argsort(np.concatenate([own for *_, own in work]))
    return [marked[order], beside[order], *anywhere]
