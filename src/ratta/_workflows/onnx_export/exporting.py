"""Joining the resizing, the tower and a method's head, and writing them as one file."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
from onnx import helper
from PIL.Image import Resampling

from ratta._base.errors import UsageError
from ratta._base.files import check_outputs, write_bytes
from ratta._base.version import VERSION
from ratta._classifier.choices import Choices
from ratta._core.familiarity import FEWEST_REFERENCES
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.graphs.network import exported
from ratta._encoders.identity import ModelIdentity, Preprocessing
from ratta._encoders.models import hub
from ratta._encoders.models.checkpoint import Checkpoint
from ratta._encoders.models.transformers_models import Towers
from ratta._setup.setup import Setup
from ratta._workflows.onnx_export import familiarity, heads, outputs, resizing
from ratta._workflows.onnx_export.graph import Graph, Traced

_METHODS = ("ratta-plus", "text", "zero-shot")
_BATCH = "batch"
_CHANNELS = 3
_SUMMARY = (
    "Give `image`: upright 8-bit RGB pixels [batch, height, width, 3] of any size. `probabilities` follow "
    f"the metadata's `classes`. `label` is a place in that list, or {heads.NO_LABEL} for no label."
)


def export_onnx(setup: Setup, method: str, choices: Choices, path: Path, unfamiliar: bool = False) -> None:
    if method not in _METHODS:
        raise UsageError(
            f"the method {method} cannot be exported to ONNX; choose from {', '.join(_METHODS)} with --method"
        )
    check_outputs([path], setup.input_files())
    identity = setup.encoder.identity
    if identity.name.startswith(hub.OPEN_CLIP):
        raise UsageError(
            f"{identity.name} cannot be exported to ONNX, which takes a transformers model, not open_clip's"
        )
    folder, _ = hub.locate(identity.name, identity.revision)
    check_outputs([path], folder.iterdir())
    archive = setup.familiarity if unfamiliar else None
    if unfamiliar and archive is None:
        raise UsageError(
            f"--unfamiliar needs an index or examples of at least {FEWEST_REFERENCES} images, "
            "or a classifier that ratta 0.3 or later compiled from those"
        )

    graph = Graph()
    embeddings, features = _tower(graph, folder, identity)
    vectors = heads.unit(embeddings)
    answers = heads.answers(vectors, setup, method, features)
    facts = outputs.add_outputs(graph, answers, setup, method, choices.min_score)
    if archive is not None:
        verdicts = familiarity.unfamiliar(vectors, features.reshape(0, -1), archive, identity.dimension)
        graph.output("unfamiliar", verdicts, [_BATCH])

    model = graph.model()
    model.producer_name = "ratta"
    model.producer_version = VERSION
    model.doc_string = _SUMMARY
    helper.set_model_props(model, _metadata(setup, method, choices, facts))
    write_bytes(path, model.SerializeToString())


def _tower(graph: Graph, folder: Path, identity: ModelIdentity) -> list[Traced]:
    """Add all from the input to the tower's end, and return its embeddings and features."""
    preprocessing = identity.preprocessing
    size = preprocessing.size
    images = graph.input("image", np.uint8, [_BATCH, "height", "width", _CHANNELS])
    pixels = resizing.normalised(resizing.resized(images, preprocessing), preprocessing)
    pixels = graph.named("pixels", pixels, [_BATCH, _CHANNELS, size, size])
    towers = Towers(Checkpoint(identity.name, folder, identity.revision), CPU)
    network = exported(towers.vision_module(), (_CHANNELS, size, size))
    return graph.include(network.giving(["embeddings", "features"]), pixels)


def _metadata(setup: Setup, method: str, choices: Choices, more: dict[str, object]) -> dict[str, str]:
    identity = setup.encoder.identity
    facts = {
        "classes": setup.classes.names,
        "preprocessing": _steps(identity.preprocessing),
        "method": method,
        "min_score": choices.min_score,
        # A model with no revision is a folder, whose path is nobody else's business.
        "model": {
            "name": identity.name if identity.revision else None,
            "revision": identity.revision,
            "fingerprint": identity.fingerprint,
        },
    }
    return {key: json.dumps(value) for key, value in (facts | more).items()}


def _steps(preprocessing: Preprocessing) -> dict[str, object]:
    return {
        "size": preprocessing.size,
        "short_side": preprocessing.short_side,
        "filter": Resampling(preprocessing.resample).name.lower(),
        "mean": preprocessing.mean,
        "std": preprocessing.std,
        **asdict(preprocessing.rendering),
    }
