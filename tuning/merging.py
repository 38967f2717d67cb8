"""Fit the weights by which `texlib.segment` merges regions, starting from the present ones, and print them.

    python tuning/merging.py FOLDER

FOLDER holds grey photographs of textures, in a subfolder for each family. The committed weights used the
Prague benchmark's training textures. It also needs the brodatz and outex-mosaics data sets, and five minutes.

At each step the rule chooses a pair to merge, or stops. The weights minimise the accuracy that a softmax over
those choices is expected to lose, in the situations that the rule itself gets into (Ross and others, 2011).
"""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from mosaics import Generator
from scipy.optimize import minimize

from texlib._core.compute import one_blas_thread, threaded
from texlib._core.pictures import load
from texlib.experiments.mosaics import score
from texlib.segmentation.cells import filled
from texlib.segmentation.constants import CELL
from texlib.segmentation.evidence import WEIGHTS, Grid, distinctness, measures
from texlib.segmentation.regions import find_regions
from texlib.segmentation.unsupervised import measure_cells

FITTED, CONFIRMED = 500, 150
SPARE = 12  # situations with more regions than this beyond the truth are easy
STOPPING = 0.2  # of what more merging could gain: a fault of stopping is counted at several steps running
WHOLE = 3  # how much worse it is to split an image of one texture
RIDGE = 1e-4


class Example(NamedTuple):
    kind: str
    grid: Grid
    truth: np.ndarray  # of the cells


class Situation(NamedTuple):
    """A row for each pair of regions, and a last one for stopping."""

    logarithms: np.ndarray  # of the measures, once for regions that touch and once for the others
    losses: np.ndarray


def examples(photographs: Path, half: int, count: int) -> list[Example]:
    def example(entry: tuple) -> Example | None:
        kind, (image, truth) = entry
        cells = measure_cells(load(image))
        return cells and Example(kind, cells.grid(), truth[CELL // 2 :: CELL, CELL // 2 :: CELL].astype(int))

    return list(filter(None, threaded(example, Generator(photographs, half).mosaics(count))))


def situation(measured: dict, odds: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> Situation:
    overlap = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(overlap, (labels, truth), 100 / truth.size)
    right = overlap.max(axis=1)
    losses = right + right[:, None] - (overlap + overlap[:, None]).max(axis=-1)
    pairs = np.triu((odds < max(odds.min(), 0) + 40) | (losses < 0.2), 1)  # the rest are never chosen
    logarithms = np.log([measured[name][pairs] for name in WEIGHTS]).T
    touch = measured["border"][pairs][:, None] > 1
    rows = np.pad(np.hstack([logarithms * touch, logarithms * ~touch]), [(0, 1), (0, 0)])
    gain = min(right.sum() - score(labels, truth)["accuracy"], 30)
    return Situation(rows, np.append(losses[pairs], STOPPING * gain * (1 if truth.any() else WHOLE)))


def trial(example: Example, weights: dict, is_given: bool, seen: list[Situation]) -> float:
    """The per cent of cells right. The situations on the way are added to ``seen``."""
    _, grid, truth = example

    def judge(grid: Grid, labels: np.ndarray) -> np.ndarray:
        odds = distinctness(measured := measures(grid, labels), weights)
        if labels.max() < truth.max() + SPARE:
            seen.append(situation(measured, np.where(np.eye(len(odds)), np.inf, odds), filled(labels), truth))
        return odds

    labels = find_regions(grid, np.full(truth.shape, -1), truth.max() + 1 if is_given else None, judge)
    return score(filled(labels), truth)["accuracy"]


def fit(situations: list[Situation], weights: dict) -> dict:
    rows, losses = (np.concatenate(parts) for parts in zip(*situations, strict=True))
    sizes = [len(each.losses) for each in situations]
    starts = np.cumsum([0, *sizes[:-1]])
    # The measures are far from independent, so the search is in coordinates where they are.
    axes = np.linalg.inv(np.linalg.cholesky(rows.T @ rows / len(rows) + 1e-6 * np.eye(rows.shape[1]))).T
    rows, is_weight = rows @ axes, np.tile([name != "prior" for name in WEIGHTS], 2)

    def expected_loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        odds, penalised = rows @ point, is_weight * (axes @ point)
        chances = np.exp(np.minimum.reduceat(odds, starts).repeat(sizes) - odds)
        chances /= np.add.reduceat(chances, starts).repeat(sizes)
        expected = np.add.reduceat(chances * losses, starts)
        slope = (chances * (expected.repeat(sizes) - losses)) @ rows / len(starts)
        return expected.mean() + RIDGE * penalised @ penalised, slope + 2 * RIDGE * penalised @ axes

    start = np.linalg.solve(axes, np.transpose(list(weights.values())).ravel())
    best = axes @ minimize(expected_loss, start, jac=True, method="L-BFGS-B").x
    return dict(zip(WEIGHTS, map(tuple, best.reshape(2, -1).T.round(1).tolist()), strict=True))


def report(title: str, mosaics: list[Example], weights: dict, seen: list[Situation]) -> None:
    right = {
        name: threaded(partial(trial, weights=weights, is_given=is_given, seen=seen), mosaics)
        for name, is_given in {"number found": False, "number given": True}.items()
    }
    table = pd.DataFrame(right, [each.kind for each in mosaics])
    is_one = table.index.isin(["whole", "blank"])
    means = table.groupby(level=0, sort=False).mean().T.assign(mosaics=table[~is_one].mean())
    print(f"{title}: {np.sum(table['number found'][is_one] == 100)} of {is_one.sum()} stay whole")
    print(means.round(1).to_string(), flush=True)


@one_blas_thread()
def main(photographs: Path) -> None:
    fitted, weights, seen = examples(photographs, 0, FITTED), WEIGHTS, list[Situation]()
    report("Before, on the mosaics for fitting", fitted, weights, seen)
    print(weights := fit(seen, weights), flush=True)
    report("After, held out", examples(photographs, 1, CONFIRMED), weights, [])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
