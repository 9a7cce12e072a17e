"""Label files and class folders, matched to the images of an index."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ratta import UsageError, evaluate
from ratta._base.samples import Sample
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.labelled import read_labelled
from ratta._project.imports.matching import read_labels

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
def read(images, tmp_path):
    """In the text, {0.id} and {0.source} stand for those of an image."""

    def read(text):
        (tmp_path / "labels.csv").write_bytes(text.format(*images).encode())
        return read_labels(tmp_path / "labels.csv", NAMES, images)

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
        "\ufeffMy labels;\r\n;\r\nLabel;Image\r\n Black_Rot ;./may/b.png\r\n;\r\n",
        "image\tlabel\nmay/b.png\tblack rot\n{1.id}\tBlack rot\n",
        '{{"image": "may/b.png", "label": "black rot"}}\n',
    ],
)
def test_every_way_to_name_an_image(text, read, images):
    assert read(text) == ([(images[1].id, 1)], [], set())


def test_files_that_have_gone_or_moved_are_found(read, images, tmp_path):
    Path(images[0].source).rename(tmp_path / "renamed.png")
    shutil.rmtree(tmp_path / "archive")
    labels = read("image,label\nrenamed.png,scab\n{1.source},None of these\ncaf\u00e9.png,scab\n").labels
    assert labels == [(images[0].id, 0), (images[1].id, None), (images[3].id, 0)]


def test_a_namesake_is_another_image_unless_the_index_has_only_vectors(read, images, tmp_path):
    (tmp_path / "a.png").write_text("another picture")
    with pytest.raises(UsageError, match=r"row 2: a\.png is not in the index"):
        read("image,label\na.png,scab\n")
    images[0] = replace(images[0], imported=True)
    assert read("image,label\na.png,scab\n").labels == [(images[0].id, 0)]


def test_a_path_indexed_twice_means_the_file_that_is_there(read, images):
    images.insert(0, Sample("0" * 64, images[0].source))
    assert read("image,label\n{0.source},scab\n").labels == [(images[1].id, 0)]


def test_empty_labels_are_counted_and_the_models_are_marked(read, images):
    found = read(
        "image,label,by\n{0.id},scab,Model\n{1.id},scab,model\n{1.id},scab,\nx.png,,\n{2.id}, ,model\n"
    )
    assert found.labels == [(images[0].id, 0), (images[1].id, 0)]
    assert found.by_model == {images[0].id}
    assert [note[:18] for note in found.notes] == ["Passed over 2 rows"]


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
    ],
)
def test_faults_name_their_rows(text, cause, read):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_a_list_of_labels_is_not_taken_for_no_label(images, tmp_path):
    (tmp_path / "x.jsonl").write_text(json.dumps({"image": "a.png", "label": NAMES}))
    with pytest.raises(UsageError, match=r"line 1 .* one label"):
        read_labels(tmp_path / "x.jsonl", NAMES, images)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setenv("RATTA_MAX_LABEL_FILE_MB", "0.00001")
    with pytest.raises(UsageError, match="RATTA_MAX_LABEL_FILE_MB"):
        read("image,label\na.png,scab\n")


def test_class_folders_hold_copies_under_any_name(images, tmp_path):
    def place(image, folder):
        (tmp_path / "sorted" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(image.source, tmp_path / "sorted" / folder / "copy.png")
        return read_labels(tmp_path / "sorted", NAMES, images)

    place(images[0], "Black_rot")
    assert place(images[1], "none of these").labels == [(images[0].id, 1), (images[1].id, None)]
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
