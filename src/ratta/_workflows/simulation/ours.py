"""ratta's learner and its choice of questions, as a replay takes them."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ratta._core.arrays import Array
from ratta._core.learning.choosing import choose
from ratta._core.learning.learner import Lesson, learn
from ratta._core.learning.recipe import TUNING, Tuning
from ratta._core.learning.survey import ImageFeatures, SurveyedArchive, survey_archive
from ratta._workflows.simulation.replay import Answers, Images, Turn

_SEEDS = 2**32


@dataclass(frozen=True)
class OurAnswers(Answers):
    archive: SurveyedArchive
    lesson: Lesson
    scores: Array
    """[archive, outputs]."""


def our_learner(images: Images, rows: Array, labels: Array, tuning: Tuning = TUNING) -> OurAnswers:
    archive, apart = images.prepared(_surveyed, tuning.smoothing)
    space = archive.survey.space
    lesson = learn(space, archive.seen.take(rows), labels, tuning)
    learner = lesson.learner
    scores = learner.scores(space, archive.seen)
    parts = [learner.probabilities(scores, archive.seen)]
    if apart is not None:
        parts.append(learner.probabilities(learner.scores(space, apart), apart))
    return OurAnswers(np.concatenate(parts)[:, : images.classes], archive, lesson, scores)


def our_choice(turn: Turn, count: int, random: np.random.Generator) -> Array:
    """Only for `our_learner`."""
    answers = cast(OurAnswers, turn.answers)
    seed = int(random.integers(_SEEDS))
    questions = choose(answers.archive, answers.lesson, answers.scores, turn.askable, count, seed)
    return np.array([question.row for question in questions], np.int64)


def _surveyed(images: Images, smoothing: float) -> tuple[SurveyedArchive, ImageFeatures | None]:
    archive = survey_archive(images.archive, images.names, replace(TUNING, smoothing=smoothing))
    return archive, archive.survey.see(images.apart) if len(images.apart) else None
