"""The variants of RA-TTA in Table 3 of its paper. Each takes one more part away."""

import torch
from torch import Tensor

from ratta._research.interface import Query
from ratta._research.ra_tta.method import RaTta, Transport
from ratta._research.search import Neighbours


class NoWeighting(RaTta):
    """Variant 3: every view, and every retrieved image, weighs the same."""

    def transport(self, query: Query, groups: dict[int, Tensor], label: int, near: Neighbours) -> Transport:
        return _unweighted(super().transport(query, groups, label, near).costs)


class NoAdaptation(RaTta):
    """Variant 2: the cost is also the cosine distance between images, with no description between them."""

    def transport(self, query: Query, groups: dict[int, Tensor], label: int, near: Neighbours) -> Transport:
        return _unweighted(1 - query.views @ self.database.vectors(near.rows).T)


class NoDescriptions(NoAdaptation):
    """Variant 1: the K_S images nearest to the plain view, each labelled by its own first answer.

    The paper does not say how these images get their labels.
    """

    def retrieve(self, query: Query, groups: dict[int, Tensor]) -> tuple[dict[int, Neighbours], bool]:
        scores, rows = self.nearest_others(query, query.views[0])
        labels = self.logits(self.database.vectors(rows)).argmax(1)
        found = {}
        for label in dict.fromkeys(labels.tolist()):
            members = labels == label
            found[label] = Neighbours(scores[members], rows[members])
        return found, True


def _unweighted(costs: Tensor) -> Transport:
    views, neighbours = costs.shape
    return Transport(costs, torch.ones(views) / views, torch.ones(neighbours) / neighbours)
