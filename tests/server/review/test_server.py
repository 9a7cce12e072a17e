"""The command `ratta review`, and what its server refuses."""

import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import pytest
import tiny
from reviewing import NAMES, Server, serving

from ratta import Index, Project
from ratta._index.sources import Sources


def until(get, holds):
    deadline = time.monotonic() + 90
    while not holds(found := get()):
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


def label(client, image_id, class_id=1, key="a key", **options):
    project = client.get("api/state").json()["key"]
    body = {
        "project": project,
        "key": key,
        "action": "label",
        "images": {image_id: None},
        "class_id": class_id,
    }
    return client.post("api/labels", json=body | options.pop("changed", {}), **options)


@pytest.fixture
def server(tmp_path, index):
    with serving(tmp_path, index) as running:
        running.image_id = next(running.project.answers()).id
        yield running


def test_other_origins_and_hosts_are_refused(server):
    for headers, status in (
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 400),
    ):
        assert label(server.client, server.image_id, headers=headers).status_code == status
        assert server.client.get(f"images/{server.image_id}", headers=headers).status_code == status
    assert label(server.client, server.image_id, changed={"project": "another"}).status_code == 503
    assert server.labels() == {}
    assert label(server.client, server.image_id, headers={"Origin": server.url[:-1]}).status_code == 200


def test_a_request_sent_twice_is_stored_once(server):
    first = label(server.client, server.image_id).json()
    server.project.undo()
    assert label(server.client, server.image_id).json() == first
    assert server.labels() == {}


def test_bad_labels_are_named(server):
    assert "does not hold" in label(server.client, "0" * 64).json()["error"]
    assert "no longer has" in label(server.client, server.image_id, class_id=99).json()["error"]


def test_all_but_the_empty_page_needs_the_token(tmp_path, index):
    with serving(tmp_path, index, token="secret") as server:
        image = f"images/{next(server.project.answers()).id}"
        paths = ("api/state", "api/status", "api/questions", image, f"{image}/thumbnail")
        assert {server.client.get(path).status_code for path in paths} == {401}
        assert "colours" not in server.client.get("").text
        assert server.client.post("token", json={"token": "secret"}).status_code == 200
        assert {server.client.get(path).status_code for path in paths} == {200}


def test_no_file_outside_the_archive_is_served(tmp_path, siglip):
    (inside,) = tiny.write_pictures(tmp_path / "archive", 1)
    (outside,) = tiny.write_pictures(tmp_path / "private", 1, start=7)
    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    index.add(inside)
    with serving(tmp_path, index) as server:
        image = f"images/{next(server.project.answers()).id}"
        assert server.client.get(image).content.startswith(b"\xff\xd8")
        inside.unlink()
        inside.symlink_to(outside)
        for path in (image, f"images/{outside}", "images/..%2Fprivate%2F007.png", "static/..%2Fassets.py"):
            assert server.client.get(path).status_code == 404
        assert server.client.get(f"{image}/thumbnail").status_code == 200


def test_it_can_be_taught_while_indexing_runs(tmp_path, siglip, pile, monkeypatch):
    monkeypatch.setattr("ratta._workflows.review.session._REST_PER_SURVEY", 0)
    go_on = threading.Event()
    tiny.write_pictures(tmp_path / "photos", 150)

    class Slow(Sources):
        def __iter__(self):
            for number, name in enumerate(super().__iter__()):
                if number == 140:
                    go_on.wait()
                yield name

    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    Project.create(tmp_path / "p.ratta", NAMES, index)
    monkeypatch.setattr("ratta._index.adding._COMMIT_SECONDS", 0.05)
    with Server(tmp_path / "p.ratta", Slow([tmp_path / "photos"])) as server:
        try:
            early = until(lambda: server.client.get("api/state").json(), lambda state: state["images"])
            card = server.client.get("api/questions").json()[0]
            assert (early["indexing"]["running"], early["images"] < 150) == (True, True)
            assert label(server.client, card["id"]).status_code == 200
            assert "must wait" in server.client.post("api/audit", json={"count": 3}).json()["error"]
        finally:
            go_on.set()
        whole = until(lambda: server.client.get("api/state").json(), lambda s: not s["indexing"]["running"])
        assert (whole["images"], whole["taught"]) == (150, 1)


@contextmanager
def command(*arguments):
    """As on a plain install: what only the extras bring cannot be imported."""
    absent = ["fastapi_offline", "prometheus_client", "python_multipart"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import ratta._cli; ratta._cli.main()"
    call = [sys.executable, "-c", script, "review", *map(str, arguments), "--port", "0", "--no-browser"]
    with subprocess.Popen([*call, "--backend", "torch"], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0


def test_a_folder_is_reviewed_moved_and_reopened(tmp_path, siglip):
    tiny.write_pictures(tmp_path / "photos", 12)
    with command(tmp_path / "photos", "--classes", "red,green,blue", "--model", siglip) as client:
        until(lambda: client.get("api/state").json(), lambda state: state["images"] == 12)
        image_id = client.get("api/questions").json()[0]["id"]
        assert label(client, image_id).status_code == 200
    moved = shutil.move(tmp_path / "photos", tmp_path / "moved")
    tiny.write_pictures(moved, 2, start=50)
    with command(moved) as client:
        state = until(lambda: client.get("api/state").json(), lambda state: not state["indexing"]["running"])
        assert (state["images"], state["taught"]) == (14, 1)
        assert client.get(f"images/{image_id}").status_code == 200
    assert Project.open(moved / "labels.ratta").status().taught == 1


def test_wrong_calls_leave_nothing_behind(ratta, tmp_path, photos):
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    for arguments, cause in (
        ([photos[0].parent], "name its classes"),
        ([tmp_path / "empty", "--classes", "a,b"], "found no images"),
        ([tmp_path / "absent", "--classes", "a,b"], "no such file"),
        ([photos[0]], "not a ratta project"),
        ([photos[0].parent, "--classes", "a,b", "--template", "no place"], "needs {}"),
        ([photos[0].parent, "--classes", "a,A"], "its own name"),
    ):
        result = ratta("review", *arguments, "--port", 0, "--no-browser")
        assert (result.code, cause in result.err) == (2, True), result.err
    assert sorted(tmp_path.rglob("*")) == before
