"""Good surface as a Gaussian random field, and the part of an image that the field cannot predict.

The cosine transform makes such a field's covariance nearly diagonal. Dividing by the root of the field's
power spectrum therefore leaves white noise wherever the surface is good.
"""

import numpy as np
import PIL.Image
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from .._core.colour import to_grey
from .._core.smoothing import halved, smoothed
from .._core.types import Window
from ..embedding.bands import Picture

SIDE = 256  # of a stored spectrum
# A logarithm magnifies shadows. So this share of the mean is added first, or what lifts them to the second.
_BLACK, _DARKEST = 0.05, 0.6
_SAMPLE = 2048  # pixels that are enough to find the darkest hundredth
_SMOOTHING = (1, 2)  # of a spectrum, over neighbouring frequencies
_OWN = 0.2  # share of an image's own spectrum, which absorbs a slightly stretched or turned weave
_QUIET = 1e-8  # the power of a plane that is constant
_FILL_STEPS = 40  # of conjugate gradients


def log_planes(picture: Picture, window: Window, missing: np.ndarray) -> np.ndarray:
    """float32 (planes, height, width) with mean 0, in which exposure is gone and shading is only added."""
    values = np.atleast_3d(np.asarray(picture.pixels[window]))
    if picture.kind == "colour":
        values = np.dstack([to_grey(values[..., :3]), values[..., :3]])
    planes = np.moveaxis(values, -1, 0).astype(np.float32, order="C")
    if picture.bounds:
        np.clip(planes, *picture.bounds, out=planes)
    for plane in planes:
        if missing.any():
            plane[missing] = 0 if missing.all() else plane[~missing].mean()
        if plane.min() < 0:  # a height or a temperature, and not light
            plane /= plane.std() + _QUIET
        else:
            sample = np.sort(plane.ravel()[:: plane.size // _SAMPLE | 1])
            plane += max(_DARKEST * plane.mean() - sample[len(sample) // 100], _BLACK * plane.mean()) or 1
            np.log(plane, out=plane)
        plane -= plane.mean()
    if picture.kind == "colour":
        return np.array([planes[0], planes[1] - planes[2], planes[3] - planes[2]])
    return planes


def spectrum(plane: np.ndarray) -> np.ndarray:
    """Its smoothed power, on a grid that is the same for all sizes of image."""
    return _resized(_power(fft.dctn(plane, norm="ortho")), (SIDE, SIDE))


def _power(coefficients: np.ndarray) -> np.ndarray:
    return smoothed(np.square(coefficients), _SMOOTHING) + np.float32(_QUIET)


def _resized(power: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if power.shape == shape:
        return power
    return np.asarray(PIL.Image.fromarray(power).resize((shape[1], shape[0]), PIL.Image.Resampling.BILINEAR))


def residual(plane: np.ndarray, missing: np.ndarray, good: np.ndarray) -> tuple[np.ndarray, float]:
    """The whitened plane, and how far the shape of its whole spectrum is from the ``good`` one."""
    expected = _resized(good, plane.shape)
    if missing.any():
        plane = _filled(plane, missing, expected)
    coefficients = fft.dctn(plane, norm="ortho")
    own = _power(coefficients)
    step = max(min(plane.shape) // 64, 1)
    excess = np.log(own[::step, ::step] / expected[::step, ::step])
    gain = np.exp(excess.mean())
    coefficients /= np.sqrt((1 - _OWN) * gain * expected + _OWN * own)
    mismatch = float(smoothed(halved(excess), _SMOOTHING).std())
    return fft.idctn(coefficients, norm="ortho", overwrite_x=True), mismatch


def _filled(plane: np.ndarray, missing: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Missing pixels take their likeliest values under the field, so that a gap is no surprise."""

    def precision(values: np.ndarray) -> np.ndarray:
        return fft.idctn(fft.dctn(values, norm="ortho") / power, norm="ortho")[missing]

    def in_gaps(values: np.ndarray) -> np.ndarray:
        result = np.zeros_like(plane)
        result[missing] = values
        return result

    count = int(missing.sum())
    system = LinearOperator((count, count), lambda values: precision(in_gaps(values)), dtype=np.float32)
    return plane + in_gaps(cg(system, -precision(plane), maxiter=_FILL_STEPS)[0])
