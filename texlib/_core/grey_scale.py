"""Keep images of different grey scales apart: 8-bit, 16-bit, 0 to 1, and so on.

A 16-bit file may use 10, 12 or all 16 bits, so no conversion is safe, and a mixture is refused.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .images import Collection, Stack, image_name
from .ranges import sample_grid, sample_pixels

_DEPTHS = {"uint8": "8-bit", "uint16": "16-bit", "int16": "16-bit"}  # other types do not declare a scale
_SAMPLE = 256  # pixels of an image that are enough to tell its magnitude
# The usual scales lie 255 times apart. Half way, in ratio, no change of exposure is a likely cause.
_APART = 16
_GAP = 64  # within one collection of one type, a wide spread is likelier, so the jump must be larger
_ABOVE_BYTES = 512  # filtering may take 8-bit values somewhat past 255


class GreyScale(NamedTuple):
    """The scale of one image or of several. A magnitude is the size of an image's brighter values."""

    types: tuple[str, ...]
    lowest: float  # magnitude; NaN for black images
    highest: float
    whole: bool  # every value is a whole number

    def __str__(self) -> str:
        return f"{' and '.join(self.types)} with values of about {self.highest:.3g}"

    def admits(self, other: "GreyScale") -> bool:
        """Whether an image could be on this scale."""
        depths, depth = {_DEPTHS.get(name) for name in self.types} - {None}, _DEPTHS.get(other.types[0])
        if depths and depth:
            return depth in depths
        too_high = other.highest > (_ABOVE_BYTES if "8-bit" in depths else _APART * self.highest)
        if other.whole and (
            self.highest < _ABOVE_BYTES or other.lowest > _ABOVE_BYTES or other.types[0] in self.types
        ):
            return not too_high  # it is merely dark
        return not (too_high or other.lowest < self.lowest / _APART or (self.whole and other.highest <= 1))


def scales_of(stack: Stack) -> list[GreyScale]:
    """One for each image."""
    sizes = np.abs(sample_pixels(stack, _SAMPLE))
    sizes[sizes == 0] = np.nan
    sizes.sort()
    # The ninth decile, which neither hot pixels nor a dark background move.
    magnitudes = sizes[np.arange(len(sizes)), (~np.isnan(sizes)).sum(axis=1) * 9 // 10 % sizes.shape[1]]
    whole = ~(sizes % 1 > 0).any(axis=1)
    types = (stack.pixels.dtype.name,)
    return [
        GreyScale(types, size, size, exact)
        for size, exact in zip(magnitudes.tolist(), whole.tolist(), strict=True)
    ]


def scale_of(picture: Stack) -> GreyScale:
    """Of one image, of any kind."""
    return scales_of(picture.window(np.ix_(*sample_grid(picture.shape, _SAMPLE))).grey())[0]


def merged(scales: Sequence[GreyScale]) -> GreyScale:
    types, lowest, highest, whole = zip(*scales, strict=True)
    names = tuple(sorted(set(itertools.chain(*set(types)))))
    return GreyScale(names, float(np.fmin.reduce(lowest)), float(np.fmax.reduce(highest)), all(whole))


def one_scale(scales: Sequence[GreyScale], name: Callable[[int], str]) -> GreyScale:
    """The scale of a collection. ``name`` says how a message refers to each image."""
    kinds = [scale.types for scale in scales]
    commonest = max(dict.fromkeys(kinds), key=kinds.count)
    usual = [scale for scale in scales if scale.types == commonest]
    if commonest[0] not in _DEPTHS:
        ordered = sorted((scale for scale in usual if scale.highest > 0), key=lambda scale: scale.highest)
        jumps = [k for k in range(1, len(ordered)) if ordered[k].highest > _GAP * ordered[k - 1].highest]
        usual = max(ordered[: jumps[0]], ordered[jumps[0] :], key=len) if jumps else usual
    if len(usual) < len(scales):
        require_scale(merged(usual), scales, name, "most of the images are")
    return merged(scales)


def require_scale(
    expected: GreyScale, scales: Sequence[GreyScale], name: Callable[[int], str], whose: str
) -> None:
    for place, scale in enumerate(scales):
        if not expected.admits(scale):
            raise ValueError(
                f"{name(place)} is on another grey scale: it is {scale}, but {whose} {expected}. "
                "Convert all images to one type and scale, or pass each through texlib.normalize"
            )


def require_fitted_scale(fitted: GreyScale | None, stack: Stack, images: Collection, run: slice) -> None:
    """Check one of the `batches`. Without a fitted scale, any will do."""
    if fitted is not None and not (
        stack.pixels.dtype.name in _DEPTHS and stack.pixels.dtype.name in fitted.types
    ):
        require_scale(fitted, scales_of(stack), lambda k: image_name(images, run.start + k), "fitting was on")
