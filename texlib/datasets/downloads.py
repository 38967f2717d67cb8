"""Download, verify and load the data sets.

Each set is a file in ``checksums/``. A line ``@ address [checksum]`` says where the files listed below it
come from: one by one if the address holds ``{file}``, and otherwise from an archive with that checksum.
The other lines are ``file [checksum]``.
"""

import hashlib
import os
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ..folders import find_images
from ..reading import read_image

CHECKSUMS = Path(__file__).with_name("checksums")
TIMEOUT = (3, 10)  # seconds to connect, and of silence afterwards


class DatasetUnavailable(OSError):
    """A data set is not on disk and could not be downloaded."""


class _Source(NamedTuple):
    address: str
    checksum: str
    files: dict[str, str]  # name -> checksum, empty where the archive's covers it


def fetch(name: str) -> Path:
    """Return the folder of a data set, first downloading and verifying any file it lacks.

    The folder is under ``TEXLIB_DATA`` (default ``data``). ``TEXLIB_OFFLINE=1`` forbids downloads.
    Files already there are recognised by stem, in any image format, and are not verified again.

    Parameters
    ----------
    name : {"brodatz", "sipi", "leather", "paint", "kth-tips", "outex-mosaics", "bsds-scenes"}

    Returns
    -------
    Path
        Absolute.

    Raises
    ------
    DatasetUnavailable
        At the first failure, saying why and how to supply the set.

    Examples
    --------
    >>> fetch("brodatz").name  # doctest: +SKIP
    'brodatz'
    """
    sources = _sources(name)
    folder = Path(os.environ.get("TEXLIB_DATA") or "data").expanduser().resolve() / name
    present = _files_by_stem(folder)
    for source in sources:
        missing = [file for file in source.files if _stem(file) not in present]
        if not missing:
            continue
        try:
            if os.environ.get("TEXLIB_OFFLINE", "0") not in ("", "0"):
                raise OSError("TEXLIB_OFFLINE forbids downloads")
            _download(source, missing, folder)
        except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise DatasetUnavailable(
                f"The data set {name!r} is missing or incomplete, and was not downloaded: {error}. "
                f"To supply it, put its files (such as {missing[0]}, from "
                f"{source.address.format(file=missing[0])}) in {folder}, "
                f"or set TEXLIB_DATA to a folder that holds {name}/. See docs/data.md."
            ) from error
    return folder


def load(name: str, stems: Iterable[str] | None = None, color: bool = False) -> dict[str, np.ndarray]:
    """Read the images of a data set, fetching it if need be.

    Parameters
    ----------
    name : str
        As for `fetch`.
    stems : iterable of str, optional
        File names without their extension ("material/stem" for kth-tips), in the order wanted.
        By default all, ground truth included, in natural order: D1, D2, ... D10.
    color : bool
        Return RGB instead of grey.

    Returns
    -------
    dict of str to ndarray of shape (height, width), or (height, width, 3) with `color`

    Examples
    --------
    >>> load("brodatz", ["D57"])["D57"].shape  # doctest: +SKIP
    (640, 640)
    """
    known = sorted((_stem(file) for source in _sources(name) for file in source.files), key=_natural_key)
    wanted = known if stems is None else [stems] if isinstance(stems, str) else list(stems)
    if unknown := [stem for stem in wanted if stem not in known]:
        raise ValueError(f"{name!r} has no image {unknown[0]!r}; its stems are {known[0]!r} to {known[-1]!r}")
    files = _files_by_stem(fetch(name))
    return {stem: read_image(files[stem], color=color) for stem in wanted}


def _sources(name: str) -> list[_Source]:
    names = sorted(path.stem for path in CHECKSUMS.glob("*.txt"))
    if name not in names:
        raise ValueError(f"unknown data set {name!r}; choose from {', '.join(names)}")
    sources = []
    for line in (CHECKSUMS / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        item, _, checksum = line.removeprefix("@ ").partition(" ")
        if line.startswith("@ "):
            sources.append(_Source(item, checksum, {}))
        else:
            sources[-1].files[item] = checksum
    return sources


def _download(source: _Source, files: list[str], folder: Path) -> None:
    """Files take their names only once whole and verified, so a file that is there can be trusted."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder) as staging:
        download, verified = Path(staging, "download"), Path(staging, "verified")
        for file, content in _contents(source, files, download):
            _verify(file, content, source.files[file])
            verified.write_bytes(content)
            (folder / file).parent.mkdir(exist_ok=True)
            verified.replace(folder / file)


def _contents(source: _Source, files: list[str], download: Path) -> Iterator[tuple[str, bytes]]:
    import pooch  # slow to import, and not needed once the data is there

    get = pooch.HTTPDownloader(timeout=TIMEOUT)
    if "{file}" in source.address:
        for file in files:
            get(source.address.format(file=file), download, None)
            yield file, download.read_bytes()
        return
    get(source.address, download, None)
    _verify(source.address, download.read_bytes(), source.checksum)
    wanted = set(files)
    for member, content in _members(download, is_zip=source.address.endswith(".zip")):
        # The archive's own outer folders are dropped, and its names are never used as paths.
        for file in [file for file in wanted if f"/{member}".endswith(f"/{file}")]:
            wanted.remove(file)
            yield file, content
    if wanted:
        raise OSError(f"{source.address} does not hold {min(wanted)}")


def _members(archive: Path, is_zip: bool) -> Iterator[tuple[str, bytes]]:
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            yield from ((name, zipped.read(name)) for name in zipped.namelist())
    else:
        with tarfile.open(archive) as tar:
            yield from ((member.name, file.read()) for member in tar if (file := tar.extractfile(member)))


def _verify(name: str, content: bytes, checksum: str) -> None:
    algorithm, _, expected = checksum.partition(":")
    if checksum and hashlib.new(algorithm, content, usedforsecurity=False).hexdigest() != expected:
        raise OSError(f"{name} does not match its {algorithm} checksum")


def _files_by_stem(folder: Path) -> dict[str, Path]:
    paths = find_images(folder) if folder.is_dir() else []
    filled = (path for path in paths if path.is_file() and path.stat().st_size)
    return {_stem(path.relative_to(folder).as_posix()): path for path in filled}


def _stem(file: str) -> str:
    return str(PurePosixPath(file).with_suffix(""))


def _natural_key(stem: str) -> list[str | int]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", stem)]
