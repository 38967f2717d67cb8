import numpy as np
import pytest
from scipy.stats import binomtest

from texlib.comparison.uncertainty import rate_interval


@pytest.mark.parametrize("events", [0, 30])
def test_independent_samples_give_wilsons_interval(events):
    expected = binomtest(events, 200).proportion_ci(method="wilson")
    _, low, high = rate_interval(np.arange(200) < events, np.arange(200))
    assert (low, high) == pytest.approx((100 * expected.low, 100 * expected.high), abs=0.05)


def test_copies_of_a_sample_add_no_certainty():
    events, clusters = np.arange(50) < 10, np.arange(50)
    assert rate_interval(events.repeat(20), clusters.repeat(20)) == pytest.approx(
        rate_interval(events, clusters)
    )
