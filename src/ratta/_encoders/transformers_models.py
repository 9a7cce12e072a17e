"""CLIP, SigLIP and SigLIP2 through transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from ratta._encoders import hub
from ratta._encoders.encoder import Encoder
from ratta._encoders.identity import ModelIdentity, Preprocessing, fingerprint
from ratta._encoders.pooling import pool_windows
from ratta._encoders.views import Views, window_overlaps
from ratta.errors import RattaError, first_line


class TransformersEncoder(Encoder):
    def __init__(self, name: str, folder: Path, revision: str | None, device: torch.device) -> None:
        self._folder, self.device = folder, device
        with _loading(name):
            model, report = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            if report["missing_keys"]:  # transformers would carry on with random weights.
                raise ValueError(f"its weights lack {sorted(report['missing_keys'])[0]}")
            processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._model = model.eval().requires_grad_(False).to(device)
        config = model.config
        self._is_clip = config.model_type == "clip"
        self.can_pool = not self._is_clip
        self.logit_scale = float(model.logit_scale.exp())
        self.logit_bias = None if self._is_clip else float(model.logit_bias)
        self.identity = ModelIdentity(
            name=name,
            revision=revision,
            fingerprint=fingerprint(hub.weight_files(folder)),
            dimension=config.projection_dim if self._is_clip else config.vision_config.hidden_size,
            preprocessing=_preprocessing(config, processor),
        )

    @cached_property
    def _tokenizer(self) -> Any:
        # This takes seconds, and a run whose texts are all cached never needs it.
        with _loading(self.identity.name):
            return transformers.AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)

    @property
    def token_embedding(self) -> nn.Module:
        return self._model.text_model.embeddings.token_embedding

    def tokenize(self, texts: Sequence[str]) -> tuple[Tensor, list[bool]]:
        # SigLIP was trained on lower case, and is read at its last position, so it needs all its padding.
        lowered = [text.lower() for text in texts]
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            lowered,
            padding="longest" if self._is_clip else "max_length",
            padding_side="right",
            truncation=True,
            max_length=length,
            return_tensors="pt",
        )["input_ids"]
        longer = self._tokenizer(lowered, truncation=True, max_length=length + 1)["input_ids"]
        return tokens, [len(ids) > length for ids in longer]

    def text_tower(self, tokens: Tensor) -> Tensor:
        return self._model.get_text_features(input_ids=tokens).pooler_output

    def vision_tower(self, pixels: Tensor) -> Tensor:
        return self._model.get_image_features(**self._vision_inputs(pixels)).pooler_output

    def pooled_views(self, pixels: Tensor, views: Views) -> Tensor:
        tower = self._model.vision_model
        tokens = tower(**self._vision_inputs(pixels)).last_hidden_state
        overlaps = window_overlaps(views, grid=round(tokens.shape[1] ** 0.5))
        return pool_windows(tower.head, tokens, torch.from_numpy(overlaps).to(tokens))

    def _vision_inputs(self, pixels: Tensor) -> dict[str, Tensor]:
        if self._model.config.model_type != "siglip2":
            return {"pixel_values": pixels}
        # The NaFlex models take a row of patches, of any shape. ratta gives them a square one.
        side = self._model.config.vision_config.patch_size
        patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        images, down, across = patches.shape[:3]
        return {
            "pixel_values": patches.reshape(images, down * across, -1),
            "pixel_attention_mask": pixels.new_ones((images, down * across), dtype=torch.long),
            "spatial_shapes": torch.tensor([[down, across]] * images),
        }


def _preprocessing(config: Any, processor: Any) -> Preprocessing:
    vision = config.vision_config
    if config.model_type == "siglip2":
        size, short_side = int(processor.max_num_patches**0.5) * vision.patch_size, None
    else:
        size, short_side = vision.image_size, processor.size.get("shortest_edge")
    return Preprocessing(
        size=size,
        short_side=short_side and max(short_side, size),
        resample=int(processor.resample),
        mean=tuple(processor.image_mean),
        std=tuple(processor.image_std),
    )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Hush transformers, whose warnings about stock models no user can act on."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        raise RattaError(f"the model {name} cannot be loaded: {first_line(error)}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
