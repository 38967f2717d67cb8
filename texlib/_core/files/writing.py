"""Write files so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..types import StrPath

_PREFIX = ".texlib-partial-"


def check_target(target: StrPath, overwrite: bool = True) -> Path:
    """Refuse a path that could not be written. A link stands for the file that it leads to."""
    path = Path(target).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise IsADirectoryError(f"cannot write {path}: it is a folder or a device, so give a file's name")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")
    if not all(os.access(each, os.W_OK) for each in (path.parent, path) if each.exists()):
        raise PermissionError(f"cannot write {path}: it or its folder is read-only")
    return path


@contextmanager
def whole_file(target: StrPath) -> Iterator[Path]:
    """A path to write to, which takes the target's place once the block has succeeded."""
    path = check_target(target)
    with scratch_folder(path.parent) as folder:
        yield (partial := folder / path.name)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that goes at the end of the block or, after a kill, at the next use of ``parent``."""
    for earlier in parent.glob(f"{_PREFIX}*/work"):  # made under the lock, which a dead process has let go
        with suppress(Timeout, OSError), FileLock(earlier.with_name("lock"), timeout=0):
            shutil.rmtree(earlier.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "lock")),
    ):
        Path(folder, "work").mkdir()
        yield Path(folder, "work")
