"""From what a user names (classes, index, model) to the parts that methods are built from."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import torch

from ratta._classes import ClassesInput, read_classes
from ratta._encoders.encoder import Encoder
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.views import Views
from ratta._folders import PathInput
from ratta._images import decode, thumbnail
from ratta._index.database import Database, load_database
from ratta._index.index import Index
from ratta._labelled import Labelled, read_labelled
from ratta._methods.task import Examples, Task
from ratta._prompts import check_templates
from ratta._queries import encode
from ratta._settings import Settings
from ratta.errors import ImageError, UsageError


class Setup:
    def __init__(
        self,
        classes: ClassesInput,
        index: Index | PathInput | None,
        template: str | Sequence[str],
        model: PathInput | None,
        device: str | None,
        examples: PathInput | None = None,
    ) -> None:
        self.classes, self.templates = read_classes(classes), check_templates(template)
        labelled = None if examples is None else read_labelled(examples, self.classes)
        if isinstance(index, Index) and (model or device):
            index = Index.open(index.path, model=model, device=device or index._device)
        elif index is not None and not isinstance(index, Index):
            index = Index.open(index, model=model, device=device or "auto")
        self.index = index
        self.encoder = index._encoder() if index else load_encoder(model or DEFAULT_MODEL, device or "auto")
        self.examples = _encode_examples(labelled, self.encoder) if labelled else None

    @cached_property
    def database(self) -> Database:
        if self.index is None:
            return Database(torch.empty(0, self.encoder.identity.dimension))
        return load_database(self.index._store)

    def task(self, settings: Settings) -> Task:
        return Task(
            self.classes, self.templates, self.encoder, lambda: self.database, settings, self.examples
        )

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = set(ids)
        found = self.index.thumbnails(sorted(wanted)) if self.index else {}
        if self.examples:
            sources = dict(map(self.examples.database._describe, range(len(self.examples.labels))))
            for key in (wanted & sources.keys()) - found.keys():
                with suppress(ImageError):
                    found[key] = thumbnail(decode(sources[key]))
        return found


def _encode_examples(labelled: Labelled, encoder: Encoder) -> Examples:
    """An example that cannot be read is an error, because every answer would change without it."""
    if any(item.row is not None for item in labelled.items):
        raise UsageError("examples are class folders, or a CSV of paths and labels")
    paths, queries = [item.path for item in labelled.items], []
    for path, outcome in encode(paths, encoder, Views(), keep=True):
        if isinstance(outcome, ImageError):
            raise UsageError(f"the example {path}: {outcome}")
        queries.append(outcome)
    vectors = torch.cat([query.views for query in queries])
    database = Database(vectors, [str(query.id) for query in queries], list(map(os.path.abspath, paths)))
    return Examples(database, torch.tensor([item.label for item in labelled.items]))
