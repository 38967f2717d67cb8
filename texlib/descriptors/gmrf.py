"""Autoregressive (GMRF) coefficients. The paper's equations are lost, so these are reconstructions.

With y a pixel less its window's mean, and X the sums of its pairs of opposite neighbours:

    weights  = lstsq(X, y)
    variance = mean (y - X weights)²
    circular = Σ y z / Σ z², where z sums eight interpolated points on a circle of radius 1

Least squares needs only the Gram matrix of (1, y, X), so that is what the kernels build.

The retrieval paper takes the models from A. Khotanzad (1987).
"""

from typing import NamedTuple

import numpy as np

from .._core.arguments import choice
from .._core.compute import inline, kernel, spans
from .._core.types import Pair
from .base import Descriptor

NEIGHBOURS = {  # each is paired with the pixel opposite
    "horizontal": (0, 1), "vertical": (1, 0), "diagonal": (1, 1), "antidiagonal": (1, -1),
    "horizontal_2": (0, 2), "vertical_2": (2, 0),
}  # fmt: skip
# Eight points on a circle of radius 1, interpolated: weights of the centre and of the first four pairs.
CIRCLE = np.array([0.6636, 1.4336, 1.4336, 0.4005, 0.4005])
_N_FEATURES = 7
_ONE, _PIXEL, _PAIRS = 0, 1, 2  # rows of the Gram matrix: the constant, y, and the first column of X
_RIDGE = 1e-12  # stripes make pairs collinear, and this shares their weight between them
_ROW = 512  # small images go side by side up to this width, to make rows that vectorise
_VECTOR, _CACHE_LINE = 32, 8  # float64 values in an unrolled loop, and in a cache line


class ColumnSums(NamedTuple):
    """For each column of a row of windows. Sums about a local origin keep precision at any brightness."""

    origin: np.ndarray  # its first valid pixel
    valid: np.ndarray  # how many pixels are valid
    total: np.ndarray  # Σ (pixel - origin)


def gmrf(model: str = "sar") -> Descriptor:
    """Axial and diagonal SAR fits and the CSAR weight, or one third-order fit on twelve neighbours."""
    pairs = tuple(NEIGHBOURS)
    if choice("model", model, ["sar", "third-order"]) == "sar":
        names = (*pairs[:2], "axial_variance", *pairs[2:4], "diagonal_variance", "circular")
        offsets, fits = np.array(list(NEIGHBOURS.values())[:4]), np.array([0, 2, 4])
    else:
        names, offsets, fits = (*pairs, "variance"), np.array(list(NEIGHBOURS.values())), np.array([0, 6])
    side = 2 * int(offsets.max()) + 3

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        images, height, width = pixels.shape
        lefts = step[1] * np.arange(out.shape[2])
        for group in spans(images, _ROW // width):
            count = group.stop - group.start
            wide = pixels[group].transpose(1, 0, 2).reshape(height, -1)
            result = _describe(
                wide, window, step[0], (width * np.arange(count)[:, None] + lefts).ravel(), offsets, fits
            )
            out[group] = result.reshape(len(result), count, -1, _N_FEATURES).transpose(1, 0, 2, 3)

    return Descriptor(names, compute, (side, side))


@kernel
def _describe(
    pixels: np.ndarray, window: Pair, step: int, lefts: np.ndarray, offsets: np.ndarray, fits: np.ndarray
) -> np.ndarray:
    """Least squares needs only sums of products. They are taken down each column, then across each window."""
    terms, width, margin = len(offsets) + 2, pixels.shape[1], max(offsets.ravel())
    row_terms, products = _aligned(terms, width), _aligned(terms * terms, width).reshape(terms, terms, -1)
    columns = ColumnSums(np.empty(width), np.empty(width), np.empty(width))
    gram, work = np.empty((terms, terms)), np.empty((terms, terms))
    out = np.empty(((len(pixels) - window[0]) // step + 1, len(lefts), _N_FEATURES))
    for row in range(len(out)):
        band = pixels[row * step : row * step + window[0]]
        _column_sums(band, columns)
        _column_products(band, columns.origin, offsets, margin, row_terms, products)
        for column in range(len(lefts)):
            _centred_gram(columns, products, lefts[column], window[1], margin, gram)
            _coefficients(gram, fits, work, out[row, column])
    return out


@inline
def _aligned(rows: int, width: int) -> np.ndarray:
    """Rows that start on cache lines, an odd number of lines apart, so that they do not evict each other."""
    width = (width + _VECTOR - 1) // _VECTOR * _VECTOR + _CACHE_LINE
    memory = np.zeros(rows * width + _CACHE_LINE)
    skip = -np.int64(memory.ctypes.data) // 8 % _CACHE_LINE
    return memory[skip : skip + rows * width].reshape(rows, width)


@inline
def _column_sums(band: np.ndarray, columns: ColumnSums) -> None:
    origin, count, total = columns
    for j in range(len(origin)):
        origin[j], count[j], total[j] = np.nan, 0, 0
    for row in range(len(band)):
        for j in range(len(origin)):
            value = band[row, j]
            origin[j] = value if np.isnan(origin[j]) else origin[j]
            count[j] += 0.0 if np.isnan(value) else 1.0
            total[j] += 0.0 if np.isnan(value) else value - origin[j]


@inline
def _column_products(
    band: np.ndarray,
    origin: np.ndarray,
    offsets: np.ndarray,
    margin: int,
    terms: np.ndarray,
    products: np.ndarray,
) -> None:
    """Column sums of the products of: 1, the pixel, and each pair's sum less twice the pixel."""
    inner = band.shape[1] - 2 * margin
    padded = (inner + _VECTOR - 1) // _VECTOR * _VECTOR  # a scalar remainder would cost as much as the rest
    products.fill(0)
    for row in range(margin, len(band) - margin):
        centre, base = band[row, margin:], origin[margin:]
        for j in range(inner):
            terms[_ONE, j] = terms[_PIXEL, j] = centre[j] - base[j]
        for k in range(len(offsets)):
            down, right = offsets[k, 0], offsets[k, 1]
            ahead, behind = band[row + down, margin + right :], band[row - down, margin - right :]
            for j in range(inner):
                terms[_PAIRS + k, j] = (ahead[j] - centre[j]) + (behind[j] - centre[j])
                terms[_ONE, j] += terms[_PAIRS + k, j]  # NaN if any pixel is missing
        missing = 0
        for j in range(padded):
            missing += np.isnan(terms[_ONE, j])
        for a in range(1, len(terms) if missing else 0):
            for j in range(padded):
                terms[a, j] = 0.0 if np.isnan(terms[_ONE, j]) else terms[a, j]
        for j in range(padded):
            terms[_ONE, j] = 0.0 if np.isnan(terms[_ONE, j]) else 1.0
        for a in range(len(terms)):
            for b in range(a, len(terms)):
                for j in range(padded):
                    products[a, b, j] += terms[a, j] * terms[b, j]


@inline
def _centred_gram(
    columns: ColumnSums, products: np.ndarray, left: int, width: int, margin: int, gram: np.ndarray
) -> None:
    """One window's sums of products of: 1, the pixel, and each pair's sum, with the window's mean removed."""
    terms, origin, count, total = len(gram), np.nan, 0.0, 0.0
    for j in range(np.uint64(left), np.uint64(left + width)):
        if columns.valid[j]:
            origin = columns.origin[j] if np.isnan(origin) else origin
            count += columns.valid[j]
            total += columns.total[j] + columns.valid[j] * (columns.origin[j] - origin)
    first, last = np.uint64(left), np.uint64(left + width - 2 * margin)
    for a in range(terms):
        for b in range(a, terms):
            plain = 0.0
            for j in range(first, last):
                plain += products[a, b, j]
            gram[a, b] = plain
    mean = total / count
    for j in range(first, last):
        if products[_ONE, _ONE, j]:
            shift = (columns.origin[j + np.uint64(margin)] - origin) - mean
            gram[_ONE, _PIXEL] += shift * products[_ONE, _ONE, j]
            gram[_PIXEL, _PIXEL] += shift * (2 * products[_ONE, _PIXEL, j] + shift * products[_ONE, _ONE, j])
            for b in range(_PAIRS, terms):
                gram[_PIXEL, b] += shift * products[_ONE, b, j]
    for a in range(_PAIRS, terms):  # put back twice the pixel
        for b in range(a, terms):
            gram[b, a] = gram[a, b] = (
                gram[a, b] + 2 * (gram[_PIXEL, a] + gram[_PIXEL, b]) + 4 * gram[_PIXEL, _PIXEL]
            )
    for b in range(_PAIRS, terms):
        gram[b, _PIXEL] = gram[_PIXEL, b] = gram[_PIXEL, b] + 2 * gram[_PIXEL, _PIXEL]


@inline
def _coefficients(gram: np.ndarray, fits: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    """Fit number k uses the pairs ``fits[k]`` to ``fits[k + 1]``, and gives their weights and a variance."""
    count = gram[_ONE, _ONE]
    if count <= len(gram):
        out.fill(np.nan)
        return
    for fit in range(len(fits) - 1):
        first, size = fits[fit], fits[fit + 1] - fits[fit]
        _solve(gram, _PAIRS + first, size, work)
        residual = gram[_PIXEL, _PIXEL]
        for k in range(size):
            out[first + fit + k] = work[k, size]
            residual -= work[k, size] * gram[_PIXEL, _PAIRS + first + k]
        out[first + fit + size] = max(residual, 0.0) / count
    if len(fits) == 3:
        with_pixel = with_itself = 0.0
        for a in range(len(CIRCLE)):
            with_pixel += CIRCLE[a] * gram[_PIXEL, _PIXEL + a]
            for b in range(len(CIRCLE)):
                with_itself += CIRCLE[a] * CIRCLE[b] * gram[_PIXEL + a, _PIXEL + b]
        out[6] = with_pixel / with_itself if with_itself > 0 else 0.0


@inline
def _solve(gram: np.ndarray, first: int, size: int, work: np.ndarray) -> None:
    """Regress the pixel on ``size`` pairs by Gauss-Jordan elimination; the weights end in column ``size``."""
    for a in range(size):
        for b in range(size):
            work[a, b] = gram[first + a, first + b]
        work[a, size] = gram[_PIXEL, first + a]
        work[a, a] += _RIDGE * (work[a, a] + gram[_PIXEL, _PIXEL])
    for a in range(size):
        scale = 1 / work[a, a] if work[a, a] > 0 else 0.0
        for b in range(a, size + 1):
            work[a, b] *= scale
        for other in range(size):
            factor = work[other, a] if other != a else 0.0
            for b in range(a, size + 1):
                work[other, b] -= factor * work[a, b]
