"""Small pictures of images and of search results."""

import os
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageDraw

from .._core import types
from .._core.arguments import is_path
from .._core.compute import threaded
from .._core.files.reading import read_image
from .._core.files.source import upright
from .._core.images import as_image

if TYPE_CHECKING:
    from .hits import Hit

SIZE = 160  # screen pixels on the longer side of a result
MOST_SHOWN = 24
NO_HITS = "no hits: the index is empty"
OUTLINE = "#f0e442"  # yellow edged with black differs from any ground in brightness, not in hue alone
NO_DATA = (86, 130, 180)


class Thumbnail(NamedTuple):
    picture: Image.Image
    shape: tuple[int, ...]  # height and width of the full image

    def outlined(self, box: Sequence[int] | None) -> Image.Image:
        picture = self.picture.copy()
        if box is not None:
            top, left, height, width = box
            scale = np.divide(picture.size, self.shape[::-1])
            start, stop = scale * (left, top), scale * (left + width, top + height)
            for colour, grow, thickness in ("black", 3, 4), (OUTLINE, 2, 2):
                low = np.maximum(start - grow, 3 - grow)
                high = np.maximum(low, np.minimum(stop + grow, np.add(picture.size, grow - 3)) - 1)
                ImageDraw.Draw(picture).rectangle([*low, *high], outline=colour, width=thickness)
        return picture


def thumbnail(image: types.Image, size: int = SIZE) -> Thumbnail:
    """An upright 8-bit RGB picture of a path or an array, ``size`` pixels on its longer side."""
    if is_path(image):
        path = os.path.expanduser(image)
        return _from_file(path, size, os.stat(path).st_mtime_ns)
    array = as_image(image)
    step = max(1, max(array.shape[:2]) // (4 * size))
    return _fitted(_eight_bits(array[::step, ::step]), array.shape[:2], size)


@lru_cache(maxsize=128)
def _from_file(path: str, size: int, modified: int) -> Thumbnail:
    # A JPEG decodes several times faster at a reduced scale. If this fails, read_image says why.
    with suppress(Exception), Image.open(path, formats=["JPEG"]) as file:
        orientation = file.getexif().get(ExifTags.Base.Orientation, 1)
        shape = upright(np.broadcast_to(0, file.size[::-1]), orientation).shape
        file.draft(None, (size, size))
        return _fitted(upright(np.asarray(file.convert("RGB")), orientation), shape, size)
    return thumbnail(read_image(path, color=True), size)


def _eight_bits(array: np.ndarray) -> np.ndarray:
    """Leave photographs as they are, and stretch anything else, ignoring a few extreme pixels."""
    values = np.atleast_3d(np.ma.filled(array.astype(float), np.nan))
    valid = np.isfinite(values).all(axis=-1) & (values[..., 3:] != 0).all(axis=-1)
    known = values[valid][:, :3]
    if known.size and (array.dtype != np.uint8 or known.max() == 1):
        low, high = np.percentile(known, [0.5, 99.5])
        low, high = (low, high) if low < high else (known.min(), known.max())
        known = (known - low) / (high - low) * 255 if low < high else np.full_like(known, 128)
    pixels = np.full((*valid.shape, 3), NO_DATA, np.uint8)
    pixels[valid] = known.clip(0, 255).round()
    return pixels


def _fitted(pixels: np.ndarray, shape: tuple[int, ...], size: int) -> Thumbnail:
    height, width = (max(1, round(side * size / max(shape))) for side in shape)
    return Thumbnail(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS), shape)


def hit_pictures(hits: Sequence["Hit"]) -> list[Image.Image]:
    """Each hit with its area outlined, or a notice where the file has gone."""

    def picture(hit: "Hit") -> Image.Image:
        try:
            return thumbnail(hit.path).outlined(hit.box)
        except (OSError, ValueError):
            notice = Image.new("RGB", (SIZE, SIZE), "#ddd")
            ImageDraw.Draw(notice).text((12, 72), "missing or unreadable", "black", font_size=13)
            return notice

    return threaded(picture, hits)


def jpeg(picture: Image.Image) -> str:
    """In base 64."""
    picture.save(file := BytesIO(), "JPEG", quality=80)
    return b64encode(file.getvalue()).decode()


def readable(name: str) -> str:
    """Replace the bytes of a file name that are not UTF-8, which a notebook cannot hold."""
    return name.encode(errors="replace").decode()


def hits_html(hits: Sequence["Hit"]) -> str:
    """A row of thumbnails with the matching areas outlined."""
    shown, parts = hits[:MOST_SHOWN], []
    for rank, (hit, picture) in enumerate(zip(shown, hit_pictures(shown), strict=True), 1):
        parts.append(
            '<div style="width:128px;overflow-wrap:anywhere;font-size:12px">'
            f'<img src="data:image/jpeg;base64,{jpeg(picture)}" alt="Result {rank}"'
            ' style="display:block;width:128px;height:128px;object-fit:contain;object-position:bottom">'
            f"{rank}. {escape(readable(Path(hit.path).name))}<br>distance {hit.distance:.3f}</div>"
        )
    if len(hits) > len(shown):
        parts.append(f"<div>and {len(hits) - len(shown)} more</div>")
    # The classes stop MathJax 3 and 2 from typesetting a name such as $a_b$.
    row = '<div class="mathjax_ignore tex2jax_ignore" style="display:flex;flex-wrap:wrap;gap:8px">'
    return f"{row}{''.join(parts) or NO_HITS}</div>"
