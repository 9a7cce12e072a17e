"""Unfamiliar images, `ratta check` and the server's metric."""

import json

import numpy as np
import pytest
import tiny
from PIL import Image
from web import running

from ratta import Classifier


@pytest.fixture(scope="module")
def classifier(index):
    return Classifier(tiny.descriptions(), index)


@pytest.fixture(scope="module")
def compiled(classifier, tmp_path_factory):
    classifier.save(path := tmp_path_factory.mktemp("compiled") / "c")
    return path


@pytest.fixture
def strange(tmp_path):
    (tmp_path / "strange").mkdir()
    for at in range(4):
        stripes = np.indices((64, 64))[0] // (4 + at) % 2
        Image.fromarray(np.uint8(255 * stripes)).save(tmp_path / f"strange/{at}.png")
    return sorted((tmp_path / "strange").iterdir())


def test_every_prediction_says_whether_it_is_unfamiliar(classifier, compiled, index, pile, photos, strange):
    for each in (
        classifier,
        Classifier.load(compiled),
        Classifier(tiny.descriptions(), index, method="cupl"),
    ):
        found = each.predict_many([pile[0], *photos, *strange])
        assert [one.to_dict()["unfamiliar"] for one in found] == [False] * 6 + [True] * 4


def test_with_no_archive_it_cannot_be_told(ratta, siglip, photos):
    assert "unfamiliar" not in Classifier("red,blue", model=siglip).predict(photos[0]).to_dict()
    result = ratta("check", photos[0], "--classes", "red,blue", "--model", siglip)
    assert (result.code, "nothing to compare with" in result.err) == (2, True)


def test_check_exits_with_1_on_drift_and_names_the_images(ratta, compiled, photos, strange, tmp_path):
    usual = ratta("check", photos[0].parent, "--classifier", compiled)
    assert (usual.code, usual.out.splitlines()[0]) == (
        0,
        "No drift was found: 0 of 5 new images are unfamiliar.",
    )
    result = ratta("check", tmp_path, "--classifier", compiled, "--json", "--report", tmp_path / "r.html")
    found = json.loads(result.out)
    assert (result.code, found["images"], found["unfamiliar"], found["drifted"]) == (1, 9, 4, True)
    assert {each["image"] for each in found["least_familiar"][:4]} == set(map(str, strange))
    assert (tmp_path / "r.html").read_text().count('"tag">unfamiliar') == 4


def test_the_servers_metric(classifier, photos, strange):
    with running(classifier) as server:
        for images, unfamiliar, drifted in ((photos, 0, 0), (strange, 4, 1)):
            server.post("/classify", files=[("files", each.read_bytes()) for each in images])
            text = server.get("/metrics").text
            assert f"ratta_unfamiliar_images {unfamiliar}.0" in text
            assert f"ratta_drifted {drifted}.0" in text
