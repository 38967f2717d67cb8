"""Add images to an index, and search it."""

import os
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Self, cast

import numpy as np

from .._core.arguments import choice, feature_synonyms, is_path
from .._core.images import as_image
from .._core.types import Box, Image, StrPath
from .adding import Added, Paths, add
from .feedback import Query, Search
from .fitting import update_vectors
from .following import absolute, inside
from .hits import Hits
from .method import Method
from .pictures import check_scale, crop, scale_of, stored_scale
from .regions import RegionMethod
from .store import Store
from .table import Table
from .windows import WindowMethod

METHODS: dict[str, type[Method]] = {"embedding": WindowMethod, "gmrf": RegionMethod}


class TextureIndex:
    """A collection of images that can be searched by texture, kept in one SQLite file.

    Parameters
    ----------
    path : str or path
        Opened if it exists, and otherwise created. Paths are stored relative to it.
    feature : {"embedding", "gmrf"}, optional
        The default uses `TextureEmbedding` on overlapping windows of every size. ``gmrf`` is the retrieval
        paper's method, and takes one grey scale. An existing index keeps its own.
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

    @feature_synonyms
    def __init__(self, path: StrPath, feature: str | None = None, **options: str | float) -> None:
        method = None if feature is None else choice("feature", feature, METHODS)
        options = {key: _plain(value) for key, value in options.items()}
        self.path = Path(path).expanduser().resolve()
        asked = options if method is None else {"method": method, **options}
        name = method or next(iter(METHODS))
        is_new = not self.path.is_file() or self.path.stat().st_size == 0
        self._store = Store(
            self.path, {"method": name} | (asdict(METHODS[name](**options)) if is_new else {})
        )
        settings = dict(self._store.settings)
        try:
            self.method: str = settings.pop("method")
            self._method = METHODS[self.method](**settings)
        except (KeyError, TypeError, ValueError):  # an index from before this setting had a checksum
            raise self._store.damaged("method") from None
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
        """Add a folder, a file, or a list of either, and return what changed.

        Unchanged files are skipped. Changed ones, and those whose records are damaged, are read again. An
        image that was renamed or moved keeps one entry, and one deleted from a folder is forgotten.

        Work is committed as it goes, so after an interruption the same call finishes the job. A file that
        cannot be used is reported in a warning and in the result, and the rest go in.
        """
        return add(self._store, self._method, images, progress)

    def remove(self, images: Paths) -> int:
        """Forget a file, all under a folder, or a list of either, and return how many. No file is touched."""
        stored, ids = self._store.entries(), set[int]()
        for image in [images] if is_path(images) else images:
            if not os.fspath(image):
                raise ValueError("an empty path names no image, so nothing was removed")
            found = [path] if (path := absolute(image)) in stored else inside(image, stored)
            if not found:
                raise ValueError(f"{path} is not in the index, so nothing was removed")
            ids.update(stored[other].id for other in found)
        self._store.delete(ids)
        update_vectors(self._store, self._method)
        return len(ids)

    def search(self, image: Image, box: Box | None = None, top: int = 10) -> Hits:
        """The ``top`` images with an area most like the query, at ½ to 2× its size.

        Parameters
        ----------
        image : path, or array of one grey or colour image
        box : (top, left, height, width) in pixels, optional
            The part of the image to look for, at least 32×32. By default all of it.
        top : int
        """
        area = crop(as_image(image, self._method.color), box)
        if scale := scale_of(area, self._method):
            check_scale(stored_scale(self._store), scale, "the query")
        table = self._table
        if table is None or table.revision != self._store.get("revision"):
            table = self._table = Table(self._store, self._method, table)
        if table.damaged:
            message = "these images have damaged records, and are left out until they are added again:"
            warnings.warn("\n".join([message, *table.damaged]), stacklevel=2)
        elif not table.paths:
            warnings.warn(f"the index {self.path} is empty; check its path, or add images", stacklevel=2)
        if not table.paths:
            return Hits(table, Search(np.empty(0), Query(np.empty((1, 0)), np.empty((1, 2))), {}, {}), top)
        query, source = self._method.query(area, table.transform), None
        # The paper's method knows only its regions.
        if box is not None and is_path(image) and self.method != "gmrf" and absolute(image) in table.places:
            source = absolute(image), cast(Box, tuple(map(int, box)))
        return Hits(table, Search(query.vectors[0], query, {}, {}, source), top)


def _plain(option: str | float) -> str | float:
    """As JSON can hold it."""
    option = option.item() if isinstance(option, np.generic) else option
    return option.lower() if isinstance(option, str) else option
