"""The result of a search."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..images import is_path, whole_number
from .feedback import Marks, Search, Step
from .table import Table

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
    def box(self) -> tuple[int, int, int, int]:
        return self.top, self.left, self.height, self.width


def absolute(path: Any) -> str:
    """One spelling for a file, however its folder was reached."""
    folder, name = os.path.split(os.path.abspath(path))
    return str(Path(folder).resolve() / name)


class Hits(Sequence[Hit]):
    """The best images, nearest first, as `Hit` tuples. A notebook shows them as thumbnails.

    Hits keep the index's contents as they were at the search, so `refine` ranks the same images.

    Examples
    --------
    >>> from texlib.datasets import builtin_scenes
    >>> from texlib.experiments.search import indexed
    >>> photos = builtin_scenes()
    >>> with indexed(photos, method="gmrf") as index:
    ...     hits = index.search(photos["coins"], top=3)
    >>> hits[0].box, hits.to_frame().shape
    ((0, 0, 303, 384), (3, 6))
    """

    def __init__(self, table: Table, search: Search, top: int) -> None:
        self._table, self._search, self._top = table, search, whole_number("top", top)
        self._hits: list[Hit] = []
        if table.paths:
            distances, self._rows = table.nearest(search.query)
            cutoff = np.partition(distances, last := min(top, len(distances)) - 1)[last]
            best = np.flatnonzero(distances <= cutoff)
            for k in best[np.argsort(distances[best], kind="stable")[:top]]:
                self._hits.append(
                    Hit(table.paths[k], float(distances[k]), *table.boxes[self._rows[k]].tolist())
                )

    @property
    def query(self) -> np.ndarray:
        """The feature vector that was searched for."""
        return self._search.query.copy()

    def __len__(self) -> int:
        return len(self._hits)

    def __getitem__(self, place: Any) -> Any:
        return self._hits[place]

    def __repr__(self) -> str:
        return (
            "\n".join(f"{hit.distance:8.3f}  {Path(hit.path).name}  {hit.box}" for hit in self) or "no hits"
        )

    def _repr_html_(self) -> str:
        from ..widgets.thumbnails import hits_html

        return hits_html(self)

    def to_frame(self) -> "pd.DataFrame":
        """One row an image: ``path``, ``distance``, ``top``, ``left``, ``height`` and ``width``."""
        from ..export import TextTable

        return TextTable(self._hits, columns=list(Hit._fields))

    def refine(
        self,
        relevant: Any = (),
        irrelevant: Any = (),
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
        good, bad = self._marks(relevant), self._marks(irrelevant)
        if both := good.keys() & bad.keys():
            raise ValueError(f"{both.pop()} is marked both relevant and irrelevant")
        search = self._search
        if good or bad:
            search = search._replace(
                relevant={path: v for path, v in (search.relevant | good).items() if path not in bad},
                irrelevant={path: v for path, v in (search.irrelevant | bad).items() if path not in good},
            )
            query = self._table.method.refine(self._table, search, Step(good, bad, chi, delta))
            search = search._replace(query=query)
        return Hits(self._table, search, self._top if top is None else top)

    def _marks(self, images: Any) -> Marks:
        marks = {}
        for image in [images] if is_path(images) or isinstance(images, Hit) else images:
            path = image.path if isinstance(image, Hit) else absolute(image)
            if path not in self._table.places:
                raise ValueError(f"{path} is not in the index")
            marks[path] = self._table.method.vector(self._table.rows[self._rows[self._table.places[path]]])
        return marks
