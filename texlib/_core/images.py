"""The one image type, and how whatever users pass becomes it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, SupportsIndex, TypeAlias, cast

import numpy as np
import PIL.Image

from .arguments import is_path, whole_number
from .colour import also_masked, to_grey
from .compute import BLOCK, spans, threaded
from .files.folders import find_images
from .files.reading import check_size, open_image, read_file
from .files.source import BandNames
from .types import Image, Images, Pair, Window

if TYPE_CHECKING:
    from dask.array import Array as LazyArray
    from typing_extensions import TypeIs

Collection: TypeAlias = np.ndarray | list[Image]  # a stack as it was given, or any images one by one

ChannelAxis: TypeAlias = int | Literal["auto"] | None

_NARROW = 16  # pixels; a side shorter than this is more likely a patch's than an image's
# Every other type is converted, without loss, to one of these, so each kernel has few versions.
_KERNEL_TYPES = {"b1": "u1", "u1": "u1", "i1": "i2", "u2": "u2", "i2": "i2", "f2": "f4", "f4": "f4"}


class Stack(NamedTuple):
    """Planes of one size with their mask: several grey images, or the colours or bands of one.

    Those of `as_stack` are read-only, C-ordered, and of a type that kernels take.
    """

    pixels: np.ndarray  # (planes, height, width)
    missing: np.ndarray | None  # masked, clear, NaN or infinite; None if no pixel is
    single: bool = False  # given as one image, so results drop the first axis
    band_axis: int | None = None  # given as one image with its bands along this axis
    kind: str = "grey"  # or "colour" or "bands", whose planes share one mask
    band_names: BandNames = ()
    bounds: tuple[float, float] | None = None  # beyond these, a grey value is an outlier

    @property
    def shape(self) -> Pair:
        return self.pixels.shape[1], self.pixels.shape[2]

    @property
    def holds(self) -> str:
        return f"{len(self.pixels)} bands" if self.kind == "bands" else "grey or colour"

    def valid(self) -> np.ndarray:
        """For each pixel of one image."""
        return np.ones(self.shape, bool) if self.missing is None else ~self.missing[0]

    def masked(self) -> np.ma.MaskedArray:
        return np.ma.MaskedArray(self.pixels, False if self.missing is None else self.missing)

    def window(self, window: Window | tuple[np.ndarray, ...]) -> "Stack":
        """The same part of every plane, as a view if it can be."""
        missing = None if self.missing is None else self.missing[:, *window]
        missing = missing if missing is not None and missing.any() else None
        return self._replace(pixels=self.pixels[:, *window], missing=missing, single=False, band_axis=None)

    def middle(self, side: int) -> "Stack":
        """A copy of the central square, or of as much of it as there is."""
        top, left = (max(length - side, 0) // 2 for length in self.shape)
        part = self.window(np.s_[top : top + side, left : left + side])
        return part._replace(
            pixels=part.pixels.copy("K"), missing=None if part.missing is None else part.missing.copy()
        )

    def grey(self) -> "Stack":
        """For kernels: the luma of colour, the first of some bands, or else all the planes."""
        planes = self.pixels[: None if self.kind == "grey" else 1]
        planes = to_grey(np.moveaxis(self.pixels, 0, -1))[None] if self.kind == "colour" else planes
        return _for_kernels(planes, None if self.missing is None else self.missing[: len(planes)])

    def part(self, images: slice, rows: slice = slice(None)) -> "Stack":
        """Some of the images, or some rows of one image."""
        return Stack(self.pixels[images, rows], None if self.missing is None else self.missing[images, rows])

    def floats(self, where: int | tuple = ()) -> np.ndarray:
        """A float64 copy of some pixels, with NaN for the missing ones."""
        copy = self.pixels[where].astype(np.float64, order="C")
        if self.missing is not None:
            np.putmask(copy, self.missing[where], np.nan)
        return copy

    def unstack(self, result: np.ndarray) -> np.ndarray:
        """Shape a result like the input."""
        if self.band_axis is not None:
            return np.moveaxis(result, 0, self.band_axis)
        return result[0] if self.single else result


def is_lazy(value: object) -> "TypeIs[LazyArray]":
    """Whether it is a dask array, without importing dask."""
    return hasattr(value, "map_blocks") and hasattr(value, "dask")


def has_bands(channel_axis: ChannelAxis) -> "TypeIs[int]":
    return channel_axis is not None and channel_axis != "auto"


def is_colour(array: "np.ndarray | LazyArray") -> bool:
    """Whether the last axis is RGB, RGBA or a single grey band, in an array that `check_shape` has passed."""
    return array.ndim in (3, 4) and array.shape[-1] in (1, 3, 4)


def check_shape(array: "np.ndarray | LazyArray", one: bool) -> None:
    """Refuse anything but a grey or colour image or, unless ``one``, what is plainly a stack of them."""
    if array.size == 0 or array.ndim - is_colour(array) not in ((2,) if one else (2, 3)):
        stack = "" if one else ", or a stack of them"
        raise ValueError(f"expected one grey or colour image{stack}; got an array of shape {array.shape}")
    if array.ndim == 3 and not one and _is_ambiguous(*array.shape):
        raise ValueError(
            f"an array of shape {array.shape} could be {len(array)} images or one image of "
            f"{array.shape[2]} bands. Pass channel_axis=None or a list for a stack, or "
            "channel_axis=-1 for bands"
        )


def _is_ambiguous(first: int, second: int, last: int) -> bool:
    if last in (3, 4):  # colour, unless it could as well be tiny patches
        return second <= 4 or (second < _NARROW and first > 4 * second)
    if last in (1, second):
        return False
    # Bands are few beside the sides of their image, or stand out because the image is square.
    is_image = min(first, second) >= _NARROW
    return last == 2 or (is_image and (first == second or 2 * last <= min(first, second)))


def as_array(image: Image, color: bool = False) -> np.ndarray:
    """Read a path, and check that the result holds real numbers."""
    if is_path(image):
        return read_file(image, color=color)
    if is_lazy(image):
        image = image.compute()  # np.asarray would drop its mask
    if isinstance(image, list | tuple) and any(np.ma.isMaskedArray(part) for part in image):
        image = np.ma.stack(image)
    if isinstance(image, PIL.Image.Image) and image.mode in ("P", "PA", "LA", "CMYK"):
        image = np.asarray(image.convert("RGBA"))  # its raw values are not brightness
    array = image if isinstance(image, np.ma.MaskedArray) else np.asarray(image)
    if array.dtype.kind not in "buif":
        raise TypeError(f"an image holds real numbers, not {array.dtype} (got {type(image).__name__})")
    return array


def shape_of(image: Image) -> tuple[int, ...]:
    """The height and width of one image, without reading its pixels."""
    if not is_path(image):
        return (image.shape if is_lazy(image) else np.shape(cast(np.ndarray, image)))[:2]
    with open_image(image, page=0) as source:
        return source.shape


def as_image(image: Image, color: bool = False) -> np.ndarray:
    """`as_array` for exactly one grey or colour image, which keeps its colour."""
    array = as_array(image, color)
    check_shape(array, one=True)
    return array[..., 0] if array.shape[2:] == (1,) else array


def band_axis(array: "np.ndarray | LazyArray", channel_axis: SupportsIndex) -> int:
    """Check that an array is one image with bands along this axis, and return the axis counted from 0."""
    if array.ndim != 3 or array.size == 0:
        raise ValueError(f"channel_axis needs an image with three axes; got an array of shape {array.shape}")
    return whole_number("channel_axis", channel_axis, -3, 2) % 3


def as_bands(image: Image, channel_axis: int) -> tuple[np.ndarray, BandNames]:
    """Shape (bands, height, width), and their names. A file gives all its bands, or else its pages."""
    if is_path(image):
        with open_image(image, pages_as_bands=True) as source:
            check_size(source)
            return np.moveaxis(source.read("all"), -1, 0), source.band_names()
    array = as_array(image)
    return np.moveaxis(array, band_axis(array, channel_axis), 0), ()


def band_order(names: BandNames, wanted: BandNames, image: str) -> list[int] | slice:
    """Where each of the ``wanted`` bands lies among an image's. Without names on both sides, as they come."""
    if names == wanted or not (any(names) and any(wanted)) or len(names) != len(wanted):
        return slice(None)
    if set(names) != set(wanted) or len(set(names)) < len(names):
        raise ValueError(
            f"{image} has the bands {list(names)}, but the other images have {list(wanted)}. "
            'To take them as they come, pass texlib.read_image(path, band="all") with channel_axis=-1'
        )
    return [names.index(name) for name in wanted]


def as_stack(image: Image | Stack, one: bool = False, channel_axis: ChannelAxis = "auto") -> Stack:
    """Check an image or a stack of images (unless ``one``), and turn colour into grey.

    With a ``channel_axis``, the bands of one image are the stack. With None, no axis is colour.
    """
    if isinstance(image, Stack):
        return image
    if has_bands(channel_axis):
        axis = whole_number("channel_axis", channel_axis, -3, 2) % 3
        return as_stack(as_bands(image, axis)[0], channel_axis=None)._replace(band_axis=axis)
    array = as_array(image)
    is_list_of_grey = isinstance(image, list | tuple) and all(getattr(part, "ndim", 0) == 2 for part in image)
    if array.ndim != 3 or array.size == 0 or one or not (channel_axis is None or is_list_of_grey):
        check_shape(array, one)
        if is_colour(array):
            array = array[..., 0] if array.shape[-1] == 1 else to_grey(array)
    planes = array[None] if array.ndim == 2 else array
    missing = np.ma.getmaskarray(planes) if np.ma.is_masked(planes) else None
    stack = _for_kernels(np.asarray(planes), missing)
    if stack.pixels.dtype.kind == "f":
        flat = stack.pixels.ravel()
        if not all(threaded(lambda span: np.isfinite(flat[span]).all(), spans(flat.size, 4 * BLOCK))):
            stack = _for_kernels(stack.pixels, also_masked(missing, ~np.isfinite(stack.pixels)))
    return Stack(stack.pixels, stack.missing, single=array.ndim == 2)


def _for_kernels(pixels: np.ndarray, missing: np.ndarray | None) -> Stack:
    if pixels.dtype.kind in "iu" and pixels.itemsize == 8:
        known = pixels if missing is None else pixels[~missing]
        if max(int(known.max(initial=0)), -int(known.min(initial=0))) > 2**53:
            raise ValueError("grey values beyond ±2**53 cannot be measured exactly; subtract an offset first")
    pixels = _frozen(pixels, _KERNEL_TYPES.get(pixels.dtype.str[1:], "f8"))
    return Stack(pixels, None if missing is None else _frozen(missing, "b1"))


def _frozen(array: np.ndarray, dtype: str) -> np.ndarray:
    # numba compiles again for a read-only array, so every input is made to look like one.
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view


def as_collection(images: Images, channel_axis: Literal["auto"] | None = "auto") -> Collection:
    """A sequence with one entry an image: a stack as it is, a folder as its paths, one image as a list."""
    if is_path(images):
        collection: Collection = list(find_images(images))
    elif hasattr(images, "dtype") and images.dtype.kind in "buif":
        array = cast(np.ndarray, images)  # or what slices like one, and is read batch by batch
        is_stack = array.ndim == 3 and channel_axis is None
        if not is_stack:
            check_shape(array, one=False)
        collection = array if is_stack or array.ndim - is_colour(array) == 3 else [array]
    elif isinstance(images, Iterable):
        collection = list(cast(Iterable[Image], images))
    else:
        raise TypeError(f"expected a stack, a folder, or a list of arrays or paths, not {images!r}")
    if len(collection) == 0:
        raise ValueError(f"no images in {images!r}")
    return collection


def images_with_bands(images: Images, channel_axis: int) -> tuple[Collection, int]:
    """`as_collection` for images whose bands lie along an axis, and which axis of one image that is."""
    if (axes := getattr(images, "ndim", 0)) == 4:  # an axis of the stack; 0 can only mean that of an image
        return cast(np.ndarray, images), max(channel_axis - 1, 0) if channel_axis >= 0 else channel_axis
    return ([cast(Image, images)] if axes in (2, 3) else as_collection(images)), channel_axis


def image_name(images: Collection, place: SupportsIndex) -> str:
    """How a message refers to one of the images."""
    return f"image {images[place] if is_path(images[place]) else place}"


def batches(collection: Collection, pixels: int = 8 * BLOCK) -> list[slice]:
    """Split a collection into runs that can be loaded as one stack, so small patches share a call."""
    if not isinstance(collection, list):
        return spans(len(collection), pixels // max(1, collection[0].size))
    forms = [(x.shape, x.dtype) if isinstance(x, np.ndarray) and x.ndim == 2 else None for x in collection]
    runs, start = [], 0
    for stop in range(1, len(forms) + 1):
        form = forms[start]
        full = form is None or (stop - start) * form[0][0] * form[0][1] >= pixels
        if full or stop == len(forms) or forms[stop] != form:
            runs.append(slice(start, stop))
            start = stop
    return runs


def load_batch(collection: Collection, run: slice) -> Stack:
    """One of the `batches`."""
    part = collection[run]
    return as_stack(part[0], one=True) if len(part) == 1 else as_stack(cast(Image, part), channel_axis=None)
