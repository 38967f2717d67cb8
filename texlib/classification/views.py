"""Classify whole images by several views of their measurements, each trusted as far as it earns.

A view takes some parts of the vector. It whitens them against the scatter within classes, and fits a kernel
ridge regression on the cosines of the results. The views' scores are added, with weights that are fitted on
held-out images and so also make the probabilities calibrated.

Constants were chosen on the development sets that docs/methods.md names.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special

from .._core.compute import threaded
from ..embedding.counts import edges as pattern_edges
from ..embedding.counts import repeated_without_rotation, without_rotation
from ..embedding.measurements import Layout
from ..embedding.whitening import unit, whitened_axes
from .splits import grouped_splits

_DIMENSIONS = 256  # of the whitened vectors; more add nothing but time
_SHRINKAGE = 1.3  # equal variance added in all directions, relative to the mean within a class
_RESIZING = 0.7  # how much of the change from halving an image counts as variation within its class
_EXPOSURE = 0.05  # and a change of exposure of this share
_SHARPNESS = 2.0  # of the kernel exp(sharpness × (cosine - 1))
_RIDGE = 0.01
_MEANS_WEIGHT = 1.5  # a mean stands for a whole histogram, so it weighs more than one bin
_FOLDS = 3
_LOYALTY = 10.0  # held-out errors, in nats, that it takes to move the weights far from their defaults


class Recipe(NamedTuple):
    parts: tuple[str, ...]
    ignores_direction: bool
    trust: float  # its share of the weight, before the labels have their say

    def __str__(self) -> str:
        colour = "colour" if "tints" in self.parts else "grey"
        if "patterns" not in self.parts:
            return f"mean {colour} and contrast"
        return f"{colour} texture, {'in any direction' if self.ignores_direction else 'with its direction'}"


_GREY, _COLOUR = ("patterns", "tones"), ("patterns", "tones", "mixtures", "tints")
GREY_RECIPES = (Recipe(_GREY, True, 0.65), Recipe(_GREY, False, 0.35), Recipe(("tones",), True, 0))
COLOUR_RECIPES = (
    Recipe(_COLOUR, True, 0.65),
    Recipe(_COLOUR, False, 0.35),
    Recipe(("tones", "tints"), True, 0),
)


class Examples(NamedTuple):
    """Training images, as `Layout.vectors`."""

    wholes: np.ndarray  # (images, columns)
    parts: np.ndarray  # (images, 4 quadrants, columns)
    halved: np.ndarray  # (images, columns): at half the size

    def some(self, which: np.ndarray) -> "Examples":
        return Examples(*(each[which] for each in self))


@dataclass
class View:
    columns: np.ndarray
    ignores_direction: bool
    mean: np.ndarray
    axes: np.ndarray  # (columns, dimensions)
    landmarks: np.ndarray  # (examples, dimensions), of unit length
    coefficients: np.ndarray  # (examples, classes)

    def likeness(self, vectors: np.ndarray) -> np.ndarray:
        """The kernel between each vector and each landmark."""
        whitened = unit((_seen(vectors, self.columns, self.ignores_direction) - self.mean) @ self.axes)
        return _kernel(whitened, self.landmarks)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return self.likeness(vectors) @ self.coefficients


def targets(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes, dtype=np.float32)[labels] - np.float32(1 / classes)


def ridge_penalty(view: View) -> np.ndarray:
    """The kernel among a view's landmarks, times the ridge. A little more keeps it positive definite."""
    return _RIDGE * (
        _kernel(view.landmarks, view.landmarks).astype(float) + 0.1 * np.eye(len(view.landmarks))
    )


def _kernel(whitened: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(np.float32(_SHARPNESS) * (whitened @ landmarks.T - 1))


def _seen(vectors: np.ndarray, columns: np.ndarray, ignores_direction: bool) -> np.ndarray:
    rows = vectors.reshape(-1, vectors.shape[-1])
    if ignores_direction and columns[0] == 0:
        rows = without_rotation(rows.copy(), False)
    return rows[:, columns].reshape(*vectors.shape[:-1], -1)


def _columns(layout: Layout, recipe: Recipe) -> np.ndarray:
    columns = layout.columns(*recipe.parts)
    return np.setdiff1d(columns, repeated_without_rotation()) if recipe.ignores_direction else columns


def fit_view(layout: Layout, recipe: Recipe, examples: Examples, labels: np.ndarray, classes: int) -> View:
    columns = _columns(layout, recipe)
    wholes, parts, halved_ = (_seen(each, columns, recipe.ignores_direction) for each in examples)
    members = np.eye(classes, dtype=np.float32)[labels]
    class_means = members.T @ wholes / np.maximum(members.sum(axis=0), 1)[:, None]
    # A mean of n quadrants varies 1 / n as much as one, and their n - 1 contrasts hold all their scatter.
    contrasts = (
        linalg.helmert(parts.shape[1]).astype(np.float32) @ parts / np.float32(math.sqrt(parts.shape[1]))
    )
    scale = _block_scales(layout, columns, np.einsum("ijk,ijk->k", contrasts, contrasts) / len(contrasts))
    natural = np.vstack([wholes - class_means[labels], *contrasts.swapaxes(0, 1)]) * scale
    resized = _RESIZING * (halved_ - wholes) * scale * (columns < pattern_edges(False)[-1])
    exposure = _EXPOSURE * np.isin(columns, layout.columns("tones")) * scale * math.sqrt(len(wholes))
    shrinkage = _SHRINKAGE * max(np.square(natural).sum() / len(columns), 0.01 * len(wholes))
    mean = wholes.mean(axis=0)
    axes = whitened_axes(
        (wholes - mean) * scale,
        np.vstack([natural, resized, exposure], dtype=np.float32),
        shrinkage,
        _DIMENSIONS,
    )
    axes *= scale[:, None]
    landmarks = unit((wholes - mean) @ axes)
    gram = _kernel(landmarks, landmarks).astype(float) + _RIDGE * np.eye(len(labels))
    coefficients = linalg.solve(gram, targets(labels, classes), assume_a="pos").astype(np.float32)
    return View(columns, recipe.ignores_direction, mean, axes, landmarks, coefficients)


def _block_scales(layout: Layout, columns: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Bring each radius, and each other part, to unit noise between quadrants. Noisy ones then count less."""
    by_radius = pattern_edges(False)[3:-1:3]
    means = layout.parts["tones"].start
    starts = [
        *by_radius,
        *(part.start for part in layout.parts.values()),
        *range(means, layout.parts["tints"].stop),
    ]
    _, block = np.unique(np.searchsorted(np.unique(starts), columns, "right"), return_inverse=True)
    noise = np.bincount(block, variances) / np.bincount(block)
    return (np.where(columns >= means, _MEANS_WEIGHT, 1) / np.sqrt(noise[block] + 1e-6)).astype(np.float32)


def held_out_scores(
    layout: Layout,
    recipes: Sequence[Recipe],
    examples: Examples,
    labels: np.ndarray,
    groups: np.ndarray,
    classes: int,
    enough: float = math.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of shape (views, samples, classes), from views that had not seen the sample, and the labels.

    If the first fold holds out ``enough`` samples, the others are skipped.
    """
    if np.median(pd.Series(groups).groupby(labels).nunique()) < 2:
        # With one image a class, its top half has to stand in for another image than its bottom half.
        parts = np.concatenate([examples.parts[:, :2], examples.parts[:, 2:]])
        resizing = np.tile(examples.halved - examples.wholes, (2, 1))
        examples = Examples(parts.mean(axis=1), parts, parts.mean(axis=1) + resizing)
        labels, groups = np.tile(labels, 2), np.arange(2 * len(labels))
    folds = min(_FOLDS, pd.Series(groups).groupby(labels).nunique().max())
    splits = grouped_splits(labels, groups, folds, 0)
    splits = [(train, test[np.isin(labels[test], labels[train])]) for train, test in splits]
    splits = [(train, test) for train, test in splits if len(test)]
    splits = splits[:1] if len(splits[0][1]) >= enough else splits

    def score(job: tuple[Recipe, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        recipe, (train, test) = job
        return fit_view(layout, recipe, examples.some(train), labels[train], classes).scores(
            examples.wholes[test]
        )

    scores = np.concatenate(threaded(score, list(itertools.product(recipes, splits))))
    return scores.reshape(len(recipes), -1, classes), np.concatenate([labels[test] for _, test in splits])


def fit_weights(scores: np.ndarray, labels: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Weights w ≥ 0 for which softmax(Σ w × scores) is likeliest, with their shares held near ``trust``."""
    classes = scores.shape[-1]
    doubt = 1 / (len(labels) + 2)  # Platt's: a few samples, all right, do not prove certainty
    wanted = np.eye(classes)[labels] * (1 - doubt * classes / (classes - 1)) + doubt / (classes - 1)

    def cost(weights: np.ndarray) -> float:
        log_shares = special.log_softmax(np.tensordot(weights, scores, 1), axis=-1)
        return float(
            -(wanted * log_shares).sum()
            + _LOYALTY * np.square(weights / (weights.sum() + 1e-9) - trust).sum()
        )

    return optimize.minimize(cost, 5 * trust, bounds=[(0, 100)] * len(trust)).x + 1e-6 * trust
