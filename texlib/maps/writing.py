"""Describe an image from file to file."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import tifffile
from tqdm.auto import tqdm

from .._core.arguments import pair
from .._core.compute import spans
from .._core.files.tiled import read_tiled
from ..descriptors import describe, feature_names
from .georeferencing import georeferencing_options

if TYPE_CHECKING:
    import dask.array as da

_TILE = 256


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
    placing = georeferencing_options(Path(source), page, corner, step)
    count = -(-shape[0] // _TILE) * -(-shape[1] // _TILE)
    tiles = tqdm(_tiles(inner, shape, lead), "Mapping", count, delay=0.5, disable=not progress)
    with TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        tifffile.imwrite(
            Path(folder, "map.tif"),
            iter(tiles),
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


def _tiles(inner: "da.Array", shape: list[int], lead: list[int]) -> Iterator[np.ndarray]:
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
