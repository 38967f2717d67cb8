"""A table with a row for each labelled region."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
from scipy import ndimage

from .._core.arguments import feature_synonyms, is_path
from .._core.colour import also_masked
from .._core.compute import BLOCK, spans
from .._core.files.reading import check_size, open_image
from .._core.files.tables import TextTable
from .._core.images import ChannelAxis, Collection, Stack, as_stack, has_bands
from .._core.label_images import read_labels
from .._core.types import Image, Window
from ..descriptors.base import run
from ..descriptors.haralick import of_boxes
from ..descriptors.levels import range_of_regions, require_overlap
from ..features.lookup import Options, checked, descriptor_for, has_levels, kind_of, learnt
from ..histograms.features import Feature

_ROUNDING = 8  # boxes grow to a multiple of this, so that many regions share a shape and a call
_SPECK = 3  # pixels: a region with no square of this side has no pattern
_FIT_PIXELS = 1 << 24  # of boxes that are held to fit a histogram's cuts


@feature_synonyms
def describe_regions(
    image: Image,
    labels: Image,
    feature: Feature = "glcm",
    *,
    channel_axis: ChannelAxis = "auto",
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Describe each labelled region from all of its own pixels, and none of its neighbours'.

    Parameters
    ----------
    image : array of shape (height, width), colour image or path
        Colour is turned into grey, unless it is given as bands. A file of measurements gives all its bands.
    labels : array of shape (height, width), colour image or path
        Each region has its own number (0 is background) or colour. It need not be in one piece.
    feature : as in `describe`
        ``"haralick"`` has thirteen features, and ``"glcm"`` the first five. A histogram is given as shares.
    channel_axis : as in `measure`
    **options : as in `describe`

    Returns
    -------
    DataFrame
        Indexed by ``label`` or, with bands, by ``label`` and ``band``. A region too small for a feature has
        NaN. All rows of a band share one set of cuts, or one grey range. That is the labelled pixels' own (or
        0 to 256 for uint8). It is in ``attrs["range"]``, and `write_csv` saves it as two more columns.

    Examples
    --------
    >>> image = np.array([[0, 9, 0, 5, 5], [9, 0, 9, 5, 5]])
    >>> labels = np.array([[4, 4, 4, 7, 7], [4, 4, 0, 7, 7]])
    >>> describe_regions(image, labels, levels=10, range=(0, 10), offsets=[(0, 1)]).contrast.to_dict()
    {4: 81.0, 7: 0.0}
    """
    stack, band_names = _bands(image, channel_axis)
    names, places, _ = read_labels(labels, image, stack.pixels.shape[1:], "labels")
    places = places.astype(np.int32)
    given = checked(feature, {**options})
    boxes, tables, ranges = ndimage.find_objects(places), [], []
    for band in map(stack.part, spans(len(stack.pixels), 1)):
        fitted = learnt(feature, given, partial(_examples, band, places, boxes))
        if "range" in given:
            require_overlap(
                band._replace(missing=also_masked(band.missing, places[None] == 0)), given["range"]
            )
        elif has_levels(feature):
            fitted["range"] = range_of_regions(band, places)
        ranges.append(fitted.get("range"))
        tables.append(_rows(band, places, boxes, feature, fitted))
    index = pd.Index(names, name="label")
    table = TextTable(tables[0].set_axis(index) if band_names is None else _joined(tables, index, band_names))
    if ranges[0] is not None:
        table.attrs["range"] = ranges[0] if band_names is None else dict(zip(band_names, ranges, strict=True))
    return table


def _bands(image: Image, channel_axis: ChannelAxis) -> tuple[Stack, list[str] | list[int] | None]:
    are_bands = has_bands(channel_axis)
    if is_path(image):
        with open_image(image, pages_as_bands=are_bands) as source:
            check_size(source)
            if are_bands or not source.is_picture:
                return as_stack(source.read("all"), channel_axis=-1), source.band_titles()
    stack = as_stack(image, one=True, channel_axis=channel_axis)
    return stack, list(range(len(stack.pixels))) if are_bands else None


def _joined(tables: list[pd.DataFrame], labels: pd.Index, bands: list[str] | list[int]) -> pd.DataFrame:
    by_label = pd.concat(tables).sort_index(kind="stable")
    return by_label.set_axis(pd.MultiIndex.from_product([labels, bands], names=["label", "band"]))


def _rows(
    band: Stack, places: np.ndarray, boxes: list[Window], feature: Feature, fitted: dict
) -> pd.DataFrame:
    descriptor, kind = descriptor_for(feature, fitted, all_bins=False), kind_of(feature)
    if kind in ("glcm", "haralick"):
        corners = np.array([(r.start, c.start, r.stop, c.stop) for r, c in boxes], np.int64).reshape(-1, 4)
        rows = of_boxes(band.floats(0), places, corners, **fitted)
        return pd.DataFrame(rows, columns=list(descriptor_for("haralick", fitted).names))[
            list(descriptor.names)
        ]
    rows = np.full((len(boxes), len(descriptor.names)), np.nan)
    # The spectrum's segments are laid out from the box, so it must not grow.
    for which, crops in _crops(band, places, boxes, 1 if kind == "psd" else _ROUNDING):
        shape = crops.shape[1], crops.shape[2]
        if np.all(np.greater_equal(shape, descriptor.smallest)):
            rows[which] = run(descriptor, as_stack(crops, channel_axis=None), shape, shape, 0)[:, 0, 0]
    return pd.DataFrame(rows, columns=list(descriptor.names))


def _examples(band: Stack, places: np.ndarray, boxes: list[Window]) -> Collection:
    """Enough regions to fit cuts or a projection on. Specks are used only if there is nothing else."""
    every = 1 + sum(places[box].size for box in boxes) // _FIT_PIXELS
    found = [crop for _, crops in _crops(band, places, boxes, _ROUNDING, every) for crop in crops]
    is_usable = [ndimage.minimum_filter(~crop.mask, _SPECK, mode="constant").any() for crop in found]
    return list(itertools.compress(found, is_usable)) or found or [np.zeros((_ROUNDING, _ROUNDING))]


def _crops(
    band: Stack, places: np.ndarray, boxes: list[Window], rounding: int, every: int = 1
) -> Iterator[tuple[list[int], np.ma.MaskedArray]]:
    """Some regions, and a stack of their boxes in which all other pixels are masked."""
    shapes = [tuple(-(-side // rounding) * rounding for side in places[box].shape) for box in boxes]
    order = sorted(range(0, len(boxes), every), key=shapes.__getitem__)
    for shape, alike in itertools.groupby(order, shapes.__getitem__):
        group = list(alike)
        for which in (group[part] for part in spans(len(group), 8 * BLOCK // (shape[0] * shape[1]))):
            pixels, mask = (
                np.zeros((len(which), *shape), band.pixels.dtype),
                np.ones((len(which), *shape), bool),
            )
            for k, region in enumerate(which):
                box, (height, width) = boxes[region], places[boxes[region]].shape
                pixels[k, :height, :width], mask[k, :height, :width] = (
                    band.pixels[0][box],
                    places[box] != region + 1,
                )
                if band.missing is not None:
                    mask[k, :height, :width] |= band.missing[0][box]
            yield which, np.ma.MaskedArray(pixels, mask)
