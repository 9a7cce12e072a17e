"""`sus-x` and `neural-priming`: a fixed set of pile images for each class, fetched before any test image."""

import math

import torch
from torch import Tensor

from ratta._base.work import counted
from ratta._core.arrays import TINY
from ratta._core.tensors import best, unit
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._methods.adapter import TorchTask
from ratta._methods.interface import Answer, Query
from ratta._methods.linear import Linear, pooled_vectors, template_vectors
from ratta._methods.rivals.prompt_sets import ensemble_vectors
from ratta._methods.support import Support

_MOST_A_CLASS = 100
_QUERIES_A_CLASS = 10
_SHOWN = 6

_AFFINITY_WEIGHT = 0.1
"""SuS-X's alpha."""
_AFFINITY_SHARPNESS = 1
"""SuS-X's beta."""
_DIVERGENCE_WEIGHT = 0.1
"""SuS-X's gamma."""
_SIGNATURE_TEMPERATURE = 0.5
_TEXT_SHARE = 0.9
"""Neural Priming's alpha."""


def quota(task: TorchTask) -> int:
    """Images a class. In a small index, a hundred for each class would mostly show other classes."""
    count = min(_MOST_A_CLASS, math.ceil(len(task.pile) / len(task.names)))
    if not count:
        task.note("There are no indexed images to retrieve, so the answers come from the texts alone.")
    elif count < _MOST_A_CLASS:
        task.note(f"The index is small, so each class takes {count} images in place of {_MOST_A_CLASS}.")
    return count


class SusX(Linear):
    """SuS-X-LC (Udandarao et al., 2023), with one setting for all tasks."""

    def __init__(
        self,
        task: TorchTask,
        alpha: float = _AFFINITY_WEIGHT,
        beta: float = _AFFINITY_SHARPNESS,
        gamma: float = _DIVERGENCE_WEIGHT,
    ) -> None:
        super().__init__(task, pooled_vectors(task))
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.pile = task.pile
        self.rows = _support_set(task)
        self.pile.hold(self.rows.flatten(), shown=self.rows.flatten())
        self.images = self.pile.vectors(self.rows)
        self.signatures = self.signature(self.images).float()

    def signature(self, images: Tensor) -> Tensor:
        """[..., dim] to log-probabilities [..., classes]. They are nearly uniform, hence the doubles."""
        logits = (images @ self.class_vectors.T).double() / _SIGNATURE_TEMPERATURE
        return logits.log_softmax(-1) + torch.tensor(len(self.class_vectors)).log()

    def divergences(self, image: Tensor) -> Tensor:
        """[classes, images]: from the image's signature to each support image's."""
        own = self.signature(image).float()
        probabilities = own.softmax(0)
        return probabilities @ own - self.signatures @ probabilities

    def answer(self, query: Query) -> Answer:
        image = query.views[0]
        logits = self.logits(image)
        if not self.rows.numel():
            return Answer(logits.softmax(0))
        others = ~torch.isin(self.rows, self.pile.own_rows(query.id, image))
        if not others.any():
            return Answer(logits.softmax(0))
        affinities = self.images @ image
        divergences = self.divergences(image)
        rescaled = _to_range(divergences, divergences[others], affinities[others])
        sharpened = (-self.beta * (1 - affinities)).exp()
        votes = self.alpha * sharpened - self.gamma * rescaled
        final = (logits + (votes * others).sum(1)).softmax(0)
        label = int(final.argmax())
        kept = others[label]
        support = _nearest(label, self.rows[label, kept], affinities[label, kept])
        return Answer(final, logits.softmax(0), (support,))


class NeuralPriming(Linear):
    """Wallingford et al., 2023, with no labelled shots."""

    def __init__(self, task: TorchTask, alpha: float = _TEXT_SHARE) -> None:
        super().__init__(task, ensemble_vectors(task))
        self.alpha = alpha
        self.pile = task.pile
        self.pools = _pools(task)
        sizes = [len(pool) for pool in self.pools]
        empty = sizes.count(0)
        if empty and len(self.pile):
            task.note(f"No caption names {counted(empty, 'class', 'classes')}, which lowers their scores.")
        self.sums = torch.stack([self.pile.vectors(pool).sum(0) for pool in self.pools])
        self.rows = torch.cat(self.pools)
        self.pile.hold(self.rows, shown=torch.cat([pool[:_MOST_A_CLASS] for pool in self.pools]))
        self.labels = torch.repeat_interleave(torch.tensor(sizes))

    def answer(self, query: Query) -> Answer:
        image = query.views[0]
        own = self.pile.own_rows(query.id, image)
        is_own = torch.isin(self.rows, own)
        sums = self.sums.index_add(0, self.labels[is_own], -self.pile.vectors(self.rows[is_own]))
        logits = self.logits(image)
        primed = (1 - self.alpha) * self.scale * unit(sums) @ image
        final = (self.alpha * logits + primed).softmax(0)
        label = int(final.argmax())
        pool = self.pools[label]
        rows = pool[~torch.isin(pool, own)][:_MOST_A_CLASS]
        support = _nearest(label, rows, self.pile.vectors(rows) @ image)
        return Answer(final, logits.softmax(0), (support,))


def _support_set(task: TorchTask) -> Tensor:
    """[classes, images]: rows of the pile. Every class has the same number, as the score is a sum."""
    count = quota(task)
    draw = torch.Generator().manual_seed(task.settings.seed)
    queries = []
    for texts in task.embed(task.descriptions):
        order = torch.randperm(len(texts), generator=draw)
        queries.append(texts[order[:_QUERIES_A_CLASS]])
    found = task.pile.nearest(torch.cat(queries), count).rows
    by_class = found.split([len(some) for some in queries])
    return torch.tensor([_in_turns(rows)[:count] for rows in by_class], dtype=torch.long)


def _in_turns(rows: Tensor) -> list[int]:
    """Of [queries, neighbours], every query's first, then every query's second, and so on, once each."""
    return list(dict.fromkeys(rows.T.flatten().tolist()))


def _pools(task: TorchTask) -> list[Tensor]:
    matcher = NameMatcher([[name] for name in task.classes.spoken])
    captioned = False
    pools: list[list[int]] = [[] for _ in task.names]
    for row, caption in enumerate(task.pile.captions()):
        captioned = captioned or bool(caption)
        for label in matcher(caption):
            pools[label].append(row)
    if captioned:
        return [torch.tensor(pool, dtype=torch.long) for pool in pools]
    if len(task.pile):
        task.note("The index has no captions, so text-to-image search stands in for matching them.")
    return list(task.pile.nearest(template_vectors(task), quota(task)).rows)


def _to_range(values: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Map the range of `source` linearly onto that of `target`."""
    shares = (values - source.min()) / (source.max() - source.min()).clamp(min=TINY)
    return target.min() + shares.clamp(0, 1) * (target.max() - target.min())


def _nearest(label: int, rows: Tensor, cosines: Tensor) -> Support:
    order = best(cosines, _SHOWN)
    return Support(label, (), tuple(rows[order].tolist()), tuple(cosines[order].tolist()))
