"""Fast, nearly Gaussian smoothing."""

import math
from collections.abc import Sequence

import numpy as np

from .compute import kernel


def smoothed(planes: np.ndarray, passes: Sequence[int], axis: int = -2) -> np.ndarray:
    """Filter two axes, from ``axis``, with (1, 2, 1) / 4 at each spacing in ``passes``, as float32.

    The variance is Σ spacing² / 2, so (1, 2, 4) is a deviation of about 3. Edges are mirrored.
    """
    axis %= planes.ndim
    before, (height, width) = math.prod(planes.shape[:axis]), planes.shape[axis : axis + 2]
    source = np.require(planes, np.float32, ["C", "W"])
    scratch, result = np.empty_like(source), np.empty_like(source)
    for spacing in passes:
        down, across = min(spacing, height // 2), min(spacing, width // 2)
        _filter(source.reshape(before, -1), height, down, scratch.reshape(before, -1))
        _filter(scratch.reshape(before * height, -1), width, across, result.reshape(before * height, -1))
        source = result
    return source


@kernel
def _filter(lines: np.ndarray, length: int, spacing: int, out: np.ndarray) -> None:
    """Each line is ``length`` equal items, end to end: out[i] = (x[i - s] + 2 x[i] + x[i + s]) / 4."""
    size = lines.shape[1] // length
    reach, quarter = spacing * size, np.float32(0.25)
    for k in range(len(lines)):
        # The items whose neighbours are both inside make one run. Each item at an end is a run of its own.
        for end in range(-1, 2 * spacing):
            item = spacing if end < 0 else end if end < spacing else length - 2 * spacing + end
            before = item - spacing if item >= spacing else spacing - 1 - item
            after = item + spacing if item + spacing < length else 2 * length - 1 - item - spacing
            a, b, c = np.uint64(item * size), np.uint64(before * size), np.uint64(after * size)
            for i in range(np.uint64(lines.shape[1] - 2 * reach if end < 0 else size)):
                centre = lines[k, a + i]
                out[k, a + i] = (lines[k, b + i] + lines[k, c + i] + centre + centre) * quarter


def halved(image: np.ndarray) -> np.ndarray:
    """float32 means of 2×2 pixels along the first two axes. An odd last row or column stands alone."""
    if image.shape[0] % 2 or image.shape[1] % 2:
        image = np.pad(image, [(0, n % 2) for n in image.shape[:2]] + [(0, 0)] * (image.ndim - 2), "edge")
    rows = np.add(image[::2], image[1::2], dtype=np.float32)
    return (rows[:, ::2] + rows[:, 1::2]) * np.float32(0.25)
