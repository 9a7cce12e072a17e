"""Ablations and sweeps: one method, changed in one way, over several seeds."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np
import torch

from ratta._base.errors import UsageError
from ratta._inputs.settings import Settings
from ratta._research.bench import metrics
from ratta._research.bench.bench import Bench
from ratta._research.bench.results import Outcome
from ratta._research.catalogue import maker
from ratta._research.ra_tta import ablations
from ratta._research.task import Task
from ratta._setup.methods import MethodMaker

SWEEPS: dict[str, tuple[float, ...]] = {
    "views": (0, 10, 25, 50, 100),
    "top-descriptions": (5, 10, 20, 30, 40),
    "neighbours": (5, 10, 20, 30, 40),
    "percentile": (0.25, 0.5, 0.75, 0.9, 1.0),
    "database": (5, 10, 20, 40, 60, 80, 100),
}
_WHOLE = 100
"""Percent of the database."""
_MS_A_SECOND = 1000


class Arm(NamedTuple):
    name: str
    make: MethodMaker
    settings: Settings
    database_percent: float = _WHOLE


def ablation_arms(settings: Settings) -> list[Arm]:
    return [
        Arm("1: search by image", ablations.NoDescriptions, settings),
        Arm("2: + search by description", ablations.NoAdaptation, settings),
        Arm("3: + compare by description", ablations.NoWeighting, settings),
        Arm("ratta: + weighting", maker("ratta"), settings),
    ]


def sweep_arms(setting: str, values: str | None, method: str, settings: Settings) -> list[Arm]:
    if method != "ratta" and setting != "database":
        raise UsageError(f"{setting} is swept for ratta alone; other methods can sweep the database")
    numbers = sorted(set(SWEEPS[setting] if values is None else _numbers(setting, values)))
    make = maker(method)
    if setting != "database":
        return [Arm(f"{number:g}", make, _changed(settings, setting, number)) for number in numbers]
    if not all(0 <= number <= _WHOLE for number in numbers):
        raise UsageError("the database's size is a percentage, from 0 to 100")
    return [Arm(f"{number:g}%", make, settings, number) for number in numbers]


def _numbers(setting: str, values: str) -> list[float]:
    kind = float if setting in ("percentile", "database") else int
    try:
        return [kind(value) for value in values.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise UsageError(f"the values of {setting} must be {wanted} between commas, not {values!r}") from None


def _changed(settings: Settings, option: str, value: Any) -> Settings:
    return replace(settings, **{option.replace("-", "_"): value})


def study(bench: Bench, varied: str, arms: Sequence[Arm], seeds: int) -> dict[str, Any]:
    """Seeds change the views and the share of the database. The test images stay the same."""
    rows = {}
    notes = list(bench.notes)
    said: dict[str, Sequence[str]] = {}
    for arm in reversed(arms):  # The most views first, because fewer are the start of them.
        runs = [_run(bench, arm, arm.settings.seed + offset) for offset in range(seeds)]
        top1 = [metrics.percent(run.hits) for run in runs]
        hits = np.mean([run.hits for run in runs], axis=0)
        seconds = fmean(run.seconds["answer"] for run in runs)
        said[arm.name] = runs[0].notes
        rows[arm.name] = {
            "top1": fmean(top1),
            "interval": list(metrics.wilson(hits)),
            "seed_deviation": stdev(top1) if seeds > 1 else None,
            "by_seed": top1,
            "ms_per_image": _MS_A_SECOND * seconds / len(bench.items),
        }
    text = bench.run("text", maker("text"))
    return {
        "images": len(bench.items),
        "varied": varied,
        "rows": dict(reversed(rows.items())),
        "text": metrics.percent(text.hits),
        "ms_per_image_includes_encoding": False,
        **bench.record(),
        "notes": [*notes, *_said_once(said)],
    }


def _said_once(notes_by_arm: dict[str, Sequence[str]]) -> list[str]:
    """A note that holds for every arm needs no name in front."""
    lines = []
    for name, notes in reversed(notes_by_arm.items()):
        for note in notes:
            is_common = all(note in others for others in notes_by_arm.values())
            lines.append(note if is_common else f"{name}: {note}")
    return list(dict.fromkeys(lines))


def _run(bench: Bench, arm: Arm, seed: int) -> Outcome:
    setup = bench.setup
    if arm.database_percent < _WHOLE:
        order = torch.randperm(len(setup.view), generator=torch.Generator().manual_seed(seed))
        kept = order[: round(len(order) * arm.database_percent / _WHOLE)]
        setup = setup.changed(view=setup.view.subset(kept.numpy()))
    return bench.run(arm.name, arm.make, Task(setup, replace(arm.settings, seed=seed)))
