"""Small functions on torch tensors, for the methods that may run on a GPU or need gradients."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ratta._core.arrays import Array


def as_array(values: Tensor) -> Array:
    """Convert a tensor from any device, and drop its gradient. NumPy has no bf16."""
    tensor = torch.as_tensor(values)
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def unit(vectors: Tensor) -> Tensor:
    return normalize(vectors, dim=-1)


def means(groups: Sequence[Tensor]) -> Tensor:
    """[texts, dim] for each class, to [classes, dim]. Not normalised."""
    return torch.stack([group.mean(0) for group in groups])


def entropy(probabilities: Tensor) -> Tensor:
    """Return the entropy in nats, over the last axis."""
    return torch.special.entr(probabilities).sum(-1)


def best(scores: Tensor, count: int) -> Tensor:
    """Return the positions of the highest scores on the last axis. Ties go to the earlier one."""
    return scores.argsort(dim=-1, descending=True, stable=True)[..., :count]


def confident_views(logits: Tensor, share: float) -> Tensor:
    """Pick that `share` of [views, classes] with the lowest entropy, and at least one view."""
    return best(-entropy(logits.softmax(-1)), max(1, int(share * len(logits))))
