"""Image Set II of the 1996 paper: four families of four textures, classified by 9-NN (Tables 3 and 4)."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import datasets
from .._core.arguments import whole_number
from ..classifiers import GNeighborsClassifier
from ..histograms.features import Bins
from . import sampling, tables
from .sources import ImageSet, NamedImages, central, classes, real_or_builtin

SIDE = 512
# The paper's parameters are lost. `calibration` chose these against Table 3, without looking at Table 4.
FRACTAL_METHOD = "midpoint"
FRACTAL_DIMENSIONS = (2.5, 2.65, 2.8, 2.95)
GMRF_OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1))  # (row, column); each is paired with the pixel opposite
GMRF_WEIGHTS = (
    (0.23, 0.2, -0.02, 0),
    (0.45, 0.14, -0.01, -0.1),
    (0.2, -0.04, 0, 0.11),
    (-0.01, 0.41, -0.13, 0.1),
)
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
STAND_INS = {
    "leather": ("brick", "grass", "gravel", "corduroy"),
    "paint": ("dunes", "weave", "mesh", "herringbone"),
}


def fractals(method: str = FRACTAL_METHOD, dimensions: Sequence[float] = FRACTAL_DIMENSIONS) -> ImageSet:
    """A fractal of each dimension, stored as an 8-bit image."""
    fields = {f"fractal {d}": datasets.fractal(SIDE, d, seed, method) for seed, d in enumerate(dimensions)}
    return _stored(fields)


def gmrfs(weights: Sequence[Sequence[float]] = GMRF_WEIGHTS) -> ImageSet:
    """A random field for each row of weights at `GMRF_OFFSETS`, stored as an 8-bit image."""
    models = [dict(zip(GMRF_OFFSETS, row, strict=True)) for row in weights]
    return _stored({f"GMRF {'ABCD'[k]}": datasets.gmrf(SIDE, model, 4 + k) for k, model in enumerate(models)})


def synthetic_images() -> ImageSet:
    first = fractals()
    return first.like(first | gmrfs(), comparable=True)


def _stored(fields: NamedImages) -> ImageSet:
    images = {name: datasets.to_uint8(field) for name, field in fields.items()}
    return ImageSet("Synthetic part of Set II", images, comparable=True)


def images() -> ImageSet:
    """The sixteen 512×512 images before correction. A name's first word is its family."""
    families = [_material(family) for family in MATERIALS]
    found = synthetic_images() | {name: image for family in families for name, image in family.items()}
    missing = "\n".join(family.missing for family in families if family.missing)
    # Stand-ins form families of other names, so no printed figure comes to lie beside them.
    return ImageSet("Image Set II", found, missing, comparable=True)


def _material(family: str) -> ImageSet:
    def real() -> NamedImages:
        files = datasets.load(family)
        return {f"{family} {name}": central(files[stem], SIDE) for name, stem in MATERIALS[family].items()}

    def builtin() -> NamedImages:
        textures = datasets.builtin_textures()
        return {f"not-{family} {name}": textures[name] for name in STAND_INS[family]}

    return real_or_builtin(family, real, builtin)


def problems(textures: ImageSet) -> dict[str, NamedImages]:
    """Each family of Set II, then all together. Other images form one problem."""
    families: dict[str, dict[str, np.ndarray]] = {}
    for name, image in textures.items() if textures.comparable else ():
        families.setdefault(name.split()[0], {})[name] = image
    return {**families, f"{len(set(classes(textures)))}-class": textures}


def errors(
    textures: ImageSet,
    features: tables.Features,
    n_samples: int = 200,
    n_neighbors: int = 9,
    corrections: Sequence[str] = tables.CORRECTIONS,
    together: bool = True,
    bins: Bins = None,
    size: int = 32,
) -> pd.DataFrame:
    """Leave-one-out G classification of up to ``n_samples`` disjoint windows of each texture.

    Returns a row for each feature, correction and ``problem`` (each family, then all ``together``),
    with the columns of `set1.errors`. Empty bins are set to one, as in the paper.
    """
    fewest = whole_number("n_neighbors", n_neighbors) // 2 + 2  # a sample, and a majority to vote for it
    count, rows = whole_number("n_samples", n_samples, fewest), []
    posed = dict(list(problems(textures).items())[: None if together else -1])
    drawn = {problem: sampling.disjoint(part, size, count, fewest) for problem, part in posed.items()}
    versions = {how: dict(zip(textures, tables.corrected(textures, how), strict=True)) for how in corrections}
    for (name, feature), correction, problem in itertools.product(
        tables.named(features).items(), corrections, posed
    ):
        corrected, samples = [versions[correction][image] for image in posed[problem]], drawn[problem]
        histogram = tables.histogram(feature, bins).fit(corrected)
        counts = histogram.transform_boxes(corrected, samples.boxes)
        voters = GNeighborsClassifier(n_neighbors, fill_empty=True).fit(counts, samples.truth)
        setting = {"feature": name, "problem": problem, "correction": correction}
        rows.append(setting | {"bins": tables.bins_used(histogram)} | samples.score(voters.predict(None)))
    as_printed = textures.comparable and (count, n_neighbors, bins, size) == (200, 9, None, 32)
    real = [problem for problem in posed if not (textures.missing and problem.endswith("-class"))]
    return tables.with_printed(rows, real if as_printed else [])
