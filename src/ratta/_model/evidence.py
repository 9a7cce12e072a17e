"""From a model's probabilities and their grounds to the `Prediction` that a user is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ratta._base.prediction import Evidence, Match, Prediction, Score
from ratta._core.arrays import TINY, Array, best
from ratta._core.learning.learner import EVEN_ODDS
from ratta._core.tree import ROOT, Tree

IMAGES_SHOWN = 6
SEPARATOR = ";"
"""It joins the classes of a set where there is room for one text."""
_CLASSES_SHOWN = 3
_CLASSES_ALWAYS_SHOWN = 2
_NO_CHANCE_NATS = 4
_LEAST_NONE_SCORE = 0.005  # Less shows as 0%, and may be no more than rounding.


@dataclass(frozen=True)
class Grounds:
    """What speaks for one class."""

    label: int
    descriptions: tuple[str, ...] = ()
    images: tuple[Match, ...] = ()
    trust: float | None = None
    """From 0 to 1, if the method judges whether those images are of the class."""
    pull: float | None = None
    """What the pool added to the class's logit."""


@dataclass(frozen=True)
class Posterior:
    """What is believed of one image."""

    probabilities: Array
    """[classes]. What they leave short of 1 is the chance of *none of these*."""
    initial: Array | None = None
    """[classes]: from the text alone, if the answer has more behind it."""
    grounds: tuple[Grounds, ...] = ()
    initial_grounds: Grounds | None = None
    """For the class that the text chose, if it is not among `grounds`."""
    notes: tuple[str, ...] = ()
    rejected: bool = False
    """Whether the answer is *none of these*."""
    by_person: bool = False
    several: bool = False
    """Whether the image may have several classes, each with a probability of its own."""
    given: tuple[int, ...] = ()
    """The classes of a person's label."""


def leading(logits: Array) -> list[int]:
    """Return the classes worth explaining: the best two, and a third if it has any chance."""
    labels = best(logits, _CLASSES_SHOWN).tolist()
    hopeful = [label for label in labels if logits[label] > logits.max() - _NO_CHANCE_NATS]
    return labels[: max(_CLASSES_ALWAYS_SHOWN, len(hopeful))]


def to_prediction(
    image: str | None,
    posterior: Posterior,
    names: Sequence[str],
    top_k: int = 5,
    min_score: float = 0,
    tree: Tree | None = None,
) -> Prediction:
    final = posterior.probabilities
    initial = final if posterior.initial is None else posterior.initial
    first = int(initial.argmax())
    top = tuple(Score(names[at], float(final[at])) for at in best(final, top_k))

    def evidence(grounds: Grounds) -> Evidence:
        label = grounds.label
        return Evidence(
            names[label],
            grounds.descriptions,
            grounds.images,
            grounds.trust,
            before=float(initial[label]),
            after=float(final[label]),
            pull=grounds.pull,
        )

    is_first_shown = first == final.argmax() or any(each.label == first for each in posterior.grounds)
    displaced = posterior.initial_grounds or (None if is_first_shown else Grounds(first))
    none_score = float((1 - final).prod() if posterior.several else 1 - final.sum())
    prediction = Prediction(
        image=image,
        label=None if posterior.rejected or top[0].score < min_score else top[0].label,
        score=top[0].score,
        top=top,
        initial=Score(names[first], float(initial[first])),
        evidence=tuple(map(evidence, sorted(posterior.grounds, key=lambda each: -final[each.label]))),
        initial_evidence=evidence(displaced) if displaced else None,
        none_score=none_score if none_score >= _LEAST_NONE_SCORE else None,
        rejected=posterior.rejected,
        by_person=posterior.by_person,
        notes=posterior.notes,
    )
    if posterior.several:
        return _with_set(prediction, final, names, min_score)
    if tree and tree.has_groups and not posterior.rejected:
        return _within_tree(prediction, posterior, tree, min_score)
    return prediction


def _with_set(
    prediction: Prediction, probabilities: Array, names: Sequence[str], min_score: float
) -> Prediction:
    """The score is the chance that the whole set is right."""
    labels = tuple(names[at] for at in np.flatnonzero(probabilities > EVEN_ODDS).tolist())
    score = float(np.maximum(probabilities, 1 - probabilities).prod())
    label = SEPARATOR.join(labels) if labels and score >= min_score else None
    return replace(prediction, label=label, labels=labels, score=score)


def _within_tree(prediction: Prediction, posterior: Posterior, tree: Tree, min_score: float) -> Prediction:
    """The label is the deepest node that is sure, or the very node that a person gave."""
    probabilities = posterior.probabilities
    (node,), _ = tree.deepest_sure(probabilities[None] / max(probabilities.sum(), TINY))
    if posterior.given:
        node = tree.node_of(np.isin(np.arange(len(probabilities)), posterior.given))
    if node == ROOT:
        return replace(prediction, label=None, best=prediction.top[0])
    score = float(probabilities @ tree.members[node])
    label = tree.nodes[node] if score >= min_score else None
    return replace(prediction, label=label, score=score, best=prediction.top[0])
