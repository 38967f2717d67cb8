"""Fetch the images that notebooks declare, and say where a run departs from the published data."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ... import datasets
from ...datasets.downloads import change_notice


class Data(NamedTuple):
    """What one notebook will run on."""

    notices: dict[str, str]  # by data set; empty for the published data
    complete: bool  # nothing that it declares is missing


def needed(declared: Iterable[str]) -> dict[str, list[str]]:
    """Stems by data set. ``sipi`` is a whole set, ``brodatz/D57`` one image, ``sipi:5`` the first five."""
    stems: dict[str, list[str]] = defaultdict(list)
    for item in declared:
        name, _, stem = item.partition("/")
        name, _, count = name.partition(":")
        stems[name] += [stem] if stem else datasets.stems(name)[: int(count) if count else None]
    return stems


def prepare(declared: Mapping[Path, list[str]]) -> dict[Path, Data]:
    """Fetch each file once. A failure affects only the notebooks that need that file."""
    failures = {}
    for name, stems in sorted(needed(item for items in declared.values() for item in items).items()):
        try:
            datasets.fetch(name, stems)
        except datasets.DatasetUnavailable as error:
            failures[name] = f"Built-in images stand in for '{name}'. {error}"
    os.environ["TEXLIB_OFFLINE"] = "1"  # from here on, only look at what has arrived
    return {path: _status(needed(items), failures) for path, items in declared.items()}


def _status(needs: dict[str, list[str]], failures: dict[str, str]) -> Data:
    notices, complete = {}, True
    for name, stems in needs.items():
        try:
            datasets.fetch(name, stems)
        except datasets.DatasetUnavailable:
            notices[name], complete = failures[name], False
        else:
            if replaced := datasets.changed(name, stems):
                notices[name] = change_notice(name, replaced)
    return Data(notices, complete)
