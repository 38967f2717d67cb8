"""Learn from good surface how large each response may be, and how rare each score is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._core.types import Window
from ..embedding.bands import Picture
from .field import log_planes, residual
from .responses import CELL, LOSS, responses

BLOCK = 16  # cells on a side of a block. Peaks in different blocks are nearly independent
_ZONES, _ZONE_WIDTH = 4, 2  # by distance from an edge, in cells. The last is all the rest
_EDGE_QUANTILE, _EDGE_CAUTION = 0.97, 1.5  # a zone is allowed this many times its excess at this quantile
_BORROWED = 64**2  # cells of an image that weigh as much as all the good images
_LEAST_SPREAD = 0.03  # of a log response's peaks
_MISMATCH_SPREAD = 0.1  # wide, since whole spectra differ between rolls more than within one
_TAIL = 1.5  # times the root of their number: the highest peaks, to which an exponential tail is fitted


class Piece(NamedTuple):
    """A tile with its halo, padded to whole cells."""

    planes: np.ndarray
    missing: np.ndarray


def cut(picture: Picture, window: Window) -> Piece:
    missing = picture.missing(window)
    planes = log_planes(picture, window, missing)
    padding = [(0, -side % CELL) for side in missing.shape]
    if np.any(padding):
        planes, missing = np.pad(planes, [(0, 0), *padding], "symmetric"), np.pad(missing, padding, "edge")
    return Piece(planes, missing)


class Reading(NamedTuple):
    responses: np.ndarray  # (filters, rows, columns), for all planes
    typical: np.ndarray  # (filters,): the log of what they are relative to
    mismatch: float
    zones: np.ndarray  # (rows, columns), and -1 where a cell is missing


def read(piece: Piece, spectra: np.ndarray) -> Reading:
    """Grey and colour stand in for each other, by the planes that they share."""
    zones = _zones(piece.missing)
    if zones.max() < 0:
        return Reading(np.zeros((1, *zones.shape), np.float32), np.zeros(1, np.float32), 0, zones)
    whites = [
        residual(plane, piece.missing, good) for plane, good in zip(piece.planes, spectra, strict=False)
    ]
    each = [
        responses(plane, white, zones >= 0) for plane, (white, _) in zip(piece.planes, whites, strict=False)
    ]
    values, typical = each[0] if len(each) == 1 else map(np.concatenate, zip(*each, strict=True))
    if piece.missing.any():  # what was filled in is too smooth, which is no loss of contrast
        values[LOSS :: len(values) // len(each)] *= ndimage.minimum_filter(zones >= 0, 2 * _ZONES + 1)
    return Reading(values, typical, whites[0][1], zones)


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
    typical: np.ndarray  # (filters,), as in a reading
    spread: np.ndarray  # (filters,) of those peaks
    mismatch: tuple[float, float]  # its median and spread

    def surprise(self, reading: Reading) -> np.ndarray:
        """log Σ exp z for each cell, where z is each response in deviations above its usual peak."""
        filters = len(reading.responses)
        allowed = self.allowed[:filters] - _correction(reading, self.typical[:filters])
        z = reading.responses - allowed.take(reading.zones, axis=1)
        z /= self.spread[:filters, None, None]
        whole = np.float32((reading.mismatch - self.mismatch[0]) / self.mismatch[1] - 2)
        top = np.maximum(z.max(axis=0), whole)
        z -= top
        return top + np.log(np.exp(z, out=z).sum(axis=0) + np.exp(whole - top))


def _correction(reading: Reading, typical: np.ndarray) -> np.ndarray:
    """A small image hardly shows its typical responses, so those of the good images weigh in."""
    return (
        np.float32(_BORROWED / (_BORROWED + np.sum(reading.zones >= 0)))
        * (reading.typical - typical)[:, None]
    )


def calibrate(readings: Sequence[Reading]) -> Calibration:
    zones = np.concatenate([reading.zones.ravel() for reading in readings])
    values = np.hstack([reading.responses.reshape(len(reading.responses), -1) for reading in readings])
    levels = np.zeros((len(values), _ZONES**2), np.float32)
    for zone in np.unique(zones[zones >= 0]):
        places = np.flatnonzero(zones == zone)
        levels[:, zone] = np.quantile(values[:, places[:: len(places) // 50_000 | 1]], _EDGE_QUANTILE, axis=1)
    extra = np.float32(_EDGE_CAUTION) * np.maximum(levels - levels[:, [zones.max()]], 0)
    typical = np.median([reading.typical for reading in readings], axis=0)
    corrected = ((r.responses + (_correction(r, typical) - extra)[:, r.zones], r.zones) for r in readings)
    peaks = np.hstack([block_peaks(*each) for each in corrected])
    mismatches = [reading.mismatch for reading in readings]
    return Calibration(
        extra + np.median(peaks, axis=1, keepdims=True),
        typical,
        peaks.std(axis=1) + np.float32(_LEAST_SPREAD),
        (float(np.median(mismatches)), float(np.std(mismatches)) + _MISMATCH_SPREAD),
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

    def rarity(self, surprise: np.ndarray, zones: np.ndarray) -> np.ndarray:
        """Minus the log of that number, for each cell."""
        return (surprise - self.origins.take(zones)) / self.scales.take(zones)


def log_blocks(cells: int) -> float:
    """What a rarity loses in an image of this size, which has more chances to be odd."""
    return math.log(max(cells / BLOCK**2, 1))


def fit_tails(surprises: Sequence[np.ndarray], zones: Sequence[np.ndarray]) -> Tails:
    """One for the edges and one for the rest, since images of other sizes have other shares of edge."""
    is_inside, fitted = np.arange(_ZONES**2) == _ZONES**2 - 1, {}
    for inside in False, True:
        own = [np.where(is_inside[each] == inside, each, -1) for each in zones]
        if len(peaks := np.concatenate(list(map(block_peaks, surprises, own)))):
            fitted[inside] = _fit_tail(peaks, sum(int(np.sum(each >= 0)) for each in own) / BLOCK**2)
    # Tiny images are all edge, and masked ones may have none.
    by_zone = [fitted.get(inside) or fitted[not inside] for inside in is_inside]
    return Tails(*np.array(by_zone, np.float32).T)


def _fit_tail(peaks: np.ndarray, blocks: float) -> list[float]:
    count = max(min(round(_TAIL * math.sqrt(len(peaks))), len(peaks) - 1), 1)
    highest = np.sort(peaks)[-count - 1 :]
    # An imagined peak, one deviation above the rest, keeps a few samples from giving too short a tail.
    scale = float((highest - highest[0]).sum() + 1) / count
    return [float(highest[0]) + scale * math.log(count / blocks), scale]
