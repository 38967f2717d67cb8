"""The result of a search."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex, overload

import numpy as np

from .._core.arguments import is_path, whole_number
from .._core.compute import one_blas_thread
from .._core.types import Box, StrPath
from .feedback import Marks, Search, Step
from .following import absolute
from .sizes import fair_squares
from .table import Table
from .thumbnails import NO_HITS, hits_html

if TYPE_CHECKING:
    import pandas as pd


class Hit(NamedTuple):
    """An image, its distance from the query, and its best-matching area in pixels."""

    path: str
    distance: float
    top: int
    left: int
    height: int
    width: int

    @property
    def box(self) -> Box:
        return self.top, self.left, self.height, self.width


Marked = Hit | StrPath | Iterable[Hit | StrPath]


class Hits(Sequence[Hit]):
    """The best images, nearest first, as `Hit` tuples. A notebook shows them as thumbnails.

    Hits keep the index's contents as they were at the search, so `refine` ranks the same images.

    Examples
    --------
    >>> import tempfile, texlib
    >>> from importlib.resources import files
    >>> photos = [files("skimage") / "data" / f"{name}.png" for name in ("coins", "grass", "gravel")]
    >>> index = texlib.TextureIndex(Path(tempfile.mkdtemp(), "photos.texidx"), "gmrf")
    >>> _ = index.add(photos, progress=False)
    >>> hits = index.search(photos[0])
    >>> hits[0].box, hits.to_frame().shape
    ((0, 0, 303, 384), (3, 6))
    """

    def __init__(self, table: Table, search: Search, top: int) -> None:
        self._table, self._search, self._top = table, search, whole_number("top", top)
        self._order = np.empty(0, int)
        self._hits: dict[int, Hit] = {}  # outlines take time, so each is found when it is first wanted
        if table.paths:
            squares, rows = table.nearest(search.query)
            squares = fair_squares(squares)
            self._sizes, images = squares.argmin(axis=0), np.arange(len(table.paths))
            self._rows, self._distances = rows[self._sizes, images], np.sqrt(squares[self._sizes, images])
            if search.source:
                own, exact = table.places[search.source[0]], np.linalg.norm(search.first - self.query)
                self._distances[own] = min(self._distances[own], exact)
            cutoff = np.partition(self._distances, last := min(top, len(images)) - 1)[last]
            best = np.flatnonzero(self._distances <= cutoff)
            self._order = best[np.argsort(self._distances[best], kind="stable")[:top]]

    @property
    def query(self) -> np.ndarray:
        """The feature vector that was searched for, at the query's own size."""
        return self._search.query.vectors[0].copy()

    @property
    def paths(self) -> list[str]:
        """Each hit's path. For a long list, this is much quicker than going through the hits."""
        return [self._table.paths[image] for image in self._order]

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, place: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> list[Hit]: ...
    def __getitem__(self, place: SupportsIndex | slice) -> Hit | list[Hit]:
        if isinstance(place, slice):
            return [self._hit(image) for image in self._order[place]]
        return self._hit(self._order[operator.index(place)])

    def _hit(self, image: int) -> Hit:
        if image not in self._hits:
            path, size, source = self._table.paths[image], self._sizes[image], self._search.source
            vectors, shapes = self._search.query
            if source and source[0] == path:
                box = source[1]
            else:
                box = self._table.outline(image, self._rows[image], vectors[size], shapes[size])
            self._hits[image] = Hit(path, float(self._distances[image]), *box)
        return self._hits[image]

    def __repr__(self) -> str:
        return "\n".join(f"{hit.distance:8.3f}  {Path(hit.path).name}  {hit.box}" for hit in self) or NO_HITS

    def _repr_html_(self) -> str:
        return hits_html(self)

    def to_frame(self) -> "pd.DataFrame":
        """One row an image: ``path``, ``distance``, ``top``, ``left``, ``height`` and ``width``."""
        from .._core.files.tables import TextTable  # pandas is slow to import

        return TextTable(list(self), columns=list(Hit._fields))

    @one_blas_thread()
    def refine(
        self,
        relevant: Marked = (),
        irrelevant: Marked = (),
        *,
        top: int | None = None,
        chi: float | None = None,
        delta: float | None = None,
    ) -> "Hits":
        """Search again, nearer to the matching areas of the relevant images and farther from the others'.

        Parameters
        ----------
        relevant, irrelevant : paths or hits
            Refine the result again for a further round.
        top : int, optional
            How many to return; by default as many as before.
        chi, delta : float, optional
            The weight of each relevant and each irrelevant mark in the paper's equation 6. Without them,
            the default method instead learns a query from the marks of all rounds.
        """
        rows = cache(lambda: self._table.nearest(self._search.query, like_sized=True)[1])
        good, bad = self._marks(relevant, rows), self._marks(irrelevant, rows)
        if both := good.keys() & bad.keys():
            raise ValueError(f"{both.pop()} is marked both relevant and irrelevant")
        search = self._search
        if good or bad:
            search = search._replace(
                relevant={path: v for path, v in (search.relevant | good).items() if path not in bad},
                irrelevant={path: v for path, v in (search.irrelevant | bad).items() if path not in good},
            )
            query = self._table.method.refine(self._table, search, Step(good, bad, chi, delta))
            search = search._replace(query=search.query.moved_to(query))
        return Hits(self._table, search, self._top if top is None else top)

    def _marks(self, images: Marked, rows: Callable[[], np.ndarray]) -> Marks:
        marks = {}
        for image in [images] if is_path(images) or isinstance(images, Hit) else images:
            path = image.path if isinstance(image, Hit) else absolute(image)
            if path not in self._table.places:
                raise ValueError(f"{path} is not in the index")
            place, source = self._table.places[path], self._search.source
            area = self._table.method.vector(self._table.rows[rows()[self._sizes[place], place]])
            marks[path] = self._search.first if source and source[0] == path else area
        return marks
