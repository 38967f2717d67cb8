"""One directory of a TIFF: which library decodes it, and what its tags declare."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from . import sidecars
from .segments import Directory, block_of, page_samples, tags_of
from .source import CMYK, GREY, RGB, BandInfo, RefusedImage, Source, declared_orientation

if TYPE_CHECKING:
    from .gdal import Header

_ROLES = {
    PHOTOMETRIC.MINISBLACK: GREY,
    PHOTOMETRIC.MINISWHITE: GREY,
    PHOTOMETRIC.RGB: RGB,
    PHOTOMETRIC.YCBCR: RGB,  # once it is decoded
    PHOTOMETRIC.SEPARATED: CMYK,
}
_JPEG: set[int] = {COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG}
_JPEG_2000: set[int] = {COMPRESSION.JPEG2000, COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG_2000_LOSSY}
_BAND_TAGS = (42112, 42113)  # GDAL's metadata and no-data value
_PLACE_TAGS = (33550, 33920, 33922, 34264, 34735, 34736, 34737, 50844)  # GeoTIFF's, and rational polynomials


def source_of(directory: Directory, file: tifffile.TiffFile, stack: ExitStack, depth: int = 0) -> Source:
    """``file`` is the one that was opened, which may have led to the directory's own."""
    page, first, path = tags_of(directory), file.pages.first, Path(file.filehandle.path)
    shape, count = page.shaped[2:4], page.samplesperpixel
    # Overviews, and pages of the first one's size, share its declarations.
    is_kin = page.samplesperpixel == first.samplesperpixel and (page.is_reduced or shape == first.shaped[2:4])
    tags = {
        code: each.tags[code]
        for each in ([first, page] if is_kin else [page])
        for code in (*_BAND_TAGS, *_PLACE_TAGS)
        if code in each.tags
    }
    declared = sidecars.Declarations(
        path if is_kin else None,
        count,
        page.dtype if page.dtype is not None and page.dtype.kind != "b" else np.dtype(np.uint8),
        extratags=[tag.astuple() for tag in tags.values()],
        byteorder=file.byteorder,
        resolution=page.resolution,
        resolutionunit=page.resolutionunit,
    )
    stretch = np.divide(first.shaped[2:4], shape) if is_kin and not page.is_geotiff else (1, 1)
    source = Source(
        shape,
        _bands(page, file),
        page_samples(directory, depth),
        cache(lambda: _stretched(declared.header(), *stretch)),
        declared_orientation(page.tags.valueof("Orientation")),
        block_of(page),
        is_lossy=page.compression in _JPEG,
        description="" if page.is_reduced else first.description,
        files=[Path(directory.parent.filehandle.path)],
    )
    _apply_photometric(source, page, file)
    if declared.has_auxiliary or tags.keys() & _BAND_TAGS:
        sidecars.apply_header(source)
        source.samples = page_samples(directory, depth, source.bands[0].nodata or 0)
    if _needs_gdal(page):
        _decode_with_gdal(source, directory, stack)
    inner = (each for each in _companions(first if page.is_reduced else page) if each.is_mask)
    if mask := next((each for each in inner if each.shaped[2:4] == shape), None):
        source.mask = sidecars.mask_in(mask)
    elif is_kin:
        source.mask = sidecars.mask_beside(path, shape, stack)
    return source


def _needs_gdal(page: tifffile.TiffPage) -> bool:
    """What tifffile lacks: converting colour spaces, LERC's own mask, planes of JPEG and some old codecs."""
    if page.photometric == PHOTOMETRIC.YCBCR:  # which these codecs convert themselves
        return page.planarconfig == 2 or page.compression not in _JPEG | _JPEG_2000
    return (
        page.photometric == PHOTOMETRIC.CIELAB
        or page.compression == COMPRESSION.LERC
        or (page.compression in _JPEG and (page.planarconfig, page.bitspersample) == (2, 8))
        or page.compression not in tifffile.TIFF.DECOMPRESSORS
    )


def _decode_with_gdal(source: Source, directory: Directory, stack: ExitStack) -> None:
    from . import gdal

    path = Path(directory.parent.filehandle.path)
    file = stack.enter_context(gdal.dataset(path, "GTiff", f"GTIFF_DIR:off:{directory.offset}:"))
    source.samples, source.block = gdal.samples_of(file), file.block_shapes[0]
    decoded = gdal.header_of(file).bands  # which may have become RGB
    source.bands = [
        own._replace(role=new.role or own.role) for own, new in zip(source.bands, decoded, strict=False)
    ]


def _bands(page: tifffile.TiffPage, file: tifffile.TiffFile) -> list[BandInfo]:
    extra = ["" if meaning == EXTRASAMPLE.UNSPECIFIED else "alpha" for meaning in page.extrasamples]
    main = [*_ROLES.get(page.photometric, ()), *[""] * page.samplesperpixel]  # type: ignore[call-overload]
    scale, offset = _calibration(file.imagej_metadata or {})
    return [
        BandInfo(role, scale=scale, offset=offset)
        for role in main[: page.samplesperpixel - len(extra)] + extra
    ]


def _calibration(imagej: dict) -> tuple[float, float]:
    """ImageJ's function from samples to values, by which it also stores signed 16-bit images."""
    if imagej.get("cf", 0) != 0:
        raise RefusedImage(
            "ImageJ has calibrated it by a curve; convert it to 32-bit there, which applies that"
        )
    return (imagej.get("c1", 1), imagej.get("c0", 0)) if "cf" in imagej else (1, 0)


def _apply_photometric(source: Source, page: tifffile.TiffPage, file: tifffile.TiffFile) -> None:
    if page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED) and page.dtype is not None:
        source.white = {"i": -1, "f": 0}.get(page.dtype.kind, 2**page.bitspersample - 1)
    if page.photometric == PHOTOMETRIC.SEPARATED and not source.white:
        raise RefusedImage("CMYK in floating point has no known white; save it as RGB")
    if page.photometric == PHOTOMETRIC.PALETTE:
        table = np.asarray(page.colormap).T
        if page.bitspersample <= 8:  # 8-bit colours are stored scaled to 16 bits, though not by every writer
            table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        source.palette = table
        source.shows_palette = not (file.is_imagej or file.is_ome or _is_ramp(table))


def _is_ramp(table: np.ndarray) -> bool:
    """Whether a palette only says how to display a measurement: in a tint, or in plain grey."""
    if len(table) <= 16 or (np.diff(table.astype(int), axis=0) < 0).any():
        return False
    top = np.iinfo(table.dtype).max
    is_even = np.abs(table[:, 0] - np.linspace(0, top, len(table))).max() < top / 255
    return bool(is_even or (table != table[:, :1]).any())


def _companions(page: tifffile.TiffPage) -> Iterator[tifffile.TiffPage]:
    """The overviews and masks that follow a page."""
    following = (page.parent.pages[k].aspage() for k in itertools.count(page.index + 1))
    try:
        yield from itertools.takewhile(lambda each: each.is_reduced or each.is_mask, following)
    except IndexError:
        return


def _stretched(header: "Header", down: float, across: float) -> "Header":
    """For an overview, whose pixels are this many of the first page's."""
    from .gdal import regridded

    return header._replace(place=regridded(header.place, (0, 0), (down, across)))
