"""The evidence that two regions are different textures: above 0, they stay apart.

No single measure serves fine and coarse textures alike, so it is a weighted sum of the logarithms of several.
tuning/merging.py fits the weights, on generated mosaics.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._core.smoothing import smoothed
from ..embedding.features import Features
from ..learning.discriminant import Discriminant, fit_discriminant, one_hot
from ..learning.neighbours import squared_distances
from ..learning.whitening import scatter
from .cells import window_vectors
from .slow_features import slow_projection

_WHOLE, _FINE = slice(20), slice(20, 30)  # slow features of all the counts, and of radius 1 alone
_DRIFT = (1, 2)  # smoothing that leaves a region's slow variation, and not its grain
_LEAST_VARIANCE = 0.02  # within regions, where the noise of a window is 1
# A cell counts as at most this far from its mean, in slow features and in chroma.
# Otherwise a wrong merge would inflate the variance that should expose it.
_WINSORISING = (3.0, 12.0)
_DOUBT = 8  # log-odds between two regions' means, when a cell is judged to look like one or the other
# Runs of histograms that are compared directly: the first of each, and the one after its last.
_HISTOGRAMS = {
    "finest": (("signs", 1), ("levels", 1)),
    "levels": (("levels", 1), ("shapes", 1)),
    "signs": (("signs", 2), ("levels", 2)),
    "coarse": (("signs", 4), ("brightness-contrast", 0)),
    "brightness-contrast": (("brightness-contrast", 0), None),
}

# The weight of each of the `measures`, for regions that touch and for those that do not.
# The measures overlap, so some weights only correct others, and a sign means little by itself.
WEIGHTS = {
    "fine separation": (4.3, 2.4),
    "distance": (-2.3, 1.1),
    "confusion": (-8.4, -1.3),
    "fine confusion": (-6.2, -3.4),
    "drift": (-3.5, -1.9),
    "levels gap": (-2.5, 0.2),
    "brightness-contrast gap": (1.6, 1.3),
    "uneven levels": (6.1, 0.6),
    "uneven signs": (-6.4, -0.5),
    "uneven coarse": (6.9, 2.1),
    "uneven brightness-contrast": (-1.5, 2.3),
    "plain patterns": (5.0, 1.5),
    "chroma": (6.0, 6.0),
    "brightness": (3.9, 0.2),
    "border": (-5.2, 0.0),
    "area": (7.5, 3.9),
    "cells": (-1.4, 1.1),
    "regions": (6.2, 1.2),
    "prior": (-68.7, -31.4),
}

_MOST_CELLS = 64**2  # areas in a larger grid are scaled to this one, so that size alone makes no regions
_PLAIN = 16.0  # a squared step in brightness or hue, over the sum of the two variances
_PLAIN_GAP = 1.7  # between the finest patterns of two regions, over the unevenness within them
_CHROMA_GAIN = 2.0  # light seldom changes a hue, so a smaller step in one is plain
_LEAST_COLOUR_VARIANCE = 1e-4  # the least variance of either
_SUDDEN = 0.7  # of a difference in brightness must happen at the border, or it is shading
_REACH = 4  # cells between the two sides of a border when its step is measured
_GRADUAL = 0.575  # of the whole difference happens at the border: less in uneven plates, and more in mosaics


class Grid(NamedTuple):
    """An image as cells."""

    vectors: np.ndarray  # (dimensions, rows, columns): slow features of the windows, fine ones, and chroma
    roots: dict[str, np.ndarray]  # (blocks, bins) for each of `_HISTOGRAMS`: root shares round 2×2 cells
    colours: np.ndarray  # (planes, rows, columns): mean brightness, then any chroma and their contrasts
    used: np.ndarray  # (rows, columns)
    rounding: float  # a step in brightness up to this is only the rounding of grey levels


def as_grid(features: Features, sums: np.ndarray, used: np.ndarray) -> Grid:
    windows, columns = window_vectors(features, sums), features.columns
    finest = windows[..., : columns.histograms["shapes", 1].stop]
    vectors = np.zeros((_FINE.stop, *used.shape), np.float32)
    for out, seen in zip((vectors[_WHOLE], vectors[_FINE]), (windows, finest), strict=True):
        slow = slow_projection(features, seen, used, len(out))(seen)
        out[: slow.shape[-1]] = np.moveaxis(slow, -1, 0)
    wanted = [
        place for name, place in columns.means.items() if name != ("log contrast", 0) and name[0] != "band"
    ]
    colours = np.moveaxis(sums[..., wanted] / np.maximum(sums[..., -1:], 1), -1, 0)
    # Slow features are shrunk too much to show a change of hue alone, so the chroma join them.
    gaps = np.abs(np.diff(colours[1:], axis=2, prepend=colours[1:, :, :1]))[:, used]
    noise = 2 * np.median(gaps, axis=1) + np.sqrt(_LEAST_COLOUR_VARIANCE)
    vectors = np.vstack([vectors, colours[1:] / noise[:, None, None]], dtype=np.float32)
    blocks = window_vectors(features, _in_blocks(sums)).reshape(-1, windows.shape[-1])
    ends = {name: part.start for name, part in columns.histograms.items()} | {None: columns.edges[-1]}
    roots = {
        name: blocks[:, ends[first] : ends[after]].copy() for name, (first, after) in _HISTOGRAMS.items()
    }
    return Grid(vectors, roots, colours, used, 2 * features.mix.dither / features.mix.span.min())


def _in_blocks(values: np.ndarray) -> np.ndarray:
    """Sums of 2×2 cells, over the first two axes."""
    blocks = values[::2, ::2].copy()
    for part in values[::2, 1::2], values[1::2, ::2], values[1::2, 1::2]:
        blocks[: part.shape[0], : part.shape[1]] += part
    return blocks


class Fit(NamedTuple):
    """A linear discriminant of the current regions."""

    means: np.ndarray  # (regions, dimensions)
    discriminant: Discriminant
    residuals: np.ndarray  # (dimensions, cells): each cell less its region's mean

    def log_likelihoods(self, vectors: np.ndarray) -> np.ndarray:
        return self.discriminant.scores(np.moveaxis(vectors, 0, -1))

    @property
    def weights(self) -> np.ndarray:
        return self.discriminant.weights.T


def memberships(labels: np.ndarray) -> np.ndarray:
    """Shape (regions, cells), 0 or 1."""
    return one_hot(labels.ravel(), labels.max() + 1)


def fit_regions(vectors: np.ndarray, members: np.ndarray) -> Fit:
    flat = vectors.reshape(len(vectors), -1)
    means = members @ flat.T / members.sum(axis=1, keepdims=True)
    residuals = (flat - means.T @ members) * members.sum(axis=0)
    limits = np.where(np.arange(len(flat)) < _FINE.stop, *_WINSORISING).astype(np.float32)
    within = (
        scatter(residuals.T.clip(-limits, limits), _LEAST_VARIANCE * members.sum()).astype(float)
        / members.sum()
    )
    return Fit(means, fit_discriminant(means, within), residuals)


def distinctness(measured: Mapping[str, np.ndarray], weights: Mapping[str, tuple] = WEIGHTS) -> np.ndarray:
    """For each pair of regions, from their `measures`."""
    logarithms = np.log([measured[name] for name in weights])
    touching, apart = np.tensordot(np.transpose(list(weights.values())), logarithms, 1)
    return np.asarray(np.where(measured["border"] > 1, touching, apart))


def only_drifts(grid: Grid, labels: np.ndarray) -> bool:
    """Whether no border is sudden, as in one texture that is unevenly lit or seen at a slant."""
    whole, members, borders = grid.vectors[_WHOLE], memberships(labels), _borders(labels)
    fit, touching = fit_regions(whole, members), np.triu(borders, 1)
    steps = np.sum((fit.weights[:, None] - fit.weights) * _across(whole, labels), axis=-1) / _separation(fit)
    is_gradual = np.sum(steps * touching) < _GRADUAL * touching.sum()
    return bool(is_gradual and np.all(_colour_steps(grid, labels, members, borders)[touching > 0] < 1))


def measures(grid: Grid, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Positive numbers, each of shape (regions, regions)."""
    members, borders = memberships(labels), _borders(labels)
    sizes = members.sum(axis=1)
    area = 1 / (1 / sizes + 1 / sizes[:, None])
    every, whole, fine = (fit_regions(grid.vectors[part], members) for part in (slice(None), _WHOLE, _FINE))
    steps = _colour_steps(grid, labels, members, borders)
    measured = {
        "fine separation": _separation(fine),
        "distance": squared_distances(whole.means, whole.means) + 0.1,
        "confusion": _confusion(every, grid.vectors, members),
        "fine confusion": _confusion(fine, grid.vectors[_FINE], members),
        "drift": _drift(whole, members, labels.shape),
        "brightness": 1 + steps[..., 0] ** 2,
        "chroma": 1 + (_CHROMA_GAIN * steps[..., 1:].max(axis=-1, initial=0)) ** 2,
        "border": 1 + borders / np.sqrt(area),  # pieces of one texture meet along a winding line
        "area": area * min(_MOST_CELLS / sizes.sum(), 1),
        "cells": np.full(area.shape, np.clip(sizes.sum(), _MOST_CELLS / 8, _MOST_CELLS)),
        "regions": np.full(area.shape, len(area)),  # among more pairs, some look alike by chance
        "prior": np.exp(np.ones(area.shape)),
    }
    shares = _in_blocks(members.T.reshape(*labels.shape, -1)).reshape(-1, len(sizes)).T / sizes[:, None]
    for name, roots in grid.roots.items():  # squared Hellinger distances, between regions and within them
        means = shares @ roots
        within = np.maximum(shares @ np.einsum("cb,cb->c", roots, roots) - np.square(means).sum(axis=1), 0)
        measured[f"{name} gap"] = squared_distances(means, means) + 1e-3
        measured[f"uneven {name}"] = np.sqrt(np.outer(within + 1e-4, within + 1e-4))
    measured["plain patterns"] = 1 + (measured["finest gap"] / measured["uneven finest"] / _PLAIN_GAP) ** 4
    return measured


def _separation(fit: Fit) -> np.ndarray:
    """Squared distances between the regions' means, in units of the variation within regions."""
    return np.maximum(fit.discriminant.separations(fit.means), 1e-3)


def _confusion(fit: Fit, vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The share of each region's cells that look like the other, added up for the two."""
    scores = fit.log_likelihoods(vectors).reshape(members.shape)
    scores -= np.einsum("rc,rc->c", scores, members)
    scores *= (_DOUBT / _separation(fit)) @ members
    shares = members @ expit(scores).T / members.sum(axis=1, keepdims=True)
    return shares + shares.T + 0.01


def _drift(fit: Fit, members: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How much two regions slowly vary along the line between them, relative to regions in general."""
    residuals = smoothed(fit.residuals.reshape(-1, *shape), _DRIFT).reshape(fit.residuals.shape)
    scores = fit.weights @ residuals
    scores -= np.einsum("rc,rc->c", scores, members)
    variances = members @ np.square(scores).T / members.sum(axis=1, keepdims=True) / _separation(fit) + 0.01
    return np.sqrt(variances * variances.T)


def _colour_steps(grid: Grid, labels: np.ndarray, members: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """How plain a sudden step in brightness or chroma is, beside both regions' variation. 1 is just plain.

    Patterns are blind to such a step, which may be all that tells two regions apart.
    """
    colours, shares = (
        grid.colours.reshape(len(grid.colours), -1).T,
        members / members.sum(axis=1, keepdims=True),
    )
    means = shares @ colours
    # From the mean deviation, which the cells that straddle a border inflate less.
    variances = np.pi / 2 * np.square(shares @ np.abs(colours - members.T @ means)) + _LEAST_COLOUR_VARIANCE
    gaps, steps = np.abs(means[:, None] - means), np.abs(_across(grid.colours, labels))
    sudden = np.where(steps > _SUDDEN * gaps, np.minimum(steps, gaps), 0)
    sudden = np.where(borders[..., None] > 0, sudden, gaps)
    sudden[..., 0] = np.maximum(sudden[..., 0] - grid.rounding, 0)
    return sudden**2 / (variances[:, None] + variances) / _PLAIN


def _across(planes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Shape (regions, regions, planes): the first region less the second, across their border."""
    count = labels.max() + 1
    pairs, changes = np.zeros((count, count, 1)), np.zeros((count, count, len(planes)))
    for here, there in (np.s_[:-_REACH, :], np.s_[_REACH:, :]), (np.s_[:, :-_REACH], np.s_[:, _REACH:]):
        crosses = (labels[here] != labels[there]) & (np.minimum(labels[here], labels[there]) >= 0)
        regions = labels[here][crosses], labels[there][crosses]
        np.add.at(pairs, regions, 1)
        np.add.at(changes, regions, (planes[:, *here] - planes[:, *there])[:, crosses].T)
    return (changes - changes.swapaxes(0, 1)) / np.maximum(pairs + pairs.swapaxes(0, 1), 1)


def _borders(labels: np.ndarray) -> np.ndarray:
    """For each pair of regions, how many sides of cells they share."""
    shifted, size = labels + 1, labels.max() + 2
    pairs = [shifted[1:] * size + shifted[:-1], shifted[:, 1:] * size + shifted[:, :-1]]
    counts = np.bincount(np.concatenate(pairs, axis=None), minlength=size**2).reshape(size, size)[1:, 1:]
    return counts + counts.T
