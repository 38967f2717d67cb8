"""What a search remembers between rounds of feedback, and the paper's rule for moving a query."""

from typing import NamedTuple

import numpy as np

from .._core.types import Box

Marks = dict[str, np.ndarray]  # the vector of each marked image's matching area, by path


class Query(NamedTuple):
    """What to look for, at one size or at several. The first is its own."""

    vectors: np.ndarray  # (sizes, dimensions)
    shapes: np.ndarray  # (sizes, 2): the pixels that each would cover

    def moved_to(self, vector: np.ndarray) -> "Query":
        return Query(vector[None], self.shapes[:1])


class Search(NamedTuple):
    first: np.ndarray  # the query's vector before any feedback
    query: Query
    relevant: Marks
    irrelevant: Marks
    source: tuple[str, Box] | None = None  # where the query was cut from, if that image is in the index


class Step(NamedTuple):
    """One round of feedback."""

    relevant: Marks
    irrelevant: Marks
    chi: float | None
    delta: float | None

    def move(self, query: np.ndarray) -> np.ndarray:
        """Equation 6, (Q + χ Σ relevant - δ Σ irrelevant), divided by its total weight to stay on scale.

        With the default χ and no irrelevant marks, this is equation 7.
        """
        good, bad = list(self.relevant.values()), list(self.irrelevant.values())
        chi = 1 / max(len(good), 1) if self.chi is None else self.chi
        delta = 0.25 / max(len(bad), 1) if self.delta is None else self.delta
        total = 1 + chi * len(good) - delta * len(bad)
        if not (chi >= 0 and delta >= 0 and 0 < total < np.inf):
            raise ValueError(
                f"chi={chi} and delta={delta} must not be negative, and must keep"
                f" 1 + chi × {len(good)} relevant - delta × {len(bad)} irrelevant positive"
            )
        return (query + chi * sum(good) - delta * sum(bad)) / total
