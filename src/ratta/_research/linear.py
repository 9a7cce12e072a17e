"""The classifier from text alone that RA-TTA and its rivals start from."""

import torch
from torch import Tensor

from ratta._research.interface import Answer, Method, Query
from ratta._research.task import Task


def template_vectors(task: Task) -> Tensor:
    """[classes, dim]: the mean of each class's filled templates."""
    return torch.from_numpy(task.texts.means(task.prompts(task.templates)))


def description_vectors(task: Task) -> Tensor:
    """[classes, dim]: the mean of each class's descriptions, as written."""
    return torch.from_numpy(task.texts.means(task.descriptions))


def pooled_vectors(task: Task) -> Tensor:
    """[classes, dim]: descriptions and templates in one mean, which CuPL calls "CuPL+e"."""
    pairs = zip(task.descriptions, task.prompts(task.templates), strict=True)
    return torch.from_numpy(task.texts.means([[*descriptions, *prompts] for descriptions, prompts in pairs]))


class LinearMethod(Method):
    def __init__(self, task: Task, class_vectors: Tensor) -> None:
        self.class_vectors = class_vectors
        self.scale = task.logit_scale

    def logits(self, vectors: Tensor) -> Tensor:
        """[..., dim] to [..., classes]."""
        return self.scale * vectors @ self.class_vectors.T

    def answer(self, query: Query) -> Answer:
        return Answer(self.logits(query.views[0]).softmax(-1))
