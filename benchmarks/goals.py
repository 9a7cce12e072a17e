"""The looks that a goal takes, beside the published rules, and how good the forecast of them is.

Every run is the whole loop, with the learner. `promise.py` makes the many runs that test the promise.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from archives import ARCHIVES, load_archive, parser
from field import FIELD, load_field
from tables import print_table

from ratta._core.arrays import UNLABELLED, unit
from ratta._core.goal.claims import Accuracy, Recall, weight_for
from ratta._core.goal.codes import Codebook
from ratta._core.learning.survey import SurveyedArchive, TextWeights, survey_archive
from ratta._workflows.simulation import goal_contest
from ratta._workflows.simulation.finishing import Finishing, Fitter, fit_ours
from ratta._workflows.simulation.goal_contest import Finished, batch_for, figures_of_runs

PARTS = ("looks", "mistakes", "find", "recall", "groups")
TOGETHER = ("flowers", "birds", "pets")
JOINED = "joined"
COPIES = "copies"
"""`waste`, with each image three times and a little noise."""
PAC_RUNS = 200
MISTAKES = 0.05
RARE = (0.01, 0.05)
RECALL = 0.9
FACTOR = 1.5


class Case(NamedTuple):
    name: str
    group: str
    archive: SurveyedArchive
    truth: np.ndarray
    classes: tuple[str, ...] = ()


def load_case(arguments, name: str) -> Case:
    if name in FIELD:
        field = load_field(arguments.field, name)
        archive = survey_archive(field.vectors, field.names, columns=field.columns)
        return Case(name, "field", archive, field.truth, field.classes)
    if name == JOINED:
        parts = [load_archive(arguments, each) for each in TOGETHER]
        starts = np.cumsum([0, *(len(each.classes) for each in parts)])
        names = TextWeights(np.vstack([each.names.weights for each in parts]), parts[0].names.anything)
        truth = np.concatenate([each.truth + start for each, start in zip(parts, starts, strict=False)])
        return Case(name, name, survey_archive(np.vstack([each.vectors for each in parts]), names), truth)
    loaded = load_archive(arguments, "waste" if name == COPIES else name)
    if name == COPIES:
        vectors = loaded.vectors.repeat(3, axis=0)
        vectors = unit(vectors + np.random.default_rng(0).normal(0, 0.003, vectors.shape)).astype(np.float32)
        return Case(name, name, survey_archive(vectors, loaded.names), loaded.truth.repeat(3))
    return Case(name, loaded.group, survey_archive(loaded.vectors, loaded.names), loaded.truth)


def remembering(archive: SurveyedArchive) -> Fitter:
    """Runs differ only from their first random draw on, so they share the fits before it."""
    fits = {}

    def fit(labels):
        if (key := labels.tobytes()) not in fits:
            fitted = fit_ours(archive, labels)
            fits[key] = fitted._replace(choose=once_for_each_count(fitted.choose))
        return fits[key]

    return fit


def once_for_each_count(choose: Callable) -> Callable:
    chosen = {}

    def remembered(askable, count):
        if count not in chosen:
            chosen[count] = choose(askable, count)
        return chosen[count]

    return remembered


def forecast_holds(run: Finishing, way: float) -> bool:
    looks, left = min(run.forecasts, key=lambda each: abs(each[0] - way * run.looks))
    return 1 / FACTOR <= left / max(1, run.looks - looks) <= FACTOR


def looks(case: Case, arguments) -> Iterator[dict]:
    fit, truth = remembering(case.archive), case.truth
    prior = fit(np.full(len(truth), UNLABELLED)).chances
    for goal in arguments.goals:
        claim = Accuracy(goal / 100)
        runs = [
            Finishing(fit, truth, [claim], seed).run(batch_for(len(truth))) for seed in range(arguments.seeds)
        ]
        ours = figures_of_runs([Finished(run.looks, run.exported()) for run in runs], truth, [claim])
        pac = [goal_contest.with_pac_labels(prior, truth, claim, seed) for seed in range(PAC_RUNS)]
        yield {
            "goal": goal,
            "looks, %": ours["share"],
            "audits, %": 100 * np.mean([run.drawn for run in runs]) / len(truth),
            "PAC labels, %": figures_of_runs(pac, truth, [claim])["share"],
            "right, %": ours["reached"][0],
            "missed, %": 100 * ours["missed"] / len(runs),
            "forecast at a fifth, %": 100 * np.mean([forecast_holds(run, 0.2) for run in runs]),
            "at half, %": 100 * np.mean([forecast_holds(run, 0.5) for run in runs]),
        }


def mistakes(case: Case, arguments) -> Iterator[dict]:
    """One label in twenty is another class, at random."""
    classes = case.archive.survey.classes
    for goal in arguments.goals:
        claims, runs = [Accuracy(goal / 100)], []
        for seed in range(arguments.seeds):
            random = np.random.default_rng([seed, 1])
            shifts = (random.random(len(case.truth)) < MISTAKES) * random.integers(
                1, classes, len(case.truth)
            )
            told = (case.truth + shifts) % classes
            runs.append(goal_contest.with_ratta(remembering(case.archive), told, claims, seed))
        ours = figures_of_runs(runs, case.truth, claims)
        missed = 100 * ours["missed"] / len(runs)
        yield {"goal": goal, "looks, %": ours["share"], "right, %": ours["reached"][0], "missed, %": missed}


def groups(case: Case, arguments) -> Iterator[dict]:
    """The goal judges a name's first word, its group in `plankton`. A look still gives the species."""
    _, group_of = np.unique([name.split()[0] for name in case.classes], return_inverse=True)
    summing = np.eye(group_of.max() + 2)[[*group_of, -1]]
    of_species = remembering(case.archive)

    def fit(labels):
        fitted = of_species(np.where(labels == UNLABELLED, UNLABELLED, case.truth))
        return fitted._replace(chances=fitted.chances @ summing)

    for goal in arguments.goals:
        claims, truth = [Accuracy(goal / 100)], group_of[case.truth]
        runs = [goal_contest.with_ratta(fit, truth, claims, seed) for seed in range(arguments.seeds)]
        ours = figures_of_runs(runs, truth, claims)
        yield {"goal": goal, "looks, %": ours["share"], "right, %": ours["reached"][0]}


def rare_classes(case: Case, most: int) -> np.ndarray:
    shares = np.bincount(case.truth) / len(case.truth)
    return np.random.default_rng(0).permutation(np.flatnonzero((RARE[0] <= shares) & (shares <= RARE[1])))[
        :most
    ]


def find(case: Case, arguments) -> Iterator[dict]:
    """The search begins with no label at all."""
    truth = case.truth
    for output in rare_classes(case, arguments.classes):
        members = int((truth == output).sum())
        wanted = int(np.ceil(RECALL * members))
        is_hit = np.empty(0, bool)
        for rows in goal_contest.finding(remembering(case.archive), truth, output, 0):
            if (is_hit := np.append(is_hit, truth[rows] == output)).sum() >= wanted:
                break
        needed = np.flatnonzero(is_hit)[wanted - 1] + 1
        at_random = wanted * (len(truth) + 1) / (members + 1)
        yield {
            "goal": 100 * RECALL,
            "looks, %": 100 * needed / len(truth),
            "of random, %": 100 * needed / at_random,
        }


def recall(case: Case, arguments) -> Iterator[dict]:
    truth = case.truth
    for output in rare_classes(case, arguments.classes):
        fit = remembering(case.archive)
        claim = Recall(RECALL, output, weight_for(RECALL), Codebook(case.archive.survey.classes))
        ours = figures_of_runs([goal_contest.with_ratta(fit, truth, [claim], 0)], truth, [claim])
        theirs = figures_of_runs([goal_contest.with_buscar(fit, truth, claim, 0)], truth, [claim])
        yield {
            "goal": 100 * RECALL,
            "looks, %": ours["share"],
            "found, %": ours["reached"][0],
            "buscarpy's looks, %": theirs["share"],
            "its found, %": theirs["reached"][0],
        }


def report(results: list[tuple[Case, dict]]) -> None:
    """Give each archive's mean for each goal, and then each group's."""
    columns = list(results[0][1])
    rows = [["Archive", "rows", *columns]]
    for key in (lambda case: f"{case.name} ({len(case.truth):,})", lambda case: f"mean: {case.group}"):
        groups = {}
        for case, result in results:
            groups.setdefault((key(case), result["goal"]), []).append(list(result.values()))
        rows += [
            [name, str(len(own)), *(f"{each:.1f}" for each in np.mean(own, 0))]
            for (name, _), own in groups.items()
        ]
    print_table(rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--field", help="the folder of the field archives, which field.py describes")
    options.add_argument("--parts", nargs="+", choices=PARTS, default=["looks"])
    options.add_argument("--goals", nargs="+", type=float, default=[95, 98])
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument("--classes", type=int, default=6, help="the most rare classes of one archive")
    options.set_defaults(tasks=ARCHIVES)
    arguments = options.parse_args()
    results = {part: [] for part in arguments.parts}
    for name in arguments.tasks:
        case = load_case(arguments, name)
        for part, rows in results.items():
            rows += [(case._replace(archive=None), row) for row in globals()[part](case, arguments)]
    for rows in filter(None, results.values()):
        report(rows)


if __name__ == "__main__":
    main()
