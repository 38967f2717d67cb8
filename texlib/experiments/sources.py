"""The images of an experiment, and what stands in when a data set cannot be had."""

from collections.abc import Callable, Mapping

import numpy as np

from ..datasets import DatasetUnavailable

Images = Mapping[str, np.ndarray]


class ImageSet(dict[str, np.ndarray]):
    """Images by name. ``missing`` says why built-in images stand in, and is empty for the real data."""

    def __init__(self, title: str, images: Images, missing: str = "") -> None:
        super().__init__(images)
        self.title, self.missing = title, missing

    def like(self, images: Images) -> "ImageSet":
        """Other images of the same origin."""
        return ImageSet(self.title, images, self.missing)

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
    except DatasetUnavailable as error:
        return ImageSet(title, builtin(), str(error))


def central(image: np.ndarray, size: int) -> np.ndarray:
    top, left = (image.shape[0] - size) // 2, (image.shape[1] - size) // 2
    return image[top : top + size, left : left + size]
