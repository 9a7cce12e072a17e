"""The learner on the field archives of field.py. Every figure is of images that were not labelled.

`untaught` compares `ratta-plus` with `text`. `features` compares the embedding alone with the default
features. `scores` gives the calibration and the suspects. These three take the archives of archives.py too.
`tree` groups the plankton by the first word of each name, and `many` gives it up to 2,000 labels.
`sets` is for the archives with several classes an image.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import archives
import numpy as np
from field import FIELD, SEVERAL, FieldArchive, load_field
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import scale
from tables import print_table

from ratta._core.agreement import names_disagree
from ratta._core.arrays import Array, unit
from ratta._core.learning.choosing import choose
from ratta._core.learning.learner import Lesson, learn
from ratta._core.learning.survey import SurveyedArchive, survey_archive
from ratta._core.tree import ROOT, Tree
from ratta._research.bench.metrics import calibration_error, percent

SEEDS = range(5)
LEAST_BATCH = 10
WRONG_SHARE = 0.1
MANY_LABELS = 250
LARGE_BUDGETS = (250, 500, 1000, 2000)
SET_BUDGETS = (20, 60, 150)
GOAL = 0.95


class Replay:
    """The chooser's questions, answered rightly. A batch is a quarter of the labels so far."""

    def __init__(self, archive: SurveyedArchive, truth: Array) -> None:
        self.archive = archive
        self.truth = truth
        self._asked: list[int] = []

    def asked(self, count: int) -> Array:
        while len(self._asked) < count:
            rows = np.array(self._asked, np.int64)
            lesson = self.lesson(rows, self.truth[rows])
            scores = lesson.learner.scores(self.archive.survey.space, self.archive.seen)
            batch = max(LEAST_BATCH, len(rows) // 4)
            self._asked += [
                each.row for each in choose(self.archive, lesson, scores, self.unseen(rows), batch)
            ]
        return np.array(self._asked[:count], np.int64)

    def lesson(self, rows: Array, labels: Array) -> Lesson:
        seen = self.archive.seen.take(rows)
        return learn(self.archive.survey.space, seen, labels, several=self.truth.ndim == 2)

    def unseen(self, rows: Array) -> Array:
        return ~np.isin(np.arange(len(self.truth)), rows)

    def answers(self, rows: Array) -> tuple[Array, Array]:
        """Return the probabilities [unseen, classes] after labelling `rows`, and those images' truth."""
        learner = self.lesson(rows, self.truth[rows]).learner
        seen = self.archive.seen.take(self.unseen(rows))
        probabilities = learner.probabilities(learner.scores(self.archive.survey.space, seen), seen)
        return probabilities[:, :-1], self.truth[self.unseen(rows)]

    def accuracy(self, rows: Array) -> float:
        probabilities, truth = self.answers(rows)
        return percent(probabilities.argmax(1) == truth)

    def random(self, count: int) -> Iterator[Array]:
        return (np.random.default_rng(seed).permutation(len(self.truth))[:count] for seed in SEEDS)

    def oracle_looks(self) -> float:
        """The percentage that is labelled when the whole archive is first right enough, with no proof."""
        size = len(self.truth)
        for count in range(0, size, size // 100):
            probabilities, truth = self.answers(self.asked(count))
            if (probabilities.argmax(1) != truth).sum() <= (1 - GOAL) * size:
                break
        return 100 * count / size


def replay_of(arguments: argparse.Namespace, name: str, layers: bool = True) -> Replay:
    if name not in (*FIELD, *SEVERAL):
        loaded = archives.load_archive(arguments, name)
        columns = archives.columns_of(arguments, name) if layers else {}
        return Replay(survey_archive(loaded.vectors, loaded.names, columns=columns), loaded.truth)
    field = load_field(arguments.field, name)
    archive = survey_archive(field.vectors, field.names, columns=field.columns if layers else {})
    return Replay(archive, field.members if name in SEVERAL else field.truth)


def untaught(arguments: argparse.Namespace) -> None:
    rows = [["Archive", "The commonest class", "`text`", "`ratta-plus`", "Warned of its names"]]
    for name in arguments.archives or (*FIELD, *archives.SPECIALIST):
        replay = replay_of(arguments, name)
        survey, seen = replay.archive
        text = seen.vectors @ survey.names.weights.T
        answers = (np.bincount(replay.truth).argmax(), text.argmax(1), seen.prior.argmax(1))
        figures = (f"{percent(each == replay.truth):.1f}" for each in answers)
        rows.append([name, *figures, "yes" if names_disagree(replay.archive) else "no"])
    print_table(rows)


def features(arguments: argparse.Namespace) -> None:
    budgets = ("Five a class", "10% labelled", "30% labelled")
    rows = [["Archive", "Features", *budgets, "The same, random", "An oracle's looks"]]
    for name in arguments.archives or (*FIELD, *archives.SPECIALIST):
        for layers in (False, True):
            replay = replay_of(arguments, name, layers)
            size = len(replay.truth)
            counts = (5 * replay.archive.survey.classes, size // 10, 3 * size // 10)
            chosen = [f"{replay.accuracy(replay.asked(count)):.1f}" for count in counts]
            means = (np.mean(list(map(replay.accuracy, replay.random(count)))) for count in counts)
            random = " / ".join(f"{each:.1f}" for each in means)
            kind = "default" if layers else "embedding"
            rows.append([name, kind, *chosen, random, f"{replay.oracle_looks():.0f}"])
    print_table(rows)


def scores(arguments: argparse.Namespace) -> None:
    rows = [
        [
            "Archive",
            "Labels",
            "Right",
            "Mean score",
            "Calibration error",
            "Suspect, if right",
            "If wrong",
        ]
    ]
    for name in arguments.archives or (*FIELD, *archives.ARCHIVES):
        replay = replay_of(arguments, name, layers=name in FIELD)
        classes = replay.archive.survey.classes
        for count in (
            (MANY_LABELS, 2 * MANY_LABELS) if name == "plankton" else (min(MANY_LABELS, 100 + classes),)
        ):
            asked = replay.asked(count)
            probabilities, truth = replay.answers(asked)
            sureness, hits = probabilities.max(1), probabilities.argmax(1) == truth
            alarms = 100 * len(replay.lesson(asked, replay.truth[asked]).suspects()) / count
            caught = np.concatenate([_caught(replay, asked, classes, seed) for seed in SEEDS])
            figures = (
                percent(hits),
                percent(sureness),
                calibration_error(hits, sureness),
                alarms,
                percent(caught),
            )
            rows.append([name, str(count), *(f"{each:.1f}" for each in figures)])
    print_table(rows)


def tree(arguments: argparse.Namespace) -> None:
    field, replay = load_field(arguments.field, "plankton"), replay_of(arguments, "plankton")
    groups = Tree(field.classes, [(f"any {name.split()[0]}",) for name in field.classes])
    probabilities, truth = replay.answers(replay.asked(MANY_LABELS))
    nodes, _ = groups.deepest_sure(probabilities / probabilities.sum(1, keepdims=True))
    given = nodes != ROOT
    figures = {
        "With an answer": given,
        "Of those, right at their level": groups.members[nodes, truth][given],
        "Of those, a species": nodes[given] < len(field.classes),
    }
    print_table([list(figures), [f"{percent(each):.1f}" for each in figures.values()]])


def many(arguments: argparse.Namespace) -> None:
    """The peer has ratta's features and a Gaussian kernel. Every budget is marked on the same images."""
    replay = replay_of(arguments, "plankton")
    (survey, seen), truth = replay.archive, replay.truth
    budgets = [count for count in LARGE_BUDGETS if count < len(truth)]
    features = unit(np.hstack([*survey.space.features(seen.vectors, seen.places), 2**0.5 * seen.of_columns]))
    hits = np.zeros((2, len(budgets), len(SEEDS)))
    for at, order in enumerate(replay.random(len(truth))):
        tested = order[budgets[-1] :]
        for column, count in enumerate(budgets):
            taught = order[:count]
            learner = replay.lesson(taught, truth[taught]).learner
            ours = learner.among_classes(learner.scores(survey.space, seen.take(tested)))
            peer = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5)
            theirs = peer.fit(features[taught], np.eye(survey.classes)[truth[taught]]).predict(
                features[tested]
            )
            hits[:, column, at] = [percent(each.argmax(1) == truth[tested]) for each in (ours, theirs)]
    rows = zip(("ratta", "A Gaussian kernel"), hits.mean(2), strict=True)
    table = [[name, *(f"{each:.1f}" for each in means)] for name, means in rows]
    print_table([["Random labels", *map(str, budgets)], *table])


def sets(arguments: argparse.Namespace) -> None:
    rows = [["Archive", "Images", "Learner", "Labels", " / ".join(map(str, SET_BUDGETS))]]
    for name in arguments.archives or SEVERAL:
        field, replay = load_field(arguments.field, name), replay_of(arguments, name)

        def probe(some: Array, field: FieldArchive = field, replay: Replay = replay) -> tuple[Array, Array]:
            vectors, unseen = scale(field.vectors.astype(np.float64)), replay.unseen(some)
            columns = [
                LogisticRegression().fit(vectors[some], each[some]).decision_function(vectors[unseen])
                if 0 < each[some].sum() < len(some)
                else np.zeros(unseen.sum())
                for each in field.members.T
            ]
            return np.stack(columns, axis=1), field.members[unseen]

        runs = {
            ("ratta", "chosen"): [[replay.answers(replay.asked(count))] for count in SET_BUDGETS],
            ("ratta", "random"): [map(replay.answers, replay.random(count)) for count in SET_BUDGETS],
            ("logistic probe", "random"): [map(probe, replay.random(count)) for count in SET_BUDGETS],
        }
        for titles, by_budget in runs.items():
            means = (
                np.mean([average_precision_score(truth, found) for found, truth in each])
                for each in by_budget
            )
            rows.append(
                [name, str(len(field.vectors)), *titles, " / ".join(f"{100 * each:.1f}" for each in means)]
            )
    print_table(rows)


def _caught(replay: Replay, asked: Array, classes: int, seed: int) -> Array:
    """Give one label in ten another class at random, and return whether each of those is a suspect."""
    random = np.random.default_rng(seed)
    wrong = random.choice(len(asked), round(WRONG_SHARE * len(asked)), replace=False)
    labels = replay.truth[asked]
    labels[wrong] = (labels[wrong] + random.integers(1, classes, len(wrong))) % classes
    return np.isin(wrong, [place for place, _ in replay.lesson(asked, labels).suspects()])


PARTS = {each.__name__: each for each in (untaught, features, scores, tree, many, sets)}

if __name__ == "__main__":
    options = archives.parser(__doc__)
    options.add_argument("field", type=Path, help="the folder that field.py describes")
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--archives", nargs="+")
    arguments = options.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
