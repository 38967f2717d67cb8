"""Bring an index into step with some files and folders."""

import os
import time
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from .._core.arguments import full_path, is_path
from .._core.compute import spans, threaded
from .._core.files.folders import find_images
from .._core.files.reading import read_file
from .._core.grey_scale import GreyScale
from .._core.jobs import for_each
from .._core.types import StrPath
from .fitting import areas_of, update_vectors
from .following import absolute, drives_of, gone, inside
from .method import LearningMethod, Method
from .pictures import check_scale, crop, scale_of, stored_scale
from .store import Entry, Record, Stamp, Store

_COMMIT_SECONDS = 0.5  # the most work that a kill can lose
_MOST_NAMED = 10  # files of each kind in a report

Paths = StrPath | Iterable[StrPath]


class _Counts(NamedTuple):
    added: int
    unchanged: int
    failed: dict[str, str]


class Added(_Counts):
    """What `TextureIndex.add` did. It unpacks as ``added, unchanged, failed``.

    Attributes
    ----------
    added, unchanged : int
        Files that are new or were read again, and files that were skipped.
    failed : dict
        The reason that each path was left out.
    moved : dict
        The new path of each old one.
    removed, repaired : list of str
        Paths whose files were deleted, and paths whose damaged records were read again.
    """

    moved: Mapping[str, str] = {}
    removed: Sequence[str] = ()
    repaired: Sequence[str] = ()

    def __repr__(self) -> str:
        counts, lines = f"{self.added} added, {self.unchanged} unchanged, {len(self.failed)} failed", []
        moves = [f"{old} → {new}" for old, new in self.moved.items()]
        for kind, names in {"moved": moves, "removed": self.removed, "repaired": self.repaired}.items():
            counts += f", {len(names)} {kind}" if names else ""
            lines += [f"{kind}: {name}" for name in names[:_MOST_NAMED]]
        return "\n".join([counts, *lines, *self.failed.values()])


def add(store: Store, method: Method, images: Paths, progress: bool) -> Added:
    sources = [images] if is_path(images) else list(images)
    found, stored = {path: _stamp(path) for path in map(absolute, find_images(sources))}, store.entries()
    drives = set(store.get("drives") or [])
    changed = [path for path in found if path not in stored or stored[path].stamp != found[path]]
    folders = {str(full_path(source).resolve()) for source in sources if full_path(source).is_dir()}
    covered = _covered(folders, found, stored)
    sizes = {stamp[0] for path in changed if (stamp := found[path])}
    absent = gone(
        covered | {path for path, entry in stored.items() if entry.stamp[0] in sizes}, found, drives
    )
    is_lost = not store.is_at_home() and not found.keys() & stored.keys()

    if not (used := drives_of(found)) <= drives:
        store.put_setting("drives", sorted(drives | used))
    kept = {path: stored[path] for path in found.keys() - set(changed)}
    damaged = _damaged(store, method, kept)
    failed: dict[str, str] = {}
    records = _records(store, method, sorted([*changed, *damaged]), progress, failed)
    moved = _write(store, records, {path: stored[path] for path in sorted(absent)})

    bare = [folder for folder in sorted(folders) if not (inside(folder, found) or find_images(folder))]
    spared = {path for folder in bare for path in inside(folder, stored)}
    removed = [] if is_lost and not moved else sorted((absent & covered) - spared - moved.keys())
    if removed:
        store.delete(stored[path].id for path in removed)
    if others := [path for path in update_vectors(store, method) if path not in failed]:
        _write(store, _records(store, method, others, progress, failed), {})
        update_vectors(store, method)

    added = len({*changed, *damaged} - failed.keys()) - len(moved)
    report = Added(added, len(kept.keys() - damaged - failed.keys()), failed)
    report.moved, report.removed = moved, removed
    report.repaired = sorted({*damaged, *others} - failed.keys())
    _warn(report, bare, len(spared - moved.keys()))
    return report


def _covered(folders: set[str], found: Iterable[str], stored: Collection[str]) -> set[str]:
    """The stored images that were in the folders, or in others that those link to."""
    searched = set(map(os.path.dirname, found)) if folders else set()
    linked = {path for path in stored if os.path.dirname(path) in searched}
    return linked.union(*(inside(folder, stored) for folder in folders))


def _damaged(store: Store, method: Method, entries: Mapping[str, Entry]) -> set[str]:
    ids, projected = [entry.id for entry in entries.values()], store.ids("areas")

    def unreadable(part: slice) -> list[int]:
        tables = {"images": ids[part], "areas": [number for number in ids[part] if number in projected]}
        pairs = (
            pair for name, own in tables.items() for pair in zip(own, store.blobs(name, own), strict=True)
        )
        return [number for number, data in pairs if data is None]

    damaged = set[int]().union(*threaded(unreadable, spans(len(ids), 256)))
    if (transform := store.transform()) or not isinstance(method, LearningMethod):
        unsound = store.seal(partial(areas_of, store, method, transform), list(entries.values()))
        damaged |= {entry.id for entry in unsound}
    return {path for path, entry in entries.items() if entry.id in damaged}


def _records(
    store: Store, method: Method, paths: list[str], progress: bool, failed: dict[str, str]
) -> Iterator[Record]:
    """Read files. Those that cannot be used go into ``failed``."""
    is_empty = not store.count()
    known = None if is_empty else stored_scale(store)
    results = for_each(_read, [(path, method) for path in paths], "Adding" if progress else None)
    for result, path in zip(results, paths, strict=True):
        if isinstance(result, str):
            failed[path] = result
            continue
        record, scale = result
        if scale and is_empty and not known:  # the first image sets the index's scale
            store.put_setting("grey_scale", known := scale)
        try:
            check_scale(known, scale, path)
        except ValueError as error:
            failed[path] = str(error)
        else:
            yield record


def _write(store: Store, records: Iterable[Record], absent: Mapping[str, Entry]) -> dict[str, str]:
    """Commit as they come. One that equals the record of an ``absent`` file is that image, moved."""
    alike: dict[tuple, list[str]] = {}
    ids = (entry.id for entry in absent.values())
    for (path, entry), data in zip(absent.items(), store.blobs("images", ids), strict=True):
        alike.setdefault((entry.stamp[0], hash(data)), []).append(path)
    moved, new, moves, committed = {}, list[Record](), dict[int, Record](), time.monotonic()
    try:
        for record in records:
            if olds := alike.get((record.stamp[0], hash(record.data))):
                moved[old := olds.pop(0)] = record.path
                moves[absent[old].id] = record
            else:
                new.append(record)
            if time.monotonic() - committed > _COMMIT_SECONDS:
                store.put(new, moves)
                new, moves, committed = [], {}, time.monotonic()
    finally:
        store.put(new, moves)
    return moved


def _stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None  # reading it will say why
    return status.st_size, status.st_mtime_ns


def _read(path: str, method: Method) -> tuple[Record, GreyScale | None] | str:
    """An image's record and grey scale, or why it cannot be added."""
    stamp = _stamp(path) or (0, 0)  # first, so that a file saved again meanwhile is seen as changed
    try:
        image = crop(read_file(path, color=method.color), None)
        return Record(path, stamp, image.shape[:2], method.extract(image)), scale_of(image, method)
    except (OSError, ValueError) as error:
        return str(error) if path in str(error) else f"{path}: {error}"


def _warn(report: Added, bare: list[str], spared: int) -> None:
    why = f", as if a drive were unplugged, so {spared} stay in the index; `remove` forgets them"
    for heading, lines in {
        f"there are no images in these folders{why if spared else ''}": bare,
        "these images had damaged records, and were read again": report.repaired,
        f"{len(report.failed)} images were left out": report.failed.values(),
    }.items():
        if lines:
            warnings.warn("\n".join([f"{heading}:", *lines]), stacklevel=4)
