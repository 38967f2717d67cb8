"""Label pixels without examples: find regions on a grid of cells, then move their boundaries to the pixel."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._core.images import Stack
from .._core.ranges import sample_grid
from .._core.smoothing import smoothed
from .._core.tiles import Tile, stitched, tiles
from .._core.types import Window
from ..embedding.features import Codes, Features, fit_features
from ..embedding.planes import fit_band_mix
from .boundaries import code_evidence, likelihood_tables, sharpened
from .cells import cell_lines, filled, label_cells, pixel_labels, used_cells
from .constants import CELL, CELL_PRIOR, HALO, PIXEL_PRIOR, TILE
from .evidence import Grid, as_grid, memberships
from .regions import find_regions

_MOST_CELLS = 96**2  # beyond this the cells grow, so the evidence is alike for all sizes of image
_DITHER = 1.5  # grey levels, either way: the contours of shading, and JPEG's blocks, are one level high
_FEWEST_LEVELS = 32  # an image with steps larger than this share of its values is drawn, not rounded
_SAMPLE_SIDE = 384  # of the squares from which a large image's brightness and contrast are learnt


class Cells(NamedTuple):
    """A measured image."""

    features: Features
    side: int  # of a cell, in pixels
    sums: np.ndarray
    codes: Codes | None  # kept only if the image is one tile

    def grid(self) -> Grid:
        return as_grid(self.features, self.sums, used_cells(self.sums))


def measure_cells(picture: Stack) -> Cells | None:
    """None if the image is constant, or too small to divide."""
    shape, step = picture.shape, _grey_step(picture)
    if not step or max(shape) <= CELL:
        return None
    samples = _samples(picture)
    features = fit_features(fit_band_mix(samples)._replace(dither=_DITHER * step), samples)
    cell = CELL * math.ceil(math.sqrt(math.prod(shape) / _MOST_CELLS) / CELL)
    lines = [_sampling_lines(side, cell) for side in shape]
    codes = features.codes(picture, np.s_[:, :]) if max(shape) <= TILE else None
    sums = features.measure(picture, *lines) if codes is None else features.cell_sums(codes, *lines)
    sums = sums if cell == CELL else sums[1::2, 1::2].copy()
    return Cells(features, cell, sums, codes) if used_cells(sums).sum() > 1 else None


def label_regions(picture: Stack, count: int | None) -> np.ndarray:
    """A region's number for each pixel, or -1 where it is missing."""
    if count == 1 or (measured := measure_cells(picture)) is None:
        return picture.valid().astype(np.int32) - 1
    features, cell, sums, whole_codes = measured
    regions = find_regions(measured.grid(), np.full(sums.shape[:2], -1), count)
    tables = likelihood_tables(features, memberships(regions) @ sums.reshape(regions.size, -1))
    regions = filled(regions)

    def label(tile: Tile) -> np.ndarray:
        valid = picture.window(tile.with_halo).valid()
        cells = _on_small_cells(regions, tile.with_halo, cell)
        if cells.min() == cells.max():
            return pixel_labels(cells, valid, None)[tile.inner]
        codes = whole_codes or features.codes(picture, tile.with_halo)
        if cell > CELL:
            small_sums = features.cell_sums(codes, *cell_lines(valid.shape, CELL))
            cells = _refined(features, small_sums, tables, regions, tile.with_halo, cell)
        return sharpened(codes, pixel_labels(cells, valid, None), tables, PIXEL_PRIOR, tile.inner)

    return stitched(label, tiles(picture.shape, (TILE, TILE), HALO), np.empty(picture.shape, np.int32))


def _sampling_lines(side: int, cell: int) -> np.ndarray:
    """Grid lines. Of larger cells, only an ordinary one in the middle is used: the odd intervals.

    More pixels would make any faint drift within a texture significant, and so find more regions.
    """
    if cell == CELL:
        return cell_lines((side,), CELL)[0]
    starts = np.minimum(np.arange(0, side, cell) + cell // (2 * CELL) * CELL, (side - 1) // CELL * CELL)
    return np.r_[0, np.column_stack([starts, np.minimum(starts + CELL, side)]).ravel(), side]


def _grey_step(picture: Stack) -> float:
    """The least difference between two values, which is one grey level. 0 if the image is constant."""
    sample = picture.window(np.ix_(*sample_grid(picture.shape, 1 << 16)))
    values = np.unique(sample.pixels[:, sample.valid()]).astype(float)
    return float(min(np.diff(values).min(), np.abs(values).max() / _FEWEST_LEVELS)) if len(values) > 1 else 0


def _samples(picture: Stack) -> list[Stack]:
    """The image or, if it is large, squares spread over it."""
    tops, lefts = (
        np.linspace(0, max(side - _SAMPLE_SIDE, 0), min(math.ceil(side / TILE), 4)).astype(int)
        for side in picture.shape
    )
    if len(tops) == len(lefts) == 1:
        return [picture]
    return [picture.window(np.s_[y : y + _SAMPLE_SIDE, x : x + _SAMPLE_SIDE]) for y in tops for x in lefts]


def _on_small_cells(values: np.ndarray, window: Window, cell: int) -> np.ndarray:
    """The last two axes of ``values``, from cells of side ``cell`` to the ordinary ones of a window."""
    rows, columns = (np.arange(side.start, side.stop, CELL) // cell for side in window)
    return values[..., rows[:, None], columns]


def _refined(
    features: Features, sums: np.ndarray, tables: np.ndarray, regions: np.ndarray, window: Window, cell: int
) -> np.ndarray:
    """Let each ordinary cell choose among the regions that reach the large cells round it."""
    is_near = ndimage.maximum_filter(regions == np.arange(len(tables))[:, None, None], (1, 3, 3))
    scores = smoothed(code_evidence(features, sums, tables), (1,))
    return label_cells(
        np.where(_on_small_cells(is_near, window, cell), scores, -np.inf), sums[..., -1] > 0, CELL_PRIOR
    )
