"""Pair images with the marks on them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import PIL.Image

from .arguments import full_path, is_path
from .files.folders import IMAGE_SUFFIXES, find_images
from .images import Collection
from .label_images import Labels, read_labels, with_shared_names
from .types import Image, Images


def paired_marks(given: Images, images: Collection, y: Any) -> tuple[Collection, list[Image]] | None:
    """The marked images and the marks of each, unless ``y`` gives each whole image a label."""
    if is_path(y) and full_path(y).is_dir():
        return _paired_by_name(given, images, full_path(y))
    marks = list(y) if _lists_marks(images, y) else [y] if _is_image(y) else None
    if marks and len(images) == 1 and len(marks) > 1 and np.ndim(marks[0]) == 2:
        marks = [y]  # the rows of one colour picture
    if marks and len(marks) != len(images):
        raise ValueError(f"there are {len(images)} images, but marks for {len(marks)}")
    return (images, marks) if marks else None


def _is_image(value: Any) -> bool:
    return (
        is_path(value)
        or isinstance(value, PIL.Image.Image)
        or (np.ndim(value) > 1 and np.shape(value)[1] > 1)
    )


def _lists_marks(images: Collection, y: Any) -> bool:
    """Names are marks if they lead to image files other than the images themselves."""
    if is_path(y) or not isinstance(y, Iterable):
        return False
    own = {full_path(image) for image in images if is_path(image)} if isinstance(images, list) else set()

    def is_marks(item: object) -> bool:
        if not is_path(item):
            return _is_image(item)
        return (
            Path(item).suffix.lower() in IMAGE_SUFFIXES
            and full_path(item) not in own
            and os.path.isfile(full_path(item))
        )

    return any(map(is_marks, y))


def _paired_by_name(given: Images, images: Collection, folder: Path) -> tuple[Collection, list[Image]]:
    """By their paths within the two folders, whatever the extensions. An image may have no marks."""
    if not all(map(is_path, images)):
        raise ValueError("a folder of marks needs the images as files, to pair them by name")
    root = full_path(given) if is_path(given) and full_path(given).is_dir() else None
    by_name: dict[Path, list[Path]] = {}
    for path in map(full_path, cast(list[Path], images)):
        if not path.is_relative_to(folder):
            by_name.setdefault(
                (path.relative_to(root) if root else Path(path.name)).with_suffix(""), []
            ).append(path)
    marks, paired = find_images(folder), []
    for path in marks:
        if len(found := by_name.get(path.relative_to(folder).with_suffix(""), [])) != 1:
            raise ValueError(
                f"the marks {path} must have the name of one image, but have that of {len(found)}"
            )
        paired += found
    if not marks:
        raise ValueError(f"no marks in {folder}")
    return list(paired), list(marks)


def read_marks(
    marks: Sequence[Image], images: Collection, valid: list[np.ndarray], most: int
) -> list[Labels]:
    """The marks on the ``valid`` pixels of each image, all with the same names."""
    each = zip(marks, images, valid, strict=True)
    labels = with_shared_names(
        [read_labels(own, image, kept.shape, "marks").only(kept) for own, image, kept in each]
    )
    if not 1 <= len(labels[0].names) <= most:
        raise ValueError(f"marks must put 1 to {most} labels on unmasked pixels, not {len(labels[0].names)}")
    return labels
