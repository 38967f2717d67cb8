"""Score segmentations against the true regions of texture mosaics."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from .. import datasets
from .._core.compute import threaded
from ..segmentation.growing import grow_regions
from ..segmentation.merging import Recipe
from ..segmentation.pixels import segment_with
from .sources import ImageSet, NamedImages, real_or_builtin

# The authors' label maps for Outex mosaics 000 to 049 (Mevenkamp and Berkels, WACV 2016), by `score`.
REFERENCES = {"FSEG* (factorisation)": 89.0, "PCA-MS (Mumford-Shah)": 89.4}

Key = TypeVar("Key")

ABLATIONS = {
    "everything": Recipe(),
    "radius 1 only": Recipe(radii=(1,)),
    "no brightness or contrast": Recipe(brightness=False),
    "no spare clusters to merge": Recipe(spare=0),
    "no test for a sudden step": Recipe(sharpness=0),
    "no cost for winding boundaries": Recipe(winding=0),
    "no moving of cells": Recipe(rounds=0),
    "no pixel step": Recipe(sharpen=False),
}


def generated(textures: ImageSet, counts: Iterable[int], seed: int = 0) -> ImageSet:
    """A mosaic with a random layout for each number of regions. An entry stacks the image on its truth."""
    return ImageSet(
        f"Mosaics of {textures.title}",
        {
            f"{k}: {n} regions": np.stack(datasets.mosaic(textures, n, seed=seed + k))
            for k, n in enumerate(counts)
        },
        textures.missing,
    )


def builtin(counts: Iterable[int], seed: int = 0) -> ImageSet:
    return generated(ImageSet("built-in textures", datasets.builtin_textures()), counts, seed)


def outex(count: int = 50) -> ImageSet:
    """Up to fifty mosaics of five regions, all with one layout, as in `generated`."""

    def real() -> NamedImages:
        images = datasets.load("outex-mosaics", [*datasets.stems("outex-mosaics")[:-1][:count], "gt"])
        truth = np.unique(images.pop("gt"), return_inverse=True)[1].astype(np.uint8)
        return {name: np.stack([image, truth]) for name, image in images.items()}

    return real_or_builtin("Outex mosaics", real, lambda: builtin([5] * min(count, 10)))


def texel_labels(image: np.ndarray, **options: Any) -> np.ndarray:
    """`grow_regions`, with each pixel given the label of the texel whose centre is nearest."""
    labels = grow_regions(image, **options).labels
    rows, columns = (
        np.clip((np.arange(n) - 8) // 16, 0, last - 1)
        for n, last in zip(image.shape, labels.shape, strict=True)
    )
    return labels[np.ix_(rows, columns)]


def ablated() -> dict[str, Callable[[np.ndarray, int], np.ndarray]]:
    """Methods for `scores`: `segment` less one of its parts, finding the number of regions."""

    def method(recipe: Recipe) -> Callable[[np.ndarray, int], np.ndarray]:
        return lambda image, _: segment_with(recipe, image)

    return {name: method(recipe) for name, recipe in ABLATIONS.items()}


def scribbles(truth: np.ndarray) -> np.ndarray:
    """Marks for `segment`: a level stroke of up to 3×49 pixels at the deepest point of each region."""
    marks = np.zeros_like(truth)
    for region in np.unique(truth):
        depth = ndimage.distance_transform_cdt(np.pad(truth == region, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        half = min(24, depth.max() - 1)
        marks[row - min(half, 1) : row + min(half, 1) + 1, column - half : column + half + 1] = region + 1
    return marks


def score(labels: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Per cent of pixels right after the best one-to-one match of labels, and what lies behind it."""
    inside, classes = labels >= 0, int(truth.max()) + 1
    joint = labels[inside].astype(np.int64) * classes + truth[inside]
    overlap = np.bincount(joint, minlength=(max(labels.max(), 0) + 1) * classes).reshape(-1, classes)
    return {
        "accuracy": 100 * overlap[linear_sum_assignment(overlap, maximize=True)].sum() / truth.size,
        "covered": 100 * inside.mean(),
        "purity": 100 * overlap.max(axis=1).sum() / inside.sum() if inside.any() else np.nan,
        "regions": overlap.any(axis=1).sum(),
        "true regions": classes,
    }


def scores(
    mosaics: NamedImages, methods: Mapping[Key, Callable[[np.ndarray, int], np.ndarray]]
) -> pd.DataFrame:
    """A row for each mosaic and method. A method gets the image and the true number of regions."""

    def row(job: tuple[Key, str]) -> dict[str, object]:
        method, name = job
        image, truth = mosaics[name]
        return {"method": method, "mosaic": name} | score(methods[method](image, int(truth.max()) + 1), truth)

    return pd.DataFrame(threaded(row, [(method, name) for method in methods for name in mosaics]))
