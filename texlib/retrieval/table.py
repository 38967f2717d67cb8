"""The searchable areas of all images, in memory."""

import numpy as np

from .._core.compute import spans, threaded
from .._core.types import Box
from ..learning.neighbours import nearest_of_each
from .feedback import Query
from .fitting import fit, with_data
from .method import LearningMethod, Method
from .store import Store

Areas = np.ndarray | dict[str, np.ndarray]  # one image's, by "box" and "vector"
_SMALL = 0.3  # added to a squared distance
_ROWS_A_TASK = 1 << 16  # about a millisecond of work


class Table:
    """A snapshot of a store. Image ``k`` owns rows ``starts[k]`` to ``starts[k + 1]``."""

    def __init__(self, store: Store, method: Method, previous: "Table | None") -> None:
        """Load the store, reading only the images that ``previous`` lacks."""
        self.method, self.revision = method, store.get("revision")
        entries = store.entries()
        self.transform = store.transform()
        areas: dict[int, Areas] = {}
        if previous is not None and self.transform == previous.transform:
            areas = previous._areas_by_id()
        new = [entry.id for entry in entries.values() if entry.id not in areas]
        ready = {number: data for number, data in zip(new, store.blobs("areas", new), strict=True) if data}
        if self.transform and self.transform == store.transform():  # or another process has refitted
            whole = {k: data for k, data in ready.items() if len(data) % method.area.itemsize == 0}
            areas |= {number: np.frombuffer(data, method.area) for number, data in whole.items()}
        if isinstance(method, LearningMethod) and entries and not self.transform:  # an add has not finished
            self.transform = fit(store, method, list(entries.values()))
        rest = [entry for entry in entries.values() if entry.id not in areas]
        made = with_data(store, lambda entry, data: method.areas(data, entry.shape, self.transform), rest)
        areas |= {entry.id: rows for entry, rows in made.items()}

        lost = {entry.id for entry in rest if entry not in made}
        lost = lost and lost & store.ids("images")
        self.damaged = [path for path, entry in entries.items() if entry.id in lost]
        self.paths = sorted(path for path, entry in entries.items() if entry.id in areas)
        self.places = {path: k for k, path in enumerate(self.paths)}
        self.ids = [entries[path].id for path in self.paths]
        self.starts = np.cumsum([0, *(len(areas[number]["box"]) for number in self.ids)])
        parts = [np.empty(0, method.area), *(areas[number] for number in self.ids)]
        self.boxes, self.rows = (
            np.concatenate([part[field] for part in parts]) for field in ("box", "vector")
        )

    def _areas_by_id(self) -> dict[int, Areas]:
        parts = map(slice, self.starts, self.starts[1:])
        return {
            k: {"box": self.boxes[p], "vector": self.rows[p]} for k, p in zip(self.ids, parts, strict=True)
        }

    def nearest(self, query: Query, like_sized: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each image's least squared distance from the query, and that area's row. Both are (sizes, images).

        With ``like_sized``, areas much smaller than the query are at a disadvantage, since they are noisier.
        """

        def search(part: slice) -> tuple[np.ndarray, np.ndarray]:
            starts = self.starts[part.start : part.stop + 1]
            own = slice(starts[0], starts[-1])
            squares = np.empty((len(query.vectors), starts[-1] - starts[0]))
            self.method.squared_distances(self.rows[own], query.vectors, squares)
            if like_sized:
                squares += _SMALL * (
                    2 * self.boxes[own, 2:].prod(axis=1) < query.shapes.prod(axis=1)[:, None]
                )
            return nearest_of_each(squares, starts)

        parts = spans(len(self.ids), len(self.ids) * _ROWS_A_TASK // self.starts[-1])
        squares, rows = zip(*threaded(search, parts), strict=True)
        return np.hstack(squares), np.hstack(rows)

    def outline(self, image: int, row: int, vector: np.ndarray, shape: np.ndarray) -> Box:
        own = slice(*self.starts[image : image + 2])
        return self.method.outline(self.boxes[own], self.rows[own], row - own.start, vector, shape)
