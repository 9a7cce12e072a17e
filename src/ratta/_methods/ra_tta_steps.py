"""The steps of RA-TTA (Lee et al., ICLR 2025) as pure functions. Equation numbers are the paper's.

Where the paper and its authors' code differ, the code is followed: the published figures come from it.
"""

import torch
from torch import Tensor

from ratta._methods.maths import entropy

_QUANTILE_ELEMENTS = 2**23  # `torch.quantile` refuses much more.


def description_scores(views: Tensor, descriptions: Tensor, percentile: float) -> Tensor:
    """Eq. 2. [views, dim] and [descriptions, dim] to [descriptions]: a quantile over the views."""
    blocks = descriptions.split(_QUANTILE_ELEMENTS // len(views))
    return torch.cat([(block @ views.T).quantile(percentile, dim=1) for block in blocks])


def surviving_groups(chosen: Tensor, labels: Tensor, needed: Tensor) -> dict[int, Tensor]:
    """The `chosen` descriptions of each class that has at least `needed` [classes] of them."""
    groups = {label: chosen[labels[chosen] == label] for label in labels[chosen].unique().tolist()}
    return {label: group for label, group in groups.items() if len(group) >= needed[label]}


def semantic_gaps(views: Tensor, neighbours: Tensor, prototype: Tensor) -> Tensor:
    """Eq. 6 and 7. [views, neighbours]: how differently two images fit a class's `prototype` [dim]."""
    return ((views @ prototype)[:, None] - (neighbours @ prototype)[None, :]).abs()


def importance(images: Tensor, prototype: Tensor, scale: float) -> Tensor:
    """The weights U and V of Eq. 8. [images, dim] to [images]."""
    return (scale * images @ prototype).softmax(0)


def transport_cost(
    costs: Tensor, sources: Tensor, targets: Tensor, regularisation: float, iterations: int, tolerance: float
) -> float:
    """Eq. 8. The cost of Sinkhorn's plan from `sources` [views] to `targets` [neighbours]."""
    import ot  # Slow to load, and needed by this method alone.

    costs_, sources_, targets_ = (each.double().numpy() for each in (costs, sources, targets))
    # The solver divides by the weights, and a softmax can round one to zero.
    sources_, targets_ = sources_.clip(1e-30), targets_.clip(1e-30)
    plan = ot.sinkhorn(
        sources_, targets_, costs_, regularisation, numItermax=iterations, stopThr=tolerance, warn=False
    )
    return float((plan * costs_).sum())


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
