"""JPEG 2000. GDAL decodes it in parts, but only imagecodecs applies its colour spaces and palettes."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np

from . import gdal, sidecars
from .source import CMYK, GREY, RGB, BandInfo, Pages, Source, only_page, take_bands

# The box "colr" with a numbered colour space whose samples are the values (sRGB, grey, or none), or CMYK.
*_PLAIN_SPACES, _CMYK_SPACE = (bytes([1, 0, 0]) + number.to_bytes(4) for number in (16, 17, 0, 12))


def opened(path: Path, stack: ExitStack) -> Pages:
    file = stack.enter_context(gdal.dataset(path, "JP2OpenJPEG"))
    own, boxes = gdal.header_of(file), _header_boxes(path)
    source = Source(file.shape, own.bands, gdal.samples_of(file), lambda: own, block=file.block_shapes[0])
    is_converted = b"pclr" in boxes or boxes.get(b"colr", _PLAIN_SPACES[0]) not in _PLAIN_SPACES
    if is_converted:
        decoded = cache(lambda: np.atleast_3d(imagecodecs.jpeg2k_decode(path.read_bytes())))
        source.block, source.samples = None, lambda window, bands: take_bands(decoded()[window], bands)
    # Unless the file defines its channels or is a GIS's raster, their number says what they are.
    if is_converted or not (b"cdef" in boxes or own.place):
        count = boxes[b"pclr"][2] if b"pclr" in boxes else file.count
        roles = [*(GREY if count < 3 else RGB), "alpha"] if count < 5 else [""] * count
        if boxes.get(b"colr") == _CMYK_SPACE:
            roles[:4], source.white = CMYK, np.iinfo(file.dtypes[0]).max
        source.bands = [BandInfo(role) for role in roles[:count]]
    declared = sidecars.Declarations(path, len(source.bands), np.dtype(file.dtypes[0]))

    def header() -> gdal.Header:
        beside = declared.header()
        return gdal.Header(beside.bands, beside.place or own.place, own.tags)

    source.header, source.mask = header, sidecars.mask_beside(path, file.shape, stack)
    if declared.has_auxiliary:
        sidecars.apply_header(source)
    return only_page(source)


def _header_boxes(path: Path) -> dict[bytes, bytes]:
    """The first box of each kind in the header (ISO/IEC 15444-1, annex I). A bare codestream has none."""
    with path.open("rb") as file:
        if file.read(2) == b"\xff\x4f":
            return {}
        end = next((end for kind, end in _boxes(file, 0, path.stat().st_size) if kind == b"jp2h"), 0)
        inner = [
            (kind, file.read(min(stop - file.tell(), 7))) for kind, stop in _boxes(file, file.tell(), end)
        ]
        return dict(reversed(inner))


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int]]:
    """The kind and the end of each box, with the file at its content."""
    while start < end:
        file.seek(start)
        size, kind = struct.unpack(">I4s", file.read(8))
        size = int.from_bytes(file.read(8)) if size == 1 else size
        start = start + size if size else end
        yield kind, start
