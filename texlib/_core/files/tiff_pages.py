"""Find a page of a TIFF: among its directories, or along the axes that a microscope's stack declares."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np
import tifffile

from .source import Page, Pages, RefusedImage, Source, as_bands_of_one, check_index, counted
from .tiff import source_of

_DECLARED = set("CZT")  # channel, depth and time: a stack that names any of these is addressed by its axes


def opened(path: Path, stack: ExitStack) -> Pages:
    # GDAL reads this tag for us, so what tifffile makes of it is of no interest while the file is open.
    tifffile.logger().addFilter(quiet := lambda record: "GDAL_NODATA" not in record.getMessage())
    stack.callback(tifffile.logger().removeFilter, quiet)
    file = stack.enter_context(tifffile.TiffFile(path))
    if not file.pages:
        raise OSError("it has no pages")
    for name in _named_files(file):  # before tifffile follows them
        if PureWindowsPath(name).name != name:
            raise RefusedImage(f"it takes pixels from {name!r}, outside its folder; save them in one file")
    if file.flags - {"uniform", "geotiff", "gdal"}:
        series = file.series[0]
        if _DECLARED & set(series.axes) or series.is_truncated:
            return _stack(file, stack)
    return _directories(file, stack)


def _named_files(file: tifffile.TiffFile) -> Iterator[str]:
    """The files of a set, as OME or Micro-Manager lists them."""
    for element in _ome(file).iter():
        if element.tag.endswith("UUID") and "FileName" in element.attrib:
            yield element.attrib["FileName"]
    if file.is_ndtiff:
        index = Path(file.filehandle.dirname, "NDTiff.index")
        yield from (entry[1] for entry in tifffile.read_ndtiff_index(index))


def _ome(file: tifffile.TiffFile) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(file.ome_metadata or "<none/>")
    except ElementTree.ParseError:  # tifffile then reads it as a plain TIFF
        return ElementTree.Element("none")


def _is_thumbnail(page: tifffile.TiffPage, first: tifffile.TiffPage) -> bool:
    """An overview, or a slide's label. Not every writer flags those."""
    return page is not first and (
        page.is_reduced or 2 * math.prod(page.shaped[2:4]) < math.prod(first.shaped[2:4])
    )


def _directories(file: tifffile.TiffFile, stack: ExitStack) -> Pages:
    """Of a file that declares no axes. Overviews count as pages, and masks do not."""
    first = file.pages.first

    @cache
    def planes() -> list[tuple[tifffile.TiffPage, int]]:
        pages = [first, *(each.aspage() for each in file.pages[1:])]
        return [(page, depth) for page in pages if not page.is_mask for depth in range(page.imagedepth)]

    def get(page: Page) -> Source:
        if page == 0:
            return source_of(first, file, stack)
        holds = f"{counted(len(planes()), 'page')}, and {counted(first.samplesperpixel, 'band')} on the first"
        directory, depth = planes()[check_index("page", page, len(planes()), holds)]
        return source_of(directory, file, stack, depth)

    return Pages(get, lambda: [k for k, (page, _) in enumerate(planes()) if not _is_thumbnail(page, first)])


def _stack(file: tifffile.TiffFile, stack: ExitStack) -> Pages:
    """``page`` runs over time and depth, and on through further series. The channels are the bands."""
    every = [series for series in file.series if series.axes.replace("S", "").replace("C", "").endswith("YX")]
    sizes = [{axis: n for axis, n in zip(s.axes, s.shape, strict=True) if axis not in "CSYX"} for s in every]
    starts = np.cumsum([0, *(math.prod(each.values()) for each in sizes)])
    layout = "; ".join(" × ".join(map("{} {}".format, series.shape, series.dims)) for series in every)
    layout += f" (axes {every[0].axes}), where band is the channel"

    def get(page: Page) -> Source:
        if isinstance(page, Mapping):
            wanted = {str(axis).upper(): index for axis, index in page.items()}
            if unknown := set(wanted) - set(sizes[0]):
                raise RefusedImage(f"page names the axis {unknown.pop()}; the file holds {layout}")
            k, place = 0, {a: check_index(a, wanted.get(a, 0), n, layout) for a, n in sizes[0].items()}
        else:
            k = int(starts.searchsorted(check_index("page", page, starts[-1], layout), "right")) - 1
            indices = np.unravel_index(page - starts[k], tuple(sizes[k].values()))
            place = dict(zip(sizes[k], map(int, indices), strict=True))
        return replace(_channels(file, every[k], place, stack), layout=layout)

    full = [k for k, series in enumerate(every) if not _is_thumbnail(series.keyframe, every[0].keyframe)]
    return Pages(get, lambda: [page for k in full for page in range(starts[k], starts[k + 1])])


def _channels(
    file: tifffile.TiffFile, series: tifffile.TiffPageSeries, place: dict[str, int], stack: ExitStack
) -> Source:
    slices = series.keyframe.imagedepth
    outer = series.axes[: series.ndim - series.keyframe.ndim + (slices > 1)]  # along which planes follow
    count = series.shape[outer.index("C")] if "C" in outer else 1

    def channel(number: int) -> Source:
        index = [(place | {"C": number})[axis] for axis in outer]
        position = int(np.ravel_multi_index(index, series.shape[: len(outer)])) if outer else 0
        which, depth = (0, position) if series.is_truncated else divmod(position, slices)
        if (directory := series.pages[which]) is None:
            raise OSError(f"plane {place}, channel {number}, is declared but absent")
        if file.is_ome and not directory.parent.is_ome:
            raise RefusedImage(f"it takes pixels from {directory.parent.filename!r}, which is not of its set")
        stack.callback(directory.parent.filehandle.close)
        return source_of(directory, file, stack, depth)

    if count == 1:
        return channel(0)
    return as_bands_of_one([channel(k) for k in range(count)], _channel_names(file, series, count))


def _channel_names(file: tifffile.TiffFile, series: tifffile.TiffPageSeries, count: int) -> list[str]:
    """Those that the OME metadata gives this series."""
    images = [image for image in _ome(file).iterfind("{*}Image") if image.find(".//{*}TiffData") is not None]
    if len(images) != len(file.series):  # the files of some are missing
        images = [image for image in images if image.get("Name") == series.name]
    else:
        images = [image for image, each in zip(images, file.series, strict=True) if each is series]
    names = [channel.get("Name", "") for image in images for channel in image.iterfind(".//{*}Channel")]
    return names if len(names) == count else [""] * count
