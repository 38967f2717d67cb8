"""Learn the classes of pixels from a few marks on the image itself."""

import math

import numpy as np
from scipy import ndimage

from .._core.compute import one_blas_thread, threaded
from .._core.tiles import tiles
from .._core.types import Window
from ..embedding.bands import Picture, fit_bands
from ..embedding.measurements import Layout, fit_layout
from .evidence import as_grid
from .fine import fit_fine
from .pixels import CELL, PixelClassifier, cell_lines, learn, used_cells, window_vectors
from .regions import cores, find_regions

_CROP, _CROPS = 512, 8  # a large image teaches through this many squares round its marks
_MOST_LOOKS = 32  # with more strokes than this, a class has one look
_GAP = 4  # unused cells between those squares
_CORE = 3  # cells: only those whose square of this side has one label teach, since others straddle a boundary


def learn_from_marks(
    pictures: list[Picture], marks: list[np.ndarray], rotation_invariant: bool = False
) -> PixelClassifier:
    """``marks`` hold each marked pixel's class from 0, and -1 elsewhere."""
    classes = max(int(pinned.max()) for pinned in marks) + 1
    parts = [
        (k, window) for k, pinned in enumerate(marks) if pinned.max() >= 0 for window in _round_marks(pinned)
    ]
    pieces = [pictures[k]._replace(pixels=pictures[k].pixels[window]) for k, window in parts]
    pins = [marks[k][window].astype(np.int16) for k, window in parts]
    layout = fit_layout(fit_bands(pieces), pieces)
    with one_blas_thread():
        sums = threaded(lambda p: layout.measure(p, *cell_lines(p.pixels.shape[:2], CELL)), pieces)
        in_cells = [_marks_in_cells(each, classes) for each in pins]
        model = _learn_textures(layout, _stacked(sums), _stacked(in_cells), rotation_invariant)
        return model._replace(fine=fit_fine(layout.bands, pieces, pins, classes))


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
    layout: Layout, sums: np.ndarray, marks: np.ndarray, rotation_invariant: bool
) -> PixelClassifier:
    """A few marks cannot show how a texture varies, but the regions that grow from them can."""
    classes, is_marked = marks.shape[-1], marks.any(axis=-1)
    *marked, marked_classes = np.nonzero(marks)
    marked_looks, owners = _looks(marks)
    # A look can be outnumbered in all its cells, and then grows no region.
    is_main = marked_classes == marks.argmax(axis=-1)[*marked]
    pinned, used = np.full(is_marked.shape, -1), used_cells(sums) | is_marked
    seeded, pinned[is_marked] = np.unique(marked_looks[is_main], return_inverse=True)
    regions = find_regions(as_grid(layout, sums, used), pinned, len(seeded)) if used.sum() > 1 else pinned
    is_known = (cores(regions, _CORE) >= 0) & ~is_marked
    cells = tuple(np.hstack([marked, np.nonzero(is_known)]))
    looks = np.append(marked_looks, seeded[regions[is_known]])
    totals = np.eye(classes, dtype=np.float32)[owners[looks]].T @ sums[cells]
    model = learn(layout, window_vectors(layout, sums)[cells], totals, looks, len(owners), rotation_invariant)
    return model._replace(
        discriminant=model.discriminant._replace(firsts=owners.searchsorted(range(classes)))
    )


def _looks(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stroke may be another look of its class. Gives those of ``marks.nonzero()``, and their classes."""
    strokes = np.dstack([ndimage.label(marks[..., k], np.ones((3, 3)))[0] for k in range(marks.shape[-1])])
    *_, classes = places = np.nonzero(marks)
    is_few = strokes.max(axis=(0, 1)).sum() <= _MOST_LOOKS
    names, looks = np.unique(
        np.column_stack([classes, strokes[places] * is_few]), axis=0, return_inverse=True
    )
    return looks.ravel(), names[:, 0]


def _marks_in_cells(pinned: np.ndarray, classes: int) -> np.ndarray:
    """Shape (rows, columns, classes): how many pixels of each cell are marked with each class."""
    rows, columns = np.nonzero(pinned >= 0)
    counts = np.zeros((*(math.ceil(side / CELL) for side in pinned.shape), classes), np.int16)
    np.add.at(counts, (rows // CELL, columns // CELL, pinned[rows, columns]), 1)
    return counts
