"""Read a TIFF block by block."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tifffile

from ..types import Pair
from .folders import TIFF_SUFFIXES
from .reading import apply_tiff_tags, read_image, tiff_page, upright

if TYPE_CHECKING:
    import dask.array as da


def read_tiled(path: str | os.PathLike, *, page: int = 0, band: int | None = None) -> "da.Array":
    """Open a TIFF of any size as a dask array of shape (height, width), with the values of `read_image`.

    Other formats cannot be read in parts, and are read whole.

    Examples
    --------
    >>> import tempfile
    >>> tifffile.imwrite(path := Path(tempfile.mkdtemp(), "large.tif"), np.ones((600, 50), np.uint16))
    >>> read_tiled(path).chunks
    ((512, 88), (50,))
    """
    import dask.array as da  # an optional dependency

    from ..lazy import CHUNK

    path = Path(path).absolute()
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return da.from_array(read_image(path, page=page, band=band), CHUNK, name=False)
    with tiff_page(path, page) as stored:
        shape, orientation = (stored.imagelength, stored.imagewidth), stored.tags.valueof("Orientation", 1)
        # Blocks hold whole tiles or strips, so none is decoded twice.
        unit = _segment_shape(stored)
        sizes = (
            CHUNK
            if stored.is_memmappable
            else [-(-want // n) * n for want, n in zip(CHUNK, unit, strict=True)]
        )
        dtype = apply_tiff_tags(np.zeros((1, 1, stored.samplesperpixel), stored.dtype), stored, band).dtype
    chunks = da.core.normalize_chunks(tuple(sizes), shape)
    name = f"read-tiled-{da.core.tokenize(path, path.stat().st_mtime_ns, page, band)}"
    image = da.map_blocks(
        _read_block, path, page, band, chunks=chunks, meta=np.ma.zeros((0, 0), dtype), name=name
    )
    return upright(image, orientation)  # type: ignore[return-value]


def _read_block(path: Path, page: int, band: int | None, block_info: Any = None) -> np.ma.MaskedArray:
    rows, columns = (slice(*ends) for ends in block_info[None]["array-location"])
    with tiff_page(path, page) as stored:
        if stored.is_memmappable:  # often one strip, which would otherwise be read whole
            planes = stored.asarray(out="memmap", squeeze=False)[:, 0, rows, columns]
        else:
            planes = _decode_segments(stored, rows, columns)
        samples = np.array(np.moveaxis(planes, 0, -1)).reshape(*planes.shape[1:3], -1)
        return np.ma.MaskedArray(apply_tiff_tags(samples, stored, band), fill_value=0)


def _segment_shape(stored: tifffile.TiffPage) -> Pair:
    return (
        (stored.tilelength, stored.tilewidth) if stored.is_tiled else (stored.rowsperstrip, stored.imagewidth)
    )


def _decode_segments(stored: tifffile.TiffPage, rows: slice, columns: slice) -> np.ndarray:
    """A block of whole tiles or strips, of shape (separate samples, rows, columns, interleaved samples)."""
    (separate, _, height, _, interleaved), (down, across) = stored.shaped, _segment_shape(stored)
    numbers = np.arange(len(stored.dataoffsets)).reshape(separate, -(-height // down), -1)
    wanted = numbers[
        :, rows.start // down : -(-rows.stop // down), columns.start // across : -(-columns.stop // across)
    ]
    shape = separate, rows.stop - rows.start, columns.stop - columns.start, interleaved
    planes, places = np.full(shape, stored.nodata, stored.dtype), wanted.ravel().tolist()
    offsets, sizes = ([each[k] for k in places] for each in (stored.dataoffsets, stored.databytecounts))
    for data, number in stored.parent.filehandle.read_segments(offsets, sizes, indices=places):
        segment, (plane, _, top, left, _), _ = stored.decode(data, number, jpegtables=stored.jpegtables)
        if segment is not None:  # a sparse file leaves out tiles of no-data
            part = planes[plane, top - rows.start :, left - columns.start :][:down, :across]
            part[:] = segment[0, : part.shape[0], : part.shape[1]]
    return planes
