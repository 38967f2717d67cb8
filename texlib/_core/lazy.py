"""Run a function of whole images on the blocks of a dask array, with the same result."""

from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np
from dask.array.overlap import overlap, trim_internal

from .colour import to_grey
from .images import ChannelAxis, Stack, as_stack, band_axis, check_shape, has_bands, is_colour
from .ranges import sample_grid
from .tiles import grid_shape
from .types import Pair

CHUNK = (512, 2048)  # results are up to 160 times the size of their pixels, so blocks are kept this small


def grey_stack(image: da.Array, channel_axis: ChannelAxis) -> tuple[da.Array, Callable[[da.Array], da.Array]]:
    """One grey image or a stack of them, as in `as_stack`, and what shapes a result like the input."""
    axis = 0
    if has_bands(channel_axis):
        image = da.moveaxis(image, axis := band_axis(image, channel_axis), 0)
    elif channel_axis == "auto" or image.ndim != 3:
        check_shape(image, one=False)
        if is_colour(image) and image.shape[-1] == 1:
            image = image[..., 0]
        elif is_colour(image):
            image = image.rechunk({-1: -1}).map_blocks(to_grey, drop_axis=-1, dtype=image.dtype)
    return image.map_blocks(_sendable, meta=image._meta), lambda result: da.moveaxis(result, 0, axis)


def _sendable(block: np.ndarray) -> np.ndarray:
    """A cluster hangs on a masked array whose fill value overflows its type, as NumPy's default does."""
    return np.ma.MaskedArray(block, fill_value=0) if np.ma.isMaskedArray(block) else block


def _on_block(function: Callable, block: np.ndarray) -> np.ndarray:
    return _sendable(function(block, channel_axis=None))  # a narrow block of a stack is not colour


def by_pixel(function: Callable, image: da.Array, halo: int) -> da.Array:
    """For a function whose value at a pixel depends on pixels at most ``halo`` away."""
    example = function(np.zeros((1, 1), image.dtype), channel_axis=None)
    depth = {axis: min(halo, image.shape[axis]) for axis in (image.ndim - 2, image.ndim - 1)}
    padded = overlap(image, depth, "none")
    result = padded.map_blocks(
        partial(_on_block, function),
        chunks=(*padded.chunks, *((n,) for n in example.shape[2:])),
        new_axis=list(range(image.ndim, image.ndim + example.ndim - 2)) or None,
        dtype=example.dtype,
        meta=np.ma.zeros((0,) * (image.ndim + example.ndim - 2), example.dtype),
    )
    return trim_internal(result, depth, "none")


def by_window(function: Callable, image: da.Array, window: Pair, step: Pair, features: int) -> da.Array:
    """For a function that gives ``features`` numbers for each window."""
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
        partial(_on_block, function),
        chunks=(*image.chunks[:-2], *counts, (features,)),
        new_axis=image.ndim,
        meta=np.zeros((0,) * (image.ndim + 1)),
    )


def sampled(image: da.Array, pixels: int) -> Stack:
    """The pixels of each grey image that `sample_pixels` would take. This computes at once."""
    rows, columns = sample_grid(image.shape[-2:], pixels)
    return as_stack(image[..., rows, :][..., columns], channel_axis=None)


def valid_mean(image: np.ndarray | da.Array) -> float:
    """Of the pixels that are not missing. This computes at once."""
    return float(np.ma.filled(da.ma.masked_invalid(image).mean(dtype=float).compute(), 0))
