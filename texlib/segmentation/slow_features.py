"""Linear slow feature analysis, across an image instead of through time:

    maximise vᵀ C v, subject to vᵀ Ċ v = 1

where C is the covariance of the smoothed vectors, and Ċ that of the differences between nearby ones
(Wiskott and Sejnowski, 2002, in the form for graphs that Escalante and others, 2013, give it).
"""

import math

import numpy as np

from .._core.smoothing import smoothed
from ..embedding.features import Features
from ..learning.whitening import Projection, discriminant_axes, scatter

_APART = 3  # cells between windows that hardly overlap
_NOISE_SAMPLE = 1000  # pairs of those, in each direction, that are enough to find the noise
_SHRINKAGE = 3.0  # more than with labels, or some of the noise would look slow
_MEANS_WEIGHT = 4.0  # a mean stands for a whole histogram, so its variance counts as that of several bins


def slow_projection(features: Features, windows: np.ndarray, used: np.ndarray, count: int) -> Projection:
    """The mixtures of windows' vectors that change most slowly across images, scaled to unit noise.

    What tells regions apart survives smoothing, and the grain within one texture does not.
    """
    step = max(2, math.isqrt(used.size // _NOISE_SAMPLE)) if 2 * used.sum() > _NOISE_SAMPLE else 1
    # Windows a little way apart mostly show one texture, so their differences are its noise.
    gaps = [
        (windows[a] - windows[b])[used[a] & used[b]]
        for a, b in (
            (np.s_[_APART::step, ::step], np.s_[:-_APART:step, ::step]),
            (np.s_[1::step, _APART::step], np.s_[1::step, :-_APART:step]),
        )
    ]
    noise = np.concatenate([*gaps, np.zeros_like(windows[0, :1])])
    weights = smoothed(used[::step, ::step], (1, 1))
    means = smoothed(windows[::step, ::step] * used[::step, ::step, None], (1, 1), axis=0)
    kept = np.s_[::2, ::2] if min(weights.shape) > 12 else np.s_[:, :]
    samples = (means / np.maximum(weights, 1e-6)[..., None])[kept][weights[kept] >= 0.3 * weights[kept].max()]
    noise *= np.float32(math.sqrt(0.5 / len(noise)))
    # The means have units of their own, so they are brought to those of the histograms.
    variances, is_mean = np.square(noise).sum(axis=0), features.columns.is_mean[: noise.shape[1]]
    typical = float(variances[~is_mean].mean()) + 1e-6
    scale = np.where(is_mean, np.sqrt(_MEANS_WEIGHT * typical / (variances + 1e-6)), 1).astype(np.float32)
    mean = samples.mean(axis=0)
    within = scatter(noise * scale, _SHRINKAGE * typical * max(1, 2 * _NOISE_SAMPLE / len(noise)))
    return Projection(mean, discriminant_axes((samples - mean) * scale, within, count) * scale[:, None])
