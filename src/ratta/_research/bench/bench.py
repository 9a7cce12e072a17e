"""One sample of labelled images, on which methods are run in turn."""

import hashlib
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ratta._base.errors import RattaError, UsageError
from ratta._base.version import code_digest
from ratta._base.work import counted, log, progress
from ratta._core.arrays import best
from ratta._encoders.cache import Entry
from ratta._encoders.devices.machine import describe_machine
from ratta._encoders.views.kinds import Views
from ratta._inputs.images.pictures import Broken
from ratta._inputs.labels.labelled import Labelled, LabelledItem, as_files, sample
from ratta._inputs.settings import Settings
from ratta._model.evidence import Posterior
from ratta._research.bench.results import Comparison, Outcome
from ratta._research.database import Database
from ratta._research.running import MethodRun, query_of
from ratta._research.task import Task
from ratta._setup.methods import MethodMaker, name_of
from ratta._setup.queries import Encoded
from ratta._setup.setup import Setup

NEAR_COPY = 0.99
_TOP_KEPT = 5
_LIBRARIES = ("ratta", "torch", "transformers", "onnxruntime", "openvino")


class Bench:
    def __init__(
        self,
        data: Labelled,
        setup: Setup,
        settings: Settings,
        limit: int | None,
        columns: tuple[str, ...] = (),
    ) -> None:
        """The queries have the features `columns`, beside any that the examples have."""
        self.setup = setup
        self.settings = settings
        self.notes = list(data.notes)
        self.unreadable: dict[str, str] = {}
        self.items: list[LabelledItem] = []
        self.files: list[str] = []
        self.queries: list[Encoded] = []
        """Each image's plain view."""
        self._limit = limit
        self._taught = 0
        self._scratch = tempfile.TemporaryDirectory(prefix="ratta-")
        _ = setup.encoder, setup.view, setup.examples  # So that loading is not timed as encoding.
        wanted = columns if setup.encoder.feature_layers else ()
        self._columns = tuple(dict.fromkeys([*wanted, *setup.examples.columns]))
        self._plain_seconds = self._encode_plain(sample(data.items, limit, settings.seed))
        if self._taught and not self.items:
            raise UsageError("every test image is also an example, so there is nothing to measure")
        if not self.items:
            raise RattaError("none of the test images can be read")
        self.labels = np.array([item.label for item in self.items])
        self.notes += self._caveats()

    def run(self, name: str, make: str | MethodMaker, task: Task | None = None) -> Outcome:
        task = task or Task(self.setup, self.settings)
        started = time.perf_counter()
        run = MethodRun(make, task)
        method = run.method
        seconds = {"prepare": time.perf_counter() - started, "encode": 0.0, "answer": 0.0}
        queries = self._timed_queries(method.views, seconds)
        answers = (
            self._kept(name_of(make), run, queries, seconds) if method.costly else run.posteriors(queries)
        )
        top = []
        scores = []
        notes = Counter[str]()
        started = time.perf_counter()
        with progress(name, len(self.items)) as bar:
            for answer in answers:
                top.append(best(answer.probabilities, _TOP_KEPT).tolist())
                scores.append(float(answer.probabilities.max()))
                notes.update(answer.notes)
                bar.update()
        seconds["answer"] += time.perf_counter() - started - seconds["encode"]
        seconds["encode"] += 0 if method.views.count else self._plain_seconds
        if len(top) != len(self.items):
            raise RattaError(f"{name} gave {len(top):,} answers for {len(self.items):,} images")
        said = (*task.texts.notes, *(f"{counted(count, 'image')}: {note}" for note, count in notes.items()))
        return Outcome(self.labels, np.array(top), np.array(scores), seconds, method.transductive, said)

    def comparison(self, outcomes: dict[str, Outcome], reference: str) -> Comparison:
        figures = {name: outcome.figures(outcomes[reference]) for name, outcome in outcomes.items()}
        summary = {"images": len(self.items), "methods": figures, "reference": reference}
        summary |= {"ms_per_image_includes_encoding": False, **self.record()}
        return Comparison(summary, outcomes, self.setup.classes.names, [item.name for item in self.items])

    def record(self) -> dict[str, Any]:
        """Return what a reader needs to judge the figures, and a rerun to repeat them."""
        setup = self.setup
        identity = setup.encoder.identity
        return {
            "unreadable": self.unreadable,
            "in_index": self._overlap(),
            "notes": self.notes,
            "run": {
                "versions": {name: _version_of(name) for name in _LIBRARIES},
                "model": identity.name,
                "model_revision": identity.revision,
                "model_fingerprint": identity.fingerprint,
                "precision": setup.encoder.precision,
                "machine": describe_machine(setup.encoder.device),
                "classes": len(setup.classes),
                "classes_sha256": _hash(setup.classes),
                "templates": list(setup.templates),
                "index": setup.index and str(setup.index.path),
                "index_images": setup.index_images,
                "limit": self._limit,
                "seed": self.settings.seed,
                "settings": asdict(self.settings),
            },
        }

    def _encode_plain(self, items: list[LabelledItem]) -> float:
        """Sort the items into readable and unreadable, and return the seconds that it took."""
        files = as_files(items, Path(self._scratch.name))
        started = time.perf_counter()
        with progress("Encoding", len(items)) as bar:
            for item, outcome in zip(items, self._encode(files, Views()), strict=True):
                if isinstance(outcome, Encoded) and outcome.id in self.setup.examples.by_id:
                    self._taught += 1  # Its label would be given back, and count as right.
                elif isinstance(outcome, Encoded):
                    self.items.append(item)
                    self.files.append(str(outcome.path))
                    self.queries.append(outcome)
                else:
                    self.unreadable[item.name] = outcome.cause
                    log.warning("%s: %s", item.name, outcome.cause)
                bar.update()
        return time.perf_counter() - started

    def _caveats(self) -> Iterator[str]:
        if self.unreadable:
            lost = counted(len(self.unreadable), "unreadable image")
            yield f"The figures leave out {lost}, and are over the other {len(self.items):,}."
        if len(examples := self.setup.examples):
            yield f"Only ratta-plus uses the {counted(len(examples), 'example')}."
        if self._taught:
            yield f"The figures leave out the examples among the test images, which are {self._taught:,}."
        if absent := len(self.setup.classes) - len(set(self.labels)):
            lacking = counted(absent, "class has", "classes have")
            yield f"{lacking} no test image; mean class recall is over the others."

    def _overlap(self) -> dict[str, int]:
        database = Database(self.setup)
        queries = list(map(query_of, self.queries))
        scores, rows = database.search(torch.cat([query.views for query in queries]), 1)
        database.hold(rows.flatten(), shown=rows.flatten())
        copies = torch.tensor([len(database.own_rows(query)) > 0 for query in queries])
        return {"copies": int(copies.sum()), "near_copies": int((scores[~copies] > NEAR_COPY).sum())}

    def _encode(self, files: Iterable[str], views: Views) -> Iterator[Encoded | Broken]:
        return self.setup.encode(files, self.setup.needs(self._columns, views), keep=True)

    def _timed_queries(self, views: Views, seconds: dict[str, float]) -> Iterator[Encoded]:
        if not views.count:
            yield from self.queries
            return
        started = time.perf_counter()
        for outcome in self._encode(self.files, views):
            if isinstance(outcome, Broken):
                raise RattaError(f"{outcome.name} changed during the run: {outcome.cause}")
            seconds["encode"] += time.perf_counter() - started
            yield outcome
            started = time.perf_counter()

    def _kept(
        self,
        name: str,
        run: MethodRun,
        queries: Iterable[Encoded],
        seconds: dict[str, float],
    ) -> Iterator[Posterior]:
        """Answer through the cache, each with the time that it first took."""
        cache = self.setup.encoder.cache
        task = run.task
        inputs = (task.texts.classes.spoken, task.templates, run.method.views, task.settings.regime)
        kind = "answer " + _hash((code_digest(), name, inputs))
        for query in queries:
            key = str(query.id)
            started = time.perf_counter()
            if entry := cache.get(kind, [key], width=len(task.names) + 1).get(key):
                seconds["answer"] += float(entry.vectors[0, -1])
                yield Posterior(entry.vectors[0, :-1])
            else:
                (answer,) = run.posteriors([query])
                cache.put(kind, {key: Entry(np.append(answer.probabilities, time.perf_counter() - started))})
                yield answer


def _version_of(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:  # OpenVINO is an extra.
        return None


def _hash(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()
