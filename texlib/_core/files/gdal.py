"""The two things that GDAL does for us: decode some formats, and interpret what GIS programs declare.

Left to itself, GDAL opens files beside an image with any of its drivers, and some of those follow URLs.
So it never sees an image's folder. It decodes one file alone, and reads sidecar files as copies in memory.
"""

import io
import json
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, MemoryFile
from rasterio.rpc import RPC

from ..types import Window
from .source import CMYK, RGB, BandInfo, RefusedImage, Samples, header_lock

_ALONE = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": False,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a damaged JPEG is padded with grey
}
_WITH_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": False, "GDAL_PAM_ENABLED": True}


class Header(NamedTuple):
    """What GDAL finds declared."""

    bands: list[BandInfo]
    place: dict[str, Any]  # those of crs, transform, gcps and rpcs that it has, as rasterio takes them
    tags: dict[str, str]

    @property
    def classes(self) -> dict[int, str]:
        """The name of each value, if `map_texture` wrote the file as a class map."""
        try:
            return {int(value): str(name) for value, name in json.loads(self.tags["classes"]).items()}
        except (KeyError, ValueError, AttributeError):  # other programs have tags of that name
            return {}


@contextmanager
def dataset(path: Path, driver: str, prefix: str = "", **options: Any) -> Iterator[DatasetReader]:
    """Open a file with one driver alone, so that it cannot pose as a format that refers to other files."""
    with rasterio.Env(**_ALONE), ExitStack() as stack:
        name = str(path)
        if name != name.encode(errors="replace").decode():  # rasterio takes only UTF-8, and Linux any bytes
            name = f"/dev/fd/{stack.enter_context(path.open('r+b' if 'mode' in options else 'rb')).fileno()}"
        file = stack.enter_context(_open(prefix + name, driver, **options))
        if file.tags(ns="OVERVIEWS"):
            raise RefusedImage("its metadata names another file as its overviews; save it without those")
        yield file


def _open(name: str, driver: str, **options: Any) -> DatasetReader:
    with header_lock, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(name, driver=driver, **options)


def samples_of(file: DatasetReader) -> Samples:
    def samples(window: Window, bands: list[int]) -> np.ndarray:
        ranges = tuple((side.start, side.stop) for side in window)
        return np.moveaxis(file.read([k + 1 for k in bands], window=ranges), 0, -1)

    return samples


def header_of(file: DatasetReader) -> Header:
    roles = [meaning.name if meaning.name in (*RGB, *CMYK, "alpha") else "" for meaning in file.colorinterp]
    names = [name or "" for name in file.descriptions]
    points, crs_of_points = file.gcps
    transform = None if file.transform.is_identity else file.transform
    place = {"transform": transform, "crs": file.crs} if transform or not points else {"crs": crs_of_points}
    place |= {"gcps": None if transform else points, "rpcs": file.rpcs}
    return Header(
        list(map(BandInfo, roles, names, file.nodatavals, file.scales, file.offsets)),
        {key: value for key, value in place.items() if value},
        file.tags(),
    )


def interpret(count: int, dtype: np.dtype, sidecars: Mapping[str, Path], **tags: Any) -> Header:
    """The header of a one-pixel TIFF with an image's ``tags``, beside copies of its sidecar files."""
    planes: dict[str, Any] = (
        {"planarconfig": "contig", "extrasamples": [0] * (count - 1)} if count > 1 else {}
    )
    pixel = np.zeros((1, 1, count) if planes else (1, 1), dtype)
    tifffile.imwrite(stand_in := io.BytesIO(), pixel, photometric="minisblack", **planes, **tags)
    contents = {end: path.read_bytes() for end, path in sidecars.items()} | {".tif": stand_in.getvalue()}
    folder = uuid.uuid4().hex
    with rasterio.Env(**_WITH_SIDECARS), ExitStack() as stack:
        copies = [
            stack.enter_context(MemoryFile(data, folder, f"image{end}")) for end, data in contents.items()
        ]
        return header_of(stack.enter_context(_open(copies[-1].name, "GTiff")))


def regridded(
    place: dict[str, Any], corner: tuple[float, float], step: tuple[float, float]
) -> dict[str, Any]:
    """The place of a grid that starts at this row and column, and whose pixels are ``step`` large."""
    (top, left), (down, across), moved = corner, step, dict(place)
    if "transform" in place:
        moved["transform"] = place["transform"] * rasterio.Affine(across, 0, left, 0, down, top)
    if "gcps" in place:
        moved["gcps"] = [
            GroundControlPoint((p.row - top) / down, (p.col - left) / across, p.x, p.y, p.z)
            for p in place["gcps"]
        ]
    if "rpcs" in place:
        terms = place["rpcs"].to_dict()
        for axis, start, size in ("line", top, down), ("samp", left, across):
            terms[f"{axis}_off"] = (terms[f"{axis}_off"] + 0.5 - start) / size - 0.5  # from a pixel's centre
            terms[f"{axis}_scale"] /= size
        moved["rpcs"] = RPC(**terms)
    return moved
