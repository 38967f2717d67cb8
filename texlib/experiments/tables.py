"""What the four tables of the 1996 paper share: their features, and comparing with the printed figures."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from ..histograms import TextureHistogram
from ..histograms.features import Bins, Feature, Measure, parse
from ..operators.normalization import normalize
from .pages import Table
from .sources import NamedImages

Features = Measure | Iterable[Feature] | Mapping[str, Feature]
CORRECTIONS = ("paper", "dither")
LABELS = {"printed": "printed in 1996", "paper": "ours, paper's correction", "dither": "ours, no leak"}


def corrected(images: NamedImages, correction: str) -> list[np.ndarray]:
    return [normalize(image, correction) for image in images.values()]


def named(features: Features) -> dict[str, Feature]:
    """Features by name, from one, a list or a dict. ``"module:function"`` serves on a command line."""

    def resolve(feature: Feature) -> Feature:
        if isinstance(feature, str) and ":" in feature:
            return tuple(pkgutil.resolve_name(part) if ":" in part else part for part in feature.split("/"))
        return feature

    def name(feature: Feature) -> str:
        if isinstance(feature, tuple | list):
            return ("/" if isinstance(feature, tuple) else "+").join(map(name, feature))
        return str(getattr(feature, "__name__", feature))

    if isinstance(features, Mapping):
        return {str(key): resolve(feature) for key, feature in features.items()}
    found: dict[str, Feature] = {}
    for feature in [features] if isinstance(features, str) or callable(features) else features:
        key = name(feature)
        found[f"{key} ({len(found) + 1})" if key in found else key] = resolve(feature)
    return found


def histogram(feature: Feature, bins: Bins) -> TextureHistogram:
    """A table's ``bins`` apply to those of its features that are not codes."""
    has_bins = any(axis.codes is None for axes in parse(feature) for axis in axes)
    return TextureHistogram(feature, bins if has_bins else None)


def bins_used(histogram: TextureHistogram) -> str:
    return "+".join("×".join(str(len(cuts) + 1) for cuts in joint) for joint in histogram.cuts_)


def printed() -> pd.DataFrame:
    """The paper's error rates, by feature and problem."""
    return pd.read_csv(Path(__file__).with_name("printed.csv"), index_col="feature")


def with_printed(rows: Iterable[dict[str, object]], problems: Iterable[str]) -> pd.DataFrame:
    """Add the paper's error rates for these problems, which are those that were posed as it posed them."""
    errors, figures = pd.DataFrame(rows), printed().reset_index()
    figures = figures.melt("feature", var_name="problem", value_name="printed")
    both = errors.merge(figures[figures.problem.isin(list(problems))], how="left")
    return both if both.printed.notna().any() else errors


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


def mean_error(table: pd.DataFrame, names: str | list[str], problem: str | slice = slice(None)) -> float:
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


def layout(errors: pd.DataFrame) -> Table:
    """The table for reading: error rates with their intervals, and the bins used."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for r in errors.itertuples():
        if not np.isnan(getattr(r, "printed", np.nan)):
            rows.setdefault((r.feature, LABELS["printed"]), {"bins used": ""})[r.problem] = f"{r.printed:.2f}"
        row = rows.setdefault((r.feature, LABELS.get(r.correction, r.correction)), {})
        row |= {"bins used": r.bins, r.problem: with_interval(r.error, r.low, r.high)}
    frame = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows))
    counts = ", ".join(
        f"{n:,} for {problem}" for problem, n in errors.groupby("problem", sort=False).samples.max().items()
    )
    caption = f"Error (%), with its 95% interval. Samples: {counts}."
    return Table(frame[["bins used", *errors.problem.unique()]], caption)


def confusions(errors: pd.DataFrame, feature: str) -> dict[str, np.ndarray]:
    """The confusion counts on the last problem, for this feature if it was run and else for the first."""
    feature = feature if feature in set(errors.feature) else errors.feature.iloc[0]
    rows = errors[(errors.feature == feature) & (errors.problem == errors.problem.iloc[-1])].itertuples()
    return {f"{feature}, {r.problem}; {LABELS.get(r.correction, r.correction)}": r.confusion for r in rows}


def agreement(errors: pd.DataFrame, by: str = "problem") -> Table:
    """How closely our errors with the paper's correction follow the printed ones, where there are any."""
    rows = {}
    if "printed" in errors:
        both = errors[errors.correction == "paper"].dropna(subset="printed")
        parts = dict(iter(both.groupby(by, sort=False))) | ({"all": both} if by == "problem" else {})
        for name, part in parts.items():
            varies = min(part.error.nunique(), part.printed.nunique()) > 1
            rows[name] = {
                "figures": len(part),
                "Spearman": spearmanr(part.error, part.printed).statistic if varies else np.nan,
                "mean gap (points)": (part.error - part.printed).abs().mean(),
            }
    caption = "Agreement with the printed errors, under the paper's correction: rank correlation and gap."
    return Table(pd.DataFrame.from_dict(rows, orient="index").rename_axis(by), caption, 2)


def verdicts(
    errors: pd.DataFrame, claims: Mapping[str, Callable[[pd.DataFrame], tuple[float, float]]]
) -> Table:
    """Test claims. Each maps a feature × problem table to two error rates; it holds if the first is lower."""

    def verdict(claim: Callable, table: pd.DataFrame) -> str | None:
        try:
            first, second = claim(table)
        except KeyError:  # a feature or a problem that it names was not run
            return None
        if np.isnan(first + second):
            return None
        return (
            f"{'yes' if first < second else 'tie' if first == second else 'NO'}: {first:.1f} v {second:.1f}"
        )

    columns = {
        name: {text: verdict(c, t) for text, c in claims.items()} for name, t in by_source(errors).items()
    }
    caption = (
        "Each claim compares two errors (%), and holds if the first is lower. Those not run are left out."
    )
    return Table(pd.DataFrame(columns).dropna(how="all").rename_axis("claim"), caption)
