"""A transformers model's files, and what is known of it without loading it."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ratta._base.errors import RattaError, first_line
from ratta._encoders.identity import ModelIdentity, fingerprint, parse_model
from ratta._encoders.models import hub
from ratta._encoders.remembered import remembered

# How much of each fingerprint goes into the name under which a model's files are cached.
_CONFIG_DIGITS = 12
_WEIGHT_DIGITS = 20


class Facts(NamedTuple):
    identity: ModelIdentity
    logit_scale: float
    logit_bias: float | None


class Checkpoint:
    def __init__(self, name: str, folder: Path, revision: str | None) -> None:
        self.name = name
        self.folder = folder
        self.revision = revision
        with explaining(name):
            self.fingerprint = fingerprint(hub.weight_files(folder))
            configs = fingerprint(folder.glob("*config.json"))
        self.key = configs[:_CONFIG_DIGITS] + self.fingerprint[:_WEIGHT_DIGITS]

    def facts(self, from_model: Callable[[], Facts]) -> Facts:
        """`from_model` is called once for all runs."""

        def find_out() -> dict[str, Any]:
            found = from_model()
            content = found._asdict() | {"identity": found.identity.to_json()}
            return content | {"checksum": self._checksum(content)}

        return remembered(f"models/{self.key}", find_out, self._parse)

    def _parse(self, content: dict[str, Any]) -> Facts:
        stated = {name: content[name] for name in Facts._fields}
        if content["checksum"] != self._checksum(stated):
            raise ValueError("the facts are damaged, or are another model's")
        identity = replace(parse_model(stated["identity"]), name=self.name, revision=self.revision)
        return Facts(identity, stated["logit_scale"], stated["logit_bias"])

    def _checksum(self, content: dict[str, Any]) -> str:
        return hashlib.sha256(json.dumps([self.key, content], sort_keys=True).encode()).hexdigest()


@contextmanager
def explaining(name: str, likelier_cause: Callable[[], str | None] = lambda: None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = likelier_cause() or first_line(error)
        raise RattaError(f"the model {name} cannot be loaded: {cause}") from error
