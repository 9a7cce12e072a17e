"""What a few labels buy, on twelve archives. A budget of 2 is twice as many labels as there are classes.

`rivals` needs `pip install scikit-activeml`. Runs are kept under `--work`, so it resumes: those that
involve ratta's learner or its choice are made again when the core's code changes, and the others never.
"""

import argparse
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from archives import GROUPS, LabelledArchive, kept_folder, load_archives, parser
from tables import print_table

from ratta import _core
from ratta._base.files import replacement
from ratta._base.work import progress
from ratta._core.arrays import Array
from ratta._core.learning.recipe import TUNING, Tuning
from ratta._research.bench.metrics import percent
from ratta._workflows.simulation.contest import CHOOSERS, OURS, RATTA, RIVAL_METHODS, Contest, Contestant
from ratta._workflows.simulation.ours import our_choice, our_learner
from ratta._workflows.simulation.replay import Case, Chooser, Run, replay, whole, with_some_apart

BUDGETS = (0, 1, 2, 3, 5)
BY_BUDGET = " / ".join(map(str, BUDGETS))
ACCURACY, HELD_APART, CALIBRATION = range(3)
"""Places among a run's marks."""
ALL, SAMPLE = range(2)
"""A seed's two runs: on all of an archive, and on the 80% that is not held apart."""
PROBE = "logistic-probe"
BLIND_CHOOSERS = ("k-centre", "typiclust")
"""These ask the same whatever the learner."""
ALL_METHODS = (
    OURS,
    *RIVAL_METHODS,
    Contestant(PROBE, "margin"),
    *(Contestant(learner, chooser) for chooser in (*BLIND_CHOOSERS, "badge") for learner in (PROBE, RATTA)),
)
WRONG_SHARE = 0.1
NOISE_STREAM = 2
"""Keeps the draw of wrong labels apart from a replay's other random numbers."""
STEP = 2
"""The factor by which a constant's odds are raised and lowered."""
SHARES_OF_CLASSES = {"every class": 1, "half the classes": 0.5, "a tenth of the classes": 0.1}

Archives = Sequence[LabelledArchive]


def curves(arguments: argparse.Namespace, archives: Archives) -> None:
    marks = np.array([_marks(arguments, archive, [OURS], CHOOSERS)[0] for archive in archives])
    means = marks.mean(1)
    columns = {
        f"Whole archive, at {BY_BUDGET}": means[:, ALL, :, ACCURACY],
        "80% samples": means[:, SAMPLE, :, ACCURACY],
        "Held apart": means[:, SAMPLE, :, HELD_APART],
        "Calibration error": means[:, ALL, :, CALIBRATION],
    }
    accuracy = means[..., ACCURACY]
    falls = (accuracy[..., :1] - accuracy).max(-1)
    rows = [["Archive", *columns, "Worst fall: whole / samples", "Runs that differ"]]
    for name, members in _rows(archives):
        cells = [_joined(values[members].mean(0)) for values in columns.values()]
        differing = len(np.unique(marks[members[0], :, ALL, :, ACCURACY], axis=0))
        rows.append([name, *cells, _joined(falls[members].max(0)), "" if name in GROUPS else str(differing)])
    print_table(rows)
    print(f"Means over {arguments.seeds} seeds. The last column is for the whole archive.\n")


def rivals(arguments: argparse.Namespace, archives: Archives) -> None:
    import choosers

    methods = [method for method in ALL_METHODS if not (arguments.without_ratta and RATTA in method)]
    means = np.array(
        [_marks(arguments, archive, methods, CHOOSERS | choosers.CHOOSERS).mean(1) for archive in archives]
    )
    columns = {}
    for group, members in _groups(archives):
        mean = means[members].mean(0)
        columns[f"{group}, at {BY_BUDGET}"] = mean[:, ALL, :, ACCURACY]
        columns[f"{group}, held apart"] = mean[:, SAMPLE, :, HELD_APART]
    rows = [["Learner", "Chooser", *columns]]
    for at, method in enumerate(methods):
        rows.append([*method, *(_joined(values[at]) for values in columns.values())])
    print_table(rows)


def noise(arguments: argparse.Namespace, archives: Archives) -> None:
    figures = []
    for archive in archives:
        clean = _marks(arguments, archive, [OURS], CHOOSERS)[0, :, ALL, -1, ACCURACY].mean()
        case = _case(archive)
        noisy = np.mean([_with_mistakes(case, seed) for seed in range(arguments.seeds)], 0)
        figures.append([clean, *noisy])
    rows = [["Archive", "Clean", "Noisy", "Fall", "Labels", "Wrong", "Found (%)", "Suspects not wrong"]]
    for name, members in _rows(archives):
        clean, noisy, labels, wrong, found, blameless = np.array(figures)[members].mean(0)
        share = 100 * found / wrong if wrong else np.nan
        values = (clean, noisy, clean - noisy, labels, wrong, share, blameless)
        rows.append([name, *(f"{value:.1f}" for value in values)])
    print_table(rows)
    print(
        f"At {BUDGETS[-1]} labels a class. A wrong label counts as wrong. Counts are those of a mean run.\n"
    )


def tuning(arguments: argparse.Namespace, archives: Archives) -> None:
    if len(archives) < 2:
        raise SystemExit("tuning needs two archives or more")
    variants = dict(_variants())
    accuracy = np.array([_tuned(arguments, archive, list(variants.values())) for archive in archives])
    merit = accuracy[..., 1:].mean(-1)
    chosen = np.array([np.delete(merit, at, 0).mean(0).argmax() for at in range(len(archives))])
    lines = {name: (accuracy[:, at], str((chosen == at).sum())) for at, name in enumerate(variants)}
    lines["Chosen on the other archives"] = (accuracy[np.arange(len(archives)), chosen], "")
    groups = dict(_groups(archives))
    rows = [["Constants", *(f"{group}, at {BY_BUDGET}" for group in groups), "Mean with labels", "Chosen"]]
    for name, (values, times) in lines.items():
        cells = [_joined(values[members].mean(0)) for members in groups.values()]
        rows.append([name, *cells, f"{values[:, 1:].mean():.2f}", times])
    print_table(rows)
    print(f"Accuracy over the whole of {arguments.seeds} samples of 80% of each archive.\n")


def examples(arguments: argparse.Namespace, archives: Archives) -> None:
    alone = []
    gains = []
    for archive in archives:
        case = _case(archive)
        untaught = _hits(case, np.empty(0, np.int64))
        alone.append(percent(untaught))
        gains.append([_gains(case, untaught, share, arguments.seeds) for share in SHARES_OF_CLASSES.values()])
    counts = " / ".join(map(str, BUDGETS[1:]))
    rows = [["Archive", "No labels", *(f"{counts} for {name}" for name in SHARES_OF_CLASSES)]]
    for name, members in _rows(archives):
        cells = [_joined(values, "+") for values in np.array(gains)[members].mean(0)]
        rows.append([name, f"{np.array(alone)[members].mean():.1f}", *cells])
    print_table(rows)
    print("Points over the label-free answer, on the images that are not examples.\n")


def _case(archive: LabelledArchive, sample: int | None = None) -> Case:
    if sample is None:
        return whole(archive.vectors, archive.truth, archive.names)
    return with_some_apart(archive.vectors, archive.truth, archive.names, sample)


def _marks(
    arguments: argparse.Namespace,
    archive: LabelledArchive,
    methods: Sequence[Contestant],
    choosers: Mapping[str, Chooser],
) -> Array:
    """[methods, seeds, ALL and SAMPLE, budgets, marks]."""
    folder = _folder(arguments, archive)
    on_all = Contest(_case(archive), BUDGETS, choosers)
    marks = []
    with progress(archive.name, arguments.seeds, "seed") as bar:
        for seed in range(arguments.seeds):
            contests = {"all": on_all, "sample": Contest(_case(archive, seed), BUDGETS, choosers)}
            marks.append(
                [
                    [_run(folder / part, contest, method, seed).marks for part, contest in contests.items()]
                    for method in methods
                ]
            )
            bar.update()
    return np.swapaxes(marks, 0, 1)


def _run(folder: Path, contest: Contest, method: Contestant, seed: int) -> Run:
    leader = method
    if method.chooser == RATTA:
        leader = OURS
    elif method.chooser in BLIND_CHOOSERS:
        leader = Contestant(PROBE, method.chooser)

    def make() -> Run:
        if leader == method:
            return contest.run(method, seed)
        return contest.follow(method.learner, _run(folder, contest, leader, seed).asked)

    version = _core_digest() if RATTA in method else "rivals"
    return _kept(folder / version / f"{method.learner} {method.chooser} {seed}.npz", make)


def _folder(arguments: argparse.Namespace, archive: LabelledArchive) -> Path:
    return kept_folder(arguments) / "learning" / archive.name


def _kept(path: Path, make: Callable[[], Run]) -> Run:
    if not path.exists():
        run = make()
        with replacement(path) as unfinished, unfinished.open("wb") as file:
            np.savez(file, **run._asdict())
    with np.load(path) as kept:
        return Run(**kept)


@cache
def _core_digest() -> str:
    files = sorted(Path(_core.__file__).parent.rglob("*.py"))
    return f"{hashlib.sha256(b''.join(file.read_bytes() for file in files)).hexdigest():.12}"


def _with_mistakes(case: Case, seed: int) -> list[float]:
    """The accuracy, and counts of labels, wrong labels, wrong suspects and other suspects."""
    random = np.random.default_rng([seed, NOISE_STREAM])
    classes = case.images.classes
    told = case.truth.copy()
    mistaken = random.choice(len(told), round(WRONG_SHARE * len(told)), replace=False)
    told[mistaken] = (told[mistaken] + random.integers(1, classes, len(mistaken))) % classes
    asked, marks = replay(case, our_learner, our_choice, BUDGETS[-1:], seed, told)
    suspects = [place for place, _ in our_learner(case.images, asked, told[asked]).lesson.suspects()]
    wrong = told[asked] != case.truth[asked]
    found = wrong[suspects].sum()
    return [marks[-1, ACCURACY], len(asked), wrong.sum(), found, len(suspects) - found]


def _variants() -> Iterator[tuple[str, Tuning]]:
    """One change at a time. A constant under 1 moves by its odds, and so stays under 1."""
    yield "As shipped", TUNING
    for name, value in asdict(TUNING).items():
        for factor in (1 / STEP, STEP):
            moved = round(factor * value / (1 - value + factor * value) if value < 1 else factor * value, 3)
            yield f"`{name}` {moved:g}", replace(TUNING, **{name: moved})


def _tuned(arguments: argparse.Namespace, archive: LabelledArchive, variants: Sequence[Tuning]) -> Array:
    """[variants, budgets]: the mean accuracy."""
    folder = _folder(arguments, archive) / "tuning" / _core_digest()
    accuracy = np.zeros((arguments.seeds, len(variants), len(BUDGETS)))
    with progress(archive.name, arguments.seeds, "seed") as bar:
        for seed in range(arguments.seeds):
            case = _case(archive, seed)
            for at, variant in enumerate(variants):
                make = partial(replay, case, partial(our_learner, tuning=variant), our_choice, BUDGETS, seed)
                values = " ".join(map(str, asdict(variant).values()))
                accuracy[seed, at] = _kept(folder / f"{values} {seed}.npz", make).marks[:, ACCURACY]
            bar.update()
    return accuracy.mean(0)


def _gains(case: Case, untaught: Array, share: float, seeds: int) -> Array:
    """[budgets but 0]: the mean gain from so many random examples of each of a share of the classes."""
    classes = case.images.classes
    gains = np.zeros((seeds, len(BUDGETS) - 1))
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        taught = random.permutation(classes)[: max(1, round(share * classes))]
        members = [random.permutation(np.flatnonzero(case.truth == label)) for label in taught]
        for at, count in enumerate(BUDGETS[1:]):
            rows = np.concatenate([some[:count] for some in members])
            gains[seed, at] = percent(np.delete(_hits(case, rows) - untaught, rows))
    return gains.mean(0)


def _hits(case: Case, rows: Array) -> Array:
    answers = our_learner(case.images, rows, case.truth[rows]).probabilities.argmax(1)
    return (answers == case.truth).astype(int)


def _groups(archives: Archives) -> Iterator[tuple[str, list[int]]]:
    for group in GROUPS:
        if members := [at for at, archive in enumerate(archives) if archive.group == group]:
            yield group, members


def _rows(archives: Archives) -> Iterator[tuple[str, list[int]]]:
    """Each archive, and each group after its own."""
    for group, members in _groups(archives):
        yield from ((f"`{archives[at].name}`", [at]) for at in members)
        yield group, members


def _joined(values: Array, sign: str = "") -> str:
    return " / ".join(f"{value:{sign}.1f}" for value in values)


def main() -> None:
    parts = {part.__name__: part for part in (curves, rivals, noise, tuning, examples)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument("--without-ratta", action="store_true", help="only rivals that owe ratta nothing")
    arguments = options.parse_args()
    archives = load_archives(arguments)
    for part in arguments.parts:
        parts[part](arguments, archives)


if __name__ == "__main__":
    main()
