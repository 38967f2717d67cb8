"""Look for specks, lines and patches in a whitened image. Each filter gives one number for each cell."""

import numpy as np

from .._core.compute import inline, kernel
from .._core.smoothing import halved, smoothed, smoothed_along
from .settings import Settings

CELL = 4  # pixels on a side
_ACROSS, _DOWN, *_DIAGONALS = (
    (0, 1),
    (1, 0),
    (1, 1),
    (1, -1),
)  # threads and rolling marks follow the first two
_SAMPLE = 900  # cells that are enough to find a typical response


def responses(
    plane: np.ndarray, white: np.ndarray, valid: np.ndarray, is_clear: np.ndarray | bool, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The log of each response over its typical size in this image, or 0; and the logs of those sizes.

    ``is_clear`` tells the cells that lie well away from any missing one.
    """
    soft = smoothed(white, (1,))
    detail = plane - smoothed(plane, (1, 2, 4))
    detail /= detail.std() + 1e-9
    places = np.flatnonzero(valid)
    places = places[:: len(places) // _SAMPLE | 1]

    def medians(planes: np.ndarray) -> np.ndarray:
        rows = np.sort(planes.reshape(len(planes), -1).take(places, 1), axis=1)
        return rows[:, len(places) // 2, None, None]

    loss, energies, correlations = (each - medians(each) for each in _moments(white, soft, detail, settings))
    values = np.concatenate([loss, energies, np.abs(correlations), _spots_and_lines(white, soft, settings)])
    typical = np.maximum(medians(np.abs(values)), settings.least_typical)
    values *= 1 / typical
    values[: len(loss)] *= is_clear  # what was filled in is too smooth, which is no loss of contrast
    return np.log(values.clip(1, np.inf, out=values), out=values), np.log(typical.ravel())


def _spots_and_lines(white: np.ndarray, soft: np.ndarray, settings: Settings) -> np.ndarray:
    """Matched filters. Bright and dark spots are kept apart, since good surface may have only one kind."""
    half = halved(soft)
    medium = smoothed(half, (1,))
    large = smoothed(halved(medium), (1,))
    largest = smoothed(large, (2,))
    short = {way: smoothed_along(half, way, settings.short_line) for way in (_ACROSS, _DOWN, *_DIAGONALS)}
    long = [smoothed_along(short[way], way, settings.long_line) for way in (_ACROSS, _DOWN)]
    either = [
        np.maximum(*_extremes(each, len(each) // len(large))) for each in (white, *short.values(), *long)
    ]
    return np.array([*_extremes(soft, 4), *_extremes(medium, 2), large, -large, largest, -largest, *either])


def _moments(
    white: np.ndarray, soft: np.ndarray, detail: np.ndarray, settings: Settings
) -> tuple[np.ndarray, ...]:
    """What changes where the texture does: the loss of contrast, energies, and correlations of neighbours."""
    products = [
        _cell_means(first, second) for first, second in ((white, white), (soft, soft), (white, detail))
    ]
    near = smoothed(np.array(products), (1,))
    lines = [smoothed_along(each, way, settings.energy_line) for each in products for way in (_ACROSS, _DOWN)]
    neighbours = np.array([_cell_means(white, np.roll(white, 1, axis)) for axis in (0, 1)])
    loss = -np.log(smoothed(_cell_means(detail, detail), (1, 2)) + np.float32(0.01))
    return loss[None], np.array([*near, *smoothed(near, (2, 2)), *lines]), smoothed(neighbours, (1, 2))


@kernel
def _extremes(plane: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The maximum of ``plane``, and that of ``-plane``, in each square of side 2 or 4."""
    high, low = _halved_maximum(plane, np.float32(1)), _halved_maximum(plane, np.float32(-1))
    return (
        (high, low)
        if side == 2
        else (_halved_maximum(high, np.float32(1)), _halved_maximum(low, np.float32(1)))
    )


@inline
def _halved_maximum(plane: np.ndarray, sign: np.float32) -> np.ndarray:
    out = np.empty((len(plane) // 2, plane.shape[1] // 2), np.float32)
    for row in range(len(out)):
        upper, lower = plane[2 * row], plane[2 * row + 1]
        for i in range(out.shape[1]):
            left = max(sign * upper[2 * i], sign * lower[2 * i])
            out[row, i] = max(left, max(sign * upper[2 * i + 1], sign * lower[2 * i + 1]))
    return out


@kernel
def _cell_means(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean of first × second in each cell."""
    out = np.zeros((len(first) // CELL, first.shape[1] // CELL), np.float32)
    for row in range(len(first)):
        means = out[row // CELL]
        for column in range(len(means)):
            for i in range(CELL):
                means[column] += first[row, CELL * column + i] * second[row, CELL * column + i]
    return out / np.float32(CELL**2)
