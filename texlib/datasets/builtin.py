"""Images that need no download: scikit-image's bundled photographs, and synthetic textures."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from .._core.files.reading import read_image
from .synthesis import filtered_noise, fractal, frequencies, gmrf, to_uint8

SIZE = 512
_SCENES = (
    *("astronaut.png", "camera.png", "cell.png", "chelsea.png", "clock_motion.png", "coffee.png"),
    *("coins.png", "hubble_deep_field.jpg", "ihc.png", "retina.jpg", "rocket.jpg", "text.png"),
)


def builtin_scenes(color: bool = False) -> dict[str, np.ndarray]:
    """Return twelve freely licensed photographs that are installed with scikit-image.

    Parameters
    ----------
    color : bool
        Return RGB instead of grey.

    Returns
    -------
    dict of str to uint8 ndarray of shape (height, width), or (height, width, 3) with `color`
        Sizes differ.

    Examples
    --------
    >>> builtin_scenes()["coffee"].shape
    (400, 600)
    """
    return {Path(file).stem: _bundled(file, color) for file in _SCENES}


def builtin_textures() -> dict[str, np.ndarray]:
    """Return 24 textures, the same on every call: three photographs, then synthetic ones.

    Returns
    -------
    dict of str to uint8 ndarray of shape (512, 512)

    Examples
    --------
    >>> list(builtin_textures())[:4]
    ['brick', 'grass', 'gravel', 'fractal']
    """
    photographs = {name: _bundled(f"{name}.png") for name in ("brick", "grass", "gravel")}
    rng = np.random.default_rng(0)

    def grainy(field: np.ndarray) -> np.ndarray:
        # Like a sensor's noise, the grain leaves no area perfectly flat.
        return to_uint8(np.clip(_standard(field) + 0.1 * rng.standard_normal(field.shape), -3.5, 3.5))

    return photographs | {name: grainy(field) for name, field in _fields().items()}


def _fields() -> dict[str, np.ndarray]:
    down, across = 2 * np.pi * np.indices((SIZE, SIZE))
    zigzag = 2 * np.pi * np.abs(np.arange(SIZE) % 32 - 16)
    return {
        "fractal": _without_shading(fractal(SIZE, 2.9, seed=1)),
        "clouds": _without_shading(fractal(SIZE, 2.1, seed=2)),
        "sand": gmrf(SIZE, {(0, 1): 0.1, (1, 0): 0.1}, seed=3),
        "brushed": gmrf(SIZE, {(0, 1): 0.485, (1, 0): 0.01}, seed=4),
        "rain": gmrf(SIZE, {(1, 1): 0.45, (1, 0): 0.04}, seed=5),
        "tweed": gmrf(SIZE, {(0, 1): -0.2, (1, 0): 0.29}, seed=6),
        "maze": np.tanh(3 * _band(12, seed=7)),
        "coral": _band(5, seed=8),
        "spots": np.tanh(3 * (_blur(3, 3, seed=9) - 1)),
        "pores": -np.exp(np.clip(_blur(1.2, 1.2, seed=10), 0.8, 2)),
        "veins": np.exp(-((4 * _blur(5, 5, seed=11)) ** 2)),
        "billows": np.sqrt(np.abs(_band(22, seed=12))),
        "camouflage": np.digitize(_blur(4, 7, seed=13), [-0.7, 0, 0.7]) * 3 % 4,
        "bark": np.abs(_blur(14, 2, seed=14)),
        "contours": np.sin(5 * _blur(8, 8, seed=15)),
        "ripples": np.sin(down / 11 + 1.5 * _blur(6, 9, seed=16)),
        "corduroy": np.sin(across / 7) + 0.5 * _blur(1, 1, seed=17),
        "dunes": ((down + across) / (2 * np.pi * 24) + 0.2 * _blur(8, 8, seed=18)) % 1,
        "weave": np.sin(down / 10) * np.sin(across / 10) + 0.2 * _blur(1, 1, seed=19),
        "mesh": np.maximum(np.cos(down / 16), np.cos(across / 16)) ** 3 + 0.1 * _blur(2, 2, seed=20),
        "herringbone": np.sin((down + zigzag) / 8) + 0.4 * _blur(1, 1, seed=21),
    }


def _bundled(file: str, color: bool = False) -> np.ndarray:
    # Read directly, since the functions of skimage.data may download.
    return read_image(str(files("skimage") / "data" / file), color=color)


def _blur(down: float, across: float, seed: int) -> np.ndarray:
    """Noise blurred by a Gaussian with these deviations in pixels."""
    rows, columns = frequencies(SIZE)
    gain = np.exp(-2 * np.pi**2 * ((down * rows) ** 2 + (across * columns) ** 2))
    return _standard(filtered_noise(gain, seed))


def _band(wavelength: float, seed: int) -> np.ndarray:
    """Noise of about one wavelength in pixels, in all directions."""
    gain = np.exp(-((5 * (wavelength * np.hypot(*frequencies(SIZE)) - 1)) ** 2))
    return _standard(filtered_noise(gain, seed))


def _without_shading(field: np.ndarray) -> np.ndarray:
    """Remove waves longer than 48 pixels, which would make the parts of a fractal unlike each other."""
    return np.fft.ifft2(np.fft.fft2(field) * (np.hypot(*frequencies(SIZE)) > 1 / 48)).real


def _standard(field: np.ndarray) -> np.ndarray:
    return (field - field.mean()) / field.std()
