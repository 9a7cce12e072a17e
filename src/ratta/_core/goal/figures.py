"""What audit rounds say of the labels that would be exported now, whatever has happened since their draws.

A round's sample speaks of its population as it was frozen. Whatever people have labelled since is known, and
is taken off. An unseen image whose answer no round froze is *loose*: the bounds assume the worst of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import UNLABELLED, Array
from ratta._core.audit import accuracy_interval, count_bounds, sizes_of, strata_of, stratum_bounds
from ratta._core.goal.doubt import Beliefs
from ratta._core.goal.rounds import GONE, Round


class Figures(NamedTuple):
    """The first axis of each array holds an estimate, a low bound and a high one."""

    errors: Array
    """[3]: among the unseen images."""
    counts: Array
    """[3, outputs]: the images that are truly of each output."""
    found: Array
    """[3, outputs]: those of them that are labelled so."""
    missed: Array
    """[3, outputs]: the others."""
    given: Array
    """[outputs]: the images that are labelled so, rightly or not."""
    loose: int

    def precision(self) -> Array:
        """Return [3, outputs], with NaN for an output that no image has."""
        return _share(self.found, self.given)

    def recall(self) -> Array:
        """Return [3, outputs], with NaN for an output of which no image is known or expected."""
        recall = _share(self.found, self.found + self.missed[[0, 2, 1]])
        recall[1:] = np.where(np.isnan(recall[1:]), [[0], [1]], recall[1:])
        return recall


def figures_of(
    rounds: Sequence[Round], exported: Array, unseen: Array, among: Array, beliefs: Beliefs, spread: bool
) -> Figures:
    """Return the figures of the images where `among` [images] holds, such as those of one site.

    `exported` [images] may be `UNLABELLED` where the model's present answer has not been worked out.
    """
    book, outputs = beliefs.book, beliefs.book.outputs
    certain = book.tally(exported[~unseen & among])
    errors = np.zeros(3)
    counts = np.zeros((3, outputs)) + certain
    hits = np.zeros((3, 2, outputs))
    given = certain.astype(np.float64)
    loose = unseen & among
    for each in reversed(rounds if among.all() else [each.within(among) for each in rounds]):
        if not len(each.answered):
            continue
        owned = each.holds(exported) & loose[each.rows]
        loose[each.rows[owned]] = False
        moved = (each.labels == UNLABELLED) & ~owned
        errors += _errors(each, owned, moved, beliefs, len(exported), spread)
        strata = strata_of(each.answers, each.sample, each.labels[each.sample], book)
        seen = np.flatnonzero(each.labels != UNLABELLED)
        known = strata_of(each.answers, seen, each.labels[seen], book).hits
        own, other = (sizes_of(each.answers[some], book) for some in (owned, moved))
        counts += _among_owned(count_bounds(strata, spread), known.sum(0), other.sum(0), own.sum(0), other[0])
        hits += _among_owned(stratum_bounds(strata, spread), known, other, own, other * [[1], [0]])
        given += own[0]

    size = int(loose.sum())
    answers = _loose_answers(exported, loose, beliefs)
    nothing = np.zeros(outputs)
    return Figures(
        errors=errors + np.array([expected_errors(beliefs, exported, loose), 0, size]),
        counts=counts + np.stack([answers, nothing, nothing + size]),
        found=certain + hits[:, 0] + np.stack([answers, nothing, answers]),
        missed=hits[:, 1] + np.stack([nothing, nothing, size - answers]),
        given=given + answers,
        loose=size,
    )


def expected_errors(beliefs: Beliefs, answers: Array, among: Array) -> float:
    """Return the model's forecast of the wrong `answers` [images] where `among` [images] holds."""
    places = np.flatnonzero(among[beliefs.rows])
    chances = beliefs.book.chance_of(beliefs.filling(answers)[places], beliefs.chances[places])
    return float(among.sum() * (1 - chances.mean())) if len(places) else 0


def _errors(each: Round, owned: Array, moved: Array, beliefs: Beliefs, images: int, spread: bool) -> Array:
    size = len(each.rows)
    labels = each.labels[each.sample]
    answered = int((labels != UNLABELLED).sum())
    right = int((labels == each.answers[each.sample]).sum())
    estimate, low, high = accuracy_interval(size, answered, right, len(labels) - answered, spread)
    total = (size * (1 - np.array([estimate, high, low]))).round(6)
    known = ((each.labels != UNLABELLED) & (each.labels != each.answers)).sum()
    frozen = np.full(images, UNLABELLED)
    is_changed = moved & (each.rows != GONE)
    frozen[each.rows[is_changed]] = each.answers[is_changed]
    among_moved = expected_errors(beliefs, frozen, frozen != UNLABELLED)
    return _among_owned(total, known, moved.sum(), owned.sum(), among_moved)


def _among_owned(total: Array, known: Array, moved: Array, owned: Array, among_moved: Array | float) -> Array:
    """From bounds on the hits in a whole population, return those on the hits among its `owned` images.

    `known` hits are labelled by now, and any of the `moved` images may be a hit too, likely `among_moved`.
    """
    low = np.clip(total[1] - known - moved, 0, owned)
    high = np.clip(total[2] - known, 0, owned)
    return np.stack([np.clip(total[0] - known - among_moved, low, high), low, high])


def _loose_answers(exported: Array, loose: Array, beliefs: Beliefs) -> Array:
    """Count them by output. Those that have not been worked out are scaled up from the model's sample."""
    is_open = loose & (exported == UNLABELLED)
    sampled = beliefs.answers[is_open[beliefs.rows]]
    known = beliefs.book.tally(exported[loose & ~is_open])
    return known + beliefs.book.tally(sampled) * (is_open.sum() / max(1, len(sampled)))


def _share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 0)
