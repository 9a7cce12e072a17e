"""The tuned path beside plain transformers: images a second, and accuracy."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
import transformers
from tables import print_table
from tasks import mean_with_interval, open_task, parser, pile_vectors, query_vectors

from ratta import Classifier, Index, Settings, _methods
from ratta._encoders.devices.machine import describe_machine
from ratta._encoders.runtime import Runtime
from ratta._index.index import opened
from ratta._inputs.files.folders import ImageFiles
from ratta._workflows.evaluation import metrics
from ratta._workflows.evaluation.results import Outcome

ROUNDS = 3
BATCH = 8
WARM_UP_IMAGES = 16


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def plain_tower(model: str) -> Callable[[int], None]:
    """Runs the vision tower of transformers on some number of images. It comes warmed up."""
    tower = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).vision_model
    side = tower.config.image_size
    pixels = torch.randn(BATCH, tower.config.num_channels, side, side)

    @torch.inference_mode()
    def run(images: int) -> None:
        for _ in range(images // BATCH):
            tower(pixel_values=pixels)

    run(BATCH)
    return run


def speed(arguments: argparse.Namespace, scratch: Path) -> None:
    """The contestants take turns, and each turn has images that no cache has seen."""
    os.environ["RATTA_CACHE_DIR"] = str(scratch / "cache")
    folder = arguments.data / arguments.tasks[0]
    classes = folder / "descriptions.json"
    tests = list(ImageFiles([folder / "test"]))
    pile = list(ImageFiles([folder / "pile"]))
    index = Index.open(scratch / "index", create=True, model=arguments.model, backend=arguments.backend)
    index.add(pile[:WARM_UP_IMAGES])
    unindexed = pile[WARM_UP_IMAGES:]
    run_tower = plain_tower(arguments.model)

    count = arguments.images
    times: dict[str, list[float]] = {"tower": [], "index": [], "classify": []}
    for turn in range(ROUNDS):
        some = slice(turn * count, (turn + 1) * count)
        times["index"].append(seconds(index.add, unindexed[some]))
        times["tower"].append(seconds(run_tower, count))
        lazy_predictions = Classifier(classes, index).predict_many(tests[some])
        times["classify"].append(seconds(list, lazy_predictions))
    an_image = {name: median(turns) / count for name, turns in times.items()}

    paper = Classifier(classes, index, method="ratta", settings=Settings(preset="paper"), backend="torch")
    paper_seconds = seconds(paper.predict, tests[-1])
    figures = [
        ("An image, file to answer", "The vision tower", an_image["classify"], an_image["tower"]),
        ("The same", "The paper's 101 views", an_image["classify"], paper_seconds),
        ("An image, indexed", "The vision tower", an_image["index"], an_image["tower"]),
    ]
    rows = [["Measure", "Peer, in fp32", "ratta, ms", "Peer, ms", "Ratio"]]
    for measure, peer, ours, theirs in figures:
        rows.append([measure, peer, f"{ours * 1e3:,.0f}", f"{theirs * 1e3:,.0f}", f"{theirs / ours:.2f}x"])
    precision = opened(index, Runtime()).encoder().precision
    print(f"{describe_machine(torch.device('cpu'))}; {precision}")
    print_table(rows)


def accuracy(arguments: argparse.Namespace) -> None:
    """The default method on each task's own pile. With `--supplied`, those embeddings are the fp32 side."""
    rows = [["Task", "Images encoded", "Top-1, fp32", "Top-1, tuned", "Answers changed", "Least cosine"]]
    gains = []
    for name in arguments.tasks:
        plain, plain_vectors = classify_task(arguments, name, backend="openvino-fp32")
        tuned, vectors = classify_task(arguments, name, supplied=False)
        gains.append(tuned.hits.astype(float) - plain.hits)
        top1 = [f"{metrics.percent(each.hits):.1f}" for each in (plain, tuned)]
        changed = f"{(plain.top[:, 0] != tuned.top[:, 0]).sum()} of {len(plain.hits)}"
        cosine = torch.cosine_similarity(plain_vectors, vectors).min()
        rows.append([name, f"{len(vectors):,}", *top1, changed, f"{cosine:.4f}"])
    print_table(rows)
    print(f"Mean points over fp32: {mean_with_interval(gains, '+')}")


def classify_task(arguments: argparse.Namespace, name: str, **side: object) -> tuple[Outcome, torch.Tensor]:
    """The answers, and the vectors of the pile and the test images."""
    arguments = argparse.Namespace(**vars(arguments) | side)
    bench = open_task(arguments, name, distractors=False)
    vectors = torch.cat([pile_vectors(bench.setup.pile), query_vectors(bench)])
    return bench.run(name, _methods.maker(None)), vectors


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--images", type=int, default=40, help=f"in each turn; a multiple of {BATCH}")
    options.add_argument("--accuracy", action="store_true")
    arguments = options.parse_args()
    if arguments.accuracy:
        accuracy(arguments)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(arguments, Path(scratch))


if __name__ == "__main__":
    main()
