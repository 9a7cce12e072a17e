"""The steps of RA-TTA (Lee et al., ICLR 2025) as pure functions. Equation numbers are the paper's.

Where the paper and its authors' code differ, the code is followed: the published figures come from it.
"""

import torch
from torch import Tensor

from ratta._research.tensors import entropy

_QUANTILE_ELEMENTS = 2**23
"""Cosines: `torch.quantile` refuses many more."""
_STEPS_BETWEEN_CHECKS = 10
"""Steps: POT's own, on which the published figures depend."""


def description_scores(views: Tensor, descriptions: Tensor, percentile: float) -> Tensor:
    """Eq. 2. [views, dim] and [descriptions, dim] to [descriptions]: a quantile over the views."""
    blocks = descriptions.split(_QUANTILE_ELEMENTS // len(views))
    return torch.cat([(block @ views.T).quantile(percentile, dim=1) for block in blocks])


def surviving_groups(chosen: Tensor, labels: Tensor, needed: Tensor) -> dict[int, Tensor]:
    """Return the `chosen` descriptions of each class that has at least `needed` [classes] of them."""
    groups = {label: chosen[labels[chosen] == label] for label in labels[chosen].unique().tolist()}
    return {label: group for label, group in groups.items() if len(group) >= needed[label]}


def semantic_gaps(view_fits: Tensor, neighbour_fits: Tensor) -> Tensor:
    """Eq. 6 and 7. [views, neighbours], from the cosines of each with a class's prototype."""
    return (view_fits[:, None] - neighbour_fits[None, :]).abs()


def importance(fits: Tensor, scale: float) -> Tensor:
    """Return the weights U and V of Eq. 8, from the images' cosines with a prototype."""
    return (scale * fits).softmax(0)


def transport_costs(
    costs: Tensor, sources: Tensor, targets: Tensor, regularisation: float, iterations: int, tolerance: float
) -> Tensor:
    """Eq. 8. [groups]: the cost of Sinkhorn's plan from [groups, views] to [groups, neighbours].

    The published figures come from POT's `sinkhorn`, which mostly stops long before it converges. So each
    group takes exactly its steps: columns first, and a check of the columns at every tenth.
    """
    costs = costs.double()
    sources = sources.double()
    targets = targets.double()
    kernel = (-costs / regularisation).exp()
    rows = torch.ones_like(sources) / sources.shape[1]
    columns = torch.ones_like(targets)
    running = torch.ones_like(sources[:, :1], dtype=torch.bool)
    for step in range(iterations):
        columns = torch.where(running, targets / (rows[:, :, None] * kernel).sum(1), columns)
        rows = torch.where(running, sources / (kernel * columns[:, None, :]).sum(2), rows)
        if step % _STEPS_BETWEEN_CHECKS == 0:
            error = (rows[:, :, None] * kernel).sum(1) * columns - targets
            running &= error.norm(dim=1, keepdim=True) >= tolerance
            if not running.any():
                break
    return (rows[:, :, None] * kernel * columns[:, None, :] * costs).sum((1, 2))


def retrieval_prediction(distances: dict[int, float], classes: int, scale: float) -> Tensor:
    """Eq. 9. [classes]: a softmax of relevance over the classes in `distances`, and 0 elsewhere."""
    relevance = 1 / (1 + torch.tensor(list(distances.values()), dtype=torch.float64))
    prediction = torch.zeros(classes)
    prediction[list(distances)] = (scale * relevance).softmax(0).float()
    return prediction


def fuse(initial: Tensor, retrieved: Tensor) -> Tensor:
    """Eq. 10. Mix two predictions [classes], giving more weight to the surer."""
    share = (1 / (1 + entropy(torch.stack([initial, retrieved])))).softmax(0)
    return share[0] * initial + share[1] * retrieved
