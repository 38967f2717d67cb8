"""Learn from good surface how large each response may be, and how rare each score is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._core.images import Stack
from .field import log_planes, residual
from .responses import CELL, responses
from .settings import EDGE_CAUTION, EDGE_QUANTILE, LEAST_SPREAD, MISMATCH_SPREAD, TAIL, Settings

BLOCK = 16  # cells on a side of a block. Peaks in different blocks are nearly independent
_ZONES, _ZONE_WIDTH = 4, 2  # by distance from an edge, in cells. The last is all the rest


def in_logarithms(picture: Stack, settings: Settings) -> Stack:
    """`log_planes`, padded to whole cells."""
    padding = [(0, 0), *((0, -side % CELL) for side in picture.shape)]
    planes, missing = log_planes(picture, settings), picture.missing
    if np.any(padding):
        planes, missing = (
            np.pad(planes, padding, "symmetric"),
            None if missing is None else np.pad(missing[:1], padding, "edge"),
        )
    return Stack(planes, None if missing is None else np.broadcast_to(missing[0], planes.shape), kind="bands")


class Responses(NamedTuple):
    values: np.ndarray  # (filters, rows, columns), for all planes
    typical: np.ndarray  # (filters,): the log of what they are relative to
    mismatch: float  # of the whole spectrum
    zones: np.ndarray  # (rows, columns), and -1 where a cell is missing


def filter_responses(logarithms: Stack, spectra: np.ndarray, settings: Settings) -> Responses:
    """Grey and colour stand in for each other, by the planes that they share."""
    missing = ~logarithms.valid()
    zones = _zones(missing)
    if zones.max() < 0:
        return Responses(np.zeros((1, *zones.shape), np.float32), np.zeros(1, np.float32), 0, zones)
    is_clear = logarithms.missing is None or ndimage.minimum_filter(zones >= 0, 2 * _ZONES + 1)
    each, mismatches = [], []
    for plane, good in zip(logarithms.pixels, spectra, strict=False):
        white, mismatch = residual(plane, missing, good, settings)
        each.append(responses(plane, white, zones >= 0, is_clear, settings))
        mismatches.append(mismatch)
    values, typical = each[0] if len(each) == 1 else map(np.concatenate, zip(*each, strict=True))
    return Responses(values, typical, mismatches[0], zones)


def _zones(missing: np.ndarray) -> np.ndarray:
    """Edges have their own allowance: the transform mirrors them, and parts often end there."""
    rows, columns = (np.arange(side // CELL) for side in missing.shape)
    down, across = (np.minimum(np.minimum(k, k[::-1]) // _ZONE_WIDTH, _ZONES - 1) for k in (rows, columns))
    zones = down[:, None] * _ZONES + across
    if missing.any():
        zones[missing.reshape(len(rows), CELL, -1, CELL).mean(axis=(1, 3)) > 0.5] = -1
    return zones


class Calibration(NamedTuple):
    allowed: np.ndarray  # (filters, zones): the usual peak of a block
    typical: np.ndarray  # (filters,), as in `Responses`
    spread: np.ndarray  # (filters,) of those peaks
    mismatch: tuple[float, float]  # its median and spread

    def z_score(self, measured: Responses, settings: Settings) -> np.ndarray:
        """log Σ exp z for each cell, where z is each response in deviations above its usual peak."""
        filters = len(measured.values)
        allowed = self.allowed[:filters] - _correction(measured, self.typical[:filters], settings)
        z = measured.values - allowed.take(measured.zones, axis=1)
        z /= self.spread[:filters, None, None]
        whole = np.float32((measured.mismatch - self.mismatch[0]) / self.mismatch[1] - 2)
        top = np.maximum(z.max(axis=0), whole)
        z -= top
        return top + np.log(np.exp(z, out=z).sum(axis=0) + np.exp(whole - top))


def _correction(measured: Responses, typical: np.ndarray, settings: Settings) -> np.ndarray:
    """A small image hardly shows its typical responses, so those of the good images weigh in."""
    return (
        np.float32(settings.prior_cells / (settings.prior_cells + np.sum(measured.zones >= 0)))
        * (measured.typical - typical)[:, None]
    )


def calibrate(responded: Sequence[Responses], settings: Settings) -> Calibration:
    zones = np.concatenate([measured.zones.ravel() for measured in responded])
    values = np.hstack([measured.values.reshape(len(measured.values), -1) for measured in responded])
    levels = np.zeros((len(values), _ZONES**2), np.float32)
    for zone in np.unique(zones[zones >= 0]):
        places = np.flatnonzero(zones == zone)
        levels[:, zone] = np.quantile(values[:, places[:: len(places) // 50_000 | 1]], EDGE_QUANTILE, axis=1)
    extra = np.float32(EDGE_CAUTION) * np.maximum(levels - levels[:, [zones.max()]], 0)
    typical = np.median([measured.typical for measured in responded], axis=0)
    corrected = (
        (r.values + (_correction(r, typical, settings) - extra)[:, r.zones], r.zones) for r in responded
    )
    peaks = np.hstack([block_peaks(*each) for each in corrected])
    mismatches = [measured.mismatch for measured in responded]
    return Calibration(
        extra + np.median(peaks, axis=1, keepdims=True),
        typical,
        peaks.std(axis=1) + np.float32(LEAST_SPREAD),
        (float(np.median(mismatches)), float(np.std(mismatches)) + MISMATCH_SPREAD),
    )


def block_peaks(values: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """The maxima over the last two axes, in each block that is not all missing."""
    values = np.where(zones >= 0, values, np.float32(-np.inf))
    for axis in -2, -1:
        length = values.shape[axis]
        starts = np.linspace(0, length, max(round(length / BLOCK), 1), endpoint=False).astype(int)
        values = np.maximum.reduceat(values, starts, axis)
    return values[..., np.isfinite(values).reshape(-1, *values.shape[-2:])[0]]


class Tails(NamedTuple):
    """A block's area of good surface has exp((origin - s) / scale) peaks above ``s``."""

    origins: np.ndarray  # by zone
    scales: np.ndarray

    def log_tail(self, z_score: np.ndarray, zones: np.ndarray) -> np.ndarray:
        """Minus the log of that number, for each cell."""
        return (z_score - self.origins.take(zones)) / self.scales.take(zones)


def log_blocks(cells: int) -> float:
    """What `Tails.log_tail` loses in an image of this size, which has more chances to be odd."""
    return math.log(max(cells / BLOCK**2, 1))


def fit_tails(z_scores: Sequence[np.ndarray], zones: Sequence[np.ndarray]) -> Tails:
    """One for the edges and one for the rest, since images of other sizes have other shares of edge."""
    is_inside, fitted = np.arange(_ZONES**2) == _ZONES**2 - 1, {}
    for inside in False, True:
        own = [np.where(is_inside[each] == inside, each, -1) for each in zones]
        if len(peaks := np.concatenate(list(map(block_peaks, z_scores, own)))):
            fitted[inside] = _fit_tail(peaks, sum(int(np.sum(each >= 0)) for each in own) / BLOCK**2)
    # Tiny images are all edge, and masked ones may have none.
    by_zone = [fitted.get(inside) or fitted[not inside] for inside in is_inside]
    return Tails(*np.array(by_zone, np.float32).T)


def _fit_tail(peaks: np.ndarray, blocks: float) -> list[float]:
    count = max(min(round(TAIL * math.sqrt(len(peaks))), len(peaks) - 1), 1)
    highest = np.sort(peaks)[-count - 1 :]
    # An imagined peak, one deviation above the rest, keeps a few samples from giving too short a tail.
    scale = float((highest - highest[0]).sum() + 1) / count
    return [float(highest[0]) + scale * math.log(count / blocks), scale]
