"""The interface that every method has: embeddings in, probabilities out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torch import Tensor

from ratta._core.arrays import Columns
from ratta._encoders.views.kinds import Views


@dataclass(frozen=True)
class Support:
    """The evidence for one class."""

    label: int
    descriptions: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    """Images of the database, the weightiest first."""
    scores: tuple[float, ...] = ()
    """One for each of `rows`."""
    trust: float | None = None
    """From 0 to 1, if the method judges whether those images are of the class."""


@dataclass(frozen=True)
class Query:
    views: Tensor
    """[views, dim] unit vectors, the plain image first."""
    id: str | None = None
    """The hash of the image's file, by which it is kept out of its own retrieval."""
    columns: Columns = field(default_factory=dict, repr=False)
    """Features for the product's model, when that is on the bench with examples."""


@dataclass(frozen=True)
class Answer:
    probabilities: Tensor
    """[classes]."""
    initial: Tensor | None = None
    """[classes] before adaptation, if there was any."""
    support: tuple[Support, ...] = ()
    notes: tuple[str, ...] = ()


class Method(ABC):
    """Built once from a `Task`, then asked about many images."""

    views: Views = Views()
    """The views that each `Query` must hold."""
    transductive: bool = False
    """Whether an answer depends on the other images of the run."""
    costly = False
    """Whether answers cost so much that the bench keeps them, to resume from."""

    @abstractmethod
    def answer(self, query: Query) -> Answer: ...

    def answer_all(self, queries: Iterable[Query]) -> Iterator[Answer]:
        """Give one answer a query, in order. A transductive method overrides this."""
        return map(self.answer, queries)
