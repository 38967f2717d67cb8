"""Generated images with known regions, of the kinds that `texlib.segment` should handle."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.exposure import equalize_hist
from skimage.filters import gaussian

from texlib import datasets, read_image
from texlib.experiments.mosaics import outex

Mosaic = tuple[np.ndarray, np.ndarray]  # the image, and the region of each pixel

# Brodatz plates that look alike all over. Those in SIPI's texmos mosaics are left out, to confirm on.
_UNIFORM = [3, 4, 5, 6, 11, 16, 17, 18, 20, 21, 22, 26, 28, 32, 33, 34, 35, 36, 37, 46, 47, 49, 51, 52, 53]
_UNIFORM += [54, 55, 56, 57, 64, 65, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 85, 87, 93, 95, 96, 101, 102]
_UNIFORM += [103, 104, 105, 106, 109, 110, 111, 112]
_GRAINY = [
    2,
    4,
    5,
    7,
    12,
    23,
    27,
    28,
    30,
    31,
    32,
    33,
    54,
    57,
    60,
    66,
    67,
    70,
    73,
    74,
    86,
    93,
    98,
    100,
    110,
    112,
]
_TEXMOS = {f"D{number}" for number in (9, 19, 24, 29, 38, 68, 84, 92)}
_SIDES = [192, 256, 384, 512, 512, 512, 512, 640]


class Generator:
    """``half`` is 0 for the plates and Outex mosaics to fit on, and 1 for those to confirm on."""

    def __init__(self, photographs: Path, half: int) -> None:
        paths = sorted(photographs.glob("*/*.png"))
        self.photographs = [read_image(path) for path in paths]
        self.families = np.array([path.parent.name for path in paths])
        plates = datasets.load("brodatz", [s for s in datasets.stems("brodatz")[half::2] if s not in _TEXMOS])
        self.plates = list(plates.values())
        self.uniform = [plate for name, plate in plates.items() if int(name[1:]) in _UNIFORM]
        self.grainy = [plate for name, plate in plates.items() if int(name[1:]) in _GRAINY]
        self.outex = list(outex().values())[25 * half :][:25]
        self.rng = np.random.default_rng(half)

    def mosaics(self, count: int) -> list[tuple[str, Mosaic]]:
        """About ``count`` of them, each with the name of its kind."""
        shares: dict[Callable[[int], Mosaic], int] = {
            self.natural: 23,
            self.colour: 5,
            self.brodatz: 6,
            self.resized: 6,
            self.repeated: 8,
            self.grains: 13,
            self.built_in: 5,
            self.fields: 5,
            self.fine: 5,
            self.tones: 5,
            self.whole: 14,
            self.blank: 5,
        }
        return [
            (kind.__name__, kind(int(self.rng.choice(_SIDES))))
            for kind, share in shares.items()
            for _ in range(count * share // 100)
        ]

    def natural(self, side: int, change: Callable = np.asarray) -> Mosaic:
        """Half of these hold one family of textures, such as barks, which are harder to tell apart."""
        is_kin = self.families == self.rng.choice(self.families)
        is_kin |= is_kin.sum() < 4 or self.rng.random() < 0.5
        return self._mosaic([self.photographs[k] for k in np.flatnonzero(is_kin)], side, change)

    def colour(self, side: int) -> Mosaic:
        return self.natural(side, self._tinted)

    def brodatz(self, side: int) -> Mosaic:
        return self._mosaic(self.plates, side)

    def resized(self, side: int) -> Mosaic:
        image, truth = self._mosaic(self.uniform, side, lambda plate: self._resized(plate, 0.5, 2))
        return self._shaded(image), truth

    def repeated(self, side: int) -> Mosaic:
        return self._patchwork(side, self.uniform, 0.55, 1)

    def grains(self, side: int) -> Mosaic:
        """Shrunk, these plates are fine and much alike."""
        return self._patchwork(side, self.grainy, 0.3, 0.6)

    def built_in(self, side: int) -> Mosaic:
        return self._mosaic(list(datasets.builtin_textures().values()), min(side, 512))

    def fields(self, side: int) -> Mosaic:
        """Random fields, which are far more even than photographs. Some lie in a chequerboard."""
        truth = self._layout(int(self.rng.integers(2, 6)), side)
        if self.rng.random() < 0.4:
            truth = (np.indices((side, side)) // self.rng.integers(64, 128)).sum(axis=0) % 2
        shares = self.rng.dirichlet([0.3] * 4, truth.max() + 1)
        weights = [dict(zip([(0, 1), (1, 0), (1, 1), (1, -1)], 0.47 * each, strict=True)) for each in shares]
        return np.choose(truth, [datasets.gmrf(side, each, k) for k, each in enumerate(weights)]), truth

    def fine(self, _: int) -> Mosaic:
        image, truth = self._any(self.outex)
        return image, truth

    def tones(self, side: int) -> Mosaic:
        """One texture in several brightnesses or hues."""
        truth, channels = self._layout(int(self.rng.integers(2, 4)), side), self.rng.choice([1, 3, 3])
        texture = self._cut(self._any(self.uniform), side)[..., None] * self.rng.uniform(0.1, 0.35)
        offsets = np.array([self.rng.permutation([20, 85, 150]) for _ in range(channels)]).T
        if channels == 3 and self.rng.random() < 0.6:  # hues alone, and milder
            return ((texture + 70) * self.rng.uniform(0.7, 1.3, (3, 3))[truth]).astype(np.uint8), truth
        return (texture + offsets[truth]).astype(np.uint8).squeeze(), truth

    def whole(self, side: int) -> Mosaic:
        plate = self._cut(self._resized(self._any(self.uniform), 1, 1.5), side)
        return self._shaded(plate), np.zeros((side, side), int)

    def blank(self, side: int) -> Mosaic:
        noise = self.rng.normal(0, self.rng.choice([0, 0.5, 2]), (side, side))
        image = self._shaded(self.rng.uniform(90, 240) + noise)
        if self.rng.random() < 0.5:
            Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=int(self.rng.integers(60, 90)))
            image = np.asarray(Image.open(file))
        return image, np.zeros((side, side), int)

    def _mosaic(self, textures: list[np.ndarray], side: int, change: Callable = np.asarray) -> Mosaic:
        most = min(len(textures), 4 + side**2 // 22000, 16)
        truth = self._layout(round(self.rng.triangular(1.5, min(5, most), most + 0.49)), side)
        return self._filled(truth, textures, change), truth

    def _patchwork(self, side: int, plates: list[np.ndarray], least: float, most: float) -> Mosaic:
        """Many patches, or blocks of several sizes, of a few textures with one histogram."""
        patches = self._layout(int(self.rng.integers(8, 12 + side**2 // 14000)), side)
        if self.rng.random() < 0.3:
            down, across = np.indices((side, side))
            block = self.rng.choice([32, 64, 64, 128], (5, 5))[down // 128, across // 128]
            corners = down // block * block * side + across // block * block
            patches = np.unique(corners, return_inverse=True)[1].reshape(side, side)
        truth = self.rng.permutation(np.arange(patches.max() + 1) % self.rng.integers(4, 10))[patches]

        def equalised(plate: np.ndarray) -> np.ndarray:
            return (255 * equalize_hist(self._resized(plate, least, most))).astype(np.uint8)

        return self._filled(truth, plates, equalised), truth

    def _filled(self, truth: np.ndarray, textures: list[np.ndarray], change: Callable) -> np.ndarray:
        chosen = self.rng.choice(len(textures), truth.max() + 1, replace=False)
        fills = np.array([self._cut(change(textures[k]), len(truth)) for k in chosen])
        return fills[truth, *np.indices(truth.shape)]

    def _layout(self, count: int, side: int) -> np.ndarray:
        """Unequal regions, with straight or waving borders."""
        count, places = min(count, side**2 // 9000), np.indices((side, side), np.float32) / side
        waves = np.sin(places[::-1] * self.rng.uniform(5, 20) + self.rng.uniform(0, 6, (2, 1, 1)))
        places = places + self.rng.choice([0, 0.03]) * waves
        while True:
            centres, stretch = self.rng.random((count, 2, 1, 1)), self.rng.lognormal(0, 0.3, (2, 1, 1))
            reach = self.rng.random((count, 1, 1)) * 0.2 / count
            coarse = np.sum(stretch * (places[:, ::8, ::8] - centres) ** 2, axis=1) + reach
            if np.bincount(coarse.argmin(axis=0).ravel(), minlength=count).min() > 50:  # cells
                return np.argmin(np.sum(stretch * (places - centres) ** 2, axis=1) + reach, axis=0)

    def _cut(self, texture: np.ndarray, side: int) -> np.ndarray:
        """A square from anywhere in the turned texture, which repeats if it is too small."""
        texture = np.rot90(texture, self.rng.integers(4))
        margins = [(0, max(side - length, 0)) for length in texture.shape[:2]] + [(0, 0)] * (texture.ndim - 2)
        texture = np.pad(texture, margins, "wrap")
        top, left = (self.rng.integers(length - side + 1) for length in texture.shape[:2])
        return texture[top : top + side, left : left + side]

    def _resized(self, plate: np.ndarray, least: float, most: float) -> np.ndarray:
        side = round(len(plate) * least * (most / least) ** self.rng.random())
        return np.asarray(Image.fromarray(plate).resize((side, side), Image.Resampling.BICUBIC))

    def _tinted(self, grey: np.ndarray) -> np.ndarray:
        """With a tint, and a hue that varies with brightness and from place to place."""
        blotches = gaussian(self.rng.normal(size=(*grey.shape, 3)), 2, channel_axis=-1)
        gains, powers = self.rng.lognormal(0, self.rng.choice([0.05, 0.2]), (2, 3))
        return (255 * np.clip((grey[..., None] / 255) ** powers * gains * (1 + blotches / 4), 0, 1)).astype(
            "u1"
        )

    def _shaded(self, image: np.ndarray) -> np.ndarray:
        down, across = np.indices(image.shape) / len(image) - self.rng.random((2, 1, 1))
        shade = down**2 + across**2
        gain = 1 - self.rng.choice([0, 0.03, 0.2, 0.45]) * shade / shade.max()
        return np.clip(np.round(image * gain), 0, 255).astype(np.uint8)

    def _any(self, images: list[np.ndarray]) -> np.ndarray:
        return images[self.rng.integers(len(images))]
