"""What one request does must not change what the next is told."""

import base64
import threading

import pytest
import tiny
from web import running

from ratta import Classifier
from ratta._server import app


@pytest.mark.parametrize(
    "parameters",
    [
        {"candidate_labels": ["red", "blue", "a new thing"]},
        {"candidate_labels": ["red", "blue"], "hypothesis_template": "the {}"},
    ],
)
def test_examples_hold_for_other_labels_and_templates(index, tmp_path, parameters):
    found = {}
    for taught, other in (("red", "blue"), ("blue", "red")):
        (image,) = tiny.write_pictures(tmp_path / taught / taught, 1, start=300, colours=["green"])
        tiny.write_pictures(tmp_path / taught / other, 1, start=301, colours=["red"])
        tiny.write_pictures(tmp_path / taught / "green", 1, start=302, colours=["blue"])
        body = {"inputs": base64.b64encode(image.read_bytes()).decode(), "parameters": parameters}
        with running(Classifier(tiny.descriptions(), index, examples=tmp_path / taught)) as client:
            found[taught] = client.post("/zero-shot-image-classification", json=body).json()[0]["label"]
    assert found == {"red": "red", "blue": "blue"}


def test_the_coverage_leaves_the_notes_alone(siglip, photos):
    with running(Classifier("red,blue", model=siglip, method="zero-shot")) as client:
        before = client.post("/classify", content=photos[0].read_bytes()).json()
        assert client.get("/page/classes").status_code == 200
        assert client.post("/classify", content=photos[0].read_bytes()).json() == before


def test_python_does_not_shut_down_under_a_reload(monkeypatch):
    exits = []
    monkeypatch.setattr(app, "_LAST_RELOAD_SECONDS", 0.01)
    monkeypatch.setattr(app.os, "_exit", exits.append)
    reloaded = threading.Event()
    follower = threading.Thread(target=reloaded.wait)
    follower.start()
    app._finish(follower)
    reloaded.set()
    follower.join()
    app._finish(follower)
    assert exits == [0]
