"""The time of an image beside one fp32 pass of transformers in the same run."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import torch
import transformers
from tables import print_table
from tasks import named_task, parser, use_cache

from ratta import Classifier, Index
from ratta._encoders.devices.machine import describe_machine
from ratta._encoders.graphs.backends import candidates
from ratta._encoders.loading import load_encoder
from ratta._encoders.runtime import AUTO, Runtime
from ratta._inputs.files.folders import ImageFiles
from ratta._inputs.images.decoder import decode

ROUNDS = 3
BATCH = 8
PEER = "The vision tower of transformers"
NEW_BYTES = 16
"""After the end of a photo, they make it one that no cache has seen."""


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def plain_tower(model: str) -> Callable[[int], None]:
    """Return a function that runs the vision tower of transformers on some number of images."""
    tower = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).vision_model
    side = tower.config.image_size
    pixels = torch.randn(BATCH, tower.config.num_channels, side, side)

    @torch.inference_mode()
    def run(images: int) -> None:
        for start in range(0, images, BATCH):
            tower(pixel_values=pixels[: images - start])

    run(1)
    return run


def contestants(arguments: argparse.Namespace, scratch: Path) -> dict[str, Callable[[], object]]:
    """Each does `--images` images, and each call of a command has files that no cache has seen."""
    folder = arguments.data / arguments.tasks[0]
    named = named_task(arguments, arguments.tasks[0])
    index = Index.open(scratch / "index", create=True, model=arguments.model, backend=arguments.backend)
    pile = list(islice(ImageFiles([folder / "pile"]), arguments.pile))
    index.add(pile)
    detailed = Index.open(scratch / "detailed", create=True, model=arguments.model, backend=arguments.backend)
    detailed.add(pile, detail=True)
    classifier = Classifier(named.classes, index, template=named.template)
    tests = [Path(path) for path in ImageFiles([folder / "test"])]

    def unseen(count: int = arguments.images) -> list[Path]:
        copies = [scratch / f"{os.urandom(NEW_BYTES).hex()}.jpg" for _ in range(count)]
        for copy in copies:
            copy.write_bytes(tests.pop().read_bytes() + os.urandom(NEW_BYTES))
        return copies

    classifier.predict(*unseen(1))
    found = {
        PEER: partial(plain_tower(arguments.model), arguments.images),
        f"`classify`, {index.encoder().precision}": lambda: list(classifier.predict_many(unseen())),
        "`index add`": lambda: index.add(unseen()),
        "`index add --detail`": lambda: detailed.add(unseen()),
    }
    images = [decode(path) for path in tests[: arguments.images]]
    for backend in arguments.backends:
        encoder = load_encoder(arguments.model, Runtime("cpu", backend))
        encoder.embed_images(images[:1])
        found[f"The model alone, `{backend}`"] = partial(encoder.embed_images, images)
    return found


def main() -> None:
    options = parser(__doc__, ["landuse"])
    options.add_argument("--images", type=int, default=40, help="in each turn")
    options.add_argument("--pile", type=int, default=200, help="the images in the index")
    options.add_argument("--backends", nargs="*", default=candidates(AUTO))
    arguments = options.parse_args()
    use_cache(arguments, arguments.tasks[0])
    with tempfile.TemporaryDirectory() as scratch:
        runs = contestants(arguments, Path(scratch))
        turns = [[seconds(run) / arguments.images for run in runs.values()] for _ in range(ROUNDS)]
    times = dict(zip(runs, map(median, zip(*turns, strict=True)), strict=True))
    print(describe_machine("cpu"))
    rows = [[name, f"{1e3 * each:,.0f}", f"{times[PEER] / each:.2f}x"] for name, each in times.items()]
    print_table([["An image", "ms", "Ratio"], *rows])


if __name__ == "__main__":
    main()
