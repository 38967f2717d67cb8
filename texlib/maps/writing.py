"""Describe an image from file to file."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from rasterio.windows import Window
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._core.arguments import feature_synonyms, pair
from .._core.compute import spans
from .._core.files.reading import MAX_PIXELS, open_image
from .._core.files.source import Band, Page, RefusedImage, Source, is_several
from .._core.files.writing import check_target
from .._core.images import as_stack, has_bands
from .._core.tiles import grid_shape
from .._core.types import Pair, Size, StrPath
from ..descriptors.base import covered
from ..descriptors.levels import grey_range, require_overlap
from ..features.lookup import Options, checked, has_levels, kind_of, learnt
from ..features.windows import checked_names, describe_part, examples
from ..histograms.features import Feature
from .folders import map_folder
from .models import Areas, Model, Writer, map_with_model
from .rasters import TILE, Grid, new_map, overview

_WINDOW = 15
_COLUMNS = 8 * TILE  # of the map, described at a time


@feature_synonyms
def map_texture(
    source: StrPath,
    target: StrPath,
    feature: Feature | Model = "glcm",
    window: Size | None = None,
    step: Size = 1,
    *,
    page: Page | None = None,
    band: Band = None,
    overwrite: bool = False,
    progress: bool = True,
    min_valid: float | None = None,
    **options: Unpack[Options],
) -> Path | pd.DataFrame:
    """`describe` an image of any size, or apply a fitted model to it, and save the result as a tiled TIFF.

    The map has a named float32 band for each feature, NaN for no-data, and the source's georeferencing and
    resolution. It has ``height // step`` rows, so with ``step=1`` and an odd window it overlays the source.
    Its metadata records the settings, the co-occurrence ``range`` among them.

    A `TextureClassifier` gives its `predict_map` as one band of whole numbers: the classes themselves
    if they are such numbers, and otherwise their places in ``classes_``. The metadata names them, and the
    colour table has the colours of its marks.
    A `DefectDetector` gives its `defect_map`.

    Parameters
    ----------
    source, target : path
        The target appears only when it is complete. With a model, both may be folders.
    feature : as in `describe`, or a fitted model
    window, step, min_valid, **options : as in `describe`
        The window is 15 pixels by default. A model takes none of these.
    page, band : as in `read_image`
        A file of several pages needs ``page``. With several bands, each gets its own features and its own
        default ``range``.

    Returns
    -------
    Path or DataFrame
        The map. For a folder, the table that is saved among the maps as ``areas.csv``. It has a row for each
        ``file`` and ``class``: its ``pixels``, its ``share`` of the valid ones, and its ``area`` in the
        ``unit`` that the file declares. A file that cannot be mapped has one row, with its ``error``.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> from importlib.resources import files
    >>> target = Path(tempfile.mkdtemp(), "map.tif")
    >>> tifffile.imread(map_texture(files("skimage") / "data" / "brick.png", target, progress=False)).shape
    (512, 512, 5)
    """
    path = Path(source).expanduser().absolute()
    if isinstance(feature, Model):
        given = {"window": window, "step": None if step == 1 else step, "min_valid": min_valid, **options}
        if unused := [name for name, value in given.items() if value is not None]:
            raise TypeError(f"a model maps every pixel in its own way, so {unused[0]} has no effect")
        check_is_fitted(feature)
        map_file = partial(_apply, feature, page, band)
        if path.is_dir():
            return map_folder(path, Path(target).expanduser().resolve(), map_file, overwrite, progress)
        map_file(path, target := check_target(target, overwrite), progress)
        return target
    if path.is_dir():
        raise IsADirectoryError(
            f"{path} is a folder, which needs a fitted model; describe its files one by one"
        )
    target = check_target(target, overwrite)
    with open_image(path, page, luma_only=band is None) as image:
        sizes = pair("window", _WINDOW if window is None else window), pair("step", step)
        min_valid = 0.5 if min_valid is None else min_valid
        writer = _writer(target, path, image)
        _describe(image, band, writer, feature, *sizes, min_valid, checked(feature, {**options}), progress)
    return target


def _writer(target: Path, path: Path, image: Source) -> Writer:
    if image.block is None and math.prod(image.shape) > MAX_PIXELS:
        raise RefusedImage(
            f"only TIFF and JPEG 2000 can be read in parts, and it has over {MAX_PIXELS:,} pixels"
        )
    return partial(new_map, target, path, image)


def _apply(
    model: Model, page: Page | None, band: Band, path: Path, target: Path, progress: bool = False
) -> Areas:
    with open_image(path, page, pages_as_bands=has_bands(model.channel_axis)) as image:
        return map_with_model(image, band, _writer(target, path, image), model, progress)


def _describe(
    image: Source,
    band: Band,
    writer: Writer,
    feature: Feature,
    window: Pair,
    step: Pair,
    min_valid: float,
    options: dict[str, Any],
    progress: bool,
) -> None:
    names, windows = (
        list(checked_names(feature, options, window, min_valid)),
        grid_shape(image.shape, window, step),
    )
    # A frame of NaN puts each window's result over the window's centre.
    lead = [max(w - s, 0) // (2 * s) for w, s in zip(window, step, strict=True)]
    height, width = (max(image.shape[k] // step[k], lead[k] + windows[k]) for k in range(2))
    top, left = ((window[k] - step[k]) / 2 - lead[k] * step[k] for k in range(2))
    if is_several(band):
        names = [f"{title}_{name}" for title in image.band_titles(band) for name in names]

    def inside(part: slice, axis: int) -> slice:
        """The windows whose results lie in these rows or columns of the map."""
        return slice(max(part.start - lead[axis], 0), min(part.stop - lead[axis], windows[axis]))

    with writer(Grid((height, width), (top, left), step), names, "float32", np.nan) as out:
        each_band = _fitted_by_band(image, band, feature, window, options)
        settings = {
            key: _recorded([each[key] for each in each_band]) for key in each_band[0] if key != "projection"
        }
        name = getattr(feature, "__name__", feature) if kind_of(feature) == "histogram" else kind_of(feature)
        out.update_tags(method=name, window=window, step=step, **settings)
        # With a long step, fewer rows of the map are made at a time, so that little of the source is held.
        for rows in tqdm(spans(height, max(TILE // step[0], 1)), "Mapping", delay=0.5, disable=not progress):
            if (down := inside(rows, 0)).start >= down.stop:
                continue
            bands = np.moveaxis(
                np.ma.atleast_3d(image.read(band, window=(covered(down, window[0], step[0]), slice(None)))),
                -1,
                0,
            )
            for across in (inside(columns, 1) for columns in spans(width, _COLUMNS)):
                if across.start < across.stop:
                    part = covered(across, window[1], step[1])
                    results = [
                        describe_part(pixels[:, part], feature, window, step, min_valid, own)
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


def _fitted_by_band(
    image: Source, band: Band, feature: Feature, window: Pair, options: dict[str, Any]
) -> list[dict]:
    """Each band has its own grey range, cuts or projection."""
    bands = [None] if band is None else image.band_numbers(band)
    fitted = [
        learnt(feature, options, partial(examples, partial(image.read, k, False), image.shape, window))
        for k in bands
    ]
    if has_levels(feature):
        samples = np.ma.atleast_3d(
            overview(lambda rows: image.read(band, window=(rows, slice(None))), image.shape)
        )
        for own, sample in zip(fitted, np.moveaxis(samples, -1, 0), strict=True):
            if "range" in own:
                require_overlap(as_stack(sample), own["range"])
            else:
                own["range"] = grey_range(sample)
    return fitted


def _recorded(values: list[object]) -> str:
    """A setting as JSON: one value, or one for each band."""
    return json.dumps(
        values[0] if len(values) == 1 else values, default=lambda value: np.asarray(value).tolist()
    )
