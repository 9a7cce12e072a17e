"""No command writes over one of its own inputs."""

import shutil

import pytest
import tiny

from ratta import Classifier, UsageError


@pytest.fixture
def world(tmp_path, monkeypatch, index, siglip, class_file, ratta):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(index.path, "pile.index")
    shutil.copytree(siglip, "model")
    shutil.copy(class_file, "classes.json")
    for colour in tiny.COLOURS:
        tiny.write_pictures(tmp_path / "taught" / colour, 1, start=300, colours=[colour])
        tiny.write_pictures(tmp_path / "test" / colour, 1, start=400, colours=[colour])
    (tmp_path / "labels.csv").write_text("image,label\ntaught/red/300.png,red\n")
    (tmp_path / "truth.csv").write_text("image,label\ntest/red/400.png,red\n")
    (tmp_path / "templates.txt").write_text("a {}\n")
    (tmp_path / "link.csv").symlink_to("labels.csv")
    return tmp_path


CLASSIFIER = "--classes classes.json --index pile.index --model model"
SHARED = ["classes.json", "pile.index/ratta-index.json", "model/config.json"]
TAUGHT = ["labels.csv", "link.csv", "taught/red/300.png"]
CALLS = {
    "classify test --examples labels.csv -o": [*SHARED, *TAUGHT, "test/red/400.png"],
    "classify test --examples taught --report": ["taught/blue/300.png"],
    "classify test --ensemble-templates templates.txt -o": ["templates.txt"],
    "compile --examples labels.csv -o": [*SHARED, *TAUGHT],
    "eval truth.csv --examples labels.csv --predictions": [*SHARED, *TAUGHT, "truth.csv", "test/red/400.png"],
    "eval test --ensemble-templates templates.txt --report": ["templates.txt", "test/blue/400.png"],
    "ablate test --plot": ["test/red/400.png"],
    "sweep truth.csv --setting views --plot": ["test/red/400.png"],
}


@pytest.mark.parametrize("call", CALLS)
def test_an_input_is_refused_as_an_output(world, ratta, call):
    for victim in CALLS[call]:
        before = (world / victim).read_bytes()
        result = ratta(*call.split(), victim, *CLASSIFIER.split())
        assert (result.code, "will not be overwritten" in result.err) == (2, True), victim
        assert (world / victim).read_bytes() == before


def test_a_compiled_file_is_an_input_too(world, ratta):
    assert ratta("compile", *CLASSIFIER.split(), "-o", "c").code == 0
    assert ratta("classify", "test", "--classifier", "c", "-o", "c").code == 2
    assert Classifier.load("c").classes == tuple(tiny.COLOURS)


def test_answers_are_not_sorted_in_among_the_examples(world, ratta):
    result = ratta("classify", "test", *CLASSIFIER.split(), "--examples", "taught", "--sort-into", "taught")
    assert (result.code, len(list(world.glob("taught/*/*")))) == (2, 3)


def test_save_keeps_the_inputs(world):
    classifier = Classifier("classes.json", "pile.index", examples="labels.csv")
    for victim in ("classes.json", "labels.csv"):
        with pytest.raises(UsageError, match="will not be overwritten"):
            classifier.save(victim)


def test_an_earlier_output_beside_the_inputs_is_replaced(world, ratta):
    for _ in range(2):
        assert ratta("classify", "test", *CLASSIFIER.split(), "-o", "test/answers.csv").code == 0
