"""The embedding's counts, extended by what it ignores on purpose: brightness, contrast and colour.

Everything here is a sum over pixels, so cells add up to windows, regions and images. The parts are:

    patterns             the embedding's histograms, on the main plane
    brightness-contrast  a joint histogram of absolute brightness and contrast
    cross-channel        joint histograms of the levels of the main and the two chroma planes. Levels are
                         relative, so a stain or a lamp that tints the whole image does not move them
    chroma               a joint histogram of the chroma planes' absolute values
    mean brightness      and mean log contrast
    mean chroma          the same of each chroma plane, and the mean of every further band

The last four are measured at half resolution.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .._core.binning import combine_bins, equal_frequency_cuts
from .._core.counting import count_cells
from .._core.images import Stack
from .._core.smoothing import halved
from .._core.types import Window
from . import counts, patterns
from .planes import BandMix

_BRIGHTNESS_CONTRAST_BINS, _CHROMA_BINS = (12, 6), (8, 8)
_CUTS_SAMPLE = 1 << 16  # pixels that are enough to place their cuts

Name = tuple[str, int]  # a histogram's or a mean's family, and its radius or plane


class Codes(NamedTuple):
    """What was measured at each pixel of a window."""

    full: np.ndarray  # (planes, height, ≥ width): patterns, then brightness-contrast
    half: np.ndarray  # at half resolution: cross-channel, then chroma. No planes for a grey image
    means: np.ndarray  # float32 at half resolution


class Columns(NamedTuple):
    """Where everything lies in a vector. Sums have one more column, which counts the pixels of the means."""

    histograms: dict[Name, slice]
    means: dict[Name, int]
    parts: dict[str, np.ndarray]  # as at the top of this file
    edges: np.ndarray  # where each histogram starts, and where the last ends
    full_planes: int  # how many histograms are counted at full resolution

    def of(self, *parts: str) -> np.ndarray:
        return np.concatenate([self.parts[part] for part in parts])

    @property
    def is_mean(self) -> np.ndarray:
        return np.arange(self.edges[-1] + len(self.means)) >= self.edges[-1]


@cache
def _columns(kind: str, bands: int, has_cuts: bool) -> Columns:
    bins = {name: patterns.BINS[name[0]] for name in patterns.PLANES}
    bins |= {("brightness-contrast", 0): math.prod(_BRIGHTNESS_CONTRAST_BINS)} if has_cuts else {}
    full_planes, means = len(bins), [("brightness", 0), ("log contrast", 0)]
    if kind != "grey":
        bins |= {("cross-channel", pair): patterns.RANKS**2 for pair in range(3)}
        bins |= {("chroma", 0): math.prod(_CHROMA_BINS)} if has_cuts else {}
        means += [(family, plane) for plane in (1, 2) for family in ("chroma", "log contrast")]
        means += [("band", k) for k in range(bands * (kind == "bands"))]
    edges = np.cumsum([0, *bins.values()])
    families = np.repeat(
        ["patterns" if family in patterns.FAMILIES else family for family, _ in bins], [*bins.values()]
    )
    owners = np.array([*families, *["mean brightness"] * 2, *["mean chroma"] * (len(means) - 2)])
    names = "patterns", "brightness-contrast", "cross-channel", "chroma", "mean brightness", "mean chroma"
    return Columns(
        dict(zip(bins, map(slice, edges.tolist(), edges[1:].tolist()), strict=False)),
        {name: int(edges[-1]) + k for k, name in enumerate(means)},
        {name: np.flatnonzero(owners == name) for name in names},
        edges,
        full_planes,
    )


class Features(NamedTuple):
    """How images are measured."""

    mix: BandMix
    cuts: tuple[np.ndarray, ...] = ()  # of brightness, contrast and chroma, or those histograms are left out
    least_contrast: float = 1e-3  # of the grey range: below this it is noise, and its logarithm levels off

    @property
    def columns(self) -> Columns:
        return _columns(self.mix.kind, len(self.mix.low), bool(self.cuts))

    @property
    def in_grey(self) -> "Features":
        return self._replace(mix=self.mix._replace(kind="grey"))

    def codes(self, picture: Stack, window: Window = np.s_[:, :]) -> Codes:
        """Of a window that starts on an even row and column."""
        main, channels = self.mix.planes(picture, window)
        grey, width, columns = patterns.grey_codes(main), main.shape[1], self.columns
        full = grey.codes[: columns.full_planes]
        means = [halved(main), self._log(grey.average_contrast[::2, :width:2])]
        half = np.full((len(columns.histograms) - len(full), *means[0].shape), patterns.MISSING, np.uint8)
        if self.cuts:
            full[-1, :, :width] = _joint([main, grey.contrast[:, :width]], self.cuts[:2])
        if channels is not None:
            channels = halved(channels)
            chroma, levels = self.mix.chroma(channels), [grey.level_ranks(2)[::2, :width:2]]
            for plane in chroma:  # at half resolution, its radius 1 is the main plane's 2
                own = patterns.grey_codes(plane.astype(np.float64), 1)
                levels.append(own.level_ranks(1)[:, : plane.shape[1]])
                means += [plane, self._log(own.average_contrast[:, : plane.shape[1]])]
            for out, (first, second) in zip(half, itertools.combinations(levels, 2), strict=False):
                np.copyto(
                    out, first * patterns.RANKS + second, where=np.maximum(first, second) != patterns.MISSING
                )
            if self.cuts:
                half[-1] = _joint(list(chroma), self.cuts[2:])
            means += list(channels) if self.mix.kind == "bands" else []
        elif self.mix.kind == "colour":  # a grey image among colour ones
            means += [blank := np.zeros_like(means[0]), self._log(blank)] * 2
        return Codes(full, half, np.array(means))

    def _log(self, contrast: np.ndarray) -> np.ndarray:
        return np.log(contrast + np.float32(self.least_contrast))

    def cell_sums(self, codes: Codes, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """float32 (cell rows, cell columns, sums), between grid lines that are even but for the last."""
        half_lines = (rows + 1) // 2, (columns + 1) // 2
        full_edges, half_edges = (
            self.columns.edges[: len(codes.full) + 1],
            self.columns.edges[len(codes.full) :],
        )
        parts = [count_cells(codes.full, full_edges, rows, columns)]
        parts += [count_cells(codes.half, half_edges - half_edges[0], *half_lines)] if len(codes.half) else []
        return np.concatenate([*parts, _sum_cells(codes.means, *half_lines)], axis=-1, dtype=np.float32)

    def measure(self, picture: Stack, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`cell_sums` of an image of any size."""
        return counts.sum_cells(
            lambda window, *lines: self.cell_sums(self.codes(picture, window), *lines), rows, columns
        )

    def vectors(self, sums: np.ndarray) -> np.ndarray:
        """Square roots of each histogram's shares, and the means. Any leading shape."""
        rows, edges = np.array(sums[..., :-1], np.float32).reshape(-1, sums.shape[-1] - 1), self.columns.edges
        rows[:, edges[-1] :] /= np.maximum(sums[..., -1].reshape(-1, 1), 1e-9)
        return counts.root_shares(rows, edges).reshape(*sums.shape[:-1], -1)


def fit_features(mix: BandMix, pictures: Sequence[Stack]) -> Features:
    """With cuts that give each bin of brightness, contrast and chroma an equal share of these images."""
    samples: list[list[np.ndarray]] = [[], [], [], []]
    for picture in pictures:
        main, channels = mix.planes(picture)
        planes = [main, patterns.grey_codes(main, 1).contrast[:, : main.shape[1]]]
        planes += [] if channels is None else list(mix.chroma(halved(channels)))
        for sample, plane in zip(samples, planes, strict=False):
            sample.append(plane.ravel()[:: 1 + plane.size * len(pictures) // _CUTS_SAMPLE | 1])
    pools = (np.concatenate([*sample, [0]]) for sample in samples)
    bins = zip(pools, _BRIGHTNESS_CONTRAST_BINS + _CHROMA_BINS, strict=True)
    return Features(mix, tuple(equal_frequency_cuts(pool[np.isfinite(pool)], count) for pool, count in bins))


def _joint(planes: list[np.ndarray], cuts: Sequence[np.ndarray]) -> np.ndarray:
    bins = np.zeros(planes[0].shape, np.uint32)
    for plane, axis_cuts in zip(planes, cuts, strict=True):
        combine_bins(np.ascontiguousarray(plane, np.float32), axis_cuts, bins)
    return np.where(np.isnan(planes[0] + planes[1]), patterns.MISSING, bins.astype(np.uint8))


def _sum_cells(planes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each plane's sum in each cell, over the pixels at which no plane is NaN, and lastly their number."""
    inside = planes[:, rows[0] : rows[-1], columns[0] : columns[-1]]
    shape = len(rows) - 1, len(columns) - 1
    count = math.prod(shape)
    cells = np.arange(count).reshape(shape).repeat(np.diff(columns), axis=1).repeat(np.diff(rows), axis=0)
    cells[np.isnan(inside.sum(axis=0))] = count
    sums = [np.bincount(cells.ravel(), weights, count)[:count] for weights in (*map(np.ravel, inside), None)]
    return np.stack(sums, axis=-1).reshape(*shape, -1)
