"""`--speed`, and other ways to do less work an image: speed against accuracy.

A quarter of each archive is the pile, and the rest is classified: with no labels, and with five a class from
the pile. The loss is against the same classifier on the full model's vectors.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import archives
import numpy as np
import torch
import transformers
from archives import LabelledArchive, paths_of
from matplotlib.figure import Figure
from shortcuts import SHORTCUTS
from speed import BATCH, plain_tower, seconds
from tables import print_table
from tasks import mean_with_interval

from ratta._base.work import batched
from ratta._classifier.speeds import MOST_SHARE_BY_SPEED
from ratta._core import cascade, scoring
from ratta._core.arrays import Array, unit
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import survey_archive
from ratta._core.recipe import Recipe
from ratta._encoders.devices.machine import describe_machine
from ratta._encoders.encoder import pixels_of
from ratta._encoders.loading import load_encoder
from ratta._encoders.models import first_stage
from ratta._encoders.runtime import Runtime
from ratta._encoders.views.kinds import plain_view
from ratta._inputs.images.decoder import decode
from ratta._inputs.images.rendering import AUTOMATIC

PILE_SHARE = 0.25
LABELS_A_CLASS = 5
SHORTCUT_IMAGES = 20
"""Of each archive."""
TIMED_IMAGES = 32
TURNS = 3
ALLOWED_LOSS = 0.5
GOAL = 3


class Case(NamedTuple):
    archive: LabelledArchive
    rows: Array
    """The images to classify."""
    taught: bool
    answer: Callable[[Array], Array]

    def gains(self, vectors: Array, some: slice = slice(None)) -> Array:
        """[images]: 1 where `vectors` turn a wrong answer right, and -1 for the reverse."""
        rows = self.rows[some]
        truth = self.archive.truth[rows]
        exact = self.answer(self.archive.vectors[rows]).argmax(1) == truth
        return (self.answer(vectors).argmax(1) == truth).astype(float) - exact


def cases_of(archive: LabelledArchive) -> Iterator[Case]:
    order = np.random.default_rng(0).permutation(len(archive.truth))
    pile, rows = np.split(order, [int(PILE_SHARE * len(order))])
    survey, seen = survey_archive(archive.vectors[pile], archive.names)
    truth = archive.truth[pile]
    labelled = np.concatenate([np.flatnonzero(truth == each)[:LABELS_A_CLASS] for each in np.unique(truth)])
    learner = learn(survey.space, seen.take(labelled), truth[labelled]).learner

    def untaught(vectors: Array) -> Array:
        return scoring.score(survey.pool, vectors, archive.names.weights, Recipe()).probabilities

    def taught(vectors: Array) -> Array:
        return learner.among_classes(learner.scores(survey.space, survey.see(vectors)))

    yield Case(archive, rows, False, untaught)
    yield Case(archive, rows, True, taught)


def first_stage_outputs(arguments: argparse.Namespace, stage: first_stage.FirstStage, name: str) -> Array:
    path = archives.kept_folder(arguments) / f"first-stage-{name}.npy"
    if not path.exists():
        views = (stage.view(decode(each)) for each in paths_of(arguments, name))
        np.save(path, np.concatenate([stage.embed(some) for some in batched(views, first_stage.BATCH)]))
    return np.load(path).astype(np.float32)


def costs(arguments: argparse.Namespace, stage: first_stage.FirstStage) -> tuple[float, float]:
    """The time of the first stage and of the full model, from the file, in units of the plain tower's."""
    encoder = load_encoder(arguments.model, Runtime(backend=arguments.backend))
    paths = paths_of(arguments, arguments.tasks[0])[:TIMED_IMAGES]
    tower = plain_tower(arguments.model)
    runs = (
        lambda: stage.embed([stage.view(decode(path)) for path in paths]),
        lambda: encoder.embed_images([decode(path) for path in paths]),
        lambda: tower(len(paths)),
    )
    first, full, peer = np.median([[seconds(run) for run in runs] for _ in range(TURNS)], axis=0)
    times = " / ".join(f"{1e3 * each / len(paths):.0f}" for each in (first, full, peer))
    print(f"{describe_machine('cpu')}; {encoder.precision}. First stage / full / plain tower: {times} ms")
    return first / peer, full / peer


def speeds(arguments: argparse.Namespace, cases: list[Case]) -> dict[str, tuple[float, float]]:
    stage = first_stage.FirstStage(AUTOMATIC, arguments.backend)
    first, full = costs(arguments, stage)
    points = {"--speed exact": (1 / full, 0.0)}
    for speed, most_share in MOST_SHARE_BY_SPEED.items():
        rows = [[f"`--speed {speed}`", "Labels", "Images", "Full passes", "Speed", "Points"]]
        shares = []
        gains = []
        for case in cases:
            outputs = first_stage_outputs(arguments, stage, case.archive.name)[case.rows]
            features = cascade.joined_features(outputs, first_stage.WEIGHTS)
            exact = case.archive.vectors[case.rows]
            vectors, estimated = cascade.settle(features, exact.__getitem__, case.answer, most_share)
            shares.append(1 - estimated.mean())
            gains.append(case.gains(vectors))
            figures = (
                f"{shares[-1]:.0%}",
                f"{1 / (first + shares[-1] * full):.2f}x",
                f"{100 * gains[-1].mean():+.1f}",
            )
            rows.append([case.archive.name, "yes" if case.taught else "no", f"{len(exact):,}", *figures])
        print_table(rows)
        ratio = 1 / (first + np.mean(shares) * full)
        for taught in (False, True):
            some = [gain for gain, case in zip(gains, cases, strict=True) if case.taught == taught]
            print(f"{'With' if taught else 'No'} labels: {mean_with_interval(some, '+')} points")
        print(f"In the mean, {np.mean(shares):.0%} full passes: {ratio:.2f}x\n")
        points[f"--speed {speed}"] = (ratio, 100 * np.mean([each.mean() for each in gains]))
    return points


@torch.inference_mode()
def shortcuts(arguments: argparse.Namespace, cases: list[Case]) -> dict[str, tuple[float, float]]:
    """Each runs in torch, against the plain tower, by the processor's time."""
    tower = transformers.AutoModel.from_pretrained(arguments.model, dtype=torch.float32).vision_model
    steps = load_encoder(arguments.model, Runtime()).identity.preprocessing
    some = slice(SHORTCUT_IMAGES)
    spent = dict.fromkeys([*SHORTCUTS, "plain"], 0.0)
    gains: dict[str, list[Array]] = {name: [] for name in SHORTCUTS}
    for both in batched(cases, 2):
        paths = paths_of(arguments, both[0].archive.name)
        views = [plain_view(decode(paths[row]), steps) for row in both[0].rows[some]]
        pixels = torch.from_numpy(pixels_of(views, steps))
        started = time.process_time()
        tower(pixel_values=pixels[:BATCH])
        spent["plain"] += (time.process_time() - started) * len(pixels) / BATCH
        for name, shortcut in SHORTCUTS.items():
            started = time.process_time()
            vectors = unit(torch.cat([shortcut(tower, batch) for batch in pixels.split(BATCH)]).numpy())
            spent[name] += time.process_time() - started
            gains[name].append(np.mean([case.gains(vectors, some) for case in both], axis=0))
    ratios = {name: spent["plain"] / spent[name] for name in SHORTCUTS}
    rows = [[name, f"{ratios[name]:.2f}x", mean_with_interval(gains[name], "+")] for name in SHORTCUTS]
    print_table([["Shortcut", "Speed", "Points"], *rows])
    return {name: (ratios[name], 100 * np.mean(gains[name])) for name in SHORTCUTS}


def draw(points: dict[str, tuple[float, float]], path: Path) -> None:
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(-ALLOWED_LOSS, color="grey", linestyle=":")
    axes.axvline(GOAL, color="grey", linestyle=":")
    for name, point in points.items():
        axes.plot(*point, "o", color="tab:blue" if name.startswith("--speed") else "tab:orange")
        axes.annotate(name, point, xytext=(6, 4), textcoords="offset points", fontsize=9)
    axes.margins(0.18, 0.1)
    axes.set(xlabel="Speed, against the plain vision tower", ylabel="Points of top-1, against the full model")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parts = {part.__name__: part for part in (speeds, shortcuts)}
    options = archives.parser(__doc__)
    options.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    options.add_argument("--plot", type=Path, help="draw all that has been measured under --work")
    options.set_defaults(supplied=True)
    arguments = options.parse_args()
    kept = archives.kept_folder(arguments) / "staging.json"
    cases = [case for each in archives.load_archives(arguments) for case in cases_of(each)]
    for part in arguments.parts:
        measured = parts[part](arguments, cases)
        kept.write_text(json.dumps((json.loads(kept.read_text()) if kept.exists() else {}) | measured))
    if arguments.plot:
        draw(json.loads(kept.read_text()), arguments.plot)


if __name__ == "__main__":
    main()
