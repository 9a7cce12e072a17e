"""DINOv2's patches in torch, to be run or converted."""

from pathlib import Path

import torch
from torch import Tensor

from ratta._encoders.graphs.modules import TowerModule
from ratta._encoders.models.first_stage_tower import first_stage_module


def patch_module(folder: Path, side: int, depths: tuple[float, ...]) -> TowerModule:
    """Return the map from pixels [images, 3, side, side] to patches [images, depths, patches, width]."""
    model = first_stage_module(folder, side).model
    embeddings = model.embeddings
    layers = model.encoder.layer
    wanted = [max(1, round(share * len(layers))) for share in depths]
    blank = torch.zeros(1, 1 + (side // model.config.patch_size) ** 2, model.config.hidden_size)
    positions = embeddings.interpolate_pos_encoding(blank, side, side).clone()

    def run(pixels: Tensor) -> list[Tensor]:
        class_token = embeddings.cls_token.expand(pixels.shape[0], -1, -1)
        after = [torch.cat([class_token, embeddings.patch_embeddings(pixels)], 1) + positions]
        for layer in layers[: max(wanted)]:
            after.append(layer(after[-1]))
        patches = torch.stack([after[depth][:, 1:] for depth in wanted], 1)
        return [torch.nn.functional.layer_norm(patches, [model.config.hidden_size])]

    return TowerModule(model, run, ["patches"], model.config.num_attention_heads)
