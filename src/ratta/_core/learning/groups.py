"""Groups of images that look alike: within one class, or outside every class. Large archives are sampled."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ratta._core.arrays import UNLABELLED, Array, blocks, unit
from ratta._core.learning.learner import Lesson
from ratta._core.learning.survey import SurveyedArchive

_MOST_COMPARED = 1200
"""Images, since the cost of a tree grows as their square."""
_MOST_OFFERED = 3
"""Groups of each kind: outside the classes, and far from the labels."""
_OUTSIDE = 0.5
"""The probability of *none of these* from which an image is outside the classes."""
_LOOSEST = 0.25
"""The mean likeness under which two sets of such images are not one group."""
_FEWEST_OUTSIDE = 3
_FEWEST_FAR = 8
"""Images. More are needed here, as any few neighbours are alike."""
_LABELS_NEEDED = 4
"""Labels a class. With fewer, a group that stands out is mostly one side of a listed class."""
_SIZES = (0.25, 0.55)
"""Shares of an average class."""
_NEARNESS = (0.25, 1.0)
"""At those sizes, how like a group its nearest label may be, as a share of its members' own likeness.

A small group without a label is usual, so it must lie far out. One the size of a class need not.
"""


class Group(NamedTuple):
    rows: Array
    """[members]: those that were looked at, the most typical first."""
    size: int
    """About how many images it stands for."""

    def examples(self, count: int) -> Array:
        """From its middle to its edge, so that they show what it holds."""
        count = min(count, len(self.rows))
        return self.rows[np.arange(count) * len(self.rows) // count]


def by_look(archive: SurveyedArchive, rows: Array, needed: Array, count: int) -> list[Group]:
    """Up to `count` groups of `rows`, the largest first. Each row that is `needed` [rows] is in one."""
    if len(rows) < 2:
        return []
    sample = _sample(rows)
    features = _features(archive, sample)
    numbers = fcluster(_tree(features, "ward"), count, "maxclust")
    centres = unit(np.array([features[numbers == each].sum(0) for each in np.unique(numbers)]))
    placed = np.union1d(sample, rows[needed])
    likeness = np.vstack([_features(archive, placed[block]) @ centres.T for block in blocks(len(placed))])
    order = np.argsort(-likeness.max(1), kind="stable")
    homes = likeness.argmax(1)[order]
    found = []
    for home in np.unique(homes):
        members = placed[order][homes == home]
        share = np.isin(sample, members).mean()
        found.append(Group(members, max(len(members), round(share * len(rows)))))
    return _largest_first(found)


def fitting_no_class(
    archive: SurveyedArchive, lesson: Lesson, scores: Array, rows: Array, given: Array
) -> list[Group]:
    """Among `rows`, whose labels are `given` [rows]. `scores` are the learner's, for the whole archive."""
    none_of_these = archive.survey.classes
    is_open = given == UNLABELLED
    is_well_taught = (~is_open).sum() >= _LABELS_NEEDED * archive.survey.classes
    if not is_well_taught and none_of_these not in given:
        return []
    chances = [
        lesson.learner.probabilities(scores[rows[block]], archive.seen.take(rows[block]))[:, -1]
        for block in blocks(len(rows))
    ]
    is_outside = (given == none_of_these) | (is_open & (np.concatenate([[], *chances]) > _OUTSIDE))
    offers = _largest_first(_alike(archive, rows[is_outside]))[:_MOST_OFFERED]
    if is_well_taught:
        far = _far_from_labels(archive, rows[is_open & ~is_outside], rows[~is_open & ~is_outside])
        offers += _largest_first(far)[:_MOST_OFFERED]
    return offers


def _alike(archive: SurveyedArchive, rows: Array) -> list[Group]:
    if len(rows) < _FEWEST_OUTSIDE:
        return []
    sample = _sample(rows)
    features = _features(archive, sample)
    numbers = fcluster(_tree(features, "average"), 1 - _LOOSEST, "distance")
    kept = np.flatnonzero(np.bincount(numbers) >= _FEWEST_OUTSIDE)
    scale = len(rows) / len(sample)
    return [_group(sample[numbers == each], features[numbers == each], scale) for each in kept]


def _far_from_labels(archive: SurveyedArchive, rows: Array, labelled: Array) -> list[Group]:
    classes = archive.survey.classes
    if not len(labelled) or len(rows) < _FEWEST_FAR:
        return []
    sample = _sample(rows)
    scale = len(rows) / len(sample)
    features = _features(archive, np.concatenate([sample, _sample(labelled)]))
    labels = features[len(sample) :]
    average_class = (len(rows) + len(labelled)) / classes
    found = []
    for members in _branches_without_labels(_tree(features, "average"), len(sample)):
        if len(members) < _FEWEST_FAR:
            continue
        mean = features[members].mean(0)
        allowed = np.interp(scale * len(members) / average_class, _SIZES, _NEARNESS)
        if (labels @ mean).max() < allowed * (mean @ mean):
            found.append(_group(sample[members], features[members], scale))
    return found


def _branches_without_labels(tree: Array, unlabelled: int) -> Iterator[list[int]]:
    """The leaves of each largest such branch. The first `unlabelled` leaves are those with no label."""
    branches = {leaf: [leaf] for leaf in range(unlabelled)}
    for node, children in enumerate(tree[:, :2].astype(int).tolist(), len(tree) + 1):
        bare = [branches.pop(child) for child in children if child in branches]
        if len(bare) == len(children):
            branches[node] = bare[0] + bare[1]
        else:
            yield from bare


def _group(rows: Array, features: Array, scale: float) -> Group:
    return Group(rows[np.argsort(-features @ features.mean(0), kind="stable")], round(scale * len(rows)))


def _largest_first(groups: list[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: -group.size)


def _sample(rows: Array) -> Array:
    if len(rows) <= _MOST_COMPARED:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_COMPARED, replace=False))


def _features(archive: SurveyedArchive, rows: Array) -> Array:
    """[rows, 2 × dim]: the own and the smoothed ones, as one unit vector."""
    seen = archive.seen.take(rows)
    return unit(np.hstack(archive.survey.space.features(seen.vectors, seen.places)))


def _tree(features: Array, method: str) -> Array:
    """Ward's method needs Euclidean distances, which for unit vectors go as the root of the cosine's."""
    distances = squareform((1 - features @ features.T).clip(min=0), checks=False)
    return linkage(np.sqrt(distances) if method == "ward" else distances, method)
