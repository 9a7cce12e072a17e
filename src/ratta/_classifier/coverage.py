"""How well an index supports each class, so that a user knows what to collect."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ratta._base.prediction import Match
from ratta._base.samples import Sample
from ratta._core import scoring
from ratta._core.agreement import answers_disagree
from ratta._core.arrays import UNLABELLED, Array, best, blocks
from ratta._core.recipe import Recipe
from ratta._methods.native import NativeTask
from ratta._methods.plus import RattaPlus

_IMAGES_SHOWN = 6
_ENOUGH_IMAGES = 5
_SOME_IMAGES = 1.5
_STRICTER_NATS = 4
"""To count towards a class, an image must fit it better than it must to be given that class."""
_SAMPLE = 2048
"""Images of the pile that are classified beside the pool, which holds only those that fit some name well."""
_LIKELY = 0.5
_DISAGREEMENT = (
    "The class names and the pictures disagree, so these counts and the answers may be far out. "
    "Label a few images, or name each class by what can be seen."
)


@dataclass(frozen=True)
class Coverage:
    label: str
    support: float
    """About how many images of the pool are of this class. The pool takes at most 100 for each."""
    verdict: str
    """good, thin, missing, or unsure: few images fit the name, but the name may be to blame."""
    images: tuple[Match, ...]


class _Answers(NamedTuple):
    """What the classifier makes of the pile, less the images that it takes to be of no class."""

    counts: Array
    """[classes]."""
    names_disagree: bool


def coverage(task: NativeTask) -> list[Coverage]:
    """Weakest first."""
    method = RattaPlus(task)
    answers = _classify_pile(task, method)
    if answers.names_disagree:
        task.note(_DISAGREEMENT)
    found = []
    for label, name in enumerate(task.names):
        samples, weights = _members(task, method, label)
        support = float(weights.sum())
        verdict = _verdict(
            round(support, 1), answers.names_disagree or answers.counts[label] >= _ENOUGH_IMAGES
        )
        images = tuple(samples[at].match(float(weights[at])) for at in best(weights, _IMAGES_SHOWN))
        found.append(Coverage(name, support, verdict, images))
    return sorted(found, key=lambda each: each.support)


def _verdict(support: float, name_in_doubt: bool) -> str:
    """`support` is rounded as it is shown, so that one figure never has two verdicts."""
    if support >= _ENOUGH_IMAGES:
        return "good"
    if support >= _SOME_IMAGES:
        return "thin"
    return "unsure" if name_in_doubt else "missing"


def _classify_pile(task: NativeTask, method: RattaPlus) -> _Answers:
    """A class with a poor name, such as a negation, still gets the images that are unlike the others'."""
    size = len(task.pile) if task.pile.searchable else 0
    sample = np.random.default_rng(0).choice(size, min(size, _SAMPLE), replace=False)
    rows = np.concatenate([method.rows, np.setdiff1d(sample, method.rows)])
    answers = [np.empty((2, 0), np.int64)]
    for block in blocks(len(rows)):
        vectors = task.pile.vectors(rows[block])
        members = np.arange(len(method.rows))[block]
        own = scoring.LeftOut(members - block.start, members)
        logits = scoring.score(method.pool, vectors, method.weights, Recipe(), own).logits
        present = scoring.presence(logits.max(1), vectors, method.anything) > _LIKELY
        answers.append(np.stack([(vectors @ method.weights.T).argmax(1), logits.argmax(1)])[:, present])
    by_text, with_pool = np.hstack(answers)
    return _Answers(np.bincount(with_pool, minlength=len(task.names)), answers_disagree(by_text, with_pool))


def _members(task: NativeTask, method: RattaPlus, label: int) -> tuple[list[Sample], Array]:
    """An image counts as far as it is in the class's cluster, the text agrees, and it is of any class."""
    pile = task.pile
    if method.pool is None:
        rows = np.arange(len(task.pile) if task.pile.searchable else 0)
        return task.pile.samples(rows.tolist()), _agreement(method, pile.vectors(rows), label)
    places, shares = method.pool.members[label]
    unlabelled = method.pool.given[places] == UNLABELLED
    weights = shares.copy()
    weights[unlabelled] *= _agreement(method, pile.vectors(method.rows[places[unlabelled]]), label)
    return [method.members[place] for place in places], weights


def _agreement(method: RattaPlus, vectors: Array, label: int) -> Array:
    logits = vectors @ method.weights.T
    presence = scoring.presence(logits[:, label] - _STRICTER_NATS, vectors, method.anything)
    return softmax(logits, axis=1)[:, label] * presence
