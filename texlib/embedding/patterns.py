"""Count local patterns in the cells of an image.

Contrast is measured against its own local average, so gain, offset and bit depth have no effect, nothing
needs fitting, and the counts of adjacent cells add up.
"""

import itertools
from typing import Any

import numpy as np

from ..compute import inline, kernel, spans, threaded
from ..images import as_stack, is_colour

BINS = {"signs": 119, "levels": 49, "shapes": 71, "colour": 81}
FAMILIES_AT_RADIUS = {1: 3, 2: 3, 4: 3, 8: 1}  # how many of the first three families are counted
_FAMILIES = tuple(FAMILIES_AT_RADIUS.values())
_FLAT, _STRONG = 0.4, 1.1  # contrasts, relative to the local average
_CONTRAST_CUTS, _LEVEL_CUTS = (0.25, 0.45, 0.7, 1.0, 1.5, 2.2), (-2.0, -1.0, -0.3, 0.3, 1.0, 2.0)
_GUTTER = 16  # the longest step of any blur or ring
_REACH, _TILE = 33, 512

# The 58 patterns with one arc: none, all, then eight rotations of each length. The rest share the last code.
_ARCS = [0, 255, *(((1 << n) - 1) * 257 << k >> 8 & 255 for n in range(1, 8) for k in range(8))]
_UNIFORM = np.full(256, 58, np.uint8)
_UNIFORM[_ARCS] = range(58)
_ARC_LENGTH = np.array([code.bit_count() if code in _ARCS else 9 for code in range(256)], np.uint8)


def blocks(color: bool) -> list[tuple[str, int]]:
    """The family and radius of each histogram, in the order of the counts."""
    grey = [(name, radius) for radius, n in FAMILIES_AT_RADIUS.items() for name in list(BINS)[:n]]
    return grey + [("colour", 0)] * color


def edges(color: bool) -> np.ndarray:
    """Where each histogram starts, and where the last ends."""
    return np.cumsum([0, *(BINS[name] for name, _ in blocks(color))])


def cell_counts(image: np.ndarray, rows: np.ndarray, columns: np.ndarray, color: bool) -> np.ndarray:
    """Shape (cell rows, cell columns, bins). ``rows`` and ``columns`` give the cell of each pixel."""
    grey, starts = as_stack(image, one=True), edges(color)
    counts = np.zeros((rows[-1] + 1, columns[-1] + 1, starts[-1]), np.int32)

    def count_tile(tile: tuple[slice, slice]) -> tuple[tuple, np.ndarray]:
        around = tuple(slice(max(side.start - _REACH, 0), side.stop + _REACH) for side in tile)
        pixels = grey.floats((0, *around))
        codes = _codes(pixels)
        if color:
            plane = np.full((1, *codes.shape[1:]), 255, np.uint8)
            rgb = (
                np.asarray(image[around][..., :3], np.float32)
                if is_colour(image)
                else np.ones((*pixels.shape, 3), "f4")
            )
            _colour_codes(rgb, pixels, plane[0])
            codes = np.concatenate([codes, plane])
        down, across = rows[tile[0]], columns[tile[1]]
        part = np.zeros((down[-1] - down[0] + 1, across[-1] - across[0] + 1, starts[-1]), np.int32)
        breaks = (
            np.searchsorted(across, np.arange(across[0], across[-1] + 2)) + tile[1].start - around[1].start
        )
        _count(codes, tile[0].start - around[0].start, down - down[0], breaks, starts, part)
        return (slice(down[0], down[-1] + 1), slice(across[0], across[-1] + 1)), part

    for cells, part in threaded(
        count_tile, list(itertools.product(spans(len(rows), _TILE), spans(len(columns), _TILE)))
    ):
        counts[cells] += part
    if not counts[..., : starts[1]].any():
        raise ValueError(f"a {len(rows)}×{len(columns)} image has too few valid pixels to describe")
    return counts


def quadrant_counts(image: np.ndarray, color: bool) -> np.ndarray:
    """Shape (4, bins)."""
    rows, columns = (np.arange(n) * 2 // n for n in image.shape[:2])
    return cell_counts(image, rows, columns, color).reshape(4, -1)


@kernel
def _codes(pixels: np.ndarray) -> np.ndarray:
    """A plane of codes for each histogram; 255 where a needed pixel is missing.

    Rows are laid end to end with NaN between them, so borders and masks are one case and every loop is flat.
    """
    height, width = pixels.shape
    stride = (width + _GUTTER + 15) // 16 * 16
    first, size = (_GUTTER + 1) * stride, height * stride
    planes = np.empty((8, size + 2 * first), np.float32)
    planes[:, :first], planes[:, first + size :] = np.nan, np.nan
    origin = np.nan
    for value in pixels.flat:
        origin = value  # subtracted so that float32 keeps the detail of a bright image
        if not np.isnan(origin):
            break
    for row in range(height):
        line = planes[0, first + row * stride :][:stride]
        line[width:] = np.nan
        for column in range(width):
            line[column] = pixels[row, column] - origin
    scratch, average, contrast = planes[5], planes[6], planes[7]
    for scale in range(4):
        _blur(planes[scale], 1 << scale, stride, scratch, planes[scale + 1])
    # The contrast at radius 2, averaged over about 60 pixels, is the unit of all other contrasts.
    _mean_contrast(planes[1], 2, stride, contrast)
    _blur(contrast, 2, stride, scratch, average)
    for step in (4, 8, 16):
        _blur(average, step, stride, scratch, average)
    codes, plane = np.empty((12, size), np.uint8), 0
    for scale, families in enumerate(_FAMILIES):
        _classify(planes[scale], planes[4], average, 1 << scale, stride, codes[plane : plane + 3])
        plane += families
    return codes[:plane].reshape(plane, height, stride)


@inline
def _smooth(source: np.ndarray, step: int, first: int, out: np.ndarray) -> None:
    before, centre, after, result = (
        source[first - step :],
        source[first:],
        source[first + step :],
        out[first:],
    )
    for i in range(len(source) - 2 * first):
        a, b = before[i] - centre[i], after[i] - centre[i]
        zero = np.float32(0)
        result[i] = centre[i] + np.float32(0.25) * (
            (zero if np.isnan(a) else a) + (zero if np.isnan(b) else b)
        )


@kernel
def _blur(source: np.ndarray, step: int, stride: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """(1, 2, 1) / 4 at a spacing of ``step``, across and down. The centre replaces a missing pixel."""
    _smooth(source, step, (_GUTTER + 1) * stride, scratch)
    _smooth(scratch, step * stride, (_GUTTER + 1) * stride, out)


@inline
def _diagonal(plane: np.ndarray, at: int, radius: int, down: int, right: int) -> Any:
    """A bilinear sample less the centre. ``down`` and ``right`` are signed steps of one pixel."""
    whole = int(radius * 0.5**0.5)
    far, centre, corner = (
        np.float32(radius * 0.5**0.5 - whole),
        plane[np.uint64(at)],
        at + whole * (down + right),
    )
    near = np.float32(1) - far
    sides = (plane[np.uint64(corner + down)] - centre) + (plane[np.uint64(corner + right)] - centre)
    inner, outer = plane[np.uint64(corner)] - centre, plane[np.uint64(corner + down + right)] - centre
    return near * near * inner + near * far * sides + far * far * outer


@inline
def _ring(plane: np.ndarray, at: int, radius: int, stride: int) -> tuple:
    """Eight samples less the centre, anticlockwise from east, and their mean magnitude."""
    centre = plane[np.uint64(at)]
    e, w = plane[np.uint64(at + radius)] - centre, plane[np.uint64(at - radius)] - centre
    s, n = plane[np.uint64(at + radius * stride)] - centre, plane[np.uint64(at - radius * stride)] - centre
    se, nw = _diagonal(plane, at, radius, stride, 1), _diagonal(plane, at, radius, -stride, -1)
    sw, ne = _diagonal(plane, at, radius, stride, -1), _diagonal(plane, at, radius, -stride, 1)
    total = ((abs(e) + abs(w)) + (abs(n) + abs(s))) + ((abs(ne) + abs(sw)) + (abs(nw) + abs(se)))
    return (e, ne, n, nw, w, sw, s, se), total * np.float32(0.125)


@kernel
def _mean_contrast(plane: np.ndarray, radius: int, stride: int, out: np.ndarray) -> None:
    first = (_GUTTER + 1) * stride
    result = out[first:]
    for i in range(len(plane) - 2 * first):
        result[i] = _ring(plane, first + i, radius, stride)[1]


@inline
def _pattern(ring: tuple, threshold: Any) -> int:
    code = 0
    for k in range(8):
        code |= (ring[k] >= threshold) << k
    return code


@inline
def _rank(value: Any, cuts: tuple, unit: Any) -> int:
    rank = 0
    for k in range(6):
        rank += value > np.float32(cuts[k]) * unit
    return rank


@kernel
def _classify(
    plane: np.ndarray, backdrop: np.ndarray, average: np.ndarray, radius: int, stride: int, codes: np.ndarray
) -> None:
    """Fill three planes: sign pattern × strength, contrast × level, and shape (arc length) × level."""
    first, run = (_GUTTER + 1) * stride, np.empty(4 * 1024, np.uint8)
    for start in range(0, codes.shape[1], 1024):
        count = min(1024, codes.shape[1] - start)
        units, greys, backs = average[first + start :], plane[first + start :], backdrop[first + start :]
        for i in range(min(count, 1024)):
            ring, contrast = _ring(plane, first + start + i, radius, stride)
            unit = units[i]
            run[i] = _pattern(ring, np.float32(-1e-3) * unit)  # the margin keeps rounding from breaking a tie
            run[1024 + i] = _rank(greys[i] - backs[i], _LEVEL_CUTS, unit)
            run[2048 + i] = 255 if np.isnan(contrast + unit) else _rank(contrast, _CONTRAST_CUTS, unit)
            run[3072 + i] = (contrast > np.float32(_FLAT) * unit) + (contrast > np.float32(_STRONG) * unit)
        signs, levels, shapes = codes[0, start:], codes[1, start:], codes[2, start:]
        for i in range(count):
            pattern, level, grade, strength = run[i], run[1024 + i], run[2048 + i], run[3072 + i]
            # In a flat place the pattern is mostly noise, so all such pixels share a bin.
            sign = _UNIFORM[pattern] + 59 * (strength - 1) if strength else 118
            shape = 7 * _ARC_LENGTH[pattern] + level if strength else 70
            signs[i], levels[i], shapes[i] = (
                (255, 255, 255) if grade == 255 else (sign, 7 * grade + level, shape)
            )


@kernel
def _colour_codes(rgb: np.ndarray, grey: np.ndarray, codes: np.ndarray) -> None:
    """Red-green by yellow-blue in 9×9 bins, finer near grey. Dithering shares a colour between bins."""
    for row, column in np.ndindex(grey.shape):
        red, green, blue = rgb[row, column, 0], rgb[row, column, 1], rgb[row, column, 2]
        total, code = abs(red) + abs(green) + abs(blue) + 1e-30, 0
        if not np.isnan(grey[row, column]):
            for opponent, phase in ((red - green) / total, row), (((red + green) / 2 - blue) / total, column):
                code = 9 * code + int(4 + 4.9 * opponent / (0.25 + abs(opponent)) + (phase % 4 + 0.5) / 4)
            codes[row, column] = code


@kernel
def _count(
    codes: np.ndarray, top: int, rows: np.ndarray, breaks: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> None:
    for plane in range(len(codes)):
        start = np.uint64(starts[plane])
        for row in range(len(rows)):
            for cell in range(len(breaks) - 1):
                for column in range(np.uint64(breaks[cell]), np.uint64(breaks[cell + 1])):
                    code = codes[plane, top + row, column]
                    if code != 255:
                        counts[rows[row], cell, start + code] += 1


def without_rotation(roots: np.ndarray, color: bool) -> np.ndarray:
    """Replace each pattern's eight rotations by the magnitudes of their Fourier transform."""
    out = roots.copy()
    for (name, _), start in zip(blocks(color), edges(color), strict=False):
        for first in (2, 61) if name == "signs" else ():
            arcs = out[..., start + first : start + first + 56]
            arcs[:] = np.abs(np.fft.fft(arcs.reshape(*arcs.shape[:-1], 7, 8), norm="ortho")).reshape(
                arcs.shape
            )
    return out
