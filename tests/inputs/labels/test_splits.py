"""Data sets that come in splits."""

import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

from ratta import UsageError, evaluate
from ratta._inputs.labels.splits import read_split

NAMES = list(tiny.COLOURS)


def picture(label=0):
    tiny.picture(NAMES[label]).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def lay_out(root, files):
    """A parquet file is given by its labels, a table by its text, and an image by None."""
    features = {"huggingface": json.dumps({"info": {"features": {"label": {"names": NAMES}}}})}
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            rows = [{"image": {"bytes": picture(label)}, "label": label} for label in content]
            pq.write_table(pa.Table.from_pylist(rows, metadata=features), path)
        else:
            path.write_bytes(content.encode() if content else picture())
    return root


def read(root, split=None):
    data, _ = read_split(root, None, split)
    found = [(Path(item.path).relative_to(root).as_posix(), item.label) for item in data.items]
    return [(path, data.classes.names[label]) for path, label in found], data.notes


@pytest.mark.parametrize(
    "pattern",
    [
        "{}-0000{}-of-00002.parquet",
        "data/{}-0000{}-of-00002-1f2e3d.parquet",
        "plain_text/birds-{}-0000{}-of-00002.parquet",
        "default/{}/000{}.parquet",
        "{}_{}.parquet",
    ],
)
def test_parquet_gives_every_shard_of_its_test_split(tmp_path, pattern):
    shards = {"train": ([0, 1], [2]), "validation": ([1],), "test": ([2], [0])}
    files = {pattern.format(name, at): rows for name in shards for at, rows in enumerate(shards[name])}
    images, notes = read(lay_out(tmp_path, files))
    assert images == [(pattern.format("test", 0), NAMES[2]), (pattern.format("test", 1), NAMES[0])]
    assert all(part in notes[0] for part in ("test split", "2 images", "train", "validation", "--split"))
    assert [len(read(tmp_path, split)[0]) for split in ("train", "val", "val, test", "all")] == [3, 1, 3, 6]


def test_a_test_split_whose_labels_are_withheld_is_passed_over(tmp_path):
    lay_out(tmp_path, {"train.parquet": [0], "validation.parquet": [1], "test.parquet": [-1, -1]})
    images, notes = read(tmp_path)
    assert (images, "test (no labels)" in notes[0]) == ([("validation.parquet", NAMES[1])], True)
    assert len(read(tmp_path, "all")[0]) == 2
    with pytest.raises(UsageError, match=r"the test split of .* has no labels"):
        read(tmp_path, "test")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["train/cat/1.png", "test/dog/1.png"], [("test/dog/1.png", "dog")]),
        (["data/train/cat/1.png", "data/test/dog/1.png"], [("data/test/dog/1.png", "dog")]),
        (["Train/cat/1.png", "Valid/dog/1.png", "Test/1.png", "plots/1.png"], [("Valid/dog/1.png", "dog")]),
        (["car/1.png", "train/old/1.png"], [("car/1.png", "car"), ("train/old/1.png", "train")]),
        (["test tube/1.png", "train/1.png"], [("test tube/1.png", "test tube"), ("train/1.png", "train")]),
    ],
)
def test_folders_of_splits_are_told_from_folders_of_classes(tmp_path, files, expected):
    assert read(lay_out(tmp_path, dict.fromkeys(files)))[0] == expected


@pytest.mark.parametrize(
    "table",
    [
        {"test/metadata.csv": "file_name,label\n1.png,dog\n"},
        {"test/metadata.jsonl": '{"file_name": "1.png", "label": "dog"}\n'},
    ],
)
def test_a_split_with_a_file_of_labels(tmp_path, table):
    lay_out(tmp_path, {"train/cat/1.png": None, "test/1.png": None, **table})
    assert read(tmp_path)[0] == [("test/1.png", "dog")]


@pytest.mark.parametrize(
    ("files", "split", "message"),
    [
        (["easy-00000-of-00001.parquet", "hard-00000-of-00001.parquet"], None, "easy, hard; choose with"),
        (["small/test.parquet", "large/test.parquet"], None, "holds 2 data sets"),
        (["train.parquet", "test.parquet"], "val", "no split 'val'; choose from test, train"),
        (["a.parquet", "b.parquet"], "test", "has no splits"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, files, split, message):
    with pytest.raises(UsageError, match=message):
        read(lay_out(tmp_path, {name: [0] for name in files}), split)


def test_each_command_says_which_split_it_used(ratta, tmp_path, class_file, index):
    data = lay_out(tmp_path, {"data/train.parquet": [0, 1, 2] * 2, "data/test.parquet": [0, 1, 2]})
    assert evaluate(data, class_file, index, methods="text").to_dict()["images"] == 3
    assert evaluate(data, class_file, index, methods="text", split="all").to_dict()["images"] == 9
    for call in (
        ["eval", "--method", "text"],
        ["ablate", "--views", 2],
        ["sweep", "--setting", "neighbours", "--values", 2, "--views", 2],
        ["simulate", "--budgets", 1, "--seeds", 1, "--no-rivals"],
    ):
        result = ratta(*call, data, "--classes", class_file, "--index", index.path, "--split", "train")
        assert f"Used the train split of {data}, with 6 images." in result.out
    assert "test split, not on 'train'" in ratta("eval", "pets", "--root", data, "--split", "train").err
