"""Models from open_clip, such as BioCLIP and MobileCLIP."""

import hashlib
import importlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._encoders.identity import FINGERPRINT_DIGITS, ModelIdentity, Preprocessing
from ratta._encoders.models.hub import OPEN_CLIP as PREFIX
from ratta._encoders.models.torch_encoder import TorchEncoder

# From the start of each tensor. Indexes record fingerprints, so this may not change.
_WEIGHTS_HASHED = 1024
_OWN_CONFIG = ("hf-hub:", "local-dir:")
_PLAIN_SUFFIX = ":gelu"
"""After a tag that was trained with QuickGELU, this runs it with plain GELU, to match stored vectors."""
_QUICK = "quick_gelu"
_PLAIN = "gelu"


class OpenClipEncoder(TorchEncoder):
    """A model named `open_clip:ARCHITECTURE/TAG`, or with `hf-hub:NAME` or `local-dir:FOLDER`."""

    def __init__(self, name: str, device: str) -> None:
        super().__init__(device)
        open_clip = import_open_clip()
        if open_clip is None:
            raise UsageError(
                f'{name} needs the open-clip extra: in ratta\'s folder, run pip install ".[open-clip]"'
            )
        architecture = name.removeprefix(PREFIX)
        tag = None
        trained_quick = False
        if not architecture.startswith(_OWN_CONFIG):
            architecture, _, tag = architecture.removesuffix(_PLAIN_SUFFIX).partition("/")
            if not (config := open_clip.get_pretrained_cfg(architecture, tag)):
                raise UsageError(f"unknown model {name}; open_clip.list_pretrained() gives the known ones")
            trained_quick = bool(config.get("quick_gelu"))
        kept_plain = trained_quick and name.endswith(_PLAIN_SUFFIX)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "QuickGELU mismatch")  # Only where the name asks for it.
                # This factory insists on weights, where the others carry on with random ones.
                model = open_clip.create_model_from_pretrained(
                    architecture,
                    tag,
                    force_quick_gelu=trained_quick and not kept_plain,
                    return_transform=False,
                )
            self._tokenizer = open_clip.get_tokenizer(architecture)
        except Exception as error:
            raise RattaError(f"the model {name} cannot be loaded: {first_line(error)}") from error
        self._model = model.eval().requires_grad_(False).to(device)
        self.logit_scale = float(model.logit_scale.exp())
        self.logit_bias = None if model.logit_bias is None else float(model.logit_bias)
        dimension = self.text_tower(self._tokenizer([""]).to(device)).shape[1]
        preprocessing = _preprocessing(model.visual.preprocess_cfg, name)
        fingerprint = _fingerprint(model)
        if any(type(layer).__name__ == "QuickGELU" for layer in model.modules()):
            fingerprint = _with_activation(fingerprint, _QUICK)
        elif kept_plain:
            fingerprint = _with_activation(fingerprint, _PLAIN)
        self.identity = ModelIdentity(name, None, fingerprint, dimension, preprocessing)

    @property
    def token_embedding(self) -> nn.Module:
        tower = getattr(self._model, "text", self._model)
        if not hasattr(tower, "token_embedding"):
            raise UsageError(f"the text tower of {self.identity.name} does not support prompt tuning")
        return tower.token_embedding

    def tokenize(self, texts: Sequence[str]) -> tuple[Tensor, list[bool]]:
        tokens = self._tokenizer(list(texts))
        longer = self._tokenizer(list(texts), context_length=tokens.shape[1] + 1)
        return tokens, (longer[:, :-1] != tokens).any(1).tolist()

    def text_tower(self, tokens: Tensor) -> Tensor:
        return self._model.encode_text(tokens)

    def vision_tower(self, pixels: Tensor) -> Tensor:
        return self._model.encode_image(pixels)


def migrated(recorded: ModelIdentity, loaded: ModelIdentity) -> ModelIdentity:
    """Return a record in today's form. An older one has the fingerprint of the weights alone."""
    with_quick, with_plain = (_with_activation(recorded.fingerprint, each) for each in (_QUICK, _PLAIN))
    if loaded.fingerprint not in (with_quick, with_plain):
        return recorded
    if _defaults_to_plain(recorded.name):
        return replace(recorded, name=recorded.name + _PLAIN_SUFFIX, fingerprint=with_plain)
    return replace(recorded, fingerprint=with_quick)


def import_open_clip() -> Any:
    """Return the module, or None if it is not installed."""
    try:
        return importlib.import_module("open_clip")
    except Exception as error:  # A torchvision for another torch fails in many ways.
        if isinstance(error, ModuleNotFoundError) and error.name == "open_clip":
            return None
        cause = torchvision_fault() or f"open_clip cannot be imported: {first_line(error)}"
        raise RattaError(cause) from None


def torchvision_fault() -> str | None:
    """Return the cause and the cure, if torchvision is installed and cannot be imported."""
    try:
        installed = version("torchvision")
        importlib.import_module("torchvision")
    except PackageNotFoundError:
        return None
    except Exception:
        return (
            f"torchvision {installed} does not work with torch {torch.__version__}; install the two "
            "together, from one source: pip install --force-reinstall torch torchvision"
        )
    return None


def _defaults_to_plain(name: str) -> bool:
    architecture = name.removeprefix(PREFIX).partition("/")[0]
    if not name.startswith(PREFIX) or architecture.startswith(_OWN_CONFIG):
        return False
    return not (import_open_clip().get_model_config(architecture) or {}).get("quick_gelu")


def _with_activation(fingerprint: str, activation: str) -> str:
    """The same weights give other vectors under another activation."""
    return hashlib.sha256(f"{fingerprint} {activation}".encode()).hexdigest()[:FINGERPRINT_DIGITS]


def _preprocessing(config: dict, name: str) -> Preprocessing:
    sides = {config["size"]} if isinstance(config["size"], int) else set(config["size"])
    if len(sides) > 1 or config["resize_mode"] == "longest":
        raise UsageError(f"{name} takes padded or oblong images, which ratta does not support")
    size = sides.pop()
    resample = (
        Image.Resampling.BILINEAR if config["interpolation"] == "bilinear" else Image.Resampling.BICUBIC
    )
    short_side = size if config["resize_mode"] == "shortest" else None
    return Preprocessing(size, short_side, int(resample), tuple(config["mean"]), tuple(config["std"]))


def _fingerprint(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for _, weights in sorted(model.named_parameters(), key=lambda pair: pair[0]):
        first = weights.flatten()[:_WEIGHTS_HASHED]
        digest.update(first.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:FINGERPRINT_DIGITS]
