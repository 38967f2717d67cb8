"""Fit the discriminant on windows to strokes, or to the regions that grow from them."""

import math
from functools import partial

import numpy as np

from .._core.compute import threaded
from .._core.images import Stack
from .._core.tiles import tiles
from .._core.types import Window
from ..embedding.features import fit_features
from ..embedding.planes import BandMix
from ..learning.discriminant import one_hot
from .cells import cell_lines, cell_posterior, label_cells, used_cells, window_vectors
from .constants import CELL, CELL_PRIOR
from .evidence import Grid, as_grid
from .regions import cores, find_regions
from .strokes import Sample
from .windows import WindowClassifier, fit_windows

_SQUARE, _SQUARES = 512, 8  # many or large images teach through this many squares round their marks
_GAP = 4  # unused cells between those squares
_MOST_SUBCLASSES = 32  # each stroke is a subclass or, with more strokes than this, each class
_SPARSE = 0.25  # marks in a larger share of the cells than this need no growing
_CORE = 3  # cells: only those whose square of this side has one label teach, since others straddle a boundary


class MarkedWindows:
    """The marked images as one grid of cells, each below the last. They are measured once, for all folds."""

    def __init__(self, mix: BandMix, pictures: list[Stack], sample: Sample, rotation_invariant: bool) -> None:
        squares = _round_marks(pictures, sample)
        pieces = [pictures[image].window(window) for image, window in squares]
        self.features, self.rotation_invariant = fit_features(mix, pieces), rotation_invariant
        grids = threaded(lambda piece: self.features.measure(piece, *cell_lines(piece.shape, CELL)), pieces)
        tops = np.cumsum([0, *(len(grid) + _GAP for grid in grids)])
        self.sums = np.zeros(
            (tops[-1] - _GAP, *np.max([grid.shape[1:] for grid in grids], axis=0)), np.float32
        )
        cells = np.full(len(sample.rows), -1)
        for (image, window), grid, top in zip(squares, grids, tops, strict=False):
            self.sums[top : top + len(grid), : grid.shape[1]], own = grid, sample.inside(image, window)
            rows, columns = sample.rows[own] - window[0].start, sample.columns[own] - window[1].start
            cells[own] = (top + rows // CELL) * self.sums.shape[1] + columns // CELL
        self.is_seen = cells >= 0  # for each pixel of the sample
        self.sample, self.cells = sample.some(self.is_seen), cells[self.is_seen]
        for k in range(sample.classes.max() + 1):  # no fold may take away all that is seen of a class
            if not np.ptp(self.sample.folds[own_class := self.sample.classes == k]):
                self.sample.folds[own_class] = -1
        self.windows = window_vectors(self.features, self.sums)
        self.is_sparse = len(np.unique(self.cells)) < _SPARSE * np.count_nonzero(self.sums[..., -1])
        strokes = self.sample.strokes * (len(np.unique(self.sample.strokes)) <= _MOST_SUBCLASSES)
        names, subclasses = np.unique([self.sample.classes, strokes], axis=1, return_inverse=True)
        self.owners, self.subclasses = names[0], subclasses.ravel()

    def fit(self, grow: bool, fold: int | None = None) -> WindowClassifier:
        """A few marks cannot show how a texture varies, but the regions that grow from them can."""
        kept = self.sample.folds != fold
        cells, subclasses = np.unique([self.cells[kept], self.subclasses[kept]], axis=1)
        owners = self.owners
        if grow:
            regions = self._regions[fold]
            inner = np.setdiff1d(np.flatnonzero(cores(regions, _CORE) >= 0), cells)
            cells, subclasses = np.append(cells, inner), np.append(subclasses, regions.flat[inner])
        else:  # a stroke by itself is too few windows for a mean
            subclasses, owners = owners[subclasses], np.arange(owners[-1] + 1)
        sums, windows = (each.reshape(-1, each.shape[-1])[cells] for each in (self.sums, self.windows))
        totals = one_hot(owners[subclasses], owners[-1] + 1) @ sums
        return fit_windows(self.features, windows, subclasses, owners, totals, self.rotation_invariant)

    def held_out(self, grow: bool) -> np.ndarray:
        """Shape (pixels, classes): the probabilities of the sample, when each fold's marks are taken away."""
        classes, folds = self.owners[-1] + 1, self.sample.held_out_folds()
        shares = one_hot(self.sample.classes, classes)

        def predict(fold: int) -> None:
            own = self.sample.folds == fold
            if grow:  # the regions' own labels stand in for the map that they would teach
                labels = np.append(self.owners, -1)[self._regions[fold]]
                scores = CELL_PRIOR.clip * one_hot(labels, classes)
            else:
                scores = self.fit(False, fold).scores(self.windows)
                labels = label_cells(scores, self.sums[..., -1] > 0, CELL_PRIOR)
            by_cell = (one_hot(labels, classes) + cell_posterior(scores, CELL_PRIOR)) / 2
            shares[:, own] = by_cell.reshape(classes, -1)[:, self.cells[own]]

        threaded(predict, folds)
        return shares.T

    def grow(self, folds: list[int]) -> None:
        """Grow regions from all the marks, and from all but each of these folds."""
        used = used_cells(self.sums)
        used.flat[self.cells] = True
        grow = partial(self._grown, as_grid(self.features, self.sums, used))
        self._regions = dict(zip([None, *folds], threaded(grow, [None, *folds]), strict=True))

    def _grown(self, grid: Grid, fold: int | None) -> np.ndarray:
        """The subclass of each cell, or -1. One that is outnumbered in all its cells grows no region."""
        kept = self.sample.folds != fold
        pairs, counts = np.unique([self.cells[kept], self.subclasses[kept]], axis=1, return_counts=True)
        cells, subclasses = pairs[:, np.argsort(-counts, kind="stable")]
        cells, first = np.unique(cells, return_index=True)
        pinned = np.full(self.sums.shape[:2], -1)
        seeded, pinned.flat[cells] = np.unique(subclasses[first], return_inverse=True)
        return np.append(seeded, -1)[find_regions(grid, pinned, len(seeded))]


def _round_marks(pictures: list[Stack], sample: Sample) -> list[tuple[int, Window]]:
    """Squares of the images that between them hold much of every class's marks."""
    squares = []
    for image, picture in enumerate(pictures):
        size = picture.shape if math.prod(picture.shape) <= 4 * _SQUARE**2 else (_SQUARE, _SQUARE)
        squares += [(image, tile.own) for tile in tiles(picture.shape, size, 0)]
    classes = sample.classes.max() + 1
    counts = np.array(
        [np.bincount(sample.classes[sample.inside(*own)], minlength=classes) for own in squares]
    )
    by_class = np.argsort(-counts, axis=0, kind="stable")
    useful = list(dict.fromkeys(by_class[np.take_along_axis(counts, by_class, 0) > 0].tolist()))
    areas = np.cumsum([math.prod(side.stop - side.start for side in squares[k][1]) for k in useful])
    affordable = int(np.sum(areas <= _SQUARES * _SQUARE**2))
    return [squares[k] for k in useful[: max(affordable, len(set(by_class[0])))]]
