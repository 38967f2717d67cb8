"""A label for each pixel: check the arguments, then run the steps in order."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .._core.arguments import whole_number
from .._core.compute import one_blas_thread
from .._core.images import as_array, as_stack, shape_of
from .._core.types import Image
from .boundaries import sharpen
from .features import cell_numbers, cell_vectors, pixel_codes, ranks, spread
from .merging import Recipe, find_regions, renumbered

MAX_PIXELS = 4096 * 4096
MAX_SEGMENTS = 32


def segment(image: Image, n_segments: int | None = None, *, marks: ArrayLike | None = None) -> np.ndarray:
    """Divide an image into regions of one texture each. Like areas share a label even if they do not touch.

    Only the order of the grey values matters, so bit depth, gain and offset change nothing. Regions should
    be at least about 48 pixels across and hold several repeats of their pattern; shrink coarser images first.

    Parameters
    ----------
    image : array of shape (height, width), colour image or path
        At most 4096 × 4096 pixels in all. Colour is turned into grey. Masked and NaN pixels have no effect.
    n_segments : int, up to 32, optional
        By default the number is found, and a uniform texture is one region. Fewer come back only if the image
        is constant, or has too few distinct 8×8 cells.
    marks : integer array of shape (height, width), optional
        Examples of up to 32 textures, each scribbled in its own positive number; 0 is unmarked. Every pixel
        gets one of those numbers, and marked pixels keep theirs.

    Returns
    -------
    int32 array of shape (height, width)
        Labels from 0, the largest region first, or the numbers in ``marks``. If the image is a masked array
        or holds NaN, so is the result a masked array, with -1 under its mask.

    Examples
    --------
    >>> from texlib.datasets import gmrf
    >>> image = np.hstack([gmrf((128, 160), {(0, 1): 0.45}), gmrf((128, 96), {(1, 0): 0.45})])
    >>> segment(image)[64, ::64].tolist()
    [0, 0, 0, 1]
    >>> marks = np.zeros(image.shape, int)
    >>> marks[40:90, 30], marks[40:90, 220] = 7, 3
    >>> segment(image, marks=marks)[0, [0, -1]].tolist()
    [7, 3]
    """
    return segment_with(Recipe(), image, n_segments, marks)


@one_blas_thread()
def segment_with(
    recipe: Recipe, image: Image, n_segments: int | None = None, marks: ArrayLike | None = None
) -> np.ndarray:
    """`segment` with other settings."""
    count = None if n_segments is None else whole_number("n_segments", n_segments, 1, MAX_SEGMENTS)
    if math.prod(shape := shape_of(image)) > MAX_PIXELS:
        raise ValueError(f"segment takes at most {MAX_PIXELS:,} pixels, not {shape}; shrink or crop it")
    array = as_array(image)
    stack = as_stack(array, one=True)
    pixels = stack.pixels[0]
    valid = np.ones(pixels.shape, bool) if stack.missing is None else ~stack.missing[0]
    names, pinned = _pins(marks, valid)
    if len(names) and count not in (None, len(names)):
        raise ValueError(f"n_segments is {count}, but marks holds {len(names)} different labels")

    labels = np.full(valid.shape, -1, np.int32)
    if valid.any():
        (box,) = ndimage.find_objects(valid.view(np.uint8))
        labels[box] = _label(recipe, pixels[box], valid[box], pinned[box], len(names) or count)
    if not len(names):
        names = np.argsort(np.argsort(-np.bincount(labels[valid]), kind="stable"))
    labels = np.append(names, -1).astype(np.int32)[labels]
    if stack.missing is None and not np.ma.isMaskedArray(array):
        return labels
    return np.ma.MaskedArray(labels, ~valid, fill_value=-1)


def _pins(marks: ArrayLike | None, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in ``marks``, and for each pixel its place among them, or -1."""
    pinned = np.full(valid.shape, -1, np.int32)
    if marks is None:
        return np.empty(0, int), pinned
    marks = np.ma.filled(marks, 0)
    if marks.dtype.kind not in "bui":
        raise TypeError(f"marks must hold whole numbers, not {marks.dtype}")
    if marks.shape != valid.shape:
        raise ValueError(f"marks must have the image's shape {valid.shape}, not {marks.shape}")
    if marks.min() < 0 or int(marks.max()) >= 2**31:
        raise ValueError(f"marks must be from 0 (unmarked) to 2**31 - 1, not {marks.min()} to {marks.max()}")
    marked = valid & (marks > 0)
    names, pinned[marked] = np.unique(marks[marked], return_inverse=True)
    if not 1 <= len(names) <= MAX_SEGMENTS:
        raise ValueError(f"marks must put 1 to {MAX_SEGMENTS} labels on unmasked pixels, not {len(names)}")
    return names, pinned


def _label(
    recipe: Recipe, pixels: np.ndarray, valid: np.ndarray, pinned: np.ndarray, count: int | None
) -> np.ndarray:
    grey = ranks(pixels, valid)
    codes = np.ascontiguousarray(pixel_codes(grey, valid, recipe.radii)[:: 1 if recipe.brightness else 2])
    cells, grid = cell_numbers(valid.shape)
    filled = np.bincount(cells[valid], minlength=grid[0] * grid[1]).reshape(grid)
    used = filled >= np.median(filled[filled > 0]) / 2
    marked = pinned >= 0
    pins = np.full(grid, -1)
    pins.flat[cells[marked]] = pinned[marked]
    used |= pins >= 0
    kept = np.unique(pins[pins >= 0])  # a mark can be hidden by another in the same cell
    pins = renumbered(pins)

    regions = np.maximum(pins, 0)
    if count != 1 and used.sum() > 1 and grey.any():
        size = int(np.clip(used.sum() // 64, 4, 24))  # more would fit the noise of a small image
        vectors = cell_vectors(codes, np.where(valid, cells, np.int32(-1)), used, size)
        regions = find_regions(recipe, vectors, used, pins, len(kept) or count)
    regions = spread(kept[regions] if len(kept) else regions, used)
    labels = np.where(marked, pinned, np.where(valid, regions.astype(np.int32).take(cells), np.int32(-1)))
    return sharpen(codes, labels, pinned) if recipe.sharpen else labels
