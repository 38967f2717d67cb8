"""Operators on a circle of interpolated samples: LBP, its variance, and completed LBP."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..compute import BLOCK, inline, kernel, spans, threaded
from ..images import whole_number
from .base import Operator
from .mappings import MAPPINGS, possible_codes

MAX_RADIUS = 1000
_RUN = 512  # pixels taken round the circle together, in the first-level cache
_TIE = 1e-12  # a sum this much smaller than its terms is zero but for rounding


@lru_cache(64, typed=True)
def ring(
    name: str, points: int, radius: float, mapping: str | None = None, threshold: float | None = None
) -> tuple[Operator]:
    """The operator that `PARTS` names. A ``threshold`` replaces the ring's own mean in completed LBP."""
    points = whole_number("points", points, 1, 32)
    if not 0 < radius <= MAX_RADIUS:
        raise ValueError(f"radius must be above 0 and at most {MAX_RADIUS}, not {radius!r}")
    if mapping not in MAPPINGS:
        raise ValueError(f"mapping must be one of {list(MAPPINGS)}, not {mapping!r}")
    corners, weights = _samples(points, radius)
    corner = corners.min(axis=(0, 1), initial=0)
    is_pattern = name in ("LBP", "CLBP_S", "CLBP_M")
    level = np.nan if threshold is None else float(threshold)

    def compute(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
        circle = (corners - corner) @ (width, 1), weights, -int(corner @ (width, 1))
        halo = pixels.size - out.size

        def fill(part: slice) -> None:
            values = pixels[part.start : part.stop + halo].astype(np.float64)
            raw = np.zeros(part.stop - part.start, np.uint32 if is_pattern else np.float64)
            PARTS[name](values, circle, level, raw)
            out[part] = MAPPINGS[mapping](raw, points) if is_pattern else raw

        threaded(fill, spans(out.size, max(BLOCK // 2, 2 * halo)))

    footprint = tuple({(0, 0), *map(tuple, corners.reshape(-1, 2).tolist())})
    if name == "CLBP_C":
        return (Operator(compute, footprint, lambda _: np.uint8, lambda: np.arange(2)),)
    if not is_pattern:
        return (Operator(compute, footprint),)
    largest = possible_codes(points, mapping)[-1] if mapping in ("riu2", "u2") else 2**points - 1
    return (
        Operator(
            compute,
            footprint,
            lambda _: np.min_scalar_type(largest),
            partial(possible_codes, points, mapping),
        ),
    )


def _samples(points: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The four pixels (row, column) round each sample, and their weights, anticlockwise from east."""
    angles = 2 * np.pi * np.arange(points) / points
    places = radius * np.column_stack([-np.sin(angles), np.cos(angles)])
    places = np.where(np.abs(places - places.round()) < 1e-9, places.round(), places)
    low, high, far = np.floor(places), np.ceil(places), places % 1
    sides = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], bool)
    weights = np.where(sides, far[:, None], 1 - far[:, None]).prod(axis=2)
    return np.where(sides, high[:, None], low[:, None]).astype(np.int64), weights


@inline
def _sample(circle: tuple, point: int, start: int) -> tuple:
    """Where a run's centres and one sample's four pixels begin, and the weights of those."""
    offsets, weights, middle = circle
    a, b = np.uint64(start + offsets[point, 0]), np.uint64(start + offsets[point, 1])
    c, d = np.uint64(start + offsets[point, 2]), np.uint64(start + offsets[point, 3])
    shares = weights[point, 0], weights[point, 1], weights[point, 2], weights[point, 3]
    return np.uint64(start + middle), (a, b, c, d), shares


@inline
def _difference(pixels: np.ndarray, sample: tuple, i: np.uint64) -> tuple[float, float]:
    """The sample less the centre, and the size below which that is a tie. Any offset cancels first."""
    centre, (a, b, c, d), (wa, wb, wc, wd) = sample
    grey = pixels[centre + i]
    if wa == 1:  # the sample lies on a pixel
        return pixels[a + i] - grey, 0.0
    ta, tb = wa * (pixels[a + i] - grey), wb * (pixels[b + i] - grey)
    tc, td = wc * (pixels[c + i] - grey), wd * (pixels[d + i] - grey)
    return (ta + td) + (tb + tc), _TIE * (abs(ta) + abs(tb) + abs(tc))


@kernel
def _signs(pixels: np.ndarray, circle: tuple, _: float, out: np.ndarray) -> None:
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        for point in range(len(circle[0])):
            sample, bit = _sample(circle, point, start), np.uint32(1 << point)
            for i in range(codes.size):
                difference, tie = _difference(pixels, sample, np.uint64(i))
                codes[i] |= bit if difference >= -tie else np.uint32(0)


@inline
def _whole_ring(pixels: np.ndarray, circle: tuple, start: int, count: int, ring: np.ndarray) -> None:
    """A row of differences for each sample, then their mean and their mean magnitude."""
    points = len(ring) - 2
    ring[points:] = 0
    for point in range(points):
        sample, differences = _sample(circle, point, start), ring[point]
        for i in range(count):
            difference, tie = _difference(pixels, sample, np.uint64(i))
            differences[i] = difference if abs(difference) > tie else 0.0
        for i in range(count):
            ring[points, i] += ring[point, i]
            ring[points + 1, i] += abs(ring[point, i])
    for i in range(count):
        ring[points, i] /= points
        ring[points + 1, i] /= points


@kernel
def _magnitudes(pixels: np.ndarray, circle: tuple, threshold: float, out: np.ndarray) -> None:
    points = len(circle[0])
    ring = np.empty((points + 2, _RUN))
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        _whole_ring(pixels, circle, start, codes.size, ring)
        if not np.isnan(threshold):
            ring[points + 1] = threshold
        for point in range(points):
            bit = np.uint32(1 << point)
            for i in range(codes.size):
                codes[i] |= bit if abs(ring[point, i]) >= ring[points + 1, i] * (1 - _TIE) else np.uint32(0)


@kernel
def _variance(pixels: np.ndarray, circle: tuple, _: float, out: np.ndarray) -> None:
    points = len(circle[0])
    ring = np.empty((points + 2, _RUN))
    for start in range(0, out.size, _RUN):
        result = out[start : start + _RUN]
        _whole_ring(pixels, circle, start, result.size, ring)
        for point in range(points):
            for i in range(result.size):
                result[i] += (ring[point, i] - ring[points, i]) ** 2 * (1 / points)


@kernel
def _means(pixels: np.ndarray, circle: tuple, count: int) -> np.ndarray:
    """The last two rows of `_whole_ring`, for all pixels."""
    ring, out = np.empty((len(circle[0]) + 2, _RUN)), np.empty((2, count))
    for start in range(0, count, _RUN):
        size = min(_RUN, count - start)
        _whole_ring(pixels, circle, start, size, ring)
        for row in range(2):
            for i in range(size):
                out[row, start + i] = ring[len(circle[0]) + row, i]
    return out


def _mean_magnitude(pixels: np.ndarray, circle: tuple, _: float, out: np.ndarray) -> None:
    out[:] = _means(pixels, circle, out.size)[1]


def _centre(pixels: np.ndarray, circle: tuple, threshold: float, out: np.ndarray) -> None:
    if np.isnan(threshold):
        mean, magnitude = _means(pixels, circle, out.size)
        out[:] = mean <= _TIE * magnitude
    else:
        out[:] = pixels[circle[2] :][: out.size] >= threshold


PARTS: dict[str, Any] = {
    "LBP": _signs, "VAR": _variance,
    "CLBP_S": _signs, "CLBP_M": _magnitudes, "CLBP_C": _centre, "MAGNITUDE": _mean_magnitude,
}  # fmt: skip
