"""The small model behind `--speed`: DINOv2-small on few pixels, at about a sixth of SigLIP's cost."""

import os
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.work import log
from ratta._core.arrays import Array
from ratta._encoders.cache import EmbeddingCache
from ratta._encoders.encoder import pixels_of
from ratta._encoders.graphs.backends import Runner, Tower
from ratta._encoders.graphs.opening import open_tower
from ratta._encoders.graphs.samples import sample_pixels
from ratta._encoders.identity import ModelIdentity, Preprocessing, whole_digest
from ratta._encoders.views.kinds import plain_view
from ratta._inputs.images.rendering import AUTOMATIC, Rendering

if TYPE_CHECKING:
    from ratta._encoders.graphs.modules import TowerModule

MODEL = "facebook/dinov2-small"
FOLDER_VARIABLE = "RATTA_FIRST_STAGE"
SIDE = 140
"""The side in pixels, which gives ten patches each way."""
WEIGHTS = np.array([0.15, 0.15, 0.1, 0.15, 0.45], np.float32)
"""The weights of its outputs: the mean patch after each quarter of the layers, and then the class token."""
BATCH = 32
_FILES = ("config.json", "model.safetensors")
_MEAN = (0.485, 0.456, 0.406)
_STD = (0.229, 0.224, 0.225)
_IMAGES_A_RUN = 2


class FirstStage:
    def __init__(self, rendering: Rendering, backend: str) -> None:
        """`backend` is the full model's `Encoder.backend`."""
        self._folder, self._key = locate_dinov2("--speed")
        self._backend = backend
        self._preprocessing = dinov2_preprocessing(SIDE, rendering)
        # An entry of the cache is one vector of any width, so the outputs are stored end to end.
        self.cache = EmbeddingCache(ModelIdentity(MODEL, None, self._key, 1, self._preprocessing), backend)

    def view(self, image: Image.Image) -> Image.Image:
        return plain_view(image, self._preprocessing)

    def embed(self, views: Sequence[Image.Image]) -> Array:
        """Return the features [images, outputs, width]."""
        return self._runner.run(pixels_of(views, self._preprocessing))[0]

    @cached_property
    def _runner(self) -> Runner:
        samples = partial(sample_pixels, self._preprocessing)
        tower = Tower("the first stage", f"{self._key}-first-stage", self._module, samples, _IMAGES_A_RUN)
        return open_tower(tower, self._backend)

    def _module(self) -> "TowerModule":
        from ratta._encoders.models.first_stage_tower import first_stage_module

        return first_stage_module(self._folder, SIDE)


def dinov2_preprocessing(side: int, rendering: Rendering = AUTOMATIC) -> Preprocessing:
    return Preprocessing(side, None, Image.Resampling.BICUBIC, _MEAN, _STD, rendering)


def locate_dinov2(flag: str) -> tuple[Path, str]:
    """Return the model's folder and a hash of its files. `flag` is the option that needs it."""
    folder = _folder(flag)
    return folder, whole_digest(folder / name for name in _FILES)


def _folder(flag: str) -> Path:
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
    log.info("Downloading %s, which %s needs. This happens once.", MODEL, flag)
    try:
        config, _ = (huggingface_hub.hf_hub_download(MODEL, name) for name in _FILES)
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise RattaError(
            f"{flag} needs {MODEL}, which cannot be downloaded ({first_line(error.__cause__ or error)}); "
            f"connect to the network once, or name its folder in {FOLDER_VARIABLE}"
        ) from error
    return Path(config).parent
