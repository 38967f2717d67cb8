"""Operators on a circle of interpolated samples: LBP, its variance, and completed LBP.

From the image to the code: `_circle` places the samples, `_difference` takes one of them less the centre,
`_signs` packs the signs of those into bits, and a mapping merges codes that are alike.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import cast

import numpy as np

from .._core.arguments import choice, whole_number
from .._core.compute import BLOCK, fused_kernel, inline, kernel, section, spans, threaded
from .._core.images import ChannelAxis, Stack, as_stack, is_lazy
from .._core.types import Image
from .base import Operator, apply, run

MAX_RADIUS = 1000
MAX_LISTED_POINTS = 20  # all 2²⁰ codes can still be listed, to find a histogram's bins
_AGAINST_MEANS = ("CLBP_M", "CLBP_C")
_NO_THRESHOLDS = np.empty(0)
_RUN = 1024  # pixels taken round the circle together, in the first-level cache
_TIE = 1e-12  # a sum this much smaller than its terms is zero but for rounding
_SAME = 1e-15  # rounding may put the mean of a flat image this far above its one value
_NEAR_TIE = 1e-6  # the same in float32, with a margin: its four roundings come to 2.4e-7 at most
_CERTAINTY = np.float32(_NEAR_TIE**-2)
PARTS = ("LBP", "CLBP_S", "CLBP_C", "VAR", "MAGNITUDE", "CLBP_M", "CLBP_M_LOCAL", "CLBP_C_LOCAL")


def circular_lbp(
    image: Image,
    points: int = 8,
    radius: float = 1,
    mapping: str | None = "riu2",
    *,
    channel_axis: ChannelAxis = "auto",
) -> np.ma.MaskedArray:
    """The local binary pattern of bilinear samples on a circle (Ojala, Pietikäinen and Mäenpää, 2002).

    A sample at least as bright as the centre sets its bit. Bit 0 is east, and the bits run anticlockwise.
    Ties are exact for integer-valued images, so brightness offset, cropping and tiling change nothing.

    Parameters
    ----------
    image, channel_axis : as in `measure`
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
    return on_circle(image, channel_axis, "LBP", points, radius, mapping)


def local_variance(
    image: Image, points: int = 8, radius: float = 1, *, channel_axis: ChannelAxis = "auto"
) -> np.ma.MaskedArray:
    """The variance of the samples of `circular_lbp`, in grey levels squared, in the grey image's shape.

    Examples
    --------
    >>> print(local_variance([[0, 2, 0], [4, 9, 4], [0, 2, 0]], points=4)[1, 1])
    1.0
    """
    return on_circle(image, channel_axis, "VAR", points, radius)


def completed_lbp(
    image: Image,
    points: int = 8,
    radius: float = 1,
    mapping: str | None = "riu2",
    thresholds: str | tuple[float, float] | None = "image",
    *,
    channel_axis: ChannelAxis = "auto",
) -> tuple[np.ma.MaskedArray, ...]:
    """The sign, magnitude and centre codes of completed LBP (Guo, Zhang and Zhang, 2010).

    Parameters
    ----------
    image, points, radius, mapping, channel_axis : as in `circular_lbp`
    thresholds : "image", "local" or (magnitude, grey level)
        As published, a magnitude is compared with the mean magnitude over its image, and the centre with the
        image's mean. Each image of a stack has its own. ``"local"`` uses the means of each circle instead, so
        that cropping and tiling change nothing, but classifies less well.

    Returns
    -------
    sign, magnitude, centre : masked arrays of the grey image's shape

    References
    ----------
    Z. Guo, L. Zhang and D. Zhang, "A completed modeling of local binary pattern operator for texture
    classification", IEEE Trans. Image Processing 19(6), 2010.

    Examples
    --------
    >>> [int(codes[1, 1]) for codes in completed_lbp([[0, 6, 0], [1, 5, 9], [0, 5, 0]], 4, 1, None, (1, 6))]
    [11, 7, 0]
    """
    if thresholds is None or isinstance(thresholds, str):
        is_local = choice("thresholds", thresholds or "image", ["image", "local"]) == "local"
        parts: list[tuple[str, float | None]] = [(f"CLBP_{part}{'_LOCAL' * is_local}", None) for part in "MC"]
    elif np.shape(thresholds) == (2,):
        parts = [("CLBP_M", float(thresholds[0])), ("CLBP_C", float(thresholds[1]))]
    else:
        raise ValueError(
            f"thresholds must be 'image', 'local' or (magnitude, grey level), not {thresholds!r}"
        )
    source = image if is_lazy(image) else as_stack(image, channel_axis=channel_axis)
    return tuple(
        on_circle(source, channel_axis, name, points, radius, mapping, level)
        for name, level in [("CLBP_S", None), *parts]
    )


def on_circle(
    image: Image | Stack,
    channel_axis: ChannelAxis,
    name: str,
    points: int,
    radius: float,
    mapping: str | None = None,
    threshold: float | None = None,
) -> np.ma.MaskedArray:
    """Apply `circle_operator`. The blocks of a dask array need their image's mean, found at once."""
    if not (is_lazy(image) and name in _AGAINST_MEANS and threshold is None):
        return apply(circle_operator, (name, points, radius, mapping, threshold), image, channel_axis)
    import dask.array as da

    from .._core.lazy import grey_stack, valid_mean

    grey, like_input = grey_stack(image, channel_axis)
    if grey.ndim == 3:
        results = [on_circle(each, None, name, points, radius, mapping) for each in grey]
        return cast(np.ma.MaskedArray, like_input(da.stack(results)))
    mean = valid_mean(grey if name == "CLBP_C" else on_circle(grey, None, "MAGNITUDE", points, radius))
    return on_circle(grey, None, name, points, radius, mapping, mean)


def _image_means(name: str, points: int, radius: float, stack: Stack) -> np.ndarray:
    """The thresholds of completed LBP: each image's mean magnitude, or its mean grey level."""
    values, missing = stack.pixels, stack.missing
    if name == "CLBP_M":
        (values,), (missing,) = run(circle_operator("MAGNITUDE", points, radius), stack)
    if missing is None:
        return values.mean(axis=(1, 2), dtype=float)
    return np.where(missing, 0, values).sum(axis=(1, 2), dtype=float) / np.maximum(
        (~missing).sum(axis=(1, 2)), 1
    )


# Where the samples lie, in a flat run of pixels that starts at the top left of the circle's square: the four
# corners round each sample, their bilinear weights, and the centre. numba is slow to take a named tuple.
Circle = tuple[np.ndarray, np.ndarray, int]


@lru_cache(64, typed=True)
def circle_operator(
    name: str, points: int, radius: float, mapping: str | None = None, threshold: float | None = None
) -> tuple[Operator]:
    """The operator that `PARTS` names. A ``threshold`` replaces the image's mean in completed LBP."""
    points = whole_number("points", points, 1, 32)
    if not 0 < radius <= MAX_RADIUS:
        raise ValueError(f"radius must be above 0 and at most {MAX_RADIUS}, not {radius!r}")
    mapping = choice("mapping", "none" if mapping is None else mapping, MAPPINGS)
    corners, weights = _circle(points, radius)
    top_left = corners.min(axis=(0, 1), initial=0)
    is_pattern = name in ("LBP", "CLBP_S", "CLBP_M", "CLBP_M_LOCAL")

    def compute(
        pixels: np.ndarray, width: int, out: np.ndarray, thresholds: np.ndarray = _NO_THRESHOLDS
    ) -> None:
        circle = (corners - top_left) @ (width, 1), weights, -int(top_left @ (width, 1))
        halo = pixels.size - out.size

        def fill(part: slice) -> None:
            values = _values(
                name, pixels[part.start : part.stop + halo], circle, thresholds[part], len(out[part])
            )
            out[part] = (
                MAPPINGS[mapping](values.astype(np.uint32, copy=False), points) if is_pattern else values
            )

        threaded(fill, spans(out.size, max(BLOCK, 2 * halo)))

    def mean(stack: Stack) -> np.ndarray:
        return (
            _image_means(name, points, radius, stack)
            if threshold is None
            else np.full(len(stack.pixels), threshold)
        )

    footprint = tuple({(0, 0), *map(tuple, corners.reshape(-1, 2).tolist())})
    if name in ("VAR", "MAGNITUDE"):
        return (Operator(compute, footprint),)
    codes = partial(possible_codes, points, mapping) if is_pattern else partial(np.arange, 2)
    largest = 2**points - 1 if is_pattern and mapping in ("ri", "none") else codes()[-1]
    limit = mean if name in _AGAINST_MEANS else None
    return (
        Operator(
            compute,
            footprint,
            lambda _: np.min_scalar_type(largest),
            codes,
            ignores_gain=True,
            threshold=limit,
        ),
    )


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


def _values(name: str, pixels: np.ndarray, circle: Circle, thresholds: np.ndarray, count: int) -> np.ndarray:
    """One of `PARTS`, before any mapping, for a run of ``count`` pixels."""
    if name == "CLBP_C":
        return pixels[circle[2] :][:count] >= thresholds - _SAME * np.abs(thresholds)
    if name not in ("LBP", "CLBP_S"):
        values, scratch = np.zeros(count), np.empty((2 + len(circle[0]), _RUN))
        wanted = name == "VAR", name == "MAGNITUDE", name.startswith("CLBP_M"), name == "CLBP_C_LOCAL"
        _summarise(pixels.astype(np.float64), circle, *wanted, thresholds, scratch, values)
        return values
    codes = np.zeros(count, np.uint32)
    if pixels.dtype.kind == "f":
        _signs(pixels.astype(np.float64), circle, codes)
    else:  # of 16 bits at most
        _narrow_signs(pixels.astype(np.float32), circle, np.zeros(_RUN, np.uint32), codes)
    return codes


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
def _signs(pixels: np.ndarray, circle: Circle, out: np.ndarray) -> None:
    """LBP = Σ 2ᵖ [d_p ≥ 0]."""
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        for point in range(len(circle[0])):
            sample, bit = _sample(circle, point, start), np.uint32(1 << point)
            for i in range(codes.size):
                difference, tie = _difference(pixels, sample, np.uint64(i))
                codes[i] |= bit if difference >= -tie else np.uint32(0)


@fused_kernel
def _narrow_signs(pixels: np.ndarray, circle: Circle, doubts: np.ndarray, out: np.ndarray) -> None:
    """`_signs` of whole numbers in float32, twice as many at a time. Near ties are settled in float64."""
    for start in range(0, out.size, _RUN):
        codes = out[start : start + _RUN]
        for point in range(len(circle[0])):
            _rough_signs(pixels, _sample(circle, point, start), np.uint32(1 << point), codes, doubts)
        for i in range(codes.size):
            while doubts[i]:
                bit = np.uint32(doubts[i] & -np.int64(doubts[i]))  # the lowest
                sample = _sample(circle, np.int64(_ones(np.uint32(bit - 1))), start)
                difference, tie = _difference(pixels, sample, np.uint64(i))
                codes[i] = codes[i] | bit if difference >= -tie else codes[i] & ~bit
                doubts[i] ^= bit


@section
def _rough_signs(
    pixels: np.ndarray, sample: tuple, bit: np.uint32, codes: np.ndarray, doubts: np.ndarray
) -> None:
    """Set ``bit`` in the codes where d ≥ 0, and in the doubts where rounding may have changed d's sign."""
    centre, (a, b, c, d), (wa, wb, wc, wd) = sample
    clear = np.uint32(0)
    if wa == 1:  # it lies on a pixel
        for i in range(np.uint64(codes.size)):
            codes[i] |= bit if pixels[a + i] >= pixels[centre + i] else clear
        return
    # The usual tie on a diagonal is sides that cancel. Adding them first leaves it in no doubt.
    is_diagonal = abs(wb - wc) < _TIE
    fa, fb, fc, fd = np.float32(wa), np.float32(wb), np.float32(wc), np.float32(wd)
    for i in range(np.uint64(codes.size)):
        grey = pixels[centre + i]
        near, side, other, far = (
            grey - pixels[a + i],
            grey - pixels[b + i],
            grey - pixels[c + i],
            grey - pixels[d + i],
        )
        if is_diagonal:
            side += other
            below, size = fa * near + fb * side + fd * far, near * near + side * side + far * far
        else:
            below = fa * near + fb * side + fc * other + fd * far
            size = near * near + side * side + other * other + far * far
        codes[i] |= bit if below <= 0 else clear
        doubts[i] |= bit if _CERTAINTY * below * below < size else clear


@kernel
def _summarise(
    pixels: np.ndarray,
    circle: Circle,
    is_variance: bool,
    is_magnitude: bool,
    is_magnitude_code: bool,
    is_centre_code: bool,
    thresholds: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """From the differences d round the circle, with exact zeros at ties, one of:

    VAR          = mean (d - mean d)²
    MAGNITUDE    = mean |d|
    CLBP_M       = Σ 2ᵖ [|d_p| ≥ threshold], or ≥ mean |d| without thresholds
    CLBP_C_LOCAL = [mean d ≤ 0]
    """
    points = len(circle[0])
    mean, magnitude = scratch[points], scratch[points + 1]
    for start in range(0, out.size, _RUN):
        result = out[start : start + _RUN]
        for point in range(points):
            sample = _sample(circle, point, start)
            for i in range(result.size):
                d, tie = _difference(pixels, sample, np.uint64(i))
                scratch[point, i] = d = d if abs(d) > tie else 0.0
                mean[i] = (mean[i] if point else 0.0) + d
                magnitude[i] = (magnitude[i] if point else 0.0) + abs(d)
        for i in range(result.size):
            mean[i] /= points
            magnitude[i] /= points
            if is_magnitude:
                result[i] = magnitude[i]
            elif is_centre_code:
                result[i] = mean[i] <= _TIE * magnitude[i]
        limits = thresholds[start:] if thresholds.size else magnitude
        for point in range(points if is_variance or is_magnitude_code else 0):
            for i in range(result.size):
                d = scratch[point, i]
                square = (d - mean[i]) * (d - mean[i]) * (1 / points)
                bit = np.float64(1 << point) if abs(d) >= limits[i] * (1 - _TIE) else 0.0
                result[i] += square if is_variance else bit


# The mappings use arithmetic, since a table for 32 points would fill memory.


@inline
def _ones(code: np.uint32) -> np.uint32:
    """The number of set bits, by adding them in pairs, then in fours, then in bytes."""
    code = np.uint32(code - (np.uint32(code >> 1) & np.uint32(0x55555555)))
    code = np.uint32((code & np.uint32(0x33333333)) + (np.uint32(code >> 2) & np.uint32(0x33333333)))
    code = np.uint32(np.uint32(code + np.uint32(code >> 4)) & np.uint32(0x0F0F0F0F))
    return np.uint32(np.uint32(code * np.uint32(0x01010101)) >> 24)


@section
def _turned(code: np.uint32, points: int) -> np.uint32:
    """The code turned by one sample."""
    last = np.uint32(1 << points - 1)
    return np.uint32(np.uint32(np.uint32(code & ~last) << 1) | np.uint32(code >= last))


@kernel
def _uniform(keeps_rotation: bool, codes: np.ndarray, points: int) -> np.ndarray:
    """Tell apart the codes whose set bits form at most one arc. All the rest share the last code.

    riu2 is the number of set bits. u2 is 0 for none, then a code for each length and rotation, and all bits.
    """
    rest = np.int32(points * (points - 1) + 2 if keeps_rotation else points + 1)
    for i in range(codes.size):
        starts = np.uint32(codes[i] & ~_turned(codes[i], points))  # the set bits that follow a clear one
        arc = np.int32(_ones(codes[i]))
        if keeps_rotation:
            rotation = np.int32(points - np.int32(_ones(np.uint32(starts - 1))) if starts > 1 else 0)
            arc = np.int32(1 + (arc - 1) * points + rotation if arc else 0)
        codes[i] = rest if np.uint32(starts & np.uint32(starts - 1)) else arc
    return codes


def _ri(codes: np.ndarray, points: int) -> np.ndarray:
    """The smallest of a code's rotations."""
    _keep_least_turn(codes.copy(), points, codes)
    return codes


@kernel
def _keep_least_turn(turned: np.ndarray, points: int, least: np.ndarray) -> None:
    for _ in range(points - 1):
        for i in range(least.size):
            turned[i] = code = _turned(turned[i], points)
            least[i] = code if code < least[i] else least[i]


# Each overwrites its uint32 codes.
MAPPINGS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "riu2": partial(_uniform, False),
    "u2": partial(_uniform, True),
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
