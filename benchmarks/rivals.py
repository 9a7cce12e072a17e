"""Every method on the bench, with the full pile.

Those that need one pass of the model run on every task. With --many-views, those that need real crops or
gradients run on a sample of one task.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from tables import print_table
from tasks import mean_with_interval, open_task, parser

from ratta import Settings
from ratta._research.bench import metrics, tables
from ratta._research.bench.evaluate import choose_methods, compare
from ratta._research.bench.results import Outcome
from ratta._research.catalogue import maker
from ratta._setup.methods import NAMES, RECOMMENDED, MethodMaker
from ratta.methods import Answer, Method, Query, Task

MANY_VIEWS = ("tpt", "c-tpt", "rlcf", "zero", "mta")
TRANSDUCTIVE = ("tda", "transclip")
REFERENCE = "text"


class WithPile(Method):
    """A transductive method that is shown the pile, in a seeded order, before the test images."""

    transductive = True

    def __init__(self, name: str, task: Task) -> None:
        self.method = maker(name)(task)
        order = torch.randperm(len(task.database), generator=torch.Generator().manual_seed(0))
        self.pile = [Query(vector[None]) for vector in task.database.vectors(order)]

    def answer(self, query: Query) -> Answer:
        return next(self.answer_all([query]))

    def answer_all(self, queries: Iterable[Query]) -> Iterator[Answer]:
        answers = self.method.answer_all([*self.pile, *queries])
        return islice(answers, len(self.pile), None)


class Contestant(NamedTuple):
    make: MethodMaker
    settings: Settings = Settings()


ONE_PASS = {
    **{name: Contestant(maker(name)) for name in NAMES if name not in MANY_VIEWS},
    **{f"{name} + pile": Contestant(partial(WithPile, name)) for name in TRANSDUCTIVE},
    "ratta --views 0": Contestant(maker("ratta"), Settings(views=0)),
}


def one_pass(arguments: argparse.Namespace) -> None:
    outcomes: dict[str, list[Outcome]] = {name: [] for name in [*arguments.methods, REFERENCE]}
    for task in arguments.tasks:
        bench = open_task(arguments, task)
        for name, runs in outcomes.items():
            make, settings = ONE_PASS[name]
            runs.append(bench.run(name, make, Task(bench.setup, settings)))
    rows = [["Method", *arguments.tasks, "Mean", f"Over `{REFERENCE}` (95%)", "ECE"]]
    rows += [_row(name, runs, outcomes[REFERENCE]) for name, runs in outcomes.items()]
    print_table(rows)


def _row(name: str, runs: list[Outcome], references: list[Outcome]) -> list[str]:
    top1 = [metrics.percent(run.hits) for run in runs]
    gains = [run.hits.astype(int) - other.hits for run, other in zip(runs, references, strict=True)]
    error = np.mean([metrics.calibration_error(run.hits, run.scores) for run in runs])
    return [
        f"{name}*" if runs[0].transductive else name,
        *(f"{figure:.1f}" for figure in (*top1, np.mean(top1))),
        "" if name == REFERENCE else mean_with_interval(gains, "+"),
        f"{error:.1f}",
    ]


def many_views(arguments: argparse.Namespace) -> None:
    bench = open_task(arguments, arguments.many_views, arguments.limit)
    bench.settings = replace(bench.settings, preset="paper")
    methods = ["zero-shot", *MANY_VIEWS, "text", "ratta", RECOMMENDED]
    makers, reference = choose_methods(methods, reference="zero-shot")
    summary = compare(bench, makers, reference).summary
    print_table(tables.comparison_rows(summary))
    print(*tables.footnotes(summary), sep="\n")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--methods", nargs="+", choices=ONE_PASS, default=list(ONE_PASS), help="of one pass")
    options.add_argument("--many-views", metavar="TASK")
    options.add_argument("--limit", type=int, default=60, help="test images, with --many-views")
    arguments = options.parse_args()
    if arguments.many_views:
        many_views(arguments)
    else:
        one_pass(arguments)


if __name__ == "__main__":
    main()
