"""Add images to an index, and search it."""

import json
import os
import time
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from .._core.arguments import choice, is_path, whole_number
from .._core.files.folders import find_images
from .._core.files.reading import read_image
from .._core.images import as_image, as_stack
from .._core.jobs import for_each
from .._core.scale import GreyScale, require_scale, scales_of
from .._core.types import Box, Image, StrPath
from .feedback import Search
from .fitting import update_vectors
from .hits import Hits, absolute
from .method import Method
from .regions import RegionMethod
from .store import Store
from .table import Table
from .windows import WindowMethod

METHODS: dict[str, type[Method]] = {"embedding": WindowMethod, "gmrf": RegionMethod}
SMALLEST = 32  # pixels on a side of an image or a query box
_COMMIT_SECONDS = 0.5  # the most work that a kill can lose

Paths = StrPath | Iterable[StrPath]


class Added(NamedTuple):
    """What `TextureIndex.add` did. ``failed`` maps each path that was left out to the reason."""

    added: int
    unchanged: int
    failed: dict[str, str]

    def __repr__(self) -> str:
        counts = f"{self.added} added, {self.unchanged} unchanged, {len(self.failed)} failed"
        return "\n".join([counts, *self.failed.values()])


class TextureIndex:
    """A collection of images that can be searched by texture, kept in one SQLite file.

    Parameters
    ----------
    path : str or path
        Opened if it exists, and otherwise created. Paths are stored relative to it.
    method : {"embedding", "gmrf"}, optional
        The default uses `TextureEmbedding` on overlapping windows of every size. ``gmrf`` is the retrieval
        paper's method, and takes one grey scale. An existing index keeps its own method.
    **options
        Fixed when the index is created. ``embedding`` takes ``color`` and ``rotation_invariant`` (see
        `TextureEmbedding`), and ``cell`` (32): the smallest window is two cells wide, and doubling it makes
        the index a quarter the size. ``gmrf`` takes ``threshold``, ``seed_rule`` and ``diffusion``
        (see `grow_regions`), ``model`` (see `describe`) and ``leftovers`` (False drops texels outside
        regions).

    Examples
    --------
    >>> import tempfile
    >>> from importlib.resources import files
    >>> photos = [files("skimage") / "data" / f"{name}.png" for name in ("brick", "grass", "gravel")]
    >>> with TextureIndex(Path(tempfile.mkdtemp(), "photos.texidx")) as index:
    ...     index.add(photos, progress=False)
    ...     hits = index.search(photos[1], box=(100, 100, 96, 96), top=2)
    3 added, 0 unchanged, 0 failed
    >>> Path(hits[0].path).name, len(hits.refine(relevant=hits[0]))
    ('grass.png', 2)
    """

    def __init__(self, path: StrPath, method: str | None = None, **options: str | float) -> None:
        method = None if method is None else choice("method", method, METHODS)
        options = {key: value.lower() if isinstance(value, str) else value for key, value in options.items()}
        self.path = Path(path).expanduser().resolve()
        asked = options if method is None else {"method": method, **options}
        name = method or next(iter(METHODS))
        is_new = not self.path.is_file() or self.path.stat().st_size == 0
        self._store = Store(
            self.path, {"method": name} | (asdict(METHODS[name](**options)) if is_new else {})
        )
        settings = dict(self._store.settings)
        self.method: str = settings.pop("method")
        self._method = METHODS[self.method](**settings)
        settings = {"method": self.method} | asdict(self._method)
        if any(settings.get(key) != value for key, value in asked.items()):
            raise ValueError(f"{self.path} was made with {settings}, not {asked}; use a new file")
        self._table: Table | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the memory that searches use. Nothing is waiting to be saved."""
        self._table = None

    def __len__(self) -> int:
        return self._store.count()

    def __repr__(self) -> str:
        return f"<TextureIndex {self.path.name!r}: {len(self)} images, method {self.method!r}>"

    @property
    def paths(self) -> list[Path]:
        """The images' absolute paths, sorted."""
        return sorted(map(Path, self._store.entries()))

    def add(self, images: Paths, progress: bool = True) -> Added:
        """Add a folder, a file, or a list of either. Unchanged files are skipped and changed ones read again.

        Work is committed as it goes, so after an interruption the same call finishes the job. A file that
        cannot be used is reported in a warning and in the result, and the rest go in.
        """
        stored, paths = self._store.entries(), dict.fromkeys(map(absolute, find_images(images)))
        changed = [path for path in paths if path not in stored or stored[path].stamp != _stamp(path)]
        records: list[tuple] = []
        known = self._grey_scale() if stored else None
        failed, committed = {}, time.monotonic()
        try:
            results = for_each(
                _read, [(path, self._method) for path in changed], "Adding" if progress else None
            )
            for result, path in zip(results, changed, strict=True):
                if isinstance(result, str):
                    failed[path] = result
                    continue
                *record, scale = result
                if scale and not (known or stored):  # the first image sets the index's scale
                    self._store.put_setting("grey_scale", json.dumps(known := scale))
                try:
                    _check_scale(known, scale, path)
                    records.append((path, *record))
                except ValueError as error:
                    failed[path] = str(error)
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    self._store.put(records)
                    records, committed = [], time.monotonic()
        finally:
            self._store.put(records)
        update_vectors(self._store, self._method)
        if failed:
            warnings.warn("\n".join([f"{len(failed)} images were left out:", *failed.values()]), stacklevel=2)
        return Added(len(changed) - len(failed), len(paths) - len(changed), failed)

    def remove(self, images: Paths) -> int:
        """Forget a file, all under a folder, or a list of either, and return how many. No file is touched."""
        stored, ids = self._store.entries(), set[int]()
        for image in [images] if is_path(images) else images:
            path, folder = absolute(image), os.path.join(Path(image).expanduser().resolve(), "")
            found = [path] if path in stored else [other for other in stored if other.startswith(folder)]
            if not found:
                raise ValueError(f"{path} is not in the index, so nothing was removed")
            ids.update(stored[other].id for other in found)
        self._store.delete(ids)
        update_vectors(self._store, self._method)
        return len(ids)

    def search(self, image: Image, box: Box | None = None, top: int = 10) -> Hits:
        """The ``top`` images with an area most like the query.

        Parameters
        ----------
        image : path, or array of one grey or colour image
        box : (top, left, height, width) in pixels, optional
            The part of the image to look for, at least 32×32. By default all of it.
        top : int
        """
        area = _crop(as_image(image, self._method.color), box)
        if scale := _scale_of(area, self._method):
            _check_scale(self._grey_scale(), scale, "the query")
        table = self._table
        if table is None or table.revision != self._store.get("revision"):
            table = self._table = Table(self._store, self._method, table)
        query = self._method.query(area, table.transform) if table.paths else np.empty(0)
        return Hits(table, Search(query, query, {}, {}), top)

    def _grey_scale(self) -> GreyScale | None:
        stored = self._store.get("grey_scale")
        return GreyScale(*json.loads(stored)) if stored else None


def _scale_of(image: np.ndarray, method: Method) -> GreyScale | None:
    return None if method.ignores_gain else scales_of(as_stack(image, one=True))[0]


def _check_scale(known: GreyScale | None, scale: GreyScale | None, name: str) -> None:
    if known and scale:
        require_scale(known, [scale], lambda _: name, "this index holds")


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None  # reading it will say why
    return status.st_size, status.st_mtime_ns


def _read(path: str, method: Method) -> tuple | str:
    """An image's stamp, shape, data and grey scale, or why it cannot be added."""
    stamp = _stamp(path)  # first, so that a file saved again meanwhile is seen as changed
    try:
        image = _crop(read_image(path, color=method.color), None)
        return stamp, image.shape[:2], method.extract(image), _scale_of(image, method)
    except (OSError, ValueError) as error:
        return str(error) if path in str(error) else f"{path}: {error}"


def _crop(image: np.ndarray, box: Box | None) -> np.ndarray:
    if box is not None:
        if np.shape(box) != (4,):
            raise ValueError(f"box must be (top, left, height, width), not {box!r}")
        top, left, height, width = (whole_number("each part of box", value, -(2**62)) for value in box)
        if (
            min(top, left, height, width) < 0
            or top + height > image.shape[0]
            or left + width > image.shape[1]
        ):
            raise ValueError(
                f"box {top, left, height, width} is outside the {image.shape[0]}×{image.shape[1]} image"
            )
        image = image[top : top + height, left : left + width]
    if min(image.shape[:2]) < SMALLEST:
        kind, size = "image" if box is None else "box", "×".join(map(str, image.shape[:2]))
        raise ValueError(f"the {size} {kind} is smaller than a {SMALLEST}×{SMALLEST} window")
    return image
