"""Good surface as a Gaussian random field, and the part of an image that the field cannot predict.

The cosine transform makes such a field's covariance nearly diagonal. Dividing by the root of the field's
power spectrum therefore leaves white noise wherever the surface is good.
"""

import numpy as np
import PIL.Image
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from .._core.images import Stack
from .._core.smoothing import halved, smoothed
from .settings import Settings

SIDE = 256  # of a stored spectrum
_SAMPLE = 2048  # pixels that are enough to find the darkest hundredth
_QUIET = 1e-8  # the power of a plane that is constant


def log_planes(picture: Stack, settings: Settings) -> np.ndarray:
    """float32 (planes, height, width) with mean 0, in which exposure is gone and shading is only added."""
    missing, given = ~picture.valid(), list(picture.pixels)
    planes = np.array([*picture.grey().pixels, *given] if picture.kind == "colour" else given, np.float32)
    if picture.bounds:
        np.clip(planes, *picture.bounds, out=planes)
    for plane in planes:
        if missing.any():
            plane[missing] = 0 if missing.all() else plane[~missing].mean()
        if plane.min() < 0:  # a height or a temperature, and not light
            plane /= plane.std() + _QUIET
        else:
            sample = np.sort(plane.ravel()[:: plane.size // _SAMPLE | 1])
            plane += (
                max(
                    settings.darkest * plane.mean() - sample[len(sample) // 100],
                    settings.black_level * plane.mean(),
                )
                or 1
            )
            np.log(plane, out=plane)
        plane -= plane.mean()
    if picture.kind == "colour":
        brightness, red, green, blue = planes
        return np.array([brightness, red - green, blue - green])
    return planes


def spectrum(plane: np.ndarray, settings: Settings) -> np.ndarray:
    """Its smoothed power, on a grid that is the same for all sizes of image."""
    return _resized(_power(fft.dctn(plane, norm="ortho"), settings), (SIDE, SIDE))


def _power(coefficients: np.ndarray, settings: Settings) -> np.ndarray:
    return smoothed(np.square(coefficients), settings.spectrum_smoothing) + np.float32(_QUIET)


def _resized(power: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if power.shape == shape:
        return power
    return np.asarray(PIL.Image.fromarray(power).resize((shape[1], shape[0]), PIL.Image.Resampling.BILINEAR))


def residual(
    plane: np.ndarray, missing: np.ndarray, good: np.ndarray, settings: Settings
) -> tuple[np.ndarray, float]:
    """The whitened plane, and how far the shape of its whole spectrum is from the ``good`` one."""
    expected = _resized(good, plane.shape)
    if missing.any():
        plane = _filled(plane, missing, expected, settings.fill_steps)
    coefficients = fft.dctn(plane, norm="ortho")
    own = _power(coefficients, settings)
    step = max(min(plane.shape) // 64, 1)
    excess = np.log(own[::step, ::step] / expected[::step, ::step])
    gain = np.exp(excess.mean())
    coefficients /= np.sqrt((1 - settings.own_spectrum) * gain * expected + settings.own_spectrum * own)
    mismatch = float(smoothed(halved(excess), settings.spectrum_smoothing).std())
    return fft.idctn(coefficients, norm="ortho", overwrite_x=True), mismatch


def _filled(plane: np.ndarray, missing: np.ndarray, power: np.ndarray, steps: int) -> np.ndarray:
    """Missing pixels take their likeliest values under the field, so that a gap raises no alarm."""

    def precision(values: np.ndarray) -> np.ndarray:
        return fft.idctn(fft.dctn(values, norm="ortho") / power, norm="ortho")[missing]

    def in_gaps(values: np.ndarray) -> np.ndarray:
        result = np.zeros_like(plane)
        result[missing] = values
        return result

    count = int(missing.sum())
    system = LinearOperator((count, count), lambda values: precision(in_gaps(values)), dtype=np.float32)
    return plane + in_gaps(cg(system, -precision(plane), maxiter=steps)[0])
