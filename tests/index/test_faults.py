import os
import random
import signal
import subprocess
import sys
import threading
import time

import lancedb  # noqa: F401  Loaded late, it would let the first writer finish before it is killed.
import pytest
import tiny
from places import SUPPORT

from ratta import Index
from ratta._index.local_place import LocalPlace

UNLIMITED = 2**40


@pytest.fixture
def writer(tmp_path, siglip):
    """Starts `index add` in a process of its own, and gives its id and a way to wait for its exit code."""
    tiny.write_pictures(tmp_path / "archive", 60)
    script = SUPPORT / "slow_writer.py"
    command = [sys.executable, script, tmp_path / "index", tmp_path / "archive", siglip]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as parent:

        def start(largest_file=UNLIMITED):
            print(largest_file, file=parent.stdin, flush=True)
            return int(parent.stdout.readline()), lambda: int(parent.stdout.readline())

        start.messages = lambda: parent.communicate()[1]
        yield start


def assert_resumes(folder):
    index = Index.open(folder / "index", backend="torch")
    assert not index.add(folder / "archive").failed
    result = index.verify()
    assert (result.images, result.problems) == (60, ())


@pytest.mark.slow
def test_kills_at_any_moment(writer, tmp_path, siglip):
    index, moments = Index.open(tmp_path / "index", create=True, model=siglip), random.Random(0)
    held = 0
    for _ in range(6):
        process, wait = writer()
        while len(index) == held:
            time.sleep(0.005)
        time.sleep(moments.uniform(0, 0.04))
        os.kill(process, signal.SIGKILL)
        assert wait() == -signal.SIGKILL
        result = Index.open(index.path).verify()
        assert result.images > held
        assert result.problems == ()
        held = result.images
    assert_resumes(tmp_path)


@pytest.mark.slow
def test_a_full_disk(writer, tmp_path):
    for largest_file in (100, 1000, 10_000):
        assert writer(largest_file)[1]() == 1
    assert 0 < len(Index.open(tmp_path / "index")) < 60
    assert_resumes(tmp_path)
    messages = writer.messages()
    assert messages.count("File too large\n") >= 3
    assert "Traceback" not in messages


@pytest.mark.parametrize("commits", [1, 2])
@pytest.mark.parametrize("kept_bytes", [0, 40])
def test_a_torn_manifest_falls_back_one_version(tmp_path, siglip, photos, commits, kept_bytes):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    for photo in photos[:commits]:
        index.add(photo)
    os.truncate(min(index.path.glob("images.lance/_versions/*.manifest")), kept_bytes)
    assert len(Index.open(index.path)) == commits - 1
    index.add(photos)
    assert (index.verify().images, index.verify().problems) == (5, ())


def test_a_second_writer_waits_and_readers_do_not(tmp_path, siglip, photos, caplog):
    index = Index.open(tmp_path / "index", create=True, model=siglip)
    second = threading.Thread(target=Index.open(index.path).add, args=[photos])
    with LocalPlace(index.path).sole_writer():
        second.start()
        while "waiting for it" not in caplog.text and second.is_alive():
            time.sleep(0.01)
        assert len(Index.open(index.path)) == 0
    second.join()
    assert len(index) == 5
