"""One image with its colour or its bands, as the jobs take it."""

from collections.abc import Iterable, Sequence

import numpy as np

from .arguments import is_path
from .files.reading import check_size, open_image
from .files.source import Band, BandNames, Source, is_several
from .images import (
    ChannelAxis,
    Collection,
    Stack,
    as_bands,
    as_collection,
    as_image,
    band_order,
    has_bands,
    images_with_bands,
)
from .ranges import plausible_values
from .types import Image, Images


def load(image: Image, channel_axis: ChannelAxis = "auto") -> Stack:
    """A file says what its bands are. An array is grey or colour, unless it has a ``channel_axis``."""
    if is_path(image):
        with open_image(image, pages_as_bands=has_bands(channel_axis)) as source:
            check_size(source)
            band = bands_to_read(source, None, channel_axis)
            picture = as_picture(source.read(band, color=band is None), is_several(band))
            return picture._replace(band_names=source.band_names()) if picture.kind == "bands" else picture
    if has_bands(channel_axis):
        return as_picture(np.moveaxis(as_bands(image, channel_axis)[0], 0, -1), are_bands=True)
    return as_picture(as_image(image))


def collect(images: Images, channel_axis: ChannelAxis) -> Collection:
    """An estimator's images, for `load_one`. Any arrays of bands have those last."""
    if not has_bands(channel_axis):
        return as_collection(images, channel_axis)
    collection, axis = images_with_bands(images, channel_axis)
    return [image if is_path(image) else np.moveaxis(as_bands(image, axis)[0], 0, -1) for image in collection]


def load_one(images: Collection, place: int, channel_axis: ChannelAxis) -> Stack:
    return load(images[place], -1 if has_bands(channel_axis) else "auto")


def bands_to_read(source: Source, band: Band, channel_axis: ChannelAxis) -> Band:
    return "all" if band is None and (has_bands(channel_axis) or not source.is_picture) else band


def as_picture(pixels: np.ndarray, are_bands: bool = False, like: Stack | None = None) -> Stack:
    """A view of (height, width), or that with a last axis. A part of a larger image is ``like`` the whole."""
    values = np.atleast_3d(np.asarray(pixels))
    missing = np.atleast_3d(np.ma.getmaskarray(pixels)).any(axis=-1) if np.ma.isMaskedArray(pixels) else None
    unseen = [] if values.dtype.kind != "f" else [~np.isfinite(values).all(axis=-1)]
    if values.shape[-1] == 4 and not are_bands:
        values, unseen = values[..., :3], [*unseen, values[..., 3] == 0]
    for each in filter(np.any, unseen):
        missing = each if missing is None else missing | each
    is_single = values.shape[-1] == 1 or (not are_bands and like is None and _is_grey(values))
    kind = like.kind if like else "grey" if is_single else "bands" if are_bands else "colour"
    planes = np.moveaxis(values, -1, 0)[: 1 if kind == "grey" else None]
    picture = Stack(planes, None if missing is None else np.broadcast_to(missing, planes.shape), kind=kind)
    if like or kind == "bands" or planes.dtype == np.uint8:
        return picture._replace(bounds=like.bounds if like else None)
    return picture._replace(bounds=plausible_values(picture.grey()))


def _is_grey(rgb: np.ndarray) -> bool:
    return all(np.array_equal(part[..., 0], part[..., k]) for part in (rgb[::16, ::16], rgb) for k in (1, 2))


def with_bands(picture: Stack, holds: str, names: BandNames, name: str) -> Stack:
    """With its bands in the order of the other images'. Grey and colour may stand in for each other."""
    if picture.holds != holds:
        raise ValueError(f"{name} is {picture.holds}, but the other images are {holds}")
    return picture._replace(
        pixels=picture.pixels[band_order(picture.band_names, names, name)], band_names=names
    )


def first_band_names(pictures: Iterable[Stack]) -> BandNames:
    return next((picture.band_names for picture in pictures if any(picture.band_names)), ())


def alike(pictures: Sequence[Stack], names: Sequence[str]) -> list[Stack]:
    """All `with_bands` of the first that names them."""
    holds, bands = pictures[0].holds, first_band_names(pictures)
    return [with_bands(picture, holds, bands, name) for picture, name in zip(pictures, names, strict=True)]
