"""Ways to merge circular LBP codes. They use arithmetic, since a table for 32 points would fill memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute import inline, kernel

MAX_LISTED_POINTS = 20


@inline
def _ones(code: Any) -> Any:
    """The number of set bits."""
    code = np.uint32(code - (code >> 1 & 0x55555555))
    code = np.uint32((code & 0x33333333) + (code >> 2 & 0x33333333))
    return np.uint32(np.uint32((code + (code >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24


@inline
def _turned(code: Any, points: int) -> Any:
    return np.uint32((code << 1 | code >> (points - 1 & 31)) & np.uint32((1 << points) - 1))


@kernel
def _riu2(codes: np.ndarray, points: int) -> np.ndarray:
    for i in range(codes.size):
        starts = np.uint32(codes[i] & ~_turned(codes[i], points))  # of the arcs of set bits
        codes[i] = points + 1 if starts & np.uint32(starts - 1) else _ones(codes[i])
    return codes


@kernel
def _u2(codes: np.ndarray, points: int) -> np.ndarray:
    for i in range(codes.size):
        starts, ones = np.uint32(codes[i] & ~_turned(codes[i], points)), _ones(codes[i])
        rotation = points - _ones(np.uint32(starts - 1)) if starts > 1 else 0
        arc = 1 + (ones - 1) * points + rotation if ones else 0
        codes[i] = points * (points - 1) + 2 if starts & np.uint32(starts - 1) else arc
    return codes


@kernel
def _ri(codes: np.ndarray, points: int) -> np.ndarray:
    turned = codes.copy()
    for _ in range(points - 1):
        for i in range(codes.size):
            turned[i] = _turned(turned[i], points)
            codes[i] = min(codes[i], turned[i])
    return codes


# Each overwrites its uint32 codes.
MAPPINGS: dict[str | None, Callable] = {"riu2": _riu2, "u2": _u2, "ri": _ri, None: lambda codes, _: codes}


def possible_codes(points: int, mapping: str | None) -> np.ndarray:
    """Every code that a mapping can give, in order: the bins of its histogram."""
    if mapping in ("riu2", "u2"):
        return np.arange(points + 2 if mapping == "riu2" else points * (points - 1) + 3)
    if points > MAX_LISTED_POINTS:
        raise ValueError(f"a histogram of {points}-point codes is too large; use the mapping 'riu2' or 'u2'")
    return np.unique(MAPPINGS[mapping](np.arange(2**points, dtype=np.uint32), points))
