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
from ratta._core.arrays import UNLABELLED
from ratta._core.audit import Strata, accuracy_interval, count_bounds, strata_of
from ratta._core.goal.codes import Codebook
from ratta._core.goal.doubt import Beliefs
from ratta._core.goal.figures import figures_of
from ratta._core.goal.rounds import Round
from ratta._core.learning.survey import SurveyedArchive, survey_archive
from ratta._project.keys import audit_order
from ratta._workflows.simulation.finishing import fit_ours

LOOKS = (30, 60, 90, 120, 150)
SIZES = (30, 60, 150)
SATISFYING_MARGIN = 0.1
LABELS_A_CLASS = 3
PARTS = ("synthetic", "files", "learner", "afterwards")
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
        strata.append(strata_of(answers, drawn, truth[drawn], Codebook(classes - 1)))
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


def taught(archive: SurveyedArchive, truth: np.ndarray, rounds: int) -> Population:
    """Return what is left after some rounds of one chosen label a class."""
    labels = np.full(len(truth), UNLABELLED)
    for _ in range(rounds):
        rows = fit_ours(archive, labels).choose(labels == UNLABELLED, archive.survey.classes)
        labels[rows] = truth[rows]
    is_left = labels == UNLABELLED
    return Population(truth[is_left], fit_ours(archive, labels).answers[is_left], archive.survey.classes)


def report_afterwards(audits: int) -> None:
    """Audit 150 of 2,000 images, of which 70% are sure (99% right) and 30% unsure (55% right)."""
    random = np.random.default_rng(0)
    is_sure = random.random(2000) < 0.7
    is_wrong = random.random(2000) > np.where(is_sure, 0.99, 0.55)
    one, several = Codebook(3), Codebook(3, several=True)
    truth = random.choice(4, 2000, p=[0.6, 0.3, 0.07, 0.03])
    answers = (truth + is_wrong * random.integers(1, 4, 2000)) % 4
    members = random.random((2000, 3)) < [0.4, 0.2, 0.05]
    flipped = members ^ (is_wrong[:, None] & (random.integers(3, size=(2000, 1)) == np.arange(3)))
    nothing, some = np.zeros(2000, bool), random.random(2000)
    cases = {
        "Nothing": (one, truth, answers, nothing, nothing),
        "Label all the sure images": (one, truth, answers, is_sure, nothing),
        "Correct 80% of the errors": (one, truth, answers, is_wrong & (some < 0.8), nothing),
        "Spoil 5% of the answers": (one, truth, answers, nothing, ~is_wrong & (some < 0.05)),
        "Nothing, with several classes": (
            several,
            *map(several.encode, (members, flipped)),
            nothing,
            nothing,
        ),
    }
    for name, case in cases.items():
        held = np.array([holds_afterwards(*case, random.permutation(2000)) for _ in range(audits)])
        print(f"| {name} | {' | '.join(f'{100 * each:.1f}' for each in held.mean(0).min(1))} |", flush=True)


def holds_afterwards(book, truth, answers, is_labelled, is_spoilt, order) -> np.ndarray:
    """Return [4, outputs]: whether the intervals hold the errors, and the counts, precisions and recalls."""
    size = max(SIZES)
    seen = is_labelled | np.isin(np.arange(len(truth)), order[:size])
    labels = np.where(seen, truth, UNLABELLED)
    exported = np.where(seen, truth, np.where(is_spoilt, (answers + 1) % book.outputs, answers))
    drawn = Round(order, answers[order], labels[order], np.arange(size), np.ones(size, bool), size)
    beliefs = Beliefs(order[:0], order[:0], np.empty((0, book.outputs)), book, 0, 0)
    figures = figures_of([drawn], exported, ~seen, np.ones_like(seen), beliefs, spread=False)
    found, counts = book.tally_shared(exported, truth), book.tally(truth)
    pairs = [
        (figures.errors[:, None], np.full(book.outputs, (exported != truth).sum())),
        (figures.counts, counts),
        (figures.precision(), found / book.tally(exported)),
        (figures.recall(), found / counts),
    ]
    return np.array([(low <= true + 1e-9) & (true - 1e-9 <= high) for (_, low, high), true in pairs])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--audits", type=int, default=1000)
    options.set_defaults(tasks=SPECIALIST)
    arguments = options.parse_args()
    labelled = load_archives(arguments) if "learner" in arguments.parts else []
    archives = [(each.name, survey_archive(each.vectors, each.names), each.truth) for each in labelled]

    populations = dict(synthetic()) if "synthetic" in arguments.parts else {}
    if "learner" in arguments.parts:
        for (name, archive, truth), rounds in product(archives, (0, LABELS_A_CLASS)):
            populations[f"{name}, {rounds} labels a class"] = taught(archive, truth, rounds)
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

    if "afterwards" in arguments.parts:
        print("\n| After the audit | Overall held, % | Least held count | Precision | Recall |")
        print("|---|---|---|---|---|")
        report_afterwards(arguments.audits)


if __name__ == "__main__":
    main()
