"""Intervals for rates measured on samples that are not independent."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri


def rate_interval(
    events: ArrayLike, clusters: ArrayLike, classes: ArrayLike | None = None, independent: float = np.inf
) -> tuple[float, float, float]:
    """A rate and its 95% interval, in per cent, when samples of one cluster tend to agree.

    With ``classes``, the rate is the mean of the classes' own rates. The spread between the clusters of
    a class says how many independent samples the data are worth, at most ``independent``. Wilson's
    interval then uses that number.
    """
    events = np.asarray(events, float)
    classes = np.zeros(len(events), int) if classes is None else np.unique(classes, return_inverse=True)[1]
    sizes = np.bincount(classes)
    weights, class_rates = 1 / (len(sizes) * sizes[classes]), np.bincount(classes, events) / sizes
    rate = class_rates.mean()
    _, first, cluster = np.unique(clusters, return_index=True, return_inverse=True)
    residuals = np.bincount(cluster, weights * (events - class_rates[classes]))
    peers = np.bincount(classes[first])[classes[first]]
    variance = np.sum(residuals**2 * peers / np.maximum(peers - 1, 1))
    n = min(rate * (1 - rate) / variance if variance > 1e-20 else np.inf, 1 / np.sum(weights**2), independent)
    z = ndtri(0.975)
    centre, spread = rate + z * z / (2 * n), z * np.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2)
    low, high = (centre - spread) / (1 + z * z / n), (centre + spread) / (1 + z * z / n)
    return 100 * float(rate), 100 * float(np.clip(low, 0, rate)), 100 * float(np.clip(high, rate, 1))
