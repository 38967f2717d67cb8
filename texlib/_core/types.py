"""The types of arguments that recur."""

import os
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeAlias

import numpy as np


class SupportsArray(Protocol):
    """Such as a dask array."""

    def __array__(self) -> np.ndarray: ...


class SupportsArrayInterface(Protocol):
    """Such as a Pillow image."""

    @property
    def __array_interface__(self) -> object: ...


StrPath: TypeAlias = str | os.PathLike[str]
Image: TypeAlias = np.ndarray | SupportsArray | SupportsArrayInterface | Sequence[Sequence[float]] | StrPath
Images: TypeAlias = Image | Iterable[Image]  # one image, a stack, a folder or a list
Pair: TypeAlias = tuple[int, int]  # (height, width), or (row, column)
Size: TypeAlias = int | Pair
Box: TypeAlias = tuple[int, int, int, int]  # top, left, height, width
Window: TypeAlias = tuple[slice, slice]  # rows and columns
