"""What `--examples` promises."""

import pytest
import tiny
from PIL import Image

from ratta import Classifier, Project


def write_labels(path, labels):
    path.write_text("image,label\n" + "".join(f"{image},{label}\n" for image, label in labels.items()))
    return path


@pytest.mark.parametrize("indexed", [True, False])
def test_corrections_stick(index, siglip, pile, photos, tmp_path, indexed):
    # At odds with each other, and with the pictures.
    labels = {pile[0]: "blue", pile[3]: "green", pile[6]: "red", photos[0]: "red", pile[9]: "none of these"}
    examples = write_labels(tmp_path / "labels.csv", labels)
    live = Classifier("red,green,blue", index if indexed else None, model=siglip, examples=examples)
    live.save(tmp_path / "c")
    for classifier in (live, Classifier.load(tmp_path / "c")):
        assert [each.label or "none of these" for each in classifier.predict_many(labels)] == [
            *labels.values()
        ]
        assert classifier.predict(Image.open(pile[0])).label == "blue"


def test_none_of_these_teaches(index, pile, photos, tmp_path):
    names = ["red", "green", "none of these"]
    examples = write_labels(tmp_path / "labels.csv", {pile[at]: names[at % 3] for at in range(12)})
    found = Classifier("red,green", index, examples=examples).predict_many(photos)
    assert [each.label for each in found] == ["green", None, "red", "green", None]


def test_a_class_may_be_shown_apart_from_its_prompt(index, photos, tmp_path):
    (tmp_path / "classes.csv").write_text("name,prompt\n红,red\nblue,\n", encoding="utf-8")
    shown = Classifier(tmp_path / "classes.csv", index)
    shown.save(tmp_path / "c")
    expected = Classifier("red,blue", index).predict(photos[0]).score
    for classifier in (shown, Classifier.load(tmp_path / "c")):
        assert classifier.classes == ("红", "blue")
        assert classifier.predict(photos[0]).score == pytest.approx(expected, abs=1e-4)


def test_a_project_gives_a_classifier(index, pile, photos, tmp_path):
    names = list(tiny.COLOURS)
    project = Project.create(tmp_path / "p.ratta", names, index)
    project.label({pile[at]: names[at % 3] for at in range(9)})
    classifier = project.classifier(top_k=2)
    assert isinstance(classifier, Classifier)
    assert [each.label for each in classifier.predict_many(photos)] == [
        names[at % 3] for at in range(100, 105)
    ]
