"""Learn the classes of pixels from marks, by whichever method is right most often on strokes held out.

Trees on each pixel's own surroundings follow fine structure. A discriminant on windows tells coarse textures
apart, and does so far better if each stroke first grows into a region, provided that there are such regions.
A stroke cannot show that a window smears its class over its neighbours, so narrow classes go to the trees.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.compute import one_blas_thread
from .._core.images import Stack
from ..embedding.planes import fit_band_mix
from .constants import CROWDED, ENOUGH_GAIN
from .marked_windows import MarkedWindows
from .pixel_model import PixelModel, shared_out, tempered
from .strokes import Sample, sample_marks
from .trees import MarkedTrees

_POWERS = np.geomspace(0.25, 2, 13)  # inverse temperatures to try
_CALIBRATION_SAMPLE = 4096  # pixels


class Learnt(NamedTuple):
    model: PixelModel
    accuracies: np.ndarray  # of each class on held-out strokes; NaN if it has only one


class _Candidate(NamedTuple):
    fit: Callable[[], PixelModel]
    sample: Sample
    held_out: np.ndarray  # (pixels, classes): the probabilities of the sample

    def accuracies(self) -> np.ndarray:
        recalls = self.sample.recalls(self.held_out.argmax(axis=1))
        return np.where(self.sample.has_spare_stroke(), recalls, np.nan)


@one_blas_thread()
def learn_from_marks(
    pictures: list[Stack], marks: list[np.ndarray], rotation_invariant: bool = False
) -> Learnt:
    """``marks`` hold each marked pixel's class from 0, and -1 elsewhere."""
    mix, sample = fit_band_mix(pictures), sample_marks(marks, max(int(pinned.max()) for pinned in marks) + 1)
    trees = MarkedTrees(mix, pictures, sample)
    best = _Candidate(lambda: PixelModel(trees=trees.fit()), sample, trees.held_out)
    if np.sum(~trees.is_narrow) > 1 and trees.shares[trees.is_narrow].sum() < CROWDED:
        best = _chosen(best, trees, MarkedWindows(mix, pictures, sample, rotation_invariant))
    accuracies = best.accuracies()
    power = _calibrating_power(best, trees.shares * np.isfinite(accuracies))
    return Learnt(best.fit()._replace(inverse_temperature=power), accuracies)


def _chosen(by_trees: _Candidate, trees: MarkedTrees, windows: MarkedWindows) -> _Candidate:
    """The trees, windows on regions, or windows on the marks alone."""
    judged = windows.sample.has_spare_stroke() & ~trees.is_narrow

    def by_windows(grow: bool) -> _Candidate:
        def fit() -> PixelModel:
            model = PixelModel(windows.fit(grow))
            return (
                model._replace(trees=trees.fit(), is_narrow=trees.is_narrow)
                if trees.is_narrow.any()
                else model
            )

        held_out = trees.held_out[windows.is_seen]
        if judged.any():
            held_out = shared_out(windows.held_out(grow).T, held_out.T, trees.is_narrow).T
        return _Candidate(fit, windows.sample, held_out)

    def score(candidate: _Candidate) -> float:
        return float(candidate.accuracies()[judged].mean()) if judged.any() else 1

    if not windows.is_sparse:
        return max(by_windows(grow=False), by_trees, key=score)
    windows.grow(windows.sample.held_out_folds() if judged.any() else [])
    # In order of preference. Strokes avoid boundaries, which flatters windows that are fitted on them alone.
    candidates = [by_windows(grow=True), by_trees][:: -1 if trees.is_narrow.any() and judged.any() else 1]
    if score(candidates[0]) < 1 - ENOUGH_GAIN:
        candidates.append(by_windows(grow=False))
    strokes = np.unique(windows.sample.strokes[judged[windows.sample.classes]])
    chance = max(ENOUGH_GAIN, 1 / max(len(strokes), 1))  # one stroke decides nothing
    return next(each for each in candidates if score(each) >= max(map(score, candidates)) - chance)


def _calibrating_power(candidate: _Candidate, shares: np.ndarray) -> float:
    """The one that makes the held-out pixels as sure as they are right, with the classes in these shares."""
    step = 1 + len(candidate.held_out) // _CALIBRATION_SAMPLE
    classes, held_out = candidate.sample.classes[::step], candidate.held_out[::step]
    weights, is_right = shares[classes] / np.bincount(classes)[classes], held_out.argmax(axis=1) == classes
    gaps = [weights @ (tempered(held_out, power).max(axis=1) - is_right) for power in _POWERS]
    return float(_POWERS[np.abs(gaps).argmin()]) if weights.any() else 1.0
