"""Turn a user's labelled images into samples and groups that folds can split honestly."""

import hashlib
import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core.arguments import is_path, whole_number
from .._core.files.reading import read_image
from .._core.images import Stack, as_collection, as_stack
from .._core.jobs import for_each

SMALLEST = 16  # pixels on a side of a sample
_BOX = ["top", "left", "height", "width"]
_KEPT_BYTES = 1 << 30  # beyond this, whole images are read again when needed instead of held


class Samples(NamedTuple):
    table: pd.DataFrame  # image (its path or place), label, group, top, left, height, width
    pixels: list[Any]  # arrays or paths
    notes: list[str]


def gather(images: Any, labels: Any, groups: Any, patch: int | None, folds: int) -> Samples:
    sources = list(as_collection(images))
    names = [str(source) if is_path(source) else place for place, source in enumerate(sources)]
    if labels is None:
        labels = _folder_labels(images, sources)
    if callable(groups):
        groups = [groups(source) for source in sources]
    table = pd.DataFrame({"image": names, "label": _column("labels", labels, len(sources))})
    table["group"] = (
        table.index if groups is None else pd.factorize(_column("groups", groups, len(sources)))[0]
    )

    notes: list[str] = []
    pixels, facts, problems, held = {}, [], [], 0
    for place, result in enumerate(for_each(_load, list(zip(sources, names, strict=True)))):
        if isinstance(result, str):
            problems.append(result)
            continue
        held += result[0].nbytes
        pixels[place] = result[0] if held < _KEPT_BYTES or not is_path(sources[place]) else sources[place]
        facts.append((0, 0, *result[0].shape, result[1], place))
    if problems:
        notes.append("\n".join([f"{len(problems)} images were left out:", *problems]))
    if not pixels:
        raise ValueError(notes[0])
    table = pd.DataFrame(facts, list(pixels), [*_BOX, "digest", "pixels"]).join(table)
    table = _without_repeats(table, "images", notes)
    arrays: Any = pixels

    alone = table.groupby("label").group.transform("nunique") == 1
    if groups is not None and alone.any():
        raise ValueError(
            f"class '{table.label[alone].iloc[0]}' lies in one group, so no fold could test it fairly"
        )
    if alone.any() or patch is not None:
        side = whole_number("patch", patch, SMALLEST) if patch is not None else _default_patch(table)
        table, arrays = _patches(table.assign(alone=alone), pixels, side, folds, notes)
        table = _without_repeats(table, "patches", notes)
    usable = (
        table.groupby("label").group.nunique().reindex(pd.unique(_column("labels", labels, len(sources))))
    )
    if len(usable) < 2 or not (usable >= 2).all():
        cause = (
            f"class '{usable.fillna(0).idxmin()}' has too few" if len(usable) > 1 else "there is one class"
        )
        raise ValueError(
            "\n".join([f"two classes of two or more usable samples are needed, but {cause}", *notes])
        )
    columns = ["image", "label", "group", *_BOX]
    return Samples(table[columns].reset_index(drop=True), [arrays[key] for key in table.pixels], notes)


def _folder_labels(folder: Any, paths: list[Any]) -> list[str]:
    if not is_path(folder):
        raise ValueError("give labels, or a folder with a subfolder for each class")
    root = Path(os.path.abspath(folder))
    parts = [path.relative_to(root).parts for path in paths]
    if loose := [path for path, names in zip(paths, parts, strict=True) if len(names) < 2]:
        if len(loose) < len(paths):
            raise ValueError(f"{loose[0]} is in no class folder; move it into one, or out of {root}")
        return [path.stem for path in paths]  # one image a class, as in the 1996 paper
    return [names[0] for names in parts]


def _column(name: str, values: Any, count: int) -> pd.Series:
    column = pd.Series(list(values))
    if len(column) != count or column.isna().any():
        raise ValueError(f"{name} must give one value for each of the {count} images; got {column.count()}")
    return column


def _digest(stack: Stack) -> str:
    """Equal for equal grey values, whatever the file or type."""
    return hashlib.sha256(stack.floats() + 0.0).hexdigest() + str(stack.pixels.shape)


def _load(source: Any, name: Any) -> tuple[np.ndarray, str] | str:
    try:
        stack = as_stack(source, one=True)
    except OSError as error:
        return str(error)
    image = stack.pixels[0] if stack.missing is None else np.ma.MaskedArray(stack.pixels[0], stack.missing[0])
    if min(image.shape) < SMALLEST or np.ma.count(image) < SMALLEST**2 // 2:
        return f"image {name} has fewer than {SMALLEST}×{SMALLEST} valid pixels"
    return image, _digest(stack)


def _without_repeats(table: pd.DataFrame, kind: str, notes: list[str]) -> pd.DataFrame:
    disputed = table.groupby("digest").label.transform("nunique") > 1
    repeated = table.digest.duplicated() & ~disputed
    if repeated.any():
        notes.append(f"{repeated.sum()} {kind} repeat others exactly, and were left out.")
    if disputed.any():
        example = table.image[disputed].iloc[0]
        notes.append(
            f"{disputed.sum()} {kind} occur in more than one class, and were left out (see image {example})."
        )
    return table[~(repeated | disputed)]


def _default_patch(table: pd.DataFrame) -> int:
    return int(np.clip(table[["height", "width"]].min(axis=None) // 8, SMALLEST, 128))


def _patches(
    table: pd.DataFrame, pixels: dict, side: int, folds: int, notes: list[str]
) -> tuple[pd.DataFrame, list]:
    """Disjoint patches, at least half valid. Those of a class's only image are grouped into strips."""
    rows, arrays = [], list[np.ndarray]()
    for row in table.to_dict("records"):
        source, counts = pixels[row["pixels"]], (row["height"] // side, row["width"] // side)
        image = read_image(source) if is_path(source) else source
        longer = int(counts[1] > counts[0])
        for cell in itertools.product(*map(range, counts)):
            top, left = cell[0] * side, cell[1] * side
            patch = image[top : top + side, left : left + side]
            if np.ma.count(patch) >= side * side / 2:
                group = row["group"] * folds + row["alone"] * (cell[longer] * folds // counts[longer])
                where = {"top": top, "left": left, "height": side, "width": side, "pixels": len(arrays)}
                rows.append(row | where | {"group": group, "digest": _digest(as_stack(patch))})
                arrays.append(patch)
    if not rows:
        raise ValueError(f"no image holds a {side}×{side} patch")
    if table.alone.any():
        notes.append(
            f"{table.alone.sum()} classes have one image, so it was split by area into strips of"
            f" {side}×{side} patches. Expect more errors on new images than are shown here."
        )
    return pd.DataFrame(rows), arrays
