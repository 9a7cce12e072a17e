"""The small model behind `--speed`: DINOv2-small on few pixels, at about a sixth of SigLIP's cost."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ratta._base.cache_folder import cache_folder
from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.work import log
from ratta._core.arrays import Array
from ratta._encoders.cache import EmbeddingCache
from ratta._encoders.encoder import pixels_of
from ratta._encoders.graphs.openvino_graphs import Graph, is_installed, release
from ratta._encoders.identity import ModelIdentity, Preprocessing, whole_digest
from ratta._encoders.views.kinds import plain_view
from ratta._inputs.images.rendering import Rendering

if TYPE_CHECKING:
    from torch import nn

MODEL = "facebook/dinov2-small"
FOLDER_VARIABLE = "RATTA_FIRST_STAGE"
SIDE = 140
"""Pixels: ten patches each way."""
WEIGHTS = np.array([0.15, 0.15, 0.1, 0.15, 0.45], np.float32)
"""Of its outputs: the mean patch after each quarter of the layers, for texture, and then the class token."""
BATCH = 32
_FILES = ("config.json", "model.safetensors")
_MEAN = (0.485, 0.456, 0.406)
_STD = (0.229, 0.224, 0.225)
_IMAGES_A_REQUEST = 4


class FirstStage:
    def __init__(self, rendering: Rendering, precision: str, in_torch: bool) -> None:
        """`precision` is the full model's."""
        self._folder = _locate()
        self._precision = "bf16" if precision == "bf16" else "fp32"
        self._in_torch = in_torch or not is_installed()
        self._preprocessing = Preprocessing(SIDE, None, Image.Resampling.BICUBIC, _MEAN, _STD, rendering)
        self._key = whole_digest(self._folder / name for name in _FILES)
        # An entry of the cache is one vector of any width, so the outputs are stored end to end.
        self.cache = EmbeddingCache(
            ModelIdentity(MODEL, None, self._key, 1, self._preprocessing), self._precision
        )

    def view(self, image: Image.Image) -> Image.Image:
        return plain_view(image, self._preprocessing)

    def embed(self, views: Sequence[Image.Image]) -> Array:
        """[images, outputs, width]."""
        return self._run(pixels_of(views, self._preprocessing))

    @cached_property
    def _run(self) -> Callable[[Array], Array]:
        if self._in_torch:
            from ratta._encoders.models.first_stage_tower import FirstStageTower

            return FirstStageTower(self._folder, SIDE).on_arrays
        folder = cache_folder() / "openvino" / f"{self._key}-{release()}-vision-first-stage"
        example = np.zeros((_IMAGES_A_REQUEST, 3, SIDE, SIDE), np.float32)
        graph = Graph(folder, self._converting, example, self._precision)
        return lambda pixels: graph(pixels)[0]

    @contextmanager
    def _converting(self) -> Iterator["nn.Module"]:
        from ratta._encoders.models.first_stage_tower import FirstStageTower
        from ratta._encoders.models.transformers_models import hushed

        log.info("Converting the first stage for this processor. This happens once.")
        with hushed():
            yield FirstStageTower(self._folder, SIDE)


def _locate() -> Path:
    if named := os.environ.get(FOLDER_VARIABLE):
        folder = Path(named).expanduser()
        if not all((folder / name).is_file() for name in _FILES):
            raise UsageError(
                f"{FOLDER_VARIABLE} must name a folder with the {' and '.join(_FILES)} of a DINOv2"
            )
        return folder
    import huggingface_hub

    cached = [huggingface_hub.try_to_load_from_cache(MODEL, name) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    log.info("Downloading %s, the first stage of --speed. This happens once.", MODEL)
    try:
        config, _ = (huggingface_hub.hf_hub_download(MODEL, name) for name in _FILES)
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise RattaError(
            f"--speed needs {MODEL}, which cannot be downloaded ({first_line(error.__cause__ or error)}); "
            f"connect to the network once, or name its folder in {FOLDER_VARIABLE}"
        ) from error
    return Path(config).parent
