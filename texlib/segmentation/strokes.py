"""Sample the marked pixels, and deal their strokes into folds, so that whole strokes can be held out."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._core.types import Window
from .constants import CELL, FOLDS, MARKS_SAMPLE

_BLOCK = 16  # cells. A painted area larger than such a square is cut into them, and each counts as a stroke


class Sample(NamedTuple):
    """Of marked pixels, with as many of each class as its marks allow."""

    images: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray
    strokes: np.ndarray  # numbered from 0, class by class
    folds: np.ndarray  # -1 for a lone pixel, which cannot be held out

    def some(self, which: np.ndarray) -> "Sample":
        return Sample._make(each[which] for each in self)

    def inside(self, image: int, window: Window) -> np.ndarray:
        rows, columns = window
        is_level = (self.images == image) & (rows.start <= self.rows) & (self.rows < rows.stop)
        return np.flatnonzero(is_level & (columns.start <= self.columns) & (self.columns < columns.stop))

    def has_spare_stroke(self) -> np.ndarray:
        """For each class. If not, its folds are pieces of one stroke, which are too alike to judge by."""
        firsts = np.unique(self.strokes, return_index=True)[1]
        return np.bincount(self.classes[firsts], self.folds[firsts] >= 0) > 1

    def held_out_folds(self) -> list[int]:
        return np.unique(self.folds[self.folds >= 0]).tolist()

    def recalls(self, predicted: np.ndarray) -> np.ndarray:
        """The share of each class's pixels that are right."""
        return np.bincount(self.classes, predicted == self.classes) / np.bincount(self.classes)


def sample_marks(marks: list[np.ndarray], classes: int) -> Sample:
    """``marks`` hold each marked pixel's class from 0, and -1 elsewhere."""
    present = [np.flatnonzero(np.bincount(pinned[pinned >= 0])) for pinned in marks]
    quotas = np.ceil(MARKS_SAMPLE / classes / np.bincount(np.concatenate(present)))
    rng, parts = np.random.default_rng(0), []
    for image, (pinned, own) in enumerate(zip(marks, present, strict=True)):
        for k in own:
            rows, columns = np.divmod(np.flatnonzero(pinned == k), pinned.shape[1])
            chosen = np.sort(rng.choice(len(rows), int(min(quotas[k], len(rows))), replace=False))
            strokes = _strokes(rows // CELL, columns // CELL, chosen)
            parts.append(np.broadcast_arrays(image, rows[chosen], columns[chosen], k, strokes))
    images, rows, columns, labels, strokes = np.hstack(parts)
    strokes = np.unique((labels * len(marks) + images) * (strokes.max() + 1) + strokes, return_inverse=True)[
        1
    ]
    sample = Sample(images, rows, columns, labels, strokes, np.empty_like(labels))
    for label in range(classes):
        sample.folds[labels == label] = _folds(sample.some(labels == label))
    return sample


def _folds(own: Sample) -> np.ndarray:
    """Of one class: by image, lest a learner tell a class by its image; else by stroke; else along one."""
    if np.ptp(own.images % FOLDS):
        return own.images % FOLDS
    order = own.strokes - own.strokes.min()
    if not order.any():
        order = np.argsort(np.argsort(max(own.rows, own.columns, key=np.ptp), kind="stable"))
    return np.where(order.any(), order * FOLDS // (order.max() + 1), -1)


def _strokes(rows: np.ndarray, columns: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The stroke of each chosen mark, given the cells of all the marks of one class."""
    is_marked = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    is_marked[rows, columns] = True
    areas, count = ndimage.label(is_marked, np.ones((3, 3)))
    rows, columns = rows[chosen], columns[chosen]
    own, blocks = areas[rows, columns], rows // _BLOCK * is_marked.shape[1] + columns // _BLOCK
    return np.where(np.bincount(areas.ravel())[own] > _BLOCK**2, count + 1 + blocks, own)
