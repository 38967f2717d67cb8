"""What every kind of image file offers once it is open, and how its samples become what a viewer shows."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from ..colour import also_masked, to_grey
from ..types import Pair, Window

if TYPE_CHECKING:
    from .gdal import Header

Page: TypeAlias = int | Mapping[str, int]  # a number, or a place along each declared axis
Band: TypeAlias = int | Sequence[int] | Literal["all"] | None
BandNames: TypeAlias = tuple[str, ...]  # as a file declares them; "" for a band without one
Samples: TypeAlias = Callable[[Window, list[int]], np.ndarray]  # of some bands: (rows, columns, bands)

GREY, RGB, CMYK = ("gray",), ("red", "green", "blue"), ("cyan", "magenta", "yellow", "black")
_NODATA_TOLERANCE = 4 * 2.0**-23  # relative, as in GDAL, since a float's no-data value is stored as text

# Libraries keep some settings in globals, which are changed for just as long as a header is read.
header_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread it does not have
    os.register_at_fork(
        before=header_lock.acquire, after_in_parent=header_lock.release, after_in_child=header_lock.release
    )


class RefusedImage(ValueError):
    """The file is sound, but cannot be read in the way that was asked."""


class BandInfo(NamedTuple):
    """What a file declares about one band. Its values are ``scale × sample + offset``."""

    role: str = ""  # one of `GREY`, `RGB` or `CMYK`, or "alpha"
    name: str = ""
    nodata: float | None = None
    scale: float = 1
    offset: float = 0

    def updated(self, other: "BandInfo") -> "BandInfo":
        """With whatever the other declares."""
        return BandInfo._make(
            old if new == blank else new for old, new, blank in zip(self, other, BandInfo(), strict=True)
        )


@dataclass
class Source:
    """One page of an open file. Each format supplies samples and declarations, and this applies them."""

    stored_shape: Pair
    bands: list[BandInfo]
    samples: Samples
    header: "Callable[[], Header]"  # where it lies on the ground. Asking loads GDAL
    orientation: int = 1
    block: Pair | None = None  # the least that can be decoded; None for the whole image
    mask: Samples | None = None  # 0 where a pixel is missing
    palette: np.ndarray | None = None  # (numbers, 3)
    indexed: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None  # if ``samples`` come from a palette
    shows_palette: bool = False  # whether the picture is the palette's colours, and not the numbers
    white: int | None = None  # the largest sample, in CMYK or where zero is white
    is_lossy: bool = False
    classes: dict[int, str] = field(default_factory=dict)  # the name of each value, in a class map
    files: list[Path] = field(default_factory=list)  # the others that hold its planes
    description: str = ""  # a TIFF's, where microscopes keep their metadata
    layout: str = ""  # the file's pages and axes, for messages

    @property
    def shape(self) -> Pair:
        return self.stored_shape[::-1] if self.orientation > 4 else self.stored_shape

    @property
    def is_picture(self) -> bool:
        """Whether it is grey or colour, perhaps with alpha, and not a set of measurements."""
        return sum(info.role != "alpha" for info in self.bands) <= len(self._shown(color=True))

    @property
    def holds(self) -> str:
        return self.layout or f"{counted(len(self.bands), 'band')} of {'×'.join(map(str, self.shape))} pixels"

    def band_numbers(self, band: Band) -> list[int]:
        if isinstance(band, str) and band.lower() == "all":
            return list(range(len(self.bands)))
        return [
            check_index("band", k, len(self.bands), self.holds)
            for k in np.ravel(np.asarray(band)).tolist() or [None]
        ]

    def band_names(self, band: Band = "all") -> BandNames:
        """A band without a name goes by its colour, if it has one."""
        infos = (self.bands[k] for k in self.band_numbers(band))
        return tuple(info.name or info.role * (info.role in RGB) for info in infos)

    def band_titles(self, band: Band = "all") -> list[str]:
        """A distinct name for each band, for rows and columns."""
        return titles([info.name for info in self.bands], self.band_numbers(band))

    def read(self, band: Band = None, color: bool = False, window: Window = np.s_[:, :]) -> np.ndarray:
        """A window of the upright image, as `read_image` gives it."""
        chosen = self._shown(color) if band is None else self.band_numbers(band)
        values, mask = self._stored(self._stored_window(window), chosen, together=band is None)
        if self.white is not None and self.bands[0].role == "gray":
            values = self.white - values
        if band is None and self.shows_palette and self.palette is not None:
            values = self.palette[values[..., 0]]
        elif band is None and self.white is not None and len(chosen) == len(CMYK):
            light = 1 - values / self.white
            values = np.rint(self.white * light[..., :3] * light[..., 3:]).astype(values.dtype)
        else:
            values = _rescaled(values, [self.bands[k] for k in chosen])
        if not is_several(band):
            if color:
                values = values if values.shape[-1] == 3 else values.repeat(3, axis=-1)
            else:
                values = to_grey(values) if values.shape[-1] == 3 else values[..., 0]
                mask = None if mask is None else mask[..., 0]
        return self._upright(values, mask)

    def read_numbers(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The first band of a label image, and any palette. Neither that nor white for zero is applied."""
        if self.indexed is None:
            return replace(self, white=None).read(0), self.palette
        numbers, palette = self.indexed()
        return self._upright(numbers, None), palette

    def _shown(self, color: bool) -> list[int]:
        """The bands that make the picture. Names alone make colour if it is asked for, or is all there is."""
        declared = [info.role for info in self.bands]
        named = [info.name.lower() for info in self.bands] if color or len(self.bands) == 3 else []
        for roles, wanted in (declared, CMYK), (declared, RGB), (named, RGB):
            if set(wanted) <= set(roles):
                return [roles.index(role) for role in wanted]
        return [0]

    def _stored(
        self, window: Window, bands: list[int], together: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Samples, and what is missing in each band or in all ``together``. None if nothing is missing."""
        alphas = [k for k, info in enumerate(self.bands) if info.role == "alpha"]
        samples = self.samples(window, bands + alphas)
        if samples.dtype.kind == "c":
            raise RefusedImage("complex samples have no grey value")
        values = np.asarray(samples[..., : len(bands)], samples.dtype.newbyteorder("="))
        mask = _is_nodata(values, [self.bands[k].nodata for k in bands])
        if mask is not None and together:  # a pure red has no green, and is no less there
            mask = np.atleast_3d(mask.all(axis=-1))
        if np.ma.isMaskedArray(samples):
            mask = np.ma.getmaskarray(samples) | (False if mask is None else mask)
        if values.dtype.kind == "f":
            mask = also_masked(mask, np.isnan(values))
        for place, alpha in enumerate(alphas, len(bands)):  # alpha masks the other bands, but not itself
            mask = also_masked(mask, (samples[..., place, None] == 0) & np.not_equal(bands, alpha))
        if self.mask is not None:
            mask = also_masked(mask, self.mask(window, bands) == 0)
        return values, np.atleast_3d(mask.any(axis=-1)) if mask is not None and together else mask

    def _upright(self, values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        image = np.require(upright(values, self.orientation), requirements=["C", "W"])
        if mask is None:
            return image
        mask = upright(np.broadcast_to(mask, values.shape), self.orientation)
        return np.ma.MaskedArray(image, mask.copy(order="C"))

    def _stored_window(self, window: Window) -> Window:
        ends = [side.indices(length)[:2] for side, length in zip(window, self.shape, strict=True)]
        rows, columns = (
            slice(length - stop, length - start) if flipped else slice(start, stop)
            for (start, stop), length, flipped in zip(ends, self.shape, _flips(self.orientation), strict=True)
        )
        return (columns, rows) if self.orientation > 4 else (rows, columns)


class Pages(NamedTuple):
    """An open file."""

    get: Callable[[Page], Source]
    pictures: Callable[[], Sequence[int]]  # the pages that are not overviews, thumbnails or masks


def only_page(source: Source) -> Pages:
    return Pages(lambda page: [source][check_index("page", page, 1, "1 page")], lambda: [0])


def as_bands_of_one(planes: Sequence[Source], names: Sequence[str]) -> Source:
    """Grey planes of one size, such as a microscope's channels."""
    stored = [replace(plane, orientation=1) for plane in planes]

    def samples(window: Window, bands: list[int]) -> np.ndarray:
        parts = [stored[k].read(window=window) for k in bands]
        return (np.ma.dstack if any(map(np.ma.isMaskedArray, parts)) else np.dstack)(parts)

    first, files = planes[0], [file for plane in planes for file in plane.files]
    bands = [BandInfo(name=name) for name in names]
    return Source(
        first.stored_shape, bands, samples, first.header, first.orientation, first.block, files=files
    )


def take_bands(samples: np.ndarray, bands: list[int]) -> np.ndarray:
    """``samples[..., bands]``, without a copy if they are consecutive."""
    is_run = bands == list(range(bands[0], bands[-1] + 1))
    return samples[..., bands[0] : bands[-1] + 1] if is_run else samples[..., bands]


def _is_nodata(values: np.ndarray, nodata: list[float | None]) -> np.ndarray | None:
    if all(value is None for value in nodata):
        return None
    mask = np.zeros(values.shape, bool)
    for k, value in enumerate(nodata):
        if value is not None and values.dtype.kind == "f" and np.isfinite(value):
            margin = abs(value) * _NODATA_TOLERANCE
            with np.errstate(over="ignore"):  # the lowest float is a usual choice
                mask[..., k] = (value - margin <= values[..., k]) & (values[..., k] <= value + margin)
        elif value is not None:
            mask[..., k] = values[..., k] == value
    return mask


def _rescaled(values: np.ndarray, bands: list[BandInfo]) -> np.ndarray:
    scales, offsets = np.array([(info.scale, info.offset) for info in bands], float).T
    return values if (scales == 1).all() and not offsets.any() else values * scales + offsets


def titles(names: Sequence[str], bands: Sequence[int]) -> list[str]:
    """The names of some bands, or ``band2`` for one whose name is missing or repeated."""
    return [names[k] if names[k] and names.count(names[k]) == 1 else f"band{k}" for k in bands]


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
