"""The result of a search."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex, overload

import numpy as np

from .._core.arguments import full_path, is_path, whole_number
from .._core.types import Box, StrPath
from .feedback import Marks, Search, Step
from .table import Table
from .thumbnails import hits_html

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


def absolute(path: StrPath) -> str:
    """One spelling for a file, however its folder was reached."""
    folder, name = os.path.split(full_path(path))
    return str(Path(folder).resolve() / name)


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

    @overload
    def __getitem__(self, place: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> list[Hit]: ...
    def __getitem__(self, place: SupportsIndex | slice) -> Hit | list[Hit]:
        return self._hits[place]

    def __repr__(self) -> str:
        return (
            "\n".join(f"{hit.distance:8.3f}  {Path(hit.path).name}  {hit.box}" for hit in self) or "no hits"
        )

    def _repr_html_(self) -> str:
        return hits_html(self)

    def to_frame(self) -> "pd.DataFrame":
        """One row an image: ``path``, ``distance``, ``top``, ``left``, ``height`` and ``width``."""
        from .._core.files.tables import TextTable  # pandas is slow to import

        return TextTable(self._hits, columns=list(Hit._fields))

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

    def _marks(self, images: Marked) -> Marks:
        marks = {}
        for image in [images] if is_path(images) or isinstance(images, Hit) else images:
            path = image.path if isinstance(image, Hit) else absolute(image)
            if path not in self._table.places:
                raise ValueError(f"{path} is not in the index")
            marks[path] = self._table.method.vector(self._table.rows[self._rows[self._table.places[path]]])
        return marks
