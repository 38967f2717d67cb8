"""The retrieval paper's method: GMRF regions, compared by its equation 5 and refined by 6 and 7."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import ndimage

from .._core.compute import summing_kernel
from .._core.types import Box
from ..features.windows import describe
from ..segmentation.growing import grow
from .feedback import Query, Search, Step
from .table import Table

WINDOW, STEP = 32, 16  # the paper's texels
WEIGHT_FLOOR, VARIANCE_FLOOR = 0.01, 0.05  # least deviations: absolute for weights, relative for variances


@dataclass(frozen=True)
class RegionMethod:
    """Stores a row for each region: top, left, height, width, seven means and seven variances."""

    threshold: float = 0.2
    seed_rule: str = "prose"
    model: str = "sar"
    leftovers: bool = True
    diffusion: str = "seed"

    color = ignores_gain = False
    area: ClassVar[np.dtype] = np.dtype([("box", "<i4", 4), ("vector", "<f8", 14)])

    def __post_init__(self) -> None:
        self.extract(np.zeros((WINDOW, WINDOW)))  # refuses bad options before an index stores them

    def _texels(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The grid of texels, and their mean."""
        texels = describe(image, "gmrf", WINDOW, STEP, model=self.model)
        valid = texels[~np.isnan(texels[..., 0])]
        if not len(valid):
            raise ValueError(f"no {WINDOW}×{WINDOW} window has enough valid pixels")
        return texels, valid.mean(axis=0)

    def extract(self, image: np.ndarray) -> bytes:
        texels, mean = self._texels(image)
        regions = grow(texels, self.threshold, self.seed_rule, self.leftovers, self.diffusion)
        whole = [0, 0, *image.shape[:2], *mean, *np.zeros(7)]  # so that every image can be found
        rows = np.hstack([_bounds(regions.labels), regions.means, regions.variances])
        return np.vstack([whole, rows]).astype("<f8").tobytes()

    def areas(self, data: bytes, shape: tuple[int, int], transform: bytes | None) -> np.ndarray:
        """Each vector is seven means, then the inverses of the floored variances."""
        boxes, means, variances = np.split(np.frombuffer(data, "<f8").reshape(-1, 18), [4, 11], axis=1)
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        if not (
            np.array_equal(corners, corners.round().clip(0, max(shape)))
            and np.isfinite(means).all()
            and variances.min() >= 0
        ):
            raise ValueError("the stored regions are damaged")
        floor = np.full(means.shape, WEIGHT_FLOOR)
        for k in (2, 5) if self.model == "sar" else (6,):
            floor[:, k] = np.maximum(VARIANCE_FLOOR * means[:, k], 1e-30)
        areas = np.empty(len(boxes), self.area)
        areas["box"], areas["vector"] = boxes, np.hstack([means, 1 / np.maximum(variances, floor**2)])
        return areas

    def query(self, image: np.ndarray, transform: bytes | None) -> Query:
        return Query(self._texels(image)[1][None], np.zeros((1, 2)))  # regions of any size may match

    def squared_distances(self, rows: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
        _equation_5(rows, queries[0], out[0])

    def outline(
        self, boxes: np.ndarray, rows: np.ndarray, best: int, query: np.ndarray, shape: np.ndarray
    ) -> Box:
        return tuple(boxes[best].tolist())

    def vector(self, row: np.ndarray) -> np.ndarray:
        return row[:7]

    def refine(self, table: Table, search: Search, step: Step) -> np.ndarray:
        return step.move(search.query.vectors[0])


@summing_kernel
def _equation_5(rows: np.ndarray, query: np.ndarray, out: np.ndarray) -> None:
    """Σ (query - mean)² / variance, for rows of seven means and seven inverse variances."""
    for i in range(len(rows)):
        total = 0.0
        for k in range(7):
            total += (query[k] - rows[i, k]) ** 2 * rows[i, 7 + k]
        out[i] = total


def _bounds(labels: np.ndarray) -> np.ndarray:
    """The box in pixels round each region of texels."""
    sides = list(itertools.chain.from_iterable(ndimage.find_objects(labels + 1)))
    first = np.array([side.start for side in sides], int).reshape(-1, 2)
    after = np.array([side.stop for side in sides], int).reshape(-1, 2)
    return np.hstack([first * STEP, (after - first - 1) * STEP + WINDOW])
