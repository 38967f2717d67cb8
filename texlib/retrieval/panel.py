"""Search an index with a mouse. The browser sends actions; each is answered with what to show."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import anywidget
import traitlets
from PIL import Image, ImageDraw, ImageFont

from .._core import types
from .._core.arguments import is_path, whole_number
from .._core.compute import Result
from .._core.types import Box, StrPath
from ..retrieval.hits import Hits
from ..retrieval.index import TextureIndex
from .thumbnails import MOST_SHOWN, SIZE, Thumbnail, hit_pictures, jpeg, readable, thumbnail

MOST_RESULTS = 100
MOST_LISTED = 200  # names sent to the browser; typing narrows a longer list
QUERY_SIZE = 720


class SearchPanel(anywidget.AnyWidget):
    """Pick or upload an image, drag a rectangle, tick the results and refine, in JupyterLab.

    A static page shows a still picture instead. An image or box that cannot be searched gives a message
    in the panel, and the last results stay.

    Parameters
    ----------
    index : TextureIndex
    image : path, or array of one grey or colour image, optional
        The first query; by default the index's first image.
    box : (top, left, height, width) in pixels, optional
    top : int
        How many results to show, up to 100.

    Attributes
    ----------
    hits : Hits or None
        The results on show; None until a search has succeeded.

    Examples
    --------
    >>> photos = [files("skimage") / "data" / f"{name}.png" for name in ("brick", "grass", "gravel")]
    >>> index = TextureIndex(Path(tempfile.mkdtemp(), "photos.texidx"), method="gmrf")
    >>> _ = index.add(photos, progress=False)
    >>> panel = SearchPanel(index, photos[1], box=(100, 100, 96, 96), top=2)
    >>> Path(panel.hits[0].path).name
    'grass.png'
    """

    _esm = (files(__package__) / "panel.js").read_text("utf-8")
    _css = (files(__package__) / "panel.css").read_text("utf-8")
    _choices = traitlets.Dict().tag(sync=True)
    _query = traitlets.Dict().tag(sync=True)
    _results = traitlets.List().tag(sync=True)  # type: ignore[var-annotated]
    _status = traitlets.Dict().tag(sync=True)

    def __init__(
        self, index: TextureIndex, image: types.Image | None = None, box: Box | None = None, top: int = 8
    ) -> None:
        self._top = whole_number("top", top, 1, MOST_RESULTS)
        paths = index.paths
        super().__init__()
        self.index = index
        self.hits: Hits | None = None
        self._image: Any = None
        self._preview: Thumbnail | None = None
        self._box: list[int] | None = None
        self._round = self._searches = 0
        self._uploads: Path | None = None
        self.on_msg(lambda _, message, buffers: self._act(**message, data=b"".join(buffers or [])))
        self._act("find", text="")
        if image is not None or paths:
            self._act("open", image=paths[0] if image is None else image)
        if box is not None and self._preview:
            self._act("box", box=box)

    def _act(self, action: str, **details: object) -> None:
        """Do one thing that the user asked for, and report how it went."""
        message = ""
        with self.hold_sync():
            try:
                getattr(self, f"_on_{action}")(**details)
            except (OSError, ValueError, TypeError) as error:
                message = readable(str(error))
            if not message and not self._choices.get("total"):
                message = "The index is empty. Add images with index.add(folder)."
            state = {"box": self._box, "top": self._top, "round": self._round, "searches": self._searches}
            answers = self._status.get("answers", 0) + 1  # so that even an unchanged state is sent
            self._status = state | {"message": message, "most": MOST_RESULTS, "answers": answers}

    def _on_find(self, text: str, **_: object) -> None:
        paths = self.index.paths
        ends = [path.parts[:-1] for path in paths[:1] + paths[-1:]]  # sorted, so these two differ first
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*ends, strict=False))))
        self._names = {str(path): readable("/".join(path.parts[shared:])) for path in paths}
        found = [path for path, name in self._names.items() if text.casefold() in name.casefold()]
        listed = [[_key(path), self._names[path]] for path in found[:MOST_LISTED]]
        self._choices = {"listed": listed, "found": len(found), "total": len(paths)}

    def _on_pick(self, key: str, **_: object) -> None:
        self._on_open(_path(key))

    def _on_upload(self, name: str, start: int, last: bool, data: bytes) -> None:
        """Files come in pieces, because the server drops the connection at a message over 10 MB."""
        if self._uploads is None:
            self._uploads = Path(tempfile.mkdtemp(prefix="texlib-"))
            weakref.finalize(self, shutil.rmtree, self._uploads, ignore_errors=True)
        path = self._uploads / f"{self._searches}{Path(name).suffix}"  # never the current query's file
        with path.open("ab" if start else "wb") as file:
            file.write(data)
        if last:
            try:
                self._on_open(path, readable(name))
            finally:
                for other in set(self._uploads.iterdir()) - {self._image if is_path(self._image) else None}:
                    other.unlink()

    def _on_open(self, image: types.Image, name: str = "") -> None:
        name = name or (self._name(image) if is_path(image) else "array")
        preview = _naming(name, thumbnail, image, QUERY_SIZE)
        self._search(image, name, None)
        self._image, self._preview = image, preview
        self._query = {"name": name, "shape": preview.shape, "jpeg": jpeg(preview.picture)}

    def _on_box(self, box: Box | None, **_: object) -> None:
        self._search(self._image, self._query["name"], box)

    def _on_top(self, top: int, **_: object) -> None:
        self._top = whole_number("the number of results", top, 1, MOST_RESULTS)
        if self.hits is not None:
            self._show(self.hits.refine(top=self._top))

    def _on_refine(self, relevant: list[str], irrelevant: list[str], **_: object) -> None:
        if self.hits is None or not (relevant or irrelevant):
            raise ValueError("Tick some results as relevant or irrelevant first.")
        self._show(self.hits.refine(list(map(_path, relevant)), list(map(_path, irrelevant))))
        self._round += 1
        self._searches += 1

    def _search(self, image: types.Image, name: str, box: Box | None) -> None:
        self._show(_naming(name, self.index.search, image, box, self._top))
        self._box, self._round = None if box is None else list(map(int, box)), 0
        self._searches += 1

    def _show(self, hits: Hits) -> None:
        if any(hit.path not in self._names for hit in hits):  # the index has grown
            self._on_find("")
        self.hits = hits
        self._results = [
            {"key": _key(hit.path), "name": self._name(hit.path), "distance": f"{hit.distance:.3f}"}
            | {"jpeg": jpeg(picture)}
            for hit, picture in zip(hits, hit_pictures(hits), strict=True)
        ]

    def _name(self, path: StrPath) -> str:
        return self._names.get(os.fspath(path)) or readable(Path(path).name)

    def __repr__(self) -> str:
        return f"<SearchPanel: {len(self._results)} results>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs)  # type: ignore[misc]
        return data | {"image/jpeg": jpeg(self._still())}, metadata

    def _still(self) -> Image.Image:
        """The query on the left and the results in rows of four."""
        shown = self.hits[:MOST_SHOWN] if self.hits else []
        side, across, down = 2 * SIZE + 44, SIZE + 8, SIZE + 44
        height = max(2, (len(shown) + 3) // 4) * down + 28 if self._preview else 28
        page = Image.new("RGB", (side + 24 + 4 * across, height), "white")
        font = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), 12)
        draw = ImageDraw.Draw(page)
        draw.text((8, 6), self._status["message"] or "Run this in JupyterLab to search.", "black", font)

        def place(picture: Image.Image, x: int, y: int, room: int, name: str, note: str) -> None:
            page.paste(picture, (x, y))
            while font.getlength(name := name.replace("\n", " ")) > room:
                name = name[:-2] + "…"
            draw.text((x, y + picture.height + 4), f"{name}\n{note}", "black", font)

        if self._preview:
            small = thumbnail(self._preview.picture, side)._replace(shape=self._preview.shape)
            note = f"box {tuple(self._box)}" if self._box else "whole image"
            place(small.outlined(self._box), 8, 28, side, f"Query: {self._query['name']}", note)
        for k, (hit, picture) in enumerate(zip(shown, hit_pictures(shown), strict=True)):
            x, y = side + 24 + k % 4 * across, 28 + k // 4 * down
            # A still is saved with its notebook, and a distance's last digits depend on the processor.
            place(picture, x, y, SIZE, f"{k + 1}. {self._name(hit.path)}", f"{hit.height}×{hit.width} area")
        return page


def _key(path: str) -> str:
    """A path in ASCII, which survives the trip to the browser whatever its bytes."""
    return quote(path, errors="surrogatepass")


def _path(key: str) -> str:
    return unquote(key, errors="surrogatepass")


def _naming(name: str, function: Callable[..., Result], image: types.Image, *arguments: object) -> Result:
    """Call ``function(image, ...)``, with errors that give the name on show instead of a path."""
    try:
        return function(image, *arguments)
    except (OSError, ValueError) as error:
        if getattr(error, "strerror", None):
            raise OSError(f"cannot read {name}: {error.strerror}") from error  # type: ignore[union-attr]
        raise ValueError(str(error).replace(str(image), name) if is_path(image) else str(error)) from error
