"""The embedding as a scikit-learn transformer."""

from collections.abc import Sequence

import numpy as np

from .._core.compute import spans, threaded
from .._core.estimators import ImageTransformer
from .._core.images import ChannelAxis, Collection, as_image, image_name
from ..learning.whitening import Projection, unit
from .counts import quadrant_counts, roots
from .projection import DIMENSIONS, FIT_SAMPLES, fit_projection

_BATCH = 1024  # images whose counts are held at once


class TextureEmbedding(ImageTransformer):
    """Describe each image by a unit vector of 96 float32. Compare vectors by Euclidean distance.

    It counts local patterns at four scales, and learns without labels which differences matter in your
    collection. Brightness, contrast and bit depth have no effect. ``fit`` and ``transform`` take a stack, a
    folder, or a list of arrays or paths of any sizes. ``fit`` looks at no more than 4,000 of them.

    Parameters
    ----------
    rotation_invariant : bool
        Ignore the direction of a texture: exactly for quarter turns, and roughly between them.
    color : bool
        Use hue and saturation as well. Otherwise colour images are turned grey.
    channel_axis : int, None or "auto"
        As in `measure`. Each band then has its own columns, which are named after it.

    Examples
    --------
    >>> from texlib.datasets import builtin_textures
    >>> grass, gravel = (builtin_textures()[name] for name in ("grass", "gravel"))
    >>> a, b, c = TextureEmbedding().fit_transform([grass[:256], 3.0 * grass[256:], gravel])
    >>> a.shape, bool(np.linalg.norm(a - b) < np.linalg.norm(a - c))
    ((96,), True)
    """

    projection_: Projection

    def __init__(
        self, rotation_invariant: bool = False, color: bool = False, *, channel_axis: ChannelAxis = "auto"
    ) -> None:
        self.rotation_invariant = rotation_invariant
        self.color = color
        self.channel_axis = channel_axis

    def _fit_transform(self, images: Collection) -> np.ndarray:
        """Reads each image once, if all fit in the sample."""
        wholes = self._fit(images)
        return unit(self.projection_(wholes)) if len(wholes) == len(images) else self._transform(images)

    def _fit(self, images: Collection) -> np.ndarray:
        self.mends_gaps_ = True
        counts = count_quadrants(images, sample(len(images)).tolist(), bool(self.color))
        wholes = self._roots(counts.sum(axis=1))
        self.projection_ = fit_projection(wholes, self._roots(counts))
        return wholes

    def _transform(self, images: Collection) -> np.ndarray:
        batches = (range(len(images))[part] for part in spans(len(images), _BATCH))
        counts = (
            count_quadrants(images, each, bool(self.color), self.mends_gaps_).sum(axis=1) for each in batches
        )
        return np.concatenate([unit(self.projection_(self._roots(each))) for each in counts])

    def _names(self) -> list[str]:
        return [f"embedding_{k}" for k in range(DIMENSIONS)]

    def _check_bands(self) -> None:
        if self.color:
            raise TypeError("color=True has no effect on bands, which are each grey")

    def _roots(self, counts: np.ndarray) -> np.ndarray:
        return roots(counts, bool(self.color), self.rotation_invariant)


def count_quadrants(
    images: Collection, chosen: Sequence[int], color: bool = False, mend: bool = True
) -> np.ndarray:
    """Shape (chosen, 4, bins)."""

    def count(place: int) -> np.ndarray:
        image = as_image(images[place], color)
        try:
            return quadrant_counts(image, color, mend)
        except ValueError as error:
            raise ValueError(f"{image_name(images, place)}: {error}") from None

    return np.array(threaded(count, chosen))


def sample(count: int) -> np.ndarray:
    """The places of the images to fit on."""
    return np.sort(np.random.default_rng(0).permutation(count)[:FIT_SAMPLES])
