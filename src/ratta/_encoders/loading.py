"""From a model's name to a loaded encoder, on the best device. Only a branch that needs torch imports it."""

import os
from dataclasses import replace
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._encoders.devices.hardware import CPU, may_have_gpu
from ratta._encoders.encoder import Encoder
from ratta._encoders.graphs.backends import candidates
from ratta._encoders.graphs.graph_encoder import GraphEncoder
from ratta._encoders.identity import ModelIdentity
from ratta._encoders.models import hub
from ratta._encoders.models.checkpoint import Checkpoint
from ratta._encoders.runtime import AUTO, TORCH, Runtime

_LOCAL_OPEN_CLIP = f"{hub.OPEN_CLIP}local-dir:"


def load_encoder(name: str | os.PathLike[str], runtime: Runtime, revision: str | None = None) -> Encoder:
    encoder = _load(os.fspath(name), runtime, revision)
    preprocessing = replace(encoder.identity.preprocessing, rendering=runtime.rendering)
    encoder.identity = replace(encoder.identity, preprocessing=preprocessing)
    return encoder


def load_recorded(
    recorded: ModelIdentity, runtime: Runtime, owner: str, place: str | os.PathLike[str] | None = None
) -> Encoder:
    """Load the model that `owner`, an index or a file, was built with. `place` is where it has moved to."""
    recorded.check_choices(runtime, owner)
    runtime = replace(runtime, rendering=recorded.preprocessing.rendering)
    encoder = load_encoder(place or recorded.name, runtime, None if place else recorded.revision)
    if recorded.name.startswith(hub.OPEN_CLIP):
        from ratta._encoders.models.open_clip_models import migrated

        recorded = migrated(recorded, encoder.identity)
        if not place and recorded.name != encoder.identity.name:
            encoder = load_encoder(recorded.name, runtime)
    encoder.identity.check_against(recorded, owner)
    return encoder


def _load(name: str, runtime: Runtime, revision: str | None) -> Encoder:
    backend = runtime.chosen_backend()
    device = _device_for(name, runtime.device or AUTO, backend)
    # A folder is recorded by its full path, so that an index opens from any working directory.
    if name.startswith(_LOCAL_OPEN_CLIP):
        name = _LOCAL_OPEN_CLIP + str(Path(name.removeprefix(_LOCAL_OPEN_CLIP)).expanduser().resolve())
    if name.startswith(hub.OPEN_CLIP):
        from ratta._encoders.models.open_clip_models import OpenClipEncoder

        encoder: Encoder = OpenClipEncoder(name, device)
    else:
        folder, revision = hub.locate(name, revision)
        checkpoint = Checkpoint(name if revision else str(folder.resolve()), folder, revision)
        if device == CPU and candidates(backend):
            return GraphEncoder(checkpoint, backend)
        from ratta._encoders.models.transformers_models import TransformersEncoder

        encoder = TransformersEncoder(checkpoint, device)
    if device != CPU and backend == AUTO:
        encoder.precision = "fp16"
    return encoder


def _device_for(model: str, device: str, backend: str) -> str:
    if backend in (AUTO, TORCH):
        return _chosen(device)
    if device not in (AUTO, CPU) or model.startswith(hub.OPEN_CLIP):
        raise UsageError(f"the back end {backend} runs transformers models, on the CPU")
    if not candidates(backend):
        package = '"ratta[openvino]"' if backend.startswith("openvino") else "onnxruntime"
        raise UsageError(
            f"the back end {backend} is not installed: run pip install {package}, or leave it out"
        )
    return CPU


def _chosen(device: str) -> str:
    if device == CPU or (device == AUTO and not may_have_gpu()):
        return CPU
    from ratta._encoders.devices.choosing import choose_device

    chosen = choose_device(device)
    return CPU if chosen.type == CPU else str(chosen)
