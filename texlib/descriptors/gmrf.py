"""Autoregressive (GMRF) coefficients. The paper's equations are lost, so these are reconstructions."""

import numpy as np

from ..compute import inline, kernel, spans
from ..images import Pair
from .base import Descriptor

NEIGHBOURS = {  # each is paired with the pixel opposite
    "horizontal": (0, 1), "vertical": (1, 0), "diagonal": (1, 1), "antidiagonal": (1, -1),
    "horizontal_2": (0, 2), "vertical_2": (2, 0),
}  # fmt: skip
# Eight points on a circle of radius 1, interpolated: weights of the centre and of the first four pairs.
CIRCLE = np.array([0.6636, 1.4336, 1.4336, 0.4005, 0.4005])


def gmrf(model: str = "sar") -> Descriptor:
    """Axial and diagonal SAR fits and the CSAR weight, or one third-order fit on twelve neighbours."""
    pairs = tuple(NEIGHBOURS)
    if model == "sar":
        names = (*pairs[:2], "axial_variance", *pairs[2:4], "diagonal_variance", "circular")
        offsets, fits = np.array(list(NEIGHBOURS.values())[:4]), np.array([0, 2, 4])
    elif model == "third-order":
        names, offsets, fits = (*pairs, "variance"), np.array(list(NEIGHBOURS.values())), np.array([0, 6])
    else:
        raise ValueError(f"model must be 'sar' or 'third-order', not {model!r}")
    side = 2 * int(offsets.max()) + 3

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        images, height, width = pixels.shape
        lefts = step[1] * np.arange(out.shape[2])
        for group in spans(images, 512 // width):  # small images go side by side, to make rows that vectorise
            count = group.stop - group.start
            wide = pixels[group].transpose(1, 0, 2).reshape(height, -1)
            result = _describe(
                wide, window, step[0], (width * np.arange(count)[:, None] + lefts).ravel(), offsets, fits
            )
            out[group] = result.reshape(len(result), count, -1, 7).transpose(1, 0, 2, 3)

    return Descriptor(names, compute, (side, side))


@kernel
def _describe(
    pixels: np.ndarray, window: Pair, step: int, lefts: np.ndarray, offsets: np.ndarray, fits: np.ndarray
) -> np.ndarray:
    """Least squares needs only sums of products. They are taken down each column, then across each window."""
    terms, width, margin = len(offsets) + 2, pixels.shape[1], offsets.max()
    row_terms, products = _aligned(terms, width), _aligned(terms * terms, width).reshape(terms, terms, -1)
    columns, gram, work = np.empty((3, width)), np.empty((terms, terms)), np.empty((terms, terms))
    out = np.empty(((len(pixels) - window[0]) // step + 1, len(lefts), 7))
    for row in range(len(out)):
        band = pixels[row * step : row * step + window[0]]
        _column_means(band, columns)
        _column_products(band, columns[0], offsets, margin, row_terms, products)
        for column in range(len(lefts)):
            _centred_gram(columns, products, lefts[column], window[1], margin, gram)
            _coefficients(gram, fits, work, out[row, column])
    return out


@inline
def _aligned(rows: int, width: int) -> np.ndarray:
    """Rows that start on cache lines, an odd number of lines apart, so that they do not evict each other."""
    width = (width + 31) // 32 * 32 + 8
    memory = np.zeros(rows * width + 8)
    skip = -np.int64(memory.ctypes.data) % 64 // 8
    return memory[skip : skip + rows * width].reshape(rows, width)


@inline
def _column_means(band: np.ndarray, columns: np.ndarray) -> None:
    """Each column's origin (its first valid pixel), count, and sum about that origin.

    Sums about a local origin keep their precision whatever the brightness.
    """
    origin, count, total = columns[0], columns[1], columns[2]
    origin[:], count[:], total[:] = np.nan, 0, 0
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
    padded = (inner + 31) // 32 * 32  # whole vectors, since a scalar remainder costs as much as all the rest
    products[:] = 0
    for row in range(margin, len(band) - margin):
        centre, base = band[row, margin:], origin[margin:]
        for j in range(inner):
            terms[0, j] = terms[1, j] = centre[j] - base[j]
        for k in range(len(offsets)):
            down, right = offsets[k, 0], offsets[k, 1]
            ahead, behind = band[row + down, margin + right :], band[row - down, margin - right :]
            for j in range(inner):
                terms[k + 2, j] = (ahead[j] - centre[j]) + (behind[j] - centre[j])
                terms[0, j] += terms[k + 2, j]  # NaN if any pixel is missing
        missing = 0
        for j in range(padded):
            missing += np.isnan(terms[0, j])
        for a in range(1, len(terms) if missing else 0):
            for j in range(padded):
                terms[a, j] = 0.0 if np.isnan(terms[0, j]) else terms[a, j]
        for j in range(padded):
            terms[0, j] = 0.0 if np.isnan(terms[0, j]) else 1.0
        for a in range(len(terms)):
            for b in range(a, len(terms)):
                for j in range(padded):
                    products[a, b, j] += terms[a, j] * terms[b, j]


@inline
def _centred_gram(
    columns: np.ndarray, products: np.ndarray, left: int, width: int, margin: int, gram: np.ndarray
) -> None:
    """One window's sums of products of: 1, the pixel, and each pair's sum, with the window's mean removed."""
    terms, origin, count, total = len(gram), np.nan, 0.0, 0.0
    for j in range(np.uint64(left), np.uint64(left + width)):
        if columns[1, j]:
            origin = columns[0, j] if np.isnan(origin) else origin
            count += columns[1, j]
            total += columns[2, j] + columns[1, j] * (columns[0, j] - origin)
    first, last = np.uint64(left), np.uint64(left + width - 2 * margin)
    for a in range(terms):
        for b in range(a, terms):
            plain = 0.0
            for j in range(first, last):
                plain += products[a, b, j]
            gram[a, b] = plain
    mean = total / count
    for j in range(first, last):
        if products[0, 0, j]:
            shift = (columns[0, j + np.uint64(margin)] - origin) - mean
            gram[0, 1] += shift * products[0, 0, j]
            gram[1, 1] += shift * (2 * products[0, 1, j] + shift * products[0, 0, j])
            for b in range(2, terms):
                gram[1, b] += shift * products[0, b, j]
    for a in range(2, terms):  # put back twice the pixel
        for b in range(a, terms):
            gram[b, a] = gram[a, b] = gram[a, b] + 2 * (gram[1, a] + gram[1, b]) + 4 * gram[1, 1]
    for b in range(2, terms):
        gram[b, 1] = gram[1, b] = gram[1, b] + 2 * gram[1, 1]


@inline
def _coefficients(gram: np.ndarray, fits: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    count = gram[0, 0]
    if count <= len(gram):
        out[:] = np.nan
        return
    for fit in range(len(fits) - 1):
        first, size = fits[fit], fits[fit + 1] - fits[fit]
        _solve(gram, first + 2, size, work)
        residual = gram[1, 1]
        for k in range(size):
            out[first + fit + k] = work[k, size]
            residual -= work[k, size] * gram[1, first + 2 + k]
        out[first + fit + size] = max(residual, 0.0) / count
    if len(fits) == 3:
        with_pixel = with_itself = 0.0
        for a in range(5):
            with_pixel += CIRCLE[a] * gram[1, a + 1]
            for b in range(5):
                with_itself += CIRCLE[a] * CIRCLE[b] * gram[a + 1, b + 1]
        out[6] = with_pixel / with_itself if with_itself > 0 else 0.0


@inline
def _solve(gram: np.ndarray, first: int, size: int, work: np.ndarray) -> None:
    """Regress the pixel on ``size`` pairs by Gauss-Jordan elimination; the weights end in column ``size``."""
    for a in range(size):
        for b in range(size):
            work[a, b] = gram[first + a, first + b]
        work[a, size] = gram[1, first + a]
        work[a, a] += 1e-12 * (
            work[a, a] + gram[1, 1]
        )  # stripes make pairs collinear; this shares their weight
    for a in range(size):
        scale = 1 / work[a, a] if work[a, a] > 0 else 0.0
        for b in range(a, size + 1):
            work[a, b] *= scale
        for other in range(size):
            factor = work[other, a] if other != a else 0.0
            for b in range(a, size + 1):
                work[other, b] -= factor * work[a, b]
