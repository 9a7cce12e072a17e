"""An encoder whose towers run in torch, on any device."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from ratta._core.arrays import Array
from ratta._encoders.devices.choosing import Fitting, limit_threads
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.encoder import BRIGHTEST, Encoder
from ratta._encoders.views.device_crops import crops
from ratta._encoders.views.kinds import Views, plain_view


class TorchEncoder(Encoder):
    def __init__(self, device: str) -> None:
        limit_threads()
        self.device = device
        self._fitting = Fitting(device)

    @abstractmethod
    def tokenize(self, texts: Sequence[str]) -> tuple[Tensor, list[bool]]:
        """Return the token ids [texts, positions], and whether each text was cut."""

    @abstractmethod
    def text_tower(self, tokens: Tensor) -> Tensor:
        """Embed tokens [texts, positions] as [texts, dim], not yet normalised."""

    @abstractmethod
    def vision_tower(self, pixels: Tensor) -> Tensor:
        """Embed pixels [images, 3, size, size] as [images, dim], not yet normalised."""

    @property
    @abstractmethod
    def token_embedding(self) -> nn.Module:
        """The text tower's first layer, where prompt tuning puts its own vectors."""

    def in_torch(self) -> Self:
        return self

    def run_text(self, tokens: Tensor) -> Tensor:
        """Do `text_tower` at this encoder's precision."""
        with self._narrow():
            return self.text_tower(tokens)

    def run_vision(self, pixels: Tensor) -> Tensor:
        with self._narrow():
            return self.vision_tower(pixels)

    def text_batch(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        tokens, cut = self.tokenize(texts)
        return self._run(self.run_text, tokens.to(self.device)), cut

    def view_batch(self, views: Sequence[Image.Image]) -> Array:
        return self._run(self.run_vision, self._pixels(views))

    @property
    def crops_on_device(self) -> bool:
        return self.device != CPU

    def _embed_real_views(self, images: Sequence[Image.Image], views: Views) -> Array:
        if views.kind == "crops" and views.count and self.crops_on_device:
            return np.stack([self._embed_crops(image, views) for image in images])
        return super()._embed_real_views(images, views)

    def _embed_crops(self, image: Image.Image, views: Views) -> Array:
        preprocessing = self.identity.preprocessing
        plain = self._pixels([plain_view(image, preprocessing)])
        whole = self._pixels([image])[0]
        pixels = torch.cat([plain, crops(whole, preprocessing.size, views)])
        return np.concatenate([self._run(self.run_vision, batch) for batch in pixels.split(self.batch_size)])

    def _run(self, tower: Callable[[Tensor], Tensor], inputs: Tensor) -> Array:
        return self._run_raw(lambda some: normalize(tower(some).float(), dim=-1), inputs)

    @torch.no_grad()
    def _run_raw(self, tower: Callable[[Tensor], Tensor], inputs: Tensor) -> Array:
        return self._fitting.run(lambda some: tower(some).cpu(), inputs).numpy()

    def _narrow(self) -> torch.autocast:
        kind = torch.device(self.device).type
        return torch.autocast(kind, torch.float16, enabled=self.precision == "fp16")

    def _pixels(self, views: Sequence[Image.Image]) -> Tensor:
        """Do `pixels_of` on the device, so that a quarter as many bytes travel to it."""
        preprocessing = self.identity.preprocessing
        pixels = torch.from_numpy(np.stack([np.asarray(view) for view in views])).to(self.device)
        pixels = pixels.permute(0, 3, 1, 2).contiguous() / BRIGHTEST
        mean = pixels.new_tensor(preprocessing.mean)[:, None, None]
        std = pixels.new_tensor(preprocessing.std)[:, None, None]
        return (pixels - mean) / std
