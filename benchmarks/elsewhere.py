"""What a pile from another source gains or costs `ratta-plus`, against `text`, with and without its guard."""

from itertools import permutations
from unittest import mock

import numpy as np
from archives import GROUPS, LabelledArchive, load_archives, parser
from tables import print_table

from ratta._core import scoring
from ratta._core.arrays import Array, InMemory
from ratta._core.pool import fit_pool, retrieve
from ratta._core.recipe import Recipe
from ratta._research.bench import metrics

RELATED = ({"waste", "waste-web"}, {"aerial", "landuse"})
"""Archives of like things from different sources."""
HARMLESS = -1
"""Points."""
WORST_SHOWN = 3
VARIANTS = ("Without the guard", "As shipped")


def answers(images: LabelledArchive, pile: LabelledArchive) -> list[Array]:
    """Scores [images, classes] for each of the variants."""
    weights = images.names.weights
    rows = retrieve(InMemory(pile.vectors), weights, Recipe())
    pool = fit_pool(pile.vectors[rows], weights, Recipe())
    own = scoring.LeftOut(rows, np.arange(len(rows))) if images is pile else scoring.NOBODY

    def scored() -> Array:
        scores = scoring.score(pool, images.vectors, weights, Recipe(), own)
        presence = scoring.presence(scores.logits.max(1), images.vectors, images.names.anything)
        return scores.probabilities * presence[:, None]

    with mock.patch.object(scoring, "reach", return_value=np.ones(len(images.vectors), np.float32)):
        unguarded = scored()
    return [unguarded, scored()]


def top1(scores: Array, archive: LabelledArchive) -> float:
    return metrics.percent(scores.argmax(1) == archive.truth)


def gains(images: LabelledArchive, pile: LabelledArchive) -> Array:
    text = top1(images.vectors @ images.names.weights.T, images)
    return np.array([top1(scores, images) - text for scores in answers(images, pile)])


def from_elsewhere(archives: list[LabelledArchive]) -> None:
    related = {}
    unrelated = {}
    for images, pile in permutations(archives, 2):
        kind = related if {images.name, pile.name} in RELATED else unrelated
        kind[f"{pile.name} for {images.name}"] = gains(images, pile)
    shown = dict(related)
    counts = []
    if unrelated:
        every = np.array(list(unrelated.values()))
        shown[f"The other {len(every)} pairs, mean"] = every.mean(0)
        for variant in range(len(VARIANTS)):
            shown |= sorted(unrelated.items(), key=lambda pair: pair[1][variant])[:WORST_SHOWN]
        counts = [
            ["Of those pairs, how many lose over a point", *map(str, (every.round(6) < HARMLESS).sum(0))]
        ]
    rows = [[name, *(f"{gain:+.1f}" for gain in each)] for name, each in shown.items()]
    print_table([["Pile", *VARIANTS], *rows, *counts])


def as_their_own_piles(archives: list[LabelledArchive]) -> None:
    rows = [["Archives as their own piles", *VARIANTS]]
    for group in GROUPS:
        figures = [_own_figures(archive) for archive in archives if archive.group == group]
        if figures:
            for measure, means in zip(("top-1", "calibration error"), np.mean(figures, 0).T, strict=True):
                rows.append([f"{group}, {measure}", *(f"{mean:.1f}" for mean in means)])
    print_table(rows)


def _own_figures(archive: LabelledArchive) -> list[tuple[float, float]]:
    return [
        (top1(scores, archive), metrics.calibration_error(scores.argmax(1) == archive.truth, scores.max(1)))
        for scores in answers(archive, archive)
    ]


def main() -> None:
    archives = load_archives(parser(__doc__).parse_args())
    from_elsewhere(archives)
    as_their_own_piles(archives)


if __name__ == "__main__":
    main()
