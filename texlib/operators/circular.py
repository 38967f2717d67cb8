"""Operators on a circle of interpolated samples: LBP, its variance, and completed LBP.

From the image to the code: `_circle` places the samples, `_difference` takes one of them less the centre,
`_signs` packs the signs of those into bits, and a mapping merges codes that are alike.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from .._core.arguments import choice, whole_number
from .._core.compute import BLOCK, inline, kernel, spans, threaded
from .._core.images import as_array, as_stack
from .._core.types import Image
from .base import Operator, apply

MAX_RADIUS = 1000
MAX_LISTED_POINTS = 20  # all 2²⁰ codes can still be listed, to find a histogram's bins
_RUN = 512  # pixels taken round the circle together, in the first-level cache
_TIE = 1e-12  # a sum this much smaller than its terms is zero but for rounding
_NEAR_TIE = 1e-6  # the same in float32, with a margin: its four roundings come to 2.4e-7 at most


def circular_lbp(
    image: Image, points: int = 8, radius: float = 1, mapping: str | None = "riu2"
) -> np.ma.MaskedArray:
    """The local binary pattern of bilinear samples on a circle (Ojala, Pietikäinen and Mäenpää, 2002).

    A sample at least as bright as the centre sets its bit. Bit 0 is east, and the bits run anticlockwise.
    Ties are exact for integer-valued images, so brightness offset, cropping and tiling change nothing.

    Parameters
    ----------
    image : as in `measure`
    points : int, up to 32
    radius : float, in pixels
    mapping : {"riu2", "u2", "ri", "none", None}
        ``riu2``: the number of set bits if they form one arc, else ``points + 1``. ``u2``: a code for each
        arc, and one for the rest. ``ri``: the smallest rotation of the code. None: the code itself.
        The numbers are those of scikit-image's ``uniform``, ``nri_uniform``, ``ror`` and ``default``.

    Returns
    -------
    masked array of the grey image's shape, in the smallest unsigned type that holds the codes

    References
    ----------
    T. Ojala, M. Pietikäinen and T. Mäenpää, "Multiresolution gray-scale and rotation invariant texture
    classification with local binary patterns", IEEE Trans. PAMI 24(7), 2002.

    Examples
    --------
    >>> print(circular_lbp([[10, 20, 10], [10, 10, 0], [10, 10, 10]], mapping=None)[1, 1])
    126
    """
    return apply(circle_operator, ("LBP", points, radius, mapping), image)


def local_variance(image: Image, points: int = 8, radius: float = 1) -> np.ma.MaskedArray:
    """The variance of the samples of `circular_lbp`, in grey levels squared, in the grey image's shape.

    Examples
    --------
    >>> print(local_variance([[0, 2, 0], [4, 9, 4], [0, 2, 0]], points=4)[1, 1])
    1.0
    """
    return apply(circle_operator, ("VAR", points, radius), image)


def completed_lbp(
    image: Image,
    points: int = 8,
    radius: float = 1,
    mapping: str | None = "riu2",
    thresholds: str | tuple[float, float] | None = None,
) -> tuple[np.ma.MaskedArray, ...]:
    """The sign, magnitude and centre codes of completed LBP (Guo, Zhang and Zhang, 2010).

    Parameters
    ----------
    image, points, radius, mapping : as in `circular_lbp`
    thresholds : None, "image" or (magnitude, grey level)
        By default a magnitude is compared with the mean magnitude of its own circle, and the centre with the
        circle's mean, so cropping and tiling change nothing. ``"image"`` is the original definition: the
        means over the whole input, which is then held in memory.

    Returns
    -------
    sign, magnitude, centre : masked arrays of the grey image's shape

    References
    ----------
    Z. Guo, L. Zhang and D. Zhang, "A completed modeling of local binary pattern operator for texture
    classification", IEEE Trans. Image Processing 19(6), 2010.

    Examples
    --------
    >>> [int(codes[1, 1]) for codes in completed_lbp([[0, 6, 0], [1, 5, 9], [0, 5, 0]], 4, mapping=None)]
    [11, 5, 0]
    """
    if isinstance(thresholds, str):
        choice("thresholds", thresholds, ["image"])
        image = as_array(image)
        whole = as_stack(image).floats()
        magnitude = apply(circle_operator, ("MAGNITUDE", points, radius), image).mean()
        thresholds = (
            float(np.ma.filled(magnitude, 0)),
            float(np.ma.filled(np.ma.masked_invalid(whole).mean(), 0)),
        )
    elif thresholds is not None and np.shape(thresholds) != (2,):
        raise ValueError(f"thresholds must be None, 'image' or (magnitude, grey level), not {thresholds!r}")
    levels = (None, None, None) if thresholds is None else (None, *thresholds)
    parts = zip(("CLBP_S", "CLBP_M", "CLBP_C"), levels, strict=True)
    return tuple(
        apply(circle_operator, (name, points, radius, mapping, level), image) for name, level in parts
    )


# Where the samples lie, in a flat run of pixels that starts at the top left of the circle's square: the four
# corners round each sample, their bilinear weights, and the centre. numba is slow to take a named tuple.
Circle = tuple[np.ndarray, np.ndarray, int]


@lru_cache(64, typed=True)
def circle_operator(
    name: str, points: int, radius: float, mapping: str | None = None, threshold: float | None = None
) -> tuple[Operator]:
    """The operator that `PARTS` names. A ``threshold`` replaces the circle's own mean in completed LBP."""
    points = whole_number("points", points, 1, 32)
    if not 0 < radius <= MAX_RADIUS:
        raise ValueError(f"radius must be above 0 and at most {MAX_RADIUS}, not {radius!r}")
    mapping = choice("mapping", "none" if mapping is None else mapping, MAPPINGS)
    corners, weights = _circle(points, radius)
    top_left = corners.min(axis=(0, 1), initial=0)
    is_pattern = name in ("LBP", "CLBP_S", "CLBP_M")
    level = np.nan if threshold is None else float(threshold)

    def compute(pixels: np.ndarray, width: int, out: np.ndarray) -> None:
        circle = (corners - top_left) @ (width, 1), weights, -int(top_left @ (width, 1))
        halo = pixels.size - out.size

        def fill(part: slice) -> None:
            is_narrow = name in ("LBP", "CLBP_S") and pixels.dtype.kind != "f"  # so of 16 bits at most
            values = pixels[part.start : part.stop + halo].astype(np.float32 if is_narrow else np.float64)
            raw = np.zeros(part.stop - part.start, np.uint32 if is_pattern else np.float64)
            (_narrow_signs if is_narrow else PARTS[name])(values, circle, level, raw)
            out[part] = MAPPINGS[mapping](raw, points) if is_pattern else raw

        threaded(fill, spans(out.size, max(BLOCK // 2, 2 * halo)))

    footprint = tuple({(0, 0), *map(tuple, corners.reshape(-1, 2).tolist())})
    if name == "CLBP_C":
        return (Operator(compute, footprint, lambda _: np.uint8, lambda: np.arange(2)),)
    if not is_pattern:
        return (Operator(compute, footprint),)
    codes = partial(possible_codes, points, mapping)
    largest = codes()[-1] if mapping in ("riu2", "u2") else 2**points - 1
    return (Operator(compute, footprint, lambda _: np.min_scalar_type(largest), codes),)


def _circle(points: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The four pixels (row, column) round each sample, and their weights, anticlockwise from east.

    The pixels come nearest to the centre first and farthest last, so a diagonal's middle two weigh alike.
    """
    angles = 2 * np.pi * np.arange(points) / points
    places = radius * np.column_stack([-np.sin(angles), np.cos(angles)])
    places = np.where(
        np.abs(places - places.round()) < 1e-9, places.round(), places
    )  # cos 90° is not quite 0
    inner, far = np.trunc(places), np.abs(places) % 1
    outer = inner + np.sign(places) * (far > 0)
    sides = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], bool)
    weights = np.where(sides, far[:, None], 1 - far[:, None]).prod(axis=2)
    return np.where(sides, outer[:, None], inner[:, None]).astype(np.int64), weights


@inline
def _sample(circle: Circle, point: int, start: int) -> tuple:
    """Where a run's centres and one sample's four pixels begin, and the weights of those."""
    corners, weights, centre = circle
    a, b = np.uint64(start + corners[point, 0]), np.uint64(start + corners[point, 1])
    c, d = np.uint64(start + corners[point, 2]), np.uint64(start + corners[point, 3])
    shares = weights[point, 0], weights[point, 1], weights[point, 2], weights[point, 3]
    return np.uint64(start + centre), (a, b, c, d), shares


@inline
def _difference(pixels: np.ndarray, sample: tuple, i: np.uint64) -> tuple[float, float]:
    """d = Σ weight × (corner - centre), and the size below which d is a tie. Any offset cancels first."""
    centre, (a, b, c, d), (wa, wb, wc, wd) = sample
    grey = np.float64(pixels[centre + i])
    if wa == 1:  # the sample lies on a pixel
        return pixels[a + i] - grey, 0.0
    ta, tb = wa * (pixels[a + i] - grey), wb * (pixels[b + i] - grey)
    tc, td = wc * (pixels[c + i] - grey), wd * (pixels[d + i] - grey)
    return (ta + td) + (tb + tc), _TIE * (abs(ta) + abs(tb) + abs(tc))


@kernel
def _signs(pixels: np.ndarray, circle: Circle, _: float, out: np.ndarray) -> None:
    """LBP = Σ 2ᵖ [d_p ≥ 0]."""
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        for point in range(len(circle[0])):
            sample, bit = _sample(circle, point, start), np.uint32(1 << point)
            for i in range(codes.size):
                difference, tie = _difference(pixels, sample, np.uint64(i))
                codes[i] |= bit if difference >= -tie else np.uint32(0)


@kernel
def _narrow_signs(pixels: np.ndarray, circle: Circle, _: float, out: np.ndarray) -> None:
    """`_signs` of whole numbers in float32, twice as many at a time. Near ties are settled in float64."""
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        for point in range(len(circle[0])):
            sample, bit = _sample(circle, point, start), np.uint32(1 << point)
            if sample[2][0] == 1:  # it lies on a pixel
                for i in range(np.uint64(codes.size)):
                    codes[i] |= bit if pixels[sample[1][0] + i] >= pixels[sample[0] + i] else np.uint32(0)
                continue
            in_doubt = False
            for i in range(np.uint64(codes.size)):
                rough, doubt = _rough_difference(pixels, sample, i)
                codes[i] |= bit if rough >= doubt else np.uint32(0)
                in_doubt |= abs(rough) < doubt
            for i in range(np.uint64(codes.size if in_doubt else 0)):
                difference, tie = _difference(pixels, sample, i)
                codes[i] |= bit if difference >= -tie else np.uint32(0)


@inline
def _rough_difference(pixels: np.ndarray, sample: tuple, i: np.uint64) -> tuple[np.float32, np.float32]:
    """`_difference` in float32, and a bound on its error."""
    centre, (a, b, c, d), (wa, wb, wc, wd) = sample
    grey = pixels[centre + i]
    near, side, other_side, far = (
        pixels[a + i] - grey,
        pixels[b + i] - grey,
        pixels[c + i] - grey,
        pixels[d + i] - grey,
    )
    if abs(wb - wc) < _TIE:  # the usual tie on a diagonal is sides that cancel, which this leaves in no doubt
        side, other_side = side + other_side, np.float32(0)
    ta, tb, tc, td = (
        np.float32(wa) * near,
        np.float32(wb) * side,
        np.float32(wc) * other_side,
        np.float32(wd) * far,
    )
    return (ta + td) + (tb + tc), np.float32(_NEAR_TIE) * (abs(ta) + abs(tb) + abs(tc))


@kernel
def _differences(pixels: np.ndarray, circle: Circle, start: int, count: int) -> tuple[np.ndarray, ...]:
    """For a run of pixels: d of shape (points, count) with exact zeros, mean d, and mean |d|."""
    points = len(circle[0])
    differences, mean, magnitude = np.empty((points, count)), np.zeros(count), np.zeros(count)
    for point in range(points):
        sample, row = _sample(circle, point, start), differences[point]
        for i in range(count):
            difference, tie = _difference(pixels, sample, np.uint64(i))
            row[i] = difference if abs(difference) > tie else 0.0
        for i in range(count):
            mean[i] += row[i]
            magnitude[i] += abs(row[i])
    for i in range(count):
        mean[i] /= points
        magnitude[i] /= points
    return differences, mean, magnitude


@kernel
def _magnitudes(pixels: np.ndarray, circle: Circle, threshold: float, out: np.ndarray) -> None:
    """CLBP_M = Σ 2ᵖ [|d_p| ≥ threshold], or ≥ mean |d| if the threshold is NaN."""
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        differences, _, limit = _differences(pixels, circle, start, codes.size)
        if not np.isnan(threshold):
            limit[:] = threshold
        for point in range(len(differences)):
            bit = np.uint32(1 << point)
            for i in range(codes.size):
                codes[i] |= bit if abs(differences[point, i]) >= limit[i] * (1 - _TIE) else np.uint32(0)


@kernel
def _variance(pixels: np.ndarray, circle: Circle, _: float, out: np.ndarray) -> None:
    """VAR = mean (d - mean d)²."""
    for start in range(0, out.size, _RUN):
        result = out[start : start + _RUN]
        differences, mean, _magnitude = _differences(pixels, circle, start, result.size)
        for point in range(len(differences)):
            for i in range(result.size):
                result[i] += (differences[point, i] - mean[i]) ** 2 * (1 / len(differences))


@kernel
def _mean_magnitude(pixels: np.ndarray, circle: Circle, _: float, out: np.ndarray) -> None:
    """MAGNITUDE = mean |d|."""
    for start in range(0, out.size, _RUN):
        result = out[start : start + _RUN]
        magnitude = _differences(pixels, circle, start, result.size)[2]
        for i in range(result.size):
            result[i] = magnitude[i]


@kernel
def _centre(pixels: np.ndarray, circle: Circle, threshold: float, out: np.ndarray) -> None:
    """CLBP_C = [centre ≥ threshold], or ≥ the samples' mean if the threshold is NaN."""
    for start in range(0, out.size, _RUN):
        result, centres = out[start : start + _RUN], pixels[start + circle[2] :]
        if np.isnan(threshold):
            _, mean, magnitude = _differences(pixels, circle, start, result.size)
            for i in range(result.size):
                result[i] = mean[i] <= _TIE * magnitude[i]
        else:
            for i in range(result.size):
                result[i] = centres[i] >= threshold


PARTS: dict[str, Callable[[np.ndarray, Circle, float, np.ndarray], None]] = {
    "LBP": _signs, "VAR": _variance,
    "CLBP_S": _signs, "CLBP_M": _magnitudes, "CLBP_C": _centre, "MAGNITUDE": _mean_magnitude,
}  # fmt: skip


# The mappings use arithmetic, since a table for 32 points would fill memory.


@inline
def _ones(code: np.uint32) -> np.uint32:
    """The number of set bits, by adding them in pairs, then in fours, then in bytes."""
    code = np.uint32(code - (code >> 1 & 0x55555555))
    code = np.uint32((code & 0x33333333) + (code >> 2 & 0x33333333))
    return np.uint32(np.uint32((code + (code >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24


@inline
def _turned(code: np.uint32, points: int) -> np.uint32:
    """The code turned by one sample."""
    return np.uint32((code << 1 | code >> (points - 1 & 31)) & np.uint32((1 << points) - 1))


@kernel
def _riu2(codes: np.ndarray, points: int) -> np.ndarray:
    """The number of set bits if they form at most one arc, and otherwise points + 1."""
    for i in range(codes.size):
        starts = np.uint32(codes[i] & ~_turned(codes[i], points))  # of the arcs of set bits
        codes[i] = points + 1 if starts & np.uint32(starts - 1) else _ones(codes[i])
    return codes


@kernel
def _u2(codes: np.ndarray, points: int) -> np.ndarray:
    """0 for no bits, then a code for each length and rotation of an arc, all bits, and all the rest."""
    for i in range(codes.size):
        starts, ones = np.uint32(codes[i] & ~_turned(codes[i], points)), _ones(codes[i])
        rotation = points - _ones(np.uint32(starts - 1)) if starts > 1 else 0
        arc = 1 + (ones - 1) * points + rotation if ones else 0
        codes[i] = points * (points - 1) + 2 if starts & np.uint32(starts - 1) else arc
    return codes


@kernel
def _ri(codes: np.ndarray, points: int) -> np.ndarray:
    """The smallest of a code's rotations."""
    turned = codes.copy()
    for _ in range(points - 1):
        for i in range(codes.size):
            turned[i] = _turned(turned[i], points)
            codes[i] = min(codes[i], turned[i])
    return codes


# Each overwrites its uint32 codes.
MAPPINGS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "riu2": _riu2,
    "u2": _u2,
    "ri": _ri,
    "none": lambda codes, _: codes,
}


def possible_codes(points: int, mapping: str) -> np.ndarray:
    """Every code that a mapping can give, in order: the bins of its histogram."""
    if mapping in ("riu2", "u2"):
        return np.arange(points + 2 if mapping == "riu2" else points * (points - 1) + 3)
    if points > MAX_LISTED_POINTS:
        raise ValueError(f"a histogram of {points}-point codes is too large; use the mapping 'riu2' or 'u2'")
    return np.unique(MAPPINGS[mapping](np.arange(2**points, dtype=np.uint32), points))
