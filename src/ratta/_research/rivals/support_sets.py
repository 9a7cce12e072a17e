"""`sus-x` and `neural-priming`: fixed images for each class, fetched before any test image."""

import math

import torch
from torch import Tensor

from ratta._base.work import counted
from ratta._core.arrays import TINY
from ratta._inputs.classes.caption_matching import NameMatcher
from ratta._research.interface import Answer, Query, Support
from ratta._research.linear import LinearMethod, pooled_vectors, template_vectors
from ratta._research.rivals.prompt_sets import ensemble_vectors
from ratta._research.task import Task
from ratta._research.tensors import best, unit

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


def quota(task: Task) -> int:
    """Count the images for each class. In a small index, a hundred would mostly show other classes."""
    count = min(_MOST_A_CLASS, math.ceil(len(task.database) / len(task.names)))
    if not count:
        task.note("There are no indexed images to retrieve, so the answers come from the texts alone.")
    elif count < _MOST_A_CLASS:
        task.note(f"The index is small, so each class takes {count} images in place of {_MOST_A_CLASS}.")
    return count


class SusX(LinearMethod):
    """SuS-X-LC (Udandarao et al., 2023), with one setting for all tasks."""

    def __init__(
        self,
        task: Task,
        alpha: float = _AFFINITY_WEIGHT,
        beta: float = _AFFINITY_SHARPNESS,
        gamma: float = _DIVERGENCE_WEIGHT,
    ) -> None:
        super().__init__(task, pooled_vectors(task))
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.database = task.database
        self.rows = _support_set(task)
        self.database.hold(self.rows.flatten(), shown=self.rows.flatten())
        self.images = self.database.vectors(self.rows)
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
        others = self.database.others(self.rows, query)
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


class NeuralPriming(LinearMethod):
    """Wallingford et al., 2023, with no labelled shots."""

    def __init__(self, task: Task, alpha: float = _TEXT_SHARE) -> None:
        super().__init__(task, ensemble_vectors(task))
        self.alpha = alpha
        self.database = task.database
        self.pools = _pools(task)
        sizes = [len(pool) for pool in self.pools]
        empty = sizes.count(0)
        if empty and len(self.database):
            task.note(f"No caption names {counted(empty, 'class', 'classes')}, which lowers their scores.")
        self.sums = torch.stack([self.database.vectors(pool).sum(0) for pool in self.pools])
        self.rows = torch.cat(self.pools)
        self.database.hold(self.rows, shown=torch.cat([pool[:_MOST_A_CLASS] for pool in self.pools]))
        self.labels = torch.repeat_interleave(torch.tensor(sizes))

    def answer(self, query: Query) -> Answer:
        image = query.views[0]
        is_own = ~self.database.others(self.rows, query)
        sums = self.sums.index_add(0, self.labels[is_own], -self.database.vectors(self.rows[is_own]))
        logits = self.logits(image)
        primed = (1 - self.alpha) * self.scale * unit(sums) @ image
        final = (self.alpha * logits + primed).softmax(0)
        label = int(final.argmax())
        rows = self.rows[(self.labels == label) & ~is_own][:_MOST_A_CLASS]
        support = _nearest(label, rows, self.database.vectors(rows) @ image)
        return Answer(final, logits.softmax(0), (support,))


def _support_set(task: Task) -> Tensor:
    """[classes, images]: rows of the database. Every class has the same number, as the score is a sum."""
    count = quota(task)
    draw = torch.Generator().manual_seed(task.settings.seed)
    queries = []
    for texts in task.embed(task.descriptions):
        order = torch.randperm(len(texts), generator=draw)
        queries.append(texts[order[:_QUERIES_A_CLASS]])
    found = task.database.nearest(torch.cat(queries), count).rows
    by_class = found.split([len(some) for some in queries])
    return torch.tensor([_in_turns(rows)[:count] for rows in by_class], dtype=torch.long)


def _in_turns(rows: Tensor) -> list[int]:
    """List every query's first of [queries, neighbours], then its second, and so on, each row once."""
    return list(dict.fromkeys(rows.T.flatten().tolist()))


def _pools(task: Task) -> list[Tensor]:
    matcher = NameMatcher([[name] for name in task.texts.classes.spoken])
    captioned = False
    pools: list[list[int]] = [[] for _ in task.names]
    for row, sample in enumerate(task.setup.view.all_samples()):
        captioned = captioned or bool(sample.caption)
        for label in matcher(sample.caption):
            pools[label].append(row)
    if captioned:
        return [torch.tensor(pool, dtype=torch.long) for pool in pools]
    if len(task.database):
        task.note("The index has no captions, so text-to-image search stands in for matching them.")
    return list(task.database.nearest(template_vectors(task), quota(task)).rows)


def _to_range(values: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """Map the range of `source` linearly onto that of `target`."""
    shares = (values - source.min()) / (source.max() - source.min()).clamp(min=TINY)
    return target.min() + shares.clamp(0, 1) * (target.max() - target.min())


def _nearest(label: int, rows: Tensor, cosines: Tensor) -> Support:
    order = best(cosines, _SHOWN)
    return Support(label, (), tuple(rows[order].tolist()), tuple(cosines[order].tolist()))
