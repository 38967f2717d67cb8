"""Image Set II of the 1996 paper: four families of four textures, classified by 9-NN (Tables 3 and 4)."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from .. import datasets
from ..classifiers import GNeighborsClassifier
from ..images import whole_number
from . import tables
from .sources import Images, ImageSet, central, real_or_builtin

SIDE, SAMPLE = 512, 32
FRACTAL_DIMENSIONS = (2.2, 2.4, 2.6, 2.8)
GMRF_WEIGHTS = {  # of the neighbour pairs at these (row, column) offsets
    "even": {(0, 1): 0.2, (1, 0): 0.2},
    "across": {(0, 1): 0.3, (1, 0): 0.15},
    "diagonal": {(0, 1): 0.15, (1, 0): 0.15, (1, 1): 0.15},
    "woven": {(0, 1): 0.3, (1, 0): 0.3, (1, 1): -0.1, (1, -1): -0.1},
}
MATERIALS = {
    "leather": {
        "brown": "brown_leather_albedo_1k",
        "red 2": "leather_red_02_coll1_1k",
        "red 3": "leather_red_03_coll1_1k",
        "white": "leather_white_diff_1k",
    },
    "paint": {
        "plaster": "PaintedPlaster017_1K-JPG_Color",
        "wall": "painted_plaster_wall_diff_1k",
        "bare": "plastered_wall_diff_1k",
        "white": "white_plaster_02_diff_1k",
    },
}


def synthetic_images() -> ImageSet:
    """The four fractals and four GMRFs, stored as 8-bit images."""
    shape = (SIDE, SIDE)
    fields = {f"fractal {d}": datasets.fractal(shape, d, seed) for seed, d in enumerate(FRACTAL_DIMENSIONS)}
    for seed, (name, weights) in enumerate(GMRF_WEIGHTS.items(), start=4):
        fields[f"GMRF {name}"] = datasets.gmrf(shape, weights, seed)
    return ImageSet("Synthetic part of Set II", {name: datasets.to_uint8(f) for name, f in fields.items()})


def images() -> ImageSet:
    """The sixteen 512×512 images before correction. A name's first word is its family."""

    def real() -> Images:
        return {
            f"{family} {name}": central(datasets.load(family, [stem])[stem], SIDE)
            for family, stems in MATERIALS.items()
            for name, stem in stems.items()
        }

    def builtin() -> Images:
        textures = list(datasets.builtin_textures().items())
        chosen = textures[:3] + textures[-5:]
        return {f"built-in-{'AB'[k // 4]} {name}": image for k, (name, image) in enumerate(chosen)}

    materials = real_or_builtin("Image Set II", real, builtin)
    return materials.like(synthetic_images() | materials)


def errors(
    textures: ImageSet,
    features: Iterable[str],
    n_samples: int = 200,
    n_neighbors: int = 9,
    corrections: Sequence[str] = tables.CORRECTIONS,
    together: bool = True,
) -> pd.DataFrame:
    """Leave-one-out G classification of ``n_samples`` disjoint 32×32 windows of each image.

    Returns a row for each feature, correction and ``problem`` (each family, then all ``together``),
    with the columns of `set1.errors`. Empty bins are set to one, as in the paper.
    """
    starts = range(1, SIDE - SAMPLE, SAMPLE)  # off the masked border
    grid = np.array(list(itertools.product(starts, starts)))
    corners = grid[: whole_number("n_samples", n_samples, high=len(grid))]
    families = np.array([name.split()[0] for name in textures])
    problems = {family: families == family for family in dict.fromkeys(families.tolist())}
    if together:
        problems[f"{len(textures)}-class"] = np.ones(len(textures), bool)
    stacks = {correction: tables.corrected(textures, correction) for correction in corrections}
    rows = []
    for feature, correction, (problem, members) in itertools.product(features, corrections, problems.items()):
        boxes = tables.square_boxes(np.tile(corners, (members.sum(), 1, 1)), SAMPLE)
        counts, used = tables.Measured(stacks[correction][members], feature).histograms(boxes)
        predicted = GNeighborsClassifier(n_neighbors, fill_empty=True).fit(counts, boxes[:, 0]).predict(None)
        setting = {"feature": feature, "problem": problem, "correction": correction, "bins": used}
        rows.append(setting | tables.score(boxes, predicted, SIDE))
    return tables.with_printed(rows, real=not textures.missing)
