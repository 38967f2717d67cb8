"""Classes that show in single pixels, such as cracks, roads and small fields, which windows would smear."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.base import ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier

from .._core.compute import BLOCK, spans, threaded
from .._core.images import Stack
from .._core.labels import stratified_sample
from .._core.smoothing import smoothed
from .._core.tiles import Tile
from .._core.types import Window
from ..embedding.planes import BandMix
from ..learning.forest import Forest, as_forest
from ..learning.potts import best_of

_SCALES = (1, 2, 4, 8)  # spacings, each smoothing the one before
_TREES, _CHOICE = 40, 0.3  # a split chooses among this share of the features
_MOST_BANDS = 12  # evenly spaced; each costs five planes of memory
_SAMPLE = 2000  # marked pixels of each class
_BESIDE = (4, 12)  # pixels from a mark: its surroundings
# A class is thin if single pixels recognise this share of its marks, but this little of their surroundings.
# Cracks give 0.14 at most, and strokes on textures that are recognised as well give 0.26 or more.
_RECOGNISED, _THIN = 0.85, 0.2


class ThinClassifier(NamedTuple):
    forest: Forest
    decides: np.ndarray  # for each class, whether single pixels decide it

    def overrule(
        self, mix: BandMix, picture: Stack, tile: Tile, labels: np.ndarray, pinned: np.ndarray | None
    ) -> np.ndarray:
        """Let single pixels decide wherever they, or the windows, see a class that is theirs to decide."""
        features = pixel_features(mix, picture, tile.with_halo)[:, *tile.inner]
        strips = spans(len(labels), BLOCK // 4 // labels.shape[1])
        shares = np.hstack(threaded(lambda rows: self.forest.probabilities(features[:, rows]), strips))
        own = best_of(smoothed(shares, (1,)))
        labels = np.where((labels >= 0) & (self.decides[own] | self.decides[labels]), own, labels)
        return labels if pinned is None else np.where(pinned[tile.inner] >= 0, pinned[tile.inner], labels)


def pixel_features(mix: BandMix, picture: Stack, window: Window, scales: int = len(_SCALES)) -> np.ndarray:
    """(features, height, width): every band, plain and smoothed, and how ridged the main plane is."""
    main, source = mix.planes(picture, window)
    others: Iterable[np.ndarray] = (
        []
        if source is None
        else source[:: math.ceil(len(source) / _MOST_BANDS)]
        if mix.kind == "bands"
        else mix.chroma(source)
    )
    planes = np.array([main, *others], np.float32)
    missing = np.isnan(planes).any(axis=0)
    if missing.any() and not missing.all():
        planes = planes[
            :, *ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
        ]
    planes = np.nan_to_num(planes, copy=False)
    features = list(planes)
    for spacing in _SCALES[:scales]:
        planes = smoothed(planes, (spacing,))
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


def fit_thin(
    mix: BandMix, pictures: list[Stack], pins: list[np.ndarray], classes: int
) -> ThinClassifier | None:
    """None unless the marks of some class lie on thin things."""
    truth = np.concatenate([pinned[pinned >= 0] for pinned in pins])
    if classes < 2 or np.bincount(truth).min() < 2:
        return None
    # The test is linear and sees only the finest scales, so that it cannot learn a stroke's place by heart.
    features = [pixel_features(mix, picture, np.s_[:, :], 2) for picture in pictures]
    linear = LinearDiscriminantAnalysis("lsqr", "auto", np.full(classes, 1 / classes))
    _fit_marked(linear, features, pins)
    hits = np.zeros((2, classes, 2))  # on the marks or beside them; class; right and all
    for (planes, pinned), k in itertools.product(zip(features, pins, strict=True), range(classes)):
        near, far = (ndimage.maximum_filter(pinned == k, 2 * reach + 1) for reach in _BESIDE)
        for place, where in enumerate([pinned == k, far & ~near & (pinned < 0)]):
            seen = linear.predict(planes[:, where].T) if where.any() else np.empty(0)
            hits[place, k] += np.sum(seen == k), len(seen)
    on, beside = hits[..., 0] / np.maximum(hits[..., 1], 1)
    is_thin = (on > _RECOGNISED) & (beside < _THIN * on) & (hits[1, :, 1] > 0)
    if not is_thin.any():
        return None
    forest = ExtraTreesClassifier(_TREES, max_features=_CHOICE, random_state=0)
    _fit_marked(forest, [pixel_features(mix, picture, np.s_[:, :]) for picture in pictures], pins)
    return ThinClassifier(as_forest(forest), is_thin | (on > _RECOGNISED).all())


def _fit_marked(model: ClassifierMixin, features: list[np.ndarray], pins: list[np.ndarray]) -> None:
    marked = np.concatenate([planes[:, pinned >= 0].T for planes, pinned in zip(features, pins, strict=True)])
    truth = np.concatenate([pinned[pinned >= 0] for pinned in pins])
    chosen = stratified_sample(truth, _SAMPLE * (int(truth.max()) + 1))
    jitter = np.random.default_rng(0).normal(
        0, 1e-5, (len(chosen), marked.shape[1])
    )  # a flat class has no scatter
    model.fit(marked[chosen] + jitter, truth[chosen])
