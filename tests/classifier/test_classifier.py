import itertools
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch
from PIL import Image

from ratta import Classifier, ImageError, Index, Settings, UsageError
from ratta.methods import Answer, Method


def scores(prediction):
    return {each.label: each.score for each in prediction.top}


def seen_by_a_method(classes, index, image):
    """The `Task` that a method of one's own is given, and the vector of `image`."""
    seen = []

    class Watcher(Method):
        def __init__(self, task):
            seen.append(task)

        def answer(self, query):
            seen.append(query.views[0])
            return Answer(torch.ones(len(classes)) / len(classes))

    Classifier(classes, index, method=Watcher).predict(image)
    return seen


@pytest.fixture(scope="module")
def classifier(index):
    return Classifier(tiny.descriptions(), index, method="ratta")


def test_every_kind_of_input_gives_the_same_answer(classifier, photos, monkeypatch):
    # The tiny model sees this photo as a copy of one in the pile, which bare pixels would then leave out.
    monkeypatch.setattr("ratta._index.view.SAME_IMAGE", 0.99999)
    image = Image.open(photos[0])
    expected = classifier.predict(photos[0])
    assert sum(scores(expected).values()) == pytest.approx(1)
    for same in (str(photos[0]), photos[0].read_bytes(), image, np.asarray(image), np.asarray(image) / 255):
        assert scores(classifier.predict(same)) == pytest.approx(scores(expected), abs=1e-5)


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_answers_ignore_batch_and_position(model, pile, photos, tmp_path, preset):
    index = Index.open(tmp_path / "index", create=True, model=model)
    index.add(pile)
    build = lambda: Classifier(tiny.descriptions(), index, method="ratta", settings=Settings(preset=preset))  # noqa: E731
    together = list(build().predict_many(photos))
    for photo, prediction in zip(photos[::-2], together[::-2], strict=True):
        assert scores(build().predict(photo)) == pytest.approx(scores(prediction), abs=1e-4)


def test_presets_choose_the_views(index):
    def views(**given):
        return Classifier("red", index, method="ratta", settings=Settings(**given)).needs.views

    assert (views().kind, views().count) == ("pooled", 24)
    assert (views(preset="paper").kind, views(preset="paper").count) == ("crops", 100)
    assert views(views=3).count == 3


def test_predict_many_is_lazy_ordered_and_goes_on(classifier, photos):
    endless = itertools.chain([photos[0], b"broken"], itertools.repeat(photos[1]))
    first, broken, third = itertools.islice(classifier.predict_many(endless), 3)
    assert (first.image, third.image) == (str(photos[0]), str(photos[1]))
    assert broken.to_dict() == {"image": None, "error": "not an image in a format that ratta reads"}
    with pytest.raises(ImageError, match=r"gone\.png"):
        classifier.predict("gone.png")


@pytest.mark.parametrize("size", [(1, 1), (10_000, 20)])
def test_odd_sizes(model, size):
    assert Classifier("red,blue", model=model).predict(Image.new("RGB", size)).label in ("red", "blue")


def test_an_indexed_image_does_not_retrieve_itself(index, pile):
    classifier = Classifier(tiny.descriptions(), index, method="ratta", settings=Settings(neighbours=99))
    for source in (pile[4], Image.open(pile[4])):
        retrieved = {image.source for image in classifier.predict(source).evidence[0].images}
        assert retrieved == set(map(str, pile)) - {str(pile[4])}


@pytest.mark.parametrize(
    ("classes", "indexed", "note", "retrieved"),
    [
        ("red,green,blue", 30, "built-in templates stand in", 20),
        (tiny.descriptions(2), 30, "fewer than 5 texts", 20),
        ({"red": tiny.descriptions()["red"]}, 30, "one class", 20),
        (tiny.descriptions(), 0, "texts alone", 0),
        (tiny.descriptions(), 3, "only 3 images", 3),
        ({"red": ["thing " * 99] * 5, "blue": ["blue"] * 5}, 30, "Cut 1 text", 20),
    ],
)
def test_fall_backs_are_said(classes, indexed, note, retrieved, siglip, pile, photos, tmp_path):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    index.add(pile[:indexed])
    prediction = Classifier(classes, index, method="ratta").predict(photos[0])
    assert note in " ".join(prediction.to_dict()["notes"])
    assert sum(scores(prediction).values()) == pytest.approx(1)
    assert len(prediction.evidence[0].images) == retrieved


def test_cut_texts_are_counted_in_one_note(index):
    class LongWinded(Method):
        def __init__(self, task):
            task.embed(task.descriptions)
            task.embed([["red " * 99, "blue " * 99]])
            task.embed([["red " * 99]])

        def answer(self, query):
            raise NotImplementedError

    classifier = Classifier({"red": ["thing " * 99, "red"], "blue": ["blue"]}, index, method=LongWinded)
    assert [note[:11] for note in classifier.notes if note.startswith("Cut")] == ["Cut 2 texts"]


def test_text_methods_follow_their_formulas(index, photos):
    classes = tiny.descriptions()
    task, image = seen_by_a_method(classes, index, photos[0])
    mean = lambda texts: task.embed([texts])[0].mean(0).numpy()  # noqa: E731
    unit = lambda vector: vector / np.linalg.norm(vector)  # noqa: E731
    vectors = {
        "zero-shot": [unit(mean([f"the {name}", name])) for name in classes],
        "text": [
            unit(unit(mean(texts)) + unit(mean([f"the {name}", name]))) for name, texts in classes.items()
        ],
    }
    for method, rows in vectors.items():
        odds = np.exp(task.logit_scale * np.stack(rows) @ image.numpy())
        prediction = Classifier(classes, index, template=["the {}", "{}"], method=method).predict(photos[0])
        assert scores(prediction) == pytest.approx(
            dict(zip(classes, odds / odds.sum(), strict=True)), abs=1e-4
        )


@pytest.mark.parametrize("wrong", [{"percentile": 75}, {"neighbours": 0}, {"views": 1.5}, {"preset": "slow"}])
def test_wrong_settings(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        Settings(**wrong)


def test_import_and_help_do_without_torch(index):
    script = f"""
import sys, ratta, ratta._cli
for arguments in (["--help"], ["classify", "--help"], ["index", "info", {str(index.path)!r}]):
    try:
        ratta._cli.main(arguments)
    except SystemExit as stop:
        assert not stop.code
assert "torch" not in sys.modules
"""
    assert "images: 36" in subprocess.check_output([sys.executable, "-c", script], text=True)
