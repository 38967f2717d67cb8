"""The one reader of label images and marks: arrays of numbers or names, GIS rasters, and paintings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from scipy import ndimage

from . import painting
from .arguments import is_path
from .files.pillow import indexed
from .files.reading import check_size, open_image
from .files.source import Source
from .painting import CLEAR
from .types import Image

_SAME_GRID = 0.01  # pixels by which two grids may differ anywhere, since coordinates are rounded as text


class Labels(NamedTuple):
    """Some pixels of an image, each with a label."""

    names: np.ndarray  # in order: whole numbers above 0, or text
    places: np.ndarray  # for each pixel, the place of its label counted from 1, or 0
    colours: np.ndarray | None = None  # uint8 (labels, 3), if they were painted

    def only(self, kept: np.ndarray) -> "Labels":
        """Without the other pixels, or any label that is then unused."""
        return self.moved(np.where(kept, self.places, 0))

    def moved(self, places: np.ndarray) -> "Labels":
        used, places = _distinct(places)
        colours = None if self.colours is None else self.colours[used - 1]
        return Labels(self.names[used - 1], places, colours)

    def numbers(self) -> np.ndarray:
        """Each pixel's label or, if those are text, its place."""
        return np.append(0, self.names)[self.places] if self.names.dtype.kind in "iu" else self.places


def read_labels(labels: Image, image: Image, shape: tuple[int, ...], what: str) -> Labels:
    """Labels on the grid of an image of this shape. ``what`` names the argument, for messages."""
    name = f"{what} {labels}" if is_path(labels) else what
    try:
        if is_path(labels):
            with open_image(labels) as source:
                check_size(source)
                found, place = _from_file(source, name), source.header().place
            found = _aligned(found, place, image, name) if place and is_path(image) else found
        else:
            found = (
                _from_pillow(labels, name)
                if isinstance(labels, PIL.Image.Image)
                else _from_array(labels, name)
            )
    except painting.UnclearPaint:
        raise ValueError(
            f"{name} has soft edges or JPEG noise that hide which class some pixels are. "
            "Paint with a hard brush in distinct colours, and save as PNG. If every value is a label, "
            "pass texlib.read_image(path)"
        ) from None
    if found.places.shape != shape:
        raise ValueError(f"{name} must have the image's shape {shape}, not {found.places.shape}")
    return found


def with_shared_names(several: Sequence[Labels]) -> list[Labels]:
    """Marks on several images, all with the same ``names``. Painted ones agree by colour."""
    names = np.concatenate([each.names for each in several])
    painted = [each.colours for each in several if each.colours is not None]
    colours = np.concatenate(painted) if painted else None
    if painted and any(len(each.names) for each in several if each.colours is None):
        raise ValueError("some marks are colours and others are numbers; save them all in one way")
    if colours is not None:
        codes = _packed(colours)
        if not len(set(zip(names, codes, strict=True))) == len(set(names)) == len(set(codes)):
            names = names if len(painted) == 1 else 1 + np.unique(codes, return_inverse=True)[1]
    shared, first, inverse = np.unique(names, return_index=True, return_inverse=True)
    own = np.split(
        (inverse + 1).astype(_type_for(len(shared))), np.cumsum([len(each.names) for each in several])
    )
    return [
        Labels(shared, np.insert(new, 0, 0)[each.places], None if colours is None else colours[first])
        for each, new in zip(several, own, strict=False)
    ]


def _type_for(count: int) -> np.dtype:
    return np.min_scalar_type(-count - 1)


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values other than 0 in order, and each pixel's place among them from 1."""
    flat = values.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)  # runs are far fewer than pixels
    names, places = np.unique(np.append(flat[starts], np.zeros(1, flat.dtype)), return_inverse=True)
    lengths = np.diff(starts, append=flat.size)
    return names[1:], places[:-1].astype(_type_for(len(names))).repeat(lengths).reshape(values.shape)


def _from_array(labels: Any, name: str) -> Labels:
    array = np.asanyarray(labels.compute() if hasattr(labels, "compute") else labels)
    if array.ndim == 3 and array.shape[-1] in (3, 4) and array.dtype.kind in "uif":
        alpha = np.where(
            np.ma.getmaskarray(array).any(axis=-1), 0, array[..., 3] if array.shape[-1] == 4 else 1
        )
        return _from_picture(np.asarray(array[..., :3]), alpha, name)
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must have one image's shape, not {array.shape}")
    if array.dtype.kind == "U":  # as `predict_map` gives
        return Labels(*_distinct(np.ma.filled(array, "")))
    array = np.ma.filled(array, 0)
    array = np.where(np.isnan(array), 0, array) if array.dtype.kind == "f" else array
    if array.dtype.kind not in "buif" or (array.dtype.kind == "f" and (np.floor(array) != array).any()):
        raise TypeError(f"{name} must hold whole numbers, not {array.dtype}")
    if array.min() < 0:
        raise ValueError(f"{name} must be 0 (unmarked) or above, not {array.min()}")
    names, places = _distinct(array)
    if len(names) and names[-1].item() >= 2**63:
        raise ValueError(f"{name} must be below 2**63, not {names[-1]}; number them again from 1")
    return Labels(names.astype(np.int64), places)


def _from_pillow(image: PIL.Image.Image, name: str) -> Labels:
    if image.mode[0] in "1IF":
        return _from_array(image, name)
    rgba = np.asarray(image.convert("RGBA"))
    palette = indexed(image) if image.mode == "P" else None
    return _from_picture(rgba[..., :3], rgba[..., 3], name, palette, image.format == "JPEG")


def _from_file(source: Source, name: str) -> Labels:
    if not source.is_picture:
        raise ValueError(
            f"{name} has {len(source.bands)} bands; pass one, as texlib.read_image(path, band=0)"
        )
    numbers, palette = source.read_numbers()
    alphas = [k for k, info in enumerate(source.bands) if info.role == "alpha"]
    is_single = len(source.bands) == 1 and source.indexed is None
    if source.classes or (is_single and not source.is_lossy and _is_data(source, numbers)):
        return _from_raster(numbers, palette, source.classes, name)
    if palette is None:
        rgb = (replace(source, white=None) if len(source.bands) < 3 else source).read(color=True)
    else:
        rgb = np.ma.array(palette[np.asarray(numbers)], mask=np.ma.getmaskarray(source.read(color=True)))
    alpha = np.where(np.ma.getmaskarray(rgb)[..., 0], 0, np.asarray(source.read(alphas[0])) if alphas else 1)
    numbered = None if palette is None else (np.asarray(numbers), palette)
    return _from_picture(np.asarray(rgb), alpha, name, numbered, source.is_lossy)


def _is_data(source: Source, numbers: np.ndarray) -> bool:
    """Whether a program wrote these numbers. Paint has 8 or 16 bits, and neither a place nor no-data."""
    return numbers.dtype.char not in "BH" or np.ma.isMaskedArray(numbers) or bool(source.header().place)


def _from_raster(
    numbers: np.ndarray, palette: np.ndarray | None, classes: dict[int, str], name: str
) -> Labels:
    """In a class map, 0 is a class like any other, and classes that have names go by those."""
    is_named = any(str(value) != text for value, text in classes.items())
    found = _from_array(numbers.astype(np.int64) + 1 if classes else numbers, name)
    values = found.names - bool(classes)
    names = np.array([classes.get(value, str(value)) for value in values.tolist()]) if is_named else values
    return Labels(
        names, found.places, None if palette is None else _eight_bits(palette)[values].astype(np.uint8)
    )


def _eight_bits(colours: np.ndarray) -> np.ndarray:
    """float32 from 0 to 255."""
    top = 1 if colours.dtype.kind == "f" and colours.max(initial=0) <= 1 else 255
    return colours.astype(np.float32) * np.float32(255 / (65535 if colours.dtype == np.uint16 else top))


def _packed(colours: np.ndarray) -> np.ndarray:
    """One number for each colour, which puts red before green and blue."""
    red, green, blue = np.moveaxis(np.rint(colours).astype(np.int32), -1, 0)
    return red | green << 8 | blue << 16


def _from_picture(
    rgb: np.ndarray,
    alpha: np.ndarray,
    name: str,
    indexed: tuple[np.ndarray, np.ndarray] | None = None,
    is_lossy: bool = False,
) -> Labels:
    """Grey values and a palette's numbers stay the labels. Colours are numbered from 1."""
    is_grey = indexed is None and bool((rgb == rgb[..., :1]).all())
    if is_grey and rgb.dtype.char not in "BH":
        return _from_array(np.where(alpha > 0, rgb[..., 0], 0), name)
    codes = indexed[0] if indexed else rgb[..., 0] if is_grey else _packed(_eight_bits(rgb))
    codes, is_there = painting.opaque(codes, alpha)
    values, places = _distinct(np.where(is_there, codes.astype(np.int32) + 1, 0))
    values, places = values - 1, places.astype(np.int32) - 1
    if indexed or is_grey:
        colours = _eight_bits(
            indexed[1][values] if indexed else values.astype(rgb.dtype)[:, None].repeat(3, 1)
        )
    else:
        colours = (values[:, None] >> np.array([0, 8, 16]) & 255).astype(np.float32)

    if is_grey:
        ground = _grey_ground(places, values, colours, name)
    else:
        ground = _colour_ground(places, values, colours, None if indexed is None else indexed[1][0])
    if is_lossy or painting.is_soft(places, colours):
        places = painting.hardened(places, colours, ground, is_lossy)
    found = Labels(
        values.astype(np.int64), places + 1, None if is_grey else np.rint(colours).astype(np.uint8)
    )
    found = found.only(places != ground)
    if is_grey and 0 in found.names:  # black paint takes the number after white, and so comes last
        names = np.append(found.names[1:], np.iinfo(rgb.dtype).max + 1)
        return Labels(names, np.r_[0, len(names), 1 : len(names)].astype(found.places.dtype)[found.places])
    is_numbered = is_grey or (indexed is not None and 0 not in found.names)
    return found if is_numbered else found._replace(names=np.arange(1, len(found.names) + 1))


def _place_of(wanted: np.ndarray) -> int:
    return int(wanted.argmax()) if wanted.any() else CLEAR


def _grey_ground(places: np.ndarray, values: np.ndarray, colours: np.ndarray, name: str) -> int:
    """0, unless the canvas is clear or white. A picture of black and one other value is a plain mask."""
    canvas, surrounds = painting.commonest(places)
    if canvas == CLEAR:
        return CLEAR
    is_mask, is_counted = len(values) == 1 + (values[0] == 0), values[canvas] <= len(values)
    if not surrounds or is_mask or (is_counted and colours[canvas, 0] < 255):
        return _place_of(values == 0)
    if not painting.is_black_or_white(colours[canvas]):
        raise ValueError(
            f"{name} is mostly {values[canvas]}, which could be a label or the ground. "
            "Make the ground black, white or clear. If every value is a label, pass texlib.read_image(path)"
        )
    return canvas if colours[canvas, 0] > 127 else _place_of(values == 0)


def _colour_ground(
    places: np.ndarray, values: np.ndarray, colours: np.ndarray, zero: np.ndarray | None
) -> int:
    """The canvas, or else what is left of a black or white one. ``zero`` is a palette's first colour."""
    canvas, surrounds = painting.commonest(places)
    if canvas == CLEAR:
        return CLEAR
    is_plain = painting.is_black_or_white(colours)
    counts_from_black = zero is not None and not zero.any()  # as in the palettes of annotation tools
    if counts_from_black and values[0] == 0 and is_plain.all():
        return 0
    if is_plain[canvas] or (surrounds and not counts_from_black):
        return canvas
    if zero is not None:
        return _place_of(values == 0)
    sizes = np.bincount(places[places != CLEAR], minlength=len(values)) * is_plain
    return _place_of(is_plain & (sizes == sizes.max()))


def _aligned(labels: Labels, own: dict[str, Any], image: Image, name: str) -> Labels:
    """On the image's grid, if both files say where they lie."""
    with open_image(image, page=0) as source:  # type: ignore[arg-type]
        wanted, shape = source.header().place, source.shape
    cure = f"Resample it onto the grid of {image} in a GIS, or with gdalwarp"
    if "crs" in own and "crs" in wanted and own["crs"] != wanted["crs"]:
        raise ValueError(f"{name} is in the coordinate system {own['crs']}, and not {wanted['crs']}. {cure}")
    if not ("transform" in own and "transform" in wanted):
        points = [[(p.row, p.col, p.x, p.y) for p in each.get("gcps", [])] for each in (own, wanted)]
        if all(each.keys() & {"transform", "gcps"} for each in (own, wanted)) and points[0] != points[1]:
            raise ValueError(f"{name} has other control points than the image. {cure}")
        return labels
    a, b, left, d, e, top = (~own["transform"] * wanted["transform"])[:6]
    matrix = np.array([[e, d], [b, a]])  # from the image's rows and columns to those of the labels
    if (
        labels.places.shape == shape
        and (np.abs(matrix - np.eye(2)) @ shape + np.abs([top, left])).max() < _SAME_GRID
    ):
        return labels
    centre = matrix @ (0.5, 0.5) + (top - 0.5, left - 0.5)
    moved = labels.moved(
        ndimage.affine_transform(labels.places, matrix, centre, shape, order=0, mode="grid-constant")
    )
    if lost := sorted({*labels.names.tolist()} - {*moved.names.tolist()}):
        raise ValueError(
            f"{name} is on another grid, and no pixel of the image has its label {lost[0]!r}. {cure}"
        )
    return moved
