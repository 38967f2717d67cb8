"""Labelled images on their way to a classifier: checked, measured once, and fitted on in any part."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from .._core.compute import one_blas_thread, spans, threaded
from .._core.files.source import BandNames
from .._core.grey_scale import GreyScale, one_scale, require_scale, scale_of
from .._core.images import ChannelAxis, Collection, Stack, image_name
from .._core.labels import stratified_sample
from .._core.pictures import alike, load_one, with_bands
from ..embedding.features import Features
from ..embedding.planes import fit_band_mix
from ..segmentation.pixel_model import PixelModel
from ..segmentation.windows import learn_from_images
from .constants import LANDMARKS
from .examples import measure_batches, measure_examples, spread_crops
from .images import ImageModel, fit_image_model

_MAP_PIXELS = 1 << 21  # sampled from the training images, to learn the class of a single place
_MAP_CROP = 96  # the least side of those samples, in pixels, if the images are as large
_BATCH = 1024  # vectors that are projected at once


def conforming(picture: Stack, holds: str, band_names: BandNames, scale: GreyScale, name: str) -> Stack:
    """Refuse an image that is unlike the training images in its bands or grey scale, and order its bands."""
    picture = with_bands(picture, holds, band_names, name)
    require_scale(scale, [scale_of(picture)], lambda _: name, "fitting was on")
    return picture


class Training:
    """Only the unit of brightness is shared by the parts. It comes from all the images, unlabelled."""

    def __init__(
        self,
        images: Collection,
        labels: np.ndarray,
        groups: np.ndarray,
        channel_axis: ChannelAxis,
        parts: Sequence[np.ndarray] = (),
    ) -> None:
        """``labels`` count from 0. The whole can be fitted on, and so can each of the ``parts``."""
        self.images, self.labels, self.groups, self.channel_axis = images, labels, groups, channel_axis
        self.classes, everything = int(labels.max()) + 1, np.arange(len(images))
        order = pd.unique(np.concatenate([self._landmarks(part) for part in (everything, *parts)]))

        chosen = order[: max(_MAP_PIXELS // _MAP_CROP**2, self.classes)]
        side = max(math.isqrt(_MAP_PIXELS // len(chosen)), _MAP_CROP)
        crops = threaded(lambda k: spread_crops(load_one(images, k, channel_axis), side), chosen.tolist())
        self.cropped = chosen.repeat([*map(len, crops)])
        names = [image_name(images, place) for place in self.cropped]
        self.crops = alike([crop for own in crops for crop in own], names)
        self.scale = one_scale([*map(scale_of, self.crops)], names.__getitem__)
        self.features = Features(fit_band_mix(self.crops))

        self.examples, self.is_grey = measure_examples(self.features, self._load, order.tolist())
        self.vectors = self.examples.wholes
        if parts:  # each image is then needed several times, so all are held
            rest = measure_batches(self.features, self._load, np.setdiff1d(everything, order))
            order, self.vectors, self.is_grey = map(
                np.concatenate, zip((order, self.vectors, self.is_grey), *rest, strict=True)
            )
        self.rows = np.full(len(images), -1)  # of each image that is held
        self.rows[order] = np.arange(len(order))

    def _batches(self, part: np.ndarray) -> Iterable[tuple[np.ndarray, ...]]:
        """As `measure_batches` gives them."""
        if self.rows[part].min() < 0:
            return measure_batches(self.features, self._load, part)
        places = (part[some] for some in spans(len(part), _BATCH))
        return ((each, self.vectors[self.rows[each]], self.is_grey[self.rows[each]]) for each in places)

    def _load(self, place: int) -> tuple[Stack, str]:
        first, name = self.crops[0], image_name(self.images, place)
        picture = load_one(self.images, place, self.channel_axis)
        return conforming(picture, first.holds, first.band_names, self.scale, name), name

    def _landmarks(self, part: np.ndarray) -> np.ndarray:
        return part[stratified_sample(self.labels[part], max(LANDMARKS, self.classes))]

    def image_model(self, part: np.ndarray, rotation_invariant: bool) -> tuple[ImageModel, float]:
        """Fitted on these places, and its error on those of them that it held out."""
        own = self._landmarks(part)
        examples = self.examples.some(self.rows[own])
        model, error = fit_image_model(
            self.features, examples, self.labels[own], self.groups[own], self.classes, rotation_invariant
        )
        if len(own) < len(part):
            model = model.refitted(
                (vectors, self.labels[places]) for places, vectors, _ in self._batches(part)
            )
        return model, error

    def probabilities(self, model: ImageModel, part: np.ndarray) -> np.ndarray:
        return np.concatenate([model.probabilities(*batch) for _, *batch in self._batches(part)])

    @one_blas_thread()
    def pixel_models(self, rotation_invariant: bool) -> list[PixelModel]:
        labels = self.labels[self.cropped]
        return [
            *map(
                PixelModel,
                learn_from_images(self.features.mix, self.crops, labels, self.classes, rotation_invariant),
            )
        ]
