"""Give each pixel a class: by the texture of the window round it, and near a boundary by its own codes."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from .._core.compute import one_blas_thread, threaded
from .._core.smoothing import smoothed
from .._core.tiles import Tile, tiles
from .._core.types import Window
from ..embedding.bands import Bands, Picture
from ..embedding.counts import pooled_over_rotations, without_rotation
from ..embedding.measurements import Codes, Layout, fit_layout
from ..embedding.whitening import Projection, whitened_axes
from .boundaries import best_of, likelihood_tables, mean_field, sharpened
from .fine import FineClassifier

CELL = 8  # pixels on a side
TILE, HALO = 1024, 96  # the halo covers the codes' reach and nearly all of the smoothing's

# Of the step on cells. They were chosen on generated mosaics.
_WINDOW = (1,)  # smoothing of the cells' sums, which makes windows about 20 pixels wide
_SHRINKAGE = 0.3  # equal variance added in all directions, relative to the mean within a class
_LOUDEST = 4.0  # the most that one cell may say against a class
_SEPARATION = 30.0  # the score that a typical window has over the nearest other class
_PULL = 12.0
_NEIGHBOURHOODS = ((1, 2, 2), (1, 2, 2), (1, 2), (1, 2), (1, 1))
_APART = 3  # cells between windows that hardly overlap
_NOISE_SAMPLE = 1000  # pairs of those, in each direction, that are enough to find the noise
_SLOW_SHRINKAGE = 3.0  # more than with labels, or some of the noise would look slow
_MEANS_WEIGHT = 4.0  # a mean stands for a whole histogram, so its variance counts as that of several bins
_SAMPLE = 6000  # windows that are enough to find the scatter within classes


class Survey(NamedTuple):
    """A measured tile."""

    codes: Codes
    sums: np.ndarray  # (cell rows, cell columns, sums)
    windows: np.ndarray  # the vector of the window round each cell
    valid: np.ndarray  # for each pixel

    @property
    def used(self) -> np.ndarray:
        """The cells that hold anything."""
        return self.sums[..., -1] > 0


def cell_lines(shape: tuple[int, ...], cell: int) -> list[np.ndarray]:
    return [np.append(np.arange(0, side, cell), side) for side in shape]


def used_cells(sums: np.ndarray) -> np.ndarray:
    """The cells that are full enough to learn from."""
    sizes = sums[..., -1]
    return sizes >= np.median(sizes[sizes > 0]) / 2 if sizes.any() else sizes > 0


def survey(layout: Layout, picture: Picture, window: Window = np.s_[:, :]) -> Survey:
    codes = layout.codes(picture, window)
    valid = ~picture.missing(window)
    sums = layout.cell_sums(codes, *cell_lines(valid.shape, CELL))
    return Survey(codes, sums, window_vectors(layout, sums), valid)


def window_vectors(layout: Layout, sums: np.ndarray) -> np.ndarray:
    return layout.vectors(smoothed(sums, _WINDOW, axis=0))


def slow_projection(layout: Layout, windows: np.ndarray, used: np.ndarray, count: int) -> Projection:
    """The mixtures of windows' vectors that change most slowly across images, scaled to unit noise.

    What tells regions apart survives smoothing, and the grain within one texture does not (Wiskott and
    Sejnowski's slow features, 2002).
    """
    step = max(2, math.isqrt(used.size // _NOISE_SAMPLE)) if 2 * used.sum() > _NOISE_SAMPLE else 1
    # Windows a little way apart mostly show one texture, so their differences are its noise.
    gaps = [
        (windows[a] - windows[b])[used[a] & used[b]]
        for a, b in (
            (np.s_[_APART::step, ::step], np.s_[:-_APART:step, ::step]),
            (np.s_[1::step, _APART::step], np.s_[1::step, :-_APART:step]),
        )
    ]
    noise = np.concatenate([*gaps, np.zeros_like(windows[0, :1])])
    weights = smoothed(used[::step, ::step], (1, 1))
    means = smoothed(windows[::step, ::step] * used[::step, ::step, None], (1, 1), axis=0)
    kept = np.s_[::2, ::2] if min(weights.shape) > 12 else np.s_[:, :]
    samples = (means / np.maximum(weights, 1e-6)[..., None])[kept][weights[kept] >= 0.3 * weights[kept].max()]
    noise *= np.float32(math.sqrt(0.5 / len(noise)))
    # The means have units of their own, so they are brought to those of the histograms.
    variances, is_mean = (
        np.square(noise).sum(axis=0),
        np.arange(noise.shape[1]) >= layout.parts["tones"].start,
    )
    typical = float(variances[~is_mean].mean()) + 1e-6
    scale = np.where(is_mean, np.sqrt(_MEANS_WEIGHT * typical / (variances + 1e-6)), 1).astype(np.float32)
    mean = samples.mean(axis=0)
    shrinkage = _SLOW_SHRINKAGE * typical * max(1, 2 * _NOISE_SAMPLE / len(noise))
    return Projection(
        mean, whitened_axes((samples - mean) * scale, noise * scale, shrinkage, count) * scale[:, None]
    )


class Discriminant(NamedTuple):
    """Linear scores of windows, one for each class."""

    weights: np.ndarray  # (columns, classes)
    offsets: np.ndarray
    firsts: np.ndarray | None = None  # if classes have several looks, and so columns: the first of each

    def scores(self, windows: np.ndarray) -> np.ndarray:
        scores = np.ascontiguousarray(np.moveaxis(windows @ self.weights + self.offsets, -1, 0))
        return scores if self.firsts is None else np.maximum.reduceat(scores, self.firsts)


def label_cells(scores: np.ndarray, used: np.ndarray, pinned: np.ndarray | None = None) -> np.ndarray:
    """Compact regions from scores of shape (classes, rows, columns)."""
    scores = smoothed(np.maximum(scores - scores.max(axis=0), np.float32(-_LOUDEST)) * used, (1,))
    start = np.where(used, best_of(smoothed(scores, (1, 2))), -1)
    return mean_field(scores, start, _NEIGHBOURHOODS, _PULL, pinned)


def fit_discriminant(means: np.ndarray, residuals: np.ndarray, first_mean: int) -> Discriminant:
    """Fisher's: weights = within⁻¹ × each class's mean, from windows less the mean of their class."""
    residuals = residuals[:: 1 + len(residuals) // _SAMPLE]
    within = residuals.T @ residuals / np.float32(len(residuals))
    # The columns from first_mean on have units of their own, so each is shrunk by its own variance.
    floor, is_mean = within.diagonal().copy(), np.arange(len(within)) >= first_mean
    floor[~is_mean] = floor[~is_mean].mean()
    within[np.diag_indices_from(within)] += _SHRINKAGE * max(1, len(within) / len(residuals)) * floor + 1e-6
    centre = means.mean(axis=0)
    weights = linalg.cho_solve(
        linalg.cho_factor(within, check_finite=False), (means - centre).T, check_finite=False
    )
    products = (means - centre) @ weights
    own = products.diagonal()
    gaps = np.where(np.eye(len(own), dtype=bool), np.inf, (own + own[:, None]) / 2 - products).min(axis=1)
    scale = min(1, _SEPARATION / max(float(np.median(gaps)), 1e-9))  # or every cell would be certain
    return Discriminant(
        (scale * weights).astype(np.float32), (-scale * (centre @ weights + own / 2)).astype(np.float32)
    )


class PixelClassifier(NamedTuple):
    layout: Layout
    discriminant: Discriminant
    tables: np.ndarray  # of `likelihood_tables`
    fine: FineClassifier | None = None
    rotation_invariant: bool = False

    def label(self, picture: Picture, pinned: np.ndarray | None = None) -> np.ndarray:
        """The number of each pixel's class, or -1 where it is missing. ``pinned`` fixes some."""
        return by_tile(picture.pixels.shape, lambda tile: self.label_tile(picture, tile, pinned))

    def label_tile(self, picture: Picture, tile: Tile, pinned: np.ndarray | None = None) -> np.ndarray:
        pins = None if pinned is None else pinned[tile.with_halo]
        measured = survey(self.layout, picture, tile.with_halo)
        cells = label_cells(
            self.discriminant.scores(_seen(measured.windows, self.rotation_invariant)),
            measured.used,
            None if pins is None else cell_labels(pins),
        )
        labels = sharpened(
            measured.codes, pixel_labels(cells, measured.valid, pins), self.tables, tile.inner, pins
        )
        return (
            labels
            if self.fine is None
            else self.fine.overrule(self.layout.bands, picture, tile, labels, pins)
        )


def _seen(windows: np.ndarray, rotation_invariant: bool) -> np.ndarray:
    rows = windows.reshape(-1, windows.shape[-1])
    return without_rotation(rows.copy(), False).reshape(windows.shape) if rotation_invariant else windows


def by_tile(shape: tuple[int, ...], label: Callable[[Tile], np.ndarray]) -> np.ndarray:
    labels = np.empty(shape[:2], np.int32)

    def fill(tile: Tile) -> None:
        labels[tile.own] = label(tile)

    with one_blas_thread():
        threaded(fill, tiles(shape, (TILE, TILE), HALO))
    return labels


def pixel_labels(cells: np.ndarray, valid: np.ndarray, pinned: np.ndarray | None) -> np.ndarray:
    """Each valid pixel takes its cell's label or, if that has none, the nearest cell's."""
    labels = filled(cells).repeat(CELL, 0).repeat(CELL, 1)[: len(valid), : valid.shape[1]]
    return np.where(valid, labels if pinned is None else np.where(pinned >= 0, pinned, labels), np.int32(-1))


def filled(labels: np.ndarray) -> np.ndarray:
    """Replace each negative label by the nearest other, or by 0 if there is none."""
    if labels.min() >= 0 or labels.max() < 0:
        return np.maximum(labels, 0)
    return labels[
        tuple(ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True))
    ]


def cell_labels(labels: np.ndarray) -> np.ndarray:
    """For each cell, the one label that its labelled pixels share, and otherwise -1."""
    starts = [np.arange(0, side, CELL) for side in labels.shape]

    def over_cells(extreme: np.ufunc, values: np.ndarray) -> np.ndarray:
        return extreme.reduceat(extreme.reduceat(values, starts[0]), starts[1], axis=1)

    highest = over_cells(np.maximum, labels)
    return np.where(
        over_cells(np.minimum, np.where(labels < 0, highest.max(), labels)) == highest, highest, -1
    )


def learn(
    layout: Layout,
    windows: np.ndarray,
    sums: np.ndarray,
    labels: np.ndarray,
    classes: int,
    rotation_invariant: bool,
) -> PixelClassifier:
    """From labelled windows, as rows, and the total ``sums`` of each class."""
    windows, members = _seen(windows, rotation_invariant), np.eye(classes, dtype=np.float32)[labels]
    means = members.T @ windows / np.maximum(members.sum(axis=0), 1)[:, None]
    return PixelClassifier(
        layout,
        fit_discriminant(means, windows - means[labels], layout.parts["tones"].start),
        likelihood_tables(layout, pooled_over_rotations(sums) if rotation_invariant else sums),
        rotation_invariant=rotation_invariant,
    )


def learn_from_images(
    bands: Bands, pictures: Sequence[Picture], labels: np.ndarray, classes: int, rotation_invariant: bool
) -> list[PixelClassifier]:
    """From images of one class each. For colour ones, a second classifier serves grey images."""
    layout, rng = fit_layout(bands, pictures), np.random.default_rng(0)
    each = math.ceil(_SAMPLE / len(pictures))

    def sample(job: tuple[Picture, np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
        measured = survey(layout, job[0])
        windows = measured.windows[measured.used]
        return windows[job[1].permutation(len(windows))[:each]], measured.sums.sum(axis=(0, 1))

    parts, totals = zip(
        *threaded(sample, list(zip(pictures, rng.spawn(len(pictures)), strict=True))), strict=True
    )
    windows, owners = np.concatenate(parts), labels.repeat([len(part) for part in parts])
    sums = np.eye(classes)[labels].T @ np.array(totals)
    models = [learn(layout, windows, sums, owners, classes, rotation_invariant)]
    if bands.kind == "colour":
        grey = layout.columns("patterns", "shades", "tones")
        models.append(
            learn(layout.in_grey, windows[:, grey], sums[:, grey], owners, classes, rotation_invariant)
        )
    return models
