import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import tiny
from web import jpeg, serving

from ratta import Index
from ratta._cli.options import with_ray_address

COMMAND = [
    sys.executable,
    "-c",
    "import ratta._cli, ratta._index.adding as a; a._COMMIT_SECONDS = 0; ratta._cli.main()",
]
RAY = """
from ratta._index.cluster import without_dashboard
from ray.scripts.scripts import main
with without_dashboard():
    main()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def proxy():
    """Whatever Ray would ask of another host ends here."""
    with serving({}) as server, pytest.MonkeyPatch.context() as patch:
        for spelling in (str.lower, str.upper):
            patch.setenv(spelling("http_proxy"), server.url)
            patch.setenv(spelling("no_proxy"), "127.0.0.1,localhost")
        yield server
    assert server.paths() == []


@pytest.fixture(scope="module")
def cluster(proxy):
    port = free_port()
    command = [sys.executable, "-c", RAY, "start", "--head", "--block", f"--port={port}", "--num-cpus=2"]
    command += ["--disable-usage-stats", "--object-store-memory=200000000"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Loopback alone.
        patch.setenv("RAY_AUTH_MODE", "disabled")
        with psutil.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
        ) as head:
            assert any("block forever" in line for line in head.stdout)
            head.address = f"127.0.0.1:{port}"
            yield head
            children = head.children(recursive=True)
            head.terminate()
            for child in psutil.wait_procs(children, timeout=10)[1]:
                child.kill()


@pytest.mark.slow
def test_a_harvest_on_a_cluster_of_its_own_asks_no_other_host(proxy, siglip, site, tmp_path, stored):
    site.pages |= {f"/{at}": jpeg(seed=at) for at in range(12)}
    (tmp_path / "list.tsv").write_text("".join(f"red {at}\t{site.url}/{at}\n" for at in range(13)))
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    arguments = ["harvest", index.path, tmp_path / "list.tsv", "--classes", "red", "--allow-private"]
    # Ray finds running clusters through this folder, whose path must be short enough for a socket.
    with tempfile.TemporaryDirectory() as folder:
        out = subprocess.check_output(
            [*COMMAND, *arguments, "--ray"], env=os.environ | {"RAY_TMPDIR": folder}, text=True, timeout=300
        )
        logs = {each.name for each in Path(folder).glob("ray/session_*/logs/*")}
    assert ("raylet.out" in logs, "dashboard.log" in logs, proxy.paths()) == (True, False, [])
    assert "HTTP 404" in out
    assert {row["caption"] for row in stored(index.path).values()} == {f"red {at}" for at in range(12)}


@pytest.mark.slow
def test_the_same_rows_as_the_local_path_though_a_worker_is_killed(cluster, siglip, site, tmp_path, stored):
    paths = tiny.write_pictures(tmp_path / "archive", 70)
    (tmp_path / "archive" / "broken.png").write_text("broken")
    killed, late = [], jpeg()

    def kill_the_worker_once(handler):
        while not killed and len(shared) < 70:
            time.sleep(0.05)
        for child in cluster.children(recursive=True) if not killed else ():
            if "MapWorker" in " ".join(child.cmdline()):
                child.kill()
                killed.append(child.pid)
        handler.reply(200, late)

    site.pages["/last.jpg"] = late
    sources = [tmp_path / "archive", f"{site.url}/last.jpg"]
    Index.open(tmp_path / "local", create=True, model=siglip).add(sources)
    shared = Index.open(tmp_path / "shared", create=True, model=siglip)
    shared.add(paths[:10])
    # The last job asks for this file, so the worker dies with that job in its hands.
    site.pages["/last.jpg"], sources = kill_the_worker_once, [tmp_path / "archive", f"{site.url}/last.jpg"]
    (
        tmp_path / "archive" / "z.tar"
    ).touch()  # An archive is a job of its own, which parts the files from the URL.
    run = subprocess.run(
        [*COMMAND, "index", "add", shared.path, *sources, "--ray", cluster.address],
        text=True,
        capture_output=True,
        timeout=300,
    )
    assert "Added 61 images, 10 already there, 2 failed" in run.stdout, run.stderr
    assert killed
    ours, theirs = stored(shared.path), stored(tmp_path / "local")
    assert {key: row["source"] for key, row in ours.items()} == {
        key: row["source"] for key, row in theirs.items()
    }
    np.testing.assert_array_equal(
        [ours[key]["vector"] for key in ours], [theirs[key]["vector"] for key in ours]
    )


def test_the_address_may_be_left_out():
    assert with_ray_address(["--ray", "index", "--ray", "head:6379", "--ray"]) == [
        *("--ray=", "index", "--ray", "head:6379", "--ray=")
    ]


@pytest.mark.slow
def test_a_cluster_that_does_not_answer(ratta, photos, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = ratta(
            "index", "add", tmp_path / "index", photos[0], "--ray", f"127.0.0.1:{closed.getsockname()[1]}"
        )
    assert (result.code, "no Ray cluster answers" in result.err) == (1, True)
