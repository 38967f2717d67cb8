"""Keep the marks with a model, so that its map of a marked image agrees with them."""

import hashlib
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.images import Stack
from .._core.ranges import SAMPLE_PIXELS, sample_grid
from .._core.types import Pair


class MarkedImage(NamedTuple):
    shape: Pair
    digest: str
    marks: bytes  # each pixel's class from 1, compressed


def remember(picture: Stack, pinned: np.ndarray) -> MarkedImage:
    return MarkedImage(
        picture.shape, _digest(picture), zlib.compress((pinned + 1).astype(np.uint8).tobytes(), 1)
    )


def recall(known: Iterable[MarkedImage], shape: Pair, picture: Stack) -> np.ndarray | None:
    """The marks on an image of this shape, if it is ``known``. ``picture`` may be its overview."""
    alike = {each.digest: each.marks for each in known if each.shape == shape}
    if not alike or (marks := alike.get(_digest(picture))) is None:
        return None
    return np.subtract(np.frombuffer(zlib.decompress(marks), np.uint8).reshape(shape), 1, dtype=np.int16)


def _digest(picture: Stack) -> str:
    """Of the pixels that an overview holds, whatever their type."""
    if np.prod(picture.shape) > SAMPLE_PIXELS:
        picture = picture.window(np.ix_(*sample_grid(picture.shape, SAMPLE_PIXELS)))
    return hashlib.sha256(picture.floats().data).hexdigest()
