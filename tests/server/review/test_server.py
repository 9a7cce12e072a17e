"""The command `ratta review`, and what its server refuses."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import httpx
import pytest
import tiny
from fastapi.testclient import TestClient
from reviewing import NAMES, Server, serving, until

from ratta import Index, Project
from ratta._workflows.review.indexing import Indexing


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


def first_card(client):
    asked = {"project": client.get("api/state").json()["key"]}
    return client.post("api/questions", json=asked).json()["cards"][0]


def test_a_request_sent_twice_is_stored_once(server):
    first = label(server.client, server.image_id).json()
    server.project.undo()
    assert label(server.client, server.image_id).json()["change"] == first["change"]
    assert server.labels() == {}


def test_bad_labels_are_named(server):
    assert "does not hold" in label(server.client, "0" * 64).json()["error"]
    assert "no longer has" in label(server.client, server.image_id, class_id=99).json()["error"]


def test_all_but_the_empty_page_needs_the_token(tmp_path, index):
    with serving(tmp_path, index, token="secret") as server:
        image = f"images/{next(server.project.answers()).id}"
        paths = ("api/state", "api/status", "api/history", image, f"{image}/preview", f"{image}/thumbnail")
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
    tiny.write_pictures(tmp_path / "photos", 24)

    count = Indexing._count

    def pause_early(indexing, row):
        if indexing.progress.done == 4:
            go_on.wait()
        return count(indexing, row)

    monkeypatch.setattr(Indexing, "_count", pause_early)
    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    Project.create(tmp_path / "p.ratta", NAMES, index)
    monkeypatch.setattr("ratta._index.adding._COMMIT_SECONDS", 0)
    with Server(tmp_path / "p.ratta", index.sources([tmp_path / "photos"])) as server:
        try:
            early = until(lambda: server.client.get("api/state").json(), lambda state: state["images"])
            card = first_card(server.client)
            assert (early["indexing"]["running"], early["images"] < 24) == (True, True)
            assert label(server.client, card["id"]).status_code == 200
            assert "must wait" in server.post("audit", count=3).json()["error"]
        finally:
            go_on.set()
        whole = until(lambda: server.client.get("api/state").json(), lambda s: not s["indexing"]["running"])
        assert (whole["images"], whole["taught"]) == (24, 1)


@pytest.fixture
def review(ratta, monkeypatch, tmp_path):
    """Run the command in this process, with `visit` in place of serving. It is given a signed-in client."""
    monkeypatch.setattr("ratta._server.review.tokens.user_state_path", lambda *_, **__: tmp_path / "state")

    def run(*arguments, visit=lambda client: None):
        found = SimpleNamespace()

        def serve(app, listener, host, announce):
            announce("http://127.0.0.1/")
            with TestClient(app, "http://127.0.0.1") as client:
                assert client.get("api/state").status_code == 401
                found.token = re.search(r"\?token=(\w+)", heard[-1])[1]
                assert client.post("token", json={"token": found.token}).is_success
                found.state = until(
                    lambda: client.get("api/state").json(), lambda s: not s["indexing"]["running"]
                )
                visit(client)

        heard = []
        with monkeypatch.context() as patch:
            patch.setattr("ratta._server.listening.run", serve)
            patch.setattr(
                "ratta._cli.review.log",
                SimpleNamespace(info=lambda text, *values: heard.append(text % values)),
            )
            result = ratta("review", *arguments, "--port", 0, "--no-browser", "--backend", "torch")
        assert result.code == 0, result.err
        found.err = result.err
        return found

    return run


def label_one(client):
    image_id = first_card(client)["id"]
    assert label(client, image_id, key=image_id).is_success
    assert client.get(f"images/{image_id}").is_success


def test_a_folder_is_moved_and_loses_its_index_but_no_label(review, tmp_path, siglip):
    tiny.write_pictures(tmp_path / "photos", 6)
    first = review(tmp_path / "photos", "--classes", "red,green,blue", "--model", siglip, visit=label_one)
    moved = shutil.move(tmp_path / "photos", tmp_path / "moved")
    tiny.write_pictures(moved, 2, start=50)
    again = review(moved, visit=label_one)
    assert (again.state["images"], again.state["taught"], again.token) == (8, 1, first.token)
    assert (tmp_path / "state/review-secret").stat().st_mode & 0o077 == 0
    shutil.rmtree(moved / ".labels.index")
    assert "made again" in review(moved).err
    status = Project.open(moved / "labels.ratta").status()
    assert (status.images, status.taught) == (8, 2)


@pytest.mark.parametrize("with_index", [True, False])
def test_a_copied_folder_never_touches_the_original(review, tmp_path, siglip, with_index):
    original, copy = tmp_path / "photos", tmp_path / "copy"
    tiny.write_pictures(original, 3)
    first = review(original, "--classes", "red,green,blue", "--model", siglip, visit=label_one)
    shutil.copytree(original, copy, ignore=None if with_index else shutil.ignore_patterns(".*"))
    tiny.write_pictures(copy, 1, start=50)
    before = {path: path.is_file() and path.read_bytes() for path in original.rglob("*")}

    def write_side_cars(client):
        label_one(client)
        asked = {"project": client.get("api/state").json()["key"], "kind": "xmp", "beside_images": True}
        assert client.post("api/export", json=asked).is_success
        until(lambda: not client.get("api/export").json()["running"])

    copied = review(copy, visit=write_side_cars)
    assert (copied.state["images"], copied.state["taught"], len(list(copy.glob("*.xmp")))) == (4, 1, 4)
    assert copied.state["key"] != first.state["key"]
    assert {path: path.is_file() and path.read_bytes() for path in original.rglob("*")} == before


def test_reopening_says_what_became_of_edited_and_deleted_photos(review, tmp_path, siglip):
    edited, deleted, kept = tiny.write_pictures(tmp_path / "photos", 3)
    review(tmp_path / "photos", "--classes", "red,green,blue", "--model", siglip)
    Project.open(tmp_path / "photos/labels.ratta").label(dict.fromkeys([edited, deleted, kept], "red"))
    tiny.picture("blue", 99).save(edited)
    deleted.unlink()
    again = review(tmp_path / "photos")
    said = " ".join(again.state["indexing"]["notes"])
    for part in ("1 edited image, 1 deleted image", f"was edited, such as {edited.name}", "1 label is kept"):
        assert part in said
        assert part in again.err
    assert again.state["images"] == 2
    assert review(tmp_path / "photos").state["indexing"]["notes"] == []


def test_tiles_are_remembered_even_without_the_index(review, tmp_path, siglip):
    (tmp_path / "scenes").mkdir()
    tiny.picture("red", 0, (64, 64)).save(tmp_path / "scenes/scene.png")
    review(tmp_path / "scenes", "--classes", "a,b", "--model", siglip, "--tiles", 32, visit=label_one)
    assert review(tmp_path / "scenes").state["images"] == 4
    shutil.rmtree(tmp_path / "scenes/.labels.index")
    assert review(tmp_path / "scenes").state["images"] == 4
    assert Project.open(tmp_path / "scenes/labels.ratta").status().taught == 1


def test_the_index_is_followed_at_once_after_indexing(tmp_path, siglip, pile, monkeypatch):
    monkeypatch.setattr("ratta._workflows.review.session._REST_PER_SURVEY", 1e6)
    index = Index.open(tmp_path / "index", create=True, model=siglip, backend="torch")
    Project.create(tmp_path / "p.ratta", NAMES, index)
    with Server(tmp_path / "p.ratta", index.sources(pile[:3])) as server:
        until(lambda: server.review.is_whole)
        index.add(pile[3])
        assert len(server.review.settled(afresh=True).images) == 4


@pytest.mark.slow
def test_the_command_runs_on_a_plain_install_and_stops_cleanly(tmp_path, siglip, photos):
    absent = ["fastapi_offline", "prometheus_client", "python_multipart"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import ratta._cli; ratta._cli.main()"
    flags = ["--classes", "a,b", "--model", siglip, "--backend", "torch", "--port", "0", "--no-browser"]
    call = [sys.executable, "-c", script, "review", photos[0].parent, *flags]
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url, token = next(
                filter(None, map(re.compile(r"(http://\S+)\?token=(\w+)").search, process.stderr))
            ).groups()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                until(lambda: client.get("api/state").json()["images"])
                label_one(client)
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0


def test_wrong_calls_leave_nothing_behind(ratta, tmp_path, photos):
    (tmp_path / "empty").mkdir()
    before = sorted(tmp_path.rglob("*"))
    for arguments, cause in (
        ([photos[0].parent], "name its classes"),
        ([tmp_path / "empty", "--classes", "a,b"], "found no images"),
        ([tmp_path / "absent", "--classes", "a,b"], "no such file"),
        ([photos[0]], "not a ratta project"),
        ([photos[0].parent, "--classes", "a,b", "--template", "no place"], "needs {}"),
        ([photos[0].parent, "--classes", "a,none of these"], "every project has"),
    ):
        result = ratta("review", *arguments, "--port", 0, "--no-browser")
        assert (result.code, cause in result.err) == (2, True), result.err
    assert sorted(tmp_path.rglob("*")) == before
