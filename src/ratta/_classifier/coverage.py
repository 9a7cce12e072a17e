"""How well an index supports each class, so that a user knows what to collect."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ratta._base.prediction import Match
from ratta._base.samples import Sample
from ratta._core import scoring
from ratta._core.agreement import answers_disagree
from ratta._core.arrays import Array, best, blocks
from ratta._index.view import IndexView
from ratta._model.evidence import IMAGES_SHOWN
from ratta._model.prior import Prior
from ratta._model.texts import ClassTexts
from ratta._setup.methods import RECOMMENDED
from ratta._setup.setup import Setup

_ENOUGH_IMAGES = 5
_SOME_IMAGES = 1.5
_STRICTER_NATS = 4
"""To count towards a class, an image must fit it better than it must to be given that class."""
_SAMPLE = 2048
"""Images of the index that are classified beside the pool, which holds only those that fit some name well."""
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
    """What the classifier makes of the index, less the images that it takes to be of no class."""

    counts: Array
    """[classes]."""
    names_disagree: bool


def coverage(setup: Setup, texts: ClassTexts) -> list[Coverage]:
    """Judge each class, weakest first. What there is to say of them all joins the notes of `texts`."""
    prior = setup.model(RECOMMENDED, texts).prior
    answers = _classify_index(setup.view, prior)
    if answers.names_disagree:
        texts.notes.add(_DISAGREEMENT)
    found = []
    for label, name in enumerate(setup.classes.names):
        samples, weights = _members(setup.view, prior, label)
        support = float(weights.sum())
        name_in_doubt = answers.names_disagree or answers.counts[label] >= _ENOUGH_IMAGES
        images = tuple(samples[at].match(float(weights[at])) for at in best(weights, IMAGES_SHOWN))
        found.append(Coverage(name, support, _verdict(round(support, 1), name_in_doubt), images))
    return sorted(found, key=lambda each: each.support)


def _verdict(support: float, name_in_doubt: bool) -> str:
    """`support` is rounded as it is shown, so that one figure never has two verdicts."""
    if support >= _ENOUGH_IMAGES:
        return "good"
    if support >= _SOME_IMAGES:
        return "thin"
    return "unsure" if name_in_doubt else "missing"


def _classify_index(view: IndexView, prior: Prior) -> _Answers:
    """A class with a poor name, such as a negation, still gets the images that are unlike the others'."""
    weights = prior.names.weights
    sample = np.random.default_rng(0).choice(len(view), min(len(view), _SAMPLE), replace=False)
    rows = np.concatenate([prior.rows, np.setdiff1d(sample, prior.rows)])
    answers = [np.empty((2, 0), np.int64)]
    for block in blocks(len(rows)):
        embeddings = view.embeddings(rows[block])
        members = np.arange(len(prior.rows))[block]
        logits = prior.scores(embeddings, scoring.LeftOut(members - block.start, members)).logits
        present = scoring.presence(logits.max(1), embeddings, prior.names.anything) > _LIKELY
        answers.append(np.stack([(embeddings @ weights.T).argmax(1), logits.argmax(1)])[:, present])
    by_text, with_pool = np.hstack(answers)
    return _Answers(np.bincount(with_pool, minlength=len(weights)), answers_disagree(by_text, with_pool))


def _members(view: IndexView, prior: Prior, label: int) -> tuple[list[Sample], Array]:
    """An image counts as far as it is in the class's cluster, the text agrees, and it is of any class."""
    images = prior.members if prior.pool else view
    rows, shares = prior.pool.members[label] if prior.pool else (np.arange(len(view)), np.ones(len(view)))
    embeddings = images.embeddings(rows)
    logits = embeddings @ prior.names.weights.T
    presence = scoring.presence(logits[:, label] - _STRICTER_NATS, embeddings, prior.names.anything)
    return images.samples(rows.tolist()), shares * softmax(logits, axis=1)[:, label] * presence
