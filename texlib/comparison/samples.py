"""Turn a user's labelled images into samples and groups that folds can split honestly."""

import hashlib
import itertools
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._core.arguments import is_path, whole_number
from .._core.grey_scale import GreyScale, one_scale, scales_of
from .._core.images import Stack, as_array, as_collection, as_stack, shape_of
from .._core.jobs import for_each
from .._core.labels import folder_labels
from .._core.types import Image, Images
from ..descriptors.base import window_sums
from .copies import copy_pairs, fingerprint, joined

SMALLEST = 16  # pixels on a side of a sample
_REACH = 7  # side of the square that the widest default feature needs whole
_FEWEST_SQUARES = 50  # of those; half of what the smallest sample has
_PATCHES_A_SIDE, _LARGEST_PATCH = 8, 128  # when images are split by area
_BOX = ["top", "left", "height", "width"]
_KEPT_BYTES = 1 << 30  # beyond this, whole images are read again when needed instead of held

Labels = Iterable[Hashable]
Groups = Labels | Callable[[Path], Hashable]


class Samples(NamedTuple):
    table: pd.DataFrame  # image (its path or place), label, group, top, left, height, width
    pixels: list[Image]  # arrays or paths
    notes: list[str]


class _Loaded(NamedTuple):
    image: np.ndarray
    digest: str
    fingerprint: np.ndarray
    scale: GreyScale


def gather(
    images: Images,
    labels: Labels | None,
    groups: Groups | None,
    patch: int | None,
    folds: int,
    needs_scale: bool,
) -> Samples:
    sources = list(as_collection(images))
    names = [str(source) if is_path(source) else place for place, source in enumerate(sources)]
    table = pd.DataFrame({"image": names})
    table["label"] = _column(
        "labels", folder_labels(images, sources) if labels is None else labels, len(sources)
    )
    named = map(groups, cast(list[Path], sources)) if callable(groups) else groups
    table["group"] = table.index if named is None else pd.factorize(_column("groups", named, len(sources)))[0]

    notes: list[str] = []
    classes = table.label.unique()
    table, pixels = _read_all(table, sources, notes)
    if needs_scale:
        one_scale(table.scale.tolist(), lambda k: f"image {table.image.iloc[k]}")
    table = _with_copies_grouped(_without_repeats(table, "images", notes), notes)

    # One image a class is the 1996 paper's design. A few such classes among larger ones are merely left out.
    is_alone = table.groupby("label").group.nunique() == 1
    by_area = groups is None and is_alone.mean() >= 0.5
    if groups is not None and (~is_alone).sum() < 2 <= len(is_alone):
        raise ValueError(f"class '{is_alone.idxmax()}' lies in one group, so no fold could test it fairly")
    if by_area or patch is not None:
        side = whole_number("patch", patch, SMALLEST) if patch is not None else _default_patch(table)
        table = table.assign(alone=table.label.map(is_alone) & by_area)
        table, pixels = _patches(table[~(table.alone & table.label.duplicated())], pixels, side, folds, notes)
        table = _without_repeats(table, "patches", notes)
    table = _testable(table, classes, notes)
    columns = ["image", "label", "group", *_BOX]
    return Samples(table[columns].reset_index(drop=True), [pixels[key] for key in table.pixels], notes)


def in_colour(images: Images, samples: pd.DataFrame) -> list[Image]:
    """The samples' pixels as they were given. Whole images stay paths."""
    sources, pixels = as_collection(images), list[Image]()
    for name, rows in itertools.groupby(samples.itertuples(), lambda row: row.image):
        source = name if isinstance(name, str) else sources[name]
        boxes = [np.s_[row.top : row.top + row.height, row.left : row.left + row.width] for row in rows]
        if boxes == [tuple(slice(0, side) for side in shape_of(source))]:
            pixels.append(source)
        else:
            array = as_array(source, color=True)
            pixels += [array[box].copy() for box in boxes]
    return pixels


def _read_all(
    table: pd.DataFrame, sources: list[Image], notes: list[str]
) -> tuple[pd.DataFrame, dict[int, Image]]:
    """The rows of the usable images, with what was found out about each, and their pixels."""
    pixels: dict[int, Image] = {}
    facts, problems, held = [], [], 0
    for place, loaded in enumerate(for_each(_load, list(zip(sources, table.image, strict=True)))):
        if isinstance(loaded, str):
            problems.append(loaded)
            continue
        held += loaded.image.nbytes
        pixels[place] = loaded.image if held < _KEPT_BYTES or not is_path(sources[place]) else sources[place]
        facts.append((0, 0, *loaded.image.shape, *loaded[1:], place))
    if problems:
        notes.append("\n".join([f"{len(problems)} images were left out:", *problems]))
    if not pixels:
        raise ValueError(notes[0])
    return pd.DataFrame(facts, list(pixels), [*_BOX, *_Loaded._fields[1:], "pixels"]).join(table), pixels


def _with_copies_grouped(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if len(table) < 2:
        return table
    first, second = copy_pairs(np.stack(table.fingerprint))
    if len(first):
        count, one, other = (
            len(np.union1d(first, second)),
            table.image.iloc[first[0]],
            table.image.iloc[second[0]],
        )
        notes.append(
            f"{count} images are mirrored, turned, resaved or re-exposed copies of each other,"
            f" such as {one} and {other}. Copies were kept in one fold."
        )
    return table.assign(group=joined(table.group.to_numpy(), first, second))


def _testable(table: pd.DataFrame, classes: np.ndarray, notes: list[str]) -> pd.DataFrame:
    """Leave out the classes that could not be on both sides of a fold."""
    is_usable = table.groupby("label").group.nunique().reindex(classes) >= 2
    too_few = ", ".join(f"'{name}'" for name in is_usable.index[~is_usable])
    if is_usable.sum() < 2:
        cause = f"class {too_few} has too few" if len(classes) > 1 else "there is one class"
        raise ValueError(
            "\n".join([f"two classes of two or more usable samples are needed, but {cause}", *notes])
        )
    if too_few:
        notes.append(
            f"Left out, for want of a second independent image or group to test on: class {too_few}."
        )
    return table[table.label.map(is_usable)]


def _column(name: str, values: Labels, count: int) -> pd.Series:
    column = pd.Series(list(values))
    if len(column) != count or column.isna().any():
        raise ValueError(f"{name} must give one value for each of the {count} images; got {column.count()}")
    return column


def _digest(stack: Stack) -> str:
    """Equal for equal grey values, whatever the file or type."""
    return hashlib.sha256(stack.floats() + 0.0).hexdigest() + str(stack.pixels.shape)


def _load(source: Image, name: str | int) -> _Loaded | str:
    try:
        stack = as_stack(source, one=True)
    except OSError as error:
        return str(error)
    if not _can_be_measured(stack):
        return f"image {name} is smaller than {SMALLEST}×{SMALLEST}, or has too few valid pixels together"
    image = stack.pixels[0] if stack.missing is None else np.ma.MaskedArray(stack.pixels[0], stack.missing[0])
    return _Loaded(image, _digest(stack), fingerprint(stack), scales_of(stack)[0])


def _can_be_measured(stack: Stack) -> bool:
    if min(stack.pixels.shape[1:]) < SMALLEST:
        return False
    return (
        stack.missing is None
        or np.sum(window_sums(stack.missing, (_REACH, _REACH), (1, 1)) == 0) >= _FEWEST_SQUARES
    )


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
    return int(
        np.clip(table[["height", "width"]].min(axis=1).median() // _PATCHES_A_SIDE, SMALLEST, _LARGEST_PATCH)
    )


def _patches(
    table: pd.DataFrame, pixels: dict[int, Image], side: int, folds: int, notes: list[str]
) -> tuple[pd.DataFrame, dict[int, Image]]:
    """Disjoint patches, at least half valid. Those of a class's only image are grouped into strips."""
    rows, arrays = [], dict[int, Image]()
    for row in table.to_dict("records"):
        source, counts = pixels[row["pixels"]], (row["height"] // side, row["width"] // side)
        image = as_array(source)
        longer = int(counts[1] > counts[0])
        for cell in itertools.product(*map(range, counts)):
            top, left = cell[0] * side, cell[1] * side
            patch = image[top : top + side, left : left + side]
            if np.ma.count(patch) >= side * side / 2 and _can_be_measured(as_stack(patch)):
                group = row["group"] * folds + row["alone"] * (cell[longer] * folds // counts[longer])
                where = {"top": top, "left": left, "height": side, "width": side, "pixels": len(arrays)}
                rows.append(row | where | {"group": group, "digest": _digest(as_stack(patch))})
                arrays[len(arrays)] = patch
    if not rows:
        raise ValueError(f"no image holds a {side}×{side} patch")
    if table.alone.any():
        notes.append(
            f"{table.alone.sum()} classes have one image, so it was split by area into strips of"
            f" {side}×{side} patches. Expect more errors on new images than are shown here."
        )
    return pd.DataFrame(rows), arrays
