"""Find stored images after a move, and tell which have gone, without taking an unplugged drive for that."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Mapping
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


def after_move(
    images: Mapping[int, tuple[str, int]], folder: str, home: str, elsewhere: Mapping[int, list[str]]
) -> dict[int, list[str]]:
    """Where each image is or, if it is not to be found now, all that it may be at, the likeliest first.

    ``images`` gives each one's size, and its path from an index that was in ``home`` and is in ``folder``.
    ``elsewhere`` holds the further such paths that earlier moves left open.
    """
    options = {
        number: [
            os.path.normpath(os.path.join(base, each))
            for each in (key, *elsewhere.get(number, []))
            for base in (folder, home)
        ]
        for number, (key, _) in images.items()
    }
    found = {
        number: next(([path] for path in options[number] if _has_size(path, size)), None)
        for number, (_, size) in images.items()
    }
    # One that is absent most likely went wherever the others from its folder did.
    came_along = {_top_folder(key) for k, (key, _) in images.items() if found[k] == options[k][:1]}
    for number, (key, _) in images.items():
        if _top_folder(key) not in came_along:
            options[number][:2] = options[number][1::-1]
    return {number: found[number] or list(dict.fromkeys(options[number])) for number in images}


def _has_size(path: str, size: int) -> bool:
    try:
        return os.path.getsize(path) == size
    except OSError:
        return False


def _top_folder(key: str) -> tuple[str, ...]:
    """Such as ``../photos`` for ``../photos/2020/a.jpg``."""
    folders = key.split("/")[:-1]
    return tuple(folders[: folders.count("..") + 1])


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
