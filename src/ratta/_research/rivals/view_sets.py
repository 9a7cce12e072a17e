"""`zero` and `mta`: one answer from many views of an image, with no gradients."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from ratta._base.errors import UsageError
from ratta._encoders.views.kinds import Views
from ratta._research.interface import Answer, Query
from ratta._research.linear import LinearMethod, template_vectors
from ratta._research.task import Task
from ratta._research.tensors import confident_views, unit

_USUAL_EXTRA_VIEWS = 63

# ZERO.
_VOTING_SHARE = 0.3
_RANKING_VOTE = 1e-4
"""Votes, shared out as the plain view's probabilities are, which rank the classes that got none."""
_CASTING_VOTE = 1e-3
"""Votes, which put the winner of a tie first."""

# MTA.
_FEWEST_VIEWS = 4
_NEIGHBOUR_SHARE = 0.3
"""rho: the share of the other views that sets a view's bandwidth."""
_LEAST_SQUARED_WIDTH = 1e-6
_AGREEMENT_WEIGHT = 4
"""lambda."""
_INLIER_TEMPERATURE = 0.2
"""lambda_y."""
_ROUNDS = 5
_MOST_STEPS = 5
_SETTLED = 1e-6


def usual_views(task: Task, kind: Literal["crops", "augmix"]) -> Views:
    """Return the 64 views, the plain one included, that the rivals' papers use."""
    settings = task.settings
    count = _USUAL_EXTRA_VIEWS if settings.views is None else settings.views
    return Views(kind, count, settings.seed)


class Zero(LinearMethod):
    """Farina et al., 2024. Its scores are shares of a vote, not calibrated probabilities."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, template_vectors(task))
        self.views = usual_views(task, "crops")

    def answer(self, query: Query) -> Answer:
        logits = self.logits(query.views)
        votes = count_votes(logits)
        initial = logits[0].softmax(0)
        shares = votes + _RANKING_VOTE * initial
        shares[break_tie(votes, logits)] += _CASTING_VOTE
        return Answer(shares / shares.sum(), initial)


def count_votes(logits: Tensor) -> Tensor:
    """[views, classes] to [classes]: one vote from each of the most confident views."""
    voters = confident_views(logits, _VOTING_SHARE)
    return logits[voters].argmax(1).bincount(minlength=logits.shape[1])


def break_tie(votes: Tensor, logits: Tensor) -> int:
    """The views that had no vote decide, the most confident first. If they cannot, the plain view does."""
    tied = votes == votes.max()
    by_confidence = confident_views(logits, share=1)
    discarded = by_confidence[int(votes.sum()) :]
    for label in logits[discarded].argmax(1).tolist():
        if tied[label]:
            return label
    return int(logits[0].masked_fill(~tied, -torch.inf).argmax())


class Mta(LinearMethod):
    """Zanella and Ben Ayed, 2024."""

    def __init__(self, task: Task) -> None:
        super().__init__(task, template_vectors(task))
        self.views = usual_views(task, "crops")
        if self.views.count < _FEWEST_VIEWS:
            raise UsageError(f"mta needs at least {_FEWEST_VIEWS} views, not {self.views.count}")

    def answer(self, query: Query) -> Answer:
        predictions = self.logits(query.views).softmax(-1)
        mode, _ = seek_mode(query.views, predictions)
        return Answer(self.logits(mode).softmax(0), predictions[0])


def seek_mode(views: Tensor, predictions: Tensor) -> tuple[Tensor, Tensor]:
    """Mean shift over [views, dim]. Gives the mode [dim], and how far each view is an inlier [views]."""
    neighbours = int(_NEIGHBOUR_SHARE * (len(views) - 1))
    squared_distances = torch.cdist(views, views).square()
    nearest = squared_distances.sort().values[:, 1 : 1 + neighbours]
    squared_widths = (nearest.mean(1) / 2).clamp(min=_LEAST_SQUARED_WIDTH)
    agreement = predictions @ predictions.T

    def density(mode: Tensor) -> Tensor:
        return (-(views - mode).square().sum(1) / (2 * squared_widths)).exp()

    def next_inliers(inliers: Tensor, mode: Tensor) -> Tensor:
        support = density(mode) + _AGREEMENT_WEIGHT * agreement @ inliers
        return (support / _INLIER_TEMPERATURE).softmax(0)

    def next_mode(mode: Tensor, inliers: Tensor) -> Tensor:
        return unit((inliers * density(mode)) @ views)

    mode = views[0]
    inliers = torch.full((len(views),), 1 / len(views))
    for _ in range(_ROUNDS):
        inliers = _settle(next_inliers, inliers, held=mode)
        mode = _settle(next_mode, mode, held=inliers)
    return mode, inliers


def _settle(step: Callable[[Tensor, Tensor], Tensor], value: Tensor, held: Tensor) -> Tensor:
    for _ in range(_MOST_STEPS):
        before = value
        value = step(value, held)
        if (value - before).norm() < _SETTLED:
            break
    return value
