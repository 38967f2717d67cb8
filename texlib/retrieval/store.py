"""The index file: one SQLite database. docs/index.md describes the format."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

APPLICATION_ID = int.from_bytes(b"TXIX")
FORMAT_VERSION = 1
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
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Entry(NamedTuple):
    """What is known of a stored image without reading its data."""

    id: int
    stamp: tuple[int, int]  # the file's size and modification time
    shape: tuple[int, int]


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
                    db.execute(
                        "INSERT INTO settings VALUES ('method', ?), ('revision', 0)", [json.dumps(settings)]
                    )
                db.execute("COMMIT")
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise ValueError(f"{path} is not a texture index")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has the newer format version {version}; this texlib reads up to {FORMAT_VERSION}"
                )
        self.settings: dict[str, Any] = json.loads(self.get("method"))

    @contextmanager
    def _connect(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        try:
            uri = f"{self.path.as_uri()}?mode={mode}"
            with closing(sqlite3.connect(uri, _WAIT, uri=True, isolation_level=None)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise ValueError(f"{self.path} is not a texture index") from None
            raise OSError(f"cannot use the index {self.path}: {error}") from error

    @contextmanager
    def _change(self) -> Iterator[sqlite3.Connection]:
        with self._connect() as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.execute("UPDATE settings SET value = value + 1 WHERE name = 'revision'")
            db.execute("COMMIT")

    def _key(self, path: str | Path) -> bytes:
        """Relative to the index, so the two can move together. Bytes, as not every file name is text."""
        same_drive = os.path.splitdrive(path)[0] == self.path.drive
        return os.fsencode(
            (os.path.relpath(path, self._folder) if same_drive else str(path)).replace(os.sep, "/")
        )

    def get(self, name: str) -> Any:
        """A setting, or None. ``revision`` grows with every change."""
        with self._connect() as db:
            return db.execute("SELECT max(value) FROM settings WHERE name = ?", [name]).fetchone()[0]

    def put_setting(self, name: str, value: str) -> None:
        with self._change() as db:
            db.execute("REPLACE INTO settings VALUES (?, ?)", [name, value])

    def count(self) -> int:
        with self._connect() as db:
            return int(db.execute("SELECT count(*) FROM images").fetchone()[0])

    def entries(self) -> dict[str, Entry]:
        """By absolute path, in order of id."""
        with self._connect() as db:
            rows = db.execute(
                "SELECT path, id, size, modified, height, width FROM images ORDER BY id"
            ).fetchall()
        folder = self._folder + os.sep
        return {
            os.path.normpath(os.path.join(folder, os.fsdecode(key))): Entry(
                number, (size, modified), (height, width)
            )
            for key, number, size, modified, height, width in rows
        }

    def blobs(self, table: str, ids: Iterable[int]) -> Iterator[bytes | None]:
        """The ``data`` of each id, or None if it is absent. No lock is held between them."""
        with self._connect() as db:
            for number in ids:
                rows = db.execute(f"SELECT data FROM {table} WHERE id = ?", [number]).fetchall()
                yield rows[0][0] if rows else None

    def put(self, images: Iterable[tuple[str, tuple[int, int], tuple[int, int], bytes]]) -> None:
        """Add or replace (path, stamp, shape, data) records, all or none."""
        rows = [(self._key(path), *stamp, *shape, data) for path, stamp, shape, data in images]
        if rows:
            with self._change() as db:
                db.executemany("REPLACE INTO images VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def put_transform(self, transform: bytes, last_id: int, count: int) -> None:
        """Replace the transform, noting which images it saw, and drop the areas made with the old one."""
        settings = {"transform": transform, "fitted_last_id": last_id, "fitted_count": count}
        with self._change() as db:
            db.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())
            db.execute("DELETE FROM areas")

    def projected(self) -> set[int]:
        with self._connect() as db:
            return {number for (number,) in db.execute("SELECT id FROM areas")}

    def put_areas(self, transform: bytes, areas: dict[int, bytes]) -> None:
        """Store areas, unless another process has meanwhile changed the transform or removed the image."""
        with self._change() as db:
            if db.execute("SELECT value FROM settings WHERE name = 'transform'").fetchone() == (transform,):
                rows = ((data, number) for number, data in areas.items())
                db.executemany("REPLACE INTO areas SELECT id, ? FROM images WHERE id = ?", rows)

    def delete(self, ids: Iterable[int]) -> None:
        with self._change() as db:
            db.executemany("DELETE FROM images WHERE id = ?", [(number,) for number in ids])
