"""Small defects on the field archive `tiles` of field.py: the AUC of "any defect" on unlabelled images.

`patches.npy` is made in the archive's folder on first use. `--masks` is a clone of the archive's repository,
where a mask lies beside each `source` of `truth.csv`.
"""

import argparse
import csv
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from field import load_field
from PIL import Image
from scipy.ndimage import distance_transform_edt
from sklearn.metrics import roc_auc_score
from tables import print_table

from ratta._base.work import batched
from ratta._core import oddness
from ratta._core.arrays import Array, Columns, blocks
from ratta._core.attribution import log_odds
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import ImageFeatures, SurveyedArchive, survey_archive
from ratta._encoders.detail.detail import BANK_IMAGES, patches_of
from ratta._inputs.files.sampling import even_sample
from ratta._inputs.images.decoder import decode
from ratta._model.heat import LEAST_DETAIL_EFFECT

GOOD = "no defect"
BUDGETS = (30, 90)
SEEDS = 10
SIDE = 224
NEAR_PIXELS = 16
MASK_FROM = 32
BATCH = 8


def draws(sites: Array, count: int, by_site: bool) -> Iterator[tuple[Array, Array]]:
    """Yield the rows to label and the rows to test. `by_site` gives each half of the exposures to one."""
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        order = random.permutation(len(sites))
        if by_site:
            names = random.permutation(np.unique(sites))
            teaches = np.isin(sites[order], names[: len(names) // 2])
            yield order[teaches][:count], order[~teaches]
        else:
            yield order[:count], order[count:]


def patch_distances(root: Path, rows: list[dict[str, str]]) -> Array:
    if not (root / "patches.npy").exists():
        batches = batched((decode(root / row["image"]) for row in rows), BATCH)
        np.save(root / "patches.npy", np.concatenate([patches_of(some, None) for some in batches]))
    patches = np.load(root / "patches.npy", mmap_mode="r")[: len(rows)]
    bank = oddness.learn_bank(patches[even_sample(range(len(rows)), BANK_IMAGES)])
    return np.concatenate([oddness.distances(patches[some], bank) for some in blocks(len(rows), BATCH)])


def peak_is_on_mask(distances: Array, source: Path) -> bool:
    mask = Image.open(source.with_suffix(".png")).convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
    is_outside = np.asarray(mask) <= MASK_FROM
    places = Image.fromarray(oddness.odd_places(distances).astype(np.float32))
    peak = np.asarray(places.resize((SIDE, SIDE), Image.Resampling.BICUBIC)).argmax()
    return bool(not is_outside.all() and distance_transform_edt(is_outside).flat[peak] <= NEAR_PIXELS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("--size", type=int, default=600)
    parser.add_argument("--masks", type=Path)
    arguments = parser.parse_args()
    root = arguments.field / "tiles"
    field = load_field(arguments.field, "tiles")
    size = min(arguments.size, len(field.vectors))
    rows = list(csv.DictReader((root / "truth.csv").read_text().splitlines()))[:size]
    truth = field.truth[:size]
    good = field.classes.index(GOOD)
    is_defect = truth != good
    distances = patch_distances(root, rows)
    detail = oddness.summary(distances)
    layers = {"layers": field.layers[:size].reshape(size, -1)}

    def learner_on(columns: Columns) -> tuple[Callable[..., Array], SurveyedArchive]:
        archive = survey_archive(field.vectors[:size], field.names, columns=columns)

        def probabilities(labelled: Array, seen: ImageFeatures = archive.seen) -> Array:
            learner = learn(archive.survey.space, archive.seen.take(labelled), truth[labelled]).learner
            return learner.among_classes(learner.scores(archive.survey.space, seen))

        return probabilities, archive

    with_detail, archive = learner_on(layers | {"detail": detail})
    learners = {
        "The embedding": learner_on({})[0],
        "The default": learner_on(layers)[0],
        "--detail": with_detail,
    }
    scorers = {name: lambda some, each=each: -each(some)[:, good] for name, each in learners.items()}
    scorers["--detail, good labels alone"] = lambda some: -with_detail(some[~is_defect[some]])[:, good]
    scorers["--detail, no labels"] = lambda _: oddness.oddness(detail)
    sites = field.sites[:size]
    columns = [(count, by_site) for by_site in (False, True) for count in BUDGETS]
    table = [[f"{size} images", *(f"{count}{', other exposures' * by_site}" for count, by_site in columns)]]
    for name, score in scorers.items():
        table.append([name])
        for each in columns:
            aucs = [
                100 * roc_auc_score(is_defect[test], score(some)[test]) for some, test in draws(sites, *each)
            ]
            table[-1].append(f"{np.mean(aucs):.1f}")
    print_table(table)
    if not arguments.masks:
        return
    defects = np.flatnonzero(is_defect)
    on_mask = {at: peak_is_on_mask(distances[at], arguments.masks / rows[at]["source"]) for at in defects}
    calm = oddness.summary(np.stack(list(map(oddness.calmed, distances))))
    calmed = archive.seen._replace(
        of_columns=archive.survey.space.columns.features(layers | {"detail": calm}, size)
    )
    for count in BUDGETS:
        hits = []
        for some, test in draws(sites, count, False):
            found, without = with_detail(some), with_detail(some, calmed)
            for at in test[is_defect[test] & (found[test, good] < 0.5)]:
                odds = log_odds(np.stack([found[at], without[at]]), found[at].argmax(keepdims=True), False)
                hits.append((odds[0] - odds[1] >= LEAST_DETAIL_EFFECT, on_mask[at]))
        by_patches, near = np.array(hits).T
        # The other maps need the full model, and are counted as misses.
        print(f"{count} labels: {len(hits)} defects scored over 0.5.")
        print(f"  The odd patches drew the map of {by_patches.mean():.0%}.")
        print(f"  They put its peak near the mask for {(by_patches & near).mean():.0%}.")


if __name__ == "__main__":
    main()
