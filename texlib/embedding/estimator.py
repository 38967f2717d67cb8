"""The embedding as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.compute import spans, threaded
from .._core.estimators import ImageTransformer
from .._core.images import Collection, as_array, as_collection, image_name
from .._core.types import Images
from . import whitening
from .counts import quadrant_counts, roots

_BATCH = 1024  # images whose counts are held at once


class TextureEmbedding(ImageTransformer):
    """Describe each image by a unit vector of 96 numbers. Compare vectors by Euclidean distance.

    It counts local patterns at four scales, and learns without labels which differences matter in your
    collection. Brightness, contrast and bit depth have no effect. ``fit`` and ``transform`` take a stack, a
    folder, or a list of arrays or paths of any sizes. ``fit`` looks at no more than 4,000 of them.

    Parameters
    ----------
    rotation_invariant : bool
        Ignore the direction of a texture: exactly for quarter turns, and roughly between them.
    color : bool
        Use hue and saturation as well. Otherwise colour images are turned grey.

    Examples
    --------
    >>> from texlib.datasets import builtin_textures
    >>> grass, gravel = (builtin_textures()[name] for name in ("grass", "gravel"))
    >>> a, b, c = TextureEmbedding().fit_transform([grass[:256], 3.0 * grass[256:], gravel])
    >>> a.shape, bool(np.linalg.norm(a - b) < np.linalg.norm(a - c))
    ((96,), True)
    """

    def __init__(self, rotation_invariant: bool = False, color: bool = False) -> None:
        self.rotation_invariant = rotation_invariant
        self.color = color

    def fit(self, X: Images, y: object = None) -> Self:
        """Learn the projection. Labels are ignored."""
        self._fit(as_collection(X))
        return self

    def transform(self, X: Images) -> np.ndarray:
        """float32 of shape (images, 96)."""
        check_is_fitted(self)
        images = as_collection(X)
        chunks = (self._counts(images, range(len(images))[part]) for part in spans(len(images), _BATCH))
        vectors = [self.projection_(self._roots(counts.sum(axis=1))) for counts in chunks]
        return self._by_file(np.concatenate(vectors), X, images)

    def fit_transform(self, X: Images, y: object = None) -> np.ndarray:
        """`fit` and `transform`, reading each image once if all fit in the sample."""
        images = as_collection(X)
        wholes = self._fit(images)
        return (
            self._by_file(self.projection_(wholes), X, images)
            if len(wholes) == len(images)
            else self.transform(X)
        )

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """``embedding_0`` to ``embedding_95``, the most telling first."""
        check_is_fitted(self)
        return np.array([f"embedding_{k}" for k in range(whitening.DIMENSIONS)], object)

    def _fit(self, images: Collection) -> np.ndarray:
        chosen = np.sort(np.random.default_rng(0).permutation(len(images))[: whitening.FIT_SAMPLES])
        counts = self._counts(images, chosen.tolist())
        wholes = self._roots(counts.sum(axis=1))
        self.projection_ = whitening.fit(wholes, self._roots(counts))
        return wholes

    def _roots(self, counts: np.ndarray) -> np.ndarray:
        return roots(counts, bool(self.color), self.rotation_invariant)

    def _counts(self, images: Collection, chosen: Sequence[int]) -> np.ndarray:
        def count(place: int) -> np.ndarray:
            image = as_array(images[place], bool(self.color))
            try:
                return quadrant_counts(image, bool(self.color))
            except ValueError as error:
                raise ValueError(f"{image_name(images, place)}: {error}") from None

        return np.array(threaded(count, chosen))
