"""A fitted forest of scikit-learn's as plain arrays, which any later version can open."""

from typing import Any, NamedTuple

import numpy as np

from .._core.compute import kernel


class Forest(NamedTuple):
    """The nodes of all the trees, end to end. A sample goes to the first child if feature ≤ threshold."""

    roots: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # (nodes, 2), and negative in a leaf
    shares: np.ndarray  # (nodes, classes)

    def probabilities(self, planes: np.ndarray) -> np.ndarray:
        """The mean of the leaves' shares: (classes, ...) from float32 features of shape (features, ...)."""
        rows = np.ascontiguousarray(planes.reshape(len(planes), -1).T)
        out = np.zeros((len(rows), self.shares.shape[1]), np.float32)
        _descend(rows, *self, out)
        return (out.T / np.float32(len(self.roots))).reshape(-1, *planes.shape[1:])


def as_forest(fitted: Any) -> Forest:
    trees = [each.tree_ for each in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    return Forest(
        roots,
        np.concatenate([tree.feature for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        np.vstack([np.where(own < 0, -1, own + root) for own, root in zip(children, roots, strict=True)]),
        np.vstack([tree.value[:, 0] for tree in trees], dtype=np.float32),
    )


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
    for i in range(len(rows)):
        for node in roots:
            while children[node, 0] >= 0:
                node = children[node, np.int64(rows[i, features[node]] > thresholds[node])]
            for k in range(out.shape[1]):
                out[i, k] += shares[node, k]
