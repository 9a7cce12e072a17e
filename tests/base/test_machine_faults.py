"""Kills, full disks, damaged caches and slow servers."""

import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import fsspec
import numpy as np
import pytest

from ratta import RattaError
from ratta._base import array_files
from ratta._base.files import replace_on_success, replacement, write_bytes
from ratta._encoders.cache import EmbeddingCache, Entry
from ratta._inputs.files import urls
from ratta._server import listening

STALLED_WRITER = """
import sys, pathlib
from ratta._base.files import replacement
with replacement(pathlib.Path(sys.argv[1])) as partial:
    partial.write_bytes(b"half")
    partial.with_name(".tmpOfALibrary").write_bytes(b"half")
    print(flush=True)
    sys.stdin.read()
"""
DIMENSION = 1200  # Longer than a page, as the views of an image are.
ENTRIES = {str(at): Entry(np.full((1, DIMENSION), at + 1, np.float32), at % 2 == 0) for at in range(6)}
needs_a_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has /dev/full")


def test_the_next_write_clears_a_killed_writers_files_and_not_a_live_ones(tmp_path):
    command = [sys.executable, "-c", STALLED_WRITER, tmp_path / "first"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_bytes(tmp_path / "second", b"")
        assert len(list(tmp_path.glob(".ratta-*/*"))) == 3
        writer.send_signal(signal.SIGKILL)
    with replacement(tmp_path / "third") as partial:
        partial.write_bytes(b"whole")
        write_bytes(tmp_path / "second", b"")
    assert sorted(os.listdir(tmp_path)) == ["second", "third"]
    assert (tmp_path / "third").read_bytes() == b"whole"


@needs_a_full_device
def test_a_full_disk_names_the_output(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(OSError, match="No space") as raised, replacement(tmp_path / "out.csv"):
        Path("/dev/full").write_text("text")
    assert raised.value.filename == str(tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(OSError, match="/dev/full"), replace_on_success(Path("/dev/full")) as file:
        file.write("text")


@needs_a_full_device
def test_a_full_standard_output_is_named(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [sys.executable, "-c", "from ratta._cli import main; main(['--version'])"]
    with Path("/dev/full").open("w") as full:
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (run.returncode, run.stderr) == (1, "ratta: error: standard output: No space left on device\n")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path))
    cache = EmbeddingCache(SimpleNamespace(fingerprint="", preprocessing="", dimension=DIMENSION), "fp32")
    cache.put("text", ENTRIES)
    return cache


def assert_it_mends(cache, caplog):
    for _ in range(2):
        found = cache.get("text", list(ENTRIES))
        for key, entry in found.items():
            assert (entry.vectors.tolist(), entry.cut) == (ENTRIES[key].vectors.tolist(), ENTRIES[key].cut)
        cache.put("text", {key: ENTRIES[key] for key in ENTRIES.keys() - found})
    cache.put("text", ENTRIES)
    assert "Going on without" not in caplog.text
    caplog.clear()
    assert (cache.get("text", list(ENTRIES)).keys(), caplog.text) == (ENTRIES.keys(), "")


def test_a_cache_with_damaged_bytes_is_rebuilt(cache, tmp_path, caplog):
    (file,) = tmp_path.glob("*.sqlite")
    sound = file.read_bytes()
    chance = random.Random(0)
    in_the_header = [(at, b"\xff") for at in (0, 16, 18, 19, 20, 21, 28, 47, 59, 63, 100)]
    in_the_schema = [(sound.index(word), b"\xff") for word in (b"CREATE TABLE", b"vectors", b"by_use")]
    pages = [(at, bytes(4096)) for at in range(0, len(sound), 3 * 4096)]
    anywhere = [(chance.randrange(len(sound)), chance.randbytes(200)) for _ in range(10)]
    for at, noise in (*in_the_header, *in_the_schema, *pages, *anywhere):
        file.write_bytes(sound[:at] + noise + sound[at + len(noise) :])
        assert_it_mends(cache, caplog)
    file.write_bytes(sound[: len(sound) // 2])
    assert_it_mends(cache, caplog)


@pytest.mark.parametrize(
    "change",
    [
        "DROP TABLE embeddings",
        "UPDATE embeddings SET vectors = substr(vectors, 5)",
        f"UPDATE embeddings SET vectors = zeroblob({8 * DIMENSION})",
        "UPDATE embeddings SET vectors = NULL",
        "UPDATE embeddings SET vectors = CAST(x'ff' AS TEXT)",
    ],
)
def test_a_cache_with_damaged_rows_is_rebuilt(cache, tmp_path, caplog, change):
    with closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")))) as connection, connection:
        connection.execute(change)
    assert_it_mends(cache, caplog)


def test_a_busy_cache_is_not_taken_for_a_damaged_one(cache, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("ratta._encoders.cache._LOCK_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")))) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert cache.get("text", ["0"]) == {}
    assert "Going on without" in caplog.text
    assert list(cache.get("text", ["0"])) == ["0"]


@pytest.mark.parametrize(
    ("old", "new"), [(b'"F16"', b""), (b'"F16","shape":[4]', b'"BF16","shape":[4]'), (b"\x00<", b"\x01<")]
)
def test_damaged_prepared_arrays_are_built_again(tmp_path, monkeypatch, old, new):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path))
    arrays = {"ones": np.ones(4, np.float16)}
    array_files.cached("key", lambda: arrays)
    (file,) = tmp_path.glob("prepared/*")
    sound = file.read_bytes()
    damaged = sound.replace(old, new)
    assert damaged != sound
    header_bytes = int.from_bytes(sound[:8], "little") + len(damaged) - len(sound)
    file.write_bytes(header_bytes.to_bytes(8, "little") + damaged[8:])
    assert array_files.cached("key", lambda: arrays)["ones"].tolist() == [1] * 4
    assert array_files.cached("key", pytest.fail)["ones"].tolist() == [1] * 4


def trickle(pieces, pause):
    def page(handler):
        handler.reply(200, Content_Length=pieces)
        for _ in range(pieces if handler.command == "GET" else 0):
            handler.server.closing.wait(pause)
            handler.wfile.write(b"x")

    return page


def test_a_slow_download_has_no_deadline(site, monkeypatch):
    import aiohttp

    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.2))
    fsspec.get_filesystem_class("http").clear_instance_cache()
    site.pages["/shard.tar"] = trickle(5, 0.1)
    with urls.opened(f"{site.url}/shard.tar") as file:
        assert file.read(1) == b"x"
        time.sleep(0.1)
        assert file.read() == b"xxxx"


def test_a_stalled_download_ends(site, monkeypatch):
    monkeypatch.setattr(urls, "_STALL_SECONDS", 0.3)
    site.pages["/shard.tar"] = trickle(1, 20)
    url = f"{site.url}/shard.tar"
    with pytest.raises(TimeoutError) as raised, urls.opened(url) as file:
        file.read()
    assert urls.cause(raised.value, url) == "the server did not answer in time"


def test_a_port_is_not_shared():
    with listening.bound("127.0.0.1", 0) as first:
        first.listen()
        with pytest.raises(RattaError, match="cannot listen"):
            listening.bound("127.0.0.1", first.getsockname()[1])


def test_windows_is_asked_for_sole_use_of_the_port(monkeypatch):
    monkeypatch.setattr(listening, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_KEEPALIVE, raising=False)  # A stand-in.
    with listening.bound("127.0.0.1", 0) as listener:
        assert listener.getsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE)
        assert not listener.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)
