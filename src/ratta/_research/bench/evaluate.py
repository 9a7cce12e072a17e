"""The public `evaluate`, and how it sets up a bench."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ratta._base.errors import UsageError
from ratta._encoders.runtime import Runtime
from ratta._index.index import Index
from ratta._inputs.classes.reader import ClassesInput, read_classes
from ratta._inputs.files.folders import PathInput
from ratta._inputs.images.rendering import read_rendering
from ratta._inputs.labels.splits import read_split
from ratta._inputs.settings import Settings
from ratta._research.bench.bench import Bench
from ratta._research.bench.benchmarks import find_benchmark
from ratta._research.bench.results import Comparison, Evaluation
from ratta._research.catalogue import maker
from ratta._setup.methods import NAMES, RECOMMENDED, MethodMaker, name_of
from ratta._setup.setup import NamedParts, NamedSetup

Methods = str | Iterable[str | MethodMaker]
_USUAL = ("zero-shot", "text", "ratta", RECOMMENDED)


def evaluate(
    data: PathInput,
    classes: ClassesInput | None = None,
    index: Index | PathInput | None = None,
    *,
    methods: Methods | None = None,
    reference: str | None = None,
    template: str | Sequence[str] | None = None,
    settings: Settings | None = None,
    limit: int | None = None,
    root: PathInput | None = None,
    model: PathInput | None = None,
    device: str | None = None,
    examples: PathInput | None = None,
    backend: str | None = None,
    split: str | None = None,
    bands: Sequence[int] | None = None,
    value_range: tuple[float, float] | None = None,
) -> Evaluation:
    """Measure methods on labelled images. With `root`, `data` is the name of a benchmark under it.

    A method is a name, or a callable that builds a `ratta.methods.Method` from a `Task`.
    Of data that has splits, the test split is used, unless `split` names others.
    """
    makers, reference = choose_methods(methods, reference)
    runtime = Runtime(device, backend, read_rendering(bands, value_range))
    named = NamedParts(
        classes=classes,
        index=index,
        template=template or None,
        examples=examples,
        model=model,
        runtime=runtime,
    )
    bench = Trial(data, named, root, split).bench(settings or default_settings(data, root), limit)
    return Evaluation(compare(bench, makers, reference))


class Trial:
    """Labelled data, and a classifier to try on it. Building one checks the call, and does nothing slow."""

    def __init__(
        self, data: PathInput, named: NamedParts, root: PathInput | None = None, split: str | None = None
    ) -> None:
        described = (
            None if named.classes is None else read_classes(named.classes, keep_repeats=root is not None)
        )
        if root is not None:
            benchmark = find_benchmark(os.fspath(data))
            if split not in (None, "test"):
                raise UsageError(f"a benchmark is measured on the paper's test split, not on {split!r}")
            folder = Path(root).expanduser()
            self.labelled = benchmark.read(folder, described)
            self._listings = benchmark.listings(folder)
            named = replace(named, template=named.template or benchmark.template)
        elif os.path.exists(os.path.expanduser(data)):
            self.labelled, self._listings = read_split(Path(data).expanduser(), described, split)
        else:
            raise UsageError(f"no such file or folder: {os.fspath(data)} (a benchmark's name needs --root)")
        self.setup = NamedSetup(named, self.labelled.classes)

    def input_files(self) -> Iterator[PathInput]:
        yield from self._listings
        yield from self.setup.input_files()
        yield from dict.fromkeys(item.path for item in self.labelled.items)

    def bench(self, settings: Settings, limit: int | None = None, columns: tuple[str, ...] = ()) -> Bench:
        if limit is not None and limit < 1:
            raise UsageError(f"the limit must be at least 1, not {limit}")
        return Bench(self.labelled, self.setup, settings, limit, columns)


def compare(bench: Bench, makers: Mapping[str, MethodMaker], reference: str) -> Comparison:
    # The paper's 100 crops begin with the 63 that `zero` and `mta` use, so they are encoded first.
    ratta_first = sorted(makers, key=lambda name: name != "ratta")
    outcomes = {name: bench.run(name, makers[name]) for name in ratta_first}
    return bench.comparison({name: outcomes[name] for name in makers}, reference)


def choose_methods(methods: Methods | None, reference: str | None) -> tuple[dict[str, MethodMaker], str]:
    if isinstance(methods, str):
        names = [name.strip() for name in methods.split(",") if name.strip()]
        methods = NAMES if methods == "all" else names
    by_name = {name_of(each): each for each in (_USUAL if methods is None else methods)}
    if not by_name:
        raise UsageError("name at least one method")
    reference = reference or ("text" if "text" in by_name else next(iter(by_name)))
    wanted = {**by_name, reference: by_name.get(reference, reference)}
    return {name: maker(method) for name, method in wanted.items()}, reference


def default_settings(data: PathInput, root: PathInput | None) -> Settings:
    if root is None:
        return Settings()
    benchmark = find_benchmark(os.fspath(data))
    return Settings(percentile=benchmark.percentile, regime=benchmark.regime)
