"""Image Set I of the 1996 paper: nine Brodatz textures, classified against prototypes (Tables 1 and 2)."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from skimage.transform import downscale_local_mean

from .. import datasets
from ..classifiers import KullbackClassifier
from ..images import whole_number
from ..normalization import normalize
from ..operators import measure
from . import tables
from .sources import Images, ImageSet, central, real_or_builtin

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

    def real() -> Images:
        found = {
            name: ("sipi", sipi) if sipi and scans == "sipi" else ("brodatz", plate)
            for name, (sipi, plate) in PLATES.items()
        }
        return {name: datasets.load(folder, [stem])[stem] for name, (folder, stem) in found.items()}

    def prepare(image: np.ndarray) -> np.ndarray:
        return central(np.rint(downscale_local_mean(image, 2)).astype(np.uint8) if halved else image, SIDE)

    whole = real_or_builtin("Image Set I", real, lambda: dict(list(datasets.builtin_textures().items())[:9]))
    return whole.like({name: prepare(image) for name, image in whole.items()})


def at_nine_gains(textures: ImageSet, name: str) -> ImageSet:
    """The control: one texture stored as 8 bits at gains from 0.3 to 1."""
    gains = np.linspace(0.3, 1, 9)
    return textures.like({f"gain {g:.2f}": np.rint(g * textures[name]).astype(np.uint8) for g in gains})


def errors(
    textures: ImageSet,
    features: Iterable[str],
    sizes: Sequence[int] = (32, 16),
    n_samples: int = 1000,
    corrections: Sequence[str] = tables.CORRECTIONS,
    bins: Sequence[Any] = (None,),
    seed: int = 0,
) -> pd.DataFrame:
    """Classify ``n_samples`` random windows of each image, each subtracted from its own model.

    Returns a row for each feature, sample size (``problem``), correction and entry of ``bins``, with
    ``error``, ``low`` and ``high`` in per cent, the ``bins`` used, ``confusion`` and ``printed``.
    """
    stacks = {correction: tables.corrected(textures, correction) for correction in corrections}
    n, side, _ = stacks[corrections[0]].shape
    shape = (n, whole_number("n_samples", n_samples), 2)
    samples = {}
    for size in sizes:
        # All features see the same windows, which stay off the masked border.
        last = side - whole_number("size", size, high=side // 2)
        samples[size] = tables.square_boxes(
            np.random.default_rng([seed, size]).integers(1, last, shape), size
        )
    whole = tables.square_boxes(np.zeros((n, 1, 2), int), side)
    rows = []
    for feature, correction in itertools.product(features, corrections):
        measured = tables.Measured(stacks[correction], feature)
        for asked, (size, boxes) in itertools.product(bins, samples.items()):
            counts, used = measured.histograms(np.vstack([whole, boxes]), asked)
            model = KullbackClassifier().fit(counts[:n], np.arange(n))
            predicted = model.predict(counts[n:], part_of=boxes[:, 0])
            setting = {
                "feature": feature,
                "problem": f"{size}×{size}",
                "correction": correction,
                "bins": used,
            }
            asked_for = {} if asked is None else {"asked": asked}
            rows.append(setting | asked_for | tables.score(boxes, predicted, side))
    return tables.with_printed(rows, real=not textures.missing and list(textures) == list(PLATES))


def differences(textures: ImageSet, corrections: Sequence[str], largest: int = 12) -> pd.DataFrame:
    """The share of pixels at each small DIFFX value, in steps of an eighth of a grey level."""
    parts = []
    for (name, image), correction in itertools.product(textures.items(), corrections):
        values = measure(normalize(image, correction), "DIFFX").compressed()
        shares = pd.Series(np.rint(8 * values) / 8, name="DIFFX").value_counts(normalize=True).sort_index()
        part = (100 * shares.loc[:largest]).rename("pixels (%)").reset_index()
        parts.append(part.assign(image=f"{name}, {correction}"))
    return pd.concat(parts, ignore_index=True)
