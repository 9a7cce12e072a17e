"""The back ends of a CPU, and a tower that runs on one of them. Running one needs neither torch nor onnx."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ratta._core.arrays import Array
from ratta._encoders.graphs import onnx_runtime, openvino_runtime
from ratta._encoders.runtime import AUTO, BACKENDS

if TYPE_CHECKING:
    from ratta._encoders.graphs.modules import TowerModule

RUNTIMES = {"onnx": onnx_runtime, "openvino": openvino_runtime}
SEAL_FILE = "seal.txt"
_BYTES_A_READ = 2**20


class Tower(NamedTuple):
    """What it takes to convert a tower, and to find it again."""

    title: str
    key: str
    """A name that changes whenever the tower's results would."""
    module: Callable[[], "TowerModule"]
    samples: Callable[[], Array]
    """Gives a few typical inputs, on which int8 is calibrated and every back end is checked."""
    rows: int = 1
    """The inputs in one run of ONNX Runtime, whose results would change a little with their number."""


class Runner(NamedTuple):
    backend: str
    run: Callable[[Array], list[Array]]
    """Gives each of the tower's outputs, for any number of inputs."""

    @property
    def precision(self) -> str:
        return precision_of(self.backend) or "fp32"


def precision_of(backend: str) -> str:
    """Return the precision that the name of a back end fixes, or an empty string."""
    return backend.partition("-")[2]


def runtime_of(backend: str) -> Any:
    return RUNTIMES[backend.partition("-")[0]]


def candidates(asked: str) -> list[str]:
    """Return the installed back ends that `asked` leaves open."""
    named = [name for name in BACKENDS if precision_of(name) and (asked == AUTO or name.startswith(asked))]
    return [name for name in named if find_spec(runtime_of(name).PACKAGE)]


def load(folder: Path, backend: str, rows: int, threads: int) -> Runner:
    in_runs = runtime_of(backend).load(folder, precision_of(backend), rows, threads)

    def run(inputs: Array) -> list[Array]:
        return [np.concatenate(parts)[: len(inputs)] for parts in zip(*in_runs(inputs), strict=True)]

    return Runner(backend, run)


def is_sound(folder: Path) -> bool:
    """Say whether a graph is whole. A runtime would run whatever weights it finds."""
    with suppress(OSError):
        return (folder / SEAL_FILE).read_bytes() == seal(folder)
    return False


def seal(folder: Path) -> bytes:
    checksum = zlib.crc32(folder.name.encode())
    for path in sorted(folder.glob("graph.*")):
        with path.open("rb") as file:
            while content := file.read(_BYTES_A_READ):
                checksum = zlib.crc32(content, checksum)
    return str(checksum).encode()
