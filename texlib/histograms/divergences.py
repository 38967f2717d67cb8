"""Kullback's discrimination and the G statistic between histograms."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from .._core.compute import BLOCK, inline, kernel, spans, summing_kernel, threaded

_RARE = 0.01  # of an even share: the most that an empty bin may count as, in a model of shares
_MEMO = 256  # counts of one bin whose terms are remembered; a power of two
_TILE = (512, 128)  # histograms of each side whose results stay in cache
_FEW = 16  # histograms too few to share the work of taking logarithms
_TABLED = 1 << 16  # counts whose x log x is looked up
_LINE = 16  # bins that fill a cache line
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD  # √½ as a float64


def as_counts(counts: ArrayLike, name: str, bins: int | None = None, allow_empty: bool = False) -> np.ndarray:
    """Check a histogram or a matrix with one in each row."""
    array = np.atleast_2d(counts)
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold counts, not {array.dtype}")
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must have one histogram in each row; got shape {array.shape}")
    if bins is not None and array.shape[1] != bins:
        raise ValueError(f"{name} has {array.shape[1]} bins, but the other side has {bins}")
    array = np.ascontiguousarray(array, np.int32 if np.can_cast(array.dtype, np.int32) else np.float64)
    largest = array.max(axis=1)
    if not (np.isfinite(largest).all() and array.min() >= 0):
        raise ValueError(f"{name} must hold finite counts, none negative")
    if not (allow_empty or largest.all()):
        raise ValueError(f"row {largest.argmin()} of {name} is empty: its image has no valid pixels")
    return array


def are_counts(histograms: np.ndarray) -> bool:
    """Whether they are whole numbers, as against shares or other weights."""
    return histograms.dtype.kind == "i" or bool((histograms % 1 == 0).all() and histograms.max() > 1)


def kullback(samples: ArrayLike, models: ArrayLike) -> np.ndarray:
    """Kullback's discrimination Σ s log(s / m) of every sample from every model.

    Empty bins of the models are set to one, and then both sides are normalised. Models that are
    shares do not say how much one is, so there an empty bin counts as the rarest that any of them holds.

    Parameters
    ----------
    samples : counts of shape (n, bins)
    models : counts of shape (m, bins)

    Returns
    -------
    float64 array of shape (n, m), in nats

    References
    ----------
    Equation 1 of Ojala, Pietikäinen and Harwood (1996), after S. Kullback, Information Theory and Statistics.

    Examples
    --------
    >>> kullback([[2, 0]], [[5, 5], [3, 0]]).round(4)
    array([[0.6931, 0.2877]])
    """
    samples = as_counts(samples, "samples")
    models = as_counts(models, "models", samples.shape[1])
    if are_counts(models):
        filled = np.where(models == 0, 1.0, models)
        log_models = np.log(filled / filled.sum(axis=1, keepdims=True)).T
    else:
        shares = models / models.sum(axis=1, keepdims=True)
        rarest = min(shares[shares > 0].min(), _RARE / shares.shape[1])
        log_models = np.log(np.where(shares == 0, rarest, shares)).T
    out = np.empty((len(samples), len(models)))
    for span in spans(len(samples), max(256, BLOCK // samples.shape[1])):
        shares, own = _shares(samples[span])
        np.subtract(own[:, None], np.matmul(shares, log_models, out=out[span]), out=out[span])
        np.maximum(out[span], 0, out=out[span])
    return out


def g_statistic(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The G statistic of the two-way test of independence, for every pair of histograms.

    G = 2 Σ observed × log(observed / expected), over the 2 × bins table of a pair. Counts are used as they
    are, with 0 log 0 = 0.

    Parameters
    ----------
    a : counts of shape (n, bins)
    b : counts of shape (m, bins)

    Returns
    -------
    float64 array of shape (n, m)
        Zero for proportional histograms. It grows with the counts.

    References
    ----------
    Equation 2 of Ojala, Pietikäinen and Harwood (1996), after R. R. Sokal and F. J. Rohlf, Biometry.

    Examples
    --------
    >>> g_statistic([[10, 0]], [[20, 0], [0, 10]]).round(3)
    array([[ 0.   , 27.726]])
    """
    a = as_counts(a, "a")
    return unchecked_g(a, as_counts(b, "b", a.shape[1]))


def unchecked_g(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`g_statistic` of matrices that came from `as_counts`."""
    out = np.empty((len(a), len(b)))
    is_few = len(a) <= _FEW and a.dtype == b.dtype == np.int32
    height, width = (_FEW, 8 * BLOCK // a.shape[1]) if is_few else _TILE
    tiles = [(rows, columns) for rows in spans(len(a), height) for columns in spans(len(b), width)]

    def fill(tile: tuple[slice, slice]) -> None:
        out[tile] = _g_of_few(a[tile[0]], b[tile[1]], _table()) if is_few else _g(a[tile[0]], b[tile[1]])

    threaded(fill, tiles)
    return out


@inline
def _log(x: float) -> float:
    """The logarithm to full precision, from arithmetic that vectorises. Finite at zero.

    log(m × 2ᵉ) = e log 2 + 2 artanh s, with s = (m - 1) / (m + 1) and artanh s = s + s³/3 + s⁵/5 + ...
    """
    exponent = (np.float64(x).view(np.int64) - _ROOT_HALF_BITS) >> 52  # leaves a mantissa in [√½, √2)
    mantissa = np.int64(np.float64(x).view(np.int64) - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z, z2 = s * s, s * s * (s * s)
    odd = 1 / 3 + z2 * (1 / 7 + z2 * (1 / 11 + z2 * (1 / 15 + z2 * (1 / 19))))
    even = 1 + z2 * (1 / 5 + z2 * (1 / 9 + z2 * (1 / 13 + z2 * (1 / 17))))
    return np.int32(exponent) * 0.6931471805599453 + 2 * s * (even + z * odd)


@inline
def _xlogx(x: float) -> float:
    return x * _log(x)


@kernel
def _g(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """G = 2 (h(Σa, Σb) - Σ h(a, b)), with h(x, y) = f(x + y) - f(x) - f(y) and f(x) = x log x.

    h is zero at an empty bin, and within a bin the same counts recur. So h against all of ``b`` is
    computed once for each distinct count, and most of the work is adding remembered rows.
    """
    n, m = len(a), len(b)
    out, memo, remembered = np.zeros((n, m)), np.empty((min(_MEMO, n), m)), np.empty(min(_MEMO, n))
    slots = np.uint64(_MEMO - 1 if n >= _MEMO else (1 << int(np.log2(n))) - 1)
    ys, y_terms, a_totals, b_totals = np.empty(m), np.empty(m), np.zeros(n), np.zeros(m)
    for first in range(0, a.shape[1], _LINE):
        a_columns, b_columns = a[:, first : first + _LINE].T.copy(), b[:, first : first + _LINE].T.copy()
        for column in range(len(a_columns)):
            for j in range(m):
                ys[j] = b_columns[column, j]
                y_terms[j] = _xlogx(ys[j])
                b_totals[j] += ys[j]
            remembered[:] = 0
            for i in range(n):
                x = np.float64(a_columns[column, i])
                if x == 0:
                    continue
                a_totals[i] += x
                slot = np.uint64(x) & slots
                if remembered[slot] != x:
                    remembered[slot], x_term = x, _xlogx(x)
                    for j in range(m):
                        memo[slot, j] = _xlogx(x + ys[j]) - (x_term + y_terms[j])
                for j in range(m):
                    out[i, j] += memo[slot, j]
    for j in range(m):
        y_terms[j] = _xlogx(b_totals[j])
    for i in range(n):
        x, x_term = a_totals[i], _xlogx(a_totals[i])
        for j in range(m):
            out[i, j] = max(2 * (_xlogx(x + b_totals[j]) - (x_term + y_terms[j]) - out[i, j]), 0.0)
    return out


@cache
def _table() -> np.ndarray:
    return _tabulate(np.arange(float(_TABLED)))


@kernel
def _tabulate(values: np.ndarray) -> np.ndarray:
    for i in range(len(values)):
        values[i] = _xlogx(values[i])
    return values


@kernel
def _g_of_few(a: np.ndarray, b: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`_g` to the last bit, for whole counts: it visits only the filled bins of ``a``, and looks up f."""
    out, bins = np.empty((len(a), len(b))), np.empty(a.shape[1], np.uint64)
    for i in range(len(a)):
        filled = a_total = 0
        for k in range(a.shape[1]):
            bins[filled] = k
            filled, a_total = filled + (a[i, k] > 0), a_total + a[i, k]
        for j in range(len(b)):
            b_total, total = 0, 0.0
            for k in range(b.shape[1]):
                b_total += b[j, k]
            for place in range(filled):
                x, y = np.uint64(a[i, bins[place]]), np.uint64(b[j, bins[place]])
                total += (
                    table[x + y] - (table[x] + table[y]) if x + y < len(table) else _h(float(x), float(y))
                )
            out[i, j] = max(2 * (_h(float(a_total), float(b_total)) - total), 0.0)
    return out


@inline
def _h(x: float, y: float) -> float:
    return _xlogx(x + y) - (_xlogx(x) + _xlogx(y))


@summing_kernel
def _shares(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalised rows, and Σ s log s of each."""
    shares, own = np.empty(counts.shape), np.empty(len(counts))
    for i in range(len(counts)):
        total = terms = 0.0
        for k in range(counts.shape[1]):
            total += counts[i, k]
        scale = 1 / total
        for k in range(counts.shape[1]):
            shares[i, k] = counts[i, k] * scale
            terms += _xlogx(shares[i, k])
        own[i] = terms
    return shares, own


@summing_kernel
def kullback_from_rest(samples: np.ndarray, models: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each sample's discrimination from what is left of its model without it; NaN if it is no part of it."""
    out = np.empty(len(samples))
    for i in range(len(samples)):
        sample_total = model_total = terms = 0.0
        owner, excess = owners[i], 0
        for k in range(samples.shape[1]):
            count = np.float64(samples[i, k])
            rest = models[owner, k] - count
            excess += rest < 0
            rest = rest if rest > 0 else 1.0
            terms += count * _log(count / rest)
            sample_total += count
            model_total += rest
        out[i] = np.nan if excess else terms / sample_total + np.log(model_total / sample_total)
    return out
