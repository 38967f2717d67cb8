"""Run a function of whole images on the blocks of a dask array, with the same result."""

from collections.abc import Callable

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import overlap, trim_internal

from .colour import to_grey
from .images import check_shape, is_colour
from .tiles import grid_shape
from .types import Pair

CHUNK = (512, 2048)  # results are up to 160 times the size of their pixels, so blocks are kept this small


def _grey(image: da.Array) -> da.Array:
    check_shape(image, one=False)
    if is_colour(image):
        image = image.rechunk({-1: -1}).map_blocks(to_grey, drop_axis=-1, dtype=image.dtype)
    return image.map_blocks(_sendable, meta=image._meta)


def _sendable(block: np.ndarray) -> np.ndarray:
    """A cluster hangs on a masked array whose fill value overflows its type, as NumPy's default does."""
    return np.ma.MaskedArray(block, fill_value=0) if np.ma.isMaskedArray(block) else block


def _imagewise(function: Callable) -> Callable:
    """A block of a stack may be 3 or 4 pixels wide, and must not be taken for colour."""

    def call(block: np.ndarray) -> np.ndarray:
        if block.ndim == 2 or not is_colour(block):
            return _sendable(function(block))
        results = [function(image) for image in block]
        return _sendable((np.ma.stack if np.ma.isMaskedArray(results[0]) else np.stack)(results))

    return call


def by_pixel(function: Callable, image: da.Array, halo: int) -> da.Array:
    """For a function whose value at a pixel depends on pixels at most ``halo`` away."""
    image = _grey(image)
    example = function(np.zeros((1, 1), image.dtype))
    depth = {axis: min(halo, image.shape[axis]) for axis in (image.ndim - 2, image.ndim - 1)}
    padded = overlap(image, depth, "none")
    result = padded.map_blocks(
        _imagewise(function),
        chunks=(*padded.chunks, *((n,) for n in example.shape[2:])),
        new_axis=list(range(image.ndim, image.ndim + example.ndim - 2)) or None,
        dtype=example.dtype,
        meta=np.ma.zeros((0,) * (image.ndim + example.ndim - 2), example.dtype),
    )
    return trim_internal(result, depth, "none")


def by_window(function: Callable, image: da.Array, window: Pair, step: Pair, features: int) -> da.Array:
    """For a function that gives ``features`` numbers for each window."""
    image = _grey(image)
    axes = image.ndim - 2, image.ndim - 1
    counts, chunks, depth = [], {}, {}
    for k, (axis, total) in enumerate(zip(axes, grid_shape(image.shape[-2:], window, step), strict=True)):
        # Blocks start on a window, and borrow the end of their last windows from the next block.
        each = -(-max(min(image.chunksize[axis], CHUNK[k]), window[k]) // step[k])
        full = (total - 1) // each
        counts.append((each,) * full + (total - full * each,))
        chunks[axis] = (each * step[k],) * full + (image.shape[axis] - full * each * step[k],)
        depth[axis] = (0, max(window[k] - step[k], 0))
    return overlap(image.rechunk(chunks), depth, "none").map_blocks(
        _imagewise(function),
        chunks=(*image.chunks[:-2], *counts, (features,)),
        new_axis=image.ndim,
        meta=np.zeros((0,) * (image.ndim + 1)),
    )


def each_block(function: Callable, image: da.Array) -> tuple:
    """The function of each block's grey values, as one image. This computes at once."""
    blocks = _grey(image).to_delayed().ravel()
    return dask.compute(*(dask.delayed(function)(block.reshape(-1, 1)) for block in blocks))
