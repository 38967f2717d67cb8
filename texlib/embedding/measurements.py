"""The embedding's counts, extended by what it ignores on purpose: brightness, contrast and colour.

Everything here is a sum over pixels, so cells add up to windows, regions and images. The parts are:

    patterns    the embedding's 836 counts, on the main plane
    mixtures    joint counts of the levels of the main and the two secondary planes, at half resolution.
                Levels are relative, so a stain or a lamp that tints the whole image does not move them
    shades      joint counts of absolute brightness and contrast
    hues        joint counts of the secondary planes' absolute values
    tones       means of brightness and log contrast
    tints       the same of the secondary planes, and the mean of every further band
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.binning import combine_bins, equal_frequency_cuts
from .._core.compute import THREADS, spans, threaded
from .._core.counting import count_cells
from .._core.smoothing import halved
from .._core.tiles import Tile, tiles
from .._core.types import Window
from . import patterns
from .bands import Bands, Picture
from .counts import edges as pattern_edges
from .counts import root_shares

_RANKS = 7  # of a level, in the embedding's codes
_LEVELS_AT_RADIUS = {1: 1, 2: 4}  # which plane of codes holds them
SHADE_BINS, HUE_BINS = (12, 6), (8, 8)
_FAINT = 1e-3  # of the grey range: contrasts below this are noise, and their logarithms are not told apart
_STRIP = 256  # rows measured at a time; even, for the planes at half resolution


class Codes(NamedTuple):
    """What was measured at each pixel of a tile."""

    full: np.ndarray  # (planes, height, ≥ width): patterns, then shades
    half: np.ndarray  # at half resolution: mixtures, then hues. No planes for a grey image
    means: np.ndarray  # float32 at half resolution: tones, then tints


class Layout(NamedTuple):
    """How images are measured, and where each part lies in the vectors."""

    bands: Bands
    cuts: tuple[np.ndarray, ...] = ()  # of the four axes of shades and hues. Without them, those are left out

    @property
    def full_edges(self) -> np.ndarray:
        ends = pattern_edges(False)
        return np.append(ends, ends[-1] + math.prod(SHADE_BINS)) if self.cuts else ends

    @property
    def half_edges(self) -> np.ndarray:
        sizes = [_RANKS**2] * 3 + [math.prod(HUE_BINS)] * bool(self.cuts)
        return np.cumsum([0, *(sizes if self.bands.kind != "grey" else [])])

    @property
    def edges(self) -> np.ndarray:
        """Where each histogram starts in the sums, and where the last ends."""
        return np.append(self.full_edges, self.full_edges[-1] + self.half_edges[1:])

    @property
    def parts(self) -> dict[str, slice]:
        has_colour, has_cuts = self.bands.kind != "grey", bool(self.cuts)
        sizes = {
            "patterns": pattern_edges(False)[-1],
            "shades": math.prod(SHADE_BINS) * has_cuts,
            "mixtures": 3 * _RANKS**2 * has_colour,
            "hues": math.prod(HUE_BINS) * has_colour * has_cuts,
            "tones": 2,
            "tints": 4 * has_colour + len(self.bands.low) * (self.bands.kind == "bands"),
        }
        ends = list(itertools.accumulate(map(int, sizes.values()), initial=0))
        return dict(zip(sizes, map(slice, ends, ends[1:]), strict=True))

    @property
    def in_grey(self) -> "Layout":
        return self._replace(bands=self.bands._replace(kind="grey"))

    def columns(self, *names: str) -> np.ndarray:
        return np.concatenate([np.r_[part] for name, part in self.parts.items() if name in names])

    def codes(self, picture: Picture, window: Window) -> Codes:
        """Of a window that starts on an even row and column."""
        main, source = self.bands.planes(picture, window)
        full, contrast, average = patterns.grey_codes(main)
        width = main.shape[1]
        means = [halved(main), _logarithm(average[::2, :width:2])]
        half = np.full((len(self.half_edges) - 1, *means[0].shape), patterns.MISSING, np.uint8)
        if self.cuts:
            full[patterns.GREY_PLANES, :, :width] = _joint([main, contrast[:, :width]], self.cuts[:2])
        if source is not None:
            source = halved(source)
            secondary = self.bands.secondary(source)
            levels = [full[_LEVELS_AT_RADIUS[2], ::2, :width:2]]
            for plane in secondary:
                codes, _, unit = patterns.grey_codes(plane.astype(np.float64), 1)
                levels.append(codes[_LEVELS_AT_RADIUS[1], :, : plane.shape[1]])
                means += [plane, _logarithm(unit[:, : plane.shape[1]])]
            for out, (first, second) in zip(half, itertools.combinations(levels, 2), strict=False):
                is_known = (first != patterns.MISSING) & (second != patterns.MISSING)
                np.copyto(out, first % _RANKS * _RANKS + second % _RANKS, where=is_known)
            if self.cuts:
                half[-1] = _joint(list(secondary), self.cuts[2:])
            means += list(np.moveaxis(source, -1, 0)) if self.bands.kind == "bands" else []
        elif self.bands.kind == "colour":  # a grey image among colour ones
            means += [np.zeros_like(means[0]), np.full_like(means[0], np.log(_FAINT))] * 2
        return Codes(full[: len(self.full_edges) - 1], half, np.array(means))

    def cell_sums(self, codes: Codes, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """float32 (cell rows, cell columns, sums), between grid lines that are even but for the last."""
        half_lines = (rows + 1) // 2, (columns + 1) // 2
        sums = np.zeros((len(rows) - 1, len(columns) - 1, self.parts["tints"].stop + 1), np.float32)
        edges, half_edges = self.full_edges, self.half_edges
        sums[..., : edges[-1]] = count_cells(codes.full, edges, rows, columns)
        if len(codes.half):
            sums[..., edges[-1] : edges[-1] + half_edges[-1]] = count_cells(
                codes.half, half_edges, *half_lines
            )
        sums[..., -1 - len(codes.means) :] = _sum_cells(codes.means, *half_lines)
        return sums

    def measure(self, picture: Picture, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`cell_sums` of an image of any size."""
        sums = np.zeros((len(rows) - 1, len(columns) - 1, self.parts["tints"].stop + 1), np.float32)

        def of_tile(tile: Tile) -> tuple[list[slice], np.ndarray]:
            cells, lines = [], []
            for grid, own, outer in zip((rows, columns), tile.own, tile.with_halo, strict=True):
                cells.append(slice(grid.searchsorted(own.start, "right") - 1, grid.searchsorted(own.stop)))
                lines.append(
                    grid[cells[-1].start : cells[-1].stop + 1].clip(own.start, own.stop) - outer.start
                )
            return cells, self.cell_sums(self.codes(picture, tile.with_halo), *lines)

        work = tiles(picture.pixels.shape, (_STRIP, 4 * _STRIP), patterns.HALO + 1)
        for batch in spans(len(work), 8 * THREADS):
            for cells, part in threaded(of_tile, work[batch]):
                sums[tuple(cells)] += part
        return sums

    def vectors(self, sums: np.ndarray) -> np.ndarray:
        """Square roots of each histogram's shares, and the means. Any leading shape."""
        rows = np.array(sums[..., :-1], np.float32).reshape(-1, sums.shape[-1] - 1)
        rows[:, self.edges[-1] :] /= np.maximum(sums[..., -1].reshape(-1, 1), 1e-9)
        return root_shares(rows, self.edges).reshape(*sums.shape[:-1], -1)


def fit_layout(bands: Bands, pictures: Sequence[Picture]) -> Layout:
    """With cuts that give each shade and hue an equal share of these images."""
    samples: list[list[np.ndarray]] = [[], [], [], []]
    for picture in pictures:
        main, source = bands.planes(picture, np.s_[:, :])
        planes = [main, patterns.grey_codes(main, 1)[1][:, : main.shape[1]]]
        planes += [] if source is None else list(bands.secondary(halved(source)))
        for sample, plane in zip(samples, planes, strict=False):
            sample.append(plane.ravel()[:: 1 + plane.size * len(pictures) // (1 << 16) | 1])
    pools = (np.concatenate([*sample, [0]]) for sample in samples)
    return Layout(
        bands,
        tuple(
            equal_frequency_cuts(pool[np.isfinite(pool)], n)
            for pool, n in zip(pools, SHADE_BINS + HUE_BINS, strict=True)
        ),
    )


def _logarithm(contrast: np.ndarray) -> np.ndarray:
    return np.log(contrast + np.float32(_FAINT))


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


def halved_vector(layout: Layout, picture: Picture, vector: np.ndarray) -> np.ndarray:
    """An image's ``vector``, with the patterns that its middle shows at half the size."""
    main = halved(layout.bands.planes(picture.middle(2 * _STRIP), np.s_[:, :])[0]).astype(np.float64)
    codes = patterns.grey_codes(main)[0][: patterns.GREY_PLANES]
    ends = pattern_edges(False)
    counts = count_cells(codes, ends, *(np.array([0, side]) for side in main.shape))[0]
    is_measured = np.add.reduceat(counts[0], ends[:-1]).repeat(np.diff(ends)) > 0  # a radius may not fit
    result = vector.copy()
    np.copyto(result[: ends[-1]], root_shares(counts.astype(np.float32), ends)[0], where=is_measured)
    return result
