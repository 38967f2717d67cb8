"""What gives each pixel its class: trees, windows, or trees for narrow classes and windows for others."""

from typing import NamedTuple

import numpy as np

from .._core.compute import one_blas_thread
from .._core.images import Stack
from .._core.tiles import Tile, stitched, tiles
from .._legacy.thin import overruled
from ..learning.discriminant import one_hot
from ..learning.forest import Forest
from ..learning.potts import best_of
from .constants import HALO, TILE
from .trees import TreeClassifier
from .windows import WindowClassifier


class Thin(NamedTuple):
    """Only in a model that was saved by texlib 0.2."""

    forest: Forest
    decides: np.ndarray


class PixelModel(NamedTuple):
    """``pinned`` holds the class of each pixel that has to keep one, and -1 elsewhere."""

    windows: WindowClassifier | None = None
    trees: TreeClassifier | None = None
    is_narrow: np.ndarray | None = None  # for each class, if there are both
    inverse_temperature: float = 1  # the power of the probabilities that calibrates them
    halo: int = HALO
    thin: Thin | None = None

    def tiles(self, shape: tuple[int, int]) -> list[Tile]:
        return tiles(shape, (TILE, TILE), self.halo)

    @one_blas_thread()
    def labels(self, picture: Stack, pinned: np.ndarray | None = None) -> np.ndarray:
        """The number of each pixel's class, or -1 where it is missing."""
        out = np.empty(picture.shape, np.int32)
        return stitched(lambda tile: self.tile_labels(picture, tile, pinned), self.tiles(picture.shape), out)

    @one_blas_thread()
    def probabilities(self, picture: Stack, pinned: np.ndarray | None, classes: int) -> np.ndarray:
        """Shape (height, width, classes). The likeliest class is the one in `labels`."""
        out = np.empty((*picture.shape, classes), np.float32)

        def calibrated(tile: Tile) -> np.ndarray:
            return tempered(
                np.moveaxis(self._probabilities(picture, tile, pinned), 0, -1), self.inverse_temperature
            )

        return stitched(calibrated, self.tiles(picture.shape), out)

    def tile_labels(self, picture: Stack, tile: Tile, pinned: np.ndarray | None) -> np.ndarray:
        if self.trees or not self.windows:
            return np.where(
                picture.window(tile.own).valid(),
                best_of(self._probabilities(picture, tile, pinned)),
                np.int32(-1),
            )
        labels = self.windows.labels(picture, tile, pinned)[0]
        return overruled(labels, self.thin, self.windows.features.mix, picture, tile) if self.thin else labels

    def _probabilities(self, picture: Stack, tile: Tile, pinned: np.ndarray | None) -> np.ndarray:
        opinions = [self.windows.probabilities(picture, tile, pinned)] if self.windows else []
        opinions += [self.trees.probabilities(picture, tile)] if self.trees else []
        shares = (
            opinions[0] if self.is_narrow is None else shared_out(opinions[0], opinions[1], self.is_narrow)
        )
        if self.thin:
            shares = (shares + one_hot(self.tile_labels(picture, tile, pinned), len(shares))) / 2
        if pinned is None:
            return shares
        return np.where(pinned[tile.own] >= 0, one_hot(pinned[tile.own], len(shares)), shares)


def tempered(shares: np.ndarray, power: float) -> np.ndarray:
    """Probabilities along the last axis, raised to a power and normalised again."""
    powers = shares ** np.float32(power)
    return powers / powers.sum(axis=-1, keepdims=True)


def shared_out(by_windows: np.ndarray, by_trees: np.ndarray, is_narrow: np.ndarray) -> np.ndarray:
    """The trees give the narrow classes their probabilities, and the windows divide what is left."""
    wide, shares = by_windows[~is_narrow] + np.float32(1e-9), by_trees.copy()
    shares[~is_narrow] = wide / wide.sum(axis=0) * by_trees[~is_narrow].sum(axis=0)
    return shares
