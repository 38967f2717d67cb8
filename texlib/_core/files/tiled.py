"""Open an image as a dask array."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..types import StrPath
from .reading import open_image, read_image
from .source import Band, Page, is_several

if TYPE_CHECKING:
    import dask.array as da


def read_tiled(path: StrPath, *, page: Page = 0, band: Band = None) -> "da.Array":
    """Open a TIFF or JPEG 2000 file of any size as a dask array, with the values of `read_image`.

    Other formats cannot be read in parts, and are read whole. It needs the ``dask`` extra.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> tifffile.imwrite(path := Path(tempfile.mkdtemp(), "large.tif"), np.ones((600, 50), np.uint16))
    >>> read_tiled(path).shape, read_tiled(path).npartitions
    ((600, 50), 2)
    """
    import dask.array as da

    from ..lazy import CHUNK

    path = Path(path).expanduser().absolute()
    with open_image(path, page) as source:
        if source.block is None:
            return da.from_array(
                read_image(path, page=page, band=band), (*CHUNK, -1)[: 2 + is_several(band)], name=False
            )
        # Chunks hold whole tiles or strips, so none is decoded twice.
        block = source.block[::-1] if source.orientation > 4 else source.block
        sizes = [math.ceil(wanted / side) * side for wanted, side in zip(CHUNK, block, strict=True)]
        corner = source.read(band, window=np.s_[:1, :1])
        shape = (*source.shape, *corner.shape[2:])
    chunks = da.core.normalize_chunks((*sizes, *shape[2:]), shape)
    name = f"read-tiled-{da.core.tokenize(path, path.stat().st_mtime_ns, page, band)}"
    meta = np.ma.zeros((0,) * len(shape), corner.dtype)
    return da.map_blocks(partial(_read_chunk, path, page, band), chunks=chunks, meta=meta, name=name)


def _read_chunk(path: Path, page: Page, band: Band, block_info: dict | None = None) -> np.ma.MaskedArray:
    assert block_info is not None
    rows, columns, *_ = (slice(*ends) for ends in block_info[None]["array-location"])
    with open_image(path, page) as source:
        return np.ma.MaskedArray(source.read(band, window=(rows, columns)), fill_value=0)
