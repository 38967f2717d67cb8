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

from typing import Any, NamedTuple

import numpy as np

from .._core.compute import inline, kernel
from .._core.smoothing import smooth_rows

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
_ROOT_HALF = 0.5**0.5
# The planes of work: the image and its blurs, and then these.
_SCRATCH, _CONTRAST, _AVERAGE = range(SCALES + 1, SCALES + 4)
_AVERAGING = (2, 4, 8, 16)  # spacings of the blur from contrast to average contrast
_CHROMA_LEVELS, _CHROMA_KNEE = 9, 0.25  # bins are finer below this chromaticity, where most surfaces lie


def _arc(length: int, start: int) -> int:
    """The pattern whose set bits run anticlockwise from ``start``."""
    return sum(1 << (start + k) % 8 for k in range(length))


# The 58 uniform patterns: none, all, then eight rotations of each length. The rest share the next code.
_ARCS = [0, 255, *(_arc(length, start) for length in range(1, 8) for start in range(8))]
PATTERNS, _ARC_LENGTHS, RANKS = len(_ARCS) + 1, 10, len(_LEVEL_CUTS) + 1
_FLAT_SIGN, _FLAT_SHAPE = 2 * PATTERNS, _ARC_LENGTHS * RANKS
_UNIFORM = np.array([_ARCS.index(code) if code in _ARCS else len(_ARCS) for code in range(256)])
_ARC_SHAPE = RANKS * np.array([code.bit_count() if code in _ARCS else 9 for code in range(256)])
# Codes by strength (flat, weak, strong, missing) and pattern. A shape's level is added afterwards.
_SIGNS = np.array(np.broadcast_arrays(_FLAT_SIGN, _UNIFORM, PATTERNS + _UNIFORM, MISSING), np.uint8)
_SHAPES = np.array(np.broadcast_arrays(_FLAT_SHAPE, _ARC_SHAPE, _ARC_SHAPE, MISSING), np.uint8)

BINS = {
    "signs": _FLAT_SIGN + 1,  # pattern × weak or strong, and one for flat places
    "levels": RANKS * RANKS,  # contrast × level
    "shapes": _FLAT_SHAPE + 1,  # arc length × level, and one for flat places
    "colour": _CHROMA_LEVELS**2,
}
FAMILIES, RADII = ("signs", "levels", "shapes"), tuple(1 << scale for scale in range(SCALES))
# The family and radius of each plane of codes. At the widest radius only the signs tell textures apart.
PLANES = (*((family, radius) for radius in RADII[:-1] for family in FAMILIES), ("signs", RADII[-1]))


class GreyCodes(NamedTuple):
    """All are wider than the image."""

    codes: np.ndarray  # uint8: the three `FAMILIES` at each radius
    contrast: np.ndarray  # at radius 2
    average_contrast: np.ndarray

    def level_ranks(self, radius: int) -> np.ndarray:
        """Each pixel's level from 0 to `RANKS` - 1, or `MISSING`."""
        codes = self.codes[PLANES.index(("levels", radius))]
        return np.where(codes == MISSING, codes, codes % RANKS)


def grey_codes(pixels: np.ndarray, scales: int = SCALES) -> GreyCodes:
    """At the first ``scales`` radii, from float64 pixels with NaN for missing ones."""
    height, width = pixels.shape
    stride = (width + _GUTTER + 15) // 16 * 16  # whole cache lines
    margin = (_GUTTER + 1) * stride
    # Rows are laid end to end with NaN around them, so borders and masks are one case, in flat loops.
    planes = np.empty((SCALES + 4, height * stride + 2 * margin), np.float32)
    planes[:, :margin] = planes[:, -margin:] = np.nan
    images = planes[:, margin:-margin].reshape(len(planes), height, stride)
    images[0, :, width:] = np.nan
    # The first valid pixel is subtracted, so that float32 keeps the detail of a bright image.
    origin = pixels.flat[np.isnan(pixels).argmin() if np.isnan(pixels[0, 0]) else 0]
    np.subtract(pixels, origin, out=images[0, :, :width])

    for scale, radius in enumerate(RADII):
        smooth_rows(images[scale], (radius, radius * stride), images[_SCRATCH], images[scale + 1])
    # The contrast at radius 2, averaged over about 60 pixels, is the unit of all other contrasts.
    _contrast(planes[1], 2, stride, margin, planes[_CONTRAST])
    steps = tuple(step for spacing in _AVERAGING for step in (spacing, spacing * stride))
    smooth_rows(images[_CONTRAST], steps, images[_SCRATCH], images[_AVERAGE])

    codes = np.empty((3 * scales, height * stride), np.uint8)
    _classify(planes, stride, margin, np.empty(4 * _RUN, np.uint8), codes)
    return GreyCodes(codes.reshape(-1, height, stride), images[_CONTRAST].copy(), images[_AVERAGE].copy())


@inline
def _diagonal(plane: np.ndarray, at: int, radius: int, down: int, right: int) -> np.float32:
    """A bilinear sample less the centre. ``down`` and ``right`` are signed steps of one pixel."""
    whole = np.int64(radius * _ROOT_HALF)
    far = np.float32(radius * _ROOT_HALF - whole)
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
    east: Any = np.int64(1)  # a bare 1 would compile `_diagonal` again, for that one value
    se, nw = _diagonal(plane, at, radius, stride, east), _diagonal(plane, at, radius, -stride, -east)
    sw, ne = _diagonal(plane, at, radius, stride, -east), _diagonal(plane, at, radius, -stride, east)
    total = ((abs(e) + abs(w)) + (abs(n) + abs(s))) + ((abs(ne) + abs(sw)) + (abs(nw) + abs(se)))
    return (e, ne, n, nw, w, sw, s, se), total * np.float32(0.125)


@kernel
def _contrast(plane: np.ndarray, radius: int, stride: int, margin: int, out: np.ndarray) -> None:
    for i in range(len(plane) - 2 * margin):
        out[np.uint64(margin + i)] = _circle(plane, margin + i, radius, stride)[1]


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
    for k in range(RANKS - 1):
        rank = np.int32(rank + np.int32(value > np.float32(cuts[k]) * unit))
    return rank


@kernel
def _classify(planes: np.ndarray, stride: int, margin: int, measured: np.ndarray, codes: np.ndarray) -> None:
    """Fill three planes of codes at each scale.

    Measuring vectorises and looking up does not, so each has its loop. ``measured`` is one array, so the
    compiler knows that its four runs do not overlap.
    """
    size, runs = codes.shape[1], -(-codes.shape[1] // _RUN)
    for job in range(len(codes) // 3 * runs):
        scale, start = job // runs, job % runs * _RUN
        plane, count = planes[scale], size - start if size - start < _RUN else _RUN
        for i in range(count):
            differences, contrast = _circle(plane, margin + start + i, 1 << scale, stride)
            at = np.uint64(margin + start + i)
            unit = planes[_AVERAGE, at]
            level = _rank(plane[at] - planes[SCALES, at], _LEVEL_CUTS, unit)
            is_textured, is_missing = contrast > np.float32(_FLAT) * unit, np.isnan(contrast + unit)
            is_strong = contrast > np.float32(_STRONG) * unit
            contrast_level = np.int32(RANKS * _rank(contrast, _CONTRAST_CUTS, unit) + level)
            measured[i] = _pattern(differences, np.float32(-_TIE) * unit)
            measured[_RUN + i] = np.int32(is_textured) + np.int32(is_strong) + 3 * np.int32(is_missing)
            measured[2 * _RUN + i] = level if is_textured else np.int32(0)
            measured[3 * _RUN + i] = np.int32(MISSING) if is_missing else contrast_level
        for i in range(count):
            pattern, strength, at = measured[i], measured[_RUN + i], np.uint64(start + i)
            codes[3 * scale, at] = _SIGNS[strength, pattern]
            codes[3 * scale + 1, at] = measured[3 * _RUN + i]
            codes[3 * scale + 2, at] = _SHAPES[strength, pattern] + measured[2 * _RUN + i]


@kernel
def chromaticity(rgb: np.ndarray, floor: float) -> np.ndarray:
    """(R - G) / S and ((R + G) / 2 - B) / S, where S = |R| + |G| + |B| + floor. Planes come first."""
    out = np.empty((2, *rgb.shape[1:]), np.float32)
    for row in range(rgb.shape[1]):
        for column in range(rgb.shape[2]):
            red, green, blue = rgb[0, row, column], rgb[1, row, column], rgb[2, row, column]
            total = abs(red) + abs(green) + abs(blue) + floor
            out[0, row, column], out[1, row, column] = (
                (red - green) / total,
                ((red + green) / 2 - blue) / total,
            )
    return out


@kernel
def colour_codes(chroma: np.ndarray, codes: np.ndarray) -> None:
    """Red-green by yellow-blue chromaticity. Ordered dithering shares a colour between adjacent bins."""
    for row in range(chroma.shape[1]):
        for column in range(chroma.shape[2]):
            red_green, yellow_blue = chroma[0, row, column], chroma[1, row, column]
            if np.isnan(red_green):
                codes[row, column] = MISSING
            else:
                codes[row, column] = _CHROMA_LEVELS * _chroma_bin(red_green, row) + _chroma_bin(
                    yellow_blue, column
                )


@inline
def _chroma_bin(chromaticity: float, place: int) -> int:
    """Grey falls in the middle bin, 4, and the factor keeps ±1 just inside the outer ones."""
    return int(4 + 4.9 * chromaticity / (_CHROMA_KNEE + abs(chromaticity)) + (place % 4 + 0.5) / 4)
