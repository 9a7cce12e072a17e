"""The tuned CPU path: a transformers model whose towers run in OpenVINO.

Once the vision tower is converted, a plain image needs neither torch nor transformers.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL import Image

from ratta._base.cache_folder import cache_folder
from ratta._base.work import log
from ratta._core.arrays import Array, unit
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.encoder import Embedded, Encoder, feature_layers, pixels_of
from ratta._encoders.graphs.openvino_graphs import Graph, release, remove_older_graphs
from ratta._encoders.models.checkpoint import Checkpoint
from ratta._encoders.views.kinds import Views

if TYPE_CHECKING:
    from torch import nn

    from ratta._encoders.models.transformers_models import Towers, TransformersEncoder

_TEXTS_AT_ONCE = 4


class OpenVinoEncoder(Encoder):
    def __init__(self, checkpoint: Checkpoint, precision: str) -> None:
        self._checkpoint = checkpoint
        self.precision = precision
        self.identity, self.logit_scale, self.logit_bias, depth = checkpoint.facts(
            lambda: self._towers().facts()
        )
        self.feature_layers = feature_layers(depth)
        self.files_digest = checkpoint.key
        self.can_pool = self.logit_bias is not None

    def in_torch(self) -> "TransformersEncoder":
        return self._twin

    def text_batch(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        tokens, cut = self._twin.tokenize(texts, padded=True)
        return unit(self._text(tokens.numpy())[0]), cut

    def view_batch(self, views: Sequence[Image.Image]) -> Array:
        return unit(self._vision(pixels_of(views, self.identity.preprocessing))[0])

    def feature_batch(self, views: Sequence[Image.Image]) -> Embedded:
        embeddings, features, *_ = self._vision(pixels_of(views, self.identity.preprocessing))
        return Embedded(unit(embeddings), features)

    def token_batch(self, views: Sequence[Image.Image]) -> Array:
        return self._vision(pixels_of(views, self.identity.preprocessing))[2]

    def pooled_batch(self, plain: Sequence[Image.Image], views: Views) -> Array:
        *_, tokens = self._vision(pixels_of(plain, self.identity.preprocessing))
        return self._twin.pool_tokens(tokens, views)

    @cached_property
    def _twin(self) -> "TransformersEncoder":
        from ratta._encoders.models.transformers_models import TransformersEncoder

        return TransformersEncoder(self._checkpoint, CPU)

    def _towers(self) -> "Towers":
        """New ones each time, so that their weights are freed after a conversion."""
        from ratta._encoders.models.transformers_models import Towers

        return Towers(self._checkpoint, CPU)

    @cached_property
    def _vision(self) -> Graph:
        size = self.identity.preprocessing.size
        return self._graph("vision", np.zeros((1, 3, size, size), np.float32))

    @cached_property
    def _text(self) -> Graph:
        example, _ = self._twin.tokenize(["a photo"] * _TEXTS_AT_ONCE, padded=True)
        return self._graph("text", example.numpy())

    def _graph(self, tower: Literal["vision", "text"], example: Array) -> Graph:
        weights = "int8-grouped" if self.precision == "int8" else "float"
        root = cache_folder() / "openvino"
        remove_older_graphs(root)
        folder = root / f"{self._checkpoint.key}-{release()}-{tower}-{weights}"

        @contextmanager
        def converting() -> Iterator["nn.Module"]:
            log.info("Converting the %s tower for this processor. This happens once.", tower)
            with self._towers().traceable(tower) as module:
                yield module

        return Graph(folder, converting, example, self.precision)
