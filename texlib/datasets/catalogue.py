"""What each data set holds, and where it comes from.

Each set is a file in ``checksums/``. A line ``@ address [checksum]`` says where the files listed below it
come from: one by one if the address holds ``{file}``, and otherwise from an archive with that checksum.
The other lines are ``file [checksum]``. A second checksum is that of the same image saved again as grey.
"""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .._core.arguments import choice

CHECKSUMS = Path(__file__).with_name("checksums")
# The shortest side among each set's images. A file of under half that is a host's placeholder.
SHORTEST_SIDES = {
    "aitex": 256,
    "brodatz": 640,
    "bsds-scenes": 321,
    "kth-tips": 113,
    "leather": 1024,
    "outex-mosaics": 512,
    "paint": 512,
    "prague": 511,
    "sipi": 512,
}


class Download(NamedTuple):
    """One request: an image, or an archive of images."""

    name: str
    address: str
    checksum: str | None


class Entry(NamedTuple):
    """One image of a data set."""

    file: str
    checksum: str | None  # None where the archive's covers it
    download: Download


def stems(name: str) -> list[str]:
    """List the images of a data set in natural order, without downloading any.

    Examples
    --------
    >>> stems("brodatz")[8:10]
    ['D9', 'D10']
    """
    return list(entries(name))


def entries(name: str, stems: Iterable[str] | None = None) -> dict[str, Entry]:
    """The images with these stems in that order, or all in natural order."""
    known = {stem_of(entry.file): entry for entry in _read(name)}
    ordered = sorted(known, key=_natural_key)
    wanted = ordered if stems is None else [stems] if isinstance(stems, str) else list(stems)
    if unknown := [stem for stem in wanted if stem not in known]:
        raise ValueError(
            f"{name!r} has no image {unknown[0]!r}; its stems are {ordered[0]!r} to {ordered[-1]!r}"
        )
    return {stem: known[stem] for stem in wanted}


def stem_of(file: str) -> str:
    return str(PurePosixPath(file).with_suffix(""))


def _read(name: str) -> list[Entry]:
    names = sorted(path.stem for path in CHECKSUMS.glob("*.txt"))
    name = choice("data set", name, names)
    found = []
    for line in (CHECKSUMS / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        item, _, checksum = line.removeprefix("@ ").partition(" ")
        if line.startswith("@ "):
            source = Download(re.split("[/=]", item)[-1], item, checksum or None)
        elif "{file}" in source.address:
            download = Download(item, source.address.format(file=item), checksum.partition(" ")[0])
            found.append(Entry(item, checksum, download))
        else:
            found.append(Entry(item, checksum or None, source))
    return found


def _natural_key(stem: str) -> list[str | int]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", stem)]
