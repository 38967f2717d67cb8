"""Grey, colour and multispectral images as one kind of thing: a main plane, and two that add to it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .._core.arguments import is_path
from .._core.colour import to_grey
from .._core.files.reading import check_size, open_image
from .._core.files.source import Band, BandNames, Source, is_several
from .._core.images import (
    ChannelAxis,
    Collection,
    as_bands,
    as_collection,
    as_image,
    as_stack,
    band_order,
    images_with_bands,
)
from .._core.ranges import robust_range, sample_grid, sample_pixels
from .._core.scale import GreyScale, scales_of
from .._core.types import Image, Images, Window
from .gaps import STRAY, mend_gaps, plausible_values
from .whitening import discriminant_axes

_SAMPLE = 1 << 16  # pixels that are enough to find each band's range
_DARKEST = 1 / 255  # of the range: added to RGB, so that the noise of black has no strong hue


class Bands(NamedTuple):
    """How an image's bands become planes. Values are first put on the scale of the training images."""

    kind: str  # "grey", "colour" or "bands"
    low: np.ndarray  # (bands,)
    span: np.ndarray  # (bands,)
    axes: np.ndarray  # (bands, 3): the principal components of "bands"

    def planes(self, picture: "Picture", window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        """The main plane as float64 with NaN for missing pixels, and the other planes' float32 source."""
        pixels = picture.pixels[window]
        if self.kind == "bands":
            values = ((np.ma.filled(pixels.astype(np.float32), np.nan) - self.low) / self.span).astype(
                np.float32
            )
            values[~(np.abs(values) < STRAY).all(axis=-1)] = np.nan
            if picture.dither:
                values += picture.noise(window)[..., None] / self.span
            main = (values @ self.axes[:, 0]).astype(np.float64)
            return main, values
        stack = as_stack(pixels, one=True)
        main = stack.floats(0)
        if picture.bounds or stack.missing is not None:
            mend_gaps(main, *picture.bounds or (-np.inf, np.inf))
        main -= self.low[0]
        if picture.dither:
            main += picture.noise(window)
        main /= self.span[0]
        if self.kind == "grey" or pixels.ndim == 2:
            return main, None
        rgb = np.asarray(pixels[..., :3])
        return main, rgb if stack.missing is None else np.where(
            stack.missing[0, ..., None], np.float32(np.nan), rgb
        )

    @property
    def holds(self) -> str:
        return f"{len(self.low)} bands" if self.kind == "bands" else "grey or colour"

    def secondary(self, source: np.ndarray) -> np.ndarray:
        """Two planes: red-green and yellow-blue chromaticity, or the second and third components."""
        if self.kind == "bands":
            return np.moveaxis(source @ self.axes[:, 1:], -1, 0)
        red, green, blue = np.moveaxis(source, -1, 0).astype(np.float32, order="C")
        total = np.abs(red) + np.abs(green) + np.abs(blue) + np.float32(3 * _DARKEST * self.span[0])
        return np.stack([(red - green) / total, ((red + green) / 2 - blue) / total])


class Picture(NamedTuple):
    """One image, as it was given."""

    pixels: np.ndarray  # (height, width), or with a last axis
    kind: str
    bounds: tuple[float, float] | None  # beyond these, a grey value is a stray
    scale: GreyScale
    dither: float = 0  # noise of up to this much is added when it is measured
    band_names: BandNames = ()

    def noise(self, window: Window) -> np.ndarray:
        """The dither of a window, which is the same whichever window a pixel is seen in."""
        rows, columns = (np.arange(side)[part] for side, part in zip(self.pixels.shape, window, strict=False))
        return self.dither * _white_noise().take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")

    def missing(self, window: Window = np.s_[:, :]) -> np.ndarray:
        """For each pixel of a window: masked, transparent, NaN or infinite in any band."""
        pixels = self.pixels[window]
        values, missing = np.atleast_3d(np.asarray(pixels)), np.zeros(pixels.shape[:2], bool)
        if np.ma.is_masked(pixels):
            missing |= np.atleast_3d(np.ma.getmaskarray(pixels)).any(axis=-1)
        if values.dtype.kind == "f":
            missing |= ~np.isfinite(values).all(axis=-1)
        if self.kind == "colour" and values.shape[-1] == 4:
            missing |= values[..., 3] == 0
        return missing

    def like(self, pixels: np.ndarray) -> "Picture":
        """Another part of the same file."""
        return self._replace(pixels=pixels[..., 0] if pixels.ndim > self.pixels.ndim else pixels)

    def middle(self, side: int) -> "Picture":
        """A copy of the central square, or of as much of it as there is."""
        top, left = (max(length - side, 0) // 2 for length in self.pixels.shape[:2])
        return self._replace(pixels=self.pixels[top : top + side, left : left + side].copy())

    @property
    def holds(self) -> str:
        return f"{self.pixels.shape[-1]} bands" if self.kind == "bands" else "grey or colour"


@cache
def _white_noise() -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (509, 509))


def load(image: Image, channel_axis: ChannelAxis = "auto") -> Picture:
    """A file says what its bands are. An array is grey or colour, unless it has a ``channel_axis``."""
    if is_path(image):
        with open_image(image, pages_as_bands=channel_axis not in ("auto", None)) as source:
            check_size(source)
            band = bands_to_read(source, None, channel_axis)
            picture = as_picture(source.read(band, color=band is None), is_several(band))
            return picture._replace(band_names=source.band_names()) if picture.kind == "bands" else picture
    if channel_axis is None or channel_axis == "auto":
        return as_picture(as_image(image), has_bands=False)
    return as_picture(np.moveaxis(as_bands(image, channel_axis)[0], 0, -1), has_bands=True)


def collect(images: Images, channel_axis: ChannelAxis) -> Collection:
    """An estimator's images, for `load_one`. Any arrays of bands have those last."""
    if channel_axis is None or channel_axis == "auto":
        return as_collection(images, channel_axis)
    collection, axis = images_with_bands(images, channel_axis)
    return [image if is_path(image) else np.moveaxis(as_bands(image, axis)[0], 0, -1) for image in collection]


def load_one(images: Collection, place: int, channel_axis: ChannelAxis) -> Picture:
    return load(images[place], "auto" if channel_axis in ("auto", None) else -1)


def bands_to_read(source: Source, band: Band, channel_axis: ChannelAxis) -> Band:
    has_bands = not source.is_picture or channel_axis not in ("auto", None)
    return "all" if band is None and has_bands else band


def as_picture(pixels: np.ndarray, has_bands: bool) -> Picture:
    if has_bands and pixels.shape[-1] > 1:
        return Picture(pixels, "bands", None, scales_of(as_stack(pixels[..., 0]))[0])
    if pixels.ndim == 3 and (has_bands or _is_grey(pixels)):
        pixels = pixels[..., 0] if pixels.shape[-1] < 4 else to_grey(pixels)
    # Luma is not needed to tell a scale or a stray, and any one channel is quicker.
    stack = as_stack(
        pixels if pixels.ndim == 2 else pixels[..., 1] if pixels.dtype == np.uint8 else to_grey(pixels)
    )
    return Picture(
        pixels, "grey" if pixels.ndim == 2 else "colour", plausible_values(stack), scales_of(stack)[0]
    )


def _is_grey(rgb: np.ndarray) -> bool:
    values = np.asarray(rgb)
    return all(
        np.array_equal(part[..., 0], part[..., k]) for part in (values[::16, ::16], values) for k in (1, 2)
    )


def fit_bands(pictures: Sequence[Picture]) -> Bands:
    """From some images on one grey scale. If any has colour, all are taken in colour."""
    each = max(_SAMPLE // len(pictures), 64)
    if pictures[0].kind != "bands":
        grey = np.concatenate(
            [sample_pixels(as_stack(_crossed(p.pixels, each), one=True), each)[0] for p in pictures]
        )
        low, high = robust_range(grey)
        kind = "colour" if any(picture.kind == "colour" for picture in pictures) else "grey"
        return Bands(kind, np.array([low]), np.array([high - low or 1]), np.empty((1, 0)))
    crossed = (np.ma.filled(_crossed(p.pixels, each).astype(float), np.nan) for p in pictures)
    values = np.concatenate([part.reshape(-1, part.shape[-1]) for part in crossed])
    lows, highs = np.transpose([robust_range(band) for band in values.T])
    spans = np.where(highs > lows, highs - lows, np.inf)  # a constant band says nothing
    scaled = np.clip((values[np.isfinite(values).all(axis=1)] - lows) / spans, 0, 1)
    axes = discriminant_axes(scaled - scaled.mean(axis=0), np.eye(len(lows)), 3)
    axes *= np.where(axes.sum(axis=0) < 0, -1, 1)  # so that the sign does not depend on the solver
    return Bands("bands", lows, spans, np.pad(axes, [(0, 0), (0, 3 - axes.shape[1])]))


def _crossed(pixels: np.ndarray, count: int) -> np.ndarray:
    return pixels[np.ix_(*sample_grid(pixels.shape[:2], count))]


def with_bands(picture: Picture, holds: str, names: BandNames, name: str) -> Picture:
    """With its bands in the order of the other images'. Grey and colour may stand in for each other."""
    if picture.holds != holds:
        raise ValueError(f"{name} is {picture.holds}, but the other images are {holds}")
    order = band_order(picture.band_names, names, name)
    if isinstance(order, slice):
        return picture
    return as_picture(picture.pixels[..., order], has_bands=True)._replace(band_names=names)


def first_band_names(pictures: Iterable[Picture]) -> BandNames:
    return next((picture.band_names for picture in pictures if any(picture.band_names)), ())
