"""Search for a texture at five sizes, half an octave apart, with the index as it is."""

import numpy as np
from PIL import Image

from .._core.compute import threaded
from .._core.images import as_stack
from ..embedding.counts import histograms, quadrant_counts
from .pictures import SMALLEST

_SHRINKINGS = (1, 0.5**0.5, 0.5)
_THREADED = 128**2  # pixels from which a second core helps
# Chosen on the development halves of the scenes, Brodatz and KTH-TIPS.
_UNRELATED = 12  # the image one part in this many down the ranking shows how near a size comes by chance
_MOST_LEVELLING = 2.0  # the most that this may change a size's squared distances, either way
_OTHER_SIZE = 1.15  # they also grow by this, so that the query's own size wins a near tie
_MOST_DOUBT = 2.0  # and the most that they grow if its best match is worse than the best at the query's size


def counts_at_sizes(image: np.ndarray, color: bool) -> tuple[np.ndarray, np.ndarray]:
    """The counts at each size, the image's own first, and the (height, width) that each stands for.

    Enlarging an image would blur it, and blurred textures all look alike. But a radius in the image is twice
    that radius in its double, so those counts are had by renaming, with the finest used twice.
    """
    factors = [factor for factor in _SHRINKINGS if factor * min(image.shape[:2]) >= SMALLEST * 0.7]

    def count(factor: float) -> np.ndarray | None:
        if factor == 1:
            return quadrant_counts(image, color).sum(axis=0)
        try:
            return quadrant_counts(_shrunk(image, factor), color).sum(axis=0)
        except ValueError:  # too little of it is valid
            return None

    results = threaded(count, factors) if image.size >= _THREADED else map(count, factors)
    sizes = {factor: each for factor, each in zip(factors, results, strict=True) if each is not None}
    where = histograms(color)
    doubled = np.r_[*(where[family, radius - radius // 2] for family, radius in where)]
    sizes |= {2 * factor: counts[doubled] for factor, counts in sizes.items() if factor > 0.5}
    return np.array(list(sizes.values())), np.outer(list(sizes), image.shape[:2])


def _shrunk(image: np.ndarray, factor: float) -> np.ndarray:
    """In float32, with NaN wherever a missing pixel has a share."""
    size = round(image.shape[1] * factor), round(image.shape[0] * factor)
    grey = as_stack(image, one=True).floats((0, slice(None), slice(None)))
    planes = (
        [grey - np.nanmin(grey)]
        if image.ndim == 2
        else np.asarray(image)[..., :3].transpose(2, 0, 1) + 0 * grey
    )
    pictures = (Image.fromarray(np.asarray(plane, np.float32)) for plane in planes)
    return np.dstack(
        [np.asarray(picture.resize(size, Image.Resampling.LANCZOS)) for picture in pictures]
    ).squeeze()


def fair_squares(squares: np.ndarray) -> np.ndarray:
    """Make squared distances, of shape (sizes, images), comparable with those at the query's own size."""
    squares, place = np.maximum(squares, 1e-9), max(squares.shape[1] // _UNRELATED, 1)
    if len(squares) > 1 and place < squares.shape[1]:
        chance = np.partition(squares, place, axis=1)[:, place, None]
        squares *= np.clip(chance[0] / chance, 1 / _MOST_LEVELLING, _MOST_LEVELLING)
    squares[1:] *= _OTHER_SIZE
    best = squares.min(axis=1, keepdims=True)
    return squares * np.clip(best / best[0], 1, _MOST_DOUBT)
