"""Intervals for rates measured on samples that are not independent."""

from typing import Any

import numpy as np
from scipy.special import ndtri


def rate_interval(
    events: Any, clusters: Any, strata: Any = None, independent: float = np.inf
) -> tuple[float, float, float]:
    """A rate and its 95% interval, in per cent, when samples of one cluster tend to agree.

    The spread between clusters (within ``strata``, such as classes) says how many independent samples
    the data are worth, at most ``independent``. Wilson's interval then uses that number.
    """
    events = np.asarray(events, float)
    rate = events.mean()
    strata = np.zeros(len(events), int) if strata is None else np.unique(strata, return_inverse=True)[1]
    _, first, cluster = np.unique(clusters, return_index=True, return_inverse=True)
    stratum_rates = np.bincount(strata, events) / np.bincount(strata)
    residuals = np.bincount(cluster, events - stratum_rates[strata])
    peers = np.bincount(strata[first])[strata[first]]
    variance = np.sum(residuals**2 * peers / np.maximum(peers - 1, 1)) / len(events) ** 2
    n = min(rate * (1 - rate) / variance if variance > 1e-20 else np.inf, len(events), independent)
    z = ndtri(0.975)
    centre, spread = rate + z * z / (2 * n), z * np.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2)
    low, high = (centre - spread) / (1 + z * z / n), (centre + spread) / (1 + z * z / n)
    return 100 * float(rate), 100 * float(np.clip(low, 0, rate)), 100 * float(np.clip(high, rate, 1))
