"""An index that is read in blocks gives what one in memory gives, and a label costs no pass over it."""

import numpy as np
import pytest

from ratta import Project
from ratta._index import view
from ratta._index.view import ArrayView, StoredView, open_view
from ratta._model import features

CLASSES = ["red", "green", "blue"]


@pytest.fixture
def large(monkeypatch):
    """Make the tests' index count as too large to hold."""

    def become():
        monkeypatch.setattr(view, "MOST_IN_MEMORY", 0)
        monkeypatch.setattr(features, "_MOST_BYTES_HELD", 0)
        monkeypatch.setattr(features, "_SAMPLE_SIZES", (12, 12))
        monkeypatch.setattr("ratta._core.learning.recipe.MOST_ANCHORS", 12)

    return become


def test_both_views_agree(index, large):
    held = open_view(index.store)
    large()
    stored = open_view(index.store)
    assert isinstance(held, ArrayView) and isinstance(stored, StoredView)
    assert (list(stored.ids), list(stored.sources), dict(stored.rows)) == (held.ids, held.sources, held.rows)
    assert stored.rows_of([held.ids[7], "unknown", held.ids[2]]).tolist() == [2, 7]
    assert stored.samples([5, 1, 5]) == held.samples([5, 1, 5])
    assert stored.files == held.files
    queries = held.embeddings(np.array([3, 0]))
    np.testing.assert_allclose(stored.embeddings(np.array([3, 0])), queries, atol=1e-6)
    np.testing.assert_allclose(stored.nearest(queries, 5).scores, held.nearest(queries, 5).scores, atol=1e-6)


def test_a_search_in_blocks_is_exact():
    embeddings = np.random.default_rng(0).standard_normal((2 * view.BLOCK + 5, 8))
    images = ArrayView(embeddings)
    every = images.embeddings(np.arange(len(images)))
    assert images.nearest(every[:3], 20).rows.tolist() == np.argsort(-every[:3] @ every.T)[:, :20].tolist()


def test_teaching_makes_no_pass_and_reaches_every_image(index, large, tmp_path, monkeypatch):
    large()
    project = Project.create(tmp_path / "p.ratta", CLASSES, index)
    asked = project.next(2)
    with monkeypatch.context() as patch:
        patch.setattr(StoredView, "blocks", lambda self: pytest.fail("a label led to a full pass"))
        for _ in range(len(index) // 3):
            project.label({each.id: CLASSES[int(each.id, 16) % 3] for each in asked})
            asked = project.next(2)
            assert len(asked) == 2
    answers = list(project.answers(scores=True))
    assert len({each.id for each in answers}) == len(index)
    assert sum(each.by == "person" for each in answers) == 2 * (len(index) // 3)
    assert all(each.scores[each.label] == each.score for each in answers)
    by_id = {each.id: each for each in answers}
    assert [by_id[each.id].label for each in asked] == [each.label for each in asked]
