"""The images of an experiment, and what stands in when a data set cannot be had."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import datasets

Images = Mapping[str, np.ndarray]


class ImageSet(dict[str, np.ndarray]):
    """Images by name. ``missing`` says why built-in images stand in, and is empty for the real data."""

    def __init__(self, title: str, images: Images, missing: str = "") -> None:
        super().__init__(images)
        self.title, self.missing = title, missing

    def like(self, images: Images) -> "ImageSet":
        """Other images of the same origin."""
        return ImageSet(self.title, images, self.missing)

    def part(self, which: slice) -> "ImageSet":
        return self.like(dict(list(self.items())[which]))

    def beside_paper(self, table: pd.DataFrame, printed: Any) -> pd.DataFrame:
        """Add a paper's figures, but never beside results from stand-in images."""
        return table if self.missing else table.assign(printed=printed)

    def __repr__(self) -> str:
        if not self.missing:
            return f"{self.title}: {len(self)} images"
        return (
            f"BUILT-IN STAND-INS for {self.title}: {len(self)} images.\n"
            f"Results below reproduce nothing, and the text describes the real data.\n{self.missing}"
        )


def real_or_builtin(title: str, real: Callable[[], Images], builtin: Callable[[], Images]) -> ImageSet:
    try:
        return ImageSet(title, real())
    except datasets.DatasetUnavailable as error:
        return ImageSet(title, builtin(), str(error))


def brodatz() -> ImageSet:
    """The central 512×512 pixels of the 111 plates."""

    def real() -> Images:
        return {name: central(plate, 512) for name, plate in datasets.load("brodatz").items()}

    return real_or_builtin("Brodatz plates", real, datasets.builtin_textures)


def kth_tips() -> ImageSet:
    """Ten materials at nine scales and nine poses. Names are ``class/image``."""

    def builtin() -> Images:
        return tiled(dict(list(datasets.builtin_textures().items())[:10]), 102)

    return real_or_builtin("KTH-TIPS", lambda: datasets.load("kth-tips"), builtin)


def scenes(color: bool = False) -> ImageSet:
    """The 100 validation photographs of BSDS500."""

    def builtin() -> Images:
        photos = datasets.builtin_scenes(color)
        return tiled({name: photo[:480, :480] for name, photo in photos.items()}, 160)

    return real_or_builtin("BSDS500 scenes", lambda: datasets.load("bsds-scenes", color=color), builtin)


def tiled(images: Images, side: int) -> dict[str, np.ndarray]:
    """Disjoint squares, named ``image/number``."""
    return {
        f"{name}/{k}": image[top : top + side, left : left + side]
        for name, image in images.items()
        for k, (top, left) in enumerate(
            itertools.product(
                range(0, image.shape[0] - side + 1, side), range(0, image.shape[1] - side + 1, side)
            )
        )
    }


def classes(images: Images) -> np.ndarray:
    """The part of each name before its slash."""
    return np.array([name.split("/")[0] for name in images])


def central(image: np.ndarray, size: int) -> np.ndarray:
    top, left = (image.shape[0] - size) // 2, (image.shape[1] - size) // 2
    return image[top : top + size, left : left + size]
