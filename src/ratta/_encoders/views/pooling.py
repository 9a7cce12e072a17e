"""Views from one pass of SigLIP's tower: only its attention-pooling head is rerun for each window."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

# The order in which torch packs the three projections of attention.
_QUERY = 0
_KEY = 1
_VALUE = 2


def pool_windows(head: Any, tokens: Tensor, overlaps: Tensor) -> Tensor:
    """Tokens [images, patches, dim] and overlaps [views, patches] to [images, views, dim].

    Each patch's attention weight is multiplied by its overlap with the window, so a window that covers
    everything gives the model's own embedding.
    """
    attention = head.attention
    weights_of = attention.in_proj_weight.chunk(3)
    biases_of = attention.in_proj_bias.chunk(3)

    def project(source: Tensor, part: int) -> Tensor:
        return linear(source, weights_of[part], biases_of[part]).unflatten(-1, (attention.num_heads, -1))

    query = project(head.probe[0, 0], _QUERY)
    keys = project(tokens, _KEY)
    values = project(tokens, _VALUE)
    logits = torch.einsum("hd,iphd->ihp", query, keys) * attention.head_dim**-0.5
    weights = (logits[:, :, None, :] + overlaps.log()).softmax(-1)
    pooled = attention.out_proj(torch.einsum("ihvp,iphd->ivhd", weights, values).flatten(2))
    return pooled + head.mlp(head.layernorm(pooled))
