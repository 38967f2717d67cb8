"""Synthetic textures with known parameters, and mosaics with known regions."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from .._core.arguments import choice
from .._core.types import Size

MAX_REGIONS = 8


def fractal(shape: Size, dimension: float, seed: int = 0, method: str = "spectral") -> np.ndarray:
    """Make a fractal surface.

    Parameters
    ----------
    shape : int or (height, width)
    dimension : float
        D, from 2 (smooth) to 3 (rough).
    seed : int
    method : {"spectral", "midpoint"}
        ``spectral`` filters noise to a power proportional to f^-(8 - 2D). ``midpoint`` displaces the
        midpoints of ever finer squares and diamonds, by noise proportional to their size^(3 - D).

    Returns
    -------
    float64 ndarray of shape (height, width)
        Of mean 0 and deviation 1.

    Examples
    --------
    >>> fractal((32, 48), 2.5).shape
    (32, 48)
    """
    if not 2 <= dimension <= 3:
        raise ValueError(f"dimension must be from 2 to 3, got {dimension}")
    frequency = np.hypot(*frequencies(shape))
    if choice("method", method, ["spectral", "midpoint"]) == "spectral":
        frequency[0, 0] = np.inf  # no power in the mean
        field = filtered_noise(frequency ** (dimension - 4), seed)
    else:
        height, width = frequency.shape
        field = _displaced_midpoints(max(height, width), 3 - dimension, seed)[:height, :width]
        field = field - field.mean()
    return field / field.std()


def _displaced_midpoints(side: int, hurst: float, seed: int) -> np.ndarray:
    """The diamond-square construction on a torus, doubled until it is at least ``side`` wide."""
    rng, field, deviation = np.random.default_rng(seed), np.zeros((1, 1)), 1.0
    while len(field) < side:
        corners, field = field, np.empty((2 * len(field), 2 * len(field)))
        noise = deviation * rng.standard_normal((3, *corners.shape))
        across, down = corners + np.roll(corners, -1, 1), corners + np.roll(corners, -1, 0)
        centres = (across + np.roll(across, -1, 0)) / 4 + noise[0]
        noise *= 2 ** (-hurst / 2)  # a diamond is smaller than its square by √2
        field[::2, ::2], field[1::2, 1::2] = corners, centres
        field[::2, 1::2] = (across + centres + np.roll(centres, 1, 0)) / 4 + noise[1]
        field[1::2, ::2] = (down + centres + np.roll(centres, 1, 1)) / 4 + noise[2]
        deviation *= 2**-hurst
    return field


def gmrf(shape: Size, weights: Mapping[tuple[int, int], float], seed: int = 0) -> np.ndarray:
    """Draw a Gaussian Markov random field on a torus.

    Given the rest, a pixel has variance 1 and mean ``sum(weight * (x[+offset] + x[-offset]))``.

    Parameters
    ----------
    shape : int or (height, width)
    weights : dict of (row, column) to float
        One entry for each pair of opposite neighbours. The field must be stable:
        ``1 - 2 sum(weight * cos(offset · ω))`` is positive at every frequency ω.
    seed : int

    Returns
    -------
    float64 ndarray of shape (height, width)

    Examples
    --------
    >>> gmrf(64, {(0, 1): 0.3, (1, 0): 0.15}).shape
    (64, 64)
    """
    for row, column in weights:
        if (-row, -column) in weights or row % 1 or column % 1:
            raise ValueError(f"offsets must be whole, not zero, and one of each opposite pair: {row, column}")

    def precision(grid: Size) -> np.ndarray:
        down, across = frequencies(grid)
        terms = (w * np.cos(2 * np.pi * (row * down + col * across)) for (row, col), w in weights.items())
        return 1 - 2 * sum(terms, np.zeros((down.size, across.size)))

    spectrum = precision(shape)
    lowest = min(spectrum.min(), precision(240).min())  # a small image's own frequencies could miss the dip
    if not lowest > 1e-12:
        raise ValueError(f"weights {dict(weights)} are unstable: the inverse spectrum falls to {lowest:.3g}")
    return filtered_noise(spectrum**-0.5, seed)


def to_uint8(field: ArrayLike) -> np.ndarray:
    """Stretch finite values so that the least is 0 and the greatest 255, and round them.

    Parameters
    ----------
    field : array of any shape

    Returns
    -------
    uint8 ndarray of the same shape
        All zero if `field` is constant.

    Examples
    --------
    >>> to_uint8([-1.0, 0.0, 4.0])
    array([  0,  51, 255], dtype=uint8)
    """
    values = np.asarray(field, dtype=np.float64)
    if np.ma.is_masked(field) or not np.isfinite(values).all():
        raise ValueError("cannot stretch masked, NaN or infinite values to 8 bits")
    return np.rint((values - values.min()) / (np.ptp(values) or 1) * 255).astype(np.uint8)


def mosaic(
    textures: Iterable[np.ndarray] | Mapping[str, np.ndarray], n_regions: int, size: int = 512, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Fill a random layout of curved regions, each from a different texture.

    Parameters
    ----------
    textures : sequence or dict of ndarray of shape (height, width)
        With exactly `n_regions` of them, region i shows texture i; with more, they are drawn at random.
        Each is cropped at its top left corner, or extended by reflection if it is too small.
    n_regions : int
        From 1 to 8. Each is connected and covers at least half of an equal share.
    size : int
        The side in pixels, at least 32.
    seed : int

    Returns
    -------
    image : ndarray of shape (size, size)
    truth : uint8 ndarray of shape (size, size)
        The region of each pixel, from 0.

    Examples
    --------
    >>> image, truth = mosaic([fractal(64, 2.2), fractal(64, 2.8)], 2, size=64)
    >>> np.unique(truth)
    array([0, 1], dtype=uint8)
    """
    images = [np.asarray(item) for item in (textures.values() if isinstance(textures, Mapping) else textures)]
    if not 1 <= n_regions <= min(MAX_REGIONS, len(images)):
        raise ValueError(
            f"n_regions must be from 1 to {MAX_REGIONS}, with a texture for each; "
            f"got {n_regions} regions and {len(images)} textures"
        )
    if size < 32:
        raise ValueError(f"size must be at least 32, got {size}")
    if shapes := [image.shape for image in images if image.ndim != 2]:
        raise ValueError(f"textures must be 2-D grey images, got shape {shapes[0]}")
    rng = np.random.default_rng(seed)
    truth = _layout(n_regions, size, rng)
    chosen = [images[i][:size, :size] for i in np.sort(rng.choice(len(images), n_regions, replace=False))]
    fills = [np.pad(image, [(0, size - side) for side in image.shape], "reflect") for image in chosen]
    return np.choose(truth, fills), truth


def frequencies(shape: Size) -> tuple[np.ndarray, np.ndarray]:
    """Return the FFT's frequencies down (a column) and across (a row), in cycles a pixel."""
    height, width = np.broadcast_to(shape, 2)
    if min(height, width) < 2:
        raise ValueError(f"shape must be at least 2 × 2, got {shape}")
    return np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width)[None, :]


def filtered_noise(gain: np.ndarray, seed: int | np.random.Generator) -> np.ndarray:
    """Filter unit white noise with a symmetric gain, given at `frequencies`."""
    noise = np.random.default_rng(seed).standard_normal(gain.shape)
    return np.fft.irfft2(np.fft.rfft2(noise) * gain[:, : gain.shape[1] // 2 + 1], gain.shape)


def _layout(n_regions: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Bend the cells around random centres with smooth noise, until each is large and in one piece."""
    from skimage.measure import label

    gain = np.exp(-((size * np.hypot(*frequencies(size)) / 4) ** 2))  # a few bends across the image
    while True:
        bends = np.array([filtered_noise(gain, rng) for _ in range(2)])
        down, across = np.indices((size, size)) / size + 0.03 * bends / bends.std()
        candidates = rng.random((n_regions, 4, 2))
        centres = candidates[:1, 0]
        for options in candidates[1:]:  # the farthest of a few candidates spreads the centres out
            clearance = np.linalg.norm(options[:, None] - centres, axis=-1).min(axis=1)
            centres = np.vstack([centres, options[clearance.argmax()]])
        truth = np.argmin([(down - row) ** 2 + (across - column) ** 2 for row, column in centres], axis=0)
        smallest = np.bincount(truth.ravel(), minlength=n_regions).min()
        if smallest >= size**2 / (2 * n_regions) and label(truth + 1, connectivity=1).max() == n_regions:
            return truth.astype(np.uint8)
