"""The 3×3 operators of Ojala, Pietikäinen and Harwood (1996). `measure` lists the formulas."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import DTypeLike

from .._core.compute import inline, kernel
from .base import Compute, Operator

L3, E3, S3 = map(tuple, np.array([(1, 2, 1), (-1, 0, 1), (-1, 2, -1)], np.int16))
_TAN_PI_8 = 0.41421356237309503  # tan(π/8)
_RUN = 1024  # pixels whose ranks are held at once, in the first-level cache
# A Chebyshev fit of arctan(t) / t in t², for |t| up to tan(π/8); highest power first.
_ARCTAN = (
    0.021135373157693246, -0.04348052215716462, 0.056883492268090106, -0.06640233930429408,
    0.07689953496306857, -0.09090773074808414, 0.11111106180455946, -0.14285714180976467,
    0.1999999999885511, -0.3333333333332844, 1.0,
)  # fmt: skip


def _signed(value: float) -> float:
    """In kernels, the narrowest type in which sums and differences of a few pixels are exact."""
    return value


@overload(_signed)
def _signed_for(value):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    wide = np.int32 if isinstance(value, types.Integer) else np.float64
    return lambda value: wide(value)


@inline
def _window(pixels: np.ndarray, width: int, i: int) -> tuple:
    """The nine pixels, row by row. Unsigned indices spare the test for negative ones."""
    one, two = np.uint64(1), np.uint64(2)
    up, mid, down = np.uint64(i), np.uint64(i + width), np.uint64(i + 2 * width)
    return (
        pixels[up], pixels[up + one], pixels[up + two],
        pixels[mid], pixels[mid + one], pixels[mid + two],
        pixels[down], pixels[down + one], pixels[down + two],
    )  # fmt: skip


@kernel
def _lbp(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
    """LBP = Σ 2ᵏ [neighbour k ≥ centre]."""
    for i in range(out.size):
        nw, n, ne, w, c, e, sw, s, se = _window(pixels, width, i)
        out[i] = (
            (nw >= c) | (n >= c) << 1 | (ne >= c) << 2 | (w >= c) << 3
            | (e >= c) << 4 | (sw >= c) << 5 | (s >= c) << 6 | (se >= c) << 7
        )  # fmt: skip


@kernel
def _contrast(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
    """C = above / (8 - darker) - below / darker, from the summed differences on each side of the centre."""
    for i in range(out.size):
        window = _window(pixels, width, i)
        centre = _signed(window[4])
        zero = above = below = _signed(centre - centre)
        darker = np.int32(0)
        for k in range(9):  # the centre itself adds nothing
            difference = _signed(_signed(window[k]) - centre)
            above = _signed(above + (difference if difference > zero else zero))
            below = _signed(below + (difference if difference < zero else zero))
            darker = np.int32(darker + (difference < zero))
        low, high = np.float64(darker), 8.0 - darker
        # One division, so equal fractions give equal floats and fall in one bin.
        out[i] = (above * low - below * high) / (low * high) if low * high > 0 else 0.0


@inline
def _weigh(weights: tuple, first: float, second: float, third: float) -> float:
    return _signed((weights[0] * _signed(first) + weights[2] * _signed(third)) + weights[1] * _signed(second))


@inline
def _laws(window: tuple, down: tuple, across: tuple) -> float:
    """Σ down[i] × across[j] × window[i, j]."""
    nw, n, ne, w, c, e, sw, s, se = window
    return _weigh(down, _weigh(across, nw, n, ne), _weigh(across, w, c, e), _weigh(across, sw, s, se))


def _laws_kernel(down: tuple, across: tuple) -> Compute:
    """One for each mask: weights that are known when compiling need no multiplying."""

    @kernel
    def laws(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
        for i in range(out.size):
            out[i] = _laws(_window(pixels, width, i), down, across)

    return laws


@inline
def _arctan2(y: float, x: float) -> float:
    """To full precision, from arithmetic that vectorises. Equal directions give equal floats."""
    is_steep = abs(y) > abs(x)
    small, large = (abs(x), abs(y)) if is_steep else (abs(y), abs(x))
    # Turn by a multiple of π/4 to within π/8 of zero, where a short polynomial serves.
    turned = small > _TAN_PI_8 * large
    t = (small - large if turned else small) / (small + large if turned else large if large else 1.0)
    series = 0.0
    for coefficient in _ARCTAN:
        series = series * (t * t) + coefficient
    angle = t * series + (np.pi / 4 if turned else 0.0)
    angle = np.pi / 2 - angle if is_steep else angle
    angle = np.pi - angle if x < 0 else angle
    return -angle if y < 0 else angle


@kernel
def _gradient(is_direction: bool, pixels: np.ndarray, width: int, out: np.ndarray) -> None:
    """GDIR = atan2(E3L3, L3E3), or GMAG = √(L3E3² + E3L3²)."""
    for i in range(out.size):
        window = _window(pixels, width, i)
        across, down = np.float64(_laws(window, L3, E3)), np.float64(_laws(window, E3, L3))
        out[i] = _arctan2(down, across) if is_direction else np.sqrt(across * across + down * down)


@kernel
def _covariance(is_relative: bool, pixels: np.ndarray, width: int, out: np.ndarray) -> None:
    """SCOV = ¼ Σ (g - μ)(g' - μ) over the four opposite pairs, or SAC = SCOV / the variance of the eight."""
    for i in range(out.size):
        nw, n, ne, w, _, e, sw, s, se = _window(pixels, width, i)
        # Sums are grouped so that a quarter turn rounds the same way.
        corners = (np.float64(nw) + se) + (np.float64(ne) + sw)
        mean = (corners + ((np.float64(n) + s) + (np.float64(w) + e))) / 8
        a, b, c, d = nw - mean, ne - mean, n - mean, w - mean
        far_a, far_b, far_c, far_d = se - mean, sw - mean, s - mean, e - mean
        covariance = ((a * far_a + b * far_b) + (c * far_c + d * far_d)) / 4
        if is_relative:
            corners = (a * a + far_a * far_a) + (b * b + far_b * far_b)
            variance = (corners + ((c * c + far_c * far_c) + (d * d + far_d * far_d))) / 8
            covariance = covariance / variance if variance > 0 else 0.0
        out[i] = covariance


@inline
def _order(a: float, b: float) -> np.int8:
    """2, 1 or 0 as a is above, level with or below b."""
    return np.int8(a > b) + np.int8(a >= b)


@inline
def _rank(pixel: float, window: tuple) -> np.int8:
    """Twice the pixel's mean rank among the nine, less ten. Spelt out, as a loop would not vectorise."""
    nw, n, ne, w, c, e, sw, s, se = window
    return np.int8(
        _order(pixel, nw) + _order(pixel, n) + _order(pixel, ne)
        + _order(pixel, w) + _order(pixel, c) + _order(pixel, e)
        + _order(pixel, sw) + _order(pixel, s) + _order(pixel, se) - 9
    )  # fmt: skip


def _srac(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
    _correlate_ranks(pixels, width, np.empty((9, _RUN), np.int8), out)  # bytes, to compare many at a time


@kernel
def _correlate_ranks(pixels: np.ndarray, width: int, ranks: np.ndarray, out: np.ndarray) -> None:
    """SRAC = 1 - (Σ (r - r')² + T) / 60 = (2 Σ R R' + R_centre²) / 240, where R = 2 (r - 5)."""
    for start in range(0, out.size, _RUN):
        count = out.size - start if out.size - start < _RUN else _RUN
        for k in range(9):
            ranked = start + k // 3 * width + k % 3
            for i in range(count):
                ranks[k, i] = _rank(pixels[np.uint64(ranked + i)], _window(pixels, width, start + i))
        # The tie term is 60 - Σ (r - 5)², which leaves only products of opposite ranks in the formula.
        for i in range(count):
            corners = ranks[0, i] * ranks[8, i] + ranks[2, i] * ranks[6, i]
            sides = ranks[1, i] * ranks[7, i] + ranks[3, i] * ranks[5, i]
            out[np.uint64(start + i)] = np.int16(2 * (corners + sides) + ranks[4, i] * ranks[4, i]) / 240


@kernel
def _absolute_difference(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        a, b = first[i], second[i]
        larger, smaller = (a, b) if a > b else (b, a)
        out[i] = _signed(larger) - _signed(smaller)


def _difference(row: int, column: int) -> Operator:
    left = max(-column, 0)

    def compute(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
        _absolute_difference(pixels[left:], pixels[left + row * width + column :], out)

    return Operator(compute, ((0, 0), (row, column)), lambda t: "f8" if t.kind == "f" else f"u{t.itemsize}")


def _square(
    compute: Compute,
    dtype: Callable[[np.dtype], DTypeLike] = lambda _: np.float64,
    codes: Callable[[], np.ndarray] | None = None,
    ignores_gain: bool = False,
) -> tuple[Operator]:
    return (
        Operator(compute, tuple((r, c) for r in (-1, 0, 1) for c in (-1, 0, 1)), dtype, codes, ignores_gain),
    )


def _laws_dtype(dtype: np.dtype) -> str:
    return "f8" if dtype.kind == "f" else f"i{2 * dtype.itemsize}"


_DIFFERENCES = _difference(0, 1), _difference(1, 0), _difference(1, 1), _difference(1, -1)

# A measure is one operator, or several whose values are pooled in one histogram.
MEASURES: dict[str, tuple[Operator, ...]] = {
    "LBP": _square(_lbp, dtype=lambda _: np.uint8, codes=lambda: np.arange(256), ignores_gain=True),
    "C": _square(_contrast),
    "DIFFX": _DIFFERENCES[:1],
    "DIFFY": _DIFFERENCES[1:2],
    "DIFF2": _DIFFERENCES[:2],
    "DIFF4": _DIFFERENCES,
    "L3E3": _square(_laws_kernel(L3, E3), dtype=_laws_dtype),
    "E3L3": _square(_laws_kernel(E3, L3), dtype=_laws_dtype),
    "L3S3": _square(_laws_kernel(L3, S3), dtype=_laws_dtype),
    "S3L3": _square(_laws_kernel(S3, L3), dtype=_laws_dtype),
    "SCOV": _square(partial(_covariance, False)),
    "SAC": _square(partial(_covariance, True), ignores_gain=True),
    "SRAC": _square(_srac, ignores_gain=True),
    "GMAG": _square(partial(_gradient, False)),
    "GDIR": _square(partial(_gradient, True), ignores_gain=True),
}
