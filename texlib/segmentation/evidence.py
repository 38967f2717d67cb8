"""The evidence that two regions are different textures, as log-odds.

No single measure serves fine and coarse textures alike, so several are weighed by logistic regression. The
weights were fitted to pairs of regions met while merging generated mosaics, which docs/methods.md describes.
"""

from typing import NamedTuple

import numpy as np

from .._core.neighbours import squared_distances
from .._core.smoothing import smoothed
from ..embedding.counts import edges as pattern_edges
from ..embedding.measurements import Layout
from ..embedding.whitening import scatter
from .pixels import slow_projection, window_vectors

_WHOLE, _FINE = slice(20), slice(20, 30)  # slow features of all the counts, and of radius 1 alone
_DRIFT = (1, 2)  # smoothing that leaves a region's slow variation, and not its grain
_LEAST_VARIANCE = 0.02  # within regions, where the noise of a window is 1

# Of the logarithms of the `_measures`. Regions that do not touch need a closer likeness.
_TOUCHING = {
    "separation": 1.16,
    "fine separation": 2.27,
    "fine distance": -1.84,
    "fine overlap": -1.63,
    "drift": -1.52,
    "patterns": 1.08,
    "contrast": 0.25,
    "border": -1.85,
    "area": 1.73,
    "tone": 4.0,  # not fitted, since the mosaics never differ in tone alone
}
_APART = {"patterns": 2.31, "contrast": 0.69, "fine drift": -1.17, "area": 1.7, "tone": 4.0}
_TOUCHING_PRIOR, _APART_PRIOR = -9.63, 1.2

_MOST_CELLS = 64**2  # areas in a larger grid are scaled to this one, so that size alone makes no regions
_PLAIN = 16.0  # a squared step in brightness or hue, over the sum of the two variances
_QUIET_TONE = 1e-4  # the least variance of either
_SUDDEN = 0.7  # of a difference in brightness must happen at the border, or it is shading
_REACH = 4  # cells between the two sides of a border when its step is measured
_GRADUAL = 0.5  # of the whole difference. Between two textures the step is near 1
_SAME_PATTERNS = 0.006  # squared Hellinger distance; nearer regions are one, like the parts of a shaded blank


class Grid(NamedTuple):
    """An image as cells."""

    vectors: np.ndarray  # (dimensions, rows, columns): slow features of the windows, fine ones, and hues
    patterns: np.ndarray  # (cells, bins): the counts of the finest patterns
    contrast: np.ndarray  # (cells,): mean log contrast
    tones: np.ndarray  # (planes, rows, columns): mean brightness, then any hues and their contrasts
    used: np.ndarray  # (rows, columns)
    rounding: float  # a step in brightness up to this is only the rounding of grey levels


def as_grid(layout: Layout, sums: np.ndarray, used: np.ndarray, dither: float = 0) -> Grid:
    windows, ends = window_vectors(layout, sums), pattern_edges(False)
    vectors = np.zeros((_FINE.stop, *used.shape), np.float32)
    for out, seen in zip((vectors[_WHOLE], vectors[_FINE]), (windows, windows[..., : ends[3]]), strict=True):
        slow = slow_projection(layout, seen, used, len(out)).apply(seen)
        out[: slow.shape[-1]] = np.moveaxis(slow, -1, 0)
    means = np.moveaxis(sums[..., layout.parts["tones"].start : -1] / np.maximum(sums[..., -1:], 1), -1, 0)
    patterns, rounding = sums[..., : ends[1]].reshape(used.size, -1), 2 * dither / layout.bands.span.min()
    tones = np.delete(means[:6], 1, axis=0)
    # Slow features are shrunk too much to show a change of hue alone, so the hues join them.
    gaps = np.abs(np.diff(tones[1:], axis=2, prepend=tones[1:, :, :1]))[:, used]
    noise = 2 * np.median(gaps, axis=1) + np.sqrt(_QUIET_TONE)
    vectors = np.vstack([vectors, tones[1:] / noise[:, None, None]], dtype=np.float32)
    return Grid(vectors, patterns.copy(), means[1].ravel(), tones, used, rounding)


class Fit(NamedTuple):
    """A linear discriminant of the current regions."""

    means: np.ndarray  # (regions, dimensions)
    weights: np.ndarray  # within⁻¹ × means
    residuals: np.ndarray  # (dimensions, cells): each cell less its region's mean

    def log_likelihoods(self, vectors: np.ndarray) -> np.ndarray:
        return (
            np.tensordot(self.weights, vectors, 1) - np.sum(self.weights * self.means, 1)[:, None, None] / 2
        )


def memberships(labels: np.ndarray) -> np.ndarray:
    """Shape (regions, cells), 0 or 1."""
    return (labels.ravel() == np.arange(labels.max() + 1)[:, None]).astype(np.float32)


def fit_regions(vectors: np.ndarray, members: np.ndarray) -> Fit:
    flat = vectors.reshape(len(vectors), -1)
    means = members @ flat.T / members.sum(axis=1, keepdims=True)
    residuals = (flat - means.T @ members) * members.sum(axis=0)
    within = scatter(residuals.T) / members.sum() + _LEAST_VARIANCE * np.eye(len(flat))
    return Fit(means, np.linalg.solve(within, means.T).T.astype(np.float32), residuals)


def distinctness(grid: Grid, labels: np.ndarray) -> np.ndarray:
    """For each pair of regions; above 0 if they are likelier two textures than one."""
    measures = _measures(grid, labels)
    touching, apart = (
        sum(weight * np.log(measures[name]) for name, weight in weights.items())
        for weights in (_TOUCHING, _APART)
    )
    odds = np.where(measures["border"] > 1, touching + _TOUCHING_PRIOR, apart + _APART_PRIOR)
    is_one = (measures["patterns"] < _SAME_PATTERNS) & (measures["tone"] < 2)
    return np.where(is_one, np.minimum(odds, -1), odds)


def only_drifts(grid: Grid, labels: np.ndarray) -> bool:
    """Whether no border is sudden, as in one texture that is unevenly lit or seen at a slant."""
    fine, members, borders = grid.vectors[_FINE], memberships(labels), _borders(labels)
    fit, touching = fit_regions(fine, members), np.triu(borders, 1)
    steps = np.sum((fit.weights[:, None] - fit.weights) * _across(fine, labels), axis=-1) / _separation(fit)
    is_gradual = np.sum(steps * touching) < _GRADUAL * touching.sum()
    return bool(is_gradual and np.all(_tone_step(grid, labels, members, borders)[touching > 0] < 1))


def _measures(grid: Grid, labels: np.ndarray) -> dict[str, np.ndarray]:
    members, borders = memberships(labels), _borders(labels)
    sizes = members.sum(axis=1)
    area, contrast = 1 / (1 / sizes + 1 / sizes[:, None]), members @ grid.contrast / sizes
    whole, fine = (fit_regions(grid.vectors[part], members) for part in (_WHOLE, _FINE))
    return {
        "separation": _separation(whole),
        "fine separation": _separation(fine),
        "fine distance": squared_distances(fine.means, fine.means) + 0.1,
        "fine overlap": _overlap(fine, members, labels.shape, ()),
        "drift": _overlap(whole, members, labels.shape, _DRIFT),
        "fine drift": _overlap(fine, members, labels.shape, _DRIFT),
        "patterns": _hellinger(members @ grid.patterns),
        "tone": 1 + _tone_step(grid, labels, members, borders) ** 2,
        "contrast": np.square(contrast - contrast[:, None]) + 0.01,
        "border": 1 + borders / np.sqrt(area),  # pieces of one texture meet along a winding line
        "area": area * min(_MOST_CELLS / sizes.sum(), 1),
    }


def _separation(fit: Fit) -> np.ndarray:
    """Squared distances between the regions' means, in units of the variation within regions."""
    products = fit.weights @ fit.means.T
    return np.maximum(products.diagonal() + products.diagonal()[:, None] - 2 * products, 1e-3)


def _overlap(fit: Fit, members: np.ndarray, shape: tuple[int, ...], smoothing: tuple[int, ...]) -> np.ndarray:
    """How much two regions themselves vary along the line between them, relative to regions in general."""
    residuals = smoothed(fit.residuals.reshape(-1, *shape), smoothing).reshape(fit.residuals.shape)
    scores = fit.weights @ residuals
    scores -= np.einsum("rc,rc->c", scores, members)
    variances = members @ np.square(scores).T / members.sum(axis=1, keepdims=True) / _separation(fit) + 0.01
    return np.sqrt(variances * variances.T)


def _tone_step(grid: Grid, labels: np.ndarray, members: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """How plain a sudden step in brightness or hue is, beside both regions' own variation. 1 is just plain.

    Patterns are blind to such a step, which may be all that tells two regions apart.
    """
    tones, shares = grid.tones.reshape(len(grid.tones), -1).T, members / members.sum(axis=1, keepdims=True)
    means = shares @ tones
    # From the mean deviation, which the cells that straddle a border inflate less.
    variances = np.pi / 2 * np.square(shares @ np.abs(tones - members.T @ means)) + _QUIET_TONE
    gaps, steps = np.abs(means[:, None] - means), np.abs(_across(grid.tones, labels))
    sudden = np.where(steps > _SUDDEN * gaps, np.minimum(steps, gaps), 0)
    sudden = np.where(borders[..., None] > 0, sudden, gaps)
    sudden[..., 0] = np.maximum(sudden[..., 0] - grid.rounding, 0)
    return np.max(sudden**2 / (variances[:, None] + variances), axis=-1) / _PLAIN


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


def _hellinger(counts: np.ndarray) -> np.ndarray:
    roots = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    return np.maximum(2 - 2 * roots @ roots.T, 0) + 1e-4


def _borders(labels: np.ndarray) -> np.ndarray:
    """For each pair of regions, how many sides of cells they share."""
    shifted, size = labels + 1, labels.max() + 2
    pairs = [shifted[1:] * size + shifted[:-1], shifted[:, 1:] * size + shifted[:, :-1]]
    counts = np.bincount(np.concatenate(pairs, axis=None), minlength=size**2).reshape(size, size)[1:, 1:]
    return counts + counts.T
