"""What a pixel's surroundings look like, from its own value to some fifty pixels round it.

With L the main plane blurred at each scale:

    L, and L less its background  brightness, as it is and relative to its surroundings
    |∇L|, eigenvalues of ∇²L      edges, ridges and blobs
    trace and coherence of J      texture, where the structure tensor J is ∇L ∇Lᵀ averaged in a window
    skewness of the Laplacian     whether the details in that window are bright or dark

Colour or other bands add their own blurs. The first two rows extend scikit-image's
``multiscale_basic_features``. None has a direction.
"""

import math
import operator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._core.compute import inline, kernel, threaded
from .._core.images import Stack
from .._core.smoothing import Spacings, halved, smoothed
from .._core.types import Window
from ..embedding.planes import BandMix

_FLAT = 4e-6  # a squared gradient this small, in units of the grey range, has no direction and no skew
_PER_SCALE = 5  # features


class Pyramid(NamedTuple):
    """The planes that the features of any pixel of a window are read from."""

    blurs: np.ndarray  # (1 + scales + 1, height, width): the main plane, each scale, and the background
    others: np.ndarray  # (planes, height, width), which are features as they are
    coarse: np.ndarray  # (planes, height / 2, width / 2), likewise

    def features(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """float32 of shape (pixels, features)."""
        count = 1 + _PER_SCALE * (len(self.blurs) - 2) + len(self.others) + len(self.coarse)
        out = np.empty((len(rows), count), np.float32)
        _gather(*self, rows, columns, out)
        return out


class Multiscale(NamedTuple):
    mix: BandMix
    scales: int = 5  # each blurs the last at twice the spacing, so their deviations run from 0.7 to 13 pixels
    background: Spacings = (32, 64)  # which continues the last scale's blur
    texture_scales: int = 4  # the finest, which have a structure tensor
    most_bands: int = 12  # evenly spaced; each costs six features

    @property
    def brightness_columns(self) -> list[int]:
        """The features that an offset in the grey values moves."""
        return [0, *range(1, 1 + _PER_SCALE * self.scales, _PER_SCALE)]

    @property
    def reaches(self) -> np.ndarray:
        """For each feature, the scale of the surroundings that it sees."""
        bands = len(self.mix.low[self._bands]) * (self.mix.kind == "bands")
        widest, planes = self.scales, 2 * (self.mix.kind != "grey") + bands
        at_scales = np.repeat(range(self.scales), _PER_SCALE)
        colour = np.repeat([0, 0, 1, 2, 3, widest], planes)
        windows = [np.repeat([scale + 1, min(scale + 3, widest)], 3) for scale in range(self.texture_scales)]
        return np.hstack([0, at_scales, colour, *windows])

    @property
    def _bands(self) -> slice:
        return np.s_[:: math.ceil(len(self.mix.low) / self.most_bands)]

    def pyramid(self, picture: Stack, window: Window) -> Pyramid:
        """Of a window that starts on an even row and column."""
        planes = self._planes(picture, window)
        blurs, others = np.empty((self.scales + 2, *planes.shape[1:]), np.float32), planes[1:]
        blurs[0] = planes[0]
        for k, spacings in enumerate([*((1 << scale,) for scale in range(self.scales)), self.background]):
            blurs[k + 1] = smoothed(blurs[k], spacings)
        jobs = [partial(_texture_features, blurs[scale + 1], scale) for scale in range(self.texture_scales)]
        if len(others):
            jobs.insert(0, partial(_colour_features, others))
            others = np.concatenate([others, smoothed(others, (1,))])
        return Pyramid(blurs, others, np.concatenate(threaded(operator.call, jobs)))

    def _planes(self, picture: Stack, window: Window) -> np.ndarray:
        """The main plane, the chroma planes and some bands. A missing pixel has the nearest one's values."""
        main, channels = self.mix.planes(picture, window)
        others = [] if channels is None else list(self.mix.chroma(channels))
        if channels is not None and self.mix.kind == "bands":
            others += list(channels[self._bands])
        elif channels is None and self.mix.kind == "colour":  # a grey image among colour ones
            others = list(self.mix.chroma(np.ones((3, *main.shape))))
        planes = np.array([main, *others], np.float32)
        missing = np.isnan(planes).any(axis=0)
        if missing.all():
            return np.zeros_like(planes)
        if missing.any():
            nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
            return np.ascontiguousarray(planes[:, *nearest])
        return planes


def _colour_features(planes: np.ndarray) -> np.ndarray:
    """At half resolution: each plane at three scales, and less its surroundings."""
    blurs = [halved(planes)]
    for spacing in 1, 2, 4:
        blurs.append(smoothed(blurs[-1], (spacing,)))
    return np.concatenate([*blurs[1:], blurs[0] - smoothed(blurs[-1], (8, 16, 32))])


def _texture_features(blur: np.ndarray, scale: int) -> np.ndarray:
    """At half resolution: three features in a window of about twice the scale, and in one of eight times."""
    moments = np.empty((5, *((side + 1) // 2 for side in blur.shape)), np.float32)
    _products(blur, 1 << scale, moments)
    out = np.empty((2, 3, *moments.shape[1:]), np.float32)
    for own, spacings in zip(out, [range(scale + 1), (scale + 1, scale + 2)], strict=True):
        moments = smoothed(moments, tuple(1 << power for power in spacings))
        _invariants(moments.reshape(5, -1), own.reshape(3, -1))
    return out.reshape(-1, *moments.shape[1:])


@inline
def _derivatives(plane: np.ndarray, row: int, column: int, spacing: int) -> tuple:
    """Central differences Lx, Ly, Lxx, Lxy and Lyy. Beyond an edge, the edge's value stands in."""
    up, down = np.uint64(max(row - spacing, 0)), np.uint64(min(row + spacing, plane.shape[0] - 1))
    left, right = np.uint64(max(column - spacing, 0)), np.uint64(min(column + spacing, plane.shape[1] - 1))
    y, x = np.uint64(row), np.uint64(column)
    twice = plane[y, x] + plane[y, x]
    twist = (plane[down, right] + plane[up, left] - plane[down, left] - plane[up, right]) * np.float32(0.25)
    across, along = plane[y, right] + plane[y, left] - twice, plane[down, x] + plane[up, x] - twice
    return plane[y, right] - plane[y, left], plane[down, x] - plane[up, x], across, twist, along


@kernel
def _products(plane: np.ndarray, spacing: int, out: np.ndarray) -> None:
    """Lx², Lx Ly, Ly², (∇²L)² and (∇²L)³ at every second row and column."""
    for row in range(out.shape[1]):
        for column in range(out.shape[2]):
            x, y, xx, _, yy = _derivatives(plane, 2 * row, 2 * column, spacing)
            laplacian = xx + yy
            out[0, row, column], out[1, row, column], out[2, row, column] = x * x, x * y, y * y
            out[3, row, column] = laplacian * laplacian
            out[4, row, column] = laplacian * laplacian * laplacian


@kernel
def _invariants(moments: np.ndarray, out: np.ndarray) -> None:
    """From the means of `_products`: (trace J)^¼, coherence (λ₁ - λ₂) / (λ₁ + λ₂), and the skewness."""
    least = np.float32(_FLAT)
    for i in range(moments.shape[1]):
        xx, xy, yy, square = moments[0, i], moments[1, i], moments[2, i], moments[3, i] + least
        out[0, i] = np.sqrt(np.sqrt(abs(xx + yy)))
        out[1, i] = np.sqrt((xx - yy) * (xx - yy) + np.float32(4) * xy * xy) / (xx + yy + least)
        out[2, i] = moments[4, i] / (square * np.sqrt(square))


@kernel
def _gather(
    blurs: np.ndarray,
    others: np.ndarray,
    coarse: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each of some pixels: its value, the first two rows of formulas at each scale, and the planes."""
    half, scales = np.float32(0.5), len(blurs) - 2
    for i in range(len(rows)):
        out[i, 0] = blurs[0, rows[i], columns[i]]
    for scale in range(scales):
        blur, background, first = blurs[scale + 1], blurs[scales + 1], 1 + _PER_SCALE * scale
        own = out[:, first : first + _PER_SCALE]
        for i in range(len(rows)):
            row, column = np.uint64(rows[i]), np.uint64(columns[i])
            x, y, xx, xy, yy = _derivatives(blur, rows[i], columns[i], 1 << scale)
            mean, spread = (xx + yy) * half, np.sqrt((xx - yy) * (xx - yy) * half * half + xy * xy)
            own[i, 0], own[i, 1] = blur[row, column], blur[row, column] - background[row, column]
            own[i, 2], own[i, 3], own[i, 4] = np.sqrt(x * x + y * y), mean + spread, mean - spread
    first = 1 + _PER_SCALE * scales
    for planes, shift in (others, 0), (coarse, 1):
        for plane in planes:
            for i in range(len(rows)):
                out[i, np.uint64(first)] = plane[np.uint64(rows[i] >> shift), np.uint64(columns[i] >> shift)]
            first += 1
