"""From a model's name to a loaded encoder, on the best device."""

import os
from pathlib import Path

import torch

from ratta._encoders import hub
from ratta._encoders.encoder import Encoder
from ratta._encoders.open_clip_models import PREFIX, OpenClipEncoder
from ratta.errors import UsageError

_LOCAL_OPEN_CLIP = f"{PREFIX}local-dir:"


def load_encoder(name: str | os.PathLike[str], device: str = "auto", revision: str | None = None) -> Encoder:
    name, chosen = os.fspath(name), choose_device(device)
    # A folder is recorded by its full path, so that an index opens from any working directory.
    if name.startswith(_LOCAL_OPEN_CLIP):
        name = _LOCAL_OPEN_CLIP + str(Path(name.removeprefix(_LOCAL_OPEN_CLIP)).expanduser().resolve())
    if name.startswith(PREFIX):
        return OpenClipEncoder(name, chosen)
    folder, revision = hub.locate(name, revision)

    from ratta._encoders.transformers_models import TransformersEncoder  # Slow, so after the checks.

    return TransformersEncoder(name if revision else str(folder.resolve()), folder, revision, chosen)


def choose_device(name: str) -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, number = name.partition(":")
    if kind not in counts or not (name == kind or number.isdecimal()):
        raise UsageError(f"unknown device {name!r}; use auto, cpu, cuda, cuda:N or mps")
    if int(number or 0) >= counts[kind]:
        raise UsageError(f"the device {name} is not available on this machine")
    return torch.device(name)
