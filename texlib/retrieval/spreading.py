"""Learn a query from a few marks, by letting them spread to the unmarked areas that resemble them.

The constants were chosen on the development halves of Brodatz and KTH-TIPS.
"""

import numpy as np

from ..learning.whitening import unit

CANDIDATES = 500  # the nearest images, among which marks spread
_RIDGE = 0.3  # keeps a few marks from being fitted exactly
_COMMON = 0.15  # extra cost of directions that much of the collection shares
_NEIGHBOURS, _SHARPNESS = 13, 3  # each area is linked to this many, by this power of their cosine
_PASSED_ON, _STEPS = 0.9, 20  # the share of its relevance that an area has from its neighbours
_LEAK = 0.3  # a link to nowhere, so that little flows between areas that are neighbours for want of others
_GAIN = 6.0  # an area with one part in this many of the marks' relevance is taken as relevant
_SMALL = 100  # among fewer areas than this, the neighbours and the gain shrink, or all would seem relevant
_LEAST_VOTE, _MOST_VOTE = 0.1, 0.6  # the weight of an unmarked area, where a marked one has 1


def learn_query(
    vectors: np.ndarray, relevance: np.ndarray, weights: np.ndarray, common: np.ndarray
) -> np.ndarray:
    """Ridge regression: the unit q that best gives ``vectors @ q = relevance``, up to a factor."""
    dimensions = vectors.shape[1]
    cost = np.eye(dimensions) + _COMMON * dimensions * common.T @ common / (len(common) + dimensions)
    weighted = vectors.T * weights
    return unit(np.linalg.solve(weighted @ vectors + _RIDGE * cost, weighted @ relevance))


def spread(marked: np.ndarray, is_relevant: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The relevance and weight of the marked vectors and then the others (Zhou and others, 2004)."""
    vectors = np.vstack([marked, others], dtype=np.float32)
    cosines = np.maximum(vectors @ vectors.T, 0)
    np.fill_diagonal(cosines, 0)
    fullness = min(len(vectors) / _SMALL, 1)
    count = max(round(_NEIGHBOURS * fullness), 1)
    is_near = (cosines >= np.partition(cosines, -count, axis=1)[:, -count, None]).astype(np.float32)
    links = cosines**_SHARPNESS * np.square(is_near + is_near.T)  # mutual neighbours count most
    degrees = np.sqrt(links.sum(axis=1) + _LEAK)
    links /= np.outer(degrees, degrees)
    flow = seeds = np.pad(np.where(is_relevant, 1, -1), (0, len(others))).astype(np.float32)
    for _ in range(_STEPS):
        flow = _PASSED_ON * (links @ flow) + (1 - _PASSED_ON) * seeds
    guesses = np.clip(_GAIN * fullness * flow[len(marked) :] / max(flow[seeds > 0].mean(), 1e-3), 0, 1)
    votes = _LEAST_VOTE + (_MOST_VOTE - _LEAST_VOTE) * guesses
    return np.append(is_relevant, guesses), np.append(np.ones(len(marked)), votes)
