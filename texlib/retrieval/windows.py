"""The default method: the embedding of overlapping windows at every scale, so any part can be found."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import imagecodecs
import numpy as np

from .._core.arguments import whole_number
from .._core.compute import inline, kernel, spans
from .._core.pictures import as_picture
from .._core.types import Pair
from ..embedding.counts import cell_counts, edges, histograms, roots
from ..embedding.projection import DIMENSIONS, fit_projection
from ..learning.whitening import Projection, unit
from .feedback import Query, Search, Step
from .outlines import outline
from .sizes import counts_at_sizes
from .spreading import CANDIDATES, learn_query, spread
from .table import Table

_UNIT = 127  # vectors are kept as signed bytes, so a search reads a quarter of the memory
_FINER = 256  # a query is kept in two bytes, this much more finely
_BATCH = 512  # windows whose counts stay in cache
_COMMON_SAMPLE = 4000  # areas that are enough to find what much of the collection shares


@dataclass(frozen=True)
class WindowMethod:
    """Stores the pattern counts of each cell. They never go stale, so the projection can be refitted."""

    color: bool = False
    rotation_invariant: bool = False
    cell: int = 32

    ignores_gain = True
    area: ClassVar[np.dtype] = np.dtype([("box", "<i4", 4), ("vector", "i1", DIMENSIONS)])

    def __post_init__(self) -> None:
        whole_number("cell", self.cell, 16, 512)

    @property
    def _scale(self) -> float:
        """Of the stored roots: a cell is under twice its nominal side, so they fit in a byte."""
        return min(2, 127 / self.cell)

    def _lines(self, length: int) -> np.ndarray:
        """Where each cell along one side starts, and where the last ends."""
        count = max(length // self.cell, 2)
        return -(-np.arange(count + 1) * length // count)

    def _roots(self, counts: np.ndarray) -> np.ndarray:
        return roots(counts, self.color, self.rotation_invariant)

    def extract(self, image: np.ndarray) -> bytes:
        rows, columns = map(self._lines, image.shape[:2])
        counts = cell_counts(as_picture(image), rows, columns, self.color)
        # A count's noise grows as its root, so a byte holds the root well enough.
        steps = np.rint(np.sqrt(counts, dtype=np.float32) * self._scale).astype(np.uint8)
        return bytes(imagecodecs.zstd_encode(steps, 1))

    def _windows(self, data: bytes, shape: Pair) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Batches of boxes with their four quadrants' counts: the whole image, then 2×2 cells, 4×4, ..."""
        down, across = map(self._lines, shape)
        steps = np.frombuffer(imagecodecs.zstd_decode(data), np.uint8).reshape(
            len(down) - 1, len(across) - 1, edges(self.color)[-1]
        )
        cells = np.square(steps, dtype=np.float32)
        halves = [half.sum(axis=0) for half in np.array_split(cells, 2)]
        yield (
            np.array([[[0, 0, *shape]]]),
            [q.sum(axis=0)[None, None] for h in halves for q in np.array_split(h, 2)],
        )
        while min(cells.shape[:2]) >= 2:
            tops, lefts = np.meshgrid(down[:-2], across[:-2], indexing="ij")
            heights, widths = np.meshgrid(down[2:] - down[:-2], across[2:] - across[:-2], indexing="ij")
            boxes = np.stack([tops, lefts, heights, widths], axis=-1)
            quadrants = [cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]]
            for rows in spans(len(boxes), _BATCH // boxes.shape[1]):
                yield boxes[rows], [quadrant[rows] for quadrant in quadrants]
            cells, down, across = sum(quadrant[::2, ::2] for quadrant in quadrants), down[::2], across[::2]  # type: ignore[assignment]

    def _is_filled(self, boxes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Whether at least half of each box is valid."""
        valid = counts[..., histograms()["signs", 1]].sum(axis=-1) / self._scale**2
        return valid >= 0.5 * boxes[..., 2] * boxes[..., 3]

    def sample(self, data: bytes, shape: Pair, count: int, seed: int) -> np.ndarray:
        """Quadrant counts of the whole image and of up to ``count`` random windows, to fit on."""
        (_, whole), *batches = self._windows(data, shape)
        places = [
            (k, *place) for k, (boxes, _) in enumerate(batches) for place in np.ndindex(boxes.shape[:2])
        ]
        chosen = [np.stack([quadrant[0, 0] for quadrant in whole])]
        for k, row, column in np.random.default_rng(seed).permutation(places)[:count]:
            quadrants = np.stack([quadrant[row, column] for quadrant in batches[k][1]])
            if self._is_filled(batches[k][0][row, column], quadrants.sum(axis=0)):
                chosen.append(quadrants)
        return np.array(chosen)

    def fit(self, samples: np.ndarray) -> bytes:
        projection = fit_projection(self._roots(samples.sum(axis=1)), self._roots(samples))
        return np.vstack([projection.mean, projection.axes.T]).astype("<f4").tobytes()

    def areas(self, data: bytes, shape: Pair, transform: bytes | None) -> np.ndarray:
        projection, parts = _projection(transform), list[np.ndarray]()
        for boxes, (a, b, c, d) in self._windows(data, shape):
            counts = a + b + c + d
            kept = self._is_filled(boxes, counts) | (not parts)  # the whole image always counts
            part = np.empty(kept.sum(), self.area)
            part["box"], part["vector"] = (
                boxes[kept],
                np.rint(_UNIT * unit(projection(self._roots(counts[kept])))),
            )
            parts.append(part)
        return np.concatenate(parts)

    def query(self, image: np.ndarray, transform: bytes | None) -> Query:
        counts, shapes = counts_at_sizes(image, self.color)
        return Query(unit(_projection(transform)(self._roots(counts))), shapes)

    def squared_distances(self, rows: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
        _squared_distances(rows, np.rint(_UNIT * _FINER * queries).astype(np.int16), out)

    outline = staticmethod(outline)

    def vector(self, row: np.ndarray) -> np.ndarray:
        return unit(row.astype(float))

    def refine(self, table: Table, search: Search, step: Step) -> np.ndarray:
        """The direction that scores the first query and the relevant areas 1, and the irrelevant 0."""
        if step.chi is not None or step.delta is not None:
            return unit(step.move(search.query.vectors[0]))
        marked = np.array([search.first, *search.relevant.values(), *search.irrelevant.values()])
        is_relevant = np.arange(len(marked)) <= len(search.relevant)
        common = table.rows[:: 1 + len(table.rows) // _COMMON_SAMPLE] / np.float32(_UNIT)
        rough = learn_query(marked, is_relevant, np.ones(len(marked)), common)
        (squares,), (rows,) = table.nearest(search.query.moved_to(rough), like_sized=True)
        squares[[table.places[path] for path in search.relevant | search.irrelevant]] = np.inf
        nearest = np.argsort(squares, kind="stable")[: min(CANDIDATES, np.isfinite(squares).sum())]
        others = table.rows[rows[nearest]] / _UNIT
        return learn_query(np.vstack([marked, others]), *spread(marked, is_relevant, others), common)


def _projection(transform: bytes | None) -> Projection:
    if transform is None:
        raise ValueError("the index has no sound image to be fitted on")
    rows = np.frombuffer(transform, "<f4").reshape(DIMENSIONS + 1, -1)
    return Projection(rows[0], rows[1:].T)


@kernel
def _squared_distances(rows: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
    """|row|² - 2 row · query + |query|², on the scale of unit vectors. Sums of 32 bits vectorise best."""
    lengths = np.empty(len(queries))
    for j in range(len(queries)):
        lengths[j] = _dot(queries, j, queries, j) / _FINER**2
    for i in range(len(rows)):
        length = _dot(rows, i, rows, i)
        for j in range(len(queries)):
            out[j, i] = (length - _dot(rows, i, queries, j) * (2 / _FINER) + lengths[j]) * (1 / _UNIT**2)


@inline
def _dot(first: np.ndarray, i: int, second: np.ndarray, j: int) -> np.int32:
    total = np.int32(0)
    for k in range(DIMENSIONS):
        total = np.int32(total + np.int32(first[i, k]) * np.int32(second[j, k]))
    return total
