"""The retrieval paper's first experiment: match six small children to the parent of their texture."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..descriptors import describe
from ..images import whole_number
from .sources import Images

PARENT = (0, 0, 256, 256)
CHILDREN = [
    (top, left, 128, 128) for top, left in [(0, 256), (0, 384), (128, 256), (256, 0), (256, 128), (384, 0)]
]
PRINTED = {"SGLCM": 88.64, "GMRF": 93.94, "PSD": 87.12}

# The paper leaves the features' details and the distance open. These are the readings that we try.
FEATURES: dict[tuple[str, str], dict[str, Any]] = {
    ("SGLCM", "directions averaged"): {"method": "glcm"},
    ("SGLCM", "directions apart"): {"method": "glcm", "average": False},
    ("GMRF", "SAR and CSAR"): {"method": "gmrf"},
    ("GMRF", "third order"): {"method": "gmrf", "model": "third-order"},
    ("PSD", "16-pixel segments"): {"method": "psd"},
    ("PSD", "32-pixel segments"): {"method": "psd", "segment": 32},
}
DISTANCES: dict[str, Callable[..., np.ndarray]] = {
    "equation 2": lambda child, mean, variance: np.abs(child - mean) / (np.abs(child) + np.abs(mean) + 1e-30),
    "equation 5": lambda child, mean, variance: (child - mean) ** 2 / (variance + 1e-30),
    "standardised": lambda child, mean, variance: (child - mean) ** 2 / mean.var(axis=0),
}


def hit_rates(
    textures: Images,
    readings: Iterable[tuple[str, str, str]] | None = None,
    n_textures: int = 22,
    n_sets: int = 200,
) -> pd.DataFrame:
    """Per cent of children matched to their own parent, over random sets of ``n_textures``.

    ``readings`` lists (method, features, distance); by default all are tried. ``low`` and ``high``
    enclose the middle 95% of the sets.
    """
    wanted = {tuple(reading) for reading in readings} if readings is not None else None
    rng = np.random.default_rng(0)
    sets = [
        rng.permutation(len(textures))[: whole_number("n_textures", n_textures, 2)] for _ in range(n_sets)
    ]
    rows = []
    for features, options in FEATURES.items():
        distances = [name for name in DISTANCES if wanted is None or (*features, name) in wanted]
        if not distances:
            continue
        parents, *children = (
            describe(np.stack([image[t : t + h, x : x + w] for image in textures.values()]), **options)
            for t, x, h, w in [PARENT, *CHILDREN]
        )
        means, variances = parents.mean(axis=(1, 2)), parents.var(axis=(1, 2))
        queries = np.mean(children, axis=(2, 3))
        rates: dict[str, list[float]] = {name: [] for name in distances}
        for name, chosen in itertools.product(distances, sets):
            terms = DISTANCES[name](queries[:, chosen, None], means[chosen], variances[chosen])
            rates[name].append(100 * np.mean(terms.sum(axis=-1).argmin(axis=-1) == np.arange(len(chosen))))
        rows += [(*features, name, np.mean(r), *np.percentile(r, [2.5, 97.5])) for name, r in rates.items()]
    return pd.DataFrame(rows, columns=["method", "features", "distance", "hit rate", "low", "high"])
