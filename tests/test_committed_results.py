"""The committed tables against an independent implementation, and against the paper."""

from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import spearmanr

import texlib
from texlib.experiments import set2

TESTS = Path(__file__).parent


def committed(*names):
    tables = (pd.read_csv(TESTS.parent / "figures" / f"{name}.csv") for name in names)
    return pd.concat(tables).query("correction == 'paper'")


def test_set_1_agrees_with_an_independent_implementation_and_the_paper():
    # The reference is a separate NumPy implementation, run with 4,000 samples a class.
    reference = pd.read_csv(TESTS / "set1_reference.csv")
    reference["problem"] = [f"{size}×{size}" for size in reference["size"]]
    both = committed("table1", "table2").merge(reference, on=["feature", "problem"], suffixes=("", "_other"))
    assert len(both) == 38 and (both.error - both.error_other).abs().max() < 1.5
    assert spearmanr(both.error, both.printed).statistic >= 0.9


@pytest.mark.parametrize("source", ["committed", "computed"])
def test_images_calibrated_on_table_3_reproduce_table_4(source):
    if source == "committed":
        errors = committed("table4")
    else:
        errors = set2.errors(
            set2.synthetic_images(), texlib.FEATURE_PAIRS, corrections=["paper"], together=False
        )
    gaps = (errors.error - errors.printed).abs().groupby(errors.problem)
    assert (gaps.count()[["fractal", "GMRF"]] == 7).all() and (gaps.mean()[["fractal", "GMRF"]] <= 5).all()
