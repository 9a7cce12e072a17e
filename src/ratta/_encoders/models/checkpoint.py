"""A transformers model's files, and what is known of it without loading it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ratta._base.errors import RattaError, first_line
from ratta._encoders.identity import ModelIdentity, digest_of, parse_model, sampled_digest, whole_digest
from ratta._encoders.models import hub
from ratta._encoders.remembered import remembered

# All that decides a vector, apart from the weights.
_SETTINGS_FILES = ("*config.json", "*token*", "vocab*", "merges.txt", "*.model")


class ModelFacts(NamedTuple):
    identity: ModelIdentity
    logit_scale: float
    logit_bias: float | None
    depth: int
    """The number of layers in the vision tower."""


class Checkpoint:
    def __init__(self, name: str, folder: Path, revision: str | None) -> None:
        self.name = name
        self.folder = folder
        self.revision = revision
        with explaining(name):
            self._weights = whole_digest(hub.weight_files(folder))
            settings = {path for pattern in _SETTINGS_FILES for path in folder.glob(pattern)}
            self.key = digest_of(self._weights, whole_digest(filter(Path.is_file, settings)))

    def fingerprint(self, layout: object) -> str:
        """`layout` holds the settings under which the same weights would give other vectors."""
        return sampled_digest(hub.weight_files(self.folder)) + digest_of(self._weights, layout)

    def facts(self, from_model: Callable[[], ModelFacts]) -> ModelFacts:
        """`from_model` is called once for all runs."""

        def find_out() -> dict[str, Any]:
            found = from_model()
            return found._asdict() | {"identity": found.identity.to_json()}

        stated = remembered(f"models/{self.key}", find_out)
        identity = replace(parse_model(stated["identity"]), name=self.name, revision=self.revision)
        return ModelFacts(**stated | {"identity": identity})


@contextmanager
def explaining(name: str, likelier_cause: Callable[[], str | None] = lambda: None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = likelier_cause() or first_line(error)
        raise RattaError(f"the model {name} cannot be loaded: {cause}") from error
