"""Learn the classes of pixels from a few marks on the image itself."""

import math

import numpy as np
from scipy import ndimage

from .._core.compute import one_blas_thread, threaded
from .._core.images import Stack
from .._core.tiles import tiles
from .._core.types import Window
from ..embedding.features import Features, fit_features
from ..embedding.planes import fit_band_mix
from ..learning.discriminant import one_hot
from .cells import cell_lines, used_cells, window_vectors
from .constants import CELL
from .evidence import as_grid
from .regions import cores, find_regions
from .thin import fit_thin
from .windows import WindowClassifier, fit_windows

_CROP, _CROPS = 512, 8  # a large image teaches through this many squares round its marks
_MOST_SUBCLASSES = 32  # with more strokes than this, a class has one subclass
_GAP = 4  # unused cells between those squares
_CORE = 3  # cells: only those whose square of this side has one label teach, since others straddle a boundary


def learn_from_marks(
    pictures: list[Stack], marks: list[np.ndarray], rotation_invariant: bool = False
) -> WindowClassifier:
    """``marks`` hold each marked pixel's class from 0, and -1 elsewhere."""
    classes = max(int(pinned.max()) for pinned in marks) + 1
    parts = [
        (k, window) for k, pinned in enumerate(marks) if pinned.max() >= 0 for window in _round_marks(pinned)
    ]
    pieces = [pictures[k].window(window) for k, window in parts]
    pins = [marks[k][window].astype(np.int16) for k, window in parts]
    features = fit_features(fit_band_mix(pieces), pieces)
    with one_blas_thread():
        sums = threaded(lambda p: features.measure(p, *cell_lines(p.shape, CELL)), pieces)
        in_cells = [_marks_in_cells(each, classes) for each in pins]
        model = _learn_textures(features, _stacked(sums), _stacked(in_cells), rotation_invariant)
        return model._replace(thin=fit_thin(features.mix, pieces, pins, classes))


def _round_marks(pinned: np.ndarray) -> list[Window]:
    """Squares of the image that between them hold much of every class's marks."""
    if pinned.size <= 4 * _CROP**2:
        return [np.s_[:, :]]
    squares = [tile.own for tile in tiles(pinned.shape, (_CROP, _CROP), 0)]
    counts = np.array(
        [np.bincount(pinned[own].ravel() + 1, minlength=int(pinned.max()) + 2)[1:] for own in squares]
    )
    by_class = np.argsort(-counts, axis=0, kind="stable")
    useful = dict.fromkeys(by_class[np.take_along_axis(counts, by_class, 0) > 0].tolist())
    return [squares[k] for k in list(useful)[: max(_CROPS, counts.shape[1])]]


def _stacked(grids: list[np.ndarray]) -> np.ndarray:
    """Grids of shape (rows, columns, values) as one, each below the last."""
    width = max(grid.shape[1] for grid in grids)
    return np.vstack([np.pad(grid, [(0, _GAP), (0, width - grid.shape[1]), (0, 0)]) for grid in grids])[
        :-_GAP
    ]


def _learn_textures(
    features: Features, sums: np.ndarray, marks: np.ndarray, rotation_invariant: bool
) -> WindowClassifier:
    """A few marks cannot show how a texture varies, but the regions that grow from them can."""
    classes, is_marked = marks.shape[-1], marks.any(axis=-1)
    *marked, marked_classes = np.nonzero(marks)
    marked_subclasses, owners = _subclasses(marks)
    # A subclass can be outnumbered in all its cells, and then grows no region.
    is_main = marked_classes == marks.argmax(axis=-1)[*marked]
    pinned, used = np.full(is_marked.shape, -1), used_cells(sums) | is_marked
    seeded, pinned[is_marked] = np.unique(marked_subclasses[is_main], return_inverse=True)
    regions = find_regions(as_grid(features, sums, used), pinned, len(seeded)) if used.sum() > 1 else pinned
    is_known = (cores(regions, _CORE) >= 0) & ~is_marked
    cells = tuple(np.hstack([marked, np.nonzero(is_known)]))
    subclasses = np.append(marked_subclasses, seeded[regions[is_known]])
    totals = one_hot(owners[subclasses], classes) @ sums[cells]
    return fit_windows(
        features, window_vectors(features, sums)[cells], subclasses, owners, totals, rotation_invariant
    )


def _subclasses(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each stroke is a subclass. Gives those of ``marks.nonzero()``, and their classes."""
    strokes = np.dstack([ndimage.label(marks[..., k], np.ones((3, 3)))[0] for k in range(marks.shape[-1])])
    *_, classes = places = np.nonzero(marks)
    is_few = strokes.max(axis=(0, 1)).sum() <= _MOST_SUBCLASSES
    names, subclasses = np.unique(
        np.column_stack([classes, strokes[places] * is_few]), axis=0, return_inverse=True
    )
    return subclasses.ravel(), names[:, 0]


def _marks_in_cells(pinned: np.ndarray, classes: int) -> np.ndarray:
    """Shape (rows, columns, classes): how many pixels of each cell are marked with each class."""
    rows, columns = np.nonzero(pinned >= 0)
    counts = np.zeros((*(math.ceil(side / CELL) for side in pinned.shape), classes), np.int16)
    np.add.at(counts, (rows // CELL, columns // CELL, pinned[rows, columns]), 1)
    return counts
