"""What an image must be, to be added or searched for."""

import numpy as np

from .._core.arguments import whole_number
from .._core.grey_scale import GreyScale, require_scale, scales_of
from .._core.images import as_stack
from .._core.types import Box
from .method import Method
from .store import Store

SMALLEST = 32  # pixels on a side of an image or a query box


def stored_scale(store: Store) -> GreyScale | None:
    stored = store.get("grey_scale")
    try:
        return GreyScale(*stored) if stored else None
    except TypeError:
        raise store.damaged("grey_scale") from None


def scale_of(image: np.ndarray, method: Method) -> GreyScale | None:
    return None if method.ignores_gain else scales_of(as_stack(image, one=True))[0]


def check_scale(known: GreyScale | None, scale: GreyScale | None, name: str) -> None:
    if known and scale:
        require_scale(known, [scale], lambda _: name, "this index holds")


def crop(image: np.ndarray, box: Box | None) -> np.ndarray:
    if box is not None:
        if np.shape(box) != (4,):
            raise ValueError(f"box must be (top, left, height, width), not {box!r}")
        top, left, height, width = (whole_number("each part of box", value, -(2**62)) for value in box)
        if (
            min(top, left, height, width) < 0
            or top + height > image.shape[0]
            or left + width > image.shape[1]
        ):
            raise ValueError(
                f"box {top, left, height, width} is outside the {image.shape[0]}×{image.shape[1]} image"
            )
        image = image[top : top + height, left : left + width]
    if min(image.shape[:2]) < SMALLEST:
        kind, size = "image" if box is None else "box", "×".join(map(str, image.shape[:2]))
        raise ValueError(f"the {size} {kind} is smaller than a {SMALLEST}×{SMALLEST} window")
    return image
