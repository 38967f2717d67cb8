"""Checks of `./run_all.sh run --small`. They hold on the real data and on the built-in images."""

from pathlib import Path

import pandas as pd
import pytest

FIGURES = Path(__file__).parents[2] / "build" / "figures"


def table(name):
    return pd.read_csv(FIGURES / f"{name}.csv")


def test_operator_distributions_sum_to_one():
    sums = table("operators_distributions").groupby(["feature", "texture"])["pixels (%)"].sum()
    assert sums.tolist() == pytest.approx([100] * 9, abs=0.01)


@pytest.mark.parametrize(("name", "limit"), [("table1", 65), ("table2", 40), ("table3", 75), ("table4", 72)])
def test_tables_beat_chance_within_their_intervals(name, limit):
    errors = table(name)
    assert (errors.low <= errors.error).all() and (errors.error <= errors.high).all()
    assert errors.groupby(["feature", "correction"]).error.mean().max() < limit


def test_larger_samples_and_pairs_do_better():
    singles, pairs = (table(name).groupby("problem").error.mean() for name in ("table1", "table2"))
    assert singles["32×32"] < singles["16×16"] and (pairs < singles).all()


def test_two_bins_are_too_few():
    errors = table("bins_singles").groupby("bins asked for")["error (%)"].mean()
    assert errors[32] < errors[2] - 5


def test_control_shows_the_leak():
    errors = table("audit_control").groupby("correction").error.median()
    assert errors["linear"] < 5 and errors["dither"] > 80
