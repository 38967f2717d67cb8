"""What the index asks of a way to describe and compare images."""

from typing import TYPE_CHECKING, ClassVar, Protocol, runtime_checkable

import numpy as np

from .._core.types import Box, Pair
from .feedback import Query, Search, Step

if TYPE_CHECKING:
    from .table import Table


class Method(Protocol):
    """A frozen dataclass, whose fields are the index's options."""

    __dataclass_fields__: ClassVar[dict]
    area: ClassVar[np.dtype]  # a record of a ``box`` and a ``vector``

    @property
    def color(self) -> bool:
        """Whether images are read in colour."""

    @property
    def ignores_gain(self) -> bool:
        """Whether images on different grey scales can be compared."""

    def extract(self, image: np.ndarray) -> bytes:
        """What is stored of an image."""

    def areas(self, data: bytes, shape: Pair, transform: bytes | None) -> np.ndarray:
        """The searchable areas of a stored image."""

    def query(self, image: np.ndarray, transform: bytes | None) -> Query:
        """What to search for."""

    def squared_distances(self, rows: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
        """From each query to each of the areas' vectors, into ``out`` of shape (queries, rows)."""

    def outline(
        self, boxes: np.ndarray, rows: np.ndarray, best: int, query: np.ndarray, shape: np.ndarray
    ) -> Box:
        """The matching area of an image, given its areas and the nearest of them."""

    def vector(self, row: np.ndarray) -> np.ndarray:
        """An area's vector, on the scale of a query."""

    def refine(self, table: "Table", search: Search, step: Step) -> np.ndarray:
        """The query's vector after a round of feedback."""


@runtime_checkable
class LearningMethod(Method, Protocol):
    """A method whose vectors depend on a transform that is learnt from the collection."""

    def sample(self, data: bytes, shape: Pair, count: int, seed: int) -> np.ndarray:
        """What one image gives to learn from."""

    def fit(self, samples: np.ndarray) -> bytes:
        """The transform."""
