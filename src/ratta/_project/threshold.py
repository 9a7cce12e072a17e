"""A project's threshold. What was asked is stored, and the score is chosen afresh from the present labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from ratta._base.errors import UsageError
from ratta._base.samples import group_key
from ratta._base.work import counted
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.threshold import (
    RISK,
    Standing,
    Threshold,
    look_random,
    operating_point,
    positive_scores,
    positives_to_estimate,
    positives_to_prove,
)
from ratta._ledger.ledger import Ledger
from ratta._ledger.state import TEACH, State, ids_in
from ratta._project.snapshot import Snapshot

SETTING = "threshold"


@dataclass(frozen=True)
class OperatingPoint:
    positive: tuple[str, ...]
    recall: float
    """What was asked, in percent."""
    standing: Standing
    threshold: float | None
    """None if there are too few positives."""
    positives: int
    """The labelled positives that it was chosen from."""
    negatives: int
    false_alarms: float | None
    """The share of those negatives that it flags, in percent."""
    false_alarms_high: float | None
    """The upper 95% bound of that share."""
    statement: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def set_threshold(
    ledger: Ledger, snapshot: Snapshot, positive: str | Sequence[str], recall: float
) -> OperatingPoint:
    if not 0 < recall < 100:
        raise UsageError(f"the recall is a percentage above 0 and below 100, not {recall:g}")
    state = snapshot.state
    ids = [state.id_named(name) for name in ([positive] if isinstance(positive, str) else positive)]
    if not _positives(state, ids):
        raise UsageError("name at least one class to catch, with --positive")
    ledger.set_setting(SETTING, {"positive": ids, "recall": float(recall)})
    return choose(snapshot, ids, recall)


def stored_point(ledger: Ledger, snapshot: Snapshot) -> OperatingPoint | None:
    asked = ledger.setting(SETTING)
    return asked and choose(snapshot, asked["positive"], asked["recall"])


def as_threshold(point: OperatingPoint, names: Sequence[str]) -> Threshold | None:
    places = tuple(map(names.index, point.positive))
    return None if point.threshold is None else Threshold(places, point.threshold)


def choose(snapshot: Snapshot, class_ids: Sequence[int], recall: float) -> OperatingPoint:
    state = snapshot.state
    positives = _positives(state, class_ids)
    ids, probabilities = _held_out(snapshot)
    members = state.members_of(state.taught.get(each, state.audited.get(each, ())) for each in ids)
    is_wanted = np.isin(np.arange(len(state.classes)), positives)
    has_positive = members[:, is_wanted].any(1)
    is_positive = has_positive & (state.several | ~members[:, ~is_wanted].any(1))
    # An image that was asked about for its high score, or never seen, is no fair sample of its class.
    is_fair = np.array([state.purposes.get(each, TEACH) == TEACH for each in ids], bool)
    files = Counter(map(group_key, ids))
    is_alone = np.array([files[group_key(each)] == 1 for each in ids], bool)

    scores = positive_scores(probabilities, positives)
    known = is_positive & is_fair
    is_random = look_random(scores, positive_scores(_of_unlabelled(snapshot), positives))
    score, standing = operating_point(scores[known], recall / 100, is_random and bool(is_alone[known].all()))
    negatives = scores[~has_positive & is_fair]
    rate = high = None
    if score is not None and len(negatives):
        alarms = int((negatives >= score).sum())
        rate = 100 * alarms / len(negatives)
        passed = len(negatives) - alarms
        high = 100 * float(betaincinv(alarms + 1, passed, 1 - RISK)) if passed else 100.0
    count = int(known.sum())
    sentences = [_recall_sentence(standing, score, recall, count)]
    if score is not None and not is_random:
        sentences.append(
            "These labels cannot prove it, since their scores show that they are no random sample."
        )
    if rate is not None:
        labelled = counted(len(negatives), "labelled negative")
        sentences.append(
            f"It flags {rate:.1f}% of the {labelled}, and at most {high:.1f}% of others like them."
        )
    elif score is not None:
        sentences.append("No negative is labelled, so its cost in false alarms is unknown.")
    names = tuple(state.classes[at].name for at in positives)
    return OperatingPoint(
        names, recall, standing, score, count, len(negatives), rate, high, " ".join(sentences)
    )


def _positives(state: State, class_ids: Sequence[int]) -> tuple[int, ...]:
    """Return the places of some classes and groups, after any merges and removals."""
    heirs = [heir for each in class_ids if (heir := state.heir(each)) is not None and ids_in(heir)]
    return tuple(np.flatnonzero(state.members_of(heirs).any(0)).tolist())


def _held_out(snapshot: Snapshot) -> tuple[list[str], Array]:
    """Return the labelled images, and probabilities [images, outputs] made without each one's own label."""
    if snapshot.fit is None:
        return [], np.empty((0, len(snapshot.state.output_names)))
    taught = [sample.id for sample in snapshot.fit.examples.samples]
    rows = snapshot.images.rows_of(snapshot.state.audited.keys() - taught)
    audited = [sample.id for sample in snapshot.images.samples(rows.tolist())]
    of_audited = [snapshot.probabilities(rows)] if audited else []
    return [*taught, *audited], np.concatenate([snapshot.fit.lesson.left_out, *of_audited])


def _of_unlabelled(snapshot: Snapshot) -> Array:
    """Return the probabilities [images, outputs] of the working sample's unlabelled images."""
    if snapshot.fit is None:
        return np.empty((0, len(snapshot.state.output_names)))
    sample = snapshot.sample
    probabilities = snapshot.fit.lesson.learner.probabilities(sample.scores, sample.archive.seen)
    return probabilities[sample.given == UNLABELLED]


def _recall_sentence(standing: Standing, score: float | None, recall: float, count: int) -> str:
    labelled = counted(count, "labelled positive")
    to_prove = positives_to_prove(recall / 100)
    if standing == "too few":
        return (
            f"With {labelled} there are too few to tell, so no threshold is used yet. A recall of "
            f"{recall:g}% takes {positives_to_estimate(recall / 100)} to estimate, and {to_prove} to prove."
        )
    if standing == "estimated":
        return (
            f"At a threshold of {score:.3g}, a recall of {recall:g}% is only estimated, from {labelled}. "
            f"Proof takes {to_prove} at random, each from a file of its own."
        )
    return (
        f"At a threshold of {score:.3g}, a recall of at least {recall:g}% is proved with 95% confidence, "
        f"for new positives that are like the {labelled}."
    )
