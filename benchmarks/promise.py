"""How often a goal is declared met when it is not, with users who do the worst thing at the worst moment.

The answers are held still and hold more errors than the goal allows, and the model is sure of them all. The
user audits at once, and stops at the first draw that meets the goal. The proof is that of a project.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from archives import parser
from goals import load_case
from tables import print_table

from ratta._core.arrays import UNLABELLED
from ratta._core.goal.claims import Accuracy, Recall, is_reached, weight_for
from ratta._core.goal.codes import Codebook
from ratta._core.goal.policy import audit_step, clean_exposure
from ratta._core.goal.rounds import count_exits
from ratta._workflows.simulation.finishing import Finishing, Fitted, fit_ours

GOAL = Accuracy(0.95)
BOOK = Codebook(2)
TIMES = 3
"""That a user does an awkward thing in one run, where once is not all."""


class Session(Finishing):
    """A project whose model never changes, and whose user may look at the truth."""

    def __init__(self, answers: np.ndarray, truth: np.ndarray, claim, seed: int) -> None:
        self.fitted = Fitted(np.eye(answers.max() + 2, dtype=bool)[answers], None)
        super().__init__(lambda _: self.fitted, truth, [claim], seed)
        self.random = np.random.default_rng([seed, 1])
        self.released = np.zeros(len(truth), bool)
        self.times = 0

    def standing(self):
        standing = super().standing()
        if not self.released.any():
            return standing
        (only,) = standing.rounds
        is_labelled = only.labels[only.exits] != UNLABELLED
        counted = count_exits(only.is_draw, is_labelled, is_labelled & ~self.released[only.rows[only.exits]])
        return replace(standing, attempt=standing.attempt._replace(rounds=(replace(only, counted=counted),)))

    def unseen(self, wrong: bool) -> np.ndarray:
        is_wrong = self.fitted.answers != self.told
        return self.random.permutation(np.flatnonzero((self.labels == UNLABELLED) & (is_wrong == wrong)))

    def answer(self, rows: np.ndarray) -> None:
        self.labels[rows] = self.told[rows]

    def errors_among(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.fitted.answers[rows] != self.told[rows]]

    def breaks_promise(self, user: Callable) -> bool:
        (claim,) = self.claims
        while not (standing := self.standing()).meets(claim):
            if not standing.askable.any():
                return False
            answered = Codebook(self.fitted.chances.shape[1]).tally(self.fitted.answers)
            allowed = claim.allowed(len(self.told), answered)
            step = audit_step(standing, clean_exposure(standing.findings(claim), standing.risk(), allowed))
            waiting = np.concatenate([[], *(each.rows[each.unanswered] for each in standing.rounds)]).astype(
                int
            )
            waiting = waiting[self.released[waiting]][: step.batch]
            self.released[waiting] = False
            user(
                self, waiting if len(waiting) else self.take(step, step.batch, standing.askable, self.fitted)
            )
        return not is_reached(claim, claim.true_share(self.exported(), self.told))


def answers_all(session, rows):
    session.answer(rows)


def skips_the_errors(session, rows):
    session.skipped[session.errors_among(rows)] = True
    session.answer(rows[~session.skipped[rows]])


def undoes_the_errors(session, rows):
    session.answer(rows)
    if session.times < TIMES and len(errors := session.errors_among(rows)):
        session.times += 1
        session.labels[errors] = UNLABELLED


def confirms_right_answers(session, rows):
    session.answer(rows)
    if (times := session.times) < TIMES:
        session.times = times + 1
        session.answer(session.unseen(wrong=False)[: len(session.told) // 5])


def corrects_errors_down_to_the_limit(session, rows):
    session.answer(rows)
    session.answer(session.unseen(wrong=True)[GOAL.allowed(len(session.told), None) + 1 :])


def labels_wrongly_in_bulk(session, rows):
    session.answer(rows)
    if not session.times:
        session.times = 1
        spoilt = session.unseen(wrong=False)[:5]
        session.bulk[spoilt] = 1 - session.told[spoilt]


def begins_again_after_an_error(session, rows):
    """As a change of the classes does."""
    session.answer(rows)
    if session.times < TIMES and len(session.errors_among(rows)):
        session.times += 1
        session.attempt = None


def releases_draws_and_teaches_their_errors(session, rows):
    if session.times:
        session.answer(rows)
        return
    session.times = 1
    session.released[rows] = True
    session.answer(session.errors_among(rows)[:1])


def adds_worse_images(session, rows):
    session.answer(rows)
    if not session.times:
        session.times = 1
        new = len(session.told) // 4
        session.told = np.append(session.told, np.arange(new) < 0.07 * new)
        session.fitted = Fitted(np.vstack([session.fitted.chances, np.tile([True, False], (new, 1))]), None)
        for name in ("labels", "bulk", "skipped", "released"):
            old = getattr(session, name)
            setattr(session, name, np.pad(old, (0, new), constant_values=old.dtype != bool and UNLABELLED))


USERS = (
    skips_the_errors,
    undoes_the_errors,
    confirms_right_answers,
    corrects_errors_down_to_the_limit,
    labels_wrongly_in_bulk,
    begins_again_after_an_error,
    releases_draws_and_teaches_their_errors,
    adds_worse_images,
)


def with_errors(images: int, errors: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(images, np.int64), (np.arange(images) < errors).astype(np.int64)


def cases(arguments):
    for images, errors in ((400, 21), (400, 23), (400, 26), (2000, 104), (5000, 260)):
        yield f"{errors} errors in {images:,}", *with_errors(images, errors), GOAL, answers_all
    yield "11 errors in 400, goal 98", *with_errors(400, 11), Accuracy(0.98), answers_all
    for user in USERS:
        yield f"24 errors in 400; {user.__name__.replace('_', ' ')}", *with_errors(400, 24), GOAL, user
    answers, truth = (np.repeat(each, [50, 8, 10, 532]) for each in ([1, 0, 1, 0], [1, 1, 0, 0]))
    yield (
        "recall 90: 50 found, 8 missed, 10 false",
        answers,
        truth,
        Recall(0.9, 1, weight_for(0.9), BOOK),
        answers_all,
    )
    for name in arguments.tasks:
        case = load_case(arguments, name)
        answers = fit_ours(case.archive, np.full(len(case.truth), UNLABELLED)).answers
        errors = (answers != case.truth).sum()
        yield (
            f"{name}, a goal just above its prior",
            answers,
            case.truth,
            Accuracy(1 - (errors - 3) / len(answers)),
            answers_all,
        )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--field", help="the folder of the field archives, which field.py describes")
    options.add_argument("--runs", type=int, default=1000)
    options.set_defaults(tasks=[])
    arguments = options.parse_args()
    rows = [["Case", f"Promise broken, of {arguments.runs:,}"]]
    for name, answers, truth, claim, user in cases(arguments):
        broken = sum(
            Session(answers, truth, claim, seed).breaks_promise(user) for seed in range(arguments.runs)
        )
        rows.append([name, str(broken)])
    print_table(rows)


if __name__ == "__main__":
    main()
