"""Power in rings and wedges of the spectrum, by Welch's method.

Each segment, less its mean, is tapered by a Hann window w. A band's power is Σ |FFT|² over its frequencies,
divided by the segment's size and by Σ w², pooled over a window's segments.

Rings and wedges are from J. Weszka, C. Dyer and A. Rosenfeld, "A comparative study of texture measures for
terrain classification", IEEE Trans. Systems, Man, and Cybernetics 6, 1976.
"""

from functools import lru_cache, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft2

from .._core.arguments import whole_number
from .._core.compute import spans
from .._core.types import Pair
from .base import Descriptor

# Rings are named by their wavelengths in pixels, wedges by the direction in which the grey level varies.
NAMES = ("ring_2-4", "ring_4-8", "ring_8-16", "ring_16+", "wedge_0", "wedge_45", "wedge_90", "wedge_135")
_RING_EDGES = (1 / 16, 1 / 8, 1 / 4)  # in cycles a pixel
_BATCH = 1 << 16  # pixels transformed at a time, so that their spectra stay in cache


def psd(segment: int = 16) -> Descriptor:
    """A window's spectrum is the mean over its half-overlapping segments, which nearby windows share."""
    segment = whole_number("segment", segment, 4)

    def compute(pixels: np.ndarray, window: Pair, step: Pair, out: np.ndarray) -> None:
        shape = min(segment, window[0]), min(segment, window[1])
        tops, down = _segment_starts(out.shape[1], window[0], step[0], shape[0])
        lefts, across = _segment_starts(out.shape[2], window[1], step[1], shape[1])
        taper, bands = _weights(shape)
        everywhere = sliding_window_view(pixels, shape, (1, 2))
        corners = [each.ravel() for each in np.meshgrid(range(len(pixels)), tops, lefts, indexing="ij")]
        # The last column is the taper's energy over valid pixels.
        power = np.empty((len(corners[0]), len(NAMES) + 1))
        for part in spans(len(power), _BATCH // taper.size):
            segments = everywhere[*(each[part] for each in corners)].reshape(-1, taper.size)
            power[part, -1] = _taper(segments, taper)
            waves = rfft2(segments.reshape(-1, *shape)).view(np.float64).reshape(len(segments), 1, -1)
            power[part, :-1] = (np.square(waves, out=waves) @ bands)[:, 0]
        grid = power.reshape(len(pixels), len(tops), len(lefts), -1)
        strips = reduce(np.add, (grid[:, rows] for rows in down))
        pooled = reduce(np.add, (strips[:, :, columns] for columns in across))
        with np.errstate(invalid="ignore"):
            np.divide(pooled[..., :-1], pooled[..., -1:], out=out)

    return Descriptor(NAMES, compute, (4, 4))


@lru_cache(64)
def _segment_starts(windows: int, window: int, step: int, segment: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct starts along one axis, and which of them each window's first, second, ... segment is."""
    count = -(-2 * (window - segment) // segment) + 1
    inside = np.arange(count) * (window - segment) // max(count - 1, 1)
    starts, which = np.unique(inside[:, None] + step * np.arange(windows), return_inverse=True)
    return starts, which.reshape(count, windows)


@lru_cache(8)
def _weights(shape: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The Hann taper, and each band's share of each frequency of a real FFT."""
    taper = np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in shape))
    down, across = np.meshgrid(np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1]), indexing="ij")
    radius = np.hypot(down, across)
    ring = 3 - np.digitize(radius, _RING_EDGES, right=True)
    # At the highest frequency, up and down are one wave, so the two diagonals share it.
    aliased = (np.abs(down) == 0.5) | (across == 0.5)
    wedges = [
        np.rint(np.arctan2(up, across) / (np.pi / 4)) % 4 for up in (-down, np.where(aliased, down, -down))
    ]
    bands = [ring == k for k in range(4)] + [np.mean(np.equal(wedges, k), axis=0) for k in range(4)]
    mirrored = np.where((across == 0) | (across == 0.5), 1, 2)
    shares = (np.array(bands) * mirrored * (radius > 0) / taper.size).reshape(len(bands), -1)
    return taper.ravel(), shares.repeat(2, axis=1).T  # for the real part and the imaginary


def _taper(segments: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Take each row's weighted mean from it and taper it, in place. Returns Σ w² over its valid pixels."""
    # Less a valid pixel of its own first, so that a flat segment is exactly zero.
    if (missing := np.isnan(segments)).any():
        weights = np.where(missing, 0, taper)
        segments -= segments[np.arange(len(segments)), missing.argmin(axis=1), None]
        segments[missing] = 0
    else:
        weights = taper
        segments -= segments[:, :1].copy()
    segments -= (np.vecdot(segments, weights) / np.maximum(weights.sum(axis=-1), 1e-300))[:, None]
    segments *= weights
    return np.vecdot(weights, weights)
