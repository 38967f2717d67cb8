"""Checks of `./run_all.sh run --small`, on the real data or the built-in images.

Each sets a result against chance, against a control, or against another file that must agree with it.
"""

from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binom

import texlib

BUILD = Path(__file__).parents[2] / "build"


def table(name):
    return pd.read_csv(BUILD / "figures" / f"{name}.csv")


def luck(trials, choices):
    """The rate of success, in per cent, that guessing passes once in a thousand."""
    return 100 * binom.ppf(0.999, trials, 1 / choices) / trials


@pytest.mark.parametrize(("name", "classes"), [("table1", 9), ("table2", 9), ("table3", 16), ("table4", 16)])
def test_tables_beat_chance_and_agree_with_their_confusion_matrices(name, classes):
    errors, cells = table(name), table(f"{name}_confusions")
    last = errors[errors.problem == errors.problem.iloc[-1]]
    assert (last.high < 100 - 100 / classes).all()
    right = (
        cells[cells.row == cells.column].groupby("panel", sort=False)["share of the true class (%)"].mean()
    )
    feature = right.index[0].split(",")[0]
    assert (100 - right).tolist() == pytest.approx(last[last.feature == feature].error.tolist(), abs=0.001)


def test_larger_samples_and_pairs_do_better():
    singles, pairs = (table(name).groupby("problem").error.mean() for name in ("table1", "table2"))
    assert singles["32×32"] < singles["16×16"] and (pairs < singles).all()


def test_two_bins_are_too_few():
    errors = table("bins_singles").groupby("bins asked for")[["low", "high"]].mean()
    assert errors.high[32] < errors.low[2]


def test_one_texture_at_nine_gains_is_told_apart_only_through_the_leak():
    errors = table("audit_control").groupby("correction")[["low", "high"]].median()
    assert errors.high["linear"] < 100 * 8 / 9 < errors.high["dither"]


def test_overview_matches_each_texture_to_itself():
    cells = table("overview").set_index(["row", "column"]).iloc[:, -1]
    assert all(row == column for row, column in cells.groupby("row").idxmin())


def test_discrimination_beats_chance_and_gains_from_overlap():
    rates = table("discrimination")
    means = rates.groupby("children")["hit rate"].mean()
    assert rates.low.min() > luck(6 * 12, 12)
    assert means["inside a central parent"] >= means["apart from a corner parent"]


def test_a_higher_threshold_trades_purity_for_coverage():
    scores = table("growing_threshold").pivot(index="threshold", columns="score", values="pixels (%)")
    assert scores.covered.is_monotonic_increasing and scores.purity[0.2] > scores.purity[0.8]


def test_scene_retrieval_beats_chance_and_feedback_adds_to_it():
    assert table("scenes")["hit rate"].iloc[-1] > luck(20, 10 / 3)
    rates = table("feedback_scenes").groupby("round")["source in the top three (%)"].mean()
    assert rates.iloc[-1] > rates.iloc[0]
    # The stand-in classes are small, so later rounds leave too few unjudged images to tell.
    assert table("feedback_residual").query("round == 1")["fewer misses (%)"].max() > 0


def test_uneven_exposure_hurts_differences_more_than_patterns():
    errors = table("compare_ranking").set_index("feature")
    assert errors.high["LBP/C"] < errors.low["DIFFX"]


def test_map_is_missing_where_the_source_is():
    source = texlib.read_image(BUILD / "output" / "raster.tif")
    missing = texlib.read_image(
        max(BUILD.glob("output/raster-*.glcm.tif"), key=lambda p: p.stat().st_mtime)
    ).mask
    assert source.mask.any() and (missing != source.mask)[7:-7, 7:-7].sum() < len(missing)  # along one edge


@pytest.mark.parametrize("name", ["classification", "retrieval"])
def test_embedding_leads_the_papers_features_and_a_subset_gets_no_references(name):
    scores = table(name).query("images == 'whole'").set_index("method").score
    assert scores["TextureEmbedding"] >= scores.filter(like="paper").max()
    assert scores.filter(like="ResNet").empty


def test_default_index_finds_more_crops_than_the_papers():
    scores = table("retrieval_scenes").query("images == 'whole'").set_index("method").score
    assert scores["embedding; disturbed"] > scores.filter(like="GMRF").max()


def test_segment_beats_region_growing():
    scores = table("segmentation").query("part == 'whole'").set_index("method").accuracy
    assert scores.filter(like="segment,").min() > scores["region growing (the paper)"]


def test_planted_defects_rank_below_good_tiles():
    assert table("defects_aitex").AUROC.min() > 85


def test_pages_state_no_conclusions_and_all_their_links_work():
    from bs4 import BeautifulSoup

    pages = {
        path.name: BeautifulSoup(path.read_text("utf-8"), "html.parser") for path in BUILD.glob("html/*")
    }
    assert len(pages) > len(list(BUILD.glob("notebooks/*")))
    for name, page in pages.items():
        links = {link["href"].partition("#")[0] for link in page("a", href=True)} - {""}
        assert name == "index.html" or "index.html" in links
        assert [link for link in links if ":" not in link and not (BUILD / "html" / link).exists()] == []
        assert not any("In the published run" in quote.text for quote in page("blockquote"))
        assert all(each.caption for each in page.select("table.dataframe")), name
