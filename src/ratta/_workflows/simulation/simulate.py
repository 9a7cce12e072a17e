"""From labelled image files to the summary of their replays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ratta._base.errors import UsageError
from ratta._base.work import counted
from ratta._core.arrays import LAYERS
from ratta._core.goal.claims import Accuracy, Claim, Recall, weight_for
from ratta._core.goal.codes import Codebook
from ratta._core.learning.survey import survey_archive
from ratta._inputs.classes.reader import name_key
from ratta._inputs.settings import Settings
from ratta._project.goals import PERCENT, checked_percent
from ratta._research.bench.evaluate import Trial
from ratta._workflows.simulation.contest import OURS, RATTA, RIVAL_METHODS, compare
from ratta._workflows.simulation.goal_contest import compare_on_goal
from ratta._workflows.simulation.replay import count_apart
from ratta._workflows.simulation.rivals import MOST_TO_SPREAD, RIVALS, label_spreading


def simulate(
    trial: Trial, budgets: Sequence[int], seeds: int, limit: int | None, rivals: bool
) -> dict[str, Any]:
    """`budgets` are labels a class, rising."""
    setup = trial.setup
    classes = len(setup.classes)
    if classes < 2:
        raise UsageError("a simulation needs two classes or more")
    bench = trial.bench(Settings(), limit)
    images = len(bench.items)
    if images < 2:
        raise UsageError("a simulation needs two images or more, since some are held apart")
    vectors = np.concatenate([query.views for query in bench.queries])
    methods = [OURS, *(RIVAL_METHODS if rivals else ())]
    notes = list(trial.labelled.notes)
    if rivals and images > MOST_TO_SPREAD:
        methods = [method for method in methods if RIVALS.get(method.learner) is not label_spreading]
        notes.append(f"Label spreading compares all pairs, and is left out above {MOST_TO_SPREAD:,} images.")
    texts = setup.texts()
    summary = {
        "images": images,
        "images_held_apart": count_apart(images),
        "classes": classes,
        "budgets": list(budgets),
        "labels": [min(budget * classes, images) for budget in budgets],
        "seeds": seeds,
        "methods": compare(vectors, bench.labels, texts.names(), methods, budgets, seeds),
        "model": setup.encoder.identity.name,
        "templates": list(setup.templates),
        "unreadable": bench.unreadable,
    }
    absent = classes - len(set(bench.labels))
    return summary | {"notes": [*notes, *texts.notes, *_caveats(summary, absent)]}


def simulate_goal(
    trial: Trial,
    accuracy: float | None,
    recall: Mapping[str, float],
    seeds: int,
    limit: int | None,
    rivals: bool,
) -> dict[str, Any]:
    """Both kinds of figure are in percent."""
    setup = trial.setup
    claims = _claims(setup.classes.names, accuracy, recall)
    bench = trial.bench(Settings(), limit, columns=(LAYERS,))
    texts = setup.texts()
    embeddings = np.concatenate([query.views for query in bench.queries])
    columns = {}
    if all(LAYERS in query.columns for query in bench.queries):
        columns[LAYERS] = np.concatenate([query.columns[LAYERS] for query in bench.queries])
    archive = survey_archive(embeddings, texts.names(), columns=columns)
    notes = [*trial.labelled.notes, *texts.notes]
    if bench.unreadable:
        notes.append(f"The figures leave out {counted(len(bench.unreadable), 'unreadable image')}.")
    if rivals and len(claims) > 1:
        notes.append("No rival takes several goals at once, so none was run.")
    return {
        "images": len(bench.items),
        "classes": len(setup.classes),
        "goal": {"accuracy": accuracy, "recall": dict(recall)},
        "seeds": seeds,
        "methods": compare_on_goal(archive, bench.labels, claims, seeds, rivals),
        "model": setup.encoder.identity.name,
        "templates": list(setup.templates),
        "unreadable": bench.unreadable,
        "notes": notes,
    }


def _claims(names: Sequence[str], accuracy: float | None, recall: Mapping[str, float]) -> list[Claim]:
    if len(names) < 2:
        raise UsageError("a simulation needs two classes or more")
    outputs = {name_key(name): output for output, name in enumerate(names)}
    claims: list[Claim] = (
        [] if accuracy is None else [Accuracy(checked_percent(accuracy, "the goal") / PERCENT)]
    )
    for name, figure in recall.items():
        if name_key(name) not in outputs:
            raise UsageError(f"there is no class {name!r}")
        share = checked_percent(figure, f"the recall of {name!r}") / PERCENT
        claims.append(Recall(share, outputs[name_key(name)], weight_for(share), Codebook(len(names))))
    return claims


def _caveats(summary: dict[str, Any], absent: int) -> Iterator[str]:
    if summary["unreadable"]:
        yield f"The figures leave out {counted(len(summary['unreadable']), 'unreadable image')}."
    if absent:
        yield f"{counted(absent, 'class has', 'classes have')} no image."
    askable = summary["images"] - summary["images_held_apart"]
    if summary["labels"][-1] > askable:
        yield (
            f"The labels run out before the last budget: at {summary['images']:,} in the whole archive, "
            f"and at {askable:,} with images held apart."
        )
    if summary["seeds"] > 1 and summary["labels"][-1] and summary["methods"][RATTA]["distinct_runs"] == 1:
        yield (
            "On the whole archive ratta asked the same with every seed, so a figure with its labels is of "
            f"one run, not a mean of {summary['seeds']}. The images held apart do change with the seed."
        )
