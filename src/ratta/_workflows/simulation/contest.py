"""Several learners and choosers on the same images, over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ratta._base.work import progress
from ratta._core.arrays import Array
from ratta._core.learning.survey import TextWeights
from ratta._workflows.simulation.ours import our_choice, our_learner
from ratta._workflows.simulation.replay import (
    Case,
    Chooser,
    Learner,
    Run,
    at_random,
    following,
    least_margin,
    replay,
    whole,
    with_some_apart,
)
from ratta._workflows.simulation.rivals import RIVALS

RATTA = "ratta"
LEARNERS: dict[str, Learner] = {RATTA: our_learner, **RIVALS}
CHOOSERS: dict[str, Chooser] = {RATTA: our_choice, "random": at_random, "margin": least_margin}


class Contestant(NamedTuple):
    learner: str
    chooser: str

    @property
    def name(self) -> str:
        return RATTA if self == OURS else f"{self.learner}/{self.chooser}"


OURS = Contestant(RATTA, RATTA)
RIVAL_METHODS = (
    Contestant(RATTA, "random"),
    Contestant(RATTA, "margin"),
    *(Contestant(learner, chooser) for learner in RIVALS for chooser in (RATTA, "random")),
)


class Contest:
    """Runs on one case. A rival whose chooser is ratta gets the very labels that ratta asked for."""

    def __init__(
        self, case: Case, budgets: Sequence[int], choosers: Mapping[str, Chooser] = CHOOSERS
    ) -> None:
        self._case = case
        self._budgets = budgets
        self._choosers = choosers
        self._runs: dict[tuple[Contestant, int], Run] = {}
        self._followed: dict[tuple[str, bytes], Run] = {}

    def run(self, method: Contestant, seed: int) -> Run:
        if (method, seed) not in self._runs:
            if method.chooser == RATTA and method != OURS:
                run = self.follow(method.learner, self.run(OURS, seed).asked)
            else:
                chooser = self._choosers[method.chooser]
                run = replay(self._case, LEARNERS[method.learner], chooser, self._budgets, seed)
            self._runs[method, seed] = run
        return self._runs[method, seed]

    def follow(self, learner: str, asked: Array) -> Run:
        """No learner is random, so seeds that ask the same share one run."""
        key = (learner, asked.tobytes())
        if key not in self._followed:
            self._followed[key] = replay(self._case, LEARNERS[learner], following(asked), self._budgets, 0)
        return self._followed[key]


def compare(
    vectors: Array,
    truth: Array,
    names: TextWeights,
    methods: Sequence[Contestant],
    budgets: Sequence[int],
    seeds: int,
) -> dict[str, dict[str, Any]]:
    """Each method's figures, by its name. A seed has one run on all the images, and one with some apart."""
    on_all = Contest(whole(vectors, truth, names), budgets)
    apart: dict[Contestant, list[Run]] = {method: [] for method in methods}
    with progress("Replaying", seeds * len(methods), "replay") as bar:
        for seed in range(seeds):
            on_most = Contest(with_some_apart(vectors, truth, names, seed), budgets)
            for method in methods:
                on_all.run(method, seed)
                apart[method].append(on_most.run(method, seed))
                bar.update()
    return {
        method.name: _figures(method, [on_all.run(method, seed) for seed in range(seeds)], apart[method])
        for method in methods
    }


def _figures(method: Contestant, on_all: list[Run], with_apart: list[Run]) -> dict[str, Any]:
    accuracy, _, calibration = np.array([run.marks for run in on_all]).T
    _, held_apart, _ = np.array([run.marks for run in with_apart]).T
    distinct = len({run.asked.tobytes() for run in on_all})
    return {
        **method._asdict(),
        "accuracy": _listed(accuracy.mean(1)),
        "accuracy_deviation": _listed(accuracy.std(1, ddof=1)) if distinct > 1 else None,
        "distinct_runs": distinct,
        "held_apart": _listed(held_apart.mean(1)),
        "held_apart_deviation": _listed(held_apart.std(1, ddof=1)) if len(with_apart) > 1 else None,
        "calibration_error": _listed(calibration.mean(1)) if method.learner == RATTA else None,
    }


def _listed(values: Array) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 2) for value in values.tolist()]
