"""Label files and class folders, matched to the images of an index."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from project.imports.bare import BareProject

from ratta import UsageError, evaluate
from ratta._base.samples import Sample
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.labelled import read_labelled

NAMES = ["scab", "black rot"]
FILES = ["may/a.png", "may/b.png", "june/b.png", "june/cafe\u0301.png"]


@pytest.fixture
def images(tmp_path):
    samples = []
    for name in FILES:
        path = tmp_path / "archive" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(name.encode())
        samples.append(Sample(hashlib.sha256(name.encode()).hexdigest(), str(path)))
    return samples


@pytest.fixture
def plan(images, tmp_path):
    return BareProject(tmp_path, NAMES, images).plan


def found(plan):
    return [(sample.id, plan.state.name_of(label)) for sample, label in plan.labels.items()]


@pytest.fixture
def read(images, plan, tmp_path):
    """In the text, {0.id} and {0.source} stand for those of an image."""

    def read(text):
        (tmp_path / "labels.csv").write_bytes(text.format(*images).encode())
        return plan(tmp_path / "labels.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "image,label\n{1.source},black rot\n",
        "image,label\n{1.id},black rot\n",
        "id,label\n{1.id},black rot\n",
        "image,id,label\n,{1.id},black rot\n",
        "image,id,label\nb.png,{1.id},black rot\n",
        "image,id,label\n/moved/x.png,{1.id},black rot\n",
        "id,image,label\n17,{1.source},black rot\n",
        "image,label\narchive/may/b.png,black rot\n",
        "image,label\nmay\\b.png,black rot\n",
        "may/b.png,black rot\n",
        "folder,file,label\nmay,b.png,black rot\n",
        "Station,file,label\nMay,b.png,black rot\n",
        "image,scab,black_rot\nmay/b.png,0,1\n",
        "\ufeffMy labels;\r\n;\r\nLabel;Image\r\n Black_Rot ;./may/b.png\r\n;\r\n",
        "image\tlabel\nmay/b.png\tblack rot\n{1.id}\tBlack rot\n",
        '{{"image": "may/b.png", "label": "black rot"}}\n',
    ],
)
def test_every_way_to_name_an_image(text, read, images):
    assert found(read(text)) == [(images[1].id, "black rot")]


def test_files_that_have_gone_or_moved_are_found(read, images, tmp_path):
    Path(images[0].source).rename(tmp_path / "renamed.png")
    shutil.rmtree(tmp_path / "archive")
    plan = read("image,label\nrenamed.png,scab\n{1.source},None of these\ncaf\u00e9.png,scab\n")
    assert found(plan) == [(images[0].id, "scab"), (images[1].id, "none of these"), (images[3].id, "scab")]
    assert plan.notes == ["Matched 1 row to the index by the file's name alone."]


def test_a_namesake_is_another_image_unless_the_index_has_only_vectors(read, images, tmp_path):
    (tmp_path / "a.png").write_text("another picture")
    with pytest.raises(UsageError, match=r"row 2: a\.png is not in the index"):
        read("image,label\na.png,scab\n")
    images[0] = replace(images[0], imported=True)
    assert found(read("image,label\na.png,scab\n")) == [(images[0].id, "scab")]


def test_a_path_indexed_twice_means_the_file_that_is_there(read, images):
    images.insert(0, Sample("0" * 64, images[0].source))
    assert found(read("image,label\n{0.source},scab\n")) == [(images[1].id, "scab")]


def test_empty_labels_and_the_models_are_counted(read, images):
    plan = read(
        "image,label,by\n{0.id},scab,Model\n{1.id},scab,model\n{1.id},scab,\nx.png,,\n{2.id}, ,model\n"
    )
    assert found(plan) == [(images[1].id, "scab")]
    assert "2 rows" in plan.notes[0] and "2 rows" in plan.notes[1] and "may be a model's" in plan.notes[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,label\na.png,scab\n\nmay/b.png,rust\n", "row 4: 'rust' matches no class"),
        ('Title\n\nimage,label,note\na.png,scab,"two\nlines"\nx.png,scab,\n', "row 5: x.png is not in"),
        ("sep=;\nimage;label\nx.png;scab\n", "row 2: x.png"),
        ('{{"image": "a.png", "label": "scab"}}\n\n{{"image": "x", "label": "scab"}}', "row 3: x is"),
        ("image,label\na.png,scab\n{0.id},none of these\n", "rows 2 and 3 give .* two answers"),
        ("image,label\nb.png,scab\n", "row 2: b.png is ambiguous: it fits 2 images"),
        ("image,label\nay/b.png,scab\n", "not in the index"),
        ("image,id,label\n{0.source},{1.id},scab\n", "row 2: the id and the path disagree"),
        ("image,id,label\n{0.source}," + "f" * 64 + ",scab\n", "row 2: the id and the path disagree"),
        ("image,label\n" + "x.png,scab\n" * 8, "row 2: .*row 6: .*; and 3 more faults"),
        ("image,label\na.png,scab\n,scab\n", "row 3 .* needs both"),
        ("image,label\n", "no images"),
        ('{{"image": "a.png", "label": ["scab", "black rot"]}}', "row 1: .* run `ratta project several"),
        ("key,deployment,medium,taxon\no1,north,m1,scab\n", "has 'key', 'deployment', .* --image-column"),
        ("image,prediction\na.png,scab\n", "may be a model's, since their column is called 'prediction'"),
    ],
)
def test_faults_name_their_rows(text, cause, read):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setenv("RATTA_MAX_LABEL_FILE_MB", "0.00001")
    with pytest.raises(UsageError, match="RATTA_MAX_LABEL_FILE_MB"):
        read("image,label\na.png,scab\n")


def test_class_folders_hold_copies_under_any_name(images, plan, tmp_path):
    def place(image, folder):
        (tmp_path / "sorted" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(image.source, tmp_path / "sorted" / folder / "copy.png")
        return found(plan(tmp_path / "sorted"))

    place(images[0], "Black_rot")
    assert place(images[1], "none of these") == [(images[0].id, "black rot"), (images[1].id, "none of these")]
    with pytest.raises(UsageError, match=r"Black_rot/copy\.png and .*scab/copy\.png are one image"):
        place(images[0], "scab")
    with pytest.raises(UsageError, match=r"rust/copy\.png: 'rust' matches no class"):
        place(images[2], "rust")


def test_examples_may_repeat_an_answer_but_not_change_it(images, tmp_path):
    table = tmp_path / "x.csv"
    table.write_text(f"image,label\narchive/may/a.png,scab\n{images[0].source},Scab\n")
    assert {item.label for item in read_labelled(table, read_classes(NAMES)).items} == {0}
    table.write_text(f"image,label\narchive/may/a.png,scab\n{images[0].source},none of these\n")
    with pytest.raises(UsageError, match=r"rows 2 and 3 give .* two answers"):
        read_labelled(table, read_classes(NAMES))


def test_none_of_these_alone_is_enough_for_examples_but_not_for_eval(photos, siglip, tmp_path):
    table = tmp_path / "x.csv"
    table.write_text(f"image,label\n{photos[0]},none of these\n")
    assert read_labelled(table, read_classes(NAMES)).rejected == [str(photos[0])]
    with pytest.raises(UsageError, match='every label is "none of these"'):
        evaluate(table, NAMES, model=siglip, methods="zero-shot", backend="torch")
