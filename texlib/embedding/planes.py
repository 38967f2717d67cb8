"""Grey, colour and multispectral images as one kind of thing: a main plane, and two that add to it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .._core.images import Stack
from .._core.ranges import OUTLYING, robust_range, sample_grid
from .._core.types import Window
from ..learning.whitening import discriminant_axes
from .gaps import grey_plane
from .patterns import chromaticity

_SAMPLE = 1 << 16  # pixels that are enough to find each band's range


class BandMix(NamedTuple):
    """How an image's bands become planes. Values are first put on the scale of the training images."""

    kind: str  # as in `Stack`
    low: np.ndarray  # (bands,)
    span: np.ndarray  # (bands,)
    axes: np.ndarray  # (bands, 3): the principal components of "bands"
    black_level: float = 1 / 255  # of the span: added to RGB, so that the noise of black has no strong hue
    dither: float = 0  # uniform noise of up to this much is added to the pixels

    @property
    def holds(self) -> str:
        return f"{len(self.low)} bands" if self.kind == "bands" else "grey or colour"

    def planes(self, picture: Stack, window: Window = np.s_[:, :]) -> tuple[np.ndarray, np.ndarray | None]:
        """The main plane as float64, and the colours or scaled bands. Missing pixels are NaN."""
        part = picture.window(window)
        noise = self.dither and self.dither * _white_noise(picture.shape, window)
        if self.kind == "bands":
            values = ((np.moveaxis(part.pixels, 0, -1).astype(np.float32) - self.low) / self.span).astype(
                np.float32
            )
            values[~((np.abs(values) < OUTLYING).all(axis=-1) & part.valid())] = np.nan
            if self.dither:
                values += np.atleast_3d(noise) / self.span
            return (values @ self.axes[:, 0]).astype(np.float64), np.moveaxis(values, -1, 0)
        main = grey_plane(part)
        main += noise - self.low[0]
        main /= self.span[0]
        if "grey" in (self.kind, part.kind):
            return main, None
        return main, part.pixels if part.missing is None else np.where(
            part.missing, np.float32(np.nan), part.pixels
        )

    def chroma(self, channels: np.ndarray) -> np.ndarray:
        """Two planes: red-green and yellow-blue chromaticity, or the second and third components."""
        if self.kind == "bands":
            return np.tensordot(self.axes[:, 1:].T, channels, 1)
        return chromaticity(
            np.ascontiguousarray(channels, np.float32), float(3 * self.black_level * self.span[0])
        )


def _white_noise(shape: tuple[int, int], window: Window) -> np.ndarray:
    """From -1 to 1, and the same whichever window a pixel is seen in."""
    rows, columns = (np.arange(side)[part] for side, part in zip(shape, window, strict=True))
    return _noise_tile().take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")


@cache
def _noise_tile() -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (509, 509))


def fit_band_mix(pictures: Sequence[Stack]) -> BandMix:
    """From some images on one grey scale. If any has colour, all are taken in colour."""
    each = max(_SAMPLE // len(pictures), 64)
    samples = [picture.window(np.ix_(*sample_grid(picture.shape, each))) for picture in pictures]
    if pictures[0].kind != "bands":
        low, high = robust_range(np.concatenate([sample.grey().floats() for sample in samples], axis=None))
        kind = "colour" if any(picture.kind == "colour" for picture in pictures) else "grey"
        return BandMix(kind, np.array([low]), np.array([high - low or 1]), np.empty((1, 0)))
    values = np.hstack([sample.floats().reshape(len(sample.pixels), -1) for sample in samples]).T
    lows, highs = np.transpose([robust_range(band) for band in values.T])
    spans = np.where(highs > lows, highs - lows, np.inf)  # a constant band says nothing
    scaled = np.clip((values[np.isfinite(values).all(axis=1)] - lows) / spans, 0, 1)
    axes = discriminant_axes(scaled - scaled.mean(axis=0), np.eye(len(lows)), 3)
    axes *= np.where(axes.sum(axis=0) < 0, -1, 1)  # so that the sign does not depend on the solver
    return BandMix("bands", lows, spans, np.pad(axes, [(0, 0), (0, 3 - axes.shape[1])]))
