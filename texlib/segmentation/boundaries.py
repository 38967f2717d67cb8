"""Move boundaries to the pixel, by the likelihood of each pixel's own codes under each class (naive Bayes).

score of class k = Σ over planes of weight × log P(code | k)
"""

import numpy as np

from .._core.compute import kernel
from .._core.smoothing import smoothed
from .._core.tiles import Tile, stitched, tiles
from .._core.types import Window
from ..embedding import patterns
from ..embedding.features import Codes, Features
from ..learning.potts import Potts
from .constants import EVIDENCE_WEIGHTS, POOLED_SHARE

_TILE, _HALO = 96, 16  # pixels: only the classes that meet in a tile compete there


def likelihood_tables(features: Features, sums: np.ndarray) -> np.ndarray:
    """Shape (classes, planes, 256): the evidence of each code, from each class's sums; 0 if it is missing."""
    histograms = features.columns.histograms
    tables = np.zeros((len(sums), len(histograms), patterns.MISSING + 1), np.float32)
    for plane, (name, part) in enumerate(histograms.items()):
        shares = (sums[:, part] + 1) / (sums[:, part] + 1).sum(axis=1, keepdims=True)
        shares = (1 - POOLED_SHARE) * shares + POOLED_SHARE * shares.mean(axis=0)
        tables[:, plane, : shares.shape[1]] = EVIDENCE_WEIGHTS.get(name, 0) * np.log(shares)
    return tables


def code_evidence(features: Features, sums: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Shape (classes, rows, columns): the evidence of all the codes in each cell."""
    edges = features.columns.edges
    by_bin = np.hstack([tables[:, plane, :size] for plane, size in enumerate(np.diff(edges))])
    return np.tensordot(by_bin, sums[..., : edges[-1]], (1, 2))


def sharpened(
    codes: Codes,
    labels: np.ndarray,
    tables: np.ndarray,
    prior: Potts,
    own: Window,
    pinned: np.ndarray | None = None,
) -> np.ndarray:
    """``labels[own]``, with each pixel near a boundary moved to the side where its codes are likelier."""

    def relabel(tile: Tile) -> np.ndarray:
        near = labels[tile.with_halo]
        present = np.flatnonzero(np.bincount(near.ravel() + 1)[1:])
        if len(present) < 2:
            return labels[tile.own]
        places = np.full(present[-1] + 2, -1, np.int32)
        places[present] = range(len(present))
        corner = (side.start for side in tile.with_halo)
        scores = _look_up(codes.full, codes.half, tables[present], *corner, *near.shape)
        pins = None if pinned is None else places[pinned[tile.with_halo]]
        moved = prior.labels(smoothed(prior.clipped(scores), (1,)), places[near], pins)
        return np.append(present, -1)[moved[tile.inner]]

    def overlaps(tile: Tile) -> bool:
        return all(a.stop > b.start and a.start < b.stop for a, b in zip(tile.own, own, strict=True))

    work = [*filter(overlaps, tiles(labels.shape, (_TILE, _TILE), _HALO))]
    return stitched(relabel, work, np.empty_like(labels))[own]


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
