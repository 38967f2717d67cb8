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
from .sources import ImageSet, NamedImages, real_or_builtin

# The authors' label maps for Outex mosaics 000 to 049 (Mevenkamp and Berkels, WACV 2016), by `score`.
REFERENCES = {"FSEG* (factorisation)": 89.0, "PCA-MS (Mumford-Shah)": 89.4}

_AGREEMENT = 0.75  # the overlap at which two regions are the same, as in the Prague benchmark

Key = TypeVar("Key")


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


def prague(count: int = 10) -> ImageSet:
    """Up to ten grey mosaics of the Prague benchmark, of 3 to 11 regions, as in `generated`."""

    def real() -> NamedImages:
        mosaics = {}
        for k in range(1, 20, 2)[:count]:
            image, truth = datasets.load("prague", [f"tm{k}_1_1", f"gt{k}_1"]).values()
            mosaics[f"tm{k}"] = np.stack([image, np.unique(truth, return_inverse=True)[1].astype(np.uint8)])
        return mosaics

    return real_or_builtin("Prague mosaics", real, lambda: builtin(range(3, 3 + min(count, 5)), seed=50))


def texel_labels(image: np.ndarray, **options: Any) -> np.ndarray:
    """`grow_regions`, with each pixel given the label of the texel whose centre is nearest."""
    labels = grow_regions(image, **options).labels
    rows, columns = (
        np.clip((np.arange(n) - 8) // 16, 0, last - 1)
        for n, last in zip(image.shape, labels.shape, strict=True)
    )
    return labels[np.ix_(rows, columns)]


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
    } | _region_criteria(overlap, np.bincount(truth.ravel()))


def _region_criteria(overlap: np.ndarray, true_sizes: np.ndarray) -> dict[str, float]:
    """Hoover and others' criteria (1996), as the per cent of the image that the regions concerned share."""
    found_sizes = overlap.sum(axis=1)
    is_inside, is_covered = overlap >= _AGREEMENT * found_sizes[:, None], overlap >= _AGREEMENT * true_sizes
    is_correct = is_inside & is_covered
    parts, wholes = (overlap * is_inside).sum(axis=0), (overlap * is_covered).sum(axis=1)
    areas = {
        "correct": overlap[is_correct].sum(),
        "over": parts[(parts >= _AGREEMENT * true_sizes) & ~is_correct.any(axis=0)].sum(),
        "under": wholes[(wholes >= _AGREEMENT * found_sizes) & ~is_correct.any(axis=1)].sum(),
    }
    return {name: 100 * area / true_sizes.sum() for name, area in areas.items()}


def scores(
    mosaics: NamedImages, methods: Mapping[Key, Callable[[np.ndarray, int], np.ndarray]]
) -> pd.DataFrame:
    """A row for each mosaic and method. A method gets the image and the true number of regions."""

    def row(job: tuple[Key, str]) -> dict[str, object]:
        method, name = job
        image, truth = mosaics[name]
        return {"method": method, "mosaic": name} | score(methods[method](image, int(truth.max()) + 1), truth)

    return pd.DataFrame(threaded(row, [(method, name) for method in methods for name in mosaics]))
