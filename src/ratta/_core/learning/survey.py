"""All that is worked out from an archive before any label: the label-free answers, and a feature space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ratta._core import scoring
from ratta._core.arrays import NO_COLUMNS, Array, Columns, InMemory, blocks
from ratta._core.learning import recipe
from ratta._core.learning.columns import ColumnSpace, FeatureSpace, learn_columns
from ratta._core.learning.recipe import TUNING, Tuning
from ratta._core.learning.space import Places, learn_space
from ratta._core.pool import Pool, fit_pool, retrieve
from ratta._core.recipe import Recipe


class TextWeights(NamedTuple):
    """What the classes' texts say. Each turns a unit vector into logits."""

    weights: Array
    """[classes, dim]."""
    anything: Array
    """[texts, dim]: texts that fit any image. With none, every image is of some class."""


class ImageFeatures(NamedTuple):
    """Images as the learner sees them."""

    vectors: Array
    """[images, dim]."""
    places: Places
    prior: Array
    """[images, classes]: the label-free answer, given that the image is of some class."""
    odds: Array
    """[images]: the label-free log-odds that it is."""
    of_columns: Array
    """[images, features]: from the other columns, if the images came with those that the space reads."""

    @property
    def without_columns(self) -> "ImageFeatures":
        return self._replace(of_columns=self.of_columns[:, :0])

    def take(self, rows: Array | slice) -> "ImageFeatures":
        vectors, places, prior, odds, of_columns = self
        return ImageFeatures(vectors[rows], places.take(rows), prior[rows], odds[rows], of_columns[rows])

    @classmethod
    def joined(cls, parts: Sequence["ImageFeatures"]) -> "ImageFeatures":
        vectors, places, *others = zip(*parts, strict=True)
        joined_places = Places(*map(np.concatenate, zip(*places, strict=True)))
        return cls(np.concatenate(vectors), joined_places, *map(np.concatenate, others))

    def to_arrays(self) -> dict[str, Array]:
        """Leave out the embeddings, which the index has."""
        return {"prior": self.prior, "odds": self.odds, "of_columns": self.of_columns} | self.places._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], vectors: Array) -> Self:
        places = Places(*(arrays[name] for name in Places._fields))
        return cls(vectors, places, arrays["prior"], arrays["odds"], arrays["of_columns"])


@dataclass(frozen=True)
class Survey:
    names: TextWeights
    pool: Pool | None
    space: FeatureSpace
    bar: Array
    """[]: the logit at which a lone class is as likely as not."""

    @property
    def classes(self) -> int:
        return len(self.names.weights)

    def see(
        self, vectors: Array, own: scoring.LeftOut = scoring.NOBODY, columns: Columns = NO_COLUMNS
    ) -> ImageFeatures:
        """`own` pairs those of `vectors` [images, dim] that are in the pool with their places there."""
        prior = np.empty((len(vectors), self.classes), vectors.dtype)
        odds = np.empty(len(vectors), vectors.dtype)
        for block in blocks(len(vectors)):
            prior[block], odds[block] = self._first_answers(vectors[block], own.within(block))
        space = self.space if columns.keys() >= set(self.space.columns.names) else self.space.without_columns
        return ImageFeatures(
            vectors, space.locate(vectors), prior, odds, space.columns.features(columns, len(vectors))
        )

    def to_arrays(self) -> dict[str, Array]:
        space = self.space.to_arrays("space") | self.space.columns.to_arrays()
        pool = self.pool.to_arrays() if self.pool else {}
        return (
            {"weights": self.names.weights, "anything": self.names.anything, "bar": self.bar} | space | pool
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        space = replace(FeatureSpace.from_arrays(arrays, "space"), columns=ColumnSpace.from_arrays(arrays))
        pool = Pool.from_arrays(arrays) if "images" in arrays else None
        return cls(TextWeights(arrays["weights"], arrays["anything"]), pool, space, arrays["bar"])

    def _first_answers(self, vectors: Array, own: scoring.LeftOut) -> tuple[Array, Array]:
        scores = scoring.score(self.pool, vectors, self.names.weights, Recipe(), own)
        odds = np.full(len(vectors), np.inf, np.float32)
        if len(self.names.anything):
            odds = scoring.presence_odds(scores.logits.max(1), vectors, self.names.anything)
        if self.classes == 1:
            odds = np.minimum(odds, vectors @ self.names.weights[0] - self.bar)
        return scores.probabilities, odds


class SurveyedArchive(NamedTuple):
    """A surveyed archive. Labels refer to the rows of `seen`."""

    survey: Survey
    seen: ImageFeatures

    def to_arrays(self) -> dict[str, Array]:
        return self.survey.to_arrays() | {
            f"seen.{name}": each for name, each in self.seen.to_arrays().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], vectors: Array) -> Self:
        seen = {name.removeprefix("seen."): each for name, each in arrays.items() if name.startswith("seen.")}
        return cls(Survey.from_arrays(arrays), ImageFeatures.from_arrays(seen, vectors))

    def first_answers(self) -> Array:
        """[images, classes]: those of `ratta-plus`."""
        return self.seen.prior * expit(self.seen.odds)[:, None]


def survey_archive(
    vectors: Array,
    names: TextWeights,
    tuning: Tuning = TUNING,
    groups: Array | None = None,
    columns: Columns = NO_COLUMNS,
) -> SurveyedArchive:
    """From one or more unit vectors [images, dim], in float32. With zeros as weights, names play no part.

    `groups` [images] numbers their files, if some are parts of one.
    """
    groups = np.arange(len(vectors)) if groups is None else groups
    rows = np.empty(0, np.int64)
    if names.weights.any():
        rows = retrieve(InMemory(vectors), names.weights, Recipe(), columns)
    pooled = {name: each[rows] for name, each in columns.items()}
    pool = fit_pool(vectors[rows], names.weights, Recipe(), groups[rows], pooled)
    anchors = anchor_rows(len(vectors), rows)
    found = survey(
        names, pool, vectors[anchors], tuning, {name: each[anchors] for name, each in columns.items()}
    )
    return SurveyedArchive(
        found, found.see(vectors, scoring.left_out_by_group(groups, groups[rows]), columns)
    )


def survey(
    names: TextWeights,
    pool: Pool | None,
    anchors: Array,
    tuning: Tuning = TUNING,
    columns: Columns = NO_COLUMNS,
) -> Survey:
    # A lone class has nothing to compete with, so it is held against the archive's usual image.
    logits = anchors @ names.weights[0]
    bar = np.array(logits.mean() + recipe.ONE_CLASS_BAR * logits.std(), np.float32)
    prior = scoring.score(pool, anchors, names.weights, Recipe()).probabilities
    kept = prior.argmax(1) == (anchors @ names.weights.T).argmax(1)
    agreement = np.array(kept.mean() if names.weights.any() else 0, np.float32)
    space = learn_space(anchors, prior, agreement, tuning.smoothing)
    of_columns = learn_columns(columns, prior, agreement, tuning.smoothing)
    return Survey(names, pool, FeatureSpace(**vars(space), columns=of_columns), bar)


def anchor_rows(size: int, pool_rows: Array) -> Array:
    """All of a small archive. Of a large one, up to half from the pool, which holds even a rare class."""
    if size <= recipe.MOST_ANCHORS:
        return np.arange(size)
    random = np.random.default_rng(0)
    pooled = random.permutation(pool_rows)[: recipe.MOST_ANCHORS // 2]
    return np.union1d(pooled, random.choice(size, recipe.MOST_ANCHORS - len(pooled), replace=False))
