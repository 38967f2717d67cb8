"""Checks of `./run_all.sh run --small`. They hold on the real data and on the built-in images."""

from pathlib import Path

import pandas as pd
import pytest

import texlib
from texlib.experiments import workspace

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


def test_overview_matches_each_texture_to_itself():
    cells = table("overview").set_index(["row", "column"]).iloc[:, -1]
    assert all(row == column for row, column in cells.groupby("row").idxmin())


def test_discrimination_is_far_above_chance():
    rates = table("discrimination")
    assert list(rates.method) == ["SGLCM", "GMRF", "PSD"] and (rates["hit rate"] > 65).all()


def test_a_higher_threshold_trades_purity_for_coverage():
    scores = table("growing_threshold").pivot(index="threshold", columns="score", values="pixels (%)")
    assert scores.covered.is_monotonic_increasing and scores.purity[0.2] > 80 > scores.purity[0.8]


def test_scene_retrieval_and_feedback_beat_chance():
    assert table("scenes")["hit rate"].iloc[-1] > 55  # chance is 30 among ten
    rates = (
        table("feedback_scenes").query("system == 'with leftovers'").groupby("round").mean(numeric_only=True)
    )
    assert rates.iloc[-1, 0] > rates.iloc[0, 0] > 45
    assert table("feedback_residual").query("round == 4")["fewer misses (%)"].max() > 0


def test_comparison_puts_patterns_before_differences():
    errors = table("compare_ranking").set_index("feature").error
    assert errors["LBP/C"] < 12 < errors["DIFFX"]


def test_map_is_missing_only_where_the_source_is():
    source = texlib.read_image(FIGURES.parent / "output" / "raster.tif")
    saved = workspace.output_for(FIGURES.parent / "output" / "raster.tif", "glcm.tif").name
    missing = texlib.read_image(FIGURES.parent / "output" / saved).mask
    assert source.mask.any() and (missing != source.mask)[7:-7, 7:-7].mean() < 0.002


@pytest.mark.parametrize(("name", "least"), [("classification", 80), ("retrieval", 90)])
def test_embedding_leads_the_papers_features(name, least):
    scores = (
        table(name)
        .query("images == 'whole' and not method.str.startswith('quoted')")
        .set_index("method")
        .score
    )
    assert scores["TextureEmbedding"] >= max(least, scores.filter(like="paper").max())


def test_default_index_finds_disturbed_crops():
    scores = table("retrieval_scenes").query("images == 'whole'").set_index("method").score
    assert scores["embedding"] > 70 > scores["GMRF regions"]


def test_segment_beats_region_growing():
    scores = table("segmentation").query("part == 'whole'").set_index("method").accuracy
    assert scores.filter(like="segment,").min() > 85 > scores["region growing (the paper)"]
