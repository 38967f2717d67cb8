"""Short names for an index's images, and a forgiving filter of them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from .thumbnails import readable


def short_names(paths: Sequence[Path]) -> dict[str, str]:
    """Sorted paths, each without the folders that all share."""
    ends = [path.parts[:-1] for path in [*paths[:1], *paths[-1:]]]  # these two differ first
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*ends, strict=False))))
    return {str(path): readable("/".join(path.parts[shared:])) for path in paths}


def matching(names: dict[str, str], text: str) -> list[str]:
    """The paths whose names hold every word, whatever their case and accents."""
    words = re.split(r"[\s_-]+", _plain(text))
    return [path for path, name in names.items() if all(map(_plain(name).__contains__, words))]


def _plain(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
