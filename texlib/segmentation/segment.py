"""The public call: check the arguments, and label with or without marks."""

import math
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import whole_number
from .._core.compute import BLOCK, one_blas_thread, spans
from .._core.images import ChannelAxis, has_bands, shape_of
from .._core.marks import read_marks
from .._core.pictures import load
from .._core.types import Image, Window
from .marks import learn_from_marks
from .unsupervised import label_regions

MAX_PIXELS = 1 << 28
MAX_SEGMENTS = 32


@one_blas_thread()
def segment(
    image: Image,
    n_segments: int | None = None,
    *,
    marks: ArrayLike | Image | None = None,
    channel_axis: ChannelAxis = "auto",
) -> np.ndarray:
    """Divide an image into regions of one texture each. Like areas share a label even if they do not touch.

    Colour and other bands are used. Bit depth, gain and offset change nothing in grey. Without marks, regions
    should be at least about 48 pixels and a twentieth of the image across, and hold a few repeats of their
    pattern. With marks they may be as thin as a crack.

    Parameters
    ----------
    image : array of shape (height, width), colour image or path
        At most 268 megapixels. Masked and NaN pixels have no effect.
    n_segments : int, up to 32, optional
        By default the number is found, and a uniform texture is one region. Fewer come back only if the image
        is constant, or has too few distinct 8×8 cells.
    marks : array of shape (height, width), colour image or path, optional
        Examples of up to 32 textures, each scribbled in its own positive number (0 is unmarked) or painted in
        its own colour. Every pixel gets one of those labels, and marked pixels keep theirs.
    channel_axis : int, None or "auto"
        The axis of an array's bands, if it is neither grey nor colour. A file says what its bands are.

    Returns
    -------
    int32 array of shape (height, width)
        Labels from 1, the largest region first, or the numbers in ``marks``. If the image is a masked array
        or holds NaN, so is the result a masked array, with 0 under its mask.

    Examples
    --------
    >>> from texlib.datasets import gmrf
    >>> image = np.hstack([gmrf((128, 160), {(0, 1): 0.45}), gmrf((128, 96), {(1, 0): 0.45})])
    >>> segment(image)[64, ::64].tolist()
    [1, 1, 1, 2]
    >>> marks = np.zeros(image.shape, int)
    >>> marks[40:90, 30], marks[40:90, 220] = 7, 3
    >>> segment(image, marks=marks)[0, [0, -1]].tolist()
    [7, 3]
    """
    count = None if n_segments is None else whole_number("n_segments", n_segments, 1, MAX_SEGMENTS)
    if not has_bands(channel_axis) and math.prod(shape := shape_of(image)) > MAX_PIXELS:
        raise ValueError(f"segment takes at most {MAX_PIXELS:,} pixels, not {shape}; shrink or crop it")
    picture = load(image, channel_axis)
    valid, is_masked = picture.valid(), picture.missing is not None
    labels, box = np.zeros(valid.shape, np.int32), _bounding_box(valid)
    picture = picture.window(box)
    if marks is not None:
        ((names, places, _),) = read_marks([cast(Image, marks)], [image], [valid], MAX_SEGMENTS)
        names, pinned = names if names.dtype.kind == "i" else np.arange(1, len(names) + 1), places[box] - 1
        if names[-1] >= 2**31:
            raise ValueError(f"marks must be from 0 (unmarked) to 2**31 - 1, not up to {names[-1]}")
        if count not in (None, len(names)):
            raise ValueError(f"n_segments is {count}, but marks holds {len(names)} different labels")
        _rename(learn_from_marks([picture], [pinned]).model.labels(picture, pinned), names, labels[box])
    elif valid.any():
        found = label_regions(picture, count)
        _rename(found, 1 + _ranks_by_size(found), labels[box])
    return np.ma.MaskedArray(labels, ~valid, fill_value=0) if is_masked else labels


def _bounding_box(valid: np.ndarray) -> Window:
    lines = (np.flatnonzero(valid.any(axis)) for axis in (1, 0))
    rows, columns = (slice(line[0], line[-1] + 1) if len(line) else slice(None) for line in lines)
    return rows, columns


def _strips(labels: np.ndarray) -> list[slice]:
    """NumPy widens labels to 64 bits to count them or look them up, so that is done a strip at a time."""
    return spans(len(labels), math.ceil(16 * BLOCK / labels.shape[1]))


def _ranks_by_size(labels: np.ndarray) -> np.ndarray:
    bins = int(labels.max()) + 2
    sizes = np.sum(
        [np.bincount(labels[rows].ravel() + 1, minlength=bins) for rows in _strips(labels)], axis=0
    )
    return np.argsort(np.argsort(-sizes[1:], kind="stable"))


def _rename(labels: np.ndarray, names: np.ndarray, out: np.ndarray) -> None:
    for rows in _strips(labels):
        out[rows] = np.append(names, 0)[labels[rows]]
