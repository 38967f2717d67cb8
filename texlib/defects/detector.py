"""A novelty detector for surfaces."""

import math
import warnings
from typing import Self

import numpy as np
import pandas as pd
import PIL.Image
from scipy import ndimage
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from .._core.compute import spans, threaded
from .._core.files.source import BandNames
from .._core.files.tables import TextTable
from .._core.images import ChannelAxis, Collection, image_name
from .._core.tiles import Tile, tiles
from .._core.types import Image, Images
from ..embedding.bands import Picture, collect, first_band_names, load, load_one, with_bands
from .calibration import Piece, Reading, calibrate, cut, fit_tails, log_blocks, read
from .field import spectrum
from .responses import CELL

TILE, HALO = 512, 64  # the halo keeps a tile's own pixels clear of the effects of its edges
SMALLEST = 32  # pixels on a side
_FIT_PIXELS = 1 << 24  # of good surface, beyond which a sample is taken
_FOLDS = 4
_CORE = 0.75  # of its peak, what a box holds: the wide filters spread a strong defect far beyond itself
_FRINGE = 3.0  # how much less rare than an alarm a part of a defect may be, as a logarithm


class DefectDetector(OutlierMixin, BaseEstimator):
    """Find specks, lines and patches of wrong texture, having seen only good surface.

    Images may have any sizes from 32×32, and be grey or colour. Exposure and slow shading are no defects.
    The camera, its distance and the direction of the surface must be those of the good images.

    Parameters
    ----------
    false_alarm_rate : float
        About this share of good images is called defective, and fewer of much larger ones.
    channel_axis : as in `TextureClassifier`

    Attributes
    ----------
    offset_ : float
        An image is defective if its `score_samples` is below this.
    band_names_ : as in `TextureClassifier`

    Examples
    --------
    >>> from texlib.datasets import gmrf
    >>> good = [gmrf(128, {(0, 1): 0.45}, seed) for seed in range(21)]
    >>> detector = DefectDetector(0.05).fit(good[:20])
    >>> flawed = good[20].copy()
    >>> flawed[40:43, 90:93] = flawed.max()
    >>> detector.predict([good[20], flawed]).tolist()
    [1, -1]
    """

    band_names_: BandNames = ()

    def __init__(self, false_alarm_rate: float = 0.01, *, channel_axis: ChannelAxis = "auto") -> None:
        self.false_alarm_rate = false_alarm_rate
        self.channel_axis = channel_axis

    def fit(self, X: Images, y: object = None) -> Self:
        """Learn from a folder, a stack, or a list of arrays or paths. Warns if they are too few."""
        if not 0 < self.false_alarm_rate < 1:
            raise ValueError(f"false_alarm_rate must be between 0 and 1, not {self.false_alarm_rate!r}")
        images = collect(X, self.channel_axis)
        pieces = self._good_pieces(images)
        if (count := max(len(images), len(pieces))) * self.false_alarm_rate < 1:
            warnings.warn(
                f"{count} good images or tiles are too few to confirm a false alarm rate of "
                f"{self.false_alarm_rate:g}, which takes {math.ceil(1 / self.false_alarm_rate)}. "
                "The threshold is extrapolated.",
                stacklevel=2,
            )
        readings = self._fit_spectra(pieces if len(pieces) > 1 else _halves(pieces[0]))
        self.calibration_ = calibrate(readings)
        self.tails_ = fit_tails(threaded(self.calibration_.surprise, readings), [r.zones for r in readings])
        self.offset_ = math.log(-math.log1p(-self.false_alarm_rate))
        return self

    def score_samples(self, X: Images) -> np.ndarray:
        """For each image, the log of how many spots like its worst a good image of its size would have."""
        images = collect(X, self.channel_axis)

        def score(place: int) -> float:
            return np.nanmin(
                self._scores(load_one(images, place, self.channel_axis), image_name(images, place))
            )

        return np.array(threaded(score, range(len(images))), float)

    def decision_function(self, X: Images) -> np.ndarray:
        """`score_samples` less ``offset_``, which is negative for a defective image."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Images) -> np.ndarray:
        """1 for each good image, and -1 for each defective one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def defect_map(self, image: Image) -> np.ndarray:
        """float32 in the image's height and width: higher where it is unusual, NaN where it is missing."""
        picture = self.check(load(image, self.channel_axis), "the image")
        result = np.empty(picture.pixels.shape[:2], np.float32)

        def fill(tile: Tile) -> None:
            result[tile.own] = self.map_tile(picture, tile)

        threaded(fill, tiles(result.shape, (TILE, TILE), HALO))
        return result

    def find_defects(self, image: Image) -> pd.DataFrame:
        """A box for each defect, worst first, with a ``score`` as in `score_samples`. Empty if it is good."""
        picture = load(image, self.channel_axis)
        scores = self._scores(picture, "the image")
        # Fainter parts join up a defect, though they would raise no alarm by themselves.
        excess = self.offset_ + _FRINGE - scores
        labels = ndimage.label(excess > 0, np.ones((3, 3)))[0]
        rows = []
        for label, around in enumerate(ndimage.find_objects(labels), 1):
            own = np.where(labels[around] == label, excess[around], 0)
            if (peak := float(own.max())) > _FRINGE:
                cells = np.argwhere(own >= _CORE * peak) + np.array([side.start for side in around])
                top, left = CELL * cells.min(axis=0)
                bottom, right = np.minimum(CELL * (cells.max(axis=0) + 1), picture.pixels.shape[:2])
                rows.append((top, left, bottom - top, right - left, self.offset_ + _FRINGE - peak))
        table = TextTable(rows, columns=["top", "left", "height", "width", "score"])
        return table.sort_values("score", ignore_index=True)

    def check(self, picture: Picture, name: str) -> Picture:
        """Refuse an image that cannot be inspected, and put its bands in order."""
        check_is_fitted(self)
        if min(picture.pixels.shape[:2]) < SMALLEST:
            raise ValueError(f"{name} is smaller than {SMALLEST}×{SMALLEST} pixels")
        return with_bands(picture, self.holds_, self.band_names_, name)

    def map_tile(self, picture: Picture, tile: Tile) -> np.ndarray:
        """A tile of `defect_map`."""
        cells, _ = self._rarity(picture, tile)
        size = CELL * cells.shape[1], CELL * len(cells)
        pixels = np.asarray(PIL.Image.fromarray(cells).resize(size, PIL.Image.Resampling.BILINEAR))
        return np.where(picture.missing(tile.own), np.float32(np.nan), pixels[tile.inner])

    def _rarity(self, picture: Picture, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """For the cells of a tile and its halo, and whether each is missing."""
        reading = read(cut(picture, tile.with_halo), self.spectra_)
        return self.tails_.rarity(self.calibration_.surprise(reading), reading.zones), reading.zones < 0

    def _scores(self, picture: Picture, name: str) -> np.ndarray:
        """`score_samples` of each cell, and NaN where it is missing."""
        picture = self.check(picture, name)
        cells = np.empty([math.ceil(side / CELL) for side in picture.pixels.shape[:2]], np.float32)

        def fill(tile: Tile) -> None:
            rarity, missing = self._rarity(picture, tile)
            own, inner = (
                tuple(slice(side.start // CELL, math.ceil(side.stop / CELL)) for side in window)
                for window in (tile.own, tile.inner)
            )
            cells[own] = np.where(missing, np.nan, rarity)[inner]

        threaded(fill, tiles(picture.pixels.shape, (TILE, TILE), HALO))
        if not (count := int(np.isfinite(cells).sum())):
            raise ValueError(f"{name} has too few valid pixels to inspect")
        return log_blocks(count) - cells

    def _good_pieces(self, images: Collection) -> list[Piece]:
        """Tiles from all over the collection, in its order."""
        first, rng = load_one(images, 0, self.channel_axis), np.random.default_rng(0)
        self.holds_, self.band_names_ = first.holds, first.band_names
        found, held = {}, 0
        for place in rng.permutation(len(images)).tolist():
            picture = self.check(load_one(images, place, self.channel_axis), image_name(images, place))
            self.band_names_ = first_band_names([first._replace(band_names=self.band_names_), picture])
            work = tiles(picture.pixels.shape, (TILE, TILE), HALO)
            for k in rng.permutation(len(work))[: math.ceil(_FIT_PIXELS / TILE**2 / len(images))]:
                if (piece := cut(picture, work[k].with_halo)).missing.mean() < 0.9:
                    found[place, k], held = piece, held + piece.missing.size
            if held >= _FIT_PIXELS:
                break
        if not found:
            raise ValueError("the good images have too few valid pixels")
        planes = min(len(piece.planes) for piece in found.values())
        return [Piece(found[key].planes[:planes], found[key].missing) for key in sorted(found)]

    def _fit_spectra(self, pieces: list[Piece]) -> list[Reading]:
        """Also read each piece with spectra that have not seen it, nor its neighbours in the collection."""
        folds = [pieces[part] for part in spans(len(pieces), math.ceil(len(pieces) / _FOLDS))]
        totals = np.array(
            threaded(lambda fold: sum(np.array([*map(spectrum, p.planes)]) for p in fold), folds)
        )
        self.spectra_ = totals.sum(axis=0) / len(pieces)
        others = [
            np.delete(totals, k, 0).sum(axis=0) / (len(pieces) - len(fold)) for k, fold in enumerate(folds)
        ]
        jobs = [(piece, spectra) for fold, spectra in zip(folds, others, strict=True) for piece in fold]
        return [each for each in threaded(lambda job: read(*job), jobs) if each.zones.max() >= 0]


def _halves(piece: Piece) -> list[Piece]:
    """One image has to be tested against itself."""
    axis = -1 if piece.missing.shape[1] > len(piece.missing) else -2
    middle = [piece.missing.shape[axis] // (2 * CELL) * CELL]
    return list(map(Piece, *(map(np.ascontiguousarray, np.split(part, middle, axis)) for part in piece)))
