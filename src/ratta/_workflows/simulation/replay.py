"""The loop, on arrays: a chooser asks for a batch of one image a class, and a learner takes the answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ratta._core.arrays import Array
from ratta._core.learning.survey import TextWeights
from ratta._research.bench import metrics

SHARE_APART = 0.2
_CHOOSING = 1
"""Keeps a chooser's random numbers apart from those of the split with the same seed."""

Prepared = TypeVar("Prepared")


class Images:
    """All that a method may see, beside the labels that it has asked for."""

    def __init__(self, vectors: Array, size: int, names: TextWeights) -> None:
        """The first `size` of the unit `vectors` are the archive. The rest are only to be answered."""
        self.vectors = vectors
        self.size = size
        self.names = names
        self.archive = vectors[:size]
        self.apart = vectors[size:]
        self.classes = len(names.weights)
        self._prepared: dict[tuple[Any, ...], Any] = {}

    def prepared(self, prepare: Callable[..., Prepared], *arguments: Any) -> Prepared:
        """`prepare(self, *arguments)`, worked out once. For what does not depend on labels."""
        key = (prepare, *arguments)
        if key not in self._prepared:
            self._prepared[key] = prepare(self, *arguments)
        return self._prepared[key]


@dataclass(frozen=True)
class Answers:
    probabilities: Array
    """[vectors, classes]."""


Learner = Callable[[Images, Array, Array], Answers]
"""From the rows of the archive that were asked about, and their labels."""


@dataclass(frozen=True)
class Turn:
    """Where a replay stands between two batches."""

    images: Images
    learner: Learner
    rows: Array
    labels: Array

    @cached_property
    def answers(self) -> Answers:
        return self.learner(self.images, self.rows, self.labels)

    @cached_property
    def askable(self) -> Array:
        """[archive]: whether an image has no label yet."""
        return ~np.isin(np.arange(self.images.size), self.rows)


Chooser = Callable[[Turn, int, np.random.Generator], Array]
"""Gives so many of the askable rows."""


class Case(NamedTuple):
    images: Images
    truth: Array
    """[vectors]."""


class Marks(NamedTuple):
    """In percent, and NaN where there is no image to measure on."""

    accuracy: float
    """Over the archive, in which a labelled image has its label."""
    held_apart: float
    calibration_error: float
    """Over the archive's unlabelled images."""


class Run(NamedTuple):
    asked: Array
    """The rows, in their order."""
    marks: Array
    """[budgets, the fields of Marks]."""


def whole(vectors: Array, truth: Array, names: TextWeights) -> Case:
    return Case(Images(vectors, len(vectors), names), truth)


def with_some_apart(vectors: Array, truth: Array, names: TextWeights, seed: int) -> Case:
    """A seeded fifth of the images is neither in the archive nor askable."""
    order = np.random.default_rng(seed).permutation(len(vectors))
    return Case(Images(vectors[order], len(vectors) - count_apart(len(vectors)), names), truth[order])


def count_apart(images: int) -> int:
    return max(1, round(SHARE_APART * images))


def replay(
    case: Case,
    learner: Learner,
    chooser: Chooser,
    budgets: Sequence[int],
    seed: int,
    told: Array | None = None,
) -> Run:
    """`budgets` are labels a class, rising. `told` [archive] is what a person answers, if not the truth."""
    images = case.images
    told = case.truth if told is None else told
    random = np.random.default_rng([seed, _CHOOSING])
    turn = Turn(images, learner, np.empty(0, np.int64), told[:0])
    marks = []
    for budget in budgets:
        while len(turn.rows) < min(budget * images.classes, images.size):
            count = min(images.classes, images.size - len(turn.rows))
            batch = chooser(turn, count, random)
            if len(np.unique(batch)) != count or not turn.askable[batch].all():
                raise ValueError(f"a chooser must give {count} different images that have no label")
            rows = np.concatenate([turn.rows, batch])
            turn = Turn(images, learner, rows, told[rows])
        marks.append(mark(turn, case.truth))
    return Run(turn.rows, np.array(marks))


def mark(turn: Turn, truth: Array) -> Marks:
    size = turn.images.size
    probabilities = turn.answers.probabilities
    answers = probabilities.argmax(1)
    answers[turn.rows] = turn.labels
    hits = answers == truth
    unlabelled = np.flatnonzero(turn.askable)
    scores = probabilities[unlabelled].max(1)
    return Marks(
        metrics.percent(hits[:size]),
        metrics.percent(hits[size:]) if len(hits) > size else np.nan,
        metrics.calibration_error(hits[unlabelled], scores) if len(unlabelled) else np.nan,
    )


def at_random(turn: Turn, count: int, random: np.random.Generator) -> Array:
    return random.choice(np.flatnonzero(turn.askable), count, replace=False)


def least_margin(turn: Turn, count: int, random: np.random.Generator) -> Array:
    """Those whose two best classes are closest. Ties go at random."""
    rows = random.permutation(np.flatnonzero(turn.askable))
    probabilities = np.sort(turn.answers.probabilities[rows], axis=1)
    margins = (probabilities[:, -1] - probabilities[:, -2]) / probabilities.sum(1)
    return rows[margins.argsort(kind="stable")[:count]]


def following(asked: Array) -> Chooser:
    """Asks what another run asked."""
    return lambda turn, count, random: asked[len(turn.rows) :][:count]
