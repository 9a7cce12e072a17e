"""The first stage in torch, to be run or converted."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ratta._base.errors import RattaError, first_line
from ratta._core.arrays import Array
from ratta._encoders.models.transformers_models import hushed

_QUARTERS = 4


class FirstStageTower(nn.Module):
    def __init__(self, folder: Path, side: int) -> None:
        super().__init__()
        try:
            with hushed() as transformers:
                model, report = transformers.Dinov2Model.from_pretrained(
                    folder, dtype=torch.float32, output_loading_info=True
                )
            if report["missing_keys"]:  # transformers would carry on with random weights.
                raise ValueError(f"its weights lack {sorted(report['missing_keys'])[0]}")
        except Exception as error:
            raise RattaError(f"the first stage {folder} cannot be loaded: {first_line(error)}") from error
        self.model = model.eval().requires_grad_(False)
        tokens = torch.zeros(1, 1 + (side // model.config.patch_size) ** 2, model.config.hidden_size)
        # transformers would resample these for every batch.
        self.positions = model.embeddings.interpolate_pos_encoding(tokens, side, side)

    def forward(self, pixels: Tensor) -> Tensor:
        """[images, 3, side, side] to [images, outputs, width]."""
        embeddings = self.model.embeddings
        class_token = embeddings.cls_token.expand(pixels.shape[0], -1, -1)
        tokens = torch.cat([class_token, embeddings.patch_embeddings(pixels)], 1) + self.positions
        layers = self.model.encoder.layer
        outputs = []
        for quarter in range(_QUARTERS):
            for layer in layers[
                len(layers) * quarter // _QUARTERS : len(layers) * (quarter + 1) // _QUARTERS
            ]:
                tokens = layer(tokens)
            normalised = self.model.layernorm(tokens)
            outputs.append(normalised[:, 1:].mean(1))
        return torch.stack([*outputs, normalised[:, 0]], 1)

    def on_arrays(self, pixels: Array) -> Array:
        return self(torch.from_numpy(pixels)).numpy()
