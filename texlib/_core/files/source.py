"""What every kind of image file offers once it is open, and how its bands become what a viewer shows."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from ..colour import also_masked, to_grey
from ..types import Pair

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

Page: TypeAlias = int | Mapping[str, int]  # a number, or a place along each declared axis
Band: TypeAlias = int | Sequence[int] | Literal["all"] | None
Window: TypeAlias = tuple[slice, slice]

# Libraries keep some settings in globals, which are changed for just as long as a header is read.
header_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread it does not have
    os.register_at_fork(
        before=header_lock.acquire, after_in_parent=header_lock.release, after_in_child=header_lock.release
    )


class RefusedImage(ValueError):
    """The file is sound, but cannot be read in the way that was asked."""


@dataclass
class Source:
    """One page of an open file."""

    stored_shape: Pair
    band_names: list[str]
    # Given a stored window and some bands (None for the picture, grey or RGB): (rows, columns, bands) and
    # what is missing in each, or None if the file declares nothing missing.
    read_stored: Callable[[Window, list[int] | None], tuple[np.ndarray, np.ndarray | None]]
    holds: str  # its pages and bands, for messages
    orientation: int = 1
    block: Pair | None = None  # the least that can be decoded; None for the whole image
    is_picture: bool = True  # grey or colour, perhaps with alpha, and not a set of measurements
    dataset: "DatasetReader | None" = None  # GDAL's view, which knows where the image lies on the ground
    driver: str | None = None  # otherwise, how GDAL can open the file to find that
    read_indices: Callable[[], np.ndarray] | None = None  # of a palette that ``read_stored`` always applies

    @property
    def shape(self) -> Pair:
        return self.stored_shape[::-1] if self.orientation > 4 else self.stored_shape

    def bands(self, band: Band) -> list[int] | None:
        if band is None:
            return None
        if isinstance(band, str) and band.lower() == "all":
            return list(range(len(self.band_names)))
        return [
            check_index("band", k, len(self.band_names), self.holds)
            for k in np.ravel(band).tolist() or [None]
        ]

    def read(self, band: Band = None, color: bool = False, window: Window = np.s_[:, :]) -> np.ndarray:
        """A window of the upright image, as `read_image` gives it."""
        values, mask = self.read_stored(self._stored_window(window), self.bands(band))
        if values.dtype.kind == "c":
            raise RefusedImage("complex samples have no grey value")
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind == "f":
            mask = also_masked(mask, np.isnan(values))
        if not is_several(band):
            mask = None if mask is None else np.asarray(mask.any(axis=-1, keepdims=color))
            if color:
                values = values if values.shape[-1] == 3 else values.repeat(3, axis=-1)
            else:
                values = to_grey(values) if values.shape[-1] == 3 else values[..., 0]
        image = np.require(upright(values, self.orientation), requirements=["C", "W"])
        if mask is None:
            return image
        mask = upright(np.broadcast_to(mask, values.shape), self.orientation)
        return np.ma.MaskedArray(image, mask.copy(order="C"))

    def read_labels(self) -> np.ndarray:
        """The first band as it is stored, so that a palette gives its numbers and not its colours."""
        if self.read_indices is None and len(self.band_names) > 2 and self.is_picture:
            rgb = self.read(color=True)
            if (rgb != rgb[..., :1]).any():
                raise RefusedImage(
                    "labels must be numbers in one band, or a palette, but this is a colour picture"
                )
        return self.read(0) if self.read_indices is None else upright(self.read_indices(), self.orientation)

    def _stored_window(self, window: Window) -> Window:
        ends = [side.indices(length)[:2] for side, length in zip(window, self.shape, strict=True)]
        rows, columns = (
            slice(length - stop, length - start) if flipped else slice(start, stop)
            for (start, stop), length, flipped in zip(ends, self.shape, _flips(self.orientation), strict=True)
        )
        return (columns, rows) if self.orientation > 4 else (rows, columns)


def is_several(band: Band) -> bool:
    return isinstance(band, str) or np.ndim(band) > 0  # type: ignore[arg-type]


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Return a view of a stored image turned as its TIFF or EXIF orientation (1 to 8) declares."""
    down, across = _flips(orientation)
    return (image.swapaxes(0, 1) if orientation > 4 else image)[:: -1 if down else 1, :: -1 if across else 1]


def _flips(orientation: int) -> tuple[bool, bool]:
    return orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)


def declared_orientation(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def check_index(name: str, index: object, count: int, holds: str) -> int:
    if not isinstance(index, int | np.integer) or not 0 <= index < count:
        raise RefusedImage(
            f"{name} must be an integer from 0 to {count - 1}, got {index!r}; the file holds {holds}"
        )
    return int(index)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
