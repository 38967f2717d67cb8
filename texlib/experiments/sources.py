"""The images of an experiment, and what stands in when a data set cannot be had."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd

from .. import datasets
from .._core.arguments import full_path
from .._core.files.folders import find_images
from .._core.files.reading import read_image
from .._core.types import Box

NamedImages = Mapping[str, np.ndarray]


class ImageSet(dict[str, np.ndarray]):
    """Images by name. A name's class is the part before its slash.

    ``missing`` says why built-in images stand in, and is empty otherwise. ``comparable`` says whether
    figures from elsewhere, printed or quoted, may be set beside results on these images.
    """

    def __init__(self, title: str, images: NamedImages, missing: str = "", comparable: bool = False) -> None:
        super().__init__(images)
        self.title, self.missing, self.comparable = title, missing, comparable

    def like(self, images: NamedImages, comparable: bool = False) -> "ImageSet":
        """Other images of the same origin."""
        return ImageSet(self.title, images, self.missing, self.comparable and comparable)

    def part(self, which: slice) -> "ImageSet":
        images = dict(list(self.items())[which])
        return self.like(images, len(images) == len(self))

    def beside_paper(self, table: pd.DataFrame, printed: pd.Series, same_protocol: bool) -> pd.DataFrame:
        """Add a paper's figures, but only to results that can be compared with them."""
        return table.assign(printed=printed) if self.comparable and same_protocol else table

    def __repr__(self) -> str:
        if self.missing:
            return f"{self.title}: {len(self)} images, with BUILT-IN STAND-INS that reproduce nothing"
        return f"{self.title}: {len(self)} images"


def real_or_builtin(
    title: str, real: Callable[[], NamedImages], builtin: Callable[[], NamedImages]
) -> ImageSet:
    try:
        return ImageSet(title, real(), comparable=True)
    except datasets.DatasetUnavailable as error:
        # JupyterLab shows the warning. The runner drops it, and explains at the top of the page.
        warnings.warn(str(error), stacklevel=3)
        return ImageSet(title, builtin(), str(error))


def from_folder(folder: str | os.PathLike) -> ImageSet:
    """A user's textures, whole. Each subfolder is a class, and so is each image outside the subfolders."""
    root = full_path(folder)
    paths = [path.relative_to(root) for path in find_images(root)]
    names = [path.with_suffix("").as_posix() for path in paths]
    if len(set(names)) < len(names):  # as with a.png and a.jpg
        names = [path.as_posix() for path in paths]
    if len(set(classes(names))) < 2:
        raise ValueError(f"{root} must hold at least two textures, as images or as subfolders of images")
    return ImageSet(root.name, {name: read_image(root / p) for name, p in zip(names, paths, strict=True)})


def brodatz(every: int = 1) -> ImageSet:
    """The central 512×512 pixels of the 111 plates, or of every nth."""
    plates = _some_of("Brodatz plates", "brodatz", slice(None, None, every), datasets.builtin_textures)
    return plates.like({name: central(plate, 512) for name, plate in plates.items()}, comparable=True)


def kth_tips(every: int = 1) -> ImageSet:
    """Ten materials at nine scales and nine poses, or every nth image."""

    def builtin() -> NamedImages:
        return tiled(dict(list(datasets.builtin_textures().items())[:10]), 102)

    return _some_of("KTH-TIPS", "kth-tips", slice(None, None, every), builtin)


def scenes(count: int = 100, every: int = 1, color: bool = False) -> ImageSet:
    """The first ``count`` of the 100 validation photographs of BSDS500, or every nth of those."""

    def builtin() -> NamedImages:
        photos = datasets.builtin_scenes(color)
        return tiled({name: photo[:480, :480] for name, photo in photos.items()}, 160)

    return _some_of("BSDS500 scenes", "bsds-scenes", slice(None, count, every), builtin, color)


def _some_of(
    title: str, name: str, which: slice, builtin: Callable[[], NamedImages], color: bool = False
) -> ImageSet:
    images = real_or_builtin(
        title,
        lambda: datasets.load(name, datasets.stems(name)[which], color),
        lambda: dict(list(builtin().items())[which]),
    )
    return images.like(images, comparable=which.step == 1)


def tiled(images: NamedImages, side: int) -> dict[str, np.ndarray]:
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


def classes(names: Iterable[str]) -> np.ndarray:
    """The part of each name before its slash."""
    return np.array([name.split("/")[0] for name in names])


def central(image: np.ndarray, size: int) -> np.ndarray:
    """The middle square, or as much of it as the image has."""
    top, left = (max(side - size, 0) // 2 for side in image.shape[:2])
    return image[top : top + size, left : left + size]


def crop(image: np.ndarray, box: Box) -> np.ndarray:
    return image[box[0] : box[0] + box[2], box[1] : box[1] + box[3]]
