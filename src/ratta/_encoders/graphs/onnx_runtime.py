"""Running a tower's graph in ONNX Runtime, with one single-threaded run on each core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ratta._core.arrays import Array

if TYPE_CHECKING:
    from ratta._encoders.graphs.modules import Moments
    from ratta._encoders.graphs.network import Network

PACKAGE = "onnxruntime"
_FILE = "graph.onnx"
_FATAL_ONLY = 4  # An error is raised too, and no user can act on a warning.


@cache
def onnxruntime() -> Any:
    # It reports its use to Microsoft unless this is set before it starts, and it has no other early switch.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def save(network: "Network", folder: Path, precision: str, calibrate: Callable[[], "Moments"]) -> None:
    from ratta._encoders.graphs.rewriting import fused, quantised

    network = fused(network)
    (quantised(network, calibrate()) if precision == "int8" else network).save(folder / _FILE)


def load(folder: Path, precision: str, rows: int, threads: int) -> Callable[[Array], list[list[Array]]]:
    """Return a function that splits its inputs into runs, and gives the outputs of each."""
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.add_free_dimension_override_by_name("batch", rows)
    session = onnxruntime().InferenceSession(folder / _FILE, options, ["CPUExecutionProvider"])

    def run(inputs: Array) -> list[list[Array]]:
        padded = np.concatenate([inputs, inputs[:1].repeat(-len(inputs) % rows, 0)])
        blocks = np.split(padded, len(padded) // rows)
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda block: session.run(None, {"input": block}), blocks))

    return run
