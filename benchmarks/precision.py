"""What a back end costs in accuracy, against the stored fp32 embeddings.

Some images of each archive are embedded again and take the place of their fp32 embeddings. The model is then
fitted again on each side, with no labels and with the same five a class, and answers for those images.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import archives
import numpy as np
from field import load_field
from staging import LABELS_A_CLASS
from tables import print_table
from tasks import mean_with_interval, use_cache_with

from ratta._base.samples import Sample
from ratta._base.work import batched
from ratta._core.arrays import Array
from ratta._core.learning.survey import TextWeights
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import Runtime
from ratta._index.view import ArrayView
from ratta._inputs.images.pictures import Picture
from ratta._model.examples import Examples
from ratta._model.fitting import fit


def archives_of(arguments: argparse.Namespace) -> Iterator[tuple[str, TextWeights, Array, Array, list[Path]]]:
    """Yield each archive's name, text weights, fp32 embeddings, truth and files."""
    stored = argparse.Namespace(**vars(arguments) | {"backend": "auto", "supplied": True})
    for each in archives.load_archives(stored):
        yield each.name, each.names, each.vectors, each.truth, archives.paths_of(arguments, each.name)
    for folder in arguments.field:
        field = load_field(folder.parent, folder.name)
        paths = [folder / path for path in np.load(folder / "vectors.npz")["path"]]
        yield field.name, field.names, field.vectors, field.truth, paths


def answers(embeddings: Array, names: TextWeights, truth: Array, taught: Array, rows: Array) -> Array:
    samples = tuple(Sample(str(row), str(row)) for row in taught)
    model = fit(ArrayView(embeddings), names, Examples(samples, truth[taught], embeddings[taught]))
    return model.probabilities(embeddings[rows]).argmax(1)


def main() -> None:
    options = archives.parser(__doc__)
    options.add_argument("--field", nargs="*", type=Path, default=[], help="folders that field.py describes")
    options.add_argument("--images", type=int, default=48, help="how many of each archive to embed again")
    options.set_defaults(backend="onnx-int8")
    arguments = options.parse_args()
    table = [["Archive", "Images", "Mean cosine", "Least", "No labels: changed, net", "Five a class"]]
    gains: dict[int, list[Array]] = {0: [], LABELS_A_CLASS: []}
    for name, names, exact, truth, paths in list(archives_of(arguments)):
        use_cache_with(arguments, [])
        encoder = load_encoder(arguments.model, Runtime(backend=arguments.backend))
        order = np.random.default_rng(0).permutation(len(truth))
        rows = order[: arguments.images]
        others = order[arguments.images :] if len(order) > len(rows) else order
        batches = batched((Picture(paths[row]) for row in rows), encoder.batch_size)
        mixed = exact.copy()
        mixed[rows] = np.concatenate([encoder.embed_cached(batch)[:, 0] for batch in batches])
        cosines = (mixed[rows] * exact[rows]).sum(1)
        table.append([name, f"{len(rows):,}", f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])
        for labels, gained in gains.items():
            taught = np.concatenate([others[truth[others] == each][:labels] for each in np.unique(truth)])
            before, after = (answers(side, names, truth, taught, rows) for side in (exact, mixed))
            gained.append((after == truth[rows]).astype(float) - (before == truth[rows]))
            table[-1].append(f"{(before != after).sum()}, {gained[-1].sum():+.0f}")
    print_table(table)
    for labels, gained in gains.items():
        print(f"With {labels} labels a class: {mean_with_interval(gained, '+')} points")


if __name__ == "__main__":
    main()
