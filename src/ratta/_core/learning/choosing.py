"""Which images to ask about: those whose labels would settle the most doubt in the whole archive."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import TINY, Array, best
from ratta._core.learning import recipe
from ratta._core.learning.learner import Lesson
from ratta._core.learning.survey import SurveyedArchive

_ALIKE = 0.4
"""The correlation from which an image is counted as like a question."""
_REPEATED = 0.9
"""The cosine from which two parts of one file show the same thing."""


class Why(Enum):
    GROUP = auto()
    """It stands for a group that no label describes."""
    CLOSE_CALL = auto()
    """It lies between two outputs."""
    SEARCH = auto()
    """It may be of a class that has no label yet."""


class ChosenImage(NamedTuple):
    row: int
    why: Why
    outputs: tuple[int, ...]
    """The two that it lies between, the one searched for, or else its answer."""
    alike: int
    """About how many other images its label would speak for."""


def choose(
    archive: SurveyedArchive,
    lesson: Lesson,
    scores: Array,
    askable: Array,
    count: int,
    seed: int = 0,
    held: Sequence[int] = (),
    groups: Array | None = None,
) -> list[ChosenImage]:
    """Up to `count` of the rows where `askable` [images] holds. `scores` are the learner's, for all.

    `held` are askable rows that were asked before, and are not yet answered. They open the batch.
    `groups` [images] numbers their files, if some are parts of one.
    """
    doubt = _doubt(scores, lesson) * askable
    missing = _missing_classes(lesson, archive.survey.classes)
    leads = np.concatenate([_leads(archive, askable, missing), np.array(held, np.int64)])
    rows, weights = _candidates(doubt, leads, count, seed)
    opening = np.searchsorted(rows, held).tolist()
    seen = archive.seen.take(rows)
    learner = lesson.learner
    probabilities = learner.probabilities(scores[rows], seen)[
        :, : archive.survey.classes + int(learner.rejects)
    ]
    batch = _Batch(lesson.covariance(seen), weights, min(count, len(rows)))
    own_doubt = doubt[rows] ** recipe.OWN_DOUBT_POWER
    questions = []
    for number in range(len(lesson.labels), len(lesson.labels) + min(count, len(rows))):
        if opening:
            place = opening.pop(0)
            why, outputs = _explained(probabilities[place], lesson)
        elif missing and (number + 1) % recipe.SEARCH_EVERY == 0:
            sought = missing.pop(number // recipe.SEARCH_EVERY % len(missing))
            place = batch.best(seen.prior[:, sought] * batch.variances)
            why = Why.SEARCH
            outputs = (sought,)
        else:
            place = batch.best(batch.worth() * own_doubt)
            why, outputs = _explained(probabilities[place], lesson)
        if groups is not None:
            is_sibling = groups[rows] == groups[rows[place]]
            batch.put_off(is_sibling & (seen.vectors @ seen.vectors[place] > _REPEATED))
        alike = batch.ask(place) @ (weights / doubt[rows])
        questions.append(ChosenImage(int(rows[place]), why, outputs, round(float(alike))))
    return questions


class _Batch:
    """The covariance of some candidates, as if each question so far had been answered."""

    def __init__(self, covariance: Array, weights: Array, count: int) -> None:
        self.variances = covariance.diagonal().copy()
        self._covariance = covariance
        self._weights = weights
        self._shared = covariance**2 @ weights
        self._steps = np.zeros((count, len(weights)), np.float32)
        self._asked: list[int] = []
        self._repeats = np.zeros(len(weights))

    def worth(self) -> Array:
        """[candidates]: the weighted variance that each one's label would remove from all."""
        return self._shared.clip(min=0) / (self.variances + recipe.NOISE)

    def best(self, values: Array) -> int:
        """Return the best candidate among those that repeat the fewest questions."""
        self._repeats[self._asked] = np.inf
        values[self._repeats > self._repeats.min()] = -np.inf
        return int(values.argmax())

    def put_off(self, repeats: Array) -> None:
        """`repeats` [candidates] holds for those that show the same as a question."""
        self._repeats += repeats

    def ask(self, place: int) -> Array:
        """Gives which other candidates are like it."""
        steps = self._steps[: len(self._asked)]
        row = self._covariance[place] - steps[:, place] @ steps
        alike = row > _ALIKE * np.sqrt((self.variances * self.variances[place]).clip(min=TINY))
        alike[[place, *self._asked]] = False
        step = row / np.sqrt(self.variances[place] + recipe.NOISE)
        weighed = self._weights * step
        across = self._covariance @ weighed - (steps @ weighed) @ steps
        self._shared += step * (step * (step @ weighed) - 2 * across)
        self.variances -= step**2
        self._steps[len(self._asked)] = step
        self._asked.append(place)
        return alike


def _doubt(scores: Array, lesson: Lesson) -> Array:
    """[images]. It comes to count over the first label a class: till then, a sure group may be misnamed."""
    classes = scores.shape[1] - 1
    weight = min(1, len(lesson.labels) / classes) ** 2
    if lesson.learner.several:
        margins = np.abs(2 * scores[:, :-1] - scores[:, -1:])
        return np.exp(-weight * margins / lesson.kernel.tuning.doubt_width).mean(1).clip(min=TINY)
    others = scores.copy()
    others[np.arange(len(scores)), scores.argmax(1)] = -np.inf
    margins = scores.max(1) - others.max(1)
    return np.exp(-weight * margins / lesson.kernel.tuning.doubt_width).clip(min=TINY)


def _missing_classes(lesson: Lesson, classes: int) -> list[int]:
    """Those to search for: none at first, when any question finds one, and none for ever."""
    if not classes <= len(lesson.labels) < recipe.SEARCH_UNTIL * max(classes, recipe.SEARCH_EVERY):
        return []
    return np.flatnonzero(~lesson.members.any(0)).tolist()


def _leads(archive: SurveyedArchive, askable: Array, classes: list[int]) -> Array:
    """The askable rows that the names point to most for each of `classes`."""
    rows = np.flatnonzero(askable)
    count = min(recipe.SEARCH_EVERY, len(rows))
    leads = [np.argpartition(-archive.seen.prior[rows, each], count - 1)[:count] for each in classes if count]
    return rows[np.concatenate([np.empty(0, np.int64), *leads])]


def _candidates(doubt: Array, leads: Array, count: int, seed: int) -> tuple[Array, Array]:
    """A sample by priority, with weights such that it stands for the doubt of the whole archive."""
    rows = np.flatnonzero(doubt)
    size = max(
        count, min(max(recipe.CANDIDATES, recipe.CANDIDATES_A_QUESTION * count), recipe.MOST_CANDIDATES)
    )
    if len(rows) <= size:
        return rows, doubt[rows]
    priorities = doubt[rows] / (1 - np.random.default_rng(seed).random(len(rows)))
    order = np.argpartition(-priorities, size)
    sampled = rows[order[:size]]
    chosen = np.union1d(sampled, leads)
    least = np.float32(priorities[order[size]])
    return chosen, np.where(np.isin(chosen, sampled), doubt[chosen].clip(min=least), doubt[chosen])


def _explained(probabilities: Array, lesson: Lesson) -> tuple[Why, tuple[int, ...]]:
    leading = tuple(best(probabilities, 2).tolist())
    has_rivals = len(lesson.labels) > 0 and len(leading) > 1 and not lesson.learner.several
    if has_rivals and probabilities[leading[0]] < recipe.CLOSE_CALL:
        return Why.CLOSE_CALL, leading
    return Why.GROUP, leading[:1]
