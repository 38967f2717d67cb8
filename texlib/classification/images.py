"""Classify whole images by kernel ridge regression on their whitened vectors.

    probabilities = softmax(Σ weight × scores of a view)

One view sees direction and the other does not. Each whitens its columns against the scatter within classes,
between the quadrants of an image, and from halving it. The weights are fitted on held-out images, so their
sum is an inverse temperature that calibrates the probabilities, as in scikit-learn's
``CalibratedClassifierCV(method="temperature")``.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special

from .._core.compute import one_blas_thread, threaded
from .._core.labels import balanced_error
from ..embedding.counts import repeated_without_rotation, without_rotation
from ..embedding.features import Features
from ..embedding.patterns import FAMILIES
from ..learning.discriminant import class_means, one_hot
from ..learning.kernel_ridge import KernelRidge, Nystroem, fit_kernel_ridge
from ..learning.splits import grouped_splits
from ..learning.whitening import Projection, discriminant_axes, scatter, unit
from .constants import (
    DIMENSIONS,
    DIRECTION_WEIGHT,
    ENOUGH_HELD_OUT,
    FOLDS,
    GAMMA,
    MEANS_WEIGHT,
    PRIOR_STRENGTH,
    RESIZING,
    RIDGE,
    SHRINKAGE,
)
from .examples import Examples

_GREY_PARTS = ("patterns", "mean brightness")
_ALL_PARTS = (*_GREY_PARTS, "cross-channel", "mean chroma")


class View(NamedTuple):
    columns: np.ndarray
    rotation_invariant: bool
    projection: Projection
    regression: KernelRidge

    def whitened(self, vectors: np.ndarray) -> np.ndarray:
        return unit(self.projection(_seen(vectors, self.columns, self.rotation_invariant)))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return self.regression.scores(self.whitened(vectors))


class ImageModel(NamedTuple):
    features: Features
    views: list[View]
    weights: np.ndarray  # (2, views): for images that have colour, and for those that do not

    @one_blas_thread()
    def probabilities(self, vectors: np.ndarray, is_grey: np.ndarray) -> np.ndarray:
        weights = self.weights[is_grey.astype(int)].T
        scores = [
            w[:, None] * view.scores(vectors) for w, view in zip(weights, self.views, strict=True) if w.any()
        ]
        return special.softmax(np.sum(scores, axis=0), axis=1)

    def shares(self) -> dict[str, float]:
        """Of the decision, by the name of each view that has one."""
        grey = self.features.columns.of(*_GREY_PARTS)
        return {
            f"{'grey' if np.isin(view.columns, grey).all() else 'colour'} texture, "
            f"{'in any direction' if view.rotation_invariant else 'with its direction'}": float(share)
            for view, share in zip(self.views, self.weights[0] / self.weights[0].sum(), strict=True)
            if share
        }

    def refitted(self, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> "ImageModel":
        """To any number of (vectors, labels), on the same landmarks."""
        fits = [(view, Nystroem(view.regression, RIDGE)) for view in self.views]
        for vectors, labels in batches:
            for view, fit in fits:
                fit.add(view.whitened(vectors), labels)
        return self._replace(views=[view._replace(regression=fit.fitted()) for view, fit in fits])


@one_blas_thread()
def fit_image_model(
    features: Features,
    examples: Examples,
    labels: np.ndarray,
    groups: np.ndarray,
    classes: int,
    rotation_invariant: bool,
) -> tuple[ImageModel, float]:
    """Also its balanced error on the images that calibrated it."""
    shares = [1.0] if rotation_invariant else [1 - DIRECTION_WEIGHT, DIRECTION_WEIGHT]
    # A colour model has grey views as well, for images without colour.
    parts = [_GREY_PARTS] if features.mix.kind == "grey" else [_ALL_PARTS, _GREY_PARTS]
    recipes = list(itertools.product(parts, [True, False][: len(shares)]))

    def fit_views(some: Examples, own: np.ndarray) -> list[View]:
        return threaded(lambda recipe: _fit_view(features, *recipe, some, own, classes), recipes)

    held_out, truth = [], []
    for train, train_labels, test, test_labels in _folds(examples, labels, groups):
        held_out.append([view.scores(test) for view in fit_views(train, train_labels)])
        truth.append(test_labels)
    scores, labelled = np.concatenate(held_out, axis=1), np.concatenate(truth)
    by_kind = [_fit_weights(each, labelled, np.array(shares)) for each in np.split(scores, len(parts))]
    weights = linalg.block_diag(*by_kind)[[0, -1]]
    error = balanced_error(np.tensordot(weights[0], scores, 1).argmax(axis=1), labelled)
    return ImageModel(features, fit_views(examples, labels), weights), error


def _seen(vectors: np.ndarray, columns: np.ndarray, rotation_invariant: bool) -> np.ndarray:
    return (without_rotation(vectors) if rotation_invariant else vectors)[..., columns]


def _fit_view(
    features: Features,
    parts: tuple[str, ...],
    rotation_invariant: bool,
    examples: Examples,
    labels: np.ndarray,
    classes: int,
) -> View:
    columns = np.setdiff1d(
        features.columns.of(*parts), repeated_without_rotation() if rotation_invariant else []
    )
    wholes, quadrants, halved = (_seen(each, columns, rotation_invariant) for each in examples)
    # A mean of n quadrants varies 1 / n as much as one, and their n - 1 contrasts hold all their scatter.
    contrasts = (
        linalg.helmert(quadrants.shape[1]).astype(np.float32)
        @ quadrants
        / np.float32(math.sqrt(quadrants.shape[1]))
    )
    scale = _block_scales(features, columns, np.einsum("ijk,ijk->k", contrasts, contrasts) / len(contrasts))
    natural = (
        np.vstack([wholes - class_means(wholes, labels, classes)[labels], *contrasts.swapaxes(0, 1)]) * scale
    )
    shrinkage = SHRINKAGE * max(np.square(natural).sum() / len(columns), 0.01 * len(wholes))
    within = scatter(np.vstack([natural, RESIZING * (halved - wholes) * scale]), shrinkage)
    mean = wholes.mean(axis=0)
    projection = Projection(
        mean, discriminant_axes((wholes - mean) * scale, within, DIMENSIONS) * scale[:, None]
    )
    regression = fit_kernel_ridge(unit(projection(wholes)), labels, classes, GAMMA, RIDGE)
    return View(columns, rotation_invariant, projection, regression)


def _block_scales(features: Features, columns: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Bring each radius, each other histogram's family and each mean to unit noise between quadrants."""
    layout = features.columns
    names = [name[1] if name[0] in FAMILIES else name[0] for name in layout.histograms]
    blocks = np.append(
        pd.factorize(np.array(names, object))[0].repeat(np.diff(layout.edges)), [*layout.means.values()]
    )
    block = np.unique(blocks[columns], return_inverse=True)[1]
    noise = np.bincount(block, variances) / np.bincount(block)
    return (np.where(layout.is_mean[columns], MEANS_WEIGHT, 1) / np.sqrt(noise[block] + 1e-6)).astype(
        np.float32
    )


def _folds(
    examples: Examples, labels: np.ndarray, groups: np.ndarray
) -> Iterable[tuple[Examples, np.ndarray, np.ndarray, np.ndarray]]:
    """Examples to fit on and their labels, and held-out vectors and theirs, until those are enough."""
    if np.median(pd.Series(groups).groupby(labels).nunique()) < 2:
        # With one image a class, its top half has to stand in for another image than its bottom half.
        halves = np.concatenate([examples.quadrants[:, :2], examples.quadrants[:, 2:]])
        resizing = np.tile(examples.halved - examples.wholes, (2, 1))
        examples = Examples(halves.mean(axis=1), halves, halves.mean(axis=1) + resizing)
        labels, groups = np.tile(labels, 2), np.arange(2 * len(labels))
    held_out = 0
    for train, test in grouped_splits(
        labels, groups, min(FOLDS, pd.Series(groups).groupby(labels).nunique().max()), 0
    ):
        test = test[np.isin(labels[test], labels[train])]
        if len(test) and held_out < ENOUGH_HELD_OUT:
            held_out += len(test)
            yield examples.some(train), labels[train], examples.wholes[test], labels[test]


def _fit_weights(scores: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The w ≥ 0 for which softmax(Σ w × scores) is likeliest, with their shares held near the ``prior``."""
    classes = scores.shape[-1]
    smoothing = 1 / (len(labels) + 2)  # Platt's: a few samples, all right, do not prove certainty
    targets = one_hot(labels, classes).T * (1 - smoothing * classes / (classes - 1)) + smoothing / (
        classes - 1
    )

    def cost(weights: np.ndarray) -> float:
        cross_entropy = -(targets * special.log_softmax(np.tensordot(weights, scores, 1), axis=-1)).sum()
        return float(
            cross_entropy + PRIOR_STRENGTH * np.square(weights / (weights.sum() + 1e-9) - prior).sum()
        )

    return optimize.minimize(cost, 5 * prior, bounds=[(0, 100)] * len(prior)).x + 1e-6 * prior
