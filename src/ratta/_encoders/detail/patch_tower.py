"""DINOv2's patches in torch, to be run or converted."""

from pathlib import Path

import torch
from torch import Tensor

from ratta._encoders.graphs.modules import TowerModule
from ratta._encoders.models.first_stage_tower import load_dinov2


def patch_module(folder: Path, side: int, depths: tuple[float, ...]) -> TowerModule:
    """Return the map from pixels [images, 3, side, side] to patches [images, depths, patches, width]."""
    model, first_tokens = load_dinov2(folder, side)
    layers = model.encoder.layer
    wanted = [max(1, round(share * len(layers))) for share in depths]

    def run(pixels: Tensor) -> list[Tensor]:
        after = [first_tokens(pixels)]
        for layer in layers[: max(wanted)]:
            after.append(layer(after[-1]))
        patches = torch.stack([after[depth][:, 1:] for depth in wanted], 1)
        return [torch.nn.functional.layer_norm(patches, [model.config.hidden_size])]

    return TowerModule(model, run, ["patches"], model.config.num_attention_heads)
