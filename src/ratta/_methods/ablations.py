"""The variants of RA-TTA in Table 3 of its paper. Each takes one more part away."""

import torch
from torch import Tensor

from ratta._index.database import Neighbours
from ratta._methods.interface import Query
from ratta._methods.ra_tta import RaTta


class NoWeighting(RaTta):
    """Variant 3: every view, and every retrieved image, weighs the same."""

    def transport(self, costs: Tensor, sources: Tensor, targets: Tensor) -> float:
        sources, targets = (torch.full((count,), 1 / count) for count in costs.shape)
        return super().transport(costs, sources, targets)


class NoAdaptation(NoWeighting):
    """Variant 2: the cost is the cosine distance between two images, with no description between them."""

    def distance(self, query: Query, groups: dict[int, Tensor], label: int, rows: Tensor) -> float:
        costs = 1 - query.views @ self.database.vectors(rows).T
        return self.transport(costs, torch.empty(0), torch.empty(0))


class NoDescriptions(NoAdaptation):
    """Variant 1: the K_S images nearest to the plain view, each labelled by its own first answer.

    The paper does not say how these images get their labels.
    """

    def groups(self, chosen: Tensor) -> dict[int, Tensor]:
        return {int(self.bank.labels[chosen[0]]): chosen[:0]}  # It only has to let retrieval go ahead.

    def retrieve(self, query: Query, groups: dict[int, Tensor]) -> dict[int, Neighbours]:
        ((scores, rows),) = self.nearest_others(query, query.views[:1])
        labels = self.logits(self.database.vectors(rows)).argmax(1)
        return {at: Neighbours(scores[labels == at], rows[labels == at]) for at in labels.unique().tolist()}
