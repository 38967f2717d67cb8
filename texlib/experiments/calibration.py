"""Choose the parameters of Set II's synthetic images by Table 3 alone, so that Table 4 can test them.

``python -m texlib.experiments.calibration`` repeats the search, in a few minutes, and prints the constants
that `set2` holds.
"""

import itertools
from contextlib import suppress

import numpy as np

from ..histograms.features import SINGLE_FEATURES
from . import set2
from .sources import ImageSet

# Fields that differ in direction and in sign, since all the paper's measures could tell its own apart.
FIRST_WEIGHTS = ((0.2, 0.2, 0, 0), (0.4, 0.05, 0, 0), (0, 0, 0.3, 0.1), (-0.1, 0.3, 0, 0))
STEPS = 400
LARGEST_MOVE, SMALLEST_MOVE = 0.1, 0.02  # deviation of the first and the last change to a field's weights


def gap(family: ImageSet) -> float:
    """The mean distance, in points, between a family's error rates and its column of Table 3."""
    errors = set2.errors(family, SINGLE_FEATURES, corrections=["paper"], together=False)
    return float((errors.error - errors.printed).abs().mean())


def best_fractals() -> tuple[str, tuple[float, ...]]:
    """Try both methods with four evenly spaced dimensions."""
    ladders = [
        tuple(round(first / 10 + k * spacing, 2) for k in range(4))
        for first, spacing in itertools.product(range(21, 28), (0.1, 0.15, 0.2, 0.25))
    ]
    choices = itertools.product(("spectral", "midpoint"), [each for each in ladders if each[-1] <= 3])
    return min(choices, key=lambda choice: gap(set2.fractals(*choice)))


def best_weights() -> list[list[float]]:
    """Move one field's weights at random, and keep each move that narrows the gap."""
    rng, weights = np.random.default_rng(0), np.array(FIRST_WEIGHTS)
    narrowest = gap(set2.gmrfs(weights.tolist()))
    for step, move in enumerate(np.geomspace(LARGEST_MOVE, SMALLEST_MOVE, STEPS)):
        trial = weights.copy()
        trial[step % 4] = (trial[step % 4] + rng.normal(0, move, 4)).round(2)
        with suppress(ValueError):  # the field is unstable
            if (trial_gap := gap(set2.gmrfs(trial.tolist()))) < narrowest:
                weights, narrowest = trial, trial_gap
    return (weights + 0.0).tolist()


if __name__ == "__main__":
    print("FRACTAL_METHOD, FRACTAL_DIMENSIONS =", best_fractals(), flush=True)
    print("GMRF_WEIGHTS =", best_weights())
