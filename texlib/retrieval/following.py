"""Tell which stored images have left their paths, without taking an unplugged drive for a deletion."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from .._core.arguments import full_path
from .._core.types import StrPath


def absolute(path: StrPath) -> str:
    """One spelling for a file, however its folder was reached."""
    folder, name = os.path.split(full_path(path))
    return str(Path(folder).resolve() / name)


def inside(folder: StrPath, paths: Iterable[str]) -> list[str]:
    start = os.path.join(full_path(folder).resolve(), "")
    return [path for path in paths if path.startswith(start)]


def drives_of(paths: Iterable[str]) -> set[str]:
    """The mount points that lead to some files."""
    folders = {
        str(parent) for folder in set(map(os.path.dirname, paths)) for parent in Path(folder, "_").parents
    }
    return set(filter(os.path.ismount, folders))


def gone(paths: Iterable[str], found: Collection[str], drives: Iterable[str]) -> set[str]:
    """Those of ``paths`` that certainly name no file now, given the files ``found`` and the known drives."""
    unplugged = tuple(os.path.join(drive, "") for drive in drives if _is_bare(drive))
    spellings = {_folded(path): path for path in found}

    def is_gone(path: str) -> bool:
        try:
            status = os.lstat(path)
            # Where names ignore case, the old spelling of a renamed file still opens it.
            other = spellings.get(_folded(path))
            return other is not None and os.path.samestat(status, os.lstat(other))
        except (FileNotFoundError, NotADirectoryError):
            return not path.startswith(unplugged)
        except OSError:  # such as a locked folder, or a share that does not answer
            return False

    return {path for path in paths if path not in found and is_gone(path)}


def _is_bare(folder: str) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        return True


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()
