"""The default model itself. Its tests share a file, and so a process, which converts it once."""

import pytest
from huggingface_hub import InferenceClient
from web import running

from ratta import Classifier
from ratta._workflows.demo import lay_out

pytestmark = pytest.mark.slow
ZERO_SHOT = "/zero-shot-image-classification"


def test_the_demo_with_the_real_model(ratta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ratta._workflows.demo._CROPS_A_PHOTO", 3)
    run = ratta("demo")
    answers = {line.rsplit("/")[-1]: line.split("  ")[0] for line in run.out.splitlines() if ".png" in line}
    assert run.code == 0
    assert (answers["chelsea.png"], answers["coffee.png"]) == ("cat", "cup of coffee")
    assert "ratta review" in run.out
    assert "Evidence for" in (tmp_path / "ratta-demo/report.html").read_text()


def test_the_hugging_face_client_with_the_real_model(tmp_path):
    lay_out(tmp_path / "demo")
    cat = tmp_path / "demo" / "photos" / "chelsea.png"
    with running(Classifier(["cat", "rocket"])) as server:
        classify = InferenceClient(
            model=server.url + ZERO_SHOT, token="unused"
        ).zero_shot_image_classification
        assert classify(cat, ["rocket", "cat"])[0].label == "cat"
        assert (
            classify(cat.read_bytes(), ["lorry", "kitten", "rocket"], hypothesis_template="a {}")[0].label
            == "kitten"
        )
