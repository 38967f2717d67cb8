"""What the four tables of the 1996 paper share: sampling, scoring, and comparing with the printed figures."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from .. import features
from ..binning import equal_frequency_cuts
from ..images import as_stack
from ..normalization import normalize
from ..uncertainty import rate_interval
from .sources import Images

CORRECTIONS = ("paper", "dither")
LABELS = {"printed": "printed in 1996", "paper": "ours, paper's correction", "dither": "ours, no leak"}


def corrected(images: Images, correction: str) -> np.ndarray:
    return np.stack([normalize(image, correction) for image in images.values()])


class Measured:
    """One feature measured over whole images, ready to be counted in any windows."""

    def __init__(self, stack: np.ndarray, feature: str) -> None:
        (self.axes,) = features.parse(feature)
        self.layers = [axis.layers(as_stack(stack)) for axis in self.axes]
        self._cuts = cache(self._fit_cuts)

    def _fit_cuts(self, axis: int, bins: int) -> np.ndarray:
        if (labels := self.axes[axis].label_cuts) is not None:
            return labels
        return equal_frequency_cuts(
            np.concatenate([values[~mask] for values, mask in self.layers[axis]]), bins
        )

    def histograms(self, boxes: np.ndarray, bins: Any = None) -> tuple[np.ndarray, str]:
        """The counts of each box, and the bins really used."""
        cuts = [self._cuts(axis, count) for axis, count in enumerate(features.bin_counts(self.axes, bins))]
        return features.count(self.layers, cuts, boxes), "×".join(str(len(c) + 1) for c in cuts)


def square_boxes(corners: np.ndarray, size: int) -> np.ndarray:
    """Boxes from top left corners of shape (images, samples, 2)."""
    owners = np.repeat(np.arange(len(corners)), corners.shape[1])
    return np.column_stack([owners, corners.reshape(-1, 2), np.full((len(owners), 2), size)])


def score(boxes: np.ndarray, predicted: np.ndarray, side: int) -> dict[str, Any]:
    """Error in per cent, its interval, and the confusion counts, for samples of square images.

    Samples in one sixteenth of an image overlap or resemble each other, so they count as one cluster,
    and together the samples are worth no more than those that would fit without overlap.
    """
    truth, size = boxes[:, 0], boxes[0, 3]
    classes = truth.max() + 1
    row, column = (4 * boxes[:, 1:3] // (boxes[:, 1:3].max(axis=0) + 1)).T
    disjoint = classes * ((side - 2) / size) ** 2
    error, low, high = rate_interval(predicted != truth, 16 * truth + 4 * row + column, truth, disjoint)
    confusion = np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)
    return {"error": error, "low": low, "high": high, "confusion": confusion}


def with_printed(rows: Iterable[dict[str, Any]], real: bool) -> pd.DataFrame:
    """Add the paper's error rates, but never beside results from stand-in images."""
    errors = pd.DataFrame(rows)
    if not real:
        return errors
    printed = pd.read_csv(Path(__file__).with_name("printed.csv"))
    return errors.merge(printed.melt("feature", var_name="problem", value_name="printed"), how="left")


def by_source(errors: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A feature × problem table of error rates for the paper and each correction; the index names which."""
    order = {"index": errors.feature.unique(), "columns": errors.problem.unique()}
    sources = {"printed": (errors, "printed")} if "printed" in errors else {}
    sources |= {str(name): (part, "error") for name, part in errors.groupby("correction", sort=False)}
    return {
        (label := LABELS.get(name, name)): part.pivot_table(column, "feature", "problem")
        .reindex(**order)
        .rename_axis(label)
        for name, (part, column) in sources.items()
    }


def mean_error(table: pd.DataFrame, names: Any, problem: Any = slice(None)) -> float:
    """The mean of some features' rows in one of the tables of `by_source`."""
    return float(np.mean(np.asarray(table.loc[names, problem])))


def bin_grids(errors: pd.DataFrame, problem: str) -> dict[str, pd.DataFrame]:
    """For each pair of measures, the error by the bins asked of each."""
    grids = {}
    for feature, part in errors[errors.problem == problem].groupby("feature", sort=False):
        axes = pd.MultiIndex.from_tuples(
            part.asked, names=[f"{name} bins" for name in str(feature).split("/")]
        )
        grids[f"{feature}, {problem}"] = part.error.set_axis(axes).unstack()
    return grids


def with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.1f} ({low:.1f}\N{WORD JOINER}–\N{WORD JOINER}{high:.1f})"  # no line break inside


def layout(errors: pd.DataFrame) -> pd.DataFrame:
    """The table for reading: error rates with their intervals, and the bins used."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for r in errors.itertuples():
        if not np.isnan(getattr(r, "printed", np.nan)):
            rows.setdefault((r.feature, LABELS["printed"]), {"bins used": ""})[r.problem] = f"{r.printed:.2f}"
        row = rows.setdefault((r.feature, LABELS.get(r.correction, r.correction)), {})
        row |= {"bins used": r.bins, r.problem: with_interval(r.error, r.low, r.high)}
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows))


def confusions(errors: pd.DataFrame, feature: str, problem: str) -> dict[str, np.ndarray]:
    """One feature's confusion counts on one problem, under each correction."""
    rows = errors[(errors.feature == feature) & (errors.problem == problem)].itertuples()
    return {f"{feature}, {problem}; {LABELS.get(r.correction, r.correction)}": r.confusion for r in rows}


def agreement(errors: pd.DataFrame, by: str = "correction") -> pd.DataFrame:
    """How closely each group of results follows the printed figures. Empty for stand-in images."""
    if "printed" not in errors:
        return pd.DataFrame()
    rows = {
        LABELS.get(str(name), name): {
            "Spearman with the paper": spearmanr(part.error, part.printed).statistic,
            "mean gap (points)": (part.error - part.printed).abs().mean(),
        }
        for name, part in errors.dropna(subset="printed").groupby(by, sort=False)
    }
    return pd.DataFrame(rows).T.round(2)


def verdicts(errors: pd.DataFrame, claims: Mapping[str, Callable[[pd.DataFrame], Any]]) -> pd.DataFrame:
    """Test claims. Each maps a feature × problem table to two error rates; it holds if the first is lower."""

    def verdict(claim: Callable, table: pd.DataFrame) -> str:
        try:
            first, second = claim(table)
        except KeyError:
            first = second = np.nan
        if np.isnan(first + second):
            return "not run"
        return f"{'yes' if first < second else 'NO'}: {first:.1f} v {second:.1f}"

    tables = by_source(errors)
    return pd.DataFrame(
        {name: {text: verdict(c, t) for text, c in claims.items()} for name, t in tables.items()}
    )
