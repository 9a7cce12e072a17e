"""The looks that a goal takes, with ratta and with the published rules for the same promise."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import hypergeom

from ratta._base.work import progress
from ratta._core.arrays import UNLABELLED, Array
from ratta._core.goal.claims import Accuracy, Claim, Recall, is_reached
from ratta._core.goal.proof import RISK
from ratta._core.learning.survey import SurveyedArchive
from ratta._workflows.simulation.finishing import USUAL_BATCH, Finishing, Fitter, fit_ours

_PAC_SHARE = 0.2
_PAC_MOST = 500
"""The share of the archive, and the most images, that PAC labels draws to set its threshold."""
_BATCHES = 50
"""A large archive is asked about in so many batches at most, so that a replay's cost stays bounded."""


class Finished(NamedTuple):
    looks: int
    exported: Array
    """[images]."""


def batch_for(images: int) -> int:
    return max(USUAL_BATCH, images // _BATCHES)


def with_ratta(fit: Fitter, truth: Array, claims: Sequence[Claim], seed: int) -> Finished:
    run = Finishing(fit, truth, claims, seed).run(batch_for(len(truth)))
    return Finished(run.looks, run.exported())


def with_pac_labels(prior: Array, truth: Array, claim: Accuracy, seed: int) -> Finished:
    """After Candès, Ilyas and Zrnic (2025), with an exact bound. `prior` is [images, outputs].

    A fixed sample bounds the errors among the surest answers, and a person labels all the others.
    """
    images = len(truth)
    by_sureness = np.argsort(-prior.max(1), kind="stable")
    size = min(_PAC_MOST, ceil(_PAC_SHARE * images))
    is_looked_at = np.random.default_rng(seed).permutation(images) < size
    answers = prior.argmax(1)
    too_many = min(images, claim.allowed(images, truth[:0]))
    tolerated = int((hypergeom.cdf(np.arange(size + 1), images, too_many, size) <= RISK).sum())
    errors_so_far = (is_looked_at & (answers != truth))[by_sureness].cumsum()
    is_looked_at[by_sureness[errors_so_far >= tolerated]] = True
    return Finished(int(is_looked_at.sum()), np.where(is_looked_at, truth, answers))


def with_buscar(fit: Fitter, truth: Array, claim: Recall, seed: int) -> Finished:
    """The rule of Callaghan and Müller-Hansen (2020), as in buscarpy, on the order of `next --find`.

    Only the images that a person has looked at count as found.
    """
    labels = np.full(len(truth), UNLABELLED)
    is_hit = np.empty(0, bool)
    for rows in finding(fit, truth, claim.output, seed):
        labels[rows] = truth[rows]
        is_hit = np.append(is_hit, truth[rows] == claim.output)
        if buscar_p(is_hit, len(truth), claim.share) < RISK:
            break
    return Finished(len(is_hit), labels)


def finding(fit: Fitter, truth: Array, output: int, seed: int) -> Iterator[Array]:
    """Give the batches that `next --find` would ask about. Ties go at random."""
    labels = np.full(len(truth), UNLABELLED)
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    while len(rows := shuffled[labels[shuffled] == UNLABELLED]):
        rows = rows[np.argsort(-fit(labels).chances[rows, output], kind="stable")[: batch_for(len(truth))]]
        labels[rows] = truth[rows]
        yield rows


def buscar_p(is_hit: Array, images: int, share: float) -> float:
    """Return the least chance of so few hits in any last stretch of looks, were the recall under `share`."""
    lengths = np.arange(1, len(is_hit) + 1)
    hits = is_hit[::-1].cumsum()
    left_before = images - len(is_hit) + lengths
    hits_needed = np.floor(is_hit.sum() / share + 1 - (is_hit.sum() - hits))
    # Of the stretches with as many hits, the longest has the least chance.
    is_longest = np.append(np.diff(hits) > 0, True) & (hits_needed <= left_before)
    chances = hypergeom.cdf(*(each[is_longest] for each in (hits, left_before, hits_needed, lengths)))
    return float(chances.min(initial=1)) if is_longest.any() else 0


def compare_on_goal(
    archive: SurveyedArchive, truth: Array, claims: Sequence[Claim], seeds: int, rivals: bool
) -> dict[str, dict[str, Any]]:
    """Return each method's figures, by its name."""
    fit = partial(fit_ours, archive)
    methods: dict[str, Callable[[int], Finished]] = {"ratta": partial(with_ratta, fit, truth, claims)}
    if rivals and len(claims) == 1 and isinstance(claims[0], Accuracy):
        prior = fit(np.full(len(truth), UNLABELLED)).chances
        methods["pac-labels"] = partial(with_pac_labels, prior, truth, claims[0])
    if rivals and len(claims) == 1 and isinstance(claims[0], Recall):
        methods["buscarpy"] = partial(with_buscar, fit, truth, claims[0])
    runs: dict[str, list[Finished]] = {name: [] for name in methods}
    with progress("Replaying", seeds * len(methods), "replay") as bar:
        for seed in range(seeds):
            for name, method in methods.items():
                runs[name].append(method(seed))
                bar.update()
    return {name: figures_of_runs(own, truth, claims) for name, own in runs.items()}


def figures_of_runs(runs: Sequence[Finished], truth: Array, claims: Sequence[Claim]) -> dict[str, Any]:
    """Shares are in percent. `reached` has one for each claim, and `missed` counts runs."""
    shares = 100 * np.array([run.looks for run in runs]) / len(truth)
    reached = [[claim.true_share(run.exported, truth) for claim in claims] for run in runs]
    return {
        "looks": round(float(np.mean([run.looks for run in runs])), 1),
        "share": round(float(shares.mean()), 2),
        "share_deviation": round(float(shares.std(ddof=1)), 2) if len(runs) > 1 else None,
        "reached": (100 * np.mean(reached, 0)).round(2).tolist(),
        "missed": sum(not all(map(is_reached, claims, each)) for each in reached),
    }
