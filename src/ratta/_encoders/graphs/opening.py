"""From a tower to something that runs it. The first call converts it, and later ones read the cache."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ratta._base.cache_folder import cache_folder
from ratta._base.errors import RattaError, first_line
from ratta._base.work import log
from ratta._encoders.devices.hardware import model_threads, processor
from ratta._encoders.graphs import backends
from ratta._encoders.graphs.backends import Runner, Tower
from ratta._encoders.identity import digest_of
from ratta._encoders.remembered import recalled, remember
from ratta._encoders.runtime import AUTO, TORCH

# Raise this whenever a tower would be converted to another graph.
_GRAPH_VERSION = 4


def open_tower(tower: Tower, asked: str) -> Runner:
    """Run `tower` on the back end `asked`, or on the fastest sound one of those that it leaves open."""
    if asked == TORCH:
        return _in_torch(tower)
    try:
        return _Graphs(tower, backends.candidates(asked)).open()
    except RattaError:
        raise
    except Exception as error:  # The exporter and the runtimes each have errors of their own.
        trouble = f"{tower.title} cannot be converted ({first_line(error)})"
        if asked != AUTO:
            raise RattaError(f"{trouble}; pass --backend torch") from error
        log.warning("Running in torch, which may be slower, because %s.", trouble)
        return _in_torch(tower)


def _in_torch(tower: Tower) -> Runner:
    return Runner(TORCH, tower.module().on_arrays)


class _Graphs:
    """A tower's graphs in the cache, and the choice among them for this processor."""

    def __init__(self, tower: Tower, candidates: list[str]) -> None:
        self._tower = tower
        self._candidates = candidates
        self._name = f"{tower.key}-{_GRAPH_VERSION}"
        self._root = cache_folder() / "graphs"
        releases = sorted(map(version, {backends.runtime_of(name).PACKAGE for name in candidates}))
        # A cache folder may be shared between machines.
        self._choice = f"backends/{digest_of(self._name, candidates, releases, processor())}"

    def open(self) -> Runner:
        if runner := self._stored():
            return runner
        from filelock import FileLock

        with suppress(OSError):
            self._root.mkdir(parents=True, exist_ok=True)
        if not (self._root.is_dir() and os.access(self._root, os.W_OK)):
            self._root = Path(tempfile.mkdtemp(prefix="ratta-"))
            atexit.register(shutil.rmtree, self._root, ignore_errors=True)
        # Of processes that start at once, one converts and the others wait for its graph.
        with FileLock(self._root / f"{self._name}.lock"):
            return self._stored() or self._converted()

    def _chosen(self) -> str | None:
        return self._candidates[0] if len(self._candidates) == 1 else recalled(self._choice)

    def _stored(self) -> Runner | None:
        backend = self._chosen()
        return self._load(backend) if backend and backends.is_sound(self._folder(backend)) else None

    def _converted(self) -> Runner:
        from ratta._encoders.graphs.converting import Conversion

        log.info("Converting %s for this processor. This happens once.", self._tower.title)
        conversion = Conversion(self._tower)
        if backend := self._chosen():
            conversion.save(backend, self._folder(backend))
            return self._load(backend)
        for backend in conversion.fastest_first(self._candidates, self._root):
            folder = self._folder(backend)
            if not backends.is_sound(folder):
                conversion.save(backend, folder)
            runner = self._load(backend)
            if conversion.agrees_with(runner):
                remember(self._choice, backend)
                return runner
            log.info("Passing over %s, which changes the vectors of this model.", backend)
            del runner
            shutil.rmtree(folder, ignore_errors=True)
        raise ValueError("no back end gives the model's own vectors")

    def _load(self, backend: str) -> Runner:
        return backends.load(self._folder(backend), backend, self._tower.rows, model_threads())

    def _folder(self, backend: str) -> Path:
        return self._root / f"{self._name}-{backend}"
