"""Finding a model's files. The network is used only for a model that is not yet on this machine."""

import json
import os
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors as hub_errors

from ratta._base.errors import RattaError, UsageError, first_line
from ratta._base.work import log

OPEN_CLIP = "open_clip:"
"""Starts the name of a model that open_clip finds and loads."""
MODEL_TYPES = ("clip", "siglip", "siglip2")
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference. transformers reads the second kind with a restricted unpickler.
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def locate(name: str, revision: str | None = None) -> tuple[Path, str | None]:
    """The folder that holds a model, and its revision if it came from the hub."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        _check_type(folder / "config.json", name)
        if not weight_files(folder):
            raise UsageError(f"the model folder {name} holds no weights (model.safetensors)")
        return folder, None
    if folder.is_absolute() or name.startswith("."):
        raise UsageError(f"no such model folder: {name}")
    try:
        folder = _cached(name, revision) or _download(name, revision)
    except (hub_errors.HFValidationError, hub_errors.RevisionNotFoundError) as error:
        raise _unknown(name) from error
    except (hub_errors.RepositoryNotFoundError, hub_errors.RemoteEntryNotFoundError) as error:
        raise _unknown(name) from error
    except RattaError:
        raise
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        if _was_refused(error):
            raise _unknown(name) from error
        raise RattaError(
            f"the model {name} is not on this machine and cannot be downloaded "
            f"({first_line(error.__cause__ or error)}); connect to the network once, or name a model folder"
        ) from error
    return folder, folder.name


def weight_files(folder: Path) -> list[Path]:
    for pattern in _WEIGHTS:
        if files := list(folder.glob(pattern)):
            return files
    return []


def _cached(name: str, revision: str | None) -> Path | None:
    config = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    _check_type(Path(config), name)
    folder = Path(config).parent
    return folder if _is_complete(folder) else None


def _is_complete(folder: Path) -> bool:
    """Another program may have fetched only part of the model, or a download may have been stopped."""
    present = set(os.listdir(folder))
    shards = {
        shard
        for index in folder.glob("model*.index.json")
        for shard in _read_json(index)["weight_map"].values()
    }
    has_processor = present & {"preprocessor_config.json", "processor_config.json"}
    has_tokenizer = present & {"tokenizer.json", "vocab.json", "spiece.model", "tokenizer.model"}
    return bool(weight_files(folder) and has_processor and has_tokenizer and shards <= present)


def _download(name: str, revision: str | None) -> Path:
    config = huggingface_hub.hf_hub_download(name, "config.json", revision=revision)
    _check_type(Path(config), name)
    log.info("Downloading %s. This happens once.", name)
    for patterns in (_SMALL_FILES, *_WEIGHTS):
        folder = Path(huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=patterns))
        if weight_files(folder):
            break
    if not _is_complete(folder):
        raise RattaError(f"the model {name} is incomplete; connect to the network and try again")
    return folder


def _check_type(config: Path, name: str) -> None:
    try:
        kind = _read_json(config).get("model_type")
    except (OSError, ValueError, AttributeError):
        raise UsageError(f"{name} is not a transformers model: it has no readable config.json") from None
    if kind not in MODEL_TYPES:
        raise UsageError(f"{name} is a {kind} model; ratta needs CLIP, SigLIP or SigLIP2")


def _read_json(path: Path) -> dict:
    return json.loads(path.read_bytes())


def _was_refused(error: BaseException | None) -> bool:
    if error is None:
        return False
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status in _REFUSALS or _was_refused(error.__cause__)


def _unknown(name: str) -> UsageError:
    return UsageError(
        f"unknown model {name}: it is neither a folder nor a transformers model that the hub lets you read"
    )
