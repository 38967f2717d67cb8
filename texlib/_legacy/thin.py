"""How a classifier that 0.2 fitted on marks lets single pixels decide its thin classes."""

import math
from typing import Any

import numpy as np
from scipy import ndimage

_SPACINGS, _MOST_BANDS = (1, 2, 4, 8), 12


def overruled(labels: np.ndarray, thin: Any, mix: Any, picture: Any, tile: Any) -> np.ndarray:
    """``thin`` has a forest, and says for each class whether that decides it."""
    features = _features(mix, picture, tile.with_halo)[:, *tile.inner]
    shares = thin.forest.probabilities(features.reshape(len(features), -1).T)
    own = _smoothed(shares.T.reshape(-1, *labels.shape), 1).argmax(axis=0).astype(labels.dtype)
    return np.where((labels >= 0) & (thin.decides[own] | thin.decides[labels]), own, labels)


def _smoothed(planes: np.ndarray, spacing: int) -> np.ndarray:
    weights = np.zeros(2 * spacing + 1)
    weights[::spacing] = 0.25, 0.5, 0.25
    return ndimage.correlate1d(ndimage.correlate1d(planes, weights, -2), weights, -1)


def _features(mix: Any, picture: Any, window: tuple[slice, slice]) -> np.ndarray:
    main, channels = mix.planes(picture, window)
    if channels is not None and mix.kind == "bands":
        others = channels[:: math.ceil(len(channels) / _MOST_BANDS)]
    else:
        others = [] if channels is None else mix.chroma(channels)
    planes = np.array([main, *others], np.float32)
    missing = np.isnan(planes).any(axis=0)
    if missing.any() and not missing.all():
        nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
        planes = planes[:, *nearest]
    features = list(planes := np.nan_to_num(planes, copy=False))
    for spacing in _SPACINGS:
        planes = _smoothed(planes, spacing)
        features += [*planes, *_curvatures(planes[0], spacing)]
    return np.array(features)


def _curvatures(plane: np.ndarray, spacing: int) -> tuple[np.ndarray, ...]:
    """The eigenvalues of the Hessian, which tell a line from a spot, and the slope."""
    padded, (height, width) = np.pad(plane, spacing, "edge"), plane.shape

    def at(down: int, right: int) -> np.ndarray:
        return padded[(down + 1) * spacing :, (right + 1) * spacing :][:height, :width]

    across, down = at(0, 1) + at(0, -1) - 2 * plane, at(1, 0) + at(-1, 0) - 2 * plane
    twist = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4
    mean, spread = (across + down) / 2, np.hypot((across - down) / 2, twist)
    return mean + spread, mean - spread, np.hypot(at(0, 1) - at(0, -1), at(1, 0) - at(-1, 0))
