"""Look for specks, lines and patches in a whitened image. Each filter gives one number for each cell."""

import numpy as np

from .._core.compute import inline, kernel
from .._core.smoothing import halved, smoothed

CELL = 4  # pixels on a side
LOSS = 0  # the filter that looks for a loss of contrast
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # threads and rolling marks run along the first two
# Spacings of the smoothing along a line. The long one continues the short.
_SHORT, _LONG, _WHOLE = np.array([1, 2, 2]), np.array([4, 8]), np.array([1, 2, 4, 8])
_SAMPLE = 900  # cells that are enough to find a typical response
_LEAST_TYPICAL = 1e-3  # the residual's own unit is 1; a drawn or saturated image has no noise at all


def responses(plane: np.ndarray, white: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of each response over its typical size in this image, or 0; and the logs of those sizes."""
    soft = smoothed(white, (1,))
    detail = plane - smoothed(plane, (1, 2, 4))
    detail /= detail.std() + 1e-9
    spots, energies = _spots_and_lines(white, soft), _energies(white, soft, detail)
    places = np.flatnonzero(valid)
    places = places[:: len(places) // _SAMPLE | 1]
    energies -= _medians(energies.reshape(len(energies), -1).take(places, 1))
    np.abs(energies[-2:], out=energies[-2:])
    values = np.concatenate([energies, spots])
    typical = np.maximum(_medians(np.abs(values.reshape(len(values), -1).take(places, 1))), _LEAST_TYPICAL)
    values *= 1 / typical
    return np.log(values.clip(1, np.inf, out=values), out=values), np.log(typical.ravel())


def _spots_and_lines(white: np.ndarray, soft: np.ndarray) -> np.ndarray:
    """Matched filters. Bright and dark spots are kept apart, since good surface may have only one kind."""
    half = halved(soft)
    medium = smoothed(half, (1,))
    large = smoothed(halved(medium), (1,))
    largest = smoothed(large, (2,))
    short = [_along(half, direction, _SHORT) for direction in _DIRECTIONS]
    long = [_along(line, direction, _LONG) for line, direction in zip(short, _DIRECTIONS[:2], strict=False)]
    either = [np.maximum(*_extremes(each, len(each) // len(large))) for each in (white, *short, *long)]
    return np.array([*_extremes(soft, 4), *_extremes(medium, 2), large, -large, largest, -largest, *either])


def _energies(white: np.ndarray, soft: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Local moments, which change where the texture does. The last two may change either way."""
    pairs = (white, white), (soft, soft), (white, detail)
    products = [_cell_means(first, second) for first, second in pairs]
    near = smoothed(np.array(products), (1,))
    lines = [_along(each, direction, _WHOLE) for each in products for direction in _DIRECTIONS[:2]]
    neighbours = np.array([_cell_means(white, np.roll(white, 1, axis)) for axis in (0, 1)])
    loss = -np.log(smoothed(_cell_means(detail, detail), (1, 2)) + np.float32(0.01))
    return np.array([loss, *near, *smoothed(near, (2, 2)), *lines, *smoothed(neighbours, (1, 2))])


def _medians(rows: np.ndarray) -> np.ndarray:
    return np.sort(rows, axis=1)[:, rows.shape[1] // 2, None, None]


@kernel
def _along(plane: np.ndarray, direction: tuple[int, int], spacings: np.ndarray) -> np.ndarray:
    """Filter with (1, 2, 1) / 4 in one direction, at each spacing. Beyond an edge, the centre stands in."""
    (height, width), quarter = plane.shape, np.float32(0.25)
    for spacing in spacings:
        out = plane.copy()
        for signed in -spacing, spacing:
            down, right = signed * direction[0], signed * direction[1]
            first, count = max(-right, 0), max(width - abs(right), 0)
            for row in range(max(-down, 0), height - max(down, 0)):
                for i in range(np.uint64(count)):
                    here, there = i + np.uint64(first), i + np.uint64(first + right)
                    out[row, here] += (plane[row + down, there] - plane[row, here]) * quarter
        plane = out
    return plane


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
