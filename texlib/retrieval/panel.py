"""Search an index by mouse or keyboard. The browser sends actions; each is answered with what to draw."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, unquote

import anywidget
import traitlets

from .._core import types
from .._core.arguments import is_path, whole_number
from .._core.files.tables import csv_text
from .._core.types import Box, StrPath
from .hits import Hits
from .index import TextureIndex
from .names import matching, short_names
from .session import Session, State, Subject
from .still import still
from .thumbnails import hit_pictures, jpeg, readable, thumbnail

MOST_RESULTS = 100
MOST_LISTED = 200  # names sent to the browser; typing narrows a longer list
QUERY_SIZE = 720
_EMPTY = "The index is empty. Add images with index.add(folder)."


class SearchPanel(anywidget.AnyWidget):
    """Pick or upload an image, drag a rectangle, tick the results and refine, in JupyterLab.

    A static page shows a still picture instead. An image or box that cannot be searched gives a message
    in the panel, and the last results stay. Marks and rounds live in the kernel, and survive a reload.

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
    marks : dict
        Whether each marked image is relevant, by path.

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
    _csv = traitlets.Unicode().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    def __init__(
        self, index: TextureIndex, image: types.Image | None = None, box: Box | None = None, top: int = 8
    ) -> None:
        self._session = Session(index, whole_number("top", top, 1, MOST_RESULTS))
        super().__init__()
        self.index = index
        self._drawn: State | None = None
        self._uploads: Path | None = None
        self.on_msg(self._on_message)
        self._act("find", text="")
        if self._names:
            first = next((path for path in self._names if os.path.exists(path)), next(iter(self._names)))
            self._act("open", image=first if image is None else image)
        if box is not None and self._session.state:
            self._act("box", box=box)
        self._session.history.clear()
        self._draw(self._status["message"])

    @property
    def hits(self) -> Hits | None:
        return self._session.state.hits if self._session.state else None

    @property
    def marks(self) -> dict[str, bool]:
        return self._session.state.marks if self._session.state else {}

    def _on_message(self, _: object, message: dict, buffers: list | None) -> None:
        self.send("heard")  # so that the page can tell a slow search from a kernel that has gone
        self._act(**message, data=b"".join(buffers or []))

    def _act(self, action: str, **details: object) -> None:
        """Do one thing that the user asked for, and report how it went."""
        message = ""
        try:
            getattr(self, f"_on_{action}")(**details)
        except (OSError, ValueError, TypeError) as error:
            message = readable(str(error))
        finally:
            self._draw(message)

    def _on_find(self, text: str, **_: object) -> None:
        self._names = short_names(self.index.paths)
        found = matching(self._names, text)
        listed = [[_key(path), self._names[path]] for path in found[:MOST_LISTED]]
        self._choices = {"listed": listed, "found": len(found), "total": len(self._names)}

    def _on_pick(self, key: str, **_: object) -> None:
        self._on_open(_path(key))

    def _on_upload(self, name: str, start: int, last: bool, data: bytes) -> None:
        """Files come in pieces, because the server drops the connection at a message over 10 MB."""
        if self._uploads is None:
            self._uploads = Path(tempfile.mkdtemp(prefix="texlib-"))
            weakref.finalize(self, shutil.rmtree, self._uploads, ignore_errors=True)
        if not start:
            self._upload = self._uploads / f"{self._status['answers']}{Path(name).suffix}"
        with self._upload.open("ab") as file:
            file.write(data)
        if last:
            try:
                self._on_open(self._upload, readable(name))
            finally:
                states = filter(None, [*self._session.history, self._session.state])
                wanted = {state.subject.image for state in states if is_path(state.subject.image)}
                for other in set(self._uploads.iterdir()) - wanted:
                    other.unlink()

    def _on_open(self, image: types.Image, name: str = "") -> None:
        name = name or (self._name(image) if is_path(image) else "array")
        with _naming(name, image):
            self._session.search(Subject(image, name, thumbnail(image, QUERY_SIZE)), None)

    def _on_box(self, box: Box | None, **_: object) -> None:
        state = self._session.current()
        box = None if box is None else cast(Box, tuple(whole_number("each part of box", n, 0) for n in box))
        if box != state.box and (state.box or box != (0, 0, *state.subject.preview.shape)):
            with _naming(state.subject.name, state.subject.image):
                self._session.search(state.subject, box)

    def _on_top(self, top: int, **_: object) -> None:
        self._session.show(whole_number("the number of results", top, 1, MOST_RESULTS))

    def _on_mark(self, key: str, verdict: bool | None, **_: object) -> None:
        self._session.mark(_path(key), verdict)

    def _on_refine(self, **_: object) -> None:
        self._session.refine()

    def _on_undo(self, **_: object) -> None:
        self._session.undo()

    def _draw(self, message: str) -> None:
        """Tell the page the state. Pictures are sent only when they change."""
        state, drawn = self._session.state, self._drawn
        with self.hold_sync():
            if state and not (drawn and state.subject is drawn.subject):
                _, name, preview = state.subject
                self._query = {"name": name, "shape": preview.shape, "jpeg": jpeg(preview.picture)}
            if state and not (drawn and state.hits is drawn.hits):
                self._draw_results(state.hits)
            self._drawn = state
            self._status = {
                "box": state and state.box,
                "top": self._session.top,
                "most": MOST_RESULTS,
                "round": len(state.rounds) if state else 0,
                "marks": [[_key(path), self._name(path), verdict] for path, verdict in self.marks.items()],
                "waiting": len(state.ticks) if state else 0,
                "undoable": bool(self._session.history),
                "message": message or ("" if self._names else _EMPTY),
                "answers": self._status.get("answers", 0) + 1,  # so that even an unchanged state is sent
            }

    def _draw_results(self, hits: Hits) -> None:
        if any(path not in self._names for path in hits.paths):  # the index has grown
            self._on_find("")
        self._results = [
            {"key": _key(hit.path), "name": self._name(hit.path), "distance": f"{hit.distance:.3f}"}
            | {"jpeg": jpeg(picture)}
            for hit, picture in zip(hits, hit_pictures(hits), strict=True)
        ]
        self._csv = csv_text(hits.to_frame().assign(path=list(map(readable, hits.paths))))

    def _name(self, path: StrPath) -> str:
        return self._names.get(os.fspath(path)) or readable(Path(path).name)

    def __repr__(self) -> str:
        return f"<SearchPanel: {len(self._results)} results>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs)  # type: ignore[misc]
        picture = still(self._session.state, self._status["message"], self._name)
        return data | {"image/jpeg": jpeg(picture)}, metadata


def _key(path: str) -> str:
    """A path in ASCII, which survives the trip to the browser whatever its bytes."""
    return quote(path, errors="surrogatepass")


def _path(key: str) -> str:
    return unquote(key, errors="surrogatepass")


@contextmanager
def _naming(name: str, image: types.Image) -> Iterator[None]:
    """Let errors give the name on show instead of a path."""
    try:
        yield
    except (OSError, ValueError) as error:
        if getattr(error, "strerror", None):
            raise OSError(f"cannot read {name}: {error.strerror}") from error  # type: ignore[union-attr]
        raise ValueError(str(error).replace(str(image), name) if is_path(image) else str(error)) from error
