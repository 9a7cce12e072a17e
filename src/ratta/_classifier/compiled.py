"""A compiled classifier: all that one class list needs from an index and from the text tower."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from ratta import _methods
from ratta._base.array_files import Arrays
from ratta._base.errors import UsageError
from ratta._base.samples import Sample
from ratta._base.work import log
from ratta._classifier.choices import Choices
from ratta._classifier.compiled_format import Content, read_compiled, write_compiled
from ratta._classifier.setup import Setup, model_files
from ratta._encoders.encoder import Encoder
from ratta._encoders.identity import parse_model
from ratta._encoders.loading import load_recorded
from ratta._encoders.runtime import Runtime
from ratta._index.pile import Excerpt, Pile
from ratta._inputs.classes.reader import Classes
from ratta._inputs.files.folders import PathInput, existing
from ratta._inputs.settings import Settings
from ratta._methods.examples import Examples
from ratta._methods.native import NativeTask, build_method
from ratta._methods.states import States
from ratta._methods.texts import Texts

_ALWAYS_SERVED = ("text", "zero-shot")


def compile_classifier(
    setup: Setup, methods: Sequence[str], settings: Settings, choices: Choices, path: Path
) -> None:
    """The methods are prepared for `settings`, and the file answers by `choices` unless told otherwise."""
    _methods.check_compilable(methods)
    served = list(dict.fromkeys([*methods, *_ALWAYS_SERVED]))
    texts = setup.known_texts() or {}
    task = NativeTask(setup.materials(), settings, Texts(setup.encoder, texts), setup.states())
    for method in served:
        build_method(_methods.maker(method), task)
    for note in task.notes:
        log.info("%s", note)
    states = task.states.prepared
    rows = _union(state.rows for state in states.values())
    shown = _union(state.shown for state in states.values())
    pile = setup.pile
    examples = setup.examples
    shown_vectors = pile.vectors(shown)
    thumbnails = setup.thumbnails(sample.id for sample in (*pile.samples(shown.tolist()), *examples.samples))
    header = {
        "model": setup.encoder.identity.to_json(),
        "names": setup.classes.names,
        "descriptions": setup.classes.descriptions,
        "prompts": setup.classes.prompts,
        "templates": setup.templates,
        "methods": served,
        "choices": choices.to_json(),
        "index_images": len(pile),
        "texts": list(texts),
        "cited": [astuple(sample) for sample in pile.samples(rows.tolist())],
        "examples": [astuple(sample) for sample in examples.samples],
        "audited": dict(examples.audited),
        "alone": examples.alone,
        "thumbnails": list(thumbnails),
    }
    arrays = {
        "texts": np.stack(list(texts.values())),
        "rows": rows,
        "shown": shown,
        "shown_vectors": shown_vectors.astype(np.float16),
        "example_vectors": examples.vectors,
        "example_labels": examples.labels,
        "thumbnails": np.frombuffer(b"".join(thumbnails.values()), np.uint8),
        "thumbnail_ends": np.cumsum([0, *map(len, thumbnails.values())]),
    }
    for method, state in states.items():
        arrays |= {f"{method}/{part}": array for part, array in state.to_arrays().items()}
    write_compiled(path, Content(header, arrays))


class CompiledSetup(Setup):
    def __init__(self, path: PathInput, model: PathInput | None, runtime: Runtime) -> None:
        self.path = Path(existing(path))
        self._header, self._arrays = read_compiled(self.path)
        self._model = model
        self._runtime = runtime
        header = self._header
        self._identity = parse_model(header["model"])
        self.methods = tuple(header["methods"])
        self.choices = Choices.from_json(header["choices"])
        self.classes = Classes(
            tuple(header["names"]), tuple(map(tuple, header["descriptions"])), tuple(header["prompts"])
        )
        self.templates = tuple(header["templates"])
        spans = pairwise(self._arrays["thumbnail_ends"].tolist())
        self._thumbnail_spans = dict(zip(header["thumbnails"], spans, strict=True))

    def method(self, wanted: str | None) -> str:
        """The file's first, unless another that it serves is wanted."""
        if wanted is not None and _methods.check_name(wanted) not in self.methods:
            raise UsageError(f"{self.path} serves {', '.join(self.methods)}, and not {wanted}")
        return wanted or self.methods[0]

    @cached_property
    def encoder(self) -> Encoder:
        return load_recorded(self._identity, self._runtime, f"the classifier {self.path}", self._model)

    @cached_property
    def pile(self) -> Pile:
        samples = (Sample(*fields) for fields in self._header["cited"])
        cited = dict(zip(self._arrays["rows"].tolist(), samples, strict=True))
        shown = self._arrays["shown"]
        vectors = self._arrays["shown_vectors"]
        return Excerpt(self._header["index_images"], cited, shown, vectors)

    @cached_property
    def examples(self) -> Examples:
        samples = tuple(Sample(*fields) for fields in self._header["examples"])
        return Examples(
            samples,
            self._arrays["example_labels"],
            self._arrays["example_vectors"],
            self._header["audited"],
            self._header["alone"],
        )

    def known_texts(self) -> dict[str, np.ndarray]:
        return dict(zip(self._header["texts"], self._arrays["texts"], strict=True))

    def states(self) -> States:
        stored: dict[str, Arrays] = {}
        for name, array in self._arrays.items():
            method, _, part = name.partition("/")
            if part:
                stored.setdefault(method, {})[part] = array
        return States(stored)

    def thumbnails(self, ids: Iterable[str]) -> dict[str, bytes]:
        spans = self._thumbnail_spans
        content = self._arrays["thumbnails"]
        return {key: content[slice(*spans[key])].tobytes() for key in ids if key in spans}

    def input_files(self) -> Iterator[PathInput]:
        yield self.path
        yield from model_files(self._model or self._identity.name)


def _union(groups: Iterable[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([np.empty(0, np.int64), *groups]))
