import csv
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ratta import UsageError, evaluate
from ratta._encoders.encoder import Encoder
from ratta._inputs.labels.labelled import LabelledItem, sample
from ratta._research.bench import metrics
from ratta._research.rivals.prompt_tuning import PromptTuning
from ratta.methods import Answer, Method


@pytest.fixture
def data(tmp_path):
    for at, colour in enumerate(tiny.COLOURS):
        tiny.write_pictures(tmp_path / "data" / colour.title(), 3 + at, start=200 + 10 * at, colours=[colour])
    return tmp_path / "data"


@pytest.fixture
def run(ratta, class_file, index):
    return lambda command, *more: ratta(command, *more, "--classes", class_file, "--index", index.path)


class AlwaysRed(Method):
    def __init__(self, task):
        pass

    def answer(self, query):
        return Answer(torch.tensor([0.75, 0.25, 0]))


def test_figures_of_a_method_of_ones_own(data, class_file, index):
    summary = evaluate(data, class_file, index, methods=[AlwaysRed, "text"]).to_dict()
    red, text = summary["methods"].values()
    assert (summary["images"], summary["reference"]) == (12, "text")
    assert [red[key] for key in ("top1", "top5", "mean_class_recall", "ece")] == pytest.approx(
        [25, 100, 100 / 3, 50]
    )
    assert red["intervals"]["top1"] == pytest.approx([8.9, 53.2], abs=0.1)
    assert red["difference"] == pytest.approx(25 - text["top1"])


def test_outputs_and_report(run, data, pile, tmp_path, page):
    shutil.copy(pile[0], data / "Red")
    Image.open(pile[3]).save(data / "Red/near.bmp")
    answers, report = tmp_path / "answers.csv", tmp_path / "report.html"
    result = run("eval", data, "--method", "text,tda", "--json", "--predictions", answers, "--report", report)
    summary, rows = json.loads(result.out), list(csv.DictReader(answers.read_text().splitlines()))
    assert summary["in_index"]["copies"] == 1 <= summary["in_index"]["near_copies"]
    right = [row["label"] == row["truth"] for row in rows if row["method"] == "tda"]
    assert 100 * np.mean(right) == pytest.approx(summary["methods"]["tda"]["top1"])
    page.goto(report.as_uri())
    assert "tda*" in page.inner_text("table")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_a_rerun_repeats_no_slow_work(run, data, monkeypatch):
    first = json.loads(run("eval", data, "--method", "tpt,zero,ratta", "--views", 4, "--json").out)
    monkeypatch.setattr(Encoder, "embed_images", None)
    monkeypatch.setattr(PromptTuning, "tune", None)
    again = json.loads(run("eval", data, "--method", "tpt,mta,ratta", "--views", 4, "--json").out)
    assert again["methods"]["tpt"]["ece"] == first["methods"]["tpt"]["ece"]


def test_faults_in_the_data_are_reported(run, data):
    (data / "Red/broken.jpg").write_text("no")
    shutil.rmtree(data / "Green")
    (data / "green").mkdir()
    result = run("eval", data)
    assert (result.code, "broken.jpg" in result.err) == (1, True)
    assert "leave out 1 unreadable image, and are over the other 8" in result.out
    assert "The class folder green holds no images" in result.out
    (data / "Red").rename(data / "Rouge")
    result = run("eval", data)
    assert (result.code, "'Rouge'" in result.err) == (2, True)


def test_csv_and_parquet_agree_with_folders(data, tmp_path, class_file, index):
    files = sorted(data.glob("*/*"))
    lines = [f"{file.parent.name};{file.relative_to(tmp_path)}\r\n" for file in files]
    (tmp_path / "labels.csv").write_text("\ufeffLabel;File name\r\n" + "".join(lines))
    names = ["Blue", "Red", "Green"]
    table = pa.Table.from_pylist(
        [
            {"image": {"bytes": file.read_bytes(), "path": None}, "label": names.index(file.parent.name)}
            for file in files
        ],
        metadata={"huggingface": json.dumps({"info": {"features": {"label": {"names": names}}}})},
    )
    pq.write_table(table, tmp_path / "test.parquet")
    runs = [
        evaluate(each, class_file, index, methods="text")
        for each in (data, tmp_path / "labels.csv", tmp_path / "test.parquet")
    ]
    first, *others = ([(row["truth"], row["score"]) for row in each.predictions()] for each in runs)
    assert others == [first, first]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 30), st.integers(0, 99))
def test_a_sample_is_spread_over_the_classes(sizes, limit, seed):
    items = [LabelledItem(f"{label}/{at}", label) for label, size in enumerate(sizes) for at in range(size)]
    chosen = sample(items, limit, seed)
    counts = np.bincount([item.label for item in chosen], minlength=len(sizes))
    assert len(set(chosen)) == min(limit, len(items))
    assert all(count >= min(size, counts.max() - 1) for count, size in zip(counts, sizes, strict=True))
    assert chosen == sample(items[::-1], limit, seed)


def test_calibrated_scores_have_little_error():
    random = np.random.default_rng(0)
    scores = random.random(50_000)
    assert metrics.calibration_error(random.random(50_000) < scores, scores) < 1
    assert metrics.calibration_error(random.random(50_000) < scores / 2, scores) == pytest.approx(25, abs=1)


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        (["ablate"], 4),
        (["sweep", "--setting", "views", "--values", "0,3"], 2),
        (["sweep", "--setting", "percentile"], 5),
        (["sweep", "--setting", "database", "--values", "0,50,100"], 3),
    ],
)
def test_studies(run, data, tmp_path, command, rows):
    summary = json.loads(run(*command, data, "--seeds", 2, "--json", "--plot", tmp_path / "plot.png").out)
    assert [len(row["by_seed"]) for row in summary["rows"].values()] == [2] * rows
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_study_says_a_common_note_once(run, data):
    out = run(
        "sweep", data, "--setting", "neighbours", "--values", "2,50", "--template", "{} " + "very " * 90
    ).out
    assert ("\nCut " in out, ": Cut " in out, out.count("50: The index has only")) == (True, False, 1)
    assert "sd over seeds" not in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["eval", "--method", "text,nope"], "unknown method 'nope'"),
        (["sweep", "--setting", "neighbours", "--values", "1.5"], "whole numbers"),
        (["ablate", "--plot", "plot.doc"], ".png"),
        (["eval", "--root", "."], "unknown benchmark"),
    ],
)
def test_wrong_calls(run, data, arguments, cause):
    result = run(*arguments, data)
    assert (result.code, cause in result.err) == (2, True)


def test_a_test_image_that_is_an_example_is_left_out(index, tmp_path):
    files = tiny.write_pictures(tmp_path / "data/red", 4, start=400, colours=["red"])
    (tmp_path / "examples/red").mkdir(parents=True)
    shutil.copy(files[0], tmp_path / "examples/red")
    arguments = (tmp_path / "data", "red,blue", index)
    found = evaluate(*arguments, methods="ratta-plus", examples=tmp_path / "examples")
    assert {each["image"] for each in found.predictions()} == set(map(str, files[1:]))
    with pytest.raises(UsageError, match="nothing to measure"):
        evaluate(*arguments, methods="ratta-plus", examples=tmp_path / "data")
