"""From what a user names (classes, index, model, examples) to the parts that a method is built from."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ratta._base.array_files import Arrays
from ratta._base.errors import ImageError, UsageError
from ratta._base.samples import Sample, group_numbers
from ratta._base.work import counted, log
from ratta._core.arrays import DETAIL, LAYERS, Array
from ratta._core.familiarity import MOST_REFERENCES, Familiarity, one_of_each_file
from ratta._core.recipe import FEWEST_IMAGES
from ratta._core.threshold import Threshold
from ratta._core.tree import Tree
from ratta._encoders.detail.detail import Detail
from ratta._encoders.encoder import PLAIN, Encoder
from ratta._encoders.identity import DEFAULT_MODEL
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.kinds import Views
from ratta._index.index import Index, opened
from ratta._index.view import ArrayView, IndexView, open_view
from ratta._inputs.classes.prompts import check_templates
from ratta._inputs.classes.reader import Classes, ClassesInput, read_classes
from ratta._inputs.files.folders import PathInput
from ratta._inputs.images.archive_range import with_archive_range
from ratta._inputs.images.decoder import ImageInput, thumbnail
from ratta._inputs.images.pictures import Broken, Picture
from ratta._inputs.images.rendering import Rendering
from ratta._inputs.labels.labelled import read_labelled
from ratta._inputs.settings import DEFAULT_TEMPLATE
from ratta._model.examples import Examples
from ratta._model.fitting import fit
from ratta._model.model import Model
from ratta._model.prior import cached_for
from ratta._model.texts import ClassTexts, Notes
from ratta._setup.methods import RECOMMENDED, check_name
from ratta._setup.queries import Encoded, Needs, QueryEncoder


@dataclass(frozen=True)
class NamedParts:
    """What a user names to say which classifier they want."""

    classes: ClassesInput | None = None
    index: Index | PathInput | None = None
    template: str | Sequence[str] | None = None
    examples: PathInput | None = None
    model: PathInput | None = None
    runtime: Runtime = field(default_factory=Runtime)


class Setup:
    """Building one checks the call. A subclass makes the slow parts when they are first used."""

    classes: Classes
    templates: tuple[str, ...]
    index: Index | None = None
    known_texts: dict[str, Array] | None = None
    """Embeddings that need no text tower."""
    is_compiled = False
    is_temporary = False
    """Whether it serves one request, and so must fill neither the cache nor the log."""
    takes_descriptions = True
    """Whether its user could add descriptions, and so is told when there are none."""
    lacks_thumbnails = False

    @cached_property
    def encoder(self) -> Encoder:
        raise NotImplementedError

    @cached_property
    def view(self) -> IndexView:
        return ArrayView(np.empty((0, self.encoder.identity.dimension)))

    @cached_property
    def examples(self) -> Examples:
        return Examples.none(self.encoder.identity.dimension)

    @cached_property
    def detail(self) -> Detail | None:
        return self.index.detail if self.index is not None and DETAIL in self.view.columns else None

    @cached_property
    def threshold(self) -> Threshold | None:
        return None

    @property
    def rendering(self) -> Rendering:
        """How measurements become a picture. A subclass knows it without loading the model."""
        return self.encoder.identity.preprocessing.rendering

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.classes.names, self.classes.lineages)

    @cached_property
    def familiarity(self) -> Familiarity | None:
        """What the archive looks like, or the examples if there is no index. None if there are too few."""
        examples = self.examples
        view = self.view
        if not len(view):
            return Familiarity.fit(examples.embeddings, examples.columns)
        outside = examples.take(np.flatnonzero([each not in view.rows for each in examples.view.ids]))

        def build() -> Arrays:
            drawn = np.sort(np.random.default_rng(0).permutation(len(view))[:MOST_REFERENCES])
            files = group_numbers(sample.id for sample in view.samples(drawn.tolist()))
            rows = drawn[one_of_each_file(np.array(files))]
            embeddings = np.concatenate([view.embeddings(rows), outside.embeddings])
            columns = view.features(rows)
            if len(outside):
                shared = columns.keys() & outside.columns.keys()
                columns = {name: np.concatenate([columns[name], outside.columns[name]]) for name in shared}
            found = Familiarity.fit(embeddings, columns)
            return found._asdict() if found else {}

        arrays = cached_for(view, build, [outside.embeddings], "familiarity", view.columns)
        return Familiarity(**arrays) if arrays else None

    @property
    def index_images(self) -> int:
        return len(self.view)

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        return self.view.samples(rows)

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        return {}

    def input_files(self) -> Iterator[PathInput]:
        """Give everything that it was made from, which no output may replace."""
        return iter(())

    def input_folders(self) -> Iterator[Path]:
        """Give the folders of its own images, which are not among the ones to classify."""
        return iter(())

    def stored(self, stage: str) -> Arrays:
        """Return what a compiled file holds for one stage of a method."""
        return {}

    def check_method(self, wanted: str | None) -> str:
        return RECOMMENDED if wanted is None else check_name(wanted)

    def check_examples(self, method: str) -> None:
        if len(self.examples) and method != RECOMMENDED and not self.is_compiled:
            raise UsageError(f"only the method {RECOMMENDED} uses examples")

    def texts(self) -> ClassTexts:
        """Return a new object each time, with notes of its own."""
        texts = ClassTexts(
            self.classes, self.templates, self.encoder, self.known_texts, not self.is_temporary
        )
        if not self.takes_descriptions:
            _ = texts.descriptions
            texts.notes = Notes()
        if len(self.classes) == 1 and not (self.examples.alone or len(self.examples)):
            texts.notes.add("There is one class, so every image gets it.")
        return texts

    def model(self, method: str, texts: ClassTexts) -> Model:
        """Return the model of `ratta-plus`, `text` or `zero-shot`. Its notes join those of `texts`."""
        if method != RECOMMENDED:
            return Model.from_text(texts.weights() if method == "text" else texts.template_weights())
        model = self.fitted(texts)
        source = "the texts and the examples" if len(self.examples) else "the texts alone"
        if not self.index_images:
            texts.notes.add(f"There are no indexed images to retrieve, so the answers come from {source}.")
        elif model.prior.pool is None:
            texts.notes.add(
                f"The index has only {counted(self.index_images, 'image')}, and at least {FEWEST_IMAGES} "
                f"are needed, so the answers come from {source}."
            )
        return model

    def fitted(self, texts: ClassTexts) -> Model:
        return fit(self.view, texts.names(), self.examples, texts.shown())

    def report(self, notes: Iterable[str]) -> None:
        for note in () if self.is_temporary else notes:
            log.info("%s", note)

    def needs(self, columns: tuple[str, ...], views: Views = PLAIN, if_new: tuple[str, ...] = ()) -> Needs:
        return Needs(views, columns, if_new, self.detail if DETAIL in columns else None)

    def encode(
        self, images: Iterable[ImageInput | Broken], needs: Needs, keep: bool
    ) -> Iterator[Encoded | Broken]:
        return QueryEncoder(self.encoder, self.view, self.examples.by_id, needs).encode(images, keep)

    def changed(self, **parts: Any) -> Self:
        """Return a copy with some of its attributes replaced."""
        other = copy(self)
        for derived in ("tree", "familiarity", "detail"):
            vars(other).pop(derived, None)
        vars(other).update(parts)
        return other

    def refreshed(self) -> "Setup | None":
        """Return the same on the newest version of the index, or None if that has not changed."""
        if self.index is None or self.index.version() in (None, self.view.version):
            return None
        return self.changed(view=open_view(self.index.store))


class NamedSetup(Setup):
    def __init__(self, named: NamedParts, classes: Classes | None = None) -> None:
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
    def rendering(self) -> Rendering:
        if self.index:
            return self.index.identity.preprocessing.rendering
        examples = [item.path for item in self._labelled.items] if self._labelled else []
        return with_archive_range(self._named.runtime.rendering, examples)

    @cached_property
    def encoder(self) -> Encoder:
        if self.index:
            return self.index.encoder()
        return load_encoder(
            self._named.model or DEFAULT_MODEL, replace(self._named.runtime, rendering=self.rendering)
        )

    @cached_property
    def view(self) -> IndexView:
        return open_view(self.index.store) if self.index is not None else super().view

    @cached_property
    def examples(self) -> Examples:
        """An example that cannot be read is an error, because every answer would change without it."""
        if self._labelled is None:
            return super().examples
        for note in self._labelled.notes:
            log.info("%s", note)
        labels = {item.path: item.label for item in self._labelled.items}
        labels |= dict.fromkeys(self._labelled.rejected, len(self.classes))
        if not labels:
            return super().examples
        needs = self.needs(
            self.view.columns if len(self.view) else (LAYERS,) * bool(self.encoder.feature_layers)
        )
        images = []
        for image in QueryEncoder(self.encoder, self.view, needs=needs).encode(labels, keep=True):
            if isinstance(image, Broken):
                raise UsageError(f"the example {image.name}: {image.cause}")
            images.append(image)
        return Examples(
            samples=tuple(Sample(str(image.id), os.path.abspath(str(image.path))) for image in images),
            labels=np.array(list(labels.values()), np.int64),
            embeddings=np.concatenate([image.views for image in images]),
            columns={
                name: np.concatenate([image.columns[name] for image in images]) for name in needs.columns
            },
        )

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = set(ids)
        found = self.index.thumbnails(sorted(wanted)) if self.index else {}
        for sample in self.examples.samples:
            if sample.id in wanted and sample.id not in found:
                with suppress(ImageError):
                    picture = Picture(sample.source, self.rendering)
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
    """Give the files of a model that is a folder."""
    folder = Path(os.fspath(model).removeprefix("open_clip:local-dir:")).expanduser()
    for suffix in ("json", "safetensors", "bin", "model", "txt"):
        yield from folder.glob(f"*.{suffix}")
