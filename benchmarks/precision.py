"""What a back end costs in accuracy, against the stored fp32 embeddings.

Some images of each archive are embedded again and take the place of their fp32 embeddings. The model is then
fitted again on each side, with no labels and with the same five a class, and answers for those images.
Only the field archives have their middle layers in fp32, so the others are compared without them.
"""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import archives
import numpy as np
from field import load_field
from staging import LABELS_A_CLASS
from tables import print_table
from tasks import mean_with_interval, use_cache_with

from ratta._base.work import batched
from ratta._core.arrays import Array, Columns
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import SurveyedArchive, TextWeights, survey_archive
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._inputs.images.pictures import Picture


class Stored(NamedTuple):
    name: str
    names: TextWeights
    vectors: Array
    columns: Columns
    truth: Array
    paths: list[Path]


def archives_of(arguments: argparse.Namespace) -> Iterator[Stored]:
    stored = argparse.Namespace(**vars(arguments) | {"backend": "auto", "supplied": True})
    for each in archives.load_archives(stored):
        paths = archives.paths_of(arguments, each.name)
        yield Stored(each.name, each.names, each.vectors, {}, each.truth, paths)
    for folder in arguments.field:
        field = load_field(folder.parent, folder.name)
        paths = [folder / path for path in np.load(folder / "vectors.npz")["path"]]
        yield Stored(field.name, field.names, field.vectors, field.columns, field.truth, paths)


def embedded_again(arguments: argparse.Namespace, exact: Stored, rows: Array) -> Stored:
    use_cache_with(arguments, [])
    encoder = load_encoder(arguments.model, Runtime(backend=arguments.backend))
    batches = batched((Picture(exact.paths[row]) for row in rows), encoder.batch_size)
    embeddings, layers = map(np.concatenate, zip(*map(encoder.embed_with_features, batches), strict=True))
    mixed = deepcopy(exact)
    mixed.vectors[rows] = embeddings
    for column in mixed.columns.values():
        column[rows] = layers.reshape(len(rows), -1)
    return mixed


def answers(archive: SurveyedArchive, truth: Array, taught: Array, rows: Array) -> Array:
    space, seen = archive.survey.space, archive.seen.take(rows)
    if not len(taught):
        return seen.prior.argmax(1)
    learner = learn(space, archive.seen.take(taught), truth[taught]).learner
    return learner.among_classes(learner.scores(space, seen)).argmax(1)


def main() -> None:
    options = archives.parser(__doc__)
    options.add_argument("--field", nargs="*", type=Path, default=[], help="folders that field.py describes")
    options.add_argument("--images", type=int, default=400, help="how many of each archive to embed again")
    options.set_defaults(backend="onnx-int8")
    arguments = options.parse_args()
    table = [["Archive", "Images", "Mean cosine", "Least", "No labels: changed, points", "Five a class"]]
    gains: dict[int, list[Array]] = {0: [], LABELS_A_CLASS: []}
    for exact in list(archives_of(arguments)):
        truth = exact.truth
        order = np.random.default_rng(0).permutation(len(truth))
        rows = order[: arguments.images]
        mixed = embedded_again(arguments, exact, rows)
        cosines = (mixed.vectors[rows] * exact.vectors[rows]).sum(1)
        table.append([exact.name, f"{len(rows):,}", f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])
        sides = [survey_archive(side.vectors, side.names, columns=side.columns) for side in (exact, mixed)]
        for labels, gained in gains.items():
            taught = np.concatenate([order[truth[order] == each][::-1][:labels] for each in np.unique(truth)])
            tested = np.setdiff1d(rows, taught)
            before, after = (answers(side, truth, taught, tested) for side in sides)
            gained.append((after == truth[tested]).astype(float) - (before == truth[tested]))
            table[-1].append(f"{(before != after).sum()} of {len(tested)}, {100 * gained[-1].mean():+.1f}")
    print_table(table)
    for labels, gained in gains.items():
        print(f"With {labels} labels a class: {mean_with_interval(gained, '+')} points")


if __name__ == "__main__":
    main()
