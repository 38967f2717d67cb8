"""What a job on the scoreboard is asked for, and what it gives."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import texlib
from texlib._core.files.folders import find_images
from texlib.datasets.downloads import folder_of


class Run(NamedTuple):
    quick: bool = False  # fewer splits and images
    baselines: bool = True
    networks: object = None  # the module `pretrained`


class Result(NamedTuple):
    job: str
    data: str
    method: str
    trials: np.ndarray  # per cent, for each split, image or resampling. The score is their mean
    call: Callable | None = None  # does the job on one image, for timing
    is_resampled: bool = False  # the trials are bootstrap samples, so their spread is itself the noise

    def noise(self, trials=None):
        """The standard error of the score, or of the mean of other such ``trials``."""
        trials = np.asarray(self.trials if trials is None else trials, float)
        return (
            trials.std(ddof=1) / (1 if self.is_resampled else np.sqrt(len(trials)))
            if len(trials) > 1
            else np.nan
        )


def resampled(score, *columns):
    """``score(*columns)`` on 200 seeded bootstrap samples, centred on the whole set's score."""
    rng, columns = np.random.default_rng(0), [np.asarray(column) for column in columns]
    draws = rng.integers(len(columns[0]), size=(200, len(columns[0])))
    scores = np.array([score(*(column[draw] for column in columns)) for draw in draws])
    scores = scores[np.isfinite(scores)]  # a sample may lack a class
    return scores - scores.mean() + score(*columns)


@cache
def files(name, inside=""):
    """The images of a set that is supplied by hand, or none."""
    folder = folder_of(name) / inside
    return find_images(folder) if folder.is_dir() else []


@cache
def read(path: Path):
    """Grey, or colour if it has any."""
    rgb = texlib.read_image(path, color=True)
    return rgb if np.ptp(rgb, axis=-1).any() else rgb[..., 0].copy()
