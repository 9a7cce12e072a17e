"""The parts of one file are left out of each other's retrieval, and an audit spreads itself over files."""

import hashlib
from collections import Counter
from functools import cache

import numpy as np
import pytest
from vectors import unit_vectors

from ratta._base.parts import Part, part_id
from ratta._base.samples import group_numbers
from ratta._core import scoring
from ratta._core.arrays import unit
from ratta._core.audit import Strata, accuracy_interval, count_bounds, strata_of
from ratta._core.goal.codes import Codebook
from ratta._core.learning.choosing import choose
from ratta._core.learning.learner import learn
from ratta._core.learning.survey import TextWeights, survey_archive
from ratta._core.recipe import Recipe
from ratta._project.keys import audit_order

TEXTS = unit_vectors(3, 32, seed=1)
NAMES = TextWeights(20 * TEXTS.numpy(), np.empty((0, 32), np.float32))


def ids_of(sizes):
    """The frames of clips of these lengths."""
    files = [hashlib.sha256(bytes(number)).hexdigest() for number in range(len(sizes))]
    return [
        part_id(file, Part(time=at)) for file, size in zip(files, sizes, strict=True) for at in range(size)
    ]


def clips(sizes):
    """The vectors of nearly identical frames, and each one's clip."""
    groups = np.arange(len(sizes)).repeat(sizes)
    scenes = TEXTS[np.arange(len(sizes)) % 3] + unit_vectors(len(sizes), 32, seed=2)
    return unit((scenes[groups] + 0.1 * unit_vectors(len(groups), 32, seed=3)).numpy()), groups


def salts(count):
    return np.random.default_rng(0).integers(2**63, size=count).tolist()


def test_only_hashes_are_grouped():
    paths = [f"/a/folder/whose/name/is/longer/than/half/a/hash/{name:016}" for name in (1, 2)]
    assert group_numbers([*ids_of([2, 1]), "1", "10", *paths]) == [0, 0, 1, 2, 3, 4, 5]


def test_groups_are_left_out_as_their_pairs_are_in_every_block():
    vectors, groups = clips([40, 9, 2, *[1] * 30])
    pool = survey_archive(vectors, NAMES).survey.pool
    assert len(pool.images) == len(vectors)
    pairs = scoring.LeftOut(*(groups[:, None] == groups).nonzero())
    expected = scoring.score(pool, vectors, NAMES.weights, Recipe(), pairs).logits
    for block in (slice(0, 25), slice(25, 50), slice(50, 100)):
        own = scoring.left_out_by_group(groups, groups).within(block)
        logits = scoring.score(pool, vectors[block], NAMES.weights, Recipe(), own).logits
        assert np.allclose(logits, expected[block], atol=1e-3)


def test_a_batch_to_teach_with_repeats_no_frame_while_others_remain():
    vectors, groups = clips([600, *[3] * 11])
    archive = survey_archive(vectors, NAMES, groups=groups)
    lesson = learn(archive.survey.space, archive.seen.take(groups[:0]), groups[:0])
    scores = lesson.learner.scores(archive.survey.space, archive.seen)

    def asked(count, **options):
        return [each.row for each in choose(archive, lesson, scores, groups >= 0, count, **options)]

    assert len(set(groups[asked(12)])) < 12
    assert len(set(groups[asked(12, groups=groups)])) == 12
    assert len(set(asked(60, groups=groups))) == 60


def test_an_audit_asks_each_of_equal_files_once_before_any_twice():
    order = audit_order(ids_of([30] * 20), salt=7)
    assert sorted(order) == list(range(600))
    assert all(len(set(round_ // 30)) == 20 for round_ in order.reshape(30, 20))


def test_every_part_has_the_same_chance_and_a_file_its_share():
    sizes = [40, 10, 5, 5, *[1] * 20]
    ids = ids_of(sizes)
    drawn = np.stack([audit_order(ids, salt)[:20] for salt in salts(2000)])
    assert np.allclose(np.bincount(drawn.ravel()) / 2000, 20 / 80, atol=0.04)
    of_the_longest = Counter((drawn < 40).sum(1).tolist())
    assert sum(of_the_longest[count] for count in range(8, 13)) > 0.95 * 2000


def test_other_files_do_not_change_the_order():
    ids = ids_of([*[1] * 30, 8, 20])
    whole = audit_order(ids, salt=7)
    for kept in (30, 38):
        assert audit_order(ids[:kept], salt=7).tolist() == whole[whole < kept].tolist()


def clips_right_or_wrong():
    random = np.random.default_rng(0)
    sizes = random.lognormal(1, 1.3, 120).astype(int).clip(1, 150)
    truth = random.integers(3, size=120)
    return sizes, truth.repeat(sizes), ((truth + (random.random(120) < 0.25)) % 3).repeat(sizes)


def boxes_right_and_wrong():
    """Here the bounds of a draw without replacement would be too narrow."""
    return [2] * 150, np.tile([0, 1], 150), np.zeros(300, np.int64)


@pytest.mark.parametrize("archive", [clips_right_or_wrong, boxes_right_and_wrong])
def test_the_intervals_cover(archive):
    sizes, truth, answers = archive()
    ids = ids_of(sizes)
    orders = np.stack([audit_order(ids, salt) for salt in salts(500)])
    is_right = truth == answers
    interval = cache(accuracy_interval)
    for size in (30, 60, 150):
        draws = orders[:, :size]
        rights = is_right[draws].sum(1).tolist()
        estimate, low, high = np.transpose([interval(len(ids), size, right, spread=True) for right in rights])
        assert ((low <= is_right.mean()) & (is_right.mean() <= high)).mean() >= 0.93
        assert estimate.mean() == pytest.approx(is_right.mean(), abs=0.015)
        strata = [strata_of(answers, at, truth[at], Codebook(2)) for at in draws]
        joined = Strata(*map(np.hstack, zip(*strata, strict=True)))
        _, low, high = count_bounds(joined, spread=True).reshape(3, -1, 3)
        counts = np.bincount(truth, minlength=3)
        assert ((low <= counts) & (counts <= high)).mean(0).min() >= 0.93


def test_a_whole_audit_of_parts_is_certain():
    assert accuracy_interval(40, 40, 30, spread=True) == (0.75, 0.75, 0.75)
    answers, labels = np.repeat([0, 1], [30, 10]), np.repeat([0, 1], [25, 15])
    strata = strata_of(answers, np.arange(40), labels, Codebook(1))
    assert count_bounds(strata, spread=True).tolist() == [[25, 15]] * 3
