"""The committed tables against an independent implementation, the paper, and today's code."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import texlib
from texlib.experiments import set1, set2, tables

TESTS = Path(__file__).parent


def committed(*names):
    return pd.concat(pd.read_csv(TESTS.parent / "figures" / f"{name}.csv") for name in names)


def test_set_1_agrees_with_an_independent_implementation_and_the_paper():
    # The reference is a separate NumPy implementation, run with 4,000 samples a class.
    reference = pd.read_csv(TESTS / "set1_reference.csv")
    reference["problem"] = [f"{size}×{size}" for size in reference["size"]]
    ours = committed("table1", "table2").query("correction == 'paper'")
    both = ours.merge(reference, on=["feature", "problem"], suffixes=("", "_reference"))
    assert len(both) == 38 and (both.error - both.error_reference).abs().max() < 1.5
    assert spearmanr(both.error, both.printed).statistic >= 0.9


def test_synthetic_columns_of_set_2_are_recomputed():
    features = texlib.SINGLE_FEATURES + texlib.FEATURE_PAIRS
    now = set2.errors(set2.synthetic_images(), features, together=False)
    both = now.merge(committed("table3", "table4"), on=["feature", "problem", "correction"])
    assert len(both) == 19 * 2 * 2
    np.testing.assert_allclose(both.error_x, both.error_y, atol=0.26)  # two samples, for other processors


def test_stand_ins_say_so_and_are_not_set_beside_the_paper(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXLIB_DATA", str(tmp_path))
    images = set1.images()
    errors = set1.errors(images, ["LBP"], n_samples=5)
    assert "STAND-INS" in repr(images) and "sipi" in repr(images)
    assert "printed" not in errors and tables.agreement(errors).empty


def test_set_1_is_recomputed_where_the_data_are():
    images = set1.images()
    if images.missing:
        pytest.skip("needs the sipi and brodatz sets")
    both = set1.errors(images, ["DIFFX", "LBP/C"]).merge(
        committed("table1", "table2"), on=["feature", "problem", "correction"]
    )
    assert len(both) == 8
    np.testing.assert_allclose(both.error_x, both.error_y, atol=0.05)
