"""A fitted forest of scikit-learn's as plain arrays, which are fast and which any later version can open."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._core.compute import kernel

_ABREAST = 16  # samples that descend a tree together, so that the processor need not wait on any one


class Forest(NamedTuple):
    """The nodes of all the trees, end to end. A sample goes to the first child if feature ≤ threshold."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # (nodes, 2). A leaf is its own child
    shares: np.ndarray  # (nodes, classes)

    def some(self, trees: slice) -> "Forest":
        return self._replace(roots=self.roots[trees].copy())

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """The mean of the leaves' shares: (samples, classes) from float32 of shape (samples, features)."""
        out = np.zeros((len(rows), self.shares.shape[1]), np.float32)
        _descend(np.ascontiguousarray(rows), *self, out)
        return out / np.float32(len(self.roots))


def as_forest(fitted: Iterable[Any]) -> Forest:
    """From scikit-learn's trees, which all have the same classes."""
    roots, parts = [0], []
    for each in fitted:
        tree = each.tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        children = roots[-1] + np.where(children < 0, np.arange(len(children))[:, None], children)
        shares = tree.value[:, 0].astype(np.float32)
        # Rounded down, a threshold divides float32 features just as it did.
        rounded = tree.threshold.astype(np.float32)
        rounded = np.where(rounded > tree.threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        parts.append(
            (np.maximum(tree.feature, 0).astype(np.uint32), rounded, children.astype(np.uint32), shares)
        )
        roots.append(roots[-1] + len(children))
    return Forest(np.array(roots[:-1], np.uint32), *map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _descend(
    rows: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    shares: np.ndarray,
    out: np.ndarray,
) -> None:
    nodes = np.empty(_ABREAST, np.uint32)
    for first in range(0, len(rows), _ABREAST):
        some, totals = rows[first : first + _ABREAST], out[first : first + _ABREAST]
        for root in roots:
            nodes[:], moved = root, np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for i in range(len(some)):
                    node = nodes[i]
                    nodes[i] = children[node, np.uint32(some[i, features[node]] > thresholds[node])]
                    moved |= nodes[i] ^ node
            for i in range(len(some)):
                for k in range(out.shape[1]):
                    totals[i, k] += shares[nodes[i], k]
