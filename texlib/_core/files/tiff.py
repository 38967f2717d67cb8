"""Find a page of a TIFF. tifffile knows what its directories mean, and GDAL reads them."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from . import gdal
from .source import Page, RefusedImage, Source, Window, check_index, counted, declared_orientation

_DECLARED = set("CZT")  # channel, depth and time: a stack that names any of these is addressed by its axes

# GDAL reads this tag for us, so what tifffile makes of it is of no interest.
tifffile.logger().addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


@contextmanager
def opened(path: Path, page: Page) -> Iterator[Source]:
    with ExitStack() as stack:
        file = stack.enter_context(tifffile.TiffFile(path))
        if not file.pages:
            raise OSError("it has no pages")
        if (file.flags - {"uniform", "geotiff", "gdal"}) and _DECLARED & set(file.series[0].axes):
            first, source = _plane_of_stack(file, page, stack)
        else:
            first, source = _directory(file, path, page, stack)
        source.orientation = declared_orientation(first.tags.valueof("Orientation"))
        if first.compression != tifffile.COMPRESSION.NONE and not first.is_tiled:
            source.block = first.rowsperstrip, first.imagewidth  # GDAL shows a long strip as many
        yield source


def _directory(
    file: tifffile.TiffFile, path: Path, page: Page, stack: ExitStack
) -> tuple[tifffile.TiffPage, Source]:
    """A page of a file that declares no axes. Overviews count as pages, and masks do not."""
    is_plain = not (file.is_imagej or file.is_ome)  # a microscope's palette is only for display
    main = stack.enter_context(gdal.dataset(path, "GTiff"))
    if page == 0:
        return file.pages.first, gdal.source(main, is_plain)
    pages = [each.aspage() for each in file.pages if not each.aspage().is_mask]
    holds = f"{counted(len(pages), 'page')}, and {counted(main.count, 'band')} on the first"
    chosen = pages[check_index("page", page, len(pages), holds)]
    for level in range(
        len(main.overviews(1)) if chosen.is_reduced else 0
    ):  # these share the main page's mask
        overview = stack.enter_context(gdal.dataset(path, "GTiff", overview_level=level))
        if overview.shape == (chosen.imagelength, chosen.imagewidth):
            return chosen, gdal.source(overview, is_plain)
    source = _source_at(chosen, stack, is_plain)
    if source.stored_shape == main.shape and not chosen.is_geotiff:
        source.dataset = main  # the pages of a stack lie in one place
    return chosen, source


def _source_at(page: tifffile.TiffPage | tifffile.TiffFrame, stack: ExitStack, use_palette: bool) -> Source:
    file = gdal.dataset(Path(page.parent.filehandle.path), "GTiff", f"GTIFF_DIR:off:{page.offset}:")
    return gdal.source(stack.enter_context(file), use_palette)


def _plane_of_stack(
    file: tifffile.TiffFile, page: Page, stack: ExitStack
) -> tuple[tifffile.TiffPage, Source]:
    """``page`` runs over time and depth, and on through further series. The channels are the bands."""
    every = [series for series in file.series if series.axes.replace("S", "").replace("C", "").endswith("YX")]
    sizes = [{axis: n for axis, n in zip(s.axes, s.shape, strict=True) if axis not in "CSYX"} for s in every]
    starts = np.cumsum([0, *(math.prod(each.values()) for each in sizes)])
    holds = "; ".join(" × ".join(map("{} {}".format, series.shape, series.dims)) for series in every)
    holds += f" (axes {every[0].axes}), where band is the channel"
    if isinstance(page, Mapping):
        wanted = {str(axis).upper(): index for axis, index in page.items()}
        if unknown := set(wanted) - set(sizes[0]):
            raise RefusedImage(f"page names the axis {unknown.pop()}; the file holds {holds}")
        series, place = every[0], {a: check_index(a, wanted.get(a, 0), n, holds) for a, n in sizes[0].items()}
    else:
        k = int(starts.searchsorted(check_index("page", page, starts[-1], holds), "right")) - 1
        indices = np.unravel_index(page - starts[k], tuple(sizes[k].values()))
        series, place = every[k], dict(zip(sizes[k], map(int, indices), strict=True))

    outer = series.axes[: series.ndim - series.keyframe.ndim]  # the axes along which directories follow
    channels = series.shape[outer.index("C")] if "C" in outer else 1

    @cache
    def channel(number: int) -> Source:
        index = [(place | {"C": number})[axis] for axis in outer]
        position = int(np.ravel_multi_index(index, series.shape[: len(outer)])) if outer else 0
        if series.is_truncated:
            return _mapped_plane(series, position)
        if (directory := series.pages[position]) is None:
            raise OSError(f"plane {place} is declared, but absent")
        return _source_at(directory, stack, use_palette=False)

    def read(window: Window, bands: list[int] | None) -> tuple[np.ndarray, np.ndarray | None]:
        parts = [channel(k).read_stored(window, None) for k in bands or [0]]
        masks = [np.zeros((*values.shape[:2], 1), bool) if mask is None else mask for values, mask in parts]
        is_masked = any(mask is not None for _, mask in parts)
        return np.dstack([values for values, _ in parts]), np.dstack(masks) if is_masked else None

    source = replace(channel(0), holds=holds)
    if channels > 1:
        source = replace(
            source, band_names=_channel_names(file, channels), read_stored=read, is_picture=False
        )
    return series.keyframe, source


def _channel_names(file: tifffile.TiffFile, count: int) -> list[str]:
    """Those in the OME metadata, if they are all there and all differ."""
    channels = ElementTree.fromstring(file.ome_metadata or "<none/>").iterfind(".//{*}Channel")
    names = list(dict.fromkeys(name for channel in channels if (name := channel.get("Name"))))
    return names if len(names) == count else [f"band{k}" for k in range(count)]


def _mapped_plane(series: tifffile.TiffPageSeries, position: int) -> Source:
    """ImageJ writes a large stack as raw planes after one directory, of which GDAL sees only the first."""
    first = series.keyframe
    planes = series.asarray(out="memmap").reshape(
        -1, first.imagelength, first.imagewidth, first.samplesperpixel
    )

    def read(window: Window, bands: list[int] | None) -> tuple[np.ndarray, None]:
        return np.array(planes[position][window][..., bands or slice(3)]), None

    return Source(planes.shape[1:3], [f"band{k}" for k in range(planes.shape[3])], read, "", block=(1, 1))
