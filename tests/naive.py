"""Slow, obvious twins of the kernels, written straight from the formulas."""

import decimal
import functools
import itertools
import math
from decimal import Decimal

import numpy as np
from scipy.stats import rankdata

PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494459")
VECTORS = {"L3": [1, 2, 1], "E3": [-1, 0, 1], "S3": [-1, 2, -1]}
STEPS = {
    "DIFFX": [(0, 1)],
    "DIFFY": [(1, 0)],
    "DIFF2": [(0, 1), (1, 0)],
    "DIFF4": [(0, 1), (1, 0), (1, 1), (1, -1)],
}


def window_value(window, name):
    flat = window.ravel()
    centre, ring = flat[4], np.delete(flat, 4)
    bright = ring >= centre
    if name == "LBP":
        return sum(2**k for k in range(8) if bright[k])
    if name == "C":
        return ring[bright].mean() - ring[~bright].mean() if 0 < bright.sum() < 8 else 0
    if name == "GMAG":
        return math.hypot(window_value(window, "L3E3"), window_value(window, "E3L3"))
    if name == "GDIR":
        return math.atan2(window_value(window, "E3L3") + 0.0, window_value(window, "L3E3") + 0.0)
    if name == "SCOV":
        return sum((flat[k] - ring.mean()) * (flat[8 - k] - ring.mean()) for k in range(4)) / 4
    if name == "SAC":
        return window_value(window, "SCOV") / ring.var() if ring.var() else 0
    if name == "SRAC":
        ranks = rankdata(flat)
        ties = sum(t**3 - t for t in np.unique(flat, return_counts=True)[1]) / 12
        return 1 - 12 * (sum((ranks[k] - ranks[8 - k]) ** 2 for k in range(4)) + ties) / 720
    return (np.outer(VECTORS[name[:2]], VECTORS[name[2:]]) * window).sum()


def measure(image, name):
    """NaN stands for masked, in the image and in the result."""
    height, width = image.shape
    padded = np.pad(np.ma.filled(np.ma.asarray(image).astype(float), np.nan), 1, constant_values=np.nan)
    out = np.full((height, width, len(STEPS.get(name, [0]))), np.nan)
    for row, column in np.ndindex(height, width):
        window = padded[row : row + 3, column : column + 3]
        if name in STEPS:
            out[row, column] = [
                abs(window[1, 1] - window[1 + down, 1 + right]) for down, right in STEPS[name]
            ]
        elif not np.isnan(window).any():
            out[row, column] = window_value(window, name)
    return out[..., 0] if out.shape[2] == 1 else out


def kullback(sample, model):
    model = np.where(model == 0, 1, model)
    return sum(
        s * math.log(s / m) for s, m in zip(sample / sample.sum(), model / model.sum(), strict=True) if s
    )


def gmrf(window, model="sar"):
    """Least squares on the pixels whose neighbours are all inside the window and not NaN."""
    centred, margin = window - np.nanmean(window), 1 if model == "sar" else 2

    def at(down, right):
        return np.roll(centred, (-down, -right), (0, 1))[margin:-margin, margin:-margin].ravel()

    steps = [(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)][: 4 if model == "sar" else 6]
    pairs = np.column_stack([at(down, right) + at(-down, -right) for down, right in steps])
    valid = ~np.isnan(at(0, 0) + pairs.sum(axis=1))
    y, pairs, out = at(0, 0)[valid], pairs[valid], []
    for part in (pairs[:, :2], pairs[:, 2:]) if model == "sar" else (pairs,):
        weights = np.linalg.lstsq(part, y)[0]
        out += [*weights, np.mean((y - part @ weights) ** 2)]
    if model == "sar":
        z = 1.4336 * pairs[:, :2].sum(axis=1) + 0.4005 * pairs[:, 2:].sum(axis=1) + 0.6636 * y
        out.append(y @ z / (z @ z))
    return out


def psd(segment):
    """Of one square segment of odd side, from the full complex spectrum."""
    side = len(segment)
    hann = np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2
    taper = np.outer(hann, hann)
    power = np.abs(np.fft.fft2((segment - np.average(segment, weights=taper)) * taper)) ** 2
    out = np.zeros(8)
    for (i, down), (j, across) in itertools.product(enumerate(np.fft.fftfreq(side)), repeat=2):
        if down or across:
            wavelength, angle = 1 / math.hypot(down, across), math.degrees(math.atan2(-down, across))
            out[sum(wavelength >= limit for limit in (4, 8, 16))] += power[i, j]
            out[4 + round(angle / 45) % 4] += power[i, j]
    return out / side**2 / np.sum(taper**2)


def windows(image, function, window, step):
    view = np.lib.stride_tricks.sliding_window_view(image, window)[::step, ::step]
    return np.array([[function(part) for part in row] for row in view])


def texel_distance(a, b):
    return np.mean([0 if x == y else abs(x - y) / ((abs(x) + abs(y)) / 2) for x, y in zip(a, b, strict=True)])


def ring_differences(image, row, column, points, radius):
    """Each sample less the centre, in 60-digit arithmetic, so that a tie is unmistakable."""
    with decimal.localcontext(prec=60):
        out = []
        for point in range(points):
            cosine, sine = _cosine_and_sine(2 * PI * point / points)
            y, x = row - Decimal(radius) * sine, column + Decimal(radius) * cosine
            rows, columns = ({math.floor(round(v, 40)), math.ceil(round(v, 40))} for v in (y, x))
            sample = sum(
                (1 - abs(y - r)) * (1 - abs(x - c)) * int(image[r, c]) for r in rows for c in columns
            )
            out.append(round(sample - int(image[row, column]), 40))
    return out


@functools.cache
def _cosine_and_sine(angle):
    terms = [angle**k / math.factorial(k) * (-1) ** (k // 2) for k in range(1, 120)]
    return 1 + sum(terms[1::2]), sum(terms[::2])
