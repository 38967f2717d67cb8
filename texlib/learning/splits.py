"""Folds that keep groups whole."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold


def grouped_splits(
    labels: np.ndarray, groups: np.ndarray, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The places to train on and to test, for each fold that has both."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a small class misses some folds
        splits = StratifiedGroupKFold(folds, shuffle=True, random_state=seed).split(labels, labels, groups)
        return [(train, test) for train, test in splits if len(train) and len(test)]
