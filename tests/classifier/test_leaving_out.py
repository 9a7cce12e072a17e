"""A test image is never retrieved for itself, nor is another part of its file."""

import numpy as np
import pytest
import tiny
import torch
from parted import index_of, tiles_of
from PIL import Image

from ratta import Classifier, Settings
from ratta._inputs.images.pictures import Picture
from ratta.methods import Answer, Method, Support

EVEN = torch.ones(3) / 3


def cite(rows):
    return Answer(EVEN, support=(Support(0, rows=tuple(rows.tolist()), scores=(1.0,) * len(rows)),))


class ByImage(Method):
    def __init__(self, task):
        self.database = task.database

    def answer(self, query):
        return cite(self.database.nearest(query.views, 99).rows[0])


class ByText(Method):
    def __init__(self, task):
        self.database = task.database
        (self.text,) = task.embed([["red"]])

    def answer(self, query):
        return cite(self.database.nearest(self.text, 99).rows[0])


class AllAtOnce(ByImage):
    transductive = True

    def answer_all(self, queries):
        images = torch.cat([query.views for query in queries])
        return map(cite, self.database.nearest(images, 99).rows)


class InAdvance(ByImage):
    def answer(self, query):
        rows = torch.arange(len(self.database))
        return cite(rows[self.database.others(rows, query)])


@pytest.fixture(params=["in memory", "streamed"])
def size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr("ratta._index.stored_pile.MOST_IN_MEMORY", 0)


def cited(prediction):
    return {image.source for evidence in prediction.evidence for image in evidence.images}


@pytest.mark.parametrize("method", [ByImage, ByText, AllAtOnce, InAdvance])
def test_a_users_method(method, index, pile, photos, size):
    classifier = Classifier(tiny.descriptions(), index, method=method)
    everything = set(map(str, pile))
    for path, prediction in zip(pile[:3], classifier.predict_many(pile[:3]), strict=True):
        assert cited(prediction) == everything - {str(path)}
    assert cited(classifier.predict(Image.open(pile[4]))) == everything - {str(pile[4])}
    assert cited(classifier.predict(photos[0])) == everything


@pytest.fixture
def imported(ratta, siglip, pile, tmp_path):
    """An index of vectors alone. Row 0 is the first image of the pile, as another tool would encode it."""
    seen = []

    class Keep(ByImage):
        def answer(self, query):
            seen.append(query.views[0].numpy())
            return Answer(EVEN)

    Classifier(tiny.descriptions(), model=siglip, method=Keep).predict(pile[0])
    noise = np.random.default_rng(0).normal(size=(12, len(seen[0])))
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    np.save(tmp_path / "vectors.npy", seen[0] + noise * np.array([0.08, *[0.4] * 11])[:, None])
    assert ratta("index", "import", tmp_path / "index", tmp_path / "vectors.npy", "--model", siglip).code == 0
    return tmp_path / "index"


@pytest.mark.parametrize("method", ["ratta-plus", "ratta", "sus-x", "neural-priming", ByImage])
def test_imported_vectors(method, imported, pile, tmp_path, size):
    classifiers = [
        Classifier({"red": ["red"]} if isinstance(method, str) else "a,b,c", imported, method=method)
    ]
    if method in ("ratta-plus", "ratta"):
        classifiers[0].save(tmp_path / "c")
        classifiers.append(Classifier.load(tmp_path / "c", settings=Settings()))
    for classifier in classifiers:
        rows = {source.rpartition("#")[2] for source in cited(classifier.predict(pile[0]))}
        assert len(rows) >= 6
        assert "0" not in rows


@pytest.fixture(scope="module")
def tiled(tmp_path_factory, siglip, pile):
    """An index in which one red map has far more tiles than any method fetches at first."""
    folder = tmp_path_factory.mktemp("tiled")
    tiles = tiles_of(folder / "map.png", "red", 150)
    return index_of(folder / "index", siglip, [*tiles, *map(str, pile)]), tiles


@pytest.mark.parametrize("method", [ByImage, ByText, AllAtOnce, InAdvance])
def test_a_users_method_finds_all_but_the_siblings(method, tiled, pile, size):
    index, tiles = tiled
    classifier = Classifier(tiny.descriptions(), index, method=method)
    for prediction in classifier.predict_many(tiles[:2]):
        assert cited(prediction) == set(map(str, pile))


@pytest.mark.parametrize("method", ["ratta-plus", "ratta", "sus-x", "neural-priming"])
def test_no_sibling_is_evidence(method, tiled, pile, tmp_path, size):
    index, tiles = tiled
    settings = Settings(views=0, neighbours=len(pile) + 1) if method == "ratta" else None
    classifiers = [Classifier({"red": ["red"]}, index, method=method, settings=settings)]
    if method in ("ratta-plus", "ratta"):
        classifiers[0].save(tmp_path / "c")
        classifiers.append(Classifier.load(tmp_path / "c"))
    for classifier in classifiers:
        assert cited(classifier.predict(pile[0])) & set(tiles)
        for tile in (tiles[0], Picture(tiles[0]).image):
            assert cited(classifier.predict(tile)) <= set(map(str, pile))
