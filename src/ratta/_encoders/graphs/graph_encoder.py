"""The tuned CPU path: a transformers model whose towers run as graphs.

Once the vision tower is converted, a plain image needs neither torch nor transformers.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from ratta._core.arrays import Array, unit
from ratta._encoders.cache import EmbeddingCache
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.encoder import Embedded, Encoder, feature_layers, pixels_of
from ratta._encoders.graphs import samples
from ratta._encoders.graphs.backends import Runner, Tower, precision_of
from ratta._encoders.graphs.opening import open_tower
from ratta._encoders.models.checkpoint import Checkpoint
from ratta._encoders.views.kinds import Views

if TYPE_CHECKING:
    from ratta._encoders.models.transformers_models import Towers, TransformersEncoder

_TEXTS_A_RUN = 4
# Fewer are embedded in torch sooner than the text tower is converted.
_FEWEST_TEXTS_FOR_A_GRAPH = 200


class GraphEncoder(Encoder):
    def __init__(self, checkpoint: Checkpoint, backend: str) -> None:
        self._checkpoint = checkpoint
        self.backend = backend
        self.identity, self.logit_scale, self.logit_bias, depth = checkpoint.facts(
            lambda: self._towers().facts()
        )
        self.feature_layers = feature_layers(depth)
        self.files_digest = checkpoint.key
        self.can_pool = self.logit_bias is not None

    @cached_property
    def precision(self) -> str:  # type: ignore[override]
        return precision_of(self.backend) or self._vision.precision

    @cached_property
    def cache(self) -> EmbeddingCache:
        """The cache goes by what was asked for, so that reading it needs no graph."""
        return EmbeddingCache(
            self.identity, f"{precision_of(self.backend) or self.backend} {self.files_digest}"
        )

    def in_torch(self) -> "TransformersEncoder":
        return self._twin

    def text_batch(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        return self._twin.text_batch(texts)

    def view_batch(self, views: Sequence[Image.Image]) -> Array:
        return self.feature_batch(views).embeddings

    def feature_batch(self, views: Sequence[Image.Image]) -> Embedded:
        embeddings, features, _, _ = self._see(views)
        return Embedded(unit(embeddings), features)

    def token_batch(self, views: Sequence[Image.Image]) -> Array:
        _, _, patch_tokens, _ = self._see(views)
        return patch_tokens

    def pooled_batch(self, plain: Sequence[Image.Image], views: Views) -> Array:
        _, _, _, last_tokens = self._see(plain)
        return self._twin.pool_tokens(last_tokens, views)

    def _see(self, views: Sequence[Image.Image]) -> list[Array]:
        return self._vision.run(pixels_of(views, self.identity.preprocessing))

    def _text_batcher(self, count: int) -> Callable[[Sequence[str]], tuple[Array, list[bool]]]:
        # CLIP needs no padding, and leaving that out gains more than a graph of fixed length would.
        is_worth_a_graph = self.logit_bias is not None and count >= _FEWEST_TEXTS_FOR_A_GRAPH
        is_open = "_text" in vars(self)
        return self._graph_text_batch if is_worth_a_graph or is_open else self.text_batch

    def _graph_text_batch(self, texts: Sequence[str]) -> tuple[Array, list[bool]]:
        vectors, cut = self._twin.token_vectors(texts)
        return unit(self._text.run(vectors)[0]), cut

    @cached_property
    def _twin(self) -> "TransformersEncoder":
        from ratta._encoders.models.transformers_models import TransformersEncoder

        return TransformersEncoder(self._checkpoint, CPU)

    def _towers(self) -> "Towers":
        """Return new towers each time, so that their weights are freed after a conversion."""
        from ratta._encoders.models.transformers_models import Towers

        return Towers(self._checkpoint, CPU)

    @cached_property
    def _vision(self) -> Runner:
        tower = Tower(
            "the vision tower",
            f"{self._checkpoint.key}-vision-{'-'.join(map(str, self.feature_layers))}",
            lambda: self._towers().vision_module(),
            lambda: samples.sample_pixels(self.identity.preprocessing),
        )
        return open_tower(tower, self.backend)

    @cached_property
    def _text(self) -> Runner:
        tower = Tower(
            "the text tower",
            f"{self._checkpoint.key}-text",
            lambda: self._twin.towers.text_module(),
            lambda: self._twin.token_vectors(samples.TEXTS)[0],
            _TEXTS_A_RUN,
        )
        return open_tower(tower, self.backend)
