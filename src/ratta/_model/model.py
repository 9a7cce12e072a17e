"""The fitted model: the prior, and on top of it whatever the user's labels teach."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ratta._base.array_files import Arrays
from ratta._core import scoring
from ratta._core.arrays import NO_COLUMNS, Array, Columns, best
from ratta._core.learning.learner import Learner
from ratta._core.learning.survey import ImageFeatures, Survey, TextWeights
from ratta._index.view import ArrayView, IndexView
from ratta._model.evidence import IMAGES_SHOWN, Grounds, Posterior, leading
from ratta._model.examples import Examples
from ratta._model.prior import Prior
from ratta._model.texts import Descriptions

_LEAST_PROBABILITY = 1e-30


class Cited(NamedTuple):
    """The index's surest images of each class, which a taught model shows beside the examples."""

    rows: Array
    anchors: Array
    """Their places among the anchors."""
    answers: Array
    sureness: Array


@dataclass(frozen=True)
class Taught:
    """What labels add to the prior."""

    survey: Survey
    learner: Learner
    """On the embedding alone."""
    cited: Cited
    richer: Learner | None = None
    """On the other columns too, for the images that come with them."""

    def learner_for(self, seen: ImageFeatures) -> Learner:
        return self.richer if self.richer and seen.of_columns.shape[1] else self.learner

    def to_arrays(self) -> Arrays:
        richer = (
            {f"richer.{name}": each for name, each in self.richer.to_arrays().items()} if self.richer else {}
        )
        survey = replace(self.survey, pool=None).to_arrays()
        return self.cited._asdict() | survey | self.learner.to_arrays() | richer

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prior: Prior) -> "Taught":
        survey = replace(Survey.from_arrays(arrays), pool=prior.pool)
        cited = Cited(*(arrays[name] for name in Cited._fields))
        richer = {
            name.removeprefix("richer."): each for name, each in arrays.items() if name.startswith("richer.")
        }
        return cls(
            survey, Learner.from_arrays(arrays), cited, Learner.from_arrays(richer) if richer else None
        )


@dataclass(frozen=True)
class Model:
    """It needs no more of `view` than the rows that it cites, which is all that a compiled file holds."""

    view: IndexView
    prior: Prior
    examples: Examples
    taught: Taught | None = None
    descriptions: Descriptions | None = None
    """With none, the model gives no evidence."""

    @classmethod
    def from_text(cls, weights: Array) -> "Model":
        """Return the model that is no more than logits from text, by `weights` [classes, dim]."""
        nothing = ArrayView(weights[:0])
        return cls(
            nothing, Prior.fit(nothing, TextWeights(weights, weights[:0])), Examples.none(weights.shape[1])
        )

    @property
    def classes(self) -> int:
        return len(self.prior.names.weights)

    @property
    def columns(self) -> tuple[str, ...]:
        """The features that the model reads beside the embedding. An image without them is still answered."""
        return self.taught.survey.space.columns.names if self.taught else ()

    def probabilities(self, embeddings: Array, columns: Columns = NO_COLUMNS) -> Array:
        """[images, dim] to [images, outputs], with no evidence and nothing left out of the pool."""
        if self.taught is None:
            return self.prior.scores(embeddings).probabilities
        seen = self.taught.survey.see(embeddings, columns=columns)
        learner = self.taught.learner_for(seen)
        scores = learner.scores(self.taught.survey.space, seen)
        return learner.probabilities(scores, seen) if learner.rejects else learner.among_classes(scores)

    def posterior(
        self,
        embedding: Array,
        image_id: str | None = None,
        hidden: Collection[str] = (),
        columns: Columns = NO_COLUMNS,
    ) -> Posterior:
        """Answer for one image, whose `columns` are [1, width]. Its own file and `hidden` are not cited."""
        own_ids = self.view.known_as(image_id, embedding)
        if not isinstance(self.view, ArrayView):
            own_ids |= self.prior.members.known_as(image_id, embedding)
            own_ids |= self._cited_images.known_as(image_id, embedding)
        as_example = self.examples.view.known_as(image_id, embedding)
        label = self.examples.by_id.get(image_id or next(iter(as_example), ""))
        given = (
            () if label is None else tuple(each for each in np.ravel(label).tolist() if each < self.classes)
        )
        members = self.prior.members.rows_in_files_of(own_ids)
        left_out = scoring.LeftOut(np.zeros_like(members), members)
        if self.taught is None:
            unshown = np.union1d(members, self.prior.members.rows_of(hidden))
            posterior = self._untaught(embedding, left_out, unshown)
        else:
            citable = self._citable(own_ids | as_example, hidden)
            seen = self.taught.survey.see(embedding[None], left_out, columns)
            posterior = self._taught(self.taught, seen, citable, given)
        posterior = replace(posterior, several=self.examples.several)
        return posterior if label is None else _as_given(posterior, given)

    def _untaught(self, embedding: Array, left_out: scoring.LeftOut, unshown: Array) -> Posterior:
        prior = self.prior
        scores = prior.scores(embedding[None], left_out)
        logits = scores.logits[0]
        probabilities = scores.probabilities[0]
        if len(prior.names.anything):
            probabilities = probabilities * scoring.presence(logits.max(), embedding, prior.names.anything)
        pulls = logits - prior.names.weights @ embedding

        def grounds(label: int) -> Grounds:
            trust = float(scores.trust[0, label])
            if prior.pool is None:
                return Grounds(label, trust=trust)
            places, shares = prior.pool.members[label]
            others = ~np.isin(places, unshown)
            places = places[others]
            weights = shares[others] * (prior.pool.images[places] @ prior.pool.metric(embedding))
            order = best(weights, IMAGES_SHOWN)
            pairs = zip(prior.members.samples(places[order]), weights[order].tolist(), strict=True)
            images = tuple(sample.match(weight) for sample, weight in pairs)
            return Grounds(label, images=images, trust=trust, pull=float(pulls[label]))

        return self._explained(probabilities, embedding, leading(logits), grounds)

    def _taught(
        self, taught: Taught, seen: ImageFeatures, citable: Array, given: tuple[int, ...]
    ) -> Posterior:
        (embedding,) = seen.vectors
        learner = taught.learner_for(seen)
        outputs = learner.probabilities(learner.scores(taught.survey.space, seen), seen)
        probabilities = outputs[0, :-1]
        labels = leading(np.log(probabilities.clip(min=_LEAST_PROBABILITY)))
        if given and not set(given) & set(labels):
            labels.insert(0, max(given, key=probabilities.__getitem__))
        grounds = partial(self._most_like, taught, taught.survey.space.metric(embedding), citable)
        posterior = self._explained(probabilities, embedding, labels, grounds)
        return replace(posterior, rejected=bool(learner.answers(outputs)[0] == self.classes))

    def _most_like(self, taught: Taught, features: Array, citable: Array, label: int) -> Grounds:
        """Cite the examples of a class that are most like the image, and then its surest other images."""
        examples = self.examples
        places = np.flatnonzero(
            citable & np.concatenate([self._members[:, label], taught.cited.answers == label])
        )
        likeness = self._cited_features[places] @ features
        order = best(likeness, len(places))
        first = order[places[order] < len(examples)][: IMAGES_SHOWN // 2]
        order = np.concatenate([first, order[~np.isin(order, first)]])[:IMAGES_SHOWN]
        images = tuple(
            examples.samples[place].match(score, labelled=True)
            if place < len(examples)
            else self._cited_images.samples([place - len(examples)])[0].match(score)
            for place, score in zip(places[order].tolist(), likeness[order].tolist(), strict=True)
        )
        sureness = np.concatenate([np.ones(len(examples)), taught.cited.sureness])[places[order]]
        return Grounds(label, images=images, trust=float(sureness.mean()) if len(order) else 0)

    def _explained(
        self, probabilities: Array, embedding: Array, labels: list[int], grounds: Callable[[int], Grounds]
    ) -> Posterior:
        """Give grounds for `labels`, and for the text's answer however far it fell."""
        if (descriptions := self.descriptions) is None:
            return Posterior(probabilities)

        def described(label: int) -> Grounds:
            return replace(grounds(label), descriptions=descriptions.best(label, embedding))

        initial = softmax(self.prior.names.weights @ embedding)
        first = int(initial.argmax())
        displaced = None if first in labels else described(first)
        return Posterior(probabilities, initial, tuple(map(described, labels)), displaced)

    def _citable(self, own_ids: set[str], hidden: Collection[str]) -> Array:
        """[examples + cited]: all but the image's own file. Its own label is evidence, though."""
        examples = np.ones(len(self.examples), bool)
        examples[self.examples.view.rows_in_files_of(own_ids)] = False
        examples[self.examples.view.rows_of(own_ids)] = True
        others = np.ones(len(self._cited_images), bool)
        others[self._cited_images.rows_in_files_of(own_ids)] = False
        others[self._cited_images.rows_of(hidden)] = False
        return np.concatenate([examples, others])

    @cached_property
    def _members(self) -> Array:
        """[examples, classes]. A label of a group is no example of any one class in it."""
        members = self.examples.members(self.classes)
        return members if self.examples.several else members & (members.sum(1, keepdims=True) == 1)

    @cached_property
    def _cited_images(self) -> ArrayView:
        return self.view.subset(self.taught.cited.rows if self.taught else np.empty(0, np.int64))

    @cached_property
    def _cited_features(self) -> Array:
        assert self.taught
        space = self.taught.survey.space
        return np.concatenate(
            [space.metric(self.examples.embeddings), space.anchors[self.taught.cited.anchors]]
        )


def _as_given(posterior: Posterior, given: tuple[int, ...]) -> Posterior:
    """A person's label stands, whatever the model makes of the image. It only shares out a group."""
    certain = np.isin(np.arange(len(posterior.probabilities)), given).astype(np.float32)
    if len(given) > 1 and not posterior.several:
        certain *= posterior.probabilities.clip(min=_LEAST_PROBABILITY)
        certain /= certain.sum()
    return replace(posterior, probabilities=certain, rejected=not given, by_person=True, given=given)
