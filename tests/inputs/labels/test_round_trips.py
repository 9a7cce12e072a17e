"""Whatever ratta writes, it reads as labels."""

import csv
import json
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

from ratta import Classifier, UsageError, evaluate
from ratta._inputs.classes.reader import read_classes
from ratta._inputs.labels.class_folders import RECORD
from ratta._inputs.labels.labelled import read_labelled
from ratta._outputs.sorting import Sorter

CLASSES = "=red,-green,@blue"
AWKWARD = ["=a.png", '+b, "c".png', " space.png", "two\r\nlines.png", os.fsdecode(b"\xff.png"), "'quote.png"]


@pytest.fixture
def truths(siglip):
    """What `evaluate` takes from some data: each image's name with its label, and the notes."""

    def read(data, classes=CLASSES):
        result = evaluate(data, classes, model=siglip, methods="zero-shot", backend="torch")
        pairs = sorted((Path(row["image"]).name, row["truth"]) for row in result.predictions())
        return pairs, [note for note in result.to_dict()["notes"] if note.startswith("Left out")]

    return read


@pytest.fixture
def run(ratta, siglip):
    return lambda *arguments: ratta(*arguments, "--classes", CLASSES, "--model", siglip, "--backend", "torch")


def confirm(output):
    if output.is_dir():
        (output / RECORD).unlink()
    elif output.suffix == ".csv":
        with output.open(newline="", errors="surrogateescape") as file:
            header, *rows = csv.reader(file)
        with output.open("w", newline="", errors="surrogateescape") as file:
            csv.writer(file).writerows([[*header, "by"], *([*row, "person"] for row in rows)])
    else:
        output.write_text(output.read_text().replace("}\n", ', "by": "person"}\n'))


@pytest.mark.parametrize("output", ["out/x.csv", "x.json", "copies", "links"])
def test_what_classify_writes_is_read_once_it_is_confirmed(
    output, run, truths, siglip, tmp_path, monkeypatch
):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    for seed, name in enumerate(AWKWARD):
        tiny.picture(list(tiny.COLOURS)[seed % 3], seed).save(name)
    Path("broken.png").write_text("no image")
    classifier = Classifier(CLASSES, model=siglip, backend="torch", method="zero-shot")
    answers = sorted(classifier.predict_many(AWKWARD), key=lambda answer: answer.score)
    flags = {"copies": ["--sort-into", output], "links": ["--sort-into", output, "--link"]}
    lowest_kept = (answers[0].score + answers[1].score) / 2
    call = ["classify", *AWKWARD, "broken.png", "--method", "zero-shot", "--min-score", lowest_kept]
    assert run(*call, *flags.get(output, ["-o", output])).code == 1

    with pytest.raises(UsageError, match="labels there came from `classify`"):
        truths(output)
    unconfirmed = run("classify", AWKWARD[0], "--examples", output, "--format", "jsonl")
    assert (unconfirmed.code, "Left out" in unconfirmed.err, "by_person" in unconfirmed.out) == (
        0,
        True,
        False,
    )

    confirm(Path(output))
    pairs, notes = truths(output)
    assert pairs == sorted((answer.image, answer.label) for answer in answers[1:])
    if output in flags:
        assert notes == [f'Left out 1 image of {output}: 1 labelled "none of these".']
    else:
        assert notes == [f"Left out 2 images of {output}: 1 with no label, 1 with an error."]
    assert run("classify", AWKWARD[0], "--examples", output).code == 0
    monkeypatch.chdir(tmp_path)
    assert truths(Path("here", output))[0] == pairs


@pytest.mark.parametrize("output", ["answers.csv", "answers.jsonl", "answers.out"])
def test_the_predictions_of_eval_give_each_truth_once(output, run, truths, photos, tmp_path):
    for at, photo in enumerate(photos):
        folder = tmp_path / "data" / CLASSES.split(",")[at % 3]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder)
    written = tmp_path / output
    assert run("eval", tmp_path / "data", "--method", "zero-shot,text", "--predictions", written).code == 0
    assert truths(written) == truths(tmp_path / "data")
    assert run("classify", photos[0], "--examples", written).code == 0


def test_predictions_on_parquet_lead_back_to_its_rows(run, truths, photos, tmp_path):
    columns = {"image": [photo.read_bytes() for photo in photos[:3]], "label": CLASSES.split(",")}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    run("eval", tmp_path / "data.parquet", "--method", "zero-shot", "--predictions", tmp_path / "x.csv")
    assert truths(tmp_path / "x.csv") == truths(tmp_path / "data.parquet")


@pytest.mark.parametrize(
    "names",
    [
        ["a/b", "a:b", "a_b", "a_b (2)"],
        ["ratta-labels.csv", "bell\x07", "con", ".dot.", "x" * 300, "x" * 301],
        ["None of these", "@eaDir", "a.parquet"],
        ["none_of_these", "other"],
    ],
)
def test_every_sorted_folder_leads_back_to_its_class(names, pile, tmp_path):
    sorter = Sorter(tmp_path, names, link=True)
    for image, name in zip(pile, [None, *names], strict=False):
        sorter.place(str(image), name)
    confirm(tmp_path)
    labelled = read_labelled(tmp_path, read_classes(names))
    found = {Path(item.path).name: names[item.label] for item in labelled.items}
    assert found == {image.name: name for image, name in zip(pile[1:], names, strict=False)}
    assert [Path(path).name for path in labelled.rejected] == [pile[0].name]


def test_none_of_these_is_a_class_only_if_the_user_names_one(truths, photos, tmp_path):
    with (tmp_path / "x.csv").open("w", newline="") as file:
        rows = zip(photos, ["red", "blue", "None of these"], "xyz", strict=False)
        csv.writer(file).writerows([("path", "label", "error"), *rows])
    assert [label for _, label in truths(tmp_path / "x.csv", None)[0]] == ["red", "blue"]
    assert read_labelled(tmp_path / "x.csv", None).rejected == [str(photos[2])]
    assert truths(tmp_path / "x.csv", "red,blue,none of these")[0][2] == (photos[2].name, "none of these")


def test_links_to_images_that_have_gone_are_counted(photos, tmp_path):
    sorter = Sorter(tmp_path / "sorted", ["red"], link=True)
    for photo in photos:
        sorter.place(str(photo), "red")
    photos[0].unlink()
    confirm(tmp_path / "sorted")
    assert "Passed over 1 link" in read_labelled(tmp_path / "sorted", None).notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,label\na.png,café\n".encode("cp1252"), "not UTF-8"),
        ("path,label\ncafé.png,red\n".encode("cp1252"), "not UTF-8"),
        (b"path,label\n,red\n", "needs both"),
        (b"path,label\na.png,\n", "no labelled images.*1 with no label"),
        (json.dumps({"image": "a.png", "label": None}).encode(), "1 with no label"),
        (b'{"image": "a.png", "label": "red"}\n{"image": "b', "line 2"),
        (b"label   score  before  score  image\nred  1.00  red  1.00  a.png\n", "--format csv"),
    ],
)
def test_bad_label_files_name_the_cause(content, cause, truths, tmp_path):
    (tmp_path / "x.txt").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        truths(tmp_path / "x.txt")
