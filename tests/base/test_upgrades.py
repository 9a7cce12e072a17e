"""Cached results do not outlive the code that made them."""

import shutil
import subprocess
import sys
from pathlib import Path

import ratta
from ratta import Classifier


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
    assert 0 < counts[0] == counts[1] == counts[2] / 2
