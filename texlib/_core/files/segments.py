"""Decode a window of a TIFF directory with tifffile, from just the strips or tiles that it touches."""

import itertools
import math
import threading
from typing import cast

import numpy as np
import tifffile

from ..types import Pair, Window
from .source import Samples, take_bands

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_THREADED_BYTES = 1 << 20  # from here, a second core gains more than it costs

Directory = tifffile.TiffPage | tifffile.TiffFrame


def tags_of(directory: Directory) -> tifffile.TiffPage:
    """A frame has only its own pixels, and shares the rest with an earlier page."""
    return cast(tifffile.TiffPage, directory.keyframe)


def block_of(page: tifffile.TiffPage) -> Pair:
    """The least that can be decoded."""
    return (1, 1) if page.is_final else _segment_shape(page)


def _segment_shape(page: tifffile.TiffPage) -> Pair:
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def page_samples(directory: Directory, depth: int = 0, fill: float = 0) -> Samples:
    """Of one slice. A sparse file's absent segments hold ``fill``.

    ImageJ writes a large stack as raw planes after one directory, so ``depth`` may run on into those.
    """
    page = tags_of(directory)
    return _raw_samples(directory, depth) if page.is_final else _Segments(directory, depth, fill)


def _raw_samples(directory: Directory, depth: int) -> Samples:
    page, handle = tags_of(directory), directory.parent.filehandle
    planes, slices, height, width, interleaved = page.shaped
    dtype = np.dtype(directory.parent.byteorder + page.dtype.char)  # type: ignore[union-attr]

    def rows_of(plane: int, rows: slice) -> np.ndarray:
        first = ((depth // slices * planes + plane) * slices + depth % slices) * height + rows.start
        start = directory.dataoffsets[0] + first * width * interleaved * dtype.itemsize
        return np.memmap(handle.path, dtype, "r", start, (rows.stop - rows.start, width, interleaved))

    def samples(window: Window, bands: list[int]) -> np.ndarray:
        rows, columns = window
        if planes == 1:
            return np.array(take_bands(rows_of(0, rows)[:, columns], bands))
        return np.dstack([rows_of(plane, rows)[:, columns] for plane in bands])

    return samples


class _Segments:
    """Keeps the segments that reach past the last window, so reading strip after strip decodes each once."""

    def __init__(self, directory: Directory, depth: int, fill: float) -> None:
        self.directory, self.page, self.depth, self.fill = directory, tags_of(directory), depth, fill
        self.kept: dict[int, np.ndarray | None] = {}
        self.lock = threading.Lock()  # on the file's position

    def __call__(self, window: Window, bands: list[int]) -> np.ndarray:
        page, (rows, columns) = self.page, window
        planes, height, width = page.shaped[0], *_segment_shape(page)
        dtype = np.uint8 if page.dtype == bool else page.dtype
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start, len(bands)), dtype)
        earlier, self.kept = self.kept, {}

        def copy(job: tuple[tuple[int, int], int, int]) -> None:
            (place, plane), row, column = job
            number = self._number(plane, row, column)
            segment = earlier[number] if number in earlier else self._decode(number)
            if (row + 1) * height > rows.stop or row * height < rows.start:
                self.kept[number] = segment
            down, own_rows = _overlap(rows, row, height)
            across, own_columns = _overlap(columns, column, width)
            target = out[down, across, place : place + 1] if planes > 1 else out[down, across]
            if segment is None:
                target[:] = self.fill
            else:
                part = segment[self.depth % page.tiledepth, own_rows, own_columns]
                target[:] = part if planes > 1 else take_bands(part, bands)

        jobs = itertools.product(
            enumerate(bands if planes > 1 else [0]),
            range(rows.start // height, math.ceil(rows.stop / height)),
            range(columns.start // width, math.ceil(columns.stop / width)),
        )
        if out.nbytes < _THREADED_BYTES:
            for job in jobs:
                copy(job)
        else:
            from ..compute import threaded  # which loads numba

            threaded(copy, list(jobs))
        return out

    def _number(self, plane: int, row: int, column: int) -> int:
        """Segments are stored plane by plane, slice by slice, and row by row."""
        sides = self.page.tiledepth, *_segment_shape(self.page)
        slices, rows, columns = (
            math.ceil(n / side) for n, side in zip(self.page.shaped[1:4], sides, strict=True)
        )
        return ((plane * slices + self.depth // sides[0]) * rows + row) * columns + column

    def _decode(self, number: int) -> np.ndarray | None:
        """Shape (depth, rows, columns, samples)."""
        offset, size = self.directory.dataoffsets[number], self.directory.databytecounts[number]
        if not (offset and size):
            return None
        with self.lock:
            handle = self.directory.parent.filehandle
            handle.open()  # tifffile leaves the further files of a set closed
            decode = self.page.decode  # making this reads the file too
            handle.seek(offset)
            encoded = handle.read(size)
        if len(encoded) < size:
            raise OSError("the file is truncated")
        return decode(encoded, number, jpegtables=self.directory.jpegtables, jpegheader=self.page.jpegheader)[
            0
        ]


def _overlap(side: slice, segment: int, length: int) -> tuple[slice, slice]:
    """What one side of a window shares with a segment, counted from the start of each."""
    first = segment * length
    start, stop = max(side.start, first), min(side.stop, first + length)
    return slice(start - side.start, stop - side.start), slice(start - first, stop - first)
