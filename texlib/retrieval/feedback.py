"""What a search remembers between rounds of feedback, and the paper's rule for moving a query."""

from typing import NamedTuple

import numpy as np

Marks = dict[str, np.ndarray]  # the vector of each marked image's matching area, by path


class Search(NamedTuple):
    query: np.ndarray
    relevant: Marks
    irrelevant: Marks


def moved(query: np.ndarray, relevant: Marks, irrelevant: Marks, chi: float, delta: float) -> np.ndarray:
    """(Q + χ Σ relevant - δ Σ irrelevant) / (1 + χ N - δ M). The division keeps the query on scale."""
    total = 1 + chi * len(relevant) - delta * len(irrelevant)
    if not (chi >= 0 and delta >= 0 and 0 < total < np.inf):
        raise ValueError(
            f"chi={chi} and delta={delta} must not be negative, and must keep"
            f" 1 + chi × {len(relevant)} relevant - delta × {len(irrelevant)} irrelevant positive"
        )
    return (query + chi * sum(relevant.values()) - delta * sum(irrelevant.values())) / total
