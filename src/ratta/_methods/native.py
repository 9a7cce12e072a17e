"""Tasks, queries, answers and methods as ratta has them inside: on arrays, and with no torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from ratta._core.arrays import Array
from ratta._encoders.encoder import Encoder
from ratta._encoders.views.kinds import Views
from ratta._index.pile import Pile
from ratta._inputs.classes.reader import Classes
from ratta._inputs.settings import Settings
from ratta._methods import MethodMaker, is_kind
from ratta._methods.examples import Examples
from ratta._methods.states import States
from ratta._methods.support import Support
from ratta._methods.texts import Notes, Texts
from ratta._methods.wording import Wording


@dataclass(frozen=True)
class Materials:
    """All that a method is built from."""

    classes: Classes
    templates: Sequence[str]
    encoder: Encoder
    pile: Pile
    examples: Examples


class NativeTask(Wording):
    def __init__(
        self,
        materials: Materials,
        settings: Settings,
        texts: Texts | None = None,
        states: States | None = None,
    ) -> None:
        self.classes = materials.classes
        self.encoder = materials.encoder
        self.pile = materials.pile
        self.examples = materials.examples
        self.states = states or States()
        self.notes = Notes()
        self.texts = texts or Texts(self.encoder)
        super().__init__(self.classes, materials.templates, settings, self.encoder.logit_scale, self.notes)
        if len(self.classes) == 1 and not self.is_one_against_rest:
            self.note("There is one class, so every image gets it.")

    @property
    def is_one_against_rest(self) -> bool:
        return len(self.classes) == 1 and (self.examples.alone or len(self.examples) > 0)

    def embed(self, texts: Sequence[Sequence[str]]) -> list[Array]:
        """A list of texts for each class, to unit vectors [texts, dim] for each class."""
        return self.texts.embed(texts, self.notes)


@dataclass(frozen=True)
class NativeQuery:
    views: Array
    """[views, dim] unit vectors, the plain image first."""
    id: str | None = None
    notes: tuple[str, ...] = ()
    """What the decoder says of the image."""
    estimated: bool = False
    """Whether the first stage of `--speed` gave the vector."""


@dataclass(frozen=True)
class NativeAnswer:
    probabilities: Array
    """[classes]."""
    initial: Array | None = None
    """[classes] before adaptation, if there was any."""
    support: tuple[Support, ...] = ()
    notes: tuple[str, ...] = ()
    initial_support: Support | None = None
    """For the first answer's class, if it is not among `support`."""
    by_person: bool = False


@dataclass(frozen=True)
class Rejection(NativeAnswer):
    """The answer *none of these*, whose probability is what the classes leave short of 1."""


class NativeMethod(ABC):
    """The public `Method`, on arrays."""

    views = Views()
    transductive = False
    takes_examples = False
    slow = False
    """Whether answers cost so much that the bench keeps them, to resume from."""

    @abstractmethod
    def answer(self, query: NativeQuery) -> NativeAnswer: ...

    def answer_all(self, queries: Iterable[NativeQuery]) -> Iterator[NativeAnswer]:
        return map(self.answer, queries)


class BatchMethod(NativeMethod):
    """One that needs the plain image alone, and can weigh many at once."""

    @abstractmethod
    def probabilities(self, vectors: Array) -> Array:
        """[images, dim] to [images, outputs], with no evidence and nothing left out of the pile."""


def build_method(make: MethodMaker, task: NativeTask) -> NativeMethod:
    if is_kind(make, NativeMethod):
        return cast(NativeMethod, make(task))
    from ratta._methods.adapter import Adapted  # It loads torch.

    return Adapted(make, task)
