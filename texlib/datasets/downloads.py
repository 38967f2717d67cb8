"""Download and load the data sets. pooch does the retrying, verifying and unpacking."""

import logging
import os
import tarfile
import warnings
import zipfile
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pooch
from tqdm.auto import tqdm

from .._core.files.folders import find_images
from .._core.files.reading import read_image
from .._core.files.writing import scratch_folder
from .catalogue import SHORTEST_SIDES, Download, entries, stem_of

TIMEOUT = (5, 15)  # seconds to connect, and of silence afterwards
RETRIES = 2  # pooch waits a second longer before each
GIVE_UP_AFTER = 3  # files that fail in a row: the host is then out of reach, and the rest would only wait


class DatasetUnavailable(OSError):
    """Some images of a data set are not on disk and could not be downloaded."""


def fetch(name: str, stems: Iterable[str] | None = None) -> Path:
    """Return the folder of a data set, first downloading those of the wanted images that it lacks.

    The folder is under ``TEXLIB_DATA`` (default ``data``). ``TEXLIB_OFFLINE=1`` forbids downloads.
    Files already there are recognised by stem, in any image format. An image that its publisher has
    replaced is accepted, and `changed` names it.

    Parameters
    ----------
    name : {"brodatz", "sipi", "leather", "paint", "kth-tips", "outex-mosaics", "bsds-scenes"}
    stems : iterable of str, optional
        File names without their extension ("material/stem" for kth-tips). By default all.

    Returns
    -------
    Path
        Absolute.

    Raises
    ------
    DatasetUnavailable
        Naming a file that kept failing, and why. What did arrive is kept.

    Examples
    --------
    >>> fetch("brodatz", ["D57"]).name  # doctest: +SKIP
    'brodatz'
    """
    wanted, folder = entries(name, stems), folder_of(name)
    present = _files_by_stem(folder)
    downloads = list(dict.fromkeys(entry.download for stem, entry in wanted.items() if stem not in present))
    if os.environ.get("TEXLIB_OFFLINE", "0") in ("", "0"):
        failures = _download_all(name, downloads)
    else:
        failures = dict.fromkeys(downloads, "TEXLIB_OFFLINE forbids downloads")
    present = _files_by_stem(folder)
    if missing := [entry for stem, entry in wanted.items() if stem not in present]:
        first = next((entry for entry in missing if entry.download in failures), missing[0])
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise DatasetUnavailable(
            f"The data set {name!r} lacks {first.file}{others}. Getting {first.download.address} failed: "
            f"{failures.get(first.download, 'the archive does not hold that file')}. Try again, put the "
            f"files in {folder}, or set TEXLIB_DATA to a folder that holds {name}/ (see docs/data.md)."
        )
    return folder


def changed(name: str, stems: Iterable[str] | None = None) -> list[str]:
    """Name the files on disk that differ from those behind the published results.

    The arguments are those of `fetch`. A copy in another format has no known checksum, and is trusted.

    Examples
    --------
    >>> changed("leather")  # doctest: +SKIP
    ['leather_white_diff_1k.jpg']
    """
    wanted, folder = entries(name, stems).values(), folder_of(name)
    checksums = {entry.download.name: entry.download.checksum for entry in wanted}
    checksums |= {entry.file: entry.checksum for entry in wanted}
    on_disk = {file: checksum for file, checksum in checksums.items() if (folder / file).is_file()}
    return [
        file
        for file, known in on_disk.items()
        if known and not any(_has_checksum(folder / file, checksum) for checksum in known.split())
    ]


def _has_checksum(path: Path, checksum: str) -> bool:
    algorithm, _, digest = checksum.rpartition(":")
    return bool(pooch.file_hash(path, algorithm or "sha256") == digest)


def change_notice(name: str, files: list[str]) -> str:
    shown = ", ".join(files[:4]) + (f" and {len(files) - 4} more" if len(files) > 4 else "")
    return (
        f"The data set {name!r} has changed since the results were published ({shown}). "
        "The new version is used, so figures that depend on it may differ."
    )


def load(name: str, stems: Iterable[str] | None = None, color: bool = False) -> dict[str, np.ndarray]:
    """Read images of a data set, fetching them if need be, with a warning if any has `changed`.

    Parameters
    ----------
    name, stems : as for `fetch`
        Images come in the order of ``stems``. By default that is all, ground truth included, in natural
        order: D1, D2, ... D10.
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
    wanted = list(entries(name, stems))
    files = _files_by_stem(fetch(name, wanted))
    if replaced := changed(name, wanted):
        warnings.warn(change_notice(name, replaced), stacklevel=2)
    return {stem: read_image(files[stem], color=color) for stem in wanted}


def _download_all(name: str, downloads: list[Download]) -> dict[Download, str]:
    """Return why each failure happened. One that fails goes to the back, to outlast a bad spell."""
    queue, in_a_row = deque(downloads), 0
    failures: dict[Download, str] = {}
    with tqdm(desc=f"Downloading {name}", total=len(queue), delay=1) as progress:
        while in_a_row < min(GIVE_UP_AFTER, len(queue)):
            download = queue.popleft()
            try:
                _download(name, download)
            except (OSError, ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
                failures[download], in_a_row = str(error), in_a_row + 1
                queue.append(download)
            else:
                failures.pop(download, None)
                in_a_row = 0
                progress.update()
    return failures


def _download(name: str, download: Download) -> None:
    """Files take their names only once they are whole, so a file that is there can be used."""
    folder = folder_of(name)
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as staging:
        try:
            paths = _retrieve(download, staging)
        except ValueError:  # every try had another checksum, so the publisher has replaced the file
            paths = _retrieve(download._replace(checksum=None), staging)
        present = _files_by_stem(folder)
        arrived = {
            entry.file: path
            for stem, entry in entries(name).items()
            if entry.download == download and stem not in present
            for path in paths
            if path.as_posix().endswith(f"/{entry.file}")  # an archive's own outer folders are dropped
        }
        for file, path in arrived.items():  # a login page, a damaged file or a placeholder is no new version
            if min(shape := read_image(path).shape) <= SHORTEST_SIDES.get(folder.name, 2) // 2:
                raise OSError(f"{file} came as a placeholder of {shape[0]}×{shape[1]} pixels")
        # An archive is kept as well, for `changed` to check.
        for file, path in ({download.name: Path(staging, download.name)} | arrived).items():
            (folder / file).parent.mkdir(exist_ok=True)
            path.replace(folder / file)


def _retrieve(download: Download, staging: Path) -> list[Path]:
    """The downloaded image, or the members of the downloaded archive."""
    store = pooch.Pooch(
        staging, "", {download.name: download.checksum}, {download.name: download.address}, RETRIES
    )
    unpack = {".zip": pooch.Unzip(), ".tar": _untar}.get(Path(download.name).suffix)
    pooch.get_logger().addFilter(quiet := lambda record: record.levelno >= logging.WARNING)
    try:
        result = store.fetch(download.name, unpack, pooch.HTTPDownloader(timeout=TIMEOUT))
    finally:
        pooch.get_logger().removeFilter(quiet)
    return [Path(path) for path in (result if unpack else [result])]


def _untar(archive: str, action: str, store: pooch.Pooch) -> list[str]:
    # Before Python 3.12, pooch lets an archive write outside its folder, and a changed one is unverified.
    with tarfile.open(archive) as tar:
        for member in tar:
            if not (member.isfile() or member.isdir()) or member.name[0] == "/" or ".." in member.name:
                raise OSError(f"the archive holds the unsafe entry {member.name!r}")
    return list(pooch.Untar()(archive, action, store))


def folder_of(name: str) -> Path:
    return Path(os.environ.get("TEXLIB_DATA") or "data").expanduser().resolve() / name.strip().lower()


def _files_by_stem(folder: Path) -> dict[str, Path]:
    paths = find_images(folder) if folder.is_dir() else []
    filled = (path for path in paths if path.is_file() and path.stat().st_size)
    return {stem_of(path.relative_to(folder).as_posix()): path for path in filled}
