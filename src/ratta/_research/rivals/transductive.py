"""`tda` and `transclip`, whose answer for one image depends on the other images of the run."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ratta._index.view import BLOCK
from ratta._research.interface import Answer, Query
from ratta._research.linear import LinearMethod, template_vectors
from ratta._research.rivals.prompt_sets import ensemble_vectors
from ratta._research.rivals.view_sets import usual_views
from ratta._research.search import Neighbours, nearest_in_blocks
from ratta._research.task import Task
from ratta._research.tensors import confident_views, entropy, unit

# TDA.
_SURE_PLACES = 3
_SURE_WEIGHT = 2
"""The positive cache's alpha."""
_SURE_SHARPNESS = 5
"""The positive cache's beta."""
_UNSURE_PLACES = 2
_UNSURE_WEIGHT = 0.117
"""The negative cache's alpha."""
_UNSURE_SHARPNESS = 1
"""The negative cache's beta."""
_LEAST_DOUBT = 0.2
"""tau_l. It and the next are shares of log2 of the classes, though entropy is in nats."""
_MOST_DOUBT = 0.5
"""tau_h."""
_LEAST_MASKED = 0.03
"""p_l: an unsure image speaks against the classes that it gives more than this."""
_CONFIDENT_SHARE = 0.1

# TransCLIP.
_NEIGHBOURS = 3
_MIXTURE_ROUNDS = 11
_ASSIGNMENT_ROUNDS = 5
_LIKELIHOOD_TEMPERATURE = 50
_LEAST_VARIANCE = 1e-8
_SEEDS_A_CLASS = 8
_TOO_FEW = f"With fewer than {_SEEDS_A_CLASS} images in the run, transclip gives the zero-shot answer."


class Memory(NamedTuple):
    """For each class, the images of lowest entropy so far."""

    entropies: Tensor
    """[classes, places]; infinite for an empty place."""
    images: Tensor
    """[classes, places, dim]."""
    masks: Tensor
    """[classes, places, classes]: the classes that each image speaks for, or against."""

    @classmethod
    def empty(cls, classes: int, places: int, dim: int) -> "Memory":
        shape = (classes, places)
        return cls(
            entropies=torch.full(shape, math.inf),
            images=torch.zeros(*shape, dim),
            masks=torch.zeros(*shape, classes),
        )

    def offer(self, label: int, doubt: float, image: Tensor, mask: Tensor) -> None:
        place = int(self.entropies[label].argmax())
        if doubt < self.entropies[label, place]:
            self.entropies[label, place] = doubt
            self.images[label, place] = image
            self.masks[label, place] = mask

    def votes(self, image: Tensor, sharpness: float) -> Tensor:
        affinities = (-sharpness * (1 - self.images @ image)).exp()
        return affinities.flatten() @ self.masks.flatten(0, 1)


class Tda(LinearMethod):
    """Karmanov et al., 2024, with its ImageNet constants."""

    transductive = True

    def __init__(self, task: Task, positive: float = _SURE_WEIGHT, negative: float = _UNSURE_WEIGHT) -> None:
        super().__init__(task, ensemble_vectors(task))
        self.positive = positive
        self.negative = negative
        if task.settings.regime == "shift":
            self.views = usual_views(task, "augmix")

    def answer(self, query: Query) -> Answer:
        return next(self.answer_all([query]))

    def answer_all(self, queries: Iterable[Query]) -> Iterator[Answer]:
        classes, dim = self.class_vectors.shape
        sure = Memory.empty(classes, _SURE_PLACES, dim)
        unsure = Memory.empty(classes, _UNSURE_PLACES, dim)
        most_bits = math.log2(classes)
        for query in queries:
            confident = confident_views(self.logits(query.views), _CONFIDENT_SHARE)
            image = query.views[confident].mean(0)
            logits = self.logits(image)
            initial = logits.softmax(0)
            label = int(logits.argmax())
            doubt = float(entropy(initial))
            sure.offer(label, doubt, image, torch.arange(classes) == label)
            if _LEAST_DOUBT * most_bits < doubt < _MOST_DOUBT * most_bits:
                unsure.offer(label, doubt, image, (initial > _LEAST_MASKED) & (initial < 1))
            votes_for = self.positive * sure.votes(image, _SURE_SHARPNESS)
            votes_against = self.negative * unsure.votes(image, _UNSURE_SHARPNESS)
            yield Answer((logits + votes_for - votes_against).softmax(0), initial)


class TransClip(LinearMethod):
    """Zanella et al., 2024."""

    transductive = True

    def __init__(self, task: Task) -> None:
        super().__init__(task, template_vectors(task))

    def answer(self, query: Query) -> Answer:
        return next(self.answer_all([query]))

    def answer_all(self, queries: Iterable[Query]) -> Iterator[Answer]:
        plain = [query.views[0] for query in queries]
        if len(plain) < _SEEDS_A_CLASS:
            yield from (Answer(self.logits(image).softmax(0), notes=(_TOO_FEW,)) for image in plain)
            return
        images = torch.stack(plain)
        logits = self.logits(images)
        assignments = transduce(images, logits.log_softmax(1))
        yield from map(Answer, assignments, logits.softmax(1))


def transduce(images: Tensor, log_prior: Tensor) -> Tensor:
    """Fit a Gaussian mixture to [images, dim], held to the text's [images, classes] and to neighbours."""
    count, dim = images.shape
    with_itself = nearest_in_blocks(images, images.split(BLOCK), 1 + _NEIGHBOURS)
    neighbours = Neighbours(with_itself.scores[:, 1:], with_itself.rows[:, 1:])
    assignments = log_prior.exp()
    seeds = log_prior.topk(_SEEDS_A_CLASS, dim=0)
    centres = unit(torch.einsum("sc,scd->cd", seeds.values.softmax(0), images[seeds.indices]))
    variance = torch.full((dim,), 1 / dim)
    for _ in range(_MIXTURE_ROUNDS):
        # The term in the image alone is the same for every class, and cancels.
        likelihood = (images / variance) @ centres.T - (centres.square() / variance).sum(1) / 2
        for _ in range(_ASSIGNMENT_ROUNDS):
            pull = _pull(neighbours, assignments)
            assignments = (log_prior + likelihood / _LIKELIHOOD_TEMPERATURE + pull).softmax(1)
        sums = assignments.T @ images
        centres = unit(sums)
        scatter = images.square().sum(0) - 2 * (sums * centres).sum(0) + assignments.sum(0) @ centres.square()
        variance = (scatter / count).clamp(min=_LEAST_VARIANCE)
    return assignments


def _pull(neighbours: Neighbours, assignments: Tensor) -> Tensor:
    """[images, classes]: what an image's neighbours say, and the images whose neighbour it is."""
    weights = neighbours.scores[:, :, None]
    pull = (weights * assignments[neighbours.rows]).sum(1)
    returned = weights * assignments[:, None]
    pull.index_add_(0, neighbours.rows.flatten(), returned.flatten(0, 1))
    return pull / (2 * _NEIGHBOURS)
