"""The embedding as a scikit-learn transformer."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from .._core.compute import spans, threaded
from .._core.estimators import ImageTransformer
from .._core.images import ChannelAxis, Collection, as_collection, as_image, image_name
from .._core.types import Images
from . import whitening
from .counts import quadrant_counts, roots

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

    def __init__(
        self, rotation_invariant: bool = False, color: bool = False, *, channel_axis: ChannelAxis = "auto"
    ) -> None:
        self.rotation_invariant = rotation_invariant
        self.color = color
        self.channel_axis = channel_axis

    def __setstate__(self, state: dict[str, object]) -> None:
        if "channel_axis" not in state and "projection_" in state:  # fitted by 0.1.0, which left gaps open
            state = state | {"mends_gaps_": False}
        super().__setstate__(state)

    def fit(self, X: Images, y: object = None) -> Self:
        """Learn from a stack, a folder, or a list of arrays or paths of any sizes. Labels are ignored."""
        if self.color and self.channel_axis not in ("auto", None):
            raise TypeError("color=True has no effect on bands, which are each grey")
        return super().fit(X)

    def fit_transform(self, X: Images, y: object = None) -> np.ndarray:
        """`fit` and `transform`, reading each image once if all fit in the sample."""
        if self.channel_axis is not None and self.channel_axis != "auto":
            return self.fit(X).transform(X)
        images = as_collection(X, self.channel_axis)
        wholes = self._learn(images)
        return self._by_file(
            self.projection_(wholes) if len(wholes) == len(images) else self._transform(images), X, images
        )

    def _fit(self, images: Collection) -> None:
        self._learn(images)

    def _transform(self, images: Collection) -> np.ndarray:
        chunks = (self._counts(images, range(len(images))[part]) for part in spans(len(images), _BATCH))
        return np.concatenate([self.projection_(self._roots(counts.sum(axis=1))) for counts in chunks])

    def _names(self) -> list[str]:
        return [f"embedding_{k}" for k in range(whitening.DIMENSIONS)]

    def _learn(self, images: Collection) -> np.ndarray:
        """Fit the projection, and return the vectors that it was fitted on."""
        self.mends_gaps_ = True
        counts = self._counts(images, _sample(len(images)).tolist())
        wholes = self._roots(counts.sum(axis=1))
        self.projection_ = whitening.fit(wholes, self._roots(counts))
        return wholes

    def _by_fold(self, images: Collection, trainings: list[np.ndarray]) -> Iterator[np.ndarray]:
        """The vectors of all the images after fitting on each set of places, counting each image once."""
        self.mends_gaps_ = True
        counts = self._counts(images, range(len(images)))
        wholes = self._roots(counts.sum(axis=1))
        for train in trainings:
            chosen = train[_sample(len(train))]
            yield whitening.fit(wholes[chosen], self._roots(counts[chosen]))(wholes)

    def _roots(self, counts: np.ndarray) -> np.ndarray:
        return roots(counts, bool(self.color), self.rotation_invariant)

    def _counts(self, images: Collection, chosen: Sequence[int]) -> np.ndarray:
        def count(place: int) -> np.ndarray:
            image = as_image(images[place], bool(self.color))
            try:
                return quadrant_counts(image, bool(self.color), self.mends_gaps_)
            except ValueError as error:
                raise ValueError(f"{image_name(images, place)}: {error}") from None

        return np.array(threaded(count, chosen))


def _sample(count: int) -> np.ndarray:
    """The places of the images to fit on."""
    return np.sort(np.random.default_rng(0).permutation(count)[: whitening.FIT_SAMPLES])
