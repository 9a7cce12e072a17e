"""A method at work for a classifier or the bench: embeddings in, posteriors out."""

from collections.abc import Iterable, Iterator

import torch

from ratta._model.evidence import Grounds, Posterior
from ratta._research.catalogue import maker
from ratta._research.interface import Answer, Method, Query, Support
from ratta._research.task import Task
from ratta._research.tensors import as_array
from ratta._setup.methods import MethodMaker
from ratta._setup.queries import Encoded


class MethodRun:
    def __init__(self, method: str | MethodMaker, task: Task) -> None:
        self.task = task
        self.method: Method = maker(method)(task)

    def posteriors(self, images: Iterable[Encoded]) -> Iterator[Posterior]:
        """Answer in order. The database is told which images the method holds, and leaves them out."""
        in_hand = self.task.database.in_hand
        unanswered: list[Query] = []

        def handed_over() -> Iterator[Query]:
            for image in images:
                unanswered.append(query_of(image))
                yield unanswered[-1]

        in_hand.queries = unanswered
        for answer in self.method.answer_all(handed_over()):
            del unanswered[:1]
            yield self._posterior(answer)
            in_hand.queries = unanswered  # Another run may have had the method meanwhile.

    def _posterior(self, answer: Answer) -> Posterior:
        initial = None if answer.initial is None else as_array(answer.initial)
        grounds = tuple(map(self._grounds, answer.support))
        return Posterior(as_array(answer.probabilities), initial, grounds, notes=answer.notes)

    def _grounds(self, support: Support) -> Grounds:
        samples = self.task.setup.samples(map(int, support.rows))
        images = tuple(sample.match(score) for sample, score in zip(samples, support.scores, strict=False))
        return Grounds(support.label, support.descriptions, images, support.trust)


def query_of(image: Encoded) -> Query:
    return Query(torch.from_numpy(image.views), image.id, image.columns)
