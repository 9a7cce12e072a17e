"""Stored formats and cached results across releases."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ratta
from ratta import Classifier, Index, RattaError

# A later release, whose format 2 has one more table. It is killed before the Nth file that it syncs.
LATER_RELEASE = """
import os, signal, sys
import pyarrow as pa
from ratta import Index
from ratta._index import manifest
from ratta._index.store import Store

def add_a_table(place, old):
    ids = Store(place, "ids", pa.schema({"id": pa.string()}))
    if not ids.count():
        ids.append(pa.Table.from_batches(Store(place, "images", None).scan(["id"])))
    return old

manifest.UPGRADES.append(add_a_table)
fsync = os.fsync
for fatal in range(1, 100):
    if os.fork() == 0:
        calls = iter(range(1, 1000))
        os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == fatal else fsync(file)
        os._exit(Index.open(sys.argv[1]).format_version)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    input()
"""


def test_a_kill_during_an_upgrade_loses_nothing(index, tmp_path):
    copy = shutil.copytree(index.path, tmp_path / "index")
    command = [sys.executable, "-c", LATER_RELEASE, copy]
    kills = 0
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as later:
        while (code := int(later.stdout.readline())) < 0:
            kills += 1
            survivor = Index.open(copy)
            assert (survivor.format_version, len(survivor), survivor.verify().problems) == (1, len(index), ())
            print(file=later.stdin, flush=True)
        later.kill()
    assert (code, kills > 0) == (2, True)
    assert (copy / "ids.lance").is_dir()
    with pytest.raises(RattaError, match="format version 2"):
        Index.open(copy)


def test_the_version_comes_from_the_file(index, tmp_path, monkeypatch):
    copy = shutil.copytree(index.path, tmp_path / "index")
    opened_before = Index.open(copy)
    monkeypatch.setattr("ratta._index.manifest.UPGRADES", [lambda place, old: old] * 2)
    assert (opened_before.format_version, Index.open(copy).format_version) == (1, 3)
    manifest = json.loads((copy / "ratta-index.json").read_text())
    assert manifest["format_version"] == 3
    for wrong in (0, "1", None):
        (copy / "ratta-index.json").write_text(json.dumps(manifest | {"format_version": wrong}))
        with pytest.raises(RattaError, match="format version is"):
            Index.open(copy)


def test_a_change_to_the_code_changes_its_digest(tmp_path):
    shutil.copytree(Path(ratta.__file__).parent, tmp_path / "ratta", ignore=shutil.ignore_patterns("*.pyc"))
    command = [sys.executable, "-c", "from ratta._base.version import code_digest; print(code_digest())"]
    before = subprocess.check_output(command, cwd=tmp_path)
    assert subprocess.check_output(command, cwd=tmp_path) == before
    recipe = tmp_path / "ratta/_core/recipe.py"
    recipe.write_text(recipe.read_text() + "\nDAMPING = 0.4\n")
    assert subprocess.check_output(command, cwd=tmp_path) != before


def test_a_cached_pool_does_not_outlive_the_code(index, tmp_path, monkeypatch):
    monkeypatch.setenv("RATTA_CACHE_DIR", str(tmp_path))
    counts = []
    for digest in ("old", "old", "new"):
        monkeypatch.setattr("ratta._model.prior.code_digest", lambda digest=digest: digest)
        Classifier("red,blue", index)
        counts.append(len(list(tmp_path.glob("prepared/*"))))
    assert counts == [1, 1, 2]
