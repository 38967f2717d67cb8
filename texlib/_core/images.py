"""Turn whatever users pass as an image into the one form that kernels take."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex, TypeAlias, cast

import numpy as np
import PIL.Image

from .arguments import is_path
from .colour import to_grey
from .compute import BLOCK, spans, threaded
from .files.folders import find_images
from .files.reading import read_image
from .types import Image, Images

if TYPE_CHECKING:
    from dask.array import Array as LazyArray
    from typing_extensions import TypeIs

Collection: TypeAlias = np.ndarray | list[Image]  # a stack as it was given, or any images one by one

# Every other type is converted, without loss, to one of these, so each kernel has few versions.
_KERNEL_TYPES = {"b1": "u1", "u1": "u1", "i1": "i2", "u2": "u2", "i2": "i2", "f2": "f4", "f4": "f4"}


class Stack(NamedTuple):
    """Grey images of one size, as read-only C-ordered arrays of shape (images, height, width)."""

    pixels: np.ndarray
    missing: np.ndarray | None  # masked, NaN or infinite; None if no pixel is
    single: bool = False  # given as one image, so results drop the first axis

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
        return result[0] if self.single else result


def is_lazy(value: object) -> "TypeIs[LazyArray]":
    """Whether it is a dask array, without importing dask."""
    return hasattr(value, "map_blocks") and hasattr(value, "dask")


def is_colour(array: "np.ndarray | LazyArray") -> bool:
    return array.ndim in (3, 4) and array.shape[-1] in (3, 4)


def check_shape(array: "np.ndarray | LazyArray", one: bool) -> None:
    """Refuse anything but a grey or colour image or, unless ``one``, a stack of them."""
    if array.size == 0 or array.ndim - is_colour(array) not in ((2,) if one else (2, 3)):
        stack = "" if one else ", or a stack of them"
        raise ValueError(f"expected one grey or colour image{stack}; got an array of shape {array.shape}")


def as_array(image: Image, color: bool = False) -> np.ndarray:
    """Read a path, and check that the result holds real numbers."""
    if is_path(image):
        return read_image(image, color=color)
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


def as_image(image: Image, color: bool = False) -> np.ndarray:
    """`as_array` for exactly one grey or colour image, which keeps its colour."""
    array = as_array(image, color)
    check_shape(array, one=True)
    return array


def as_stack(image: Image | Stack, one: bool = False) -> Stack:
    """Check an image or a stack of images (unless ``one``), and turn colour into grey."""
    if isinstance(image, Stack):
        return image
    array = as_array(image)
    check_shape(array, one)
    if is_colour(array):
        array = to_grey(array)
    single = array.ndim == 2
    shape = (1, *array.shape) if single else array.shape
    pixels = np.asarray(array)
    missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    if pixels.dtype.kind in "iu" and pixels.itemsize == 8:
        known = pixels if missing is None else pixels[~missing]
        if max(int(known.max(initial=0)), -int(known.min(initial=0))) > 2**53:
            raise ValueError("grey values beyond ±2**53 cannot be measured exactly; subtract an offset first")
    pixels = _frozen(pixels, _KERNEL_TYPES.get(pixels.dtype.str[1:], "f8"), shape)
    if missing is not None:
        missing = missing.reshape(shape)
    if pixels.dtype.kind == "f":
        flat = pixels.ravel()
        if not all(threaded(lambda span: np.isfinite(flat[span]).all(), spans(flat.size, 4 * BLOCK))):
            missing = ~np.isfinite(pixels) if missing is None else missing | ~np.isfinite(pixels)
    return Stack(pixels, None if missing is None else _frozen(missing, "b1", shape), single)


def _frozen(array: np.ndarray, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    # numba compiles again for a read-only array, so every input is made to look like one.
    view = np.require(array, dtype, ["C", "A"]).reshape(shape)
    view.flags.writeable = False
    return view


def as_collection(images: Images) -> Collection:
    """A sequence with one entry an image: a stack as it is, a folder as its paths, one image as a list."""
    if is_path(images):
        collection: Collection = list(find_images(images))
    elif hasattr(images, "dtype") and images.dtype.kind in "buif":
        array = cast(np.ndarray, images)  # or what slices like one, and is read batch by batch
        collection = [array] if array.ndim - is_colour(array) < 3 else array
    elif isinstance(images, Iterable):
        collection = list(cast(Iterable[Image], images))
    else:
        raise TypeError(f"expected a stack, a folder, or a list of arrays or paths, not {images!r}")
    if len(collection) == 0:
        raise ValueError(f"no images in {images!r}")
    return collection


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
        full = form is None or form[0][1] in (3, 4) or (stop - start) * form[0][0] * form[0][1] >= pixels
        if full or stop == len(forms) or forms[stop] != form:
            runs.append(slice(start, stop))
            start = stop
    return runs


def load_batch(collection: Collection, run: slice) -> Stack:
    """One of the `batches`."""
    part = collection[run]
    return as_stack(part[0], one=True) if len(part) == 1 else as_stack(cast(Image, part))
