"""The retrieval paper's region growing. Its equations 2 and 3 are lost, so these are reconstructions."""

from typing import NamedTuple

import numpy as np

from .._core.arguments import choice
from .._core.compute import inline, kernel
from .._core.images import as_stack
from .._core.types import Image
from ..features.windows import describe

SEED_RULES = ("prose", "interior", "nearest", "literal")
DIFFUSIONS = ("seed", "neighbour")


class Regions(NamedTuple):
    """The result of `grow_regions`."""

    labels: np.ndarray  # (rows, columns) of texels; -1 where no region grew
    means: np.ndarray  # (regions, 7)
    variances: np.ndarray  # (regions, 7)
    seeds: np.ndarray  # (rows, columns); True where a region could start

    def __repr__(self) -> str:
        rows, columns = self.labels.shape
        return f"<{len(self.means)} regions cover {np.mean(self.labels >= 0):.0%} of {rows}×{columns} texels>"


def grow_regions(
    image: Image,
    threshold: float = 0.2,
    seed_rule: str = "prose",
    window: int = 32,
    step: int = 16,
    diffusion: str = "seed",
) -> Regions:
    """Grow regions of like GMRF texels from seeds, the most uniform seed first.

    Two texels differ by the mean over their coefficients of ``|a - b| / ((|a| + |b|) / 2)``. A region
    spreads to adjacent texels that are within ``threshold`` of its seed.

    Parameters
    ----------
    image : array of shape (height, width), colour image or path
    threshold : float, between 0 and 2
    seed_rule : {"prose", "interior", "nearest", "literal"}
        ``prose``: all its neighbours, which are fewer than eight at a border, are within ``threshold``.
        ``interior``: the same, and it has all eight. ``nearest``: its nearest neighbour is within
        ``threshold``. ``literal`` is equation 4 as printed: no neighbour is more than ``1 + threshold``
        times as far as the nearest. That finds almost no seeds.
    window, step : int, in pixels
        The texel grid, as in `describe`.
    diffusion : {"seed", "neighbour"}
        With ``neighbour``, a texel is compared with the adjacent member of the region instead of the seed.

    Returns
    -------
    Regions
        ``labels`` on the texel grid (-1 for none), each region's ``means`` and ``variances``, and ``seeds``.

    Examples
    --------
    >>> from texlib.datasets import gmrf
    >>> grow_regions(gmrf(128, {(0, 1): 0.24, (1, 0): 0.24})).labels.shape
    (7, 7)
    """
    grey = as_stack(image, one=True).floats(0)
    return grow(describe(grey, "gmrf", window, step), threshold, seed_rule, diffusion=diffusion)


def grow(
    texels: np.ndarray,
    threshold: float = 0.2,
    seed_rule: str = "prose",
    leftovers: bool = False,
    diffusion: str = "seed",
) -> Regions:
    """`grow_regions` on texels. With ``leftovers``, texels that no region reached then act as seeds too."""
    seed_rule, diffusion = (
        choice("seed_rule", seed_rule, SEED_RULES),
        choice("diffusion", diffusion, DIFFUSIONS),
    )
    if not threshold >= 0:
        raise ValueError(f"threshold must not be negative; got {threshold!r}")
    nearest, farthest, neighbours = _neighbour_distances(texels)
    if seed_rule == "literal":
        seeds = farthest <= nearest * (1 + threshold)
    else:
        seeds = (nearest if seed_rule == "nearest" else farthest) <= threshold
    seeds &= neighbours >= (8 if seed_rule == "interior" else 1)
    order = np.lexsort((farthest.ravel(), ~seeds.ravel()))[: None if leftovers else seeds.sum()]
    labels, means, variances = _diffuse(texels, order, float(threshold), diffusion == "seed")
    return Regions(labels, means, variances, seeds)


@inline
def _distance(texels: np.ndarray, row: int, column: int, other_row: int, other_column: int) -> float:
    """Equation 2: the mean over coefficients of |a - b| / ((|a| + |b|) / 2), with 0/0 = 0."""
    total = 0.0
    for k in range(texels.shape[2]):
        a, b = texels[row, column, k], texels[other_row, other_column, k]
        total += 0.0 if a == b else 2 * abs(a - b) / (abs(a) + abs(b))
    return total / texels.shape[2]


@kernel
def _neighbour_distances(texels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """To each texel's nearest and farthest neighbour, and how many it has. Missing texels are none."""
    rows, columns, _ = texels.shape
    nearest, farthest = np.full((rows, columns), np.inf), np.zeros((rows, columns))
    neighbours = np.zeros((rows, columns), np.int8)
    for row, column in np.ndindex(rows, columns):
        for r in range(max(row - 1, 0), min(row + 2, rows)):
            for c in range(max(column - 1, 0), min(column + 2, columns)):
                distance = np.nan if r == row and c == column else _distance(texels, row, column, r, c)
                if not np.isnan(distance):
                    nearest[row, column] = min(nearest[row, column], distance)
                    farthest[row, column] = max(farthest[row, column], distance)
                    neighbours[row, column] += 1
    return nearest, farthest, neighbours


@kernel
def _diffuse(
    texels: np.ndarray, seeds: np.ndarray, threshold: float, from_seed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A breadth-first search from each free seed in turn. Returns labels, means and variances."""
    rows, columns, size = texels.shape
    labels, members = np.full((rows, columns), -1, np.int32), np.empty((rows * columns, 2), np.int64)
    means, variances, region = np.zeros((len(seeds), size)), np.zeros((len(seeds), size)), 0
    for seed in seeds:
        seed_row, seed_column = divmod(seed, columns)
        if labels[seed_row, seed_column] >= 0 or np.isnan(texels[seed_row, seed_column, 0]):
            continue
        labels[seed_row, seed_column], members[0, 0], members[0, 1] = region, seed_row, seed_column
        done, count = 0, 1
        while done < count:
            row, column, done = members[done, 0], members[done, 1], done + 1
            like_row, like_column = (seed_row, seed_column) if from_seed else (row, column)
            for r in range(max(row - 1, 0), min(row + 2, rows)):
                for c in range(max(column - 1, 0), min(column + 2, columns)):
                    if labels[r, c] < 0 and _distance(texels, like_row, like_column, r, c) <= threshold:
                        labels[r, c], members[count, 0], members[count, 1] = region, r, c
                        count += 1
            for k in range(size):  # Welford's update
                deviation = texels[row, column, k] - means[region, k]
                means[region, k] += deviation / done
                variances[region, k] += (
                    deviation * (texels[row, column, k] - means[region, k]) - variances[region, k]
                ) / done
        region += 1
    return labels, means[:region], variances[:region]
