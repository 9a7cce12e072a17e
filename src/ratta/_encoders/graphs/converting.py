"""Converting a tower once: timing the back ends on its first layers, and checking one against torch."""

import math
import shutil
import sys
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

from ratta._base.errors import first_line
from ratta._base.scratch import scratch_in
from ratta._base.work import log
from ratta._core.arrays import Array, unit
from ratta._encoders.graphs import backends
from ratta._encoders.graphs.backends import Runner, Tower, precision_of, runtime_of
from ratta._encoders.graphs.modules import Moments
from ratta._encoders.graphs.network import Network, exported

LEAST_COSINE = 0.99
"""The least cosine with the fp32 embedding, on every sample, at which a back end keeps the answers."""
# A smaller tower is quick on any back end, and timing it would measure noise.
_FEWEST_WEIGHTS_TIMED = 10**6
_LAYERS_TIMED = 2
_INPUTS_TIMED = 4  # A core takes several at a time, and some back ends gain by that.
_ROUNDS = 5
_ROUNDS_FOR_ALL = 2
# After those, a back end that is this many times as slow as the best is timed no more.
_HOPELESS = 1.5
# A close race goes to the more exact precision, and to the runtime that starts sooner.
_NARROW_HANDICAP = 1.05
_OPENVINO_HANDICAP = 1.03


class Conversion:
    def __init__(self, tower: Tower) -> None:
        self._rows = tower.rows
        self._module = tower.module()
        self._samples = tower.samples()
        self._network = exported(self._module, self._samples.shape[1:])

    def save(self, backend: str, folder: Path) -> None:
        """Write the graph. Its seal comes last, so a half-written one is never taken for sound."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            runtime_of(backend).save(self._network, folder, precision_of(backend), self._calibrate)
            (folder / backends.SEAL_FILE).write_bytes(backends.seal(folder))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def fastest_first(self, candidates: Sequence[str], root: Path) -> list[str]:
        """Rank the back ends that run here. `root` takes scratch files."""
        if sum(array.size for array in self._network.weights.values()) < _FEWEST_WEIGHTS_TIMED:
            return sorted(candidates, key=_handicap)
        with scratch_in(root) as scratch:
            seconds = _race(self._trial_runners(candidates, scratch), self._samples[:_INPUTS_TIMED])
        log.debug("Seconds for %d layers: %s", _LAYERS_TIMED, seconds)
        return sorted(seconds, key=lambda backend: seconds[backend] * _handicap(backend))

    def agrees_with(self, runner: Runner) -> bool:
        """Check a back end on the samples that did not calibrate it."""
        found = runner.run(self._samples[1::2])[0]
        return bool((unit(found) * self._expected).sum(-1).min() >= LEAST_COSINE)

    @cached_property
    def _expected(self) -> Array:
        return unit(self._module.on_arrays(self._samples[1::2])[0])

    def _calibrate(self) -> Moments:
        return self._module.input_moments(self._samples[::2])

    def _trial_runners(self, candidates: Sequence[str], scratch: Path) -> list[Runner]:
        beginning = _first_layers(self._network)
        runners = []
        for backend in candidates:
            folder = scratch / backend
            folder.mkdir()
            try:
                runtime_of(backend).save(beginning, folder, precision_of(backend), dict)
                runner = backends.load(folder, backend, self._rows, threads=1)
                runner.run(self._samples[:_INPUTS_TIMED])  # A first run prepares kernels and memory.
            except OSError:
                raise
            except Exception as error:  # Each runtime has errors of its own.
                log.info("Passing over %s, which does not run here: %s", backend, first_line(error))
            else:
                runners.append(runner)
        return runners


def _first_layers(network: Network) -> Network:
    ends = [list(linears)[-1].output for _, linears in groupby(network.linears(), lambda each: each.layer)]
    return network.giving(ends[:_LAYERS_TIMED][-1:] or network.outputs)


def _race(runners: Sequence[Runner], inputs: Array) -> dict[str, float]:
    """Return each back end's best time. They take turns, so that a busy moment favours none."""
    best = dict.fromkeys((runner.backend for runner in runners), math.inf)
    for turn in range(_ROUNDS):
        for runner in runners:
            if turn < _ROUNDS_FOR_ALL or best[runner.backend] < _HOPELESS * min(best.values()):
                best[runner.backend] = min(best[runner.backend], _seconds(runner, inputs))
    return best


def _seconds(runner: Runner, inputs: Array) -> float:
    """Other programs lengthen the clock's time, and other threads the processor's, so the less is nearer."""
    clock, processor = time.perf_counter(), time.process_time()
    runner.run(inputs)
    clock, processor = time.perf_counter() - clock, time.process_time() - processor
    return clock if sys.platform == "win32" else min(clock, processor)  # Windows counts in steps of 16 ms.


def _handicap(backend: str) -> float:
    narrow = 1 if precision_of(backend) == "fp32" else _NARROW_HANDICAP
    return narrow * (_OPENVINO_HANDICAP if backend.startswith("openvino") else 1)
