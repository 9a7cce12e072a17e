"""How often the audit's 95% intervals hold the truth, and how wide they are.

The populations are synthetic confusion tables, archives of clips and tiles, and the learner's answers on
labelled archives.
"""

import hashlib
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from archives import SPECIALIST, load_archives, parser

from ratta._base.parts import Part, part_id
from ratta._core.audit import Strata, accuracy_interval, count_bounds, strata_of
from ratta._core.learning.choosing import choose
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import Archive, survey_archive
from ratta._project.keys import audit_order

LOOKS = (30, 60, 90, 120, 150)
SIZES = (30, 60, 150)
SIZES_BEFORE_TEACHING = (60, 150)
SATISFYING_MARGIN = 0.1
LABELS_A_CLASS = 3
PARTS = ("synthetic", "files", "learner", "teaching")
SYNTHETIC = {
    "3 of 353, 90% right": ([200, 100, 50, 3], 0.9),
    "20 of 10,000, 90% right": ([6000, 3000, 980, 20], 0.9),
    "20 of 10,000, 99.5% right": ([6000, 3000, 980, 20], 0.995),
    "5 even classes, 99% right": ([80] * 5, 0.99),
    "5 even classes, 40% right": ([400] * 5, 0.4),
    "20 even classes, 80% right": ([250] * 20, 0.8),
}
FILE_CLASSES = 4
FILES_RIGHT = 0.8

accuracy_of = cache(accuracy_interval)


class Population(NamedTuple):
    """The images that no person taught."""

    truth: np.ndarray
    answers: np.ndarray
    classes: int


class Outcome(NamedTuple):
    """Each field has leading axes over audits."""

    holds_accuracy: np.ndarray
    holds_counts: np.ndarray
    """[classes]."""
    error: np.ndarray
    """Of the accuracy's estimate."""
    margin: np.ndarray
    width: np.ndarray
    """Of the count intervals, summed over the classes."""
    width_alone: np.ndarray
    """The same, of exact intervals from the audit's labels alone."""


def audit(trials: list[tuple[Population, np.ndarray]], spread: bool = False) -> Outcome:
    """Each trial is a population and the places drawn from it."""
    strata = []
    true_counts = []
    true_accuracy = []
    accuracy = []
    width_alone = []
    for (truth, answers, classes), drawn in trials:
        size = len(truth)
        is_right = truth == answers
        strata.append(strata_of(np.bincount(answers, minlength=classes), answers[drawn], truth[drawn], []))
        true_counts.append(np.bincount(truth, minlength=classes))
        true_accuracy.append(np.count_nonzero(is_right) / size)
        accuracy.append(accuracy_of(size, len(drawn), int(is_right[drawn].sum()), spread=spread))
        alone = [accuracy_of(size, len(drawn), seen) for seen in strata[-1].hits.sum(0).tolist()]
        width_alone.append(size * sum(each.high - each.low for each in alone))
    estimate, least, most = np.transpose(accuracy)
    # One call for all the trials is far quicker than one each.
    _, low, high = count_bounds(Strata(*map(np.hstack, zip(*strata, strict=True))), spread).reshape(
        3, len(trials), -1
    )
    return Outcome(
        holds_accuracy=(least <= true_accuracy) & (true_accuracy <= most),
        holds_counts=(low <= true_counts) & (true_counts <= high),
        error=estimate - true_accuracy,
        margin=(most - least) / 2,
        width=(high - low).sum(1),
        width_alone=np.array(width_alone),
    )


def coverage(outcomes: Outcome, which=slice(None)) -> str:
    """Of the accuracy, and of the class that is covered least often."""
    accuracy = outcomes.holds_accuracy[which].mean()
    return f"{100 * accuracy:.1f} | {100 * outcomes.holds_counts[which].mean(0).min():.1f}"


def report(name: str, population: Population, audits: int) -> None:
    random = np.random.default_rng(0)
    orders = [random.choice(len(population.truth), max(LOOKS), replace=False) for _ in range(audits)]
    by_look = [audit([(population, order[:look]) for order in orders]) for look in LOOKS]
    # [audits, looks]
    outcomes = Outcome(*(np.stack(field, axis=1) for field in zip(*by_look, strict=True)))
    for size in SIZES:
        look = np.s_[:, LOOKS.index(size)]
        ratio = outcomes.width[look].sum() / outcomes.width_alone[look].sum()
        print(f"| {name} | {size} | {coverage(outcomes, look)} | {ratio:.2f} |")
    satisfied = outcomes.margin <= SATISFYING_MARGIN
    satisfied[:, -1] = True
    stops = (np.arange(audits), satisfied.argmax(1))
    print(f"| {name} | until the margin is met | {coverage(outcomes, stops)} | |")
    always = outcomes._replace(
        holds_accuracy=outcomes.holds_accuracy.all(1), holds_counts=outcomes.holds_counts.all(1)
    )
    print(f"| {name} | at every look | {coverage(always)} | |", flush=True)


def synthetic() -> Iterator[tuple[str, Population]]:
    """Each mistake goes to another class at random."""
    for name, (counts, accuracy) in SYNTHETIC.items():
        random = np.random.default_rng(0)
        truth = np.repeat(np.arange(len(counts)), counts)
        wrong = random.permutation(len(truth)) < round((1 - accuracy) * len(truth))
        answers = (truth + wrong * random.integers(1, len(counts), len(truth))) % len(counts)
        yield name, Population(truth, answers, len(counts))


def in_files() -> Iterator[tuple[str, np.ndarray, Population]]:
    """With each file's number of parts. In the first four, all of a file has one class and one answer."""
    random = np.random.default_rng(0)
    archives = {
        "300 clips of 1 to 500 frames": random.lognormal(2, 1.5, 300).astype(int).clip(1, 500),
        "40 clips of 5 to 200 frames": random.integers(5, 201, 40),
        "6 clips of 10 to 900 frames": np.array([10, 30, 60, 200, 400, 900]),
        "3 maps of 1,000 tiles, and 500 photos": np.array([1000] * 3 + [1] * 500),
    }
    for name, sizes in archives.items():
        truth = random.integers(FILE_CLASSES, size=len(sizes))
        wrong = random.permutation(len(sizes)) < round((1 - FILES_RIGHT) * len(sizes))
        answers = (truth + wrong * random.integers(1, FILE_CLASSES, len(sizes))) % FILE_CLASSES
        yield name, sizes, Population(truth.repeat(sizes), answers.repeat(sizes), FILE_CLASSES)
    truth = np.arange(FILE_CLASSES).repeat([1200, 500, 250, 50])
    yield (
        "1 map of 2,000 tiles, wrong in patches",
        np.array([2000]),
        Population(truth, np.roll(truth, 150), FILE_CLASSES),
    )
    pairs = np.tile([0, 1], 150)
    yield "150 photos of 2 boxes, one right and one wrong", np.full(150, 2), Population(pairs, 0 * pairs, 2)


def report_files(name: str, sizes: np.ndarray, population: Population, audits: int) -> None:
    """The draws are a project's own, each with another salt."""
    files = (hashlib.sha256(str(number).encode()).hexdigest() for number in range(len(sizes)))
    ids = [
        part_id(file, Part(time=at)) for file, size in zip(files, sizes, strict=True) for at in range(size)
    ]
    orders = [
        audit_order(ids, salt) for salt in np.random.default_rng(0).integers(2**63, size=audits).tolist()
    ]
    for size in SIZES:
        outcomes = audit([(population, order[:size]) for order in orders], spread=True)
        print(f"| {name} | {size} | {coverage(outcomes)} | {100 * outcomes.error.mean():+.1f} |", flush=True)


def taught(archive: Archive, truth: np.ndarray, rounds: int, audited=()) -> tuple[Population, np.ndarray]:
    """What is left after some rounds of one chosen label a class, and the audited images' places in it."""
    space = archive.survey.space
    classes = archive.survey.classes
    is_audited = np.isin(np.arange(len(truth)), audited)
    is_taught = np.zeros(len(truth), bool)
    for done in range(rounds + 1):
        rows = np.flatnonzero(is_taught)
        lesson = learn(space, archive.seen.take(rows), truth[rows])
        scores = lesson.learner.scores(space, archive.seen)
        if done < rounds:
            questions = choose(archive, lesson, scores, ~is_taught & ~is_audited, classes)
            is_taught[[question.row for question in questions]] = True
    answers = lesson.learner.answers(lesson.learner.probabilities(scores, archive.seen))
    return Population(truth[~is_taught], answers[~is_taught], classes), np.flatnonzero(is_audited[~is_taught])


def report_teaching_later(name: str, archive: Archive, truth: np.ndarray, audits: int) -> None:
    random = np.random.default_rng(0)
    for size in SIZES_BEFORE_TEACHING:
        draws = (random.choice(len(truth), size, replace=False) for _ in range(audits))
        outcomes = audit([taught(archive, truth, LABELS_A_CLASS, drawn) for drawn in draws])
        print(f"| {name} | {size} | {coverage(outcomes)} | {100 * outcomes.error.mean():+.1f} |", flush=True)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--audits", type=int, default=1000)
    options.add_argument("--taught-audits", type=int, default=100, help="audits that teaching follows")
    options.set_defaults(tasks=SPECIALIST)
    arguments = options.parse_args()
    labelled = load_archives(arguments) if set(arguments.parts) - {"synthetic", "files"} else []
    archives = [(each.name, survey_archive(each.vectors, each.names), each.truth) for each in labelled]

    populations = dict(synthetic()) if "synthetic" in arguments.parts else {}
    if "learner" in arguments.parts:
        for (name, archive, truth), rounds in product(archives, (0, LABELS_A_CLASS)):
            populations[f"{name}, {rounds} labels a class"], _ = taught(archive, truth, rounds)
    if populations:
        print("| Population | Audited | Accuracy held, % | Least held count, % | Width over audit alone |")
        print("|---|---|---|---|---|")
    for name, population in populations.items():
        report(name, population, arguments.audits)

    if "files" in arguments.parts:
        print("\n| Parts of files | Audited | Accuracy held, % | Least held count, % | Bias, points |")
        print("|---|---|---|---|---|")
        for name, sizes, population in in_files():
            report_files(name, sizes, population, arguments.audits)

    if "teaching" in arguments.parts:
        print("\n| Audited, then taught | Audited | Accuracy held, % | Least held count, % | Bias, points |")
        print("|---|---|---|---|---|")
        for name, archive, truth in archives:
            report_teaching_later(name, archive, truth, arguments.taught_audits)


if __name__ == "__main__":
    main()
