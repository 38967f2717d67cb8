"""Score segmentations against the true regions of texture mosaics."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from .. import datasets
from ..segmentation.growing import grow_regions
from .sources import Images, ImageSet, real_or_builtin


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


def outex() -> ImageSet:
    """Fifty mosaics of five regions, all with one layout, as in `generated`."""

    def real() -> Images:
        images = datasets.load("outex-mosaics")
        truth = np.unique(images.pop("gt"), return_inverse=True)[1].astype(np.uint8)
        return {name: np.stack([image, truth]) for name, image in images.items()}

    return real_or_builtin("Outex mosaics", real, lambda: builtin([5] * 10))


def texel_labels(image: np.ndarray, **options: Any) -> np.ndarray:
    """`grow_regions`, with each pixel given the label of the texel whose centre is nearest."""
    labels = grow_regions(image, **options).labels
    rows, columns = (
        np.clip((np.arange(n) - 8) // 16, 0, last - 1)
        for n, last in zip(image.shape, labels.shape, strict=True)
    )
    return labels[np.ix_(rows, columns)]


def score(labels: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Per cent of pixels right after the best one-to-one match of labels, and what lies behind that figure."""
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


def scores(mosaics: Images, methods: Mapping[Any, Callable[[np.ndarray, int], np.ndarray]]) -> pd.DataFrame:
    """A row for each mosaic and method. A method gets the image and the true number of regions."""
    return pd.DataFrame(
        {"method": method, "mosaic": name} | score(label(image, int(truth.max()) + 1), truth)
        for method, label in methods.items()
        for name, (image, truth) in mosaics.items()
    )
