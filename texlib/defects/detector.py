"""A novelty detector for surfaces."""

import math
import warnings
from typing import Self

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from .._core.compute import threaded
from .._core.files.source import BandNames
from .._core.files.tables import TextTable
from .._core.images import ChannelAxis, Collection, Stack, image_name
from .._core.pictures import collect, first_band_names, load, load_one, with_bands
from .._core.saving import Saved
from .._core.tiles import tiles
from .._core.types import Image, Images
from .responses import CELL
from .settings import FIT_PIXELS
from .surface import HALO, TILE, SurfaceModel, fit_surface

SMALLEST = 32  # pixels on a side


class DefectDetector(OutlierMixin, Saved):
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

    surface_: SurfaceModel
    band_names_: BandNames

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
        self.surface_ = fit_surface(pieces)
        self.offset_ = math.log(-math.log1p(-self.false_alarm_rate))
        return self

    def score_samples(self, X: Images) -> np.ndarray:
        """For each image, the log of how many spots like its worst a good image of its size would have."""
        check_is_fitted(self)
        images = collect(X, self.channel_axis)

        def score(place: int) -> float:
            name = image_name(images, place)
            return np.nanmin(
                self.surface_.cell_scores(
                    checked(self, load_one(images, place, self.channel_axis), name), name
                )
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
        check_is_fitted(self)
        return self.surface_.heat_map(checked(self, load(image, self.channel_axis), "the image"))

    def find_defects(self, image: Image) -> pd.DataFrame:
        """A box for each defect, worst first, with a ``score`` as in `score_samples`. Empty if it is good."""
        check_is_fitted(self)
        picture, settings = checked(self, load(image, self.channel_axis), "the image"), self.surface_.settings
        scores = self.surface_.cell_scores(picture, "the image")
        # Fainter parts join up a defect, though they would raise no alarm by themselves.
        excess = self.offset_ + settings.box_fringe - scores
        labels = ndimage.label(excess > 0, np.ones((3, 3)))[0]
        rows = []
        for label, around in enumerate(ndimage.find_objects(labels), 1):
            own = np.where(labels[around] == label, excess[around], 0)
            if (peak := float(own.max())) > settings.box_fringe:
                cells = np.argwhere(own >= settings.box_core * peak) + np.array(
                    [side.start for side in around]
                )
                top, left = CELL * cells.min(axis=0)
                bottom, right = np.minimum(CELL * (cells.max(axis=0) + 1), picture.shape)
                rows.append(
                    (top, left, bottom - top, right - left, self.offset_ + settings.box_fringe - peak)
                )
        table = TextTable(rows, columns=["top", "left", "height", "width", "score"])
        return table.sort_values("score", ignore_index=True)

    def _good_pieces(self, images: Collection) -> list[Stack]:
        """Copies of tiles from all over the collection, in its order."""
        first, rng = load_one(images, 0, self.channel_axis), np.random.default_rng(0)
        self.holds_, self.band_names_ = first.holds, first.band_names
        found, held = {}, 0
        for place in rng.permutation(len(images)).tolist():
            picture = load_one(images, place, self.channel_axis)
            self.band_names_ = self.band_names_ if any(self.band_names_) else first_band_names([picture])
            picture, work = (
                checked(self, picture, image_name(images, place)),
                tiles(picture.shape, (TILE, TILE), HALO),
            )
            for k in rng.permutation(len(work))[: math.ceil(FIT_PIXELS / TILE**2 / len(images))]:
                if (piece := picture.window(work[k].with_halo)).valid().mean() > 0.1:
                    found[place, k], held = piece.middle(2 * TILE), held + math.prod(piece.shape)
            if held >= FIT_PIXELS:
                break
        if not found:
            raise ValueError("the good images have too few valid pixels")
        return [found[key] for key in sorted(found)]


def checked(detector: DefectDetector, picture: Stack, name: str) -> Stack:
    """Refuse an image that cannot be inspected, and put its bands in order."""
    if min(picture.shape) < SMALLEST:
        raise ValueError(f"{name} is smaller than {SMALLEST}×{SMALLEST} pixels")
    return with_bands(picture, detector.holds_, detector.band_names_, name)
