"""Indexes of format version 1, from texlib 0.1, which lack checksums."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

AreasOf = Callable[[list], Iterable[dict[Any, np.ndarray]]]  # from entries, batches of each one's areas
_COLUMNS = (
    "id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE, images INTEGER NOT NULL, areas INTEGER"
)


def _is_version_1(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0] < 2)


def as_current(db: sqlite3.Connection) -> None:
    """Let one connection read an old index as a current one, without changing the file."""
    if _is_version_1(db):
        db.execute("CREATE TEMP VIEW checksums (id, images, areas) AS SELECT 0, 0, 0 WHERE 0")


def migrate(db: sqlite3.Connection) -> None:
    """Within a transaction."""
    if _is_version_1(db):
        db.execute(f"CREATE TABLE checksums ({_COLUMNS})")
        db.execute("PRAGMA user_version = 2")


def seal(
    store: Any,
    change: Callable[[], AbstractContextManager[sqlite3.Connection]],
    checksum: Callable[[bytes, list[int]], int],
    areas_of: AreasOf,
    entries: list,
) -> list:
    """A record without a checksum is sound if its data gives areas, and the same ones as it did before."""
    sealed = store.ids("checksums")
    unsealed = [entry for entry in entries if entry.id not in sealed]
    select = "SELECT i.data, a.data, height, width FROM images i LEFT JOIN areas a USING (id) WHERE id = ?"
    for batch in areas_of(unsealed):
        with change() as db:
            for entry, areas in batch.items():
                for data, stored, *shape in db.execute(select, [entry.id]).fetchall():
                    if not stored or _agree(areas, stored):
                        row = entry.id, checksum(data, shape), stored and checksum(stored, shape)
                        db.execute("INSERT OR IGNORE INTO checksums VALUES (?, ?, ?)", row)
                        sealed.add(entry.id)
    return [entry for entry in unsealed if entry.id not in sealed]


def _agree(areas: np.ndarray, data: bytes) -> bool:
    """Up to rounding, which differs between processors."""
    if len(data) != areas.nbytes:
        return False
    stored = np.frombuffer(data, areas.dtype)
    gaps = np.abs(stored["vector"].astype(np.int16) - areas["vector"])
    return np.array_equal(stored["box"], areas["box"]) and gaps.max() <= 1 and gaps.sum(axis=1).max() <= 4
