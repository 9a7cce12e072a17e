"""Fitting the model. Projects, `--examples`, compiled files, the server and the estimator all come here."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratta._core.arrays import Array, best
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import ImageFeatures, TextWeights, anchor_rows
from ratta._index.view import IndexView
from ratta._model.examples import Examples
from ratta._model.features import ArchiveFeatures
from ratta._model.model import Cited, Model, Taught
from ratta._model.prior import Prior, cached_for
from ratta._model.texts import Descriptions

_CITED_A_CLASS = 100


class Guesses(NamedTuple):
    """The model's own answers. Each is [images]."""

    outputs: Array
    scores: Array
    """The chance that the whole answer is right."""
    fits_none: Array


def fit(
    view: IndexView, names: TextWeights, examples: Examples, descriptions: Descriptions | None = None
) -> Model:
    """Each stage comes from the cache, if the view has a version and the stage's inputs are unchanged."""
    prior = Prior.fit(view, names)
    if not _teaches(examples, prior, view):
        return Model(view, prior, examples, None, descriptions)

    def build() -> dict[str, Array]:
        held = {sample.id for sample in view.samples(view.rows_of(examples.view.ids).tolist())}
        outside = np.flatnonzero([each not in held for each in examples.view.ids])
        # Examples from outside the index are all that it may have of their kind of picture.
        joining = examples.take(outside[anchor_rows(len(outside), outside[:0])])
        features = ArchiveFeatures(view, prior, joining)
        if len(outside):
            seen = features.of(examples.embeddings, examples.view.ids, examples.columns)
        else:
            seen = features.at(np.array([view.rows[each] for each in examples.view.ids], np.int64))
        return Fit(features, examples, seen).taught.to_arrays()

    inputs = [*names, examples.embeddings, examples.labels, *examples.columns.values()]
    arrays = cached_for(view, build, inputs, "taught", sorted(examples.by_id), examples.several)
    return Model(view, prior, examples, Taught.from_arrays(arrays, prior), descriptions)


class Fit:
    """A learner on the features of an index. It has seen the examples' labels, and no audit's."""

    def __init__(self, features: ArchiveFeatures, examples: Examples, of_examples: ImageFeatures) -> None:
        self.features = features
        self.examples = examples
        self.lesson = learn(features.survey.space, of_examples, examples.labels, several=examples.several)

    @property
    def surveyed(self) -> ArchiveFeatures:
        return self.features

    def scores(self, seen: ImageFeatures) -> Array:
        """[images, outputs]."""
        return self.lesson.learner.scores(self.features.survey.space, seen)

    def probabilities(self, seen: ImageFeatures) -> Array:
        """[images, outputs]."""
        return self.lesson.learner.probabilities(self.scores(seen), seen)

    def guess(self, seen: ImageFeatures) -> Guesses:
        learner, probabilities = self.lesson.learner, self.probabilities(seen)
        return Guesses(
            learner.answers(probabilities), learner.sureness(probabilities), learner.fits_none(probabilities)
        )

    @cached_property
    def guesses(self) -> Guesses:
        """For every row of the index, labelled or not. This is a pass over all of it."""
        by_block = [self.guess(seen) for _, seen in self.features.blocks()]
        return Guesses(*map(np.concatenate, zip(*by_block, strict=True)))

    @cached_property
    def sets(self) -> Array:
        """[images, classes]: whether each class is in each row's answer. This too is a full pass."""
        return np.vstack(
            [self.lesson.learner.sets(self.probabilities(seen)) for _, seen in self.features.blocks()]
        )

    @cached_property
    def taught(self) -> Taught:
        features = self.features
        rows = features.anchor_rows
        answers, sureness, _ = self.guess(features.at(rows))
        order = best(sureness, len(rows))
        order = order[~np.isin(rows[order], features.view.rows_of(self.examples.by_id))]
        by_class = [order[answers[order] == label][:_CITED_A_CLASS] for label in range(features.classes)]
        places = np.concatenate(by_class)
        cited = Cited(rows[places], places, answers[places], sureness[places])
        lesson = self.lesson
        if lesson.learner.on_columns is None:
            return Taught(features.survey, lesson.learner, cited)
        plain = learn(
            features.survey.space,
            lesson.taught.without_columns,
            lesson.members,
            several=self.examples.several,
        )
        return Taught(features.survey, plain.learner, cited, lesson.learner)

    def model(self, examples: Examples, descriptions: Descriptions) -> Model:
        """`examples` are those of the fit, with any labels that have been audited since."""
        view, prior = self.features.view, self.features.prior
        return Model(
            view, prior, examples, self.taught if _teaches(examples, prior, view) else None, descriptions
        )


def _teaches(examples: Examples, prior: Prior, view: IndexView) -> bool:
    """A lone class is learnt against the rest of the archive, even with no example."""
    return bool(len(examples) or (examples.alone and len(prior.names.weights) == 1 and len(view)))
