"""Why an image of the archive has its answer. It needs no encoder: all comes from the snapshot."""

import numpy as np
from scipy.special import softmax

from ratta._base.prediction import Evidence, Match, Prediction, Score
from ratta._core.arrays import Array, best
from ratta._ledger.state import NONE_OF_THESE
from ratta._outputs.reports.evidence import cited
from ratta._outputs.reports.pages import render
from ratta._workflows.review.moment import Moment

_CLASSES_RANKED = 5
_CLASSES_EXPLAINED = 3
_CLASSES_ALWAYS_EXPLAINED = 2
_LEAST_ODDS = 0.02
"""Against the best class, for a third to be explained."""
_IMAGES_SHOWN = 6
_DESCRIPTIONS_SHOWN = 3


def card(moment: Moment, row: int) -> str | None:
    """Markup. None for an image that waits for an audit."""
    if moment.is_hidden[row]:
        return None
    prediction = explain(moment, row)
    thumbnails = {key: jpeg for key in cited([prediction]) if (jpeg := moment.images.thumbnail(key))}
    return render("cards.html", cards=[(prediction, None)], thumbnails=thumbnails, said=())


def explain(moment: Moment, row: int) -> Prediction:
    state = moment.snapshot.state
    names = state.output_names
    archive = moment.model.archive
    before = softmax(archive.survey.names.weights @ archive.seen.vectors[row])
    first = int(before.argmax())
    probabilities = moment.model.probabilities(np.array([row]))[0]
    after = probabilities[:-1]
    explained = _leading(after)
    is_rejected = bool(moment.guesses.class_ids[row] == NONE_OF_THESE)
    label = moment.label_at(row)
    by_person = label in state.outputs
    if label is not None and by_person:
        given = state.outputs[label]
        is_rejected = label == NONE_OF_THESE
        after = (np.arange(len(after)) == given).astype(float)
        if not is_rejected:
            explained = list(dict.fromkeys([given, *explained]))[:_CLASSES_EXPLAINED]
    likeness = moment.likeness(row)

    def evidence(output: int) -> Evidence:
        its = state.classes[output]
        return Evidence(
            its.name,
            its.descriptions[:_DESCRIPTIONS_SHOWN],
            _most_like(moment, row, its.id, likeness),
            before=float(before[output]),
            after=float(after[output]),
        )

    top = tuple(Score(names[at], float(after[at])) for at in best(after, _CLASSES_RANKED))
    return Prediction(
        image=moment.images.sources[row],
        label=None if is_rejected else top[0].label,
        score=top[0].score,
        top=top,
        initial=Score(names[first], float(before[first])),
        evidence=tuple(map(evidence, explained)),
        initial_evidence=None if first in explained else evidence(first),
        none_score=None if by_person else float(probabilities[-1]),
        rejected=is_rejected,
        by_person=by_person,
    )


def _leading(probabilities: Array) -> list[int]:
    outputs = best(probabilities, _CLASSES_EXPLAINED)
    hopeful = int((probabilities[outputs] > _LEAST_ODDS * probabilities.max()).sum())
    return outputs[: max(_CLASSES_ALWAYS_EXPLAINED, hopeful)].tolist()


def _most_like(moment: Moment, row: int, class_id: int, likeness: Array) -> tuple[Match, ...]:
    """The labelled images of a class come first, in up to half of the places unless there are no others."""
    is_cited = (moment.class_ids == class_id) & ~moment.is_hidden
    is_cited &= moment.images.groups != moment.images.groups[row]
    # The model has not seen an audit's labels, so they are no evidence for its answer.
    is_cited[moment.images.rows_of(moment.state.audited)] = False
    labelled = _highest(likeness, is_cited & moment.is_labelled)
    others = _highest(likeness, is_cited & ~moment.is_labelled & ~moment.guesses.fits_none)
    labelled = labelled[: max(_IMAGES_SHOWN // 2, _IMAGES_SHOWN - len(others))]
    images = moment.images
    return tuple(
        Match(images.ids[at], images.sources[at], float(likeness[at]), labelled=at in labelled)
        for at in [*labelled, *others][:_IMAGES_SHOWN]
    )


def _highest(likeness: Array, among: Array) -> list[int]:
    rows = np.flatnonzero(among)
    return rows[best(likeness[rows], _IMAGES_SHOWN)].tolist()
