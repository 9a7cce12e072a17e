"""The first stage in torch, to be run or converted."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ratta._base.errors import RattaError, first_line
from ratta._encoders.graphs.modules import TowerModule
from ratta._encoders.models.transformers_models import hushed

_QUARTERS = 4


def load_dinov2(folder: Path, side: int) -> tuple[Any, Callable[[Tensor], Tensor]]:
    """Return the model, and the map from pixels to its first layer's input, with the class token first."""
    try:
        with hushed() as transformers:
            model, report = transformers.Dinov2Model.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True
            )
        if report["missing_keys"]:  # transformers would carry on with random weights.
            raise ValueError(f"its weights lack {sorted(report['missing_keys'])[0]}")
    except Exception as error:
        raise RattaError(f"the first stage {folder} cannot be loaded: {first_line(error)}") from error
    model.eval().requires_grad_(False)
    embeddings = model.embeddings
    blank = torch.zeros(1, 1 + (side // model.config.patch_size) ** 2, model.config.hidden_size)
    # transformers would resample these for every batch.
    positions = embeddings.interpolate_pos_encoding(blank, side, side).clone()

    def first_tokens(pixels: Tensor) -> Tensor:
        class_token = embeddings.cls_token.expand(pixels.shape[0], -1, -1)
        return torch.cat([class_token, embeddings.patch_embeddings(pixels)], 1) + positions

    return model, first_tokens


def first_stage_module(folder: Path, side: int) -> TowerModule:
    """Return the map from pixels [images, 3, side, side] to features [images, outputs, width]."""
    model, first_tokens = load_dinov2(folder, side)
    layers = model.encoder.layer

    def run(pixels: Tensor) -> list[Tensor]:
        tokens = first_tokens(pixels)
        outputs = []
        for quarter in range(_QUARTERS):
            for at in range(len(layers) * quarter // _QUARTERS, len(layers) * (quarter + 1) // _QUARTERS):
                tokens = layers[at](tokens)
            normalised = model.layernorm(tokens)
            outputs.append(normalised[:, 1:].mean(1))
        return [torch.stack([*outputs, normalised[:, 0]], 1)]

    return TowerModule(model, run, ["features"], model.config.num_attention_heads)
