"""Whether a threshold's recall holds on new images, when the labels are random and when they are chosen.

Half of a field archive is labelled from, and the other half is new. The positives are all classes but the
commonest. "Least sure" labels are chosen a batch at a time, as teaching does.
"""

import argparse
from pathlib import Path

import numpy as np
from field import FieldArchive, load_field
from tables import print_table

from ratta._core.arrays import LAYERS
from ratta._core.threshold import look_random, operating_point, positive_scores
from ratta._index.view import ArrayView
from ratta._model.examples import Examples
from ratta._model.features import ArchiveFeatures
from ratta._model.fitting import Fit
from ratta._model.prior import Prior

RECALL = 0.95
BATCH = 30
SPLITS = 4
RUNS_A_SPLIT = 5
WAYS = ("random", "least sure")


def runs(archive: FieldArchive, labels: int, split: int) -> dict[str, list[tuple[bool, float, float]]]:
    """For each way and run: whether the recall was called proved, the true one, and the false alarms."""
    random = np.random.default_rng(split)
    old, new = np.array_split(random.permutation(len(archive.vectors)), 2)
    layers = archive.columns[LAYERS]
    view = ArrayView(archive.vectors[old], columns={LAYERS: layers[old]})
    features = ArchiveFeatures(view, Prior.fit(view, archive.names))
    of_old = features.at(np.arange(len(old)))
    of_new = features.survey.see(archive.vectors[new], columns={LAYERS: layers[new]})
    commonest = np.bincount(archive.truth).argmax()
    positives = tuple(each for each in range(len(archive.classes)) if each != commonest)
    is_positive = archive.truth != commonest

    def fit(rows: np.ndarray) -> Fit:
        examples = Examples(tuple(view.samples(rows)), archive.truth[old[rows]], view.embeddings(rows))
        return Fit(features, examples, of_old.take(rows))

    found = {way: [] for way in WAYS}
    for way in WAYS * RUNS_A_SPLIT:
        rows = random.permutation(len(old))[: labels if way == "random" else BATCH]
        while len(rows) < labels:
            order = fit(rows).guess(of_old).scores.argsort()
            rows = np.concatenate([rows, order[~np.isin(order, rows)][:BATCH]])
        model = fit(rows)
        scores = positive_scores(model.lesson.left_out, positives)
        unlabelled = np.delete(positive_scores(model.probabilities(of_old), positives), rows)
        score, standing = operating_point(
            scores[is_positive[old[rows]]], RECALL, look_random(scores, unlabelled)
        )
        if score is not None:
            flagged = positive_scores(model.probabilities(of_new), positives) >= score
            caught, alarms = flagged[is_positive[new]].mean(), flagged[~is_positive[new]].mean()
            found[way].append((standing == "proved", caught, alarms))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the archives that field.py describes")
    parser.add_argument("--archives", nargs="+", default=["tiles", "weeds", "blood"])
    parser.add_argument("--labels", type=int, default=150)
    arguments = parser.parse_args()
    table = [
        ["Archive", "Labels", "Runs", "Mean recall", "False alarms", "Called proved", "Of those, under 95%"]
    ]
    for name in arguments.archives:
        archive = load_field(arguments.data, name)
        splits = [runs(archive, arguments.labels, split) for split in range(SPLITS)]
        for way in WAYS:
            proved, caught, alarms = np.array([run for each in splits for run in each[way]]).T
            means = (f"{100 * each.mean():.1f}" for each in (caught, alarms))
            counts = (str(int(each.sum())) for each in (proved, proved * (caught < RECALL)))
            table.append([name, way, str(len(proved)), *means, *counts])
    print_table(table)


if __name__ == "__main__":
    main()
