"""The searchable areas of all images, in memory."""

import numpy as np

from .._core.compute import kernel, spans, threaded
from .fitting import fit, with_data
from .method import LearningMethod, Method
from .store import Store

Areas = np.ndarray | dict[str, np.ndarray]  # one image's, by "box" and "vector"
_ROWS_A_TASK = 1 << 16  # about a millisecond of work


class Table:
    """A snapshot of a store. Image ``k`` owns rows ``starts[k]`` to ``starts[k + 1]``."""

    def __init__(self, store: Store, method: Method, previous: "Table | None") -> None:
        """Load the store, reading only the images that ``previous`` lacks."""
        self.method, self.revision = method, store.get("revision")
        entries = store.entries()
        self.transform: bytes | None = store.get("transform")
        areas: dict[int, Areas] = {}
        if previous is not None and self.transform == previous.transform:
            areas = previous._areas_by_id()
        new = [entry.id for entry in entries.values() if entry.id not in areas]
        ready = {number: data for number, data in zip(new, store.blobs("areas", new), strict=True) if data}
        if self.transform == store.get("transform"):  # otherwise another process refitted as they were read
            areas |= {number: np.frombuffer(data, method.area) for number, data in ready.items()}
        if (
            isinstance(method, LearningMethod) and entries and self.transform is None
        ):  # the first add has not finished
            self.transform = fit(store, method, list(entries.values()))
        rest = [entry for entry in entries.values() if entry.id not in areas]
        areas |= with_data(store, lambda entry, data: method.areas(data, entry.shape, self.transform), rest)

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

    def nearest(self, query: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each image's distance from the query, and the row of its best area."""

        def search(part: slice) -> tuple[np.ndarray, np.ndarray]:
            starts = self.starts[part.start : part.stop + 1]
            squares = np.empty(starts[-1] - starts[0])
            self.method.squared_distances(self.rows[starts[0] : starts[-1]], query, squares)
            return _smallest(squares, starts)

        parts = spans(len(self.ids), len(self.ids) * _ROWS_A_TASK // self.starts[-1])
        distances, rows = zip(*threaded(search, parts), strict=True)
        return np.concatenate(distances), np.concatenate(rows)


@kernel
def _smallest(squares: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root of the least square in each image's rows, and which row that is."""
    distances, rows = np.empty(len(starts) - 1), np.empty(len(starts) - 1, np.int64)
    for k in range(len(rows)):
        rows[k] = starts[k] + squares[starts[k] - starts[0] : starts[k + 1] - starts[0]].argmin()
        distances[k] = np.sqrt(max(squares[rows[k] - starts[0]], 0.0))
    return distances, rows
