"""SigLIP's attention-pooling head, for the whole image or for many windows of one pass of the tower."""

from typing import Any

from torch import Tensor
from torch.nn.functional import linear


def pool_windows(head: Any, tokens: Tensor, overlaps: Tensor) -> Tensor:
    """Tokens [images, patches, dim] and overlaps [views, patches] to [images, views, dim].

    Each patch's attention weight is multiplied by its overlap with the window, so a window that covers
    everything gives the model's own embedding.
    """
    attention = head.attention
    heads, width = attention.num_heads, attention.embed_dim
    to_query, to_keys, to_values = attention.in_proj_weight.chunk(3)
    # The keys' bias adds the same to every patch's logit, so it has no effect.
    query_bias, _, value_bias = attention.in_proj_bias.chunk(3)

    # The query is the same for every image, and a mean commutes with a linear map. So no patch is projected.
    query = linear(head.probe[0], to_query, query_bias).reshape(heads, 1, -1) * attention.head_dim**-0.5
    directions = (query @ to_keys.reshape(heads, -1, width))[:, 0]
    logits = linear(tokens, directions).transpose(1, 2)
    weights = (logits[:, :, None] + overlaps.log()).softmax(-1)  # [images, heads, views, patches]
    means = weights @ tokens[:, None]
    values = means @ to_values.reshape(heads, -1, width).transpose(1, 2)
    pooled = attention.out_proj(values.transpose(1, 2).flatten(2) + value_bias)
    return pooled + head.mlp(head.layernorm(pooled))
