"""From unit vectors [images, dim] to answers, as a graph: the core's scoring, for new images.

Where the core does only arithmetic it is called itself. The rest is a mirror, which tests hold to it.
"""

from typing import NamedTuple

import numpy as np

from ratta._base.errors import UsageError
from ratta._core import clusters, recipe, scoring
from ratta._core.arrays import LAYERS, TINY, Array
from ratta._core.learning import recipe as learning_recipe
from ratta._core.learning.columns import ColumnSpace
from ratta._core.learning.learner import EVEN_ODDS, Learner
from ratta._core.learning.space import Space
from ratta._core.learning.survey import Survey, TextWeights
from ratta._core.pool import Pool
from ratta._core.recipe import Recipe
from ratta._setup.methods import RECOMMENDED
from ratta._setup.setup import Setup
from ratta._workflows.onnx_export.graph import Traced

NO_LABEL = -1


class Head(NamedTuple):
    probabilities: Traced
    """[images, classes]. What they leave short of 1 is for *none of these*."""
    rejected: Traced | None = None
    """[images]: whether that is the answer, if it can be."""

    def labels(self, min_score: float) -> Traced:
        """[images], as `Classifier` gives them."""
        withheld = self.probabilities.max(1) < min_score
        if self.rejected is not None:
            withheld = withheld | self.rejected
        return withheld.graph.integers(NO_LABEL).where(withheld, self.probabilities.argmax(1))


def linear(vectors: Traced, weights: Array) -> Head:
    """Mirror `text` and `zero-shot`."""
    return Head(_softmax(vectors @ weights.T))


def untaught(vectors: Traced, names: TextWeights, pool: Pool | None) -> Head:
    """Mirror a model with no labels."""
    prior, odds = _first_answers(vectors, names, pool)
    return Head(prior * _expit(odds))


def taught(vectors: Traced, survey: Survey, learner: Learner, layers: Traced | None = None) -> Head:
    """Mirror a model that has been taught. `layers` [images, width] is the column of that name."""
    classes = survey.classes
    prior, odds = _first_answers(vectors, survey.names, survey.pool)
    if classes == 1:
        odds = odds.minimum(vectors @ survey.names.weights.T - survey.bar)
    present = _expit(odds + learner.lift)
    if learner.rejects:
        from_prior = (prior * present).op("Concat", 1 - present, axis=1) @ learner.on_prior
    else:
        from_prior = prior @ learner.on_prior[:classes]
    own, smoothed = _features(vectors, survey.space)
    scores = own @ learner.on_own + smoothed @ learner.on_smoothed + from_prior + learner.offset
    if learner.on_columns is not None:
        scores = scores + _of_layers(layers, survey.space.columns) @ learner.on_columns
    of_classes = scores.take(np.arange(classes), 1)
    if learner.bias is not None:
        against = scores.take([classes], 1) - of_classes
        log_odds = _log_scores(of_classes, learner) - _log_scores(against, learner)
        chances = _expit(learner.power * log_odds + learner.bias)
        return Head(chances, (chances.max(1) > EVEN_ODDS).op("Not"))
    if not learner.rejects:
        return Head(present * _shares(of_classes, learner))
    shares = _shares(scores, learner)
    return Head(shares.take(np.arange(classes), 1), shares.argmax(1) > classes - 1)


def unit(vectors: Traced) -> Traced:
    return vectors / lengths(vectors).clip(min=TINY)


def lengths(vectors: Traced) -> Traced:
    return vectors.op("ReduceL2", axes=[1], keepdims=True)


def _first_answers(vectors: Traced, names: TextWeights, pool: Pool | None) -> tuple[Traced, Traced]:
    """Return the prior, and the log-odds [images, 1] of being of some class."""
    text = vectors @ names.weights.T
    logits = _logits(vectors, text, pool) if pool else text
    prior = _tempered(logits, text, pool.classes) if pool else _softmax(text)
    odds: Traced = scoring.presence_odds(logits.max(1), vectors, names.anything)
    return prior, odds.reshape(-1, 1)


def _logits(vectors: Traced, text: Traced, pool: Pool) -> Traced:
    settings = Recipe()
    boldness = float(pool.boldness)
    mass, sums, tightness = pool.clusters
    offsets = pool.metric.offsets(vectors)
    images = unit(offsets)
    products = images @ sums.T
    evidence = clusters.evidence_for(products, mass, tightness, boldness, settings.rivalry)
    odds = scoring.trust_odds(text, pool.cluster_logits, settings.doubt)
    nats = _trusted(recipe.STRENGTH.at(boldness) * evidence, odds)
    nats = nats - float(pool.leniency) * nats.minimum(0)
    near = recipe.NEAR.at(lengths(offsets) / max(float(pool.radius), TINY))
    familiar = recipe.FAMILIAR.at(clusters.mean_likeness(products, mass).max(1, keepdims=True))
    logits = text + near * familiar * nats
    return logits + ((text + nats).max(1, keepdims=True) - logits.max(1, keepdims=True))


def _trusted(nats: Traced, odds: Traced) -> Traced:
    believed = nats / recipe.TRUST_SOFTNESS - _softplus(-odds)
    doubted = -_softplus(odds)
    log_of_sum = believed.maximum(doubted) + _softplus(-(believed - doubted).op("Abs"))
    return recipe.TRUST_SOFTNESS * log_of_sum


def _tempered(logits: Traced, text: Traced, classes: int) -> Traced:
    _, order = logits.highest(classes)
    text_by_rank, _ = _softmax(text).highest(classes)
    alongside = text_by_rank.op("ScatterElements", order, text_by_rank, axis=1)
    return (1 - recipe.TEXT_WEIGHT) * _softmax(logits) + recipe.TEXT_WEIGHT * alongside


def _features(vectors: Traced, space: Space) -> tuple[Traced, Traced]:
    """Mirror `Space.locate`, and then `Space.features`."""
    own = unit(space.metric.offsets(vectors))
    count = min(learning_recipe.GRAPH_NEIGHBOURS, len(space.anchors))
    likeness, neighbours = (own @ space.anchors.T).highest(count)
    weights = likeness.clip(min=0) ** learning_recipe.SHARPNESS
    theirs = own.alike(space.smoothed).take(neighbours, 0) * weights.reshape(0, count, 1)
    return own, unit(space.inertia * own + theirs.sum(1))


def _of_layers(layers: Traced, columns: ColumnSpace) -> Traced:
    """Mirror `ColumnSpace.features`."""
    features: list[Traced] = []
    start = 0
    for (centre, axes), space in columns.layers:
        values = layers.take(start + np.arange(len(centre)), 1)
        features += _features(unit((values - centre) @ axes), space)
        start += len(centre)
    return features[0].op("Concat", *features[1:], axis=1) * 0.5**0.5


def _shares(scores: Traced, learner: Learner) -> Traced:
    """Mirror `calibration.shares_of`."""
    return _softmax(learner.power * _log_scores(scores, learner))


def _log_scores(scores: Traced, learner: Learner) -> Traced:
    floor = learner.maturity * learning_recipe.SCORE_FLOOR
    positive = (scores + (scores * scores + (2 * floor) ** 2).op("Sqrt")) / 2
    return positive.clip(min=TINY).op("Log")


def _softmax(logits: Traced) -> Traced:
    return logits.op("Softmax")


def _softplus(values: Traced) -> Traced:
    return values.op("Softplus")


def _expit(odds: Traced) -> Traced:
    """onnxruntime's Sigmoid rounds a tiny chance to 0, and the classes that it scales would then tie."""
    return (-_softplus(-odds)).op("Exp")


def answers(vectors: Traced, setup: Setup, method: str, features: Traced | None = None) -> Head:
    """Fit the model as `classify` does, and return its head."""
    setup.check_examples(method)
    texts = setup.texts()
    model = setup.model(method, texts)
    setup.report(texts.notes)
    if method != RECOMMENDED:
        return linear(vectors, model.prior.names.weights)
    if model.taught and model.taught.richer and model.columns == (LAYERS,) and features is not None:
        return taught(vectors, model.taught.survey, model.taught.richer, features.reshape(0, -1))
    if model.taught:
        if model.columns and setup.threshold:
            raise UsageError("this threshold holds only with --detail, which an ONNX file cannot compute")
        return taught(vectors, model.taught.survey, model.taught.learner)
    return untaught(vectors, model.prior.names, model.prior.pool)
