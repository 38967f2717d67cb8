"""Labels of images, and marks on an image."""

from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from .arguments import full_path, is_path
from .files.reading import check_size, open_image
from .images import Collection, as_array
from .types import Image, Images


def folder_labels(folder: Images, paths: Collection) -> list[str]:
    """The subfolder of each image or, in a folder without any, the image's own name."""
    if not is_path(folder):
        raise ValueError("give labels, or a folder with a subfolder for each class")
    root = full_path(folder)
    parts = [cast(Path, path).relative_to(root).parts for path in paths]
    if loose := [path for path, names in zip(paths, parts, strict=True) if len(names) < 2]:
        if len(loose) < len(paths):
            raise ValueError(f"{loose[0]} is in no class folder; move it into one, or out of {root}")
        return [cast(Path, path).stem for path in paths]
    return [names[0] for names in parts]


def dealt(labels: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """Up to ``most`` places, shuffled and dealt class by class, so that any first few hold every class."""
    order = np.random.default_rng(seed).permutation(len(labels))
    turn = pd.Series(labels[order]).groupby(labels[order]).cumcount().to_numpy()
    return order[np.argsort(turn, kind="stable")[:most]]


def balanced_error(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The mean over the classes present of the share that is wrong. Classes are numbered from 0."""
    sizes = np.bincount(truth)
    return float(np.mean(np.bincount(truth, predicted != truth)[sizes > 0] / sizes[sizes > 0]))


def as_labels(labels: Image, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Check a label image, in which 0 and missing pixels are unlabelled. A file's palette is not applied."""
    if is_path(labels):
        with open_image(labels) as source:
            check_size(source)
            labels = source.read_labels()
    array = np.ma.filled(as_array(labels), 0)
    if array.dtype.kind == "f" and not (array % 1).any():
        array = array.astype(np.int64)
    if array.dtype.kind not in "bui":
        raise TypeError(f"{name} must hold whole numbers, not {array.dtype}")
    if array.shape != shape:
        raise ValueError(f"{name} must have the image's shape {shape}, not {array.shape}")
    if array.min() < 0:
        raise ValueError(f"{name} must be 0 (unmarked) or above, not {array.min()}")
    return array


def numbered_marks(marks: Image, valid: np.ndarray, most: int = 255) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in ``marks``, and for each pixel its place among them, or -1."""
    array, pinned = as_labels(marks, valid.shape, "marks"), np.full(valid.shape, -1, np.int16)
    if int(array.max()) >= 2**31:
        raise ValueError(f"marks must be from 0 (unmarked) to 2**31 - 1, not up to {array.max()}")
    marked = valid & (array > 0)
    names, pinned[marked] = np.unique(array[marked], return_inverse=True)
    if not 1 <= len(names) <= most:
        raise ValueError(f"marks must put 1 to {most} labels on unmasked pixels, not {len(names)}")
    return names.astype(np.int64), pinned
