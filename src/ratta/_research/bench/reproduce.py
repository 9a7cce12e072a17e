"""Tables 1 and 2 of the RA-TTA paper, rerun beside its figures, which `published.csv` holds."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from ratta._base.errors import UsageError
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.labelled import Labelled
from ratta._inputs.settings import DEFAULT_TEMPLATE, Settings
from ratta._research.bench.bench import Bench
from ratta._research.bench.benchmarks import BENCHMARKS, Benchmark, find_benchmark
from ratta._research.catalogue import maker
from ratta._research.rivals.prompt_sets import ensemble_templates
from ratta._research.task import Task
from ratta._setup.setup import NamedParts, NamedSetup

# The paper gives these one prompt on every data set.
_PLAIN_PROMPT = ("zero-shot", "tpt", "c-tpt", "rlcf")


def published() -> dict[str, dict[str, float]]:
    """Return top-1 with CLIP ViT-B/16, by method and then by benchmark."""
    table = (files(__package__) / "published.csv").read_text()
    figures = {}
    for row in csv.DictReader(table.splitlines()):
        method = row.pop("method")
        figures[method] = {title: float(cell) for title, cell in row.items()}
    return figures


@dataclass(frozen=True)
class Reproduction:
    root: Path
    descriptions: Path
    indexes: Path
    settings: Settings
    limit: int | None
    runtime: Runtime

    def run(self, sets: Sequence[str], methods: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Give each benchmark's title and `eval` summary, with a `published` figure for each method."""
        paper = published()
        makers = {name: maker(name) for name in methods or paper}
        reference = next(iter(makers))
        benchmarks = map(find_benchmark, sets) if sets else BENCHMARKS
        # All the inputs are found first, so that a missing one does not show after hours.
        inputs = [(benchmark, *self._inputs(benchmark)) for benchmark in benchmarks]
        for benchmark, data, index in inputs:
            bench = self._bench(benchmark, data, index)
            outcomes = {}
            for name, make in makers.items():
                task = _task_for(name, benchmark, bench)
                outcomes[name] = bench.run(f"{benchmark.title}, {name}", make, task)
            summary = bench.comparison(outcomes, reference).summary
            for name, figures in summary["methods"].items():
                figures["published"] = paper.get(name, {}).get(benchmark.title)
            yield benchmark.title, summary

    def _bench(self, benchmark: Benchmark, data: Labelled, index: Path | str) -> Bench:
        settings = replace(self.settings, percentile=benchmark.percentile, regime=benchmark.regime)
        named = NamedParts(index=index, template=benchmark.template, runtime=self.runtime)
        return Bench(data, NamedSetup(named, data.classes), settings, self.limit)

    def _inputs(self, benchmark: Benchmark) -> tuple[Labelled, Path | str]:
        names = benchmark.file_names
        if benchmark.regime == "shift":
            names += find_benchmark("imagenet").file_names
        descriptions = _first([self.descriptions / f"CuPL_prompts_{name}.json" for name in names])
        index = _first([self.indexes / f"{name}.index" for name in names])
        data = benchmark.read(self.root, read_classes(descriptions, keep_repeats=True))
        return data, Index.open(index).path


def _task_for(method: str, benchmark: Benchmark, bench: Bench) -> Task:
    """Return a task with the templates that the paper gives that method."""
    task = Task(bench.setup, bench.settings)
    if method in _PLAIN_PROMPT:
        task.texts.templates = (DEFAULT_TEMPLATE,)
    elif benchmark.regime != "transfer":
        task.texts.templates = (*task.templates, *ensemble_templates(task))
    return task


def _first(paths: list[Path]) -> Path:
    for path in filter(Path.exists, paths):
        return path
    raise UsageError(f"{paths[0]} is missing; supply it, or choose other benchmarks with --sets")
