"""Find regions on the grid of cells: start with too many, and merge the most alike.

Labels count from 0, and are -1 in unused cells. ``pinned`` holds the labels that marks fix, else -1.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.cluster import hierarchy

from ..embedding.whitening import scatter
from .boundaries import mean_field
from .features import blur

REACH = 3  # cells between the two sides of a boundary when its step is measured
SAMPLE = 1024  # cells that are clustered
DISTINCT = 300  # the least of the `differences` that keeps two regions apart


class Recipe(NamedTuple):
    """The settings of `segment`. Only the ablation changes them."""

    radii: tuple[int, ...] = (1, 2)
    brightness: bool = True  # and contrast, beside the patterns
    spare: int = 16  # clusters to start with, beyond the number wanted
    sharpness: float = 2  # how much a gradual boundary counts against a split
    winding: float = 2  # and how much a long one does
    rounds: int = 2  # of moving cells between regions
    sharpen: bool = True


class Fit(NamedTuple):
    """A linear discriminant learnt from the current regions."""

    sizes: np.ndarray  # (regions,) in cells
    distances: np.ndarray  # (regions, regions), squared, in units of the variation within regions
    scores: np.ndarray  # (regions, rows, columns) log-likelihoods
    noise: np.ndarray  # (regions, rows, columns): the smoothed scores less their region's mean


def members(labels: np.ndarray) -> np.ndarray:
    return (labels == np.arange(labels.max() + 1)[:, None, None]).astype(np.float32)


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Close the gaps between labels, keeping their order."""
    return np.append(np.cumsum(np.bincount(labels[labels >= 0]) > 0) - 1, -1)[labels]


def clusters(vectors: np.ndarray, used: np.ndarray, count: int) -> np.ndarray:
    """Ward's clustering of a sample of the smoothed cells; each cell then joins the nearest mean."""
    points = (blur(vectors[:8], 1.5)[:, used] / blur(used.astype(np.float32), 1.5)[used]).T
    sample = points[np.random.default_rng(0).permutation(len(points))[:SAMPLE]]
    groups = hierarchy.fcluster(hierarchy.ward(sample), count, "maxclust")
    means = np.array([sample[groups == group].mean(axis=0) for group in np.unique(groups)])
    labels = np.full(used.shape, -1)
    labels[used] = (points @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
    return renumbered(labels)


def fit(vectors: np.ndarray, labels: np.ndarray) -> Fit:
    inside = members(labels).reshape(-1, labels.size)
    flat, sizes = vectors.reshape(len(vectors), -1), inside.sum(axis=1)
    means = inside @ flat.T / sizes[:, None]
    # Smoothing weighs slow drift above grain; 3.5 restores the deviation of independent cells.
    residuals = 3.5 * blur((flat - means.T @ inside).reshape(vectors.shape), 1)
    within = scatter(residuals.reshape(len(flat), -1).T) / sizes.sum() + 1e-3 * np.eye(len(flat))
    weights = linalg.cho_solve(linalg.cho_factor(within), means.T).T.astype(np.float32)
    products = weights @ means.T
    own = products.diagonal()[:, None]
    scores = (weights @ flat - own / 2).reshape(-1, *labels.shape)
    distances = np.maximum(own + own.T - 2 * products, 1e-6)
    return Fit(sizes, distances, scores, np.tensordot(weights, residuals, 1))


def reassign(
    vectors: np.ndarray, labels: np.ndarray, pinned: np.ndarray, fewest: int, rounds: int
) -> np.ndarray:
    """Move cells to the region that suits them and their neighbours, unless too few regions would be left."""
    for _ in range(rounds):
        scores = fit(vectors, labels).scores
        scores = np.maximum(scores - scores.max(axis=0), -8) * (labels >= 0)  # an odd cell has limited say
        moved = mean_field(blur(scores, 0.8), members(labels), [1.5] * 4, 6, labels >= 0, pinned)
        moved = renumbered(moved)
        if moved.max() + 1 < fewest:
            break
        labels = moved
    return labels


def pair_sums(
    first: np.ndarray, second: np.ndarray, count: int, values: np.ndarray | None = None
) -> np.ndarray:
    sums = np.bincount(first * count + second, values, count**2).reshape(count, count)
    return sums + sums.T


def crossings(labels: np.ndarray, scores: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For each two regions, how many pairs of cells ``reach`` apart span them, and the sum of the steps."""
    count = len(scores)
    pairs, steps = np.zeros((2, count, count))
    for grid, planes in (labels, scores), (labels.T, scores.transpose(0, 2, 1)):
        near, far = grid[:-reach], grid[reach:]
        y, x = np.nonzero((near != far) & (near >= 0) & (far >= 0))
        a, b = near[y, x], far[y, x]
        step = planes[a, y, x] - planes[b, y, x] - planes[a, y + reach, x] + planes[b, y + reach, x]
        pairs += pair_sums(a, b, count)
        steps += pair_sums(a, b, count, step)
    return pairs, steps


def differences(vectors: np.ndarray, labels: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The evidence that each two regions are different textures."""
    sizes, distances, scores, noise = fit(vectors, labels)
    # Each pair is judged by its own variation, along the line that joins its means.
    variances = np.array([((part := noise[:, labels == k]) - part[k]).var(axis=1) for k in range(len(sizes))])
    variances = variances / distances + 0.05
    separation = distances / np.sqrt(variances * variances.T)
    # Shading changes a texture gradually, while a true boundary makes the whole step at once.
    pairs, steps = crossings(labels, scores, REACH)
    sudden = np.maximum((steps / distances + 8) / (pairs + 10), 0.05)  # 0.8 for regions that do not meet
    # Stripes of one coarse texture share a boundary that is long for their area.
    area = 1 / (1 / sizes + 1 / sizes[:, None])
    winding = 1 + recipe.winding * crossings(labels, scores, 1)[0] / area**0.75
    # Size counts only up to a point, or any drift would split a large image.
    return separation * area / (1 + area / 2000) * sudden**recipe.sharpness / winding


def merge(
    vectors: np.ndarray, labels: np.ndarray, pinned: np.ndarray, count: int | None, recipe: Recipe
) -> np.ndarray:
    """Merge down to ``count`` regions or, without one, until every pair is `DISTINCT`."""
    fewest, marked = count or 1, pinned.max() + 1
    enough = np.clip(0.28 * np.sum(labels >= 0), 80, DISTINCT)  # a small image holds less evidence
    if count:  # the test for a sudden step helps to decide when to stop, but not what to merge
        recipe = recipe._replace(sharpness=0)
    while labels.max() >= fewest:
        costs = differences(vectors, labels, recipe)
        costs[np.tril_indices(len(costs))] = costs[:marked, :marked] = np.inf
        if count is None and costs.min() > enough:
            break
        kept, gone = np.unravel_index(costs.argmin(), costs.shape)
        labels = renumbered(np.where(labels == gone, kept, labels))
        if 0 < labels.max() < 9:  # before that, it costs time and gains little
            labels = reassign(vectors, labels, pinned, fewest, min(recipe.rounds, 1))
    return labels


def find_regions(
    recipe: Recipe, vectors: np.ndarray, used: np.ndarray, pinned: np.ndarray, count: int | None
) -> np.ndarray:
    """A label for each used cell. With marks, ``count`` is their number and their labels are kept."""
    fewest, marked = count or 1, pinned >= 0
    start = min((count or 4) + recipe.spare, used.sum() // 16)  # a few cells cannot show their variation
    labels = clusters(vectors, used, max(start, fewest))
    if marked.any():  # a cluster goes to the mark it holds most of; the others follow the marks' labels
        votes = np.zeros((labels.max() + 1, fewest))
        np.add.at(votes, (labels[marked], pinned[marked]), 1)
        votes /= votes.sum(axis=0)
        owners = np.where(votes.max(axis=1) > 0.1, votes.argmax(axis=1), fewest + np.arange(len(votes)))
        labels = renumbered(np.where(marked, pinned, np.append(owners, -1)[labels]))
    labels = reassign(vectors, labels, pinned, fewest, recipe.rounds)
    labels = merge(vectors, labels, pinned, count, recipe)
    return reassign(vectors, labels, pinned, fewest, recipe.rounds)
