"""The papers' own charts."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..plots import Plot, gallery, intervals, outline, overlay
from .sources import crop
from .tables import LABELS


def error_rates(errors: pd.DataFrame) -> Plot:
    """The result of `set1.errors` or `set2.errors`, beside the printed figures.

    Examples
    --------
    >>> row = {"feature": "LBP", "problem": "32×32", "correction": "paper", "error": 2.0, "printed": 2.3}
    >>> len(error_rates(pd.DataFrame([row])).panels[0].lines)
    2
    """
    table = errors.drop(columns=["confusion", "samples"], errors="ignore")
    dots = table.assign(source=table.correction.replace(LABELS))
    if "printed" in table:
        printed = table.drop_duplicates(["feature", "problem"])[["feature", "problem", "printed"]].dropna()
        dots = pd.concat([dots, printed.assign(error=printed.printed, source=LABELS["printed"])])
    plot = intervals(dots, hue="source", panel="problem")
    plot.table = table
    return plot


def layouts(image: np.ndarray, areas: Mapping[str, Sequence[tuple[int, int, int, int]]]) -> Plot:
    """The retrieval paper's parent (the first box, tinted) and children (outlined), for each layout.

    Examples
    --------
    >>> len(layouts(np.eye(8), {"inside": [(0, 0, 6, 6), (1, 1, 2, 2)]}).panels)
    1
    """
    pictures = {}
    for name, (parent, *_) in areas.items():
        labels = np.full(image.shape, -1)
        crop(labels, parent)[:] = 0
        pictures[f"children {name}"] = overlay(image, labels)
    plot = gallery(pictures, size=2.8)
    for boxes in zip(*(children for _, *children in areas.values()), strict=True):
        outline(plot, boxes)
    return plot
