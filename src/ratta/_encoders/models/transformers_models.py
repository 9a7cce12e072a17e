"""CLIP, SigLIP and SigLIP2 through transformers."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from ratta._core.arrays import Array
from ratta._encoders.encoder import Embedded, feature_layers
from ratta._encoders.graphs.modules import TowerModule
from ratta._encoders.identity import ModelIdentity, Preprocessing
from ratta._encoders.models.checkpoint import Checkpoint, ModelFacts, explaining
from ratta._encoders.models.open_clip_models import torchvision_fault
from ratta._encoders.models.torch_encoder import TorchEncoder
from ratta._encoders.views.kinds import Views, window_overlaps
from ratta._encoders.views.pooling import pool_windows

# Settings that change a tower's vectors and not the shapes of its weights. Indexes record their hash.
_LAYOUT = ("hidden_act", "layer_norm_eps", "num_attention_heads", "num_hidden_layers")


class VisionOutputs(NamedTuple):
    embeddings: Tensor
    """The embeddings [images, dim], not yet normalised."""
    features: Tensor
    """The features of `Embedded`."""
    patch_tokens: Tensor
    """The tokens of `Encoder.patch_tokens`."""
    last_tokens: Tensor
    """The tokens [images, patches, width] that the head pools."""


class Towers:
    """A checkpoint in torch. Each tower is loaded when it is first used, and so is transformers."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._checkpoint = checkpoint
        self._device = device

    @cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @cached_property
    def tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    @cached_property
    def vision(self) -> Any:
        """The whole model of transformers, but for the text tower."""
        return self._model_without("text_model")

    @cached_property
    def text(self) -> Any:
        """The whole model of transformers, but for the vision tower."""
        return self._model_without("vision_model")

    def facts(self) -> ModelFacts:
        model = self.vision
        config = self.config
        is_clip = config.model_type == "clip"
        dimension = config.projection_dim if is_clip else config.vision_config.hidden_size
        preprocessing = _preprocessing(config, self._load("AutoImageProcessor"))
        towers = (config.vision_config, config.text_config)
        layout = [getattr(tower, name) for tower in towers for name in _LAYOUT]
        identity = ModelIdentity("", None, self._checkpoint.fingerprint(layout), dimension, preprocessing)
        bias = None if is_clip else float(model.logit_bias)
        return ModelFacts(
            identity, float(model.logit_scale.exp()), bias, config.vision_config.num_hidden_layers
        )

    def read(self, tokens: Tensor) -> Tensor:
        """Embed tokens [texts, positions] as [texts, dim]."""
        return self.text.get_text_features(input_ids=tokens).pooler_output

    def see(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `embeddings` and `last_tokens` of pixels [images, 3, size, size]."""
        result = self.vision.get_image_features(**self._vision_inputs(pixels))
        return result.pooler_output, result.last_hidden_state

    def see_layers(self, pixels: Tensor) -> VisionOutputs:
        result = self.vision.get_image_features(**self._vision_inputs(pixels), output_hidden_states=True)
        vision = self.config.vision_config
        first_patch = int(self.config.model_type == "clip")  # CLIP has a class token.
        layers = [result.hidden_states[layer] for layer in feature_layers(vision.num_hidden_layers)]
        patches = layer_norm(torch.stack(layers, 1)[:, :, first_patch:].float(), [vision.hidden_size])
        features = torch.stack([patches.mean(2), patches.std(2)], 2)
        return VisionOutputs(result.pooler_output, features, patches, result.last_hidden_state)

    def vision_module(self) -> TowerModule:
        def run(pixels: Tensor) -> VisionOutputs:
            outputs = self.see_layers(pixels)
            if self.config.model_type == "clip":
                return outputs
            # This gives the head's own result, for a small part of its work.
            whole = pool_windows(self.vision.vision_model.head, outputs.last_tokens, torch.ones(1, 1))
            return outputs._replace(embeddings=whole[:, 0])

        return TowerModule(
            self.vision, run, VisionOutputs._fields, self.config.vision_config.num_attention_heads
        )

    def text_module(self) -> TowerModule:
        """Return SigLIP's text tower after its table of tokens, which is large and takes no work."""
        tower = self.text.text_model
        *layers, last = tower.encoder.layers

        def run(token_vectors: Tensor) -> list[Tensor]:
            tokens = tower.embeddings(inputs_embeds=token_vectors)
            for layer in layers:
                tokens = layer(tokens, None)
            # Only the last position is read, so the last layer's MLP need see no other.
            token = (tokens + last.self_attn(last.layer_norm1(tokens))[0])[:, -1:]
            token = token + last.mlp(last.layer_norm2(token))
            return [tower.head(tower.final_layer_norm(token[:, 0]))]

        return TowerModule(tower, run, ["embeddings"], self.config.text_config.num_attention_heads)

    def _vision_inputs(self, pixels: Tensor) -> dict[str, Tensor | None]:
        if self.config.model_type != "siglip2":
            return {"pixel_values": pixels}
        # The NaFlex models take a row of patches, of any shape. ratta gives them a square one.
        side = self.config.vision_config.patch_size
        grid = int(pixels.shape[2]) // side
        patches = pixels.reshape(-1, pixels.shape[1], grid, side, grid, side).permute(0, 2, 4, 3, 5, 1)
        return {
            "pixel_values": patches.flatten(3).flatten(1, 2),
            "pixel_attention_mask": None,
            "spatial_shapes": torch.tensor([[grid, grid]], device=pixels.device).expand(pixels.shape[0], 2),
        }

    def _load(self, kind: str) -> Any:
        with hushed() as transformers, self._explaining():
            loader = getattr(transformers, kind)
            return loader.from_pretrained(self._checkpoint.folder, trust_remote_code=False)

    def _model_without(self, tower: str) -> Any:
        config = self.config
        with hushed() as transformers, self._explaining():
            kind = _without(transformers.MODEL_MAPPING[type(config)], tower)
            model, report = kind.from_pretrained(
                self._checkpoint.folder, dtype=torch.float32, output_loading_info=True
            )
            if report["missing_keys"]:  # transformers would carry on with random weights.
                raise ValueError(f"its weights lack {sorted(report['missing_keys'])[0]}")
        return model.eval().requires_grad_(False).to(self._device)

    def _explaining(self) -> AbstractContextManager[None]:
        return explaining(self._checkpoint.name, torchvision_fault)


def _without(whole: Any, tower: str) -> Any:
    """transformers lays a model out with no weights, and then reads only those that it has a place for."""

    def lay_out(model: Any, config: Any) -> None:
        whole.__init__(model, config)
        delattr(model, tower)

    # transformers looks up how to treat a model by its name and its module.
    return type(whole.__name__, (whole,), {"__init__": lay_out, "__module__": whole.__module__})


class TransformersEncoder(TorchEncoder):
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(device)
        self.towers = Towers(checkpoint, device)
        self.identity, self.logit_scale, self.logit_bias, depth = checkpoint.facts(self.towers.facts)
        self.feature_layers = feature_layers(depth)
        self.files_digest = checkpoint.key
        self.can_pool = self.logit_bias is not None

    @property
    def token_embedding(self) -> nn.Module:
        return self.towers.text.text_model.embeddings.token_embedding

    def tokenize(self, texts: Sequence[str]) -> tuple[Tensor, list[bool]]:
        # SigLIP was trained on lower case, and is read at its last position, so it needs all its padding.
        lowered = [text.lower() for text in texts]
        length = self.towers.config.text_config.max_position_embeddings
        tokens = self.towers.tokenizer(
            lowered,
            padding="max_length" if self.logit_bias is not None else "longest",
            padding_side="right",
            truncation=True,
            max_length=length,
            return_tensors="pt",
        )["input_ids"]
        longer = self.towers.tokenizer(lowered, truncation=True, max_length=length + 1)["input_ids"]
        return tokens, [len(ids) > length for ids in longer]

    def token_vectors(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        """Return the input [texts, positions, width] of `text_module`, and whether each text was cut."""
        tokens, cut = self.tokenize(texts)
        return self.token_embedding(tokens).numpy(), cut

    def text_tower(self, tokens: Tensor) -> Tensor:
        return self.towers.read(tokens)

    def vision_tower(self, pixels: Tensor) -> Tensor:
        return self.towers.see(pixels)[0]

    def feature_batch(self, views: Sequence[Image.Image]) -> Embedded:
        def joined(pixels: Tensor) -> Tensor:
            outputs = self._see_layers(pixels)
            return torch.cat([normalize(outputs.embeddings.float()), outputs.features.flatten(1)], 1)

        embeddings, features = np.hsplit(
            self._run_raw(joined, self._pixels(views)), [self.identity.dimension]
        )
        return Embedded(embeddings, features.reshape(len(views), len(self.feature_layers), 2, -1))

    def token_batch(self, views: Sequence[Image.Image]) -> Array:
        return self._run_raw(lambda pixels: self._see_layers(pixels).patch_tokens, self._pixels(views))

    def _see_layers(self, pixels: Tensor) -> VisionOutputs:
        with self._narrow():
            return self.towers.see_layers(pixels)

    def pooled_batch(self, plain: Sequence[Image.Image], views: Views) -> Array:
        def pooled(pixels: Tensor) -> Tensor:
            with self._narrow():
                _, tokens = self.towers.see(pixels)
            return self._pool(tokens.float(), views)

        return self._run(pooled, self._pixels(plain))

    def pool_tokens(self, tokens: Array, views: Views) -> Array:
        """Do `pooled_batch`, from the [images, patches, width] of a tower that ran elsewhere."""
        return self._run(partial(self._pool, views=views), torch.from_numpy(tokens))

    def _pool(self, tokens: Tensor, views: Views) -> Tensor:
        overlaps = window_overlaps(views, grid=round(tokens.shape[1] ** 0.5))
        head = self.towers.vision.vision_model.head
        return pool_windows(head, tokens, torch.from_numpy(overlaps).to(tokens))


def _preprocessing(config: Any, processor: Any) -> Preprocessing:
    vision = config.vision_config
    if config.model_type == "siglip2":
        size = int(processor.max_num_patches**0.5) * vision.patch_size
        short_side = None
    else:
        size = vision.image_size
        short_side = processor.size.get("shortest_edge")
    return Preprocessing(
        size=size,
        short_side=short_side and max(short_side, size),
        resample=int(processor.resample),
        mean=tuple(processor.image_mean),
        std=tuple(processor.image_std),
    )


@contextmanager
def hushed() -> Iterator[Any]:
    """Give transformers, kept quiet: no user can act on its warnings about stock models."""
    import transformers

    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    hub_bars = not are_progress_bars_disabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
        # transformers switches the hub's bars along with its own.
        if hub_bars == are_progress_bars_disabled():
            restore = enable_progress_bars if hub_bars else disable_progress_bars
            restore()
