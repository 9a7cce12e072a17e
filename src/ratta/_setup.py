"""From what a user names (classes, index, model) to the parts that methods are built from."""

from collections.abc import Sequence
from functools import cached_property

import torch

from ratta._classes import ClassesInput, read_classes
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._folders import PathInput
from ratta._index.database import Database, load_database
from ratta._index.index import Index
from ratta._methods.task import Task
from ratta._prompts import check_templates
from ratta._settings import Settings


class Setup:
    def __init__(
        self,
        classes: ClassesInput,
        index: Index | PathInput | None,
        template: str | Sequence[str],
        model: PathInput | None,
        device: str | None,
    ) -> None:
        self.classes, self.templates = read_classes(classes), check_templates(template)
        if isinstance(index, Index) and (model or device):
            index = Index.open(index.path, model=model, device=device or index._device)
        elif index is not None and not isinstance(index, Index):
            index = Index.open(index, model=model, device=device or "auto")
        self.index = index
        self.encoder = index._encoder() if index else load_encoder(model or DEFAULT_MODEL, device or "auto")

    @cached_property
    def database(self) -> Database:
        if self.index is None:
            return Database(torch.empty(0, self.encoder.identity.dimension))
        return load_database(self.index._store)

    def task(self, settings: Settings) -> Task:
        return Task(self.classes, self.templates, self.encoder, lambda: self.database, settings)
