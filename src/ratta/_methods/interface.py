"""The interface that every method has: embeddings in, probabilities out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from torch import Tensor

from ratta._encoders.views.kinds import Views
from ratta._methods.support import Support


@dataclass(frozen=True)
class Query:
    views: Tensor
    """[views, dim] unit vectors, the plain image first."""
    id: str | None = None
    """The hash of the image's file, by which it is kept out of its own retrieval."""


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

    @abstractmethod
    def answer(self, query: Query) -> Answer: ...

    def answer_all(self, queries: Iterable[Query]) -> Iterator[Answer]:
        """One answer a query, in order. A transductive method overrides this."""
        return map(self.answer, queries)
