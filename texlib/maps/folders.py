"""Map every image in a folder with one model, and make a table of the results."""

import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .._core.files.folders import find_images
from .._core.files.tables import TextTable, write_csv
from .._core.jobs import for_each
from .models import Areas

AREAS = "areas.csv"
_COLUMNS = ["file", "class", "pixels", "share", "area", "unit", "map", "error"]


def map_folder(
    source: Path, target: Path, map_file: Callable[[Path, Path], Areas], overwrite: bool, progress: bool
) -> pd.DataFrame:
    """``map_file`` writes one map. The maps' folder has the same subfolders as the images'."""
    if source.resolve().is_relative_to(target):
        raise ValueError(f"the maps need a folder of their own, but {target} holds the images")
    images = [path for path in find_images(source) if not path.resolve().is_relative_to(target)]
    if not images:
        raise ValueError(f"no images in {source}")
    names = [path.relative_to(source) for path in images]
    maps = [target / name for name in _map_names(names)]
    if not overwrite and (taken := next(filter(Path.exists, [*maps, target / AREAS]), None)):
        raise FileExistsError(f"{taken} exists; pass overwrite=True to replace it")
    target.mkdir(parents=True, exist_ok=True)
    results = for_each(partial(_rows, map_file), list(zip(images, maps, strict=True)), "Mapping" * progress)
    rows = [{"file": name.as_posix()} | row for name, own in zip(names, results, strict=True) for row in own]
    table = TextTable(rows, columns=_COLUMNS, dtype=object).astype(
        {"pixels": "Int64", "share": float, "area": float}
    )
    if len(errors := table.error.dropna()):
        warnings.warn(
            f"{len(errors)} of {len(images)} images were not mapped: {'; '.join(errors[:5])}", stacklevel=4
        )
    # A name that is not UTF-8 is spelt out, or one such file would cost the whole table.
    write_csv(
        table.map(
            lambda cell: cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell
        ),
        target / AREAS,
    )
    return table


def _map_names(names: list[Path]) -> list[Path]:
    """With .tif for the extension or, where images would then share a map, after it."""
    counts = Counter(str(part).casefold() for name in names for part in (name.with_suffix(""), name))
    return [
        Path(f"{name.with_suffix('') if counts[str(name.with_suffix('')).casefold()] == 1 else name}.tif")
        for name in names
    ]


def _rows(map_file: Callable[[Path, Path], Areas], image: Path, target: Path) -> list[dict]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        pixels, pixel = map_file(image, target)
    except (OSError, ValueError) as error:
        return [{"error": str(error) if image.name in str(error) else f"{image}: {error}"}]
    area, unit = pixel or (np.nan, None)
    total = sum(pixels.values()) or np.nan
    return [
        {
            "class": name,
            "pixels": count,
            "share": count / total,
            "area": count * area,
            "unit": unit,
            "map": str(target),
        }
        for name, count in pixels.items()
    ] or [{"map": str(target)}]
