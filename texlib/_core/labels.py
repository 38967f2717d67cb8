"""The labels of whole images."""

from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from .arguments import full_path, is_path
from .images import Collection
from .types import Images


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


def stratified_sample(labels: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """Up to ``most`` places, drawn from each class in turn, so that any first few hold every class."""
    order = np.random.default_rng(seed).permutation(len(labels))
    turn = pd.Series(labels[order]).groupby(labels[order]).cumcount().to_numpy()
    return order[np.argsort(turn, kind="stable")[:most]]


def balanced_error(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The mean over the classes present of the share that is wrong. Classes are numbered from 0."""
    sizes = np.bincount(truth)
    return float(np.mean(np.bincount(truth, predicted != truth)[sizes > 0] / sizes[sizes > 0]))
