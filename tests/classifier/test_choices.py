"""Settings are used, kept, or said to be ignored."""

import json

import numpy as np
import pytest

from ratta import Classifier, Settings

FLAGS = {
    "--preset": "paper",
    "--views": 2,
    "--top-descriptions": 5,
    "--neighbours": 20,
    "--percentile": 0.5,
    "--min-group": 2,
    "--regularisation": 0.2,
    "--iterations": 5,
    "--tolerance": 0.1,
    "--seed": 3,
}


def test_flags_that_the_method_ignores_are_named(ratta, photos, class_file, index, tmp_path):
    common = ["--classes", class_file, "--index", index.path]
    flags = [part for pair in FLAGS.items() for part in pair]
    ignored = ratta("classify", photos[0], *common, *flags)
    assert ignored.code == 0
    assert all(flag in ignored.err for flag in FLAGS)
    assert "--method ratta" in ignored.err
    assert "Ignoring" not in ratta("classify", photos[0], *common, *flags, "--method", "ratta").err
    assert "Ignoring" not in ratta("classify", photos[0], *common).err
    compiled = ratta("compile", *common, "--method", "text", "--neighbours", 9, "-o", tmp_path / "c")
    assert "Ignoring --neighbours" in compiled.err
    (tmp_path / "truth.csv").write_text(f"image,label\n{photos[0]},red\n")
    evaluated = ratta("eval", tmp_path / "truth.csv", *common, "--method", "text", "--views", 2, "--seed", 1)
    assert "Ignoring --views:" in evaluated.err


def test_the_library_names_ignored_settings(class_file, index, caplog):
    Classifier(class_file, index, method="ratta", settings=Settings(neighbours=3))
    assert "ignores" not in caplog.text
    Classifier(class_file, index, settings=Settings(neighbours=3))
    assert "ratta-plus ignores these settings: neighbours" in caplog.text


def test_save_and_load_keep_every_choice(ratta, class_file, index, photos, tmp_path):
    settings = Settings(neighbours=np.int64(3), views=2, seed=5, ensemble_templates=("a {}",))
    classifier = Classifier(class_file, index, method="ratta", settings=settings, top_k=2, min_score=1)
    expected = classifier.predict(photos[0])
    classifier.save(tmp_path / "c")
    Classifier.load(tmp_path / "c").save(tmp_path / "c")
    found = Classifier.load(tmp_path / "c").predict(photos[0])
    assert (found.label, len(found.top), len(found.evidence[0].images)) == (None, 2, 3)
    assert found.score == pytest.approx(expected.score, abs=1e-4)
    changed = Classifier.load(tmp_path / "c", min_score=0, top_k=3, settings=Settings()).predict(photos[0])
    assert (changed.label is None, len(changed.top), len(changed.evidence[0].images)) == (False, 3, 20)

    call = ["classify", photos[0], "--classifier", tmp_path / "c", "--format", "jsonl"]
    line = json.loads(ratta(*call, "--seed", 5).out)
    assert (line["label"], line["score"]) == (None, pytest.approx(expected.score, abs=1e-4))
    assert json.loads(ratta(*call, "--min-score", 0).out)["label"] is not None
