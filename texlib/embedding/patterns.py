"""The embedding's codes: for each pixel, what its surroundings look like at four scales.

1. Blur the image four times with (1, 2, 1) / 4, at spacings 1, 2, 4 and 8.
2. On each of the first four planes, take eight samples on a circle of radius 1, 2, 4 or 8, less the centre.
   Their signs are the *pattern*, and their mean magnitude is the *contrast*. The pixel's *level* is its
   difference from the last plane.
3. Measure contrast and level against the average contrast nearby. Gain, offset and bit depth then have no
   effect, nothing needs fitting, and the counts of adjacent cells add up.

Stored indexes and saved models hold counts of these codes. So their numbering, and the float32 arithmetic
of `_circle`, must stay exactly as they are, which is why this file does not use `operators.circular`.
"""

from typing import Any

import numpy as np

from .._core.compute import inline, kernel

SCALES = 4
HALO = 33  # pixels that a code depends on: 1 of blur, 2 of radius, and 2 + 4 + 8 + 16 of averaging
MISSING = 255

# Cuts, in units of the average contrast nearby. They were chosen on the development halves of the data sets.
_FLAT, _STRONG = 0.4, 1.1  # below the first, a pattern is mostly noise
_CONTRAST_CUTS = (0.25, 0.45, 0.7, 1.0, 1.5, 2.2)
_LEVEL_CUTS = (-2.0, -1.0, -0.3, 0.3, 1.0, 2.0)
_TIE = 1e-3  # keeps rounding from breaking a tie between a sample and the centre

_GUTTER = 16  # NaN between rows: the longest step of any blur or circle
_RUN = 1024  # pixels classified at a time, in the first-level cache
_CHROMA_LEVELS, _CHROMA_KNEE = 9, 0.25  # bins are finer below this chromaticity, where most surfaces lie


def _arc(length: int, start: int) -> int:
    """The pattern whose set bits run anticlockwise from ``start``."""
    return sum(1 << (start + k) % 8 for k in range(length))


# The 58 uniform patterns: none, all, then eight rotations of each length. The rest share the next code.
_ARCS = [0, 255, *(_arc(length, start) for length in range(1, 8) for start in range(8))]
PATTERNS, _ARC_LENGTHS, _RANKS = len(_ARCS) + 1, 10, len(_LEVEL_CUTS) + 1
_FLAT_SIGN, _FLAT_SHAPE = 2 * PATTERNS, _ARC_LENGTHS * _RANKS
_UNIFORM = np.array([_ARCS.index(code) if code in _ARCS else len(_ARCS) for code in range(256)])
_ARC_SHAPE = _RANKS * np.array([code.bit_count() if code in _ARCS else 9 for code in range(256)])
# Codes by strength (flat, weak, strong, missing) and pattern. A shape's level is added afterwards.
_SIGNS = np.array(np.broadcast_arrays(_FLAT_SIGN, _UNIFORM, PATTERNS + _UNIFORM, MISSING), np.uint8)
_SHAPES = np.array(np.broadcast_arrays(_FLAT_SHAPE, _ARC_SHAPE, _ARC_SHAPE, MISSING), np.uint8)

BINS = {
    "signs": _FLAT_SIGN + 1,  # pattern × weak or strong, and one for flat places
    "levels": _RANKS * _RANKS,  # contrast × level
    "shapes": _FLAT_SHAPE + 1,  # arc length × level, and one for flat places
    "colour": _CHROMA_LEVELS**2,
}
GREY_PLANES = 10  # three histograms at each radius, but only the signs at the last


def grey_codes(pixels: np.ndarray, scales: int = SCALES) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Codes, contrast and average contrast, from float64 pixels with NaN for missing ones.

    There are three planes of codes for each of the first ``scales`` radii. All are wider than the image.
    """
    codes, contrasts = _measure(np.ascontiguousarray(pixels), scales)
    contrast, average = contrasts.reshape(2, len(pixels), -1).copy()
    return codes.reshape(3 * scales, len(pixels), -1), contrast, average


@kernel
def _measure(pixels: np.ndarray, scales: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows are laid end to end with NaN between them, so borders and masks are one case, in flat loops."""
    height, width = pixels.shape
    stride = (width + _GUTTER + 15) // 16 * 16  # whole cache lines
    margin, size = _margin(stride), height * stride
    planes = np.empty((SCALES + 4, size + 2 * margin), np.float32)
    for k in range(len(planes)):
        for i in range(margin):
            planes[k, i] = planes[k, margin + size + i] = np.nan
    blurred, scratch, contrast, average = planes[: SCALES + 1], planes[-3], planes[-2], planes[-1]

    origin = np.nan
    for value in pixels.flat:
        origin = value  # subtracted so that float32 keeps the detail of a bright image
        if not np.isnan(origin):
            break
    for row in range(height):
        line = blurred[0, margin + row * stride :]
        for column in range(width, stride):
            line[column] = np.nan
        for column in range(width):
            line[column] = pixels[row, column] - origin
    for scale in range(SCALES):
        _blur(blurred[scale], 1 << scale, stride, scratch, blurred[scale + 1])

    two: Any = np.int64(2)  # a bare 2 would compile each kernel again, for that one value
    # The contrast at radius 2, averaged over about 60 pixels, is the unit of all other contrasts.
    _contrast(blurred[1], two, stride, contrast)
    _blur(contrast, two, stride, scratch, average)
    for step in (4, 8, 16):
        _blur(average, step, stride, scratch, average)

    codes = np.empty((scales, 3, size), np.uint8)
    for scale in range(scales):
        _classify(blurred[scale], blurred[SCALES], average, 1 << scale, stride, codes[scale])
    return codes, planes[-2:, margin : margin + size]


@inline
def _margin(stride: int) -> int:
    """The NaN before the first row and after the last."""
    return (_GUTTER + 1) * stride


@inline
def _smooth(source: np.ndarray, step: int, margin: int, out: np.ndarray) -> None:
    """out = centre + ¼ (before - centre) + ¼ (after - centre), leaving out a term that is NaN."""
    before, centre, after = source[margin - step :], source[margin:], source[margin + step :]
    result, zero = out[margin:], np.float32(0)
    for i in range(len(source) - 2 * margin):
        a, b = before[i] - centre[i], after[i] - centre[i]
        result[i] = centre[i] + np.float32(0.25) * (
            (zero if np.isnan(a) else a) + (zero if np.isnan(b) else b)
        )


@kernel
def _blur(source: np.ndarray, step: int, stride: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """(1, 2, 1) / 4 at a spacing of ``step``, across and down."""
    _smooth(source, step, _margin(stride), scratch)
    _smooth(scratch, step * stride, _margin(stride), out)


@inline
def _diagonal(plane: np.ndarray, at: int, radius: int, down: int, right: int) -> np.float32:
    """A bilinear sample less the centre. ``down`` and ``right`` are signed steps of one pixel."""
    whole = int(radius * 0.5**0.5)
    far = np.float32(radius * 0.5**0.5 - whole)
    near = np.float32(1) - far
    centre, corner = plane[np.uint64(at)], at + whole * (down + right)
    sides = (plane[np.uint64(corner + down)] - centre) + (plane[np.uint64(corner + right)] - centre)
    inner, outer = plane[np.uint64(corner)] - centre, plane[np.uint64(corner + down + right)] - centre
    return near * near * inner + near * far * sides + far * far * outer


@inline
def _circle(plane: np.ndarray, at: int, radius: int, stride: int) -> tuple:
    """Eight samples less the centre, anticlockwise from east, and their mean magnitude."""
    centre = plane[np.uint64(at)]
    e, w = plane[np.uint64(at + radius)] - centre, plane[np.uint64(at - radius)] - centre
    s, n = plane[np.uint64(at + radius * stride)] - centre, plane[np.uint64(at - radius * stride)] - centre
    se, nw = _diagonal(plane, at, radius, stride, 1), _diagonal(plane, at, radius, -stride, -1)
    sw, ne = _diagonal(plane, at, radius, stride, -1), _diagonal(plane, at, radius, -stride, 1)
    total = ((abs(e) + abs(w)) + (abs(n) + abs(s))) + ((abs(ne) + abs(sw)) + (abs(nw) + abs(se)))
    return (e, ne, n, nw, w, sw, s, se), total * np.float32(0.125)


@kernel
def _contrast(plane: np.ndarray, radius: int, stride: int, out: np.ndarray) -> None:
    margin = _margin(stride)
    result = out[margin:]
    for i in range(len(plane) - 2 * margin):
        result[i] = _circle(plane, margin + i, radius, stride)[1]


@inline
def _pattern(differences: tuple, threshold: np.float32) -> np.int32:
    """Σ 2ᵏ [difference k ≥ threshold]. Sums are kept to 32 bits, so that eight fit in a vector."""
    code = np.int32(0)
    for k in range(8):
        code = np.int32(code | (np.int32(1 << k) if differences[k] >= threshold else np.int32(0)))
    return code


@inline
def _rank(value: np.float32, cuts: tuple, unit: np.float32) -> np.int32:
    """How many cuts lie below value / unit."""
    rank = np.int32(0)
    for k in range(_RANKS - 1):
        rank = np.int32(rank + np.int32(value > np.float32(cuts[k]) * unit))
    return rank


@kernel
def _classify(
    plane: np.ndarray, backdrop: np.ndarray, average: np.ndarray, radius: int, stride: int, codes: np.ndarray
) -> None:
    """Fill the three planes of `BINS`. Measuring vectorises and looking up does not, so each has its loop."""
    measured = np.empty((4, _RUN), np.uint8)  # one array, so the compiler knows that its rows do not overlap
    patterns, strengths, shape_levels, contrast_levels = measured[0], measured[1], measured[2], measured[3]
    for start in range(0, codes.shape[1], _RUN):
        first, count = _margin(stride) + start, min(_RUN, codes.shape[1] - start)
        units, greys, backs = average[first:], plane[first:], backdrop[first:]
        for i in range(min(count, _RUN)):
            differences, contrast = _circle(plane, first + i, radius, stride)
            unit = units[i]
            level, is_missing = _rank(greys[i] - backs[i], _LEVEL_CUTS, unit), np.isnan(contrast + unit)
            is_textured, is_strong = (
                contrast > np.float32(_FLAT) * unit,
                contrast > np.float32(_STRONG) * unit,
            )
            patterns[i] = _pattern(differences, np.float32(-_TIE) * unit)
            strengths[i] = np.int32(is_textured) + np.int32(is_strong) + 3 * np.int32(is_missing)
            shape_levels[i] = level if is_textured else np.int32(0)
            contrast_level = np.int32(_RANKS * _rank(contrast, _CONTRAST_CUTS, unit) + level)
            contrast_levels[i] = np.int32(MISSING) if is_missing else contrast_level
        sign_codes, level_codes, shape_codes = codes[0, start:], codes[1, start:], codes[2, start:]
        for i in range(count):
            sign_codes[i] = _SIGNS[strengths[i], patterns[i]]
            shape_codes[i] = _SHAPES[strengths[i], patterns[i]] + shape_levels[i]
            level_codes[i] = contrast_levels[i]


@kernel
def colour_codes(rgb: np.ndarray, grey: np.ndarray, codes: np.ndarray) -> None:
    """Red-green by yellow-blue chromaticity. Ordered dithering shares a colour between adjacent bins."""
    for row, column in np.ndindex(grey.shape):
        if np.isnan(grey[row, column]):
            continue
        red, green, blue = rgb[row, column, 0], rgb[row, column, 1], rgb[row, column, 2]
        total = abs(red) + abs(green) + abs(blue) + 1e-30
        red_green, yellow_blue = (red - green) / total, ((red + green) / 2 - blue) / total
        codes[row, column] = _CHROMA_LEVELS * _chroma_bin(red_green, row) + _chroma_bin(yellow_blue, column)


@inline
def _chroma_bin(chromaticity: float, place: int) -> int:
    """Grey falls in the middle bin, 4, and the factor keeps ±1 just inside the outer ones."""
    return int(4 + 4.9 * chromaticity / (_CHROMA_KNEE + abs(chromaticity)) + (place % 4 + 0.5) / 4)
