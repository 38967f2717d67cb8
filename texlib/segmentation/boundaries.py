"""Turn scores into regions with short boundaries, first on cells and then to the pixel."""

import itertools
from collections.abc import Sequence

import numpy as np

from .._core.compute import allocating_kernel, kernel, threaded
from .._core.smoothing import smoothed
from .._core.tiles import Tile, tiles
from .._core.types import Window
from ..embedding import patterns
from ..embedding.measurements import Codes, Layout

TILE, HALO = 96, 16  # pixels: only the classes that meet in a tile compete there
_PINNED = 1e4  # a score that nothing outweighs

# Of the step on pixels. They were chosen on generated mosaics.
_INDEPENDENCE = 0.25  # a pixel's codes and its neighbours' repeat each other, so they are discounted
_LOUDEST = 3.0  # the most that one pixel may say against a class
_PULL = 6.0  # how much it counts that all of a pixel's neighbours are of a class
_NEIGHBOURHOODS = ((1, 2, 4, 4), (1, 2, 4, 4), (1, 2, 4), (1, 2, 4), (1, 2), (1, 2))  # round by round
_SHARED = 0.05  # of each class's histogram is that of all classes, so that no code rules a class out
# For the patterns, shades, mixtures and hues. Wide circles straddle a boundary, so they say less.
_PLANE_WEIGHTS = (2, 2, 2, 1, 0.5, 0.5, 0, 0, 0, 0, 3, 0.5, 0.5, 0.5, 3)


def mean_field(
    scores: np.ndarray,
    labels: np.ndarray,
    neighbourhoods: Sequence[Sequence[int]],
    pull: float,
    pinned: np.ndarray | None = None,
) -> np.ndarray:
    """Labels under a Potts prior: each place weighs its own scores against its neighbours' classes.

    ``scores`` is (classes, height, width), and ``labels`` is where to start. Negative labels stay.
    """
    valid = labels >= 0
    shares = (labels == np.arange(len(scores))[:, None, None]).astype(np.float32)
    if pinned is not None:
        rows, columns = np.nonzero(pinned >= 0)
        scores[pinned[rows, columns], rows, columns] = _PINNED
    for passes in neighbourhoods:
        shares = smoothed(shares, passes)
        _update(
            shares.reshape(len(shares), -1), scores.reshape(len(shares), -1), np.float32(pull), valid.ravel()
        )
    return np.where(valid, best_of(shares), np.int32(-1))


def best_of(planes: np.ndarray) -> np.ndarray:
    """argmax over the first axis, as int32. NumPy's own is slow along that axis."""
    best, top = np.zeros(planes.shape[1:], np.int32), planes[0]
    for k in range(1, len(planes)):
        best, top = np.where(planes[k] > top, np.int32(k), best), np.maximum(top, planes[k])
    return best


@allocating_kernel
def _update(shares: np.ndarray, scores: np.ndarray, pull: np.float32, valid: np.ndarray) -> None:
    """shares = softmax(scores + pull × shares), with exp x taken as (1 + x / 16)¹⁶, which vectorises."""
    top, total = np.full(len(valid), -np.inf, np.float32), np.zeros(len(valid), np.float32)
    for k in range(len(shares)):
        for i in range(len(valid)):
            shares[k, i] = scores[k, i] + pull * shares[k, i]
            top[i] = max(top[i], shares[k, i])
    for k in range(len(shares)):
        for i in range(len(valid)):
            value = max(np.float32(1) + (shares[k, i] - top[i]) * np.float32(1 / 16), np.float32(0.125))
            for _ in range(4):
                value *= value
            shares[k, i] = value
            total[i] += value
    for k in range(len(shares)):
        for i in range(len(valid)):
            shares[k, i] = shares[k, i] / total[i] if valid[i] else np.float32(0)


def likelihood_tables(layout: Layout, sums: np.ndarray) -> np.ndarray:
    """Shape (classes, planes, 256): the evidence of each code, from each class's sums; 0 if it is missing."""
    tables = np.zeros((len(sums), len(layout.edges) - 1, patterns.MISSING + 1), np.float32)
    for plane, (first, last) in enumerate(itertools.pairwise(layout.edges)):
        counts = sums[:, first:last]
        shares = (counts + 1) / (counts + 1).sum(axis=1, keepdims=True)
        shares = (1 - _SHARED) * shares + _SHARED * shares.mean(axis=0)
        tables[:, plane, : last - first] = _INDEPENDENCE * np.log(shares) * _PLANE_WEIGHTS[plane]
    return tables


def code_evidence(layout: Layout, sums: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Shape (classes, rows, columns): the evidence of all the codes in each cell."""
    by_bin = np.hstack([tables[:, plane, :size] for plane, size in enumerate(np.diff(layout.edges))])
    return np.tensordot(by_bin, sums[..., : layout.edges[-1]], (1, 2))


def sharpened(
    codes: Codes, labels: np.ndarray, tables: np.ndarray, own: Window, pinned: np.ndarray | None = None
) -> np.ndarray:
    """``labels[own]``, with each pixel near a boundary moved to the side where its codes are likelier."""
    result = labels.copy()

    def relabel(tile: Tile) -> None:
        if any(
            side.stop <= wanted.start or side.start >= wanted.stop
            for side, wanted in zip(tile.own, own, strict=True)
        ):
            return
        near = labels[tile.with_halo]
        present = np.flatnonzero(np.bincount(near.ravel() + 1)[1:])
        if len(present) < 2:
            return
        places = np.full(present[-1] + 2, -1, np.int32)
        places[present] = range(len(present))
        scores = _look_up(
            codes.full, codes.half, tables[present], *(side.start for side in tile.with_halo), *near.shape
        )
        scores = smoothed(np.maximum(scores - scores.max(axis=0), np.float32(-_LOUDEST)), (1,))
        pins = None if pinned is None else places[pinned[tile.with_halo]]
        moved = mean_field(scores, places[near], _NEIGHBOURHOODS, _PULL, pins)
        result[tile.own] = np.append(present, -1)[moved[tile.inner]]

    threaded(relabel, tiles(labels.shape, (TILE, TILE), HALO))
    return result[own]


@kernel
def _look_up(
    full: np.ndarray, half: np.ndarray, tables: np.ndarray, top: int, left: int, height: int, width: int
) -> np.ndarray:
    """scores[class] = Σ tables[class, plane, code], over the planes at full and at half resolution."""
    scores = np.zeros((len(tables), height, width), np.float32)
    for plane in range(tables.shape[1]):
        if not tables[0, plane].any():
            continue
        is_half = np.uint64(plane >= len(full))
        for row in range(height):
            line = half[plane - len(full), (top + row) // 2] if is_half else full[plane, top + row]
            for k in range(len(tables)):
                table, out = tables[k, plane], scores[k, row]
                for column in range(np.uint64(width)):
                    out[column] += table[line[(np.uint64(left) + column) >> is_half]]
    return scores
