"""Find nearest neighbours, tile by tile, so that no matrix of all pairs is held."""

from collections.abc import Callable

import numpy as np

from .._core.compute import kernel, one_blas_thread, spans, threaded

_TILE = (512, 1024)  # queries by known samples: 4 MB of distances


def squared_distances(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    """|q - k|² = |q|² - 2 q·k + |k|², for every pair of rows."""
    squares = (-2 * queries) @ known.T
    squares += np.einsum("ij,ij->i", queries, queries)[:, None]
    squares += np.einsum("ij,ij->i", known, known)
    return np.maximum(squares, 0, out=squares)


def nearest(
    queries: np.ndarray | None,
    known: np.ndarray,
    count: int = 1,
    distance: Callable[[np.ndarray, np.ndarray], np.ndarray] = squared_distances,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to the nearest known samples, and their places: each (queries, count), nearest first.

    ``groups`` gives a number to each query and to each known sample, and those of one number are never
    neighbours. Without queries, the known samples are the queries, and by default each is its own group.
    Of equal distances the earlier sample wins. Where neighbours run out, the distance is infinite.
    """
    if queries is None:
        queries, groups = known, groups or (np.arange(len(known)),) * 2
    query_groups, known_groups = (
        np.array(each, np.int64) for each in groups or (np.zeros(len(queries)), np.ones(len(known)))
    )
    distances = np.full((len(queries), count), np.inf)
    places = np.zeros(distances.shape, np.int64)

    def search(rows: slice) -> None:
        for columns in spans(len(known), _TILE[0] * _TILE[1] // min(len(queries), _TILE[0])):
            tile = distance(queries[rows], known[columns]).astype(np.float64, copy=False)
            _keep_nearest(
                tile, query_groups[rows], known_groups[columns], columns.start, distances[rows], places[rows]
            )

    with one_blas_thread():
        threaded(search, spans(len(queries), _TILE[0]))
    return distances, places


@kernel
def _keep_nearest(
    tile: np.ndarray,
    row_groups: np.ndarray,
    column_groups: np.ndarray,
    first_column: int,
    distances: np.ndarray,
    places: np.ndarray,
) -> None:
    """Insert each distance of a tile into its row's sorted list of the best so far."""
    last = distances.shape[1] - 1
    for i in range(len(tile)):
        for j in range(tile.shape[1]):
            if tile[i, j] < distances[i, last] and row_groups[i] != column_groups[j]:
                k = last
                while k and distances[i, k - 1] > tile[i, j]:
                    distances[i, k], places[i, k] = distances[i, k - 1], places[i, k - 1]
                    k -= 1
                distances[i, k], places[i, k] = tile[i, j], first_column + j


@kernel
def nearest_of_each(squares: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the least distance within each run of samples, and which sample has it."""
    least = np.empty((len(squares), len(starts) - 1))
    rows = np.empty(least.shape, np.int64)
    for j in range(len(squares)):
        for k in range(len(starts) - 1):
            own = squares[j, starts[k] - starts[0] : starts[k + 1] - starts[0]]
            best, square = 0, own[0]
            for i in range(len(own)):
                if own[i] < square:
                    best, square = i, own[i]
            least[j, k], rows[j, k] = square, starts[k] + best
    return least, rows
