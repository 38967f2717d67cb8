"""Texture maps of TIFF files that do not fit in memory. Needs the ``dask`` extra."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.array as da
import numpy as np
import tifffile
from tqdm.auto import tqdm

from .compute import spans
from .descriptors import describe, feature_names
from .folders import TIFF_SUFFIXES
from .images import Pair, pair
from .reading import apply_tiff_tags, read_image, tiff_page, upright
from .tiling import CHUNK

_TILE = 256
_SCALE, _TIEPOINTS, _MATRIX, _GEO_KEYS = 33550, 33922, 34264, (34735, 34736, 34737)


def read_tiled(path: str | os.PathLike, *, page: int = 0, band: int | None = None) -> da.Array:
    """Open a TIFF of any size as a dask array of shape (height, width), with the values of `read_image`.

    Other formats cannot be read in parts, and are read whole.

    Examples
    --------
    >>> import tempfile
    >>> tifffile.imwrite(path := Path(tempfile.mkdtemp(), "large.tif"), np.ones((600, 50), np.uint16))
    >>> read_tiled(path).chunks
    ((512, 88), (50,))
    """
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


def map_texture(
    source: str | os.PathLike,
    target: str | os.PathLike,
    method: str = "glcm",
    window: Any = 15,
    step: Any = 1,
    *,
    page: int = 0,
    band: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> Path:
    """`describe` an image of any size, and save the result as a tiled float32 TIFF.

    The map has a named band for each feature, NaN for no-data, and the source's georeferencing and
    resolution. It has ``height // step`` rows, so with ``step=1`` and an odd window it overlays the source.

    Parameters
    ----------
    source, target : path
        The target appears only when it is complete.
    method, window, step, **options : as in `describe`
    page, band : as in `read_image`

    Examples
    --------
    >>> import tempfile
    >>> from importlib.resources import files
    >>> target = Path(tempfile.mkdtemp(), "map.tif")
    >>> tifffile.imread(map_texture(files("skimage") / "data" / "brick.png", target, progress=False)).shape
    (512, 512, 5)
    """
    target, window, step = Path(target), pair("window", window), pair("step", step)
    if target.exists() and (not overwrite or target.samefile(source)):
        raise FileExistsError(f"{target} exists; pass overwrite=True to replace it (never the source)")
    image = read_tiled(source, page=page, band=band)
    inner: Any = describe(image, method, window, step, **options).astype(np.float32)
    names = feature_names(method, **options)
    lead = [max(w - s, 0) // (2 * s) for w, s in zip(window, step, strict=True)]
    shape = [
        max(n // s, first + count)
        for n, s, first, count in zip(image.shape, step, lead, inner.shape, strict=False)
    ]
    corner = [(w - s) / 2 - first * s for w, s, first in zip(window, step, lead, strict=True)]
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{k}" role="description">{n}</Item>' for k, n in enumerate(names)
    )
    tags: list[Any] = [
        (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True),
        (42113, "s", 0, "nan", True),
    ]
    placing = _placing(Path(source), page, corner, step)
    tiles = _tiles(inner, shape, lead)
    with TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        tifffile.imwrite(
            Path(folder, "map.tif"),
            iter(
                tqdm(
                    tiles,
                    "Mapping",
                    -(-shape[0] // _TILE) * -(-shape[1] // _TILE),
                    delay=0.5,
                    disable=not progress,
                )
            ),
            shape=(*shape, len(names)),
            dtype=np.float32,
            tile=(_TILE, _TILE),
            photometric="minisblack",
            planarconfig="contig",
            bigtiff=4 * (shape[0] + _TILE) * (shape[1] + _TILE) * len(names) > 4e9,
            metadata=None,
            **placing | {"extratags": tags + placing.get("extratags", [])},
        )
        Path(folder, "map.tif").replace(target)
    return target


def _tiles(inner: da.Array, shape: list[int], lead: list[int]) -> Iterator[np.ndarray]:
    """The map's tiles in file order, with ``inner`` set in a frame of NaN, one band at a time."""
    band = np.empty((int(inner.chunksize[0]) + _TILE, shape[1], inner.shape[2]), np.float32)
    filled = 0

    def pieces() -> Iterator[Any]:
        yield from [None] * lead[0]
        yield from (inner.blocks[k] for k in range(inner.numblocks[0]))
        yield from [None] * (shape[0] - lead[0] - inner.shape[0])

    for piece in pieces():
        rows = band[filled : filled + (1 if piece is None else piece.shape[0])]
        rows[:] = np.nan
        if piece is not None:
            piece.store(rows[:, lead[1] : lead[1] + inner.shape[1]], lock=False, scheduler="threads")
        ready, filled = divmod(filled + len(rows), _TILE)
        for top, columns in itertools.product(range(ready), spans(shape[1], _TILE)):
            yield band[top * _TILE : (top + 1) * _TILE, columns].copy()
        if ready:
            band[:filled] = band[ready * _TILE :][:filled]
    for columns in spans(shape[1] if filled else 0, _TILE):
        yield band[:filled, columns]


def _placing(source: Path, page: int, corner: list[float], step: Pair) -> dict[str, Any]:
    """The source's resolution and GeoTIFF tags, for a grid that starts at ``corner`` (row, column)."""
    if source.suffix.lower() not in TIFF_SUFFIXES:
        return {}
    with tiff_page(source, page) as stored:
        tags = [
            stored.tags[code] for code in (_SCALE, _TIEPOINTS, _MATRIX, *_GEO_KEYS) if code in stored.tags
        ]
        values = {tag.code: tag.value for tag in tags}
        orientation, unit = stored.tags.valueof("Orientation", 1), stored.resolutionunit
        resolution = stored.resolution[:: -1 if orientation > 4 else 1]
        is_point = (stored.geotiff_tags or {}).get("GTRasterTypeGeoKey") == 2
    if tags and orientation != 1:
        raise ValueError(
            f"{source} has both georeferencing and an orientation tag, which GIS tools disagree on"
        )
    scale = np.array(step[::-1], float)
    shift = corner[::-1] + is_point * (scale - 1) / 2  # such rasters count from a pixel's centre
    if _SCALE in values:
        values[_SCALE] = np.multiply(values[_SCALE], [*scale, 1][: len(values[_SCALE])])
    if _TIEPOINTS in values:
        points = np.reshape(values[_TIEPOINTS], (-1, 6))
        values[_TIEPOINTS] = np.hstack([(points[:, :2] - shift) / scale, points[:, 2:]]).ravel()
    if _MATRIX in values:
        grid = np.diag([*scale, 1, 1])
        grid[:2, 3] = shift
        values[_MATRIX] = (np.reshape(values[_MATRIX], (4, 4)) @ grid).ravel()
    extra = [(tag.code, tag.dtype, tag.count, values[tag.code], True) for tag in tags]
    return {"resolution": tuple(resolution / scale), "resolutionunit": unit, "extratags": extra}
