"""A compiled classifier: all that one class list needs from an index and from the text tower.

It is made to be handed on, so it holds no path of this machine, and pictures only when asked.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ratta._base.array_files import Arrays, digest
from ratta._base.errors import UsageError
from ratta._base.samples import Sample
from ratta._classifier.choices import Choices
from ratta._classifier.compiled_format import Content, cited_rows, read_compiled, renumbered, write_compiled
from ratta._core.arrays import DETAIL
from ratta._core.familiarity import Familiarity
from ratta._core.threshold import Threshold
from ratta._encoders.detail.detail import Detail
from ratta._encoders.encoder import Encoder
from ratta._encoders.identity import ModelIdentity, parse_model
from ratta._encoders.loading import load_recorded
from ratta._encoders.remembered import recalled, remember
from ratta._encoders.runtime import Runtime
from ratta._index.view import ArrayView, IndexView
from ratta._inputs.classes.reader import Classes
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.images.rendering import Rendering
from ratta._inputs.settings import Settings
from ratta._model.examples import Examples
from ratta._model.model import Model, Taught
from ratta._model.prior import Prior
from ratta._model.texts import ClassTexts
from ratta._outputs.public_names import model_folder, public_source
from ratta._setup import methods
from ratta._setup.setup import Setup, model_files

_ALWAYS_SERVED = ("text", "zero-shot")
_FOLDERS_OF_THE_SYSTEM = 2
"""Levels, such as / and /home. A path that climbs this high tells as much as an absolute one."""


def compile_classifier(
    setup: Setup,
    wanted: Sequence[str],
    settings: Settings,
    choices: Choices,
    path: Path,
    thumbnails: bool = False,
) -> None:
    """The methods are prepared for `settings`, and the file answers by `choices` unless told otherwise."""
    methods.check_compilable(wanted)
    served = list(dict.fromkeys([*wanted, *_ALWAYS_SERVED]))
    texts = setup.texts()
    arrays: Arrays = {}
    for method in served:
        arrays |= _prepared(setup, method, texts, settings)
    setup.report(texts.notes)
    if familiarity := setup.familiarity:
        arrays |= {f"familiarity/{name}": array for name, array in familiarity._asdict().items()}
    if setup.detail and f"learner/{DETAIL}.axes" in arrays:
        arrays["detail_bank"] = setup.detail.bank
    rows, shown = cited_rows(arrays)
    cited = setup.samples(rows.tolist())
    examples = setup.examples
    pictures = setup.thumbnails(each.id for each in (*cited[:shown], *examples.samples)) if thumbnails else {}
    header = {
        **_model_record(setup.encoder.identity, path),
        "names": setup.classes.names,
        "descriptions": setup.classes.descriptions,
        "prompts": setup.classes.prompts,
        "lineages": setup.classes.lineages,
        "several": examples.several,
        "threshold": setup.threshold,
        "templates": setup.templates,
        "methods": served,
        "choices": choices.to_json(),
        "index_images": setup.index_images,
        "texts": list(texts.known),
        "cited": list(map(_fields, cited)),
        "examples": list(map(_fields, examples.samples)),
        "audited": dict(examples.audited),
        "alone": examples.alone,
        "thumbnails": list(pictures),
    }
    arrays = renumbered(arrays, rows) | {
        "texts": np.stack(list(texts.known.values())),
        "shown_vectors": setup.view.embeddings(rows[:shown]).astype(np.float16),
        "example_vectors": examples.embeddings,
        "example_labels": examples.labels,
        "thumbnails": np.frombuffer(b"".join(pictures.values()), np.uint8),
        "thumbnail_ends": np.cumsum([0, *map(len, pictures.values())]),
    }
    write_compiled(path, Content(header, arrays))


class CompiledSetup(Setup):
    """Its view holds the images that evidence mostly shows. Later rows have a sample, but no embedding."""

    is_compiled = True
    takes_descriptions = False

    def __init__(self, path: PathInput, model: PathInput | None, runtime: Runtime) -> None:
        self.path = Path(existing(path))
        self._header, self._arrays = read_compiled(self.path)
        self._model = model
        self._runtime = runtime
        header = self._header
        self.methods = tuple(header["methods"])
        self.choices = Choices.from_json(header["choices"])
        self.classes = Classes(
            tuple(header["names"]),
            tuple(map(tuple, header["descriptions"])),
            tuple(header["prompts"]),
            lineages=tuple(map(tuple, header["lineages"])),
        )
        if header["threshold"]:
            positives, score = header["threshold"]
            self.threshold = Threshold(tuple(positives), score)
        self.templates = tuple(header["templates"])
        self.known_texts = dict(zip(header["texts"], self._arrays["texts"], strict=True))
        spans = pairwise(self._arrays["thumbnail_ends"].tolist())
        self._thumbnail_spans = dict(zip(header["thumbnails"], spans, strict=True))
        self.lacks_thumbnails = not header["thumbnails"] and bool(header["cited"] or header["examples"])

    def check_method(self, wanted: str | None) -> str:
        """Return the file's first method, unless another that it serves is wanted."""
        if wanted is not None and methods.check_name(wanted) not in self.methods:
            raise UsageError(f"{self.path} serves {', '.join(self.methods)}, and not {wanted}")
        return wanted or self.methods[0]

    @cached_property
    def encoder(self) -> Encoder:
        return load_recorded(self._identity, self._runtime, f"the classifier {self.path}", self._model)

    @cached_property
    def view(self) -> IndexView:
        embeddings = self._arrays["shown_vectors"]
        return ArrayView(embeddings, self.samples(range(len(embeddings))))

    @cached_property
    def examples(self) -> Examples:
        samples = tuple(Sample(*fields) for fields in self._header["examples"])
        return Examples(
            samples,
            self._arrays["example_labels"],
            self._arrays["example_vectors"],
            self._header["audited"],
            self._header["alone"],
            self._header["several"],
        )

    @cached_property
    def familiarity(self) -> Familiarity | None:
        """A file of an earlier format holds only images that fit a class well, which are no fair sample."""
        arrays = self.stored("familiarity")
        return Familiarity(**arrays) if arrays else None

    @cached_property
    def detail(self) -> Detail | None:
        bank = self._arrays.get("detail_bank")
        return None if bank is None else Detail(bank, self.encoder.backend)

    @property
    def rendering(self) -> Rendering:
        return parse_model(self._header["model"]).preprocessing.rendering

    @property
    def index_images(self) -> int:
        return self._header["index_images"]

    def samples(self, rows: Iterable[int]) -> list[Sample]:
        return [Sample(*self._header["cited"][row]) for row in rows]

    def stored(self, stage: str) -> Arrays:
        prefix = f"{stage}/"
        return {name[len(prefix) :]: each for name, each in self._arrays.items() if name.startswith(prefix)}

    def fitted(self, texts: ClassTexts) -> Model:
        if not (stored := self.stored("ratta-plus")):
            return super().fitted(texts)
        prior = Prior.from_arrays(stored, self.view, texts.names())
        learnt = self.stored("learner")
        taught = Taught.from_arrays(learnt, prior) if learnt else None
        return Model(self.view, prior, self.examples, taught, texts.shown())

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        spans = self._thumbnail_spans
        content = self._arrays["thumbnails"]
        return {key: content[slice(*spans[key])].tobytes() for key in ids if key in spans}

    def input_files(self) -> Iterator[PathInput]:
        yield self.path
        yield from model_files(self._model or self._identity.name)

    @cached_property
    def _identity(self) -> ModelIdentity:
        """A model that is a folder lies where it did beside the file, or where this machine last saw it."""
        identity = parse_model(self._header["model"])
        relative = self._header["model_folder"]
        if relative is None or self._model:
            return identity
        beside = os.path.normpath(self.path.absolute().parent / relative)
        if os.path.isdir(beside):
            return replace(identity, name=identity.name.removesuffix(relative) + beside)
        name = recalled(_place_note(identity)) or ""
        if not os.path.isdir(model_folder(name) or ""):
            raise UsageError(f"{self.path} needs the model folder {relative}; say where it is with --model")
        return replace(identity, name=name)


def _prepared(setup: Setup, method: str, texts: ClassTexts, settings: Settings) -> Arrays:
    """Build a method, which embeds its texts, and return what else it has worked out."""
    stages = {}
    if method in methods.PRODUCT:
        model = setup.model(method, texts)
        if method == methods.RECOMMENDED:
            stages[method] = model.prior.to_arrays()
        if model.taught:
            stages["learner"] = model.taught.to_arrays()
    else:
        # These load torch.
        from ratta._research.ra_tta.method import RaTta
        from ratta._research.task import Task

        task = Task(setup, settings)
        task.texts = texts
        stages[method] = RaTta(task).gathered._asdict()
    return {f"{stage}/{name}": array for stage, arrays in stages.items() for name, array in arrays.items()}


def _fields(sample: Sample) -> tuple[str, str, str | None, bool]:
    return sample.id, public_source(sample.source), sample.caption, sample.imported


def _model_record(identity: ModelIdentity, path: Path) -> dict[str, Any]:
    relative = None
    if folder := model_folder(identity.name):
        remember(_place_note(identity), identity.name)
        here = path.absolute().parent
        shared = set(Path(folder).parents) & {here, *here.parents}
        is_near = len(shared) > _FOLDERS_OF_THE_SYSTEM
        relative = Path(os.path.relpath(folder, here)).as_posix() if is_near else Path(folder).name
        identity = replace(identity, name=identity.name.removesuffix(folder) + relative)
    return {"model": identity.to_json(), "model_folder": relative}


def _place_note(identity: ModelIdentity) -> str:
    return f"model-folders/{digest((), identity.fingerprint)}"
