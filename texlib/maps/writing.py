"""Describe an image from file to file."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
from rasterio.windows import Window
from tqdm.auto import tqdm

from .._core.arguments import choice, pair
from .._core.compute import spans
from .._core.files.reading import MAX_PIXELS, open_image
from .._core.files.source import Band, Page, RefusedImage, Source, is_several
from .._core.files.writing import check_target
from .._core.ranges import SAMPLE_PIXELS, sample_grid
from .._core.tiles import grid_shape
from .._core.types import Pair, Size, StrPath
from ..descriptors import METHODS, Options, describe, feature_names
from ..descriptors.base import covered
from ..descriptors.levels import grey_range
from .rasters import TILE, Grid, block_cache, new_map

_COLUMNS = 8 * TILE  # of the map, described at a time


def map_texture(
    source: StrPath,
    target: StrPath,
    method: str = "glcm",
    window: Size = 15,
    step: Size = 1,
    *,
    page: Page = 0,
    band: Band = None,
    overwrite: bool = False,
    progress: bool = True,
    min_valid: float = 0.5,
    **options: Unpack[Options],
) -> Path:
    """`describe` an image of any size, and save the result as a tiled float32 TIFF.

    The map has a named band for each feature, NaN for no-data, and the source's georeferencing and
    resolution. It has ``height // step`` rows, so with ``step=1`` and an odd window it overlays the source.
    Its metadata records the settings, the co-occurrence ``range`` among them.

    Parameters
    ----------
    source, target : path
        The target appears only when it is complete.
    method, window, step, min_valid, **options : as in `describe`
    page, band : as in `read_image`
        With several bands, each gets its own features and its own default ``range``.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> from importlib.resources import files
    >>> target = Path(tempfile.mkdtemp(), "map.tif")
    >>> tifffile.imread(map_texture(files("skimage") / "data" / "brick.png", target, progress=False)).shape
    (512, 512, 5)
    """
    path, target = Path(source).expanduser().absolute(), check_target(target, overwrite)
    if target.exists() and target.samefile(path):
        raise FileExistsError(f"{target} is the source, which is never replaced")
    with open_image(path, page, luma_only=band is None) as image, block_cache(image):
        if image.block is None and math.prod(image.shape) > MAX_PIXELS:
            raise RefusedImage(
                f"only TIFF and JPEG 2000 can be read in parts, and it has over {MAX_PIXELS:,} pixels"
            )
        writer = partial(new_map, target, path, image)
        _describe(
            image,
            band,
            writer,
            choice("method", method, METHODS),
            pair("window", window),
            pair("step", step),
            min_valid,
            options,
            progress,
        )
    return target


def _describe(
    image: Source,
    band: Band,
    writer: Callable,
    method: str,
    window: Pair,
    step: Pair,
    min_valid: float,
    options: Options,
    progress: bool,
) -> None:
    describe(np.zeros(window), method, window, min_valid=min_valid, **options)  # refuse bad options now
    windows, names = grid_shape(image.shape, window, step), feature_names(method, **options)
    # A frame of NaN puts each window's result over the window's centre.
    lead = [max(w - s, 0) // (2 * s) for w, s in zip(window, step, strict=True)]
    height, width = (max(image.shape[k] // step[k], lead[k] + windows[k]) for k in range(2))
    top, left = ((window[k] - step[k]) / 2 - lead[k] * step[k] for k in range(2))
    if is_several(band):
        names = [f"{image.band_names[k]}_{name}" for k in image.bands(band) or [] for name in names]

    def read(rows: slice) -> list[np.ndarray]:
        pixels = image.read(band, window=(rows, slice(None)))
        return list(np.moveaxis(pixels, -1, 0)) if is_several(band) else [pixels]

    def inside(part: slice, axis: int) -> slice:
        """The windows whose results lie in these rows or columns of the map."""
        return slice(max(part.start - lead[axis], 0), min(part.stop - lead[axis], windows[axis]))

    with writer(Grid((height, width), (top, left), step), names, "float32", np.nan) as out:
        each_band = [options] * len(image.bands(band) or [0])
        if method == "glcm" and options.get("range") is None:
            each_band = [options | {"range": levels} for levels in _default_ranges(read, image.shape)]
        out.update_tags(
            method=method,
            window=window,
            step=step,
            **{key: _recorded([each.get(key) for each in each_band]) for key in each_band[0]},
        )
        # With a long step, fewer rows of the map are made at a time, so that little of the source is held.
        for rows in tqdm(spans(height, max(TILE // step[0], 1)), "Mapping", delay=0.5, disable=not progress):
            if (down := inside(rows, 0)).start >= down.stop:
                continue
            bands = read(covered(down, window[0], step[0]))
            for across in (inside(columns, 1) for columns in spans(width, _COLUMNS)):
                if across.start < across.stop:
                    part = covered(across, window[1], step[1])
                    results = [
                        describe(pixels[:, part], method, window, step, min_valid=min_valid, **own)
                        for pixels, own in zip(bands, each_band, strict=True)
                    ]
                    place = [
                        (side.start + first, side.stop + first)
                        for side, first in zip((down, across), lead, strict=True)
                    ]
                    out.write(
                        np.concatenate([r.transpose(2, 0, 1) for r in results], dtype=np.float32),
                        window=Window.from_slices(*place),
                    )


def _default_ranges(read: Callable[[slice], list[np.ndarray]], shape: Pair) -> list[tuple[float, float]]:
    """`grey_range` of each band, from the pixels that it would sample."""
    rows, columns = sample_grid(shape, SAMPLE_PIXELS)
    strips = []
    for part in spans(shape[0], TILE):
        wanted = rows[(part.start <= rows) & (rows < part.stop)] - part.start
        strips.append([pixels[np.ix_(wanted, columns)] for pixels in read(part)])
    return [grey_range(np.ma.concatenate(parts)) for parts in zip(*strips, strict=True)]


def _recorded(values: list[object]) -> str:
    """A setting as JSON: one value, or one for each band."""
    return json.dumps(
        values[0] if len(values) == 1 else values, default=lambda value: np.asarray(value).tolist()
    )
