"""The retrieval paper's first experiment: match six small children to the parent of their texture."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._core.arguments import whole_number
from ..features.windows import describe
from .sources import NamedImages, crop

SIDE, PARENT, CHILD = 512, 256, 128  # in pixels
CHILDREN = 6
# The paper gives the sizes of the areas, but not their places.
LAYOUTS = ("apart from a corner parent", "anywhere, central parent", "inside a central parent")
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


def areas(layout: str, seed: int = 0) -> list[tuple[int, int, int, int]]:
    """The box of the parent, then those of the children."""
    middle, rng = (SIDE - PARENT) // 2, np.random.default_rng(seed)
    parent, corners = {
        LAYOUTS[0]: (0, CHILD * np.array([(0, 2), (0, 3), (1, 2), (2, 0), (2, 1), (3, 0)])),
        LAYOUTS[1]: (middle, rng.integers(SIDE - CHILD + 1, size=(CHILDREN, 2))),
        LAYOUTS[2]: (middle, middle + rng.integers(PARENT - CHILD + 1, size=(CHILDREN, 2))),
    }[layout]
    return [(parent, parent, PARENT, PARENT), *((top, left, CHILD, CHILD) for top, left in corners.tolist())]


def hit_rates(textures: NamedImages, n_textures: int = 22, n_sets: int = 200) -> pd.DataFrame:
    """Per cent of children matched to their own parent, for every reading of the paper.

    It is the mean over random sets of ``n_textures``, and ``low`` and ``high`` enclose 95% of the sets.
    """
    rng, count = np.random.default_rng(0), whole_number("n_textures", n_textures, 2)
    sets = [rng.permutation(len(textures))[:count] for _ in range(whole_number("n_sets", n_sets))]
    rows = []
    for layout, (features, options) in itertools.product(LAYOUTS, FEATURES.items()):
        crops = [[crop(image, box) for box in areas(layout, k)] for k, image in enumerate(textures.values())]
        parents, *children = (describe(np.stack(same), **options) for same in zip(*crops, strict=True))
        means, variances = parents.mean(axis=(1, 2)), parents.var(axis=(1, 2))
        queries = np.mean(children, axis=(2, 3))
        for distance, terms in DISTANCES.items():
            nearest = [
                terms(queries[:, s, None], means[s], variances[s]).sum(axis=-1).argmin(axis=-1) for s in sets
            ]
            rates = 100 * np.mean(nearest == np.arange(len(sets[0])), axis=(1, 2))
            rows.append((layout, *features, distance, rates.mean(), *np.percentile(rates, [2.5, 97.5])))
    return pd.DataFrame(
        rows, columns=["children", "method", "features", "distance", "hit rate", "low", "high"]
    )
