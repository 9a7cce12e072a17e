"""What `ratta-plus` gains over `text`, on piles that are full, partial and useless, and with examples."""

import argparse
import csv
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from tables import print_table
from tasks import mean_with_interval, open_task, parser, query_vectors, vectors_of, view_of
from torch import Tensor

from ratta._base.samples import Sample
from ratta._classifier.coverage import coverage
from ratta._core.recipe import Recipe
from ratta._index.view import ArrayView
from ratta._inputs.classes.reader import Classes
from ratta._inputs.labels.labelled import match_labels
from ratta._model.examples import Examples
from ratta._model.model import Model
from ratta._model.prior import Prior
from ratta._research.bench import metrics
from ratta._research.tensors import unit
from ratta._setup.setup import Setup

HALF_PILES = ("even", "odd")
HARD_PILES = ("skewed", "unrelated", "other tasks")
PILES = ("full", *HALF_PILES, *HARD_PILES)
SKEWED_SHARES = (1, 1 / 2, 1 / 4, 1 / 8)
"""Of its images, which the classes keep in turn."""
ALIKE = {"aerial", "landuse"}
"""These share some classes, so neither is another task to the other."""
ABLATIONS = {
    "As shipped": Recipe(),
    "No whitening": Recipe(shrinkage=1e6),
    "No relabelling of the pool": Recipe(rounds=0),
    "No leniency": Recipe(leniency=0),
    "Clutter kept": Recipe(clutter=math.inf),
    "No rivalry": Recipe(rivalry=0),
    "Always trusted": Recipe(doubt=100),
    "Never bold": Recipe(boldness=0),
    "Always bold": Recipe(boldness=1),
}
GAP_DRAWS = 5
MIN_SCORE = 0.2
EXAMPLES_A_CLASS = (1, 4)
EXAMPLE_DRAWS = 3
FEW_CLASSES = 0.1

Maker = Callable[[Setup], Model]


def plus(setup: Setup) -> Model:
    return setup.model("ratta-plus", setup.texts())


def text_alone(setup: Setup) -> Model:
    return setup.model("text", setup.texts())


def with_recipe(recipe: Recipe, setup: Setup) -> Model:
    return Model(setup.view, Prior.fit(setup.view, setup.texts().names(), recipe), setup.examples)


@dataclass
class Case:
    """One task as vectors. The labels only build piles and mark answers."""

    name: str
    setup: Setup
    test: Tensor
    labels: Tensor
    pile: Tensor
    truth: Tensor
    distractors: Tensor

    @property
    def classes(self) -> tuple[str, ...]:
        return self.setup.classes.names

    def on(self, pile: Tensor, examples: Examples | None = None) -> Setup:
        return self.setup.changed(view=ArrayView(pile.numpy()), examples=examples or self.setup.examples)

    def piled(self, kind: str, cases: list["Case"]) -> Setup:
        return self.on(torch.cat([*self._parts(kind, cases), self.distractors]))

    def hits(self, scores: Tensor) -> np.ndarray:
        return (scores.argmax(1) == self.labels).int().numpy()

    def top1(self, setup: Setup) -> float:
        return metrics.percent(self.hits(probabilities(plus, setup, self.test)))

    def gains(self, make: Maker, setup: Setup, indexed: bool = False) -> np.ndarray:
        ours = probabilities(make, setup, self.test, indexed)
        text = probabilities(text_alone, setup, self.test, indexed)
        return self.hits(ours) - self.hits(text)

    def _parts(self, kind: str, cases: list["Case"]) -> list[Tensor]:
        match kind:
            case "full":
                return [self.pile[self.truth >= 0]]
            case "even":
                return [self.pile[self.truth % 2 == 0]]
            case "odd":
                return [self.pile[self.truth % 2 == 1]]
            case "skewed":
                return [self._thinned(label) for label in range(len(self.classes))]
            case "other tasks":
                return [each.pile for each in cases if each is not self and {each.name, self.name} != ALIKE]
            case "unrelated":
                return []
        raise ValueError(f"unknown pile {kind!r}")

    def _thinned(self, label: int) -> Tensor:
        images = self.pile[self.truth == label]
        share = SKEWED_SHARES[label % len(SKEWED_SHARES)]
        return images[: math.ceil(share * len(images))]


def probabilities(make: Maker, setup: Setup, images: Tensor, indexed: bool = False) -> Tensor:
    """[images, classes]. If they are `indexed`, the images are the index, in its order."""
    model = make(setup)
    answers = (
        model.posterior(image, str(row) if indexed else "new") for row, image in enumerate(images.numpy())
    )
    return torch.from_numpy(np.stack([answer.probabilities for answer in answers]))


def load(arguments: argparse.Namespace, name: str) -> Case:
    bench = open_task(arguments, name)
    setup = bench.setup.changed(known_texts={})
    folder = arguments.data / name
    rows = list(csv.DictReader((folder / "pile_truth.csv").read_text().splitlines()))
    positions = match_labels([row["class"] for row in rows], setup.classes.names, name)
    pile = view_of(setup.encoder, (folder / "pile" / row["file"] for row in rows))
    distractors = view_of(setup.encoder, [arguments.data / "distractors"])
    return Case(
        name,
        setup,
        test=query_vectors(bench),
        labels=torch.tensor(bench.labels),
        pile=vectors_of(pile),
        truth=torch.tensor([positions[row["class"]] for row in rows]),
        distractors=vectors_of(distractors),
    )


def load_cars(arguments: argparse.Namespace, other: Case) -> Case:
    """A task that exists only as embeddings, so its texts are keys into a table."""
    data = np.load(arguments.data / "embeddings/cars_only.npz")

    def vectors(key: str) -> Tensor:
        return unit(torch.from_numpy(data[key]).float())

    names = tuple(map(str, range(len(data["template"]))))
    texts = dict(zip(names, vectors("template"), strict=True))
    descriptions = []
    for name, described in zip(names, vectors("descriptions"), strict=True):
        own = {f"{name}.{at}": vector for at, vector in enumerate(described)}
        descriptions.append(tuple(own))
        texts |= own
    return Case(
        "cars",
        other.setup.changed(
            classes=Classes(names, tuple(descriptions)),
            templates=("{}",),
            known_texts={text: vector.numpy() for text, vector in texts.items()},
        ),
        test=vectors("test"),
        labels=torch.from_numpy(data["test_label"]).long(),
        pile=vectors("pile"),
        truth=torch.from_numpy(data["pile_truth"]).long(),
        distractors=other.distractors,
    )


def piles(cases: list[Case], outside_the_mean: list[Case]) -> None:
    every = cases + outside_the_mean
    gains = {kind: [case.gains(plus, case.piled(kind, cases)) for case in every] for kind in PILES}
    gains["half"] = [(even + odd) / 2 for even, odd in zip(gains["even"], gains["odd"], strict=True)]
    gains["the test images"] = [case.gains(plus, case.on(case.test), indexed=True) for case in every]
    rows = [["Pile", "Mean (95%)", *(case.name for case in every)]]
    for kind in ("full", "half", *HALF_PILES, *HARD_PILES, "the test images"):
        mean = mean_with_interval(gains[kind][: len(cases)], "+")
        each = [f"{metrics.percent(values):+.1f}" for values in gains[kind]]
        rows.append([kind, mean, *each])
    print_table(rows)


def gaps(cases: list[Case]) -> None:
    """Piles with gaps again, where chance decides which classes are missing or thin."""
    rows = [["Pile: the mean, and the worst draw", *(case.name for case in cases)]]
    for kind in ("even", "skewed"):
        rows.append(["half" if kind == "even" else kind])
        for case in cases:
            draws = (_shuffled(case, seed).piled(kind, cases) for seed in range(GAP_DRAWS))
            gains = [metrics.percent(case.gains(plus, setup)) for setup in draws]
            rows[-1].append(f"{np.mean(gains):+.1f}, {min(gains):+.1f}")
    print_table(rows)


def scores(cases: list[Case]) -> None:
    figures = defaultdict(list)
    for case in cases:
        for name, make in {"text": text_alone, "ratta-plus": plus}.items():
            for measure, value in _score_measures(case, make, cases).items():
                figures[f"{measure}, `{name}`"].append(value)
        figures["`index coverage`, AUROC for missing classes"].append(_coverage_auroc(case, cases))
    _print_means("Measure", dict(sorted(figures.items())), cases)


def examples(cases: list[Case]) -> None:
    figures = defaultdict(list)
    for case in cases:
        figures["None"].append(case.top1(case.piled("full", cases)))
        for count in EXAMPLES_A_CLASS:
            ours, nearest_mean = _over_draws(case, count, share=1)
            figures[f"{count} a class"].append(ours)
            figures[f"Nearest class mean, {count} a class"].append(nearest_mean)
        for count in EXAMPLES_A_CLASS:
            ours, _ = _over_draws(case, count, FEW_CLASSES)
            figures[f"{count} a class, for a tenth of the classes"].append(ours)
    _print_means("Examples", figures, cases)


def ablation(cases: list[Case]) -> None:
    rows = [["Variant", "full", "half", *HARD_PILES, "Worst task and pile"]]
    for name, recipe in ABLATIONS.items():
        make = partial(with_recipe, recipe)
        gains = np.array(
            [[metrics.percent(case.gains(make, case.piled(kind, cases))) for kind in PILES] for case in cases]
        )
        full, even, odd, *others = gains.mean(0)
        half = (even + odd) / 2
        rows.append([name, *(f"{gain:+.1f}" for gain in (full, half, *others, gains.min()))])
    print_table(rows)


def auroc(inside: Tensor, outside: Tensor) -> float:
    """In percent. A tie counts as half a win."""
    wins = ((inside[:, None] - outside[None]).sign() + 1) / 2
    return metrics.percent(wins.numpy())


def _shuffled(case: Case, seed: int) -> Case:
    """The same task, whose piles are built from the classes in another order."""
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(case.classes)))
    return replace(case, truth=order[case.truth])


def _score_measures(case: Case, make: Maker, cases: list[Case]) -> dict[str, float]:
    full = probabilities(make, case.piled("full", cases), case.test)
    hits = case.hits(full)
    inside = probabilities(make, case.on(case.pile), case.test).amax(1)
    outside = probabilities(make, case.on(case.pile), case.distractors).amax(1)
    return {
        "Top-1": metrics.percent(hits),
        "Calibration error": metrics.calibration_error(hits, full.amax(1).numpy()),
        "AUROC": auroc(inside, outside),
        f"Test images under {MIN_SCORE}": metrics.percent(inside.numpy() < MIN_SCORE),
        f"Distractors under {MIN_SCORE}": metrics.percent(outside.numpy() < MIN_SCORE),
    }


def _coverage_auroc(case: Case, cases: list[Case]) -> float:
    setup = case.piled("even", cases)
    support = {each.label: each.support for each in coverage(setup, setup.texts())}
    ordered = torch.tensor([support[name] for name in case.classes])
    return auroc(inside=ordered[::2], outside=ordered[1::2])


def _over_draws(case: Case, count: int, share: float) -> np.ndarray:
    return np.mean([_with_examples(case, count, share, seed) for seed in range(EXAMPLE_DRAWS)], 0)


def _with_examples(case: Case, count: int, share: float, seed: int) -> tuple[float, float]:
    """Examples are taken out of the pile. Gives the top-1 of ratta-plus, and of their nearest class mean."""
    draw = torch.Generator().manual_seed(seed)
    classes = len(case.classes)
    taught = torch.randperm(classes, generator=draw)[: round(classes * share)]
    order = torch.randperm(len(case.pile), generator=draw)
    chosen = torch.cat([order[case.truth[order] == label][:count] for label in taught])
    vectors = case.pile[chosen]
    labels = case.truth[chosen]
    samples = tuple(Sample(f"example {row}", source="") for row in chosen.tolist())
    given = Examples(samples, labels.numpy(), vectors.numpy())

    unchosen = order[~torch.isin(order, chosen)]
    rest = torch.cat([case.pile[unchosen], case.distractors])
    means = unit(torch.zeros(classes, vectors.shape[1]).index_add_(0, labels, vectors))
    return case.top1(case.on(rest, given)), metrics.percent(case.hits(case.test @ means.T))


def _print_means(title: str, figures: dict[str, list[float]], cases: list[Case]) -> None:
    rows = [[title, "Mean", *(case.name for case in cases)]]
    for name, values in figures.items():
        rows.append([name, *(f"{value:.1f}" for value in (np.mean(values), *values))])
    print_table(rows)


def main() -> None:
    parts = {"gaps": gaps, "scores": scores, "examples": examples, "ablation": ablation}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=["piles", *parts], default=["piles", *parts])
    arguments = options.parse_args()
    cases = [load(arguments, name) for name in arguments.tasks]
    for part in arguments.parts:
        if part == "piles":
            piles(cases, [load_cars(arguments, cases[0])] if arguments.supplied else [])
        else:
            parts[part](cases)


if __name__ == "__main__":
    main()
