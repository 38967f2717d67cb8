"""The searchable areas of all images, in memory."""

from typing import Any

import numpy as np

from ..compute import kernel, spans, threaded
from .store import Store


class Table:
    """A snapshot of a store. Image ``k`` owns rows ``starts[k]`` to ``starts[k + 1]``."""

    def __init__(self, store: Store, method: Any, previous: "Table | None") -> None:
        """Load the store, reading only the images that ``previous`` lacks."""
        self.method, self.revision = method, store.get("revision")
        entries = store.entries()
        areas = {} if previous is None or previous.method is not method else previous._areas_by_id()
        new = [entry for entry in entries.values() if entry.id not in areas]

        def load(part: slice) -> None:
            for entry, data in zip(new[part], store.data(entry.id for entry in new[part]), strict=True):
                if data is not None:
                    areas[entry.id] = method.areas(data, entry.shape)

        threaded(load, spans(len(new), 64))
        self.paths = sorted(path for path, entry in entries.items() if entry.id in areas)
        self.places = {path: k for k, path in enumerate(self.paths)}
        self.ids = [entries[path].id for path in self.paths]
        self.starts = np.cumsum([0, *(len(areas[number][0]) for number in self.ids)])
        if self.ids:
            self.boxes, self.rows = (
                np.concatenate([areas[number][k] for number in self.ids]) for k in (0, 1)
            )

    def _areas_by_id(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        parts = map(slice, self.starts, self.starts[1:])
        return {
            number: (self.boxes[part], self.rows[part]) for number, part in zip(self.ids, parts, strict=True)
        }

    def nearest(self, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each image's distance from the query, and the row of its best area."""

        def search(part: slice) -> tuple[np.ndarray, np.ndarray]:
            starts = self.starts[part.start : part.stop + 1]
            squares = np.empty(starts[-1] - starts[0])
            self.method.squared_distances(self.rows[starts[0] : starts[-1]], query, squares)
            return _smallest(squares, starts)

        parts = spans(len(self.ids), (len(self.ids) << 16) // self.starts[-1])
        distances, rows = zip(*threaded(search, parts), strict=True)
        return np.concatenate(distances), np.concatenate(rows)


@kernel
def _smallest(squares: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, rows = np.empty(len(starts) - 1), np.empty(len(starts) - 1, np.int64)
    for k in range(len(rows)):
        rows[k] = starts[k] + squares[starts[k] - starts[0] : starts[k + 1] - starts[0]].argmin()
        distances[k] = np.sqrt(max(squares[rows[k] - starts[0]], 0.0))
    return distances, rows
