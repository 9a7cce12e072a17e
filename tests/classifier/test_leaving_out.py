"""A test image is never retrieved for itself, nor is another part of its file."""

import hashlib

import numpy as np
import pytest
import tiny
import torch
from parted import index_of, tiles_of
from PIL import Image
from vectors import model_of, task_of, unit_vectors

from ratta import Classifier, Settings
from ratta._base.parts import Part, part_id
from ratta._base.samples import Sample
from ratta._index.view import ArrayView
from ratta._inputs.images.pictures import Picture
from ratta._model.features import ArchiveFeatures
from ratta._research.ra_tta.method import RaTta
from ratta.methods import Answer, Method, Query, Support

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
        monkeypatch.setattr("ratta._index.view.MOST_IN_MEMORY", 0)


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
        assert any("map.png#" in source for source in cited(classifier.predict(pile[0])))
        for tile in (tiles[0], Picture(tiles[0]).image):
            assert not any("map.png#" in source for source in cited(classifier.predict(tile)))


TEXTS = unit_vectors(3, 32, seed=1)


def frames_of(sizes):
    """The samples of clips of these lengths."""
    files = [hashlib.sha256(bytes(number)).hexdigest() for number in range(len(sizes))]
    ids = [
        part_id(file, Part(time=at)) for file, size in zip(files, sizes, strict=True) for at in range(size)
    ]
    return [Sample(key, key) for key in ids]


@pytest.mark.parametrize("frames", [60, 900])
def test_a_search_goes_on_past_the_siblings(frames):
    """The longer clip fills all the candidates, and the shorter one only the first places."""
    samples = frames_of([frames, *[1] * 50])
    noise = unit_vectors(len(samples), 32, seed=4)
    vectors = torch.cat([TEXTS[0] + 0.1 * noise[:frames], TEXTS[0] + noise[frames:]])
    method = RaTta(task_of("a", lambda _: TEXTS[0], ArrayView(vectors.numpy(), samples), neighbours=20))
    (support,) = method.answer(Query(method.database.vectors(torch.tensor([3])), samples[3].id)).support
    cosines = method.database.vectors(torch.arange(frames, len(samples))) @ TEXTS[0]
    assert list(support.rows) == (frames + cosines.topk(20).indices).tolist()


def test_a_project_leaves_out_the_same_members_as_a_classifier():
    sizes = [700, 30, 2, *[1] * 40]
    files = np.arange(len(sizes)).repeat(sizes)
    scenes = TEXTS[np.arange(len(sizes)) % 3] + unit_vectors(len(sizes), 32, seed=2)
    view = ArrayView((scenes[files] + 0.1 * unit_vectors(len(files), 32, seed=3)).numpy(), frames_of(sizes))
    model = model_of(task_of("0,1,2", lambda text: TEXTS[int(text) if text.isdigit() else 0], view, 20))
    rows = np.array([0, 699, 700, 730, 740])
    in_project = ArchiveFeatures(view, model.prior).at(rows).prior

    def answers(ids):
        pairs = zip(view.embeddings(rows), ids, strict=True)
        found = np.stack([model.posterior(*pair).probabilities for pair in pairs])
        return found / found.sum(1, keepdims=True)

    assert np.allclose(in_project, answers([view.ids[row] for row in rows]), rtol=1e-2, atol=1e-7)
    assert not np.allclose(in_project, answers(["new"] * len(rows)), rtol=1e-2, atol=1e-7)
