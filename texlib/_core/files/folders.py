"""Find the image files in folders."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from ..arguments import full_path

IMAGE_SUFFIXES = {
    *(".tif", ".tiff", ".btf", ".tf8", ".gtif", ".gtiff", ".geotiff", ".lsm", ".svs", ".ndpi", ".qptiff"),
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".gif", ".bmp", ".webp", ".avif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".ras", ".tga"),
    *(".heic", ".heif"),  # unreadable without a Pillow plug-in, but to be reported, not passed over
}
# Folders in which systems keep thumbnails, deleted files and old versions, in lower case.
_SYSTEM_FOLDERS = {
    *("__macosx", "$recycle.bin", "system volume information", "lost+found"),
    *("@eadir", "#recycle", "#snapshot", "@__thumb", "@recycle", "@recently-snapshot", "@transcode"),
}


def find_images(source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """List the image files in folders and their subfolders.

    Parameters
    ----------
    source : path or iterable of paths
        Folders are searched by extension, passing over hidden ones and a system's thumbnails.
        A file named here is kept whatever its extension.

    Returns
    -------
    list of Path
        Absolute, sorted and without repeats.

    Examples
    --------
    >>> from importlib.resources import files
    >>> find_images(files("skimage") / "data")[0].name
    'astronaut.png'
    """
    found = set()
    for item in [source] if isinstance(source, str | os.PathLike) else source:
        path = full_path(item)
        if not path.exists():
            raise FileNotFoundError(f"no such file or folder: {path}")
        if not path.is_dir():
            found.add(path)
        visited = set()
        for folder, subfolders, names in os.walk(path, onerror=_report_unreadable, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:  # links may form a loop
                subfolders.clear()
                continue
            visited.add(real)
            subfolders[:] = [
                name for name in sorted(subfolders) if name[0] != "." and name.lower() not in _SYSTEM_FOLDERS
            ]
            files = (Path(folder, name) for name in names if name[0] != ".")
            found.update(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(found)


def _report_unreadable(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        warnings.warn(f"cannot list {error.filename}: {error.strerror}", stacklevel=2)
