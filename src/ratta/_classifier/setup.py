"""From what a user names (classes, index, model, examples) to the parts that methods are built from."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ratta._base.errors import ImageError, UsageError
from ratta._base.samples import Sample
from ratta._base.work import log
from ratta._classifier.queries import Encoded, encode
from ratta._encoders.devices.hardware import CPU
from ratta._encoders.encoder import Encoder
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.kinds import Views
from ratta._index.index import Index, opened
from ratta._index.pile import MemoryPile, Pile
from ratta._index.stored_pile import open_pile
from ratta._inputs.classes.prompts import check_templates
from ratta._inputs.classes.reader import Classes, ClassesInput, read_classes
from ratta._inputs.files.folders import PathInput
from ratta._inputs.images.decoder import ImageInput, thumbnail
from ratta._inputs.images.pictures import Broken, Picture
from ratta._inputs.labels.labelled import read_labelled
from ratta._inputs.settings import DEFAULT_TEMPLATE, Settings
from ratta._methods.examples import Examples
from ratta._methods.native import Materials, NativeTask
from ratta._methods.states import States
from ratta._methods.texts import Texts


@dataclass(frozen=True, kw_only=True)
class Named:
    """What a user names to say which classifier they want."""

    classes: ClassesInput | None = None
    index: Index | PathInput | None = None
    template: str | Sequence[str] | None = None
    examples: PathInput | None = None
    model: PathInput | None = None
    runtime: Runtime = field(default_factory=Runtime)


class Setup(ABC):
    """Building one checks the call. The slow parts are made when they are first used."""

    classes: Classes
    templates: tuple[str, ...]
    index: Index | None = None

    @cached_property
    @abstractmethod
    def encoder(self) -> Encoder: ...

    @cached_property
    @abstractmethod
    def pile(self) -> Pile: ...

    @cached_property
    @abstractmethod
    def examples(self) -> Examples: ...

    @abstractmethod
    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]: ...

    @abstractmethod
    def input_files(self) -> Iterator[PathInput]:
        """Everything that it was made from, which no output may replace."""

    def input_folders(self) -> Iterator[Path]:
        """Those that hold its own images, which are not among the ones to classify."""
        return iter(())

    def known_texts(self) -> dict[str, np.ndarray] | None:
        return None

    def states(self) -> States:
        return States()

    def materials(self) -> Materials:
        return Materials(self.classes, self.templates, self.encoder, self.pile, self.examples)

    def task(self, settings: Settings) -> NativeTask:
        """A new one each time, with notes of its own."""
        return NativeTask(self.materials(), settings, Texts(self.encoder, self.known_texts()), self.states())

    def encode(self, images: Iterable[ImageInput | Broken], views: Views, keep: bool) -> Iterator[Encoded]:
        return encode(images, self.encoder, views, keep, self.pile.stored_vector)

    def refreshed(self) -> "Setup | None":
        """The same on the newest version of the index, or None if that has not changed."""
        if self.index is None or self.index.version() in (None, self.pile.version):
            return None
        newer = copy(self)
        del newer.pile
        return newer


class NamedSetup(Setup):
    def __init__(self, named: Named, classes: Classes | None = None) -> None:
        """`classes` are those that labelled data has settled, in place of the named ones."""
        self._named = named
        self.classes = classes or read_classes(() if named.classes is None else named.classes)
        self.templates = check_templates(DEFAULT_TEMPLATE if named.template is None else named.template)
        self._labelled = None
        if named.examples is not None:
            self._labelled = read_labelled(named.examples, self.classes, uses_rejected=True)
        if self._labelled and any(item.row is not None for item in self._labelled.items):
            raise UsageError("examples are class folders, or a CSV of paths and labels")
        if named.index is not None:
            self.index = opened(named.index, named.runtime, named.model)

    @cached_property
    def encoder(self) -> Encoder:
        if self.index:
            return self.index.encoder()
        return load_encoder(self._named.model or DEFAULT_MODEL, self._named.runtime)

    @cached_property
    def pile(self) -> Pile:
        if self.index is None:
            return MemoryPile(np.empty((0, self.encoder.identity.dimension)))
        device = self.encoder.device  # MPS lacks the doubles that transport needs.
        return open_pile(self.index.store, device if device.startswith("cuda") else CPU)

    @cached_property
    def examples(self) -> Examples:
        """An example that cannot be read is an error, because every answer would change without it."""
        if self._labelled is None:
            return Examples.none(self.encoder.identity.dimension)
        for note in self._labelled.notes:
            log.info("%s", note)
        labels = {item.path: item.label for item in self._labelled.items}
        labels |= dict.fromkeys(self._labelled.rejected, len(self.classes))
        samples = []
        vectors = []
        for path, outcome in self.encode(labels, Views(), keep=True):
            if isinstance(outcome, ImageError):
                raise UsageError(f"the example {path}: {outcome}")
            samples.append(Sample(str(outcome.id), os.path.abspath(str(path))))
            vectors.append(outcome.views[0])
        return Examples(tuple(samples), np.array(list(labels.values()), np.int64), np.stack(vectors))

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = set(ids)
        found = self.index.thumbnails(sorted(wanted)) if self.index else {}
        for sample in self.examples.samples:
            if sample.id in wanted and sample.id not in found:
                with suppress(ImageError):
                    picture = Picture(sample.source, self.encoder.identity.preprocessing.rendering)
                    found[sample.id] = thumbnail(picture.image)
        return found

    def input_files(self) -> Iterator[PathInput]:
        named = self._named
        yield from (each for each in (named.classes, named.examples) if isinstance(each, str | os.PathLike))
        if self._labelled:
            yield from (item.path for item in self._labelled.items)
            yield from self._labelled.rejected
        if self.index:
            yield from self.index.files()
        yield from model_files(named.model or (self.index.identity.name if self.index else DEFAULT_MODEL))

    def input_folders(self) -> Iterator[Path]:
        folders = (self._named.examples, self.index and self.index.path)
        return (Path(folder).expanduser() for folder in folders if folder)


def model_files(model: PathInput) -> Iterator[Path]:
    """Those of a model that is a folder."""
    folder = Path(os.fspath(model).removeprefix("open_clip:local-dir:")).expanduser()
    for suffix in ("json", "safetensors", "bin", "model", "txt"):
        yield from folder.glob(f"*.{suffix}")
