"""Apply a fitted model to an image from file to file."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias
from xml.etree import ElementTree

import numpy as np
from rasterio.io import DatasetWriter
from rasterio.windows import Window
from tqdm.auto import tqdm

from .._core.compute import one_blas_thread
from .._core.files.pixel_size import pixel_area
from .._core.files.source import Band, Source, is_several
from .._core.images import Stack, band_order
from .._core.pictures import as_picture, bands_to_read
from .._core.tiles import Tile, over_tiles, tiles
from ..classification.classifier import TextureClassifier, pixel_model
from ..defects import surface
from ..defects.detector import DefectDetector, checked
from ..segmentation.remembered import recall
from .rasters import Grid, overview, xml_text

Model: TypeAlias = TextureClassifier | DefectDetector
Writer: TypeAlias = Callable[[Grid, list[str], str, float], AbstractContextManager[DatasetWriter]]


class Areas(NamedTuple):
    pixels: dict[Any, int]  # of each class; none in a defect map
    pixel: tuple[float, str] | None  # the area of one, and its unit


class _Job(NamedTuple):
    name: str
    dtype: str
    nodata: float
    tiles: list[Tile]
    compute: Callable[[slice, Stack, Tile], np.ndarray]  # from some rows, their pixels, and a tile of those
    classes: dict[int, str]  # the name of each value


def map_with_model(image: Source, band: Band, writer: Writer, model: Model, progress: bool) -> Areas:
    band = bands_to_read(image, band, model.channel_axis)
    if is_several(band):
        order = band_order(image.band_names(band), model.band_names_, "the image")
        band = np.array(image.band_numbers(band))[order].tolist()

    def read(rows: slice) -> np.ndarray:
        return image.read(band, color=band is None, window=(rows, slice(None)))

    # Whether it has colour, and which values are outliers, is decided once, so that tiles agree.
    whole = as_picture(overview(read, image.shape), is_several(band))
    job = (
        _class_job(model, whole, image.shape)
        if isinstance(model, TextureClassifier)
        else _defect_job(model, whole, image.shape)
    )
    counts = np.zeros(len(job.classes), int)
    with writer(Grid(image.shape), [job.name], job.dtype, job.nodata) as out, one_blas_thread():
        strips = [list(row) for _, row in groupby(job.tiles, lambda tile: tile.own[0].start)]
        for row in tqdm(strips, "Mapping", delay=0.5, disable=not progress):
            rows = row[0].with_halo[0]
            own, halo = row[0].inner[0], slice(0, rows.stop - rows.start)
            in_strip = [Tile((own, tile.own[1]), (halo, tile.with_halo[1]), tile.inner) for tile in row]
            strip = as_picture(read(rows), is_several(band), like=whole)
            for tile, (_, result) in zip(
                row, over_tiles(partial(job.compute, rows, strip), in_strip), strict=True
            ):
                out.write(result, 1, window=Window.from_slices(*tile.own))
                counts += [np.count_nonzero(result == value) for value in job.classes] or 0
        if job.classes:
            _name_classes(out, job.classes)
            if (colours := model.colors_) is not None and max(job.classes) < 2**16 - 1:
                out.write_colormap(1, dict(zip(job.classes, map(tuple, colours.tolist()), strict=True)))
    pixels = dict(zip(model.classes_.tolist(), counts.tolist(), strict=True)) if job.classes else {}
    return Areas(pixels, pixel_area(image))


def _class_job(model: TextureClassifier, whole: Stack, shape: tuple[int, int]) -> _Job:
    (classifier, whole), classes = pixel_model(model, whole), model.classes_
    pinned = recall(model.marked_, shape, whole)
    is_numbered = classes.dtype.kind in "iu" and classes.min() >= 0 and classes.max() < 2**31
    values = classes if is_numbered else np.arange(len(classes))
    dtype = np.min_scalar_type(int(values.max()) + 1)
    values = np.append(values, np.iinfo(dtype).max).astype(dtype)
    return _Job(
        "class",
        dtype.name,
        int(values[-1]),
        classifier.tiles(shape),
        lambda rows, strip, tile: values[
            classifier.tile_labels(strip, tile, None if pinned is None else pinned[rows])
        ],
        dict(zip(values[:-1].tolist(), map(str, classes), strict=True)),
    )


def _defect_job(model: DefectDetector, whole: Stack, shape: tuple[int, int]) -> _Job:
    checked(model, whole._replace(pixels=np.broadcast_to(0, (len(whole.pixels), *shape))), "the image")
    work = tiles(shape, (surface.TILE, surface.TILE), surface.HALO)
    return _Job(
        "defects", "float32", np.nan, work, lambda _, strip, tile: model.surface_.heat_tile(strip, tile), {}
    )


def _name_classes(out: DatasetWriter, classes: dict[int, str]) -> None:
    """In the file's own metadata, and as the categories that GIS tools read from a file beside it."""
    out.update_tags(classes=json.dumps(classes))
    if max(classes) > np.iinfo(np.uint16).max:  # categories are a list, with an entry for every value
        return
    root = ElementTree.Element("PAMDataset")
    names = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for value in range(max(classes) + 1):
        ElementTree.SubElement(names, "Category").text = xml_text(classes.get(value, ""))
    ElementTree.ElementTree(root).write(f"{out.name}.aux.xml", "utf-8")
