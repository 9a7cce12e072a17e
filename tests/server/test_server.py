import base64
import http.client
import os
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
import tiny
from web import jpeg, running

from ratta import Classifier, Index

ZERO_SHOT = "/zero-shot-image-classification"


@pytest.fixture(scope="module")
def classifier(index):
    return Classifier(tiny.descriptions(), index)


@pytest.fixture(scope="module")
def server(classifier):
    with running(classifier) as client:
        yield client


def upload(client, *images, **options):
    return client.post(
        "/classify", files=[("files", (f"{at}.jpg", each)) for at, each in enumerate(images)], **options
    )


def zero_shot(client, inputs=None, **parameters):
    return client.post(
        ZERO_SHOT, json={"inputs": inputs or base64.b64encode(jpeg()).decode(), "parameters": parameters}
    )


def test_classify_gives_the_json_of_the_command_without_paths(server, classifier, pile, siglip):
    response = upload(server, jpeg(), b"broken")
    good, broken = response.json()
    expected = classifier.predict(jpeg()).to_dict() | {"image": "0.jpg"}
    for image in (image for each in expected["evidence"] for image in each["images"]):
        image["source"] = Path(image["source"]).name
    assert (good, set(broken)) == (expected, {"image", "error"})
    assert server.post("/classify", content=jpeg()).json()[0]["score"] == good["score"]
    cited = next(image for each in good["evidence"] for image in each["images"])
    assert server.get(f"/thumbnails/{cited['id']}").content.startswith(b"\xff\xd8")
    assert server.get("/thumbnails/' OR 1=1").status_code == 404
    pages = [server.get(path).text for path in ("/page/state", "/page/classes", "/metrics", "/openapi.json")]
    assert str(pile[0].parents[1]) not in "".join([*pages, response.text])
    assert 'ratta_requests_total{route="/classify",status="200"}' in pages[2]


def test_known_labels_use_the_classifier_and_new_ones_their_names(server, classifier):
    own = {each.label: each.score for each in classifier.predict(jpeg()).top}
    known = {
        each["label"]: each["score"] for each in zero_shot(server, candidate_labels=["RED", "blue"]).json()
    }
    assert known["RED"] == pytest.approx(own["red"] / (own["red"] + own["blue"]))
    cache = Path(os.environ["RATTA_CACHE_DIR"])
    sizes = {path: path.stat().st_mtime_ns for path in cache.glob("*/*.safetensors")}
    for at in range(20):
        mixed = zero_shot(server, candidate_labels=["red", f"new {at}"], hypothesis_template="a {}").json()
        assert mixed[0]["score"] > mixed[1]["score"] == pytest.approx(1 - mixed[0]["score"])
    assert server.service.snapshot.labels._classifier_for.cache_info().currsize == 16
    assert not server.service.snapshot.setup.encoder.cache.get("text", ["a new 0"])
    assert sizes == {path: path.stat().st_mtime_ns for path in cache.glob("*/*.safetensors")}
    assert (
        "RATTA_MAX_NEW_LABELS"
        in zero_shot(server, candidate_labels=list(map(str, range(101)))).json()["error"]
    )


def test_a_compiled_file_serves_its_own_labels_only(classifier, server, tmp_path):
    classifier.save(tmp_path / "compiled")
    with running(Classifier.load(tmp_path / "compiled")) as client:
        assert zero_shot(client).json()[0]["label"] == zero_shot(server).json()[0]["label"]
        assert (
            "cannot encode the new label 'cat'"
            in zero_shot(client, candidate_labels=["red", "cat"]).json()["error"]
        )
        assert client.get("/page/classes").text.count("<article") == 3


def test_no_url_or_path_is_opened(server, site, photos):
    site.pages["/a.jpg"] = jpeg()
    for inputs in (f"{site.url}/a.jpg", str(photos[0]), photos[0].as_uri()):
        assert zero_shot(server, inputs).status_code == 400
        assert server.post("/classify", content=inputs).status_code == 400
    assert site.requests == []


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused_before_its_end(server, monkeypatch, chunked):
    monkeypatch.setenv("RATTA_MAX_BODY_MB", "0.01")
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=20)
    connection.putrequest("POST", "/classify")
    connection.putheader(*(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", "20000")))
    connection.endheaders(b"4000\r\n" + bytes(0x4000) + b"\r\n" if chunked else b"")
    response = connection.getresponse()
    assert (response.status, b"RATTA_MAX_BODY_MB" in response.read()) == (413, True)
    connection.close()


def test_hosts_and_tokens(server, classifier, ratta):
    assert [
        server.get("/", headers={"Host": h}).status_code for h in ("evil.test", "localhost:1", "[::1]")
    ] == [400, 200, 200]
    with running(classifier, token="hush", hosts=None) as client:
        for path in ("/metrics", "/page/state", "/page/classes", "/thumbnails/0"):
            assert client.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert (upload(client, jpeg()).status_code, client.get("/health").status_code) == (401, 200)
        assert (
            upload(client, jpeg(), headers={"Authorization": "Bearer hush", "Host": "a.test"}).status_code
            == 200
        )
    refused = ratta("serve", "--classes", "red", "--host", "0.0.0.0")
    assert (refused.code, "RATTA_TOKEN" in refused.err) == (2, True)
    assert "cannot listen" in ratta("serve", "--classes", "red", "--port", server.url.rpartition(":")[2]).err


def test_overload_gets_503_and_the_rest_are_batched(classifier):
    images, released = [jpeg("blue", seed) for seed in range(12)], threading.Event()
    with running(classifier, capacity=8) as client, ThreadPoolExecutor(12) as pool:
        encode, batches = client.service.snapshot.encode, []
        client.service.snapshot.encode = lambda some: (
            released.wait(60),
            batches.append(len(some)),
            encode(some),
        )[2]
        waiting = [pool.submit(upload, client, image) for image in images]
        deadline = time.monotonic() + 60
        while sum(each.done() for each in waiting) < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        released.set()
        responses = [each.result() for each in waiting]
        assert upload(client, *images).status_code == 413
    assert (
        sorted((r.status_code, "Retry-After" in r.headers) for r in responses)
        == [(200, False)] * 8 + [(503, True)] * 4
    )
    assert max(batches) > 1
    for image, response in zip(images, responses, strict=True):
        assert response.is_error or response.json()[0]["score"] == pytest.approx(
            classifier.predict(image).score
        )


@pytest.mark.slow
def test_the_command_follows_its_index_and_ends_gently(siglip, pile, tmp_path):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    command = [
        sys.executable,
        "-m",
        "ratta",
        "serve",
        "--classes",
        "red,blue",
        "--index",
        index.path,
        "--port",
        "0",
    ]
    with subprocess.Popen(
        [*command, "--reload-seconds", "0.1"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with (
                httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
                ThreadPoolExecutor(1) as pool,
            ):
                adding, deadline = (
                    pool.submit(lambda: [index.add(some) for some in (pile[:5], pile[5:])]),
                    time.monotonic() + 120,
                )
                while "36 unlabelled images" not in client.get("/page/state").text:
                    assert upload(client, jpeg()).status_code == 200
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
                adding.result()
                assert any(each["images"] for each in upload(client, jpeg()).json()[0]["evidence"])
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 60) as connection:
                head = f"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(jpeg())}\r\n"
                connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
                assert b" 100 " in connection.recv(100)
                process.terminate()
                time.sleep(0.5)
                connection.sendall(jpeg())
                assert b'"label"' in connection.makefile("rb").read()
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("flag", ["--host", "--allow-host"])
def test_a_name_that_others_can_reach_needs_a_token(ratta, flag, monkeypatch):
    monkeypatch.delenv("RATTA_TOKEN", raising=False)
    result = ratta("serve", flag, "birds.invalid")
    assert result.code == 2
    assert "set RATTA_TOKEN" in result.err


def test_a_quotation_mark_in_a_name_comes_back(server):
    (found,) = server.post("/classify", files={"files": ('5" nail.jpg', jpeg())}).json()
    assert found["image"] == '5" nail.jpg'


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        "--seed",
        "0",
    ]
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    run = subprocess.run(
        [*command, "--checks", checks, "-n", "50"], cwd=tmp_path, text=True, capture_output=True
    )
    assert run.returncode == 0, run.stdout
    assert 'status="500"' not in server.get("/metrics").text
