"""Finish sorting an archive of images to a goal, for few looks, with proof."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ratta._base import version as _version
from ratta._base.errors import ImageError, RattaError, UsageError

if TYPE_CHECKING:
    from ratta._base.prediction import Prediction
    from ratta._classifier.classifier import Classifier
    from ratta._index.index import Index
    from ratta._inputs.settings import Settings
    from ratta._project.project import Project
    from ratta._research.bench.evaluate import evaluate

__all__ = [
    "Classifier",
    "ImageError",
    "Index",
    "Prediction",
    "Project",
    "RattaError",
    "Settings",
    "UsageError",
    "evaluate",
]
__version__ = _version.VERSION

# Loaded on first use, so that `import ratta` does not wait for torch.
_HOMES = {
    "Classifier": "ratta._classifier.classifier",
    "Index": "ratta._index.index",
    "Prediction": "ratta._base.prediction",
    "Project": "ratta._project.project",
    "Settings": "ratta._inputs.settings",
    "evaluate": "ratta._research.bench.evaluate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ratta' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
