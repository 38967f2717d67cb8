"""Autoregressive (GMRF) coefficients. The paper's equations are lost, so these are reconstructions.

With y a pixel less its window's mean, and X the sums of its pairs of opposite neighbours:

    weights  = lstsq(X, y)
    variance = mean (y - X weights)²
    circular = Σ y z / Σ z², where z sums eight interpolated points on a circle of radius 1

Least squares needs only the Gram matrix of (1, y, X), so that is what the kernel builds.

The retrieval paper takes the models from A. Khotanzad (1987).
"""

from functools import reduce

import numpy as np

from .._core.arguments import choice
from .._core.compute import kernel, section, spans
from .._core.types import Pair
from .base import Descriptor

NEIGHBOURS = {  # each is paired with the pixel opposite
    "horizontal": (0, 1), "vertical": (1, 0), "diagonal": (1, 1), "antidiagonal": (1, -1),
    "horizontal_2": (0, 2), "vertical_2": (2, 0),
}  # fmt: skip
# Eight points on a circle of radius 1, interpolated: weights of the centre and of the first four pairs.
CIRCLE = np.array([0.6636, 1.4336, 1.4336, 0.4005, 0.4005])
_ONE, _PIXEL, _PAIRS = 0, 1, 2  # rows of the Gram matrix: the constant, y, and the first column of X
_RIDGE = 1e-12  # stripes make pairs collinear, and this shares their weight between them
_ROW = 512  # small images go side by side up to this width, to make rows that vectorise
_VECTOR, _CACHE_LINE = 32, 8  # float64 values in an unrolled loop, and in a cache line
# For each column of a row of windows: its first valid pixel, how many are valid, and Σ (pixel - origin).
# Sums about a local origin keep their precision at any brightness.
_ORIGIN, _VALID, _TOTAL = range(3)


def gmrf(model: str = "sar") -> Descriptor:
    """Axial and diagonal SAR fits and the CSAR weight, or one third-order fit on twelve neighbours."""
    pairs = tuple(NEIGHBOURS)
    if is_sar := choice("model", model, ["sar", "third-order"]) == "sar":
        names = (*pairs[:2], "axial_variance", *pairs[2:4], "diagonal_variance", "circular")
    else:
        names = (*pairs, "variance")
    offsets = np.array(list(NEIGHBOURS.values())[: 4 if is_sar else 6])
    side = 2 * int(offsets.max()) + 3

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        images, height, width = pixels.shape
        columns, parts = out.shape[2], []
        for group in spans(images, _ROW // width):
            wide = pixels[group].transpose(1, 0, 2).reshape(height, -1)
            lefts = np.add.outer(np.arange(0, wide.shape[1], width), step[1] * np.arange(columns)).ravel()
            part = _grams(wide, window, step[0], lefts, offsets)
            parts.append(part.reshape(*part.shape[:3], -1, columns).swapaxes(2, 3))
        gram = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
        np.stack(_features(gram, is_sar), axis=-1, out=out)
        out[gram[_ONE, _ONE] <= len(gram)] = np.nan

    return Descriptor(names, compute, (side, side))


def _features(gram: np.ndarray, is_sar: bool) -> list[np.ndarray]:
    """From Gram matrices of shape (terms, terms, ...)."""
    if not is_sar:
        return _fit(gram, slice(_PAIRS, None))
    with_z = _on_circle(gram[_PIXEL:, _PIXEL:])
    circular = with_z[0] * _inverse(_on_circle(with_z))
    return [*_fit(gram, slice(_PAIRS, _PAIRS + 2)), *_fit(gram, slice(_PAIRS + 2, None)), circular]


def _on_circle(terms: np.ndarray) -> np.ndarray:
    """CIRCLE @ terms, added in one order, so that a window's value does not depend on the other windows."""
    return reduce(np.add, map(np.multiply, CIRCLE, terms))


def _fit(gram: np.ndarray, pairs: slice) -> list[np.ndarray]:
    """The weights of some pairs and the variance left, by Gauss-Jordan elimination in all windows at once."""
    pulls, energy = gram[pairs, _PIXEL], gram[_PIXEL, _PIXEL]
    system = np.concatenate([gram[pairs, pairs], pulls[:, None]], axis=1)
    for k, row in enumerate(system):
        row[k] += _RIDGE * (row[k] + energy)
    for k in range(len(system)):
        pivot = system[k, k:] * _inverse(system[k, k])
        system[:, k:] -= system[:, k, None] * pivot
        system[k, k:] = pivot
    weights = system[:, -1]
    return [*weights, np.maximum(energy - sum(weights * pulls), 0) * _inverse(gram[_ONE, _ONE])]


def _inverse(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 where a window is flat or empty."""
    return 1 / np.where(values > 0, values, np.inf)


def _grams(pixels: np.ndarray, window: Pair, step: int, lefts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The Gram matrix of (1, y, X) in each window: (terms, terms, rows, lefts). Its top row is only Σ 1."""
    terms, (height, width) = _PAIRS + len(offsets), pixels.shape
    gram = np.zeros((terms, terms, (height - window[0]) // step + 1, len(lefts)))
    row_terms, products = _aligned(terms, width), _aligned(terms * terms, width).reshape(terms, terms, -1)
    sums = np.empty((3, width))
    _sum_products(pixels, window, step, lefts, offsets, int(offsets.max()), sums, row_terms, products, gram)
    for a in range(_PIXEL, terms):
        gram[a + 1 :, a] = gram[a, a + 1 :]
    gram[_PAIRS:, _PIXEL:] += 2 * gram[_PIXEL, _PIXEL:]  # put back twice the pixel
    gram[_PIXEL:, _PAIRS:] += 2 * gram[_PIXEL:, _PIXEL, None]
    return gram


def _aligned(rows: int, width: int) -> np.ndarray:
    """Rows that start on cache lines, an odd number of lines apart, so that they do not evict each other."""
    width = (width + _VECTOR - 1) // _VECTOR * _VECTOR + _CACHE_LINE
    memory = np.zeros(rows * width + _CACHE_LINE)
    skip = -memory.ctypes.data // 8 % _CACHE_LINE
    return memory[skip : skip + rows * width].reshape(rows, width)


@kernel
def _sum_products(
    pixels: np.ndarray,
    window: Pair,
    step: int,
    lefts: np.ndarray,
    offsets: np.ndarray,
    margin: int,
    sums: np.ndarray,
    row_terms: np.ndarray,
    products: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Products are summed down each column of a row of windows, and then across each window."""
    for row in range(gram.shape[2]):
        top, bottom = row * step, row * step + window[0]
        _column_sums(pixels, top, bottom, sums)
        _column_products(pixels, top + margin, bottom - margin, sums, offsets, margin, row_terms, products)
        for column in range(len(lefts)):
            _centred_gram(sums, products, lefts[column], window[1], margin, gram, row, column)


@section
def _column_sums(pixels: np.ndarray, top: int, bottom: int, sums: np.ndarray) -> None:
    for row in range(top, bottom):
        for j in range(pixels.shape[1]):
            value = pixels[row, j]
            origin, valid, total = (
                (sums[_ORIGIN, j], sums[_VALID, j], sums[_TOTAL, j]) if row > top else (value, 0.0, 0.0)
            )
            sums[_ORIGIN, j] = origin = value if np.isnan(origin) else origin
            sums[_VALID, j] = valid + (0.0 if np.isnan(value) else 1.0)
            sums[_TOTAL, j] = total + (0.0 if np.isnan(value) else value - origin)


@section
def _column_products(
    pixels: np.ndarray,
    top: int,
    bottom: int,
    sums: np.ndarray,
    offsets: np.ndarray,
    margin: int,
    terms: np.ndarray,
    products: np.ndarray,
) -> None:
    """Column sums of the products of: 1, the pixel, and each pair's sum less twice the pixel."""
    inner = pixels.shape[1] - 2 * margin
    padded = (inner + _VECTOR - 1) // _VECTOR * _VECTOR  # a scalar remainder would cost as much as the rest
    for row in range(top, bottom):
        for j in range(inner):
            at = np.uint64(margin + j)
            terms[_ONE, j] = terms[_PIXEL, j] = pixels[row, at] - sums[_ORIGIN, at]
        for k in range(len(offsets)):
            down, right = offsets[k, 0], offsets[k, 1]
            for j in range(inner):
                centre = pixels[row, np.uint64(margin + j)]
                ahead = pixels[row + down, np.uint64(margin + j + right)]
                behind = pixels[row - down, np.uint64(margin + j - right)]
                terms[_PAIRS + k, j] = pair = (ahead - centre) + (behind - centre)
                terms[_ONE, j] += pair  # NaN if any pixel is missing
        missing = 0
        for j in range(padded):
            is_missing = np.isnan(terms[_ONE, j])
            terms[_ONE, j], missing = 0.0 if is_missing else 1.0, missing + is_missing
        for a in range(1, len(terms) if missing else 0):
            for j in range(padded):
                terms[a, j] = terms[a, j] if terms[_ONE, j] else 0.0
        for a in range(len(terms)):
            for b in range(a, len(terms)):
                for j in range(padded):
                    products[a, b, j] = (products[a, b, j] if row > top else 0.0) + terms[a, j] * terms[b, j]


@section
def _centred_gram(
    sums: np.ndarray,
    products: np.ndarray,
    left: int,
    width: int,
    margin: int,
    gram: np.ndarray,
    row: int,
    column: int,
) -> None:
    """The upper triangle of one window's sums of those products, with its mean removed from the pixel."""
    origin, count, total = np.nan, 0.0, 0.0
    for j in range(np.uint64(left), np.uint64(left + width)):
        if sums[_VALID, j]:
            origin = sums[_ORIGIN, j] if np.isnan(origin) else origin
            count += sums[_VALID, j]
            total += sums[_TOTAL, j] + sums[_VALID, j] * (sums[_ORIGIN, j] - origin)
    first, last, mean = np.uint64(left), np.uint64(left + width - 2 * margin), total / count
    for a in range(len(gram)):
        for b in range(a, len(gram) if a else 1):
            product = 0.0
            for j in range(first, last):
                product += products[a, b, j]
                if a == _PIXEL and products[_ONE, _ONE, j]:  # from the column's origin to the window's mean
                    shift = (sums[_ORIGIN, j + np.uint64(margin)] - origin) - mean
                    own = products[_ONE, b, j]
                    product += shift * (2 * own + shift * products[_ONE, _ONE, j] if b == _PIXEL else own)
            gram[a, b, row, column] = product
