"""The index file: one SQLite database. docs/index.md describes the format."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from .._legacy import indexes
from .following import after_move

APPLICATION_ID = int.from_bytes(b"TXIX")
FORMAT_VERSION = 2
_WAIT = 60  # seconds for another process's commit
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    # Ids are never reused, so a reader can tell a re-read image from the one that it holds.
    "CREATE TABLE images (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE NOT NULL,"
    " size INTEGER NOT NULL, modified INTEGER NOT NULL, height INTEGER NOT NULL, width INTEGER NOT NULL,"
    " data BLOB NOT NULL)",
    # Made from images.data with the current transform, and kept only to make opening quick.
    "CREATE TABLE areas (id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, data BLOB NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE checksums (id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,"
    " images INTEGER NOT NULL, areas INTEGER)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_SETTINGS = {  # the type of each in SQLite
    **dict.fromkeys(["method", "grey_scale", "drives", "elsewhere"], "text"),
    **dict.fromkeys(
        ["revision", "fitted_last_id", "fitted_count", "transform_checksum", "method_checksum"], "integer"
    ),
    **dict.fromkeys(["home", "transform"], "blob"),
}
_ADVICE = ". Delete it, and add the images again"

Stamp = tuple[int, int]  # a file's size and modification time


class Entry(NamedTuple):
    """What is known of a stored image without reading its data."""

    id: int
    stamp: Stamp
    shape: tuple[int, int]


class Record(NamedTuple):
    path: str
    stamp: Stamp
    shape: tuple[int, int]
    data: bytes


class Store:
    """Every call opens its own short connection, so a store is safe in threads and forked workers."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        """Open the file, or create it with ``settings`` if it is absent or empty."""
        self.path, self._folder = path, str(path.parent)
        with self._connect("rwc") as db:
            db.execute("PRAGMA schema_version")  # undoes a write that was killed half way
            if path.stat().st_size == 0:
                db.execute("BEGIN IMMEDIATE")
                if not db.execute("PRAGMA schema_version").fetchone()[0]:  # another process may have won
                    for statement in _SCHEMA:
                        db.execute(statement)
                    _put(db, method=json.dumps(settings), revision=0)
                    _put(db, method_checksum=_settings_checksum(settings))
                db.execute("COMMIT")
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise ValueError(f"{path} is not a texture index")
            if (version := _version(db)) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has the newer format version {version}; this texlib reads up to {FORMAT_VERSION}"
                )
        self.settings: dict[str, Any] = self.get("method")
        if self.get("method_checksum") not in (None, _settings_checksum(self.settings)):
            raise self.damaged("method")

    @contextmanager
    def _connect(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        try:
            uri = f"{sqlite_uri(self.path)}?mode={mode}"
            with closing(sqlite3.connect(uri, _WAIT, uri=True, isolation_level=None)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise ValueError(f"{self.path} is not a texture index") from None
            advice = _ADVICE if _is_corruption(error) else ""
            raise OSError(f"cannot use the index {self.path}: {error}{advice}") from error

    @contextmanager
    def _change(self) -> Iterator[sqlite3.Connection]:
        """One transaction. It also brings the file up to date, so merely reading an index never alters it."""
        with self._connect() as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            indexes.migrate(db)
            if (located := self._located(db)) is not None:
                self._set_paths(db, {number: paths[0] for number, paths in located.items()})
                others = [
                    (k, [os.fsdecode(self._key(path)) for path in paths[1:]]) for k, paths in located.items()
                ]
                _put(db, elsewhere=json.dumps([(number, keys) for number, keys in others if keys]))
            _put(db, home=os.fsencode(self._folder), method_checksum=_settings_checksum(self.settings))
            yield db
            db.execute("UPDATE settings SET value = value + 1 WHERE name = 'revision'")
            db.execute("COMMIT")

    def _located(self, db: sqlite3.Connection) -> dict[int, list[str]] | None:
        """`after_move`, or None if every image is where its stored path says."""
        home, elsewhere = os.fsdecode(self._get(db, "home") or self._folder), self._get(db, "elsewhere")
        if home == self._folder and not elsewhere:
            return None
        rows = db.execute("SELECT id, path, size FROM images")
        images = {number: (os.fsdecode(key), size) for number, key, size in rows}
        return after_move(images, self._folder, home, dict(elsewhere or []))

    def _get(self, db: sqlite3.Connection, name: str) -> Any:
        """A setting, checked. Text holds JSON."""
        select = "SELECT typeof(value), CAST(value AS BLOB) FROM settings WHERE name = ?"
        kind, value = db.execute(select, [name]).fetchone() or ("null", b"")
        with suppress(ValueError):
            if kind == _SETTINGS[name] or (kind == "null" and name not in ("method", "revision")):
                return json.loads(value) if kind in ("text", "integer") else value or None
        raise self.damaged(name)

    def damaged(self, setting: str) -> OSError:
        return OSError(f"cannot use the index {self.path}: its setting {setting!r} is damaged{_ADVICE}")

    def _key(self, path: str) -> bytes:
        """Relative to the index, so the two can move together. Bytes, as not every file name is text."""
        same_drive = os.path.splitdrive(path)[0] == self.path.drive
        return os.fsencode((os.path.relpath(path, self._folder) if same_drive else path).replace(os.sep, "/"))

    def _set_paths(self, db: sqlite3.Connection, paths: Mapping[int, str]) -> None:
        # Paths are unique, and one image may be taking another's, so all let go first.
        db.executemany("UPDATE images SET path = id WHERE id = ?", [[number] for number in paths])
        rows = [(self._key(path), number) for number, path in paths.items()]
        db.executemany("UPDATE OR REPLACE images SET path = ? WHERE id = ?", rows)

    def _entries(self, db: sqlite3.Connection) -> dict[str, Entry]:
        located = self._located(db)
        rows = db.execute("SELECT path, id, size, modified, height, width FROM images ORDER BY id")
        return {
            located[number][0] if located else _path(self._folder, key): Entry(
                number, (size, modified), (height, width)
            )
            for key, number, size, modified, height, width in rows
        }

    def entries(self) -> dict[str, Entry]:
        """By absolute path, in order of id."""
        with self._connect() as db:
            db.execute("BEGIN")
            return self._entries(db)

    def is_at_home(self) -> bool:
        """Whether the file is known to be where it was last changed."""
        return bool(self.get("home") == os.fsencode(self._folder))

    def get(self, name: str) -> Any:
        """A setting, or None. ``revision`` grows with every change."""
        with self._connect() as db:
            return self._get(db, name)

    def put_setting(self, name: str, value: object) -> None:
        with self._change() as db:
            _put(db, **{name: json.dumps(value)})

    def count(self) -> int:
        with self._connect() as db:
            return int(db.execute("SELECT count(*) FROM images").fetchone()[0])

    def ids(self, table: str) -> set[int]:
        with self._connect() as db:
            indexes.as_current(db)
            return {number for (number,) in db.execute(f"SELECT id FROM {table}")}

    def blobs(self, table: str, ids: Iterable[int]) -> Iterator[bytes | None]:
        """The ``data`` of each id, or None if it is absent or damaged. No lock is held between them."""
        with self._connect() as db:
            indexes.as_current(db)
            expected = f"(SELECT {table} FROM checksums WHERE id = :id)"
            source = "areas AS own JOIN images USING (id)" if table == "areas" else "images AS own"
            select = f"SELECT CAST(own.data AS BLOB), height, width, {expected} FROM {source} WHERE id = :id"
            for number in ids:
                try:
                    rows = db.execute(select, {"id": number}).fetchall()
                except sqlite3.DatabaseError as error:
                    if not _is_corruption(error):
                        raise
                    rows = []
                sound = (data for data, *shape, total in rows if total in (None, _checksum(data, shape)))
                yield next(sound, None)

    def put(self, records: list[Record], moves: Mapping[int, Record]) -> None:
        """Add or replace records, and give the images with some ids a new path and stamp: all or none."""
        if not (records or moves):
            return
        with self._change() as db:
            self._set_paths(db, {number: record.path for number, record in moves.items()})
            stamps = [(*record.stamp, number) for number, record in moves.items()]
            db.executemany("UPDATE images SET size = ?, modified = ? WHERE id = ?", stamps)
            for path, stamp, shape, data in records:
                row = self._key(path), *stamp, *shape, data
                number = db.execute("REPLACE INTO images VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
                db.execute("INSERT INTO checksums VALUES (?, ?, NULL)", [number, _checksum(data, shape)])

    def seal(self, areas_of: indexes.AreasOf, entries: list[Entry]) -> list[Entry]:
        """Give checksums to the sound records that lack them, and return the others."""
        return indexes.seal(self, self._change, _checksum, areas_of, entries)

    def transform(self) -> bytes | None:
        """None if there is none yet, or it is damaged."""
        with self._connect() as db:
            db.execute("BEGIN")
            transform, expected = self._get(db, "transform"), self._get(db, "transform_checksum")
        return transform if transform and expected in (None, zlib.crc32(transform)) else None

    def put_transform(self, transform: bytes, last_id: int, count: int) -> None:
        """Replace the transform, noting which images it saw, and drop the areas made with the old one."""
        with self._change() as db:
            _put(db, transform=transform, transform_checksum=zlib.crc32(transform))
            _put(db, fitted_last_id=last_id, fitted_count=count)
            db.execute("DELETE FROM areas")

    def put_areas(self, transform: bytes, areas: Mapping[Entry, bytes]) -> None:
        """Store areas, unless another process has meanwhile changed the transform or removed the image."""
        with self._change() as db:
            for entry, data in areas.items() if self._get(db, "transform") == transform else ():
                db.execute("REPLACE INTO areas SELECT id, ? FROM images WHERE id = ?", [data, entry.id])
                db.execute(
                    "UPDATE checksums SET areas = ? WHERE id = ?", [_checksum(data, entry.shape), entry.id]
                )

    def delete(self, ids: Iterable[int]) -> None:
        with self._change() as db:
            db.executemany("DELETE FROM images WHERE id = ?", [(number,) for number in ids])


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host, so the server of a Windows share goes into the path: file:////server/share."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _path(folder: str, key: bytes) -> str:
    return os.path.normpath(os.path.join(folder, os.fsdecode(key)))


def _checksum(data: bytes, shape: Iterable[int]) -> int:
    return zlib.crc32(data, zlib.crc32("{}x{}".format(*shape).encode()))


def _settings_checksum(settings: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(settings).encode())


def _is_corruption(error: sqlite3.DatabaseError) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_CORRUPT


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _put(db: sqlite3.Connection, **settings: object) -> None:
    db.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())
