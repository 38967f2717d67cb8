"""A model of good surface: its spectra, each filter's usual response, and the tail of the peaks."""

import math
from typing import NamedTuple

import numpy as np
import PIL.Image

from .._core.compute import spans, threaded
from .._core.images import Stack
from .._core.tiles import Tile, stitched, tiles
from .field import spectrum
from .responses import CELL
from .settings import FOLDS, Settings
from .thresholds import Calibration, Tails, calibrate, filter_responses, fit_tails, in_logarithms, log_blocks

TILE, HALO = 512, 64  # the halo keeps a tile's own pixels clear of the effects of its edges


class SurfaceModel(NamedTuple):
    spectra: np.ndarray  # (planes, frequencies, frequencies)
    calibration: Calibration
    tails: Tails
    settings: Settings

    def heat_map(self, picture: Stack) -> np.ndarray:
        work, out = tiles(picture.shape, (TILE, TILE), HALO), np.empty(picture.shape, np.float32)
        return stitched(lambda tile: self.heat_tile(picture, tile), work, out)

    def heat_tile(self, picture: Stack, tile: Tile) -> np.ndarray:
        cells, _ = self._log_tails(picture.window(tile.with_halo))
        size = CELL * cells.shape[1], CELL * len(cells)
        pixels = np.asarray(PIL.Image.fromarray(cells).resize(size, PIL.Image.Resampling.BILINEAR))
        return np.where(picture.window(tile.own).valid(), pixels[tile.inner], np.float32(np.nan))

    def cell_scores(self, picture: Stack, name: str) -> np.ndarray:
        """The log of how many cells as odd as each a good image of this size would have; NaN if missing."""

        def of_tile(tile: Tile) -> np.ndarray:
            rows, columns = (slice(CELL * side.start, CELL * side.stop) for side in tile.with_halo)
            log_tails, missing = self._log_tails(picture.window((rows, columns)))
            return np.where(missing, np.nan, log_tails)[tile.inner]

        cells = np.empty([math.ceil(side / CELL) for side in picture.shape], np.float32)
        stitched(of_tile, tiles(cells.shape, (TILE // CELL, TILE // CELL), HALO // CELL), cells)
        if not (count := int(np.isfinite(cells).sum())):
            raise ValueError(f"{name} has too few valid pixels to inspect")
        return log_blocks(count) - cells

    def _log_tails(self, part: Stack) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, and whether it is missing."""
        measured = filter_responses(in_logarithms(part, self.settings), self.spectra, self.settings)
        z_scores = self.calibration.z_score(measured, self.settings)
        return self.tails.log_tail(z_scores, measured.zones), measured.zones < 0


def fit_surface(pieces: list[Stack]) -> SurfaceModel:
    """Each piece is filtered with spectra that have seen neither it nor its neighbours in the list."""
    settings = Settings()
    logs = [in_logarithms(piece, settings) for piece in pieces]
    planes = min(len(each.pixels) for each in logs)
    logs = [each.part(slice(planes)) for each in (logs if len(logs) > 1 else _halves(logs[0]))]
    folds = [logs[part] for part in spans(len(logs), math.ceil(len(logs) / FOLDS))]

    def total(fold: list[Stack]) -> np.ndarray:
        return np.asarray(
            sum(np.array([spectrum(plane, settings) for plane in each.pixels]) for each in fold)
        )

    totals = np.array(threaded(total, folds))
    others = [np.delete(totals, k, 0).sum(axis=0) / (len(logs) - len(fold)) for k, fold in enumerate(folds)]
    jobs = [(each, spectra, settings) for fold, spectra in zip(folds, others, strict=True) for each in fold]
    responded = [each for each in threaded(lambda job: filter_responses(*job), jobs) if each.zones.max() >= 0]
    calibration = calibrate(responded, settings)
    z_scores = threaded(lambda each: calibration.z_score(each, settings), responded)
    tails = fit_tails(z_scores, [each.zones for each in responded])
    return SurfaceModel(totals.sum(axis=0) / len(logs), calibration, tails, settings)


def _halves(piece: Stack) -> list[Stack]:
    """One image has to be tested against itself."""
    is_wide = piece.shape[1] > piece.shape[0]
    middle = piece.shape[is_wide] // (2 * CELL) * CELL
    parts = slice(middle), slice(middle, None)
    return [
        piece.window((slice(None), part) if is_wide else (part, slice(None))).middle(2 * TILE)
        for part in parts
    ]
