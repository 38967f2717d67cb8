"""Image Set I of the 1996 paper: nine Brodatz textures, classified against prototypes (Tables 1 and 2)."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from skimage.transform import downscale_local_mean

from .. import datasets
from .._core.arguments import whole_number
from ..classifiers import KullbackClassifier
from ..histograms.features import Bins
from ..operators import measure
from ..operators.normalization import normalize
from . import sampling, tables
from .sources import ImageSet, NamedImages, central, classes, real_or_builtin

SIDE = 256
PLATES = {  # the USC-SIPI scan, where there is one, and Randen's scan of the same plate
    "grass": ("1.1.01", "D9"),
    "paper": (None, "D57"),
    "waves": ("1.1.08", "D38"),
    "raffia": ("1.1.10", "D84"),
    "sand": ("1.1.07", "D29"),
    "wood": ("1.1.09", "D68"),
    "calf": ("1.1.06", "D24"),
    "herringbone": ("1.1.04", "D16"),
    "wool": ("1.1.05", "D19"),
}


def images(scans: str = "sipi", halved: bool = True) -> ImageSet:
    """The nine 256×256 images before correction. ``scans`` is ``"sipi"`` or ``"randen"``."""
    if scans not in ("sipi", "randen"):
        raise ValueError(f"scans must be 'sipi' or 'randen', not {scans!r}")

    def real() -> NamedImages:
        found = {
            name: ("sipi", sipi) if sipi and scans == "sipi" else ("brodatz", plate)
            for name, (sipi, plate) in PLATES.items()
        }
        return {name: datasets.load(folder, [stem])[stem] for name, (folder, stem) in found.items()}

    def prepare(image: np.ndarray) -> np.ndarray:
        return central(np.rint(downscale_local_mean(image, 2)).astype(np.uint8) if halved else image, SIDE)

    whole = real_or_builtin("Image Set I", real, lambda: dict(list(datasets.builtin_textures().items())[:9]))
    return whole.like({name: prepare(image) for name, image in whole.items()}, comparable=True)


def at_nine_gains(textures: ImageSet, name: str) -> ImageSet:
    """The control: one texture stored as 8 bits at gains from 0.3 to 1."""
    gains = np.linspace(0.3, 1, 9)
    return textures.like({f"gain {g:.2f}": np.rint(g * textures[name]).astype(np.uint8) for g in gains})


def errors(
    textures: ImageSet,
    features: tables.Features,
    sizes: int | Sequence[int] = (32, 16),
    n_samples: int = 1000,
    corrections: Sequence[str] = tables.CORRECTIONS,
    bins: Bins = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Classify ``n_samples`` random windows of each texture, each subtracted from its own model.

    ``features`` lists what `TextureHistogram` takes, and ``bins`` is passed to it. Returns a row for each
    feature, sample size (``problem``) and correction, with ``error``, ``low`` and ``high`` in per cent,
    the ``bins`` used, the number of ``samples``, ``confusion`` and, for the paper's setting, ``printed``.
    """
    count = whole_number("n_samples", n_samples)
    # All features see the same windows.
    drawn = {f"{size}×{size}": sampling.at_random(textures, size, count, seed) for size in np.ravel(sizes)}
    versions = {correction: tables.corrected(textures, correction) for correction in corrections}
    truth, rows = pd.factorize(classes(textures))[0], []
    for (name, feature), correction in itertools.product(tables.named(features).items(), corrections):
        histogram, corrected = tables.histogram(feature, bins), versions[correction]
        models = KullbackClassifier().fit(histogram.fit_transform(corrected), truth)
        for problem, samples in drawn.items():
            counts = histogram.transform_boxes(corrected, samples.boxes)
            setting = {"feature": name, "problem": problem, "correction": correction}
            result = samples.score(models.predict(counts, part_of=samples.truth))
            rows.append(setting | {"bins": tables.bins_used(histogram)} | result)
    return tables.with_printed(rows, drawn if textures.comparable and bins is None else [])


def by_bins(
    textures: ImageSet, features: tables.Features, choices: Iterable[Bins], **options: Any
) -> pd.DataFrame:
    """`errors` for each choice of bins, which goes in the column ``asked``."""
    parts = ((bins, errors(textures, features, bins=bins, **options)) for bins in choices)
    return pd.concat((part.assign(asked=[bins] * len(part)) for bins, part in parts), ignore_index=True)


def differences(textures: ImageSet, corrections: Sequence[str], largest: int = 12) -> pd.DataFrame:
    """The share of pixels at each small DIFFX value, in steps of an eighth of a grey level."""
    parts = []
    for (name, image), correction in itertools.product(textures.items(), corrections):
        values = measure(normalize(image, correction), "DIFFX").compressed()
        shares = pd.Series(np.rint(8 * values) / 8, name="DIFFX").value_counts(normalize=True).sort_index()
        part = (100 * shares.loc[:largest]).rename("pixels (%)").reset_index()
        parts.append(part.assign(image=f"{name}, {correction}"))
    return pd.concat(parts, ignore_index=True)
