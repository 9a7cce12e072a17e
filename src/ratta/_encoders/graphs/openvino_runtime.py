"""Running a tower's graph in OpenVINO, which is an extra."""

import math
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ratta._base.scratch import scratch_in
from ratta._core.arrays import Array
from ratta._encoders.graphs.mapped_weights import MappedWeights

if TYPE_CHECKING:
    from ratta._encoders.graphs.modules import Moments
    from ratta._encoders.graphs.network import Network

PACKAGE = "openvino"
_TELEMETRY = "openvino_telemetry"
# Weights that share a scale, so that an outlier coarsens few others. OpenVINO groups the inputs alike.
_GROUP = 32
# A weight is stored as a byte: so many steps either side of the byte that stands for zero.
_INT8_STEPS = 127
_INT8_ZERO = 128
_SMALLEST_WEIGHT = 1e-12
_FILE = "graph.xml"
_ANY_NUMBER = -1
# AMX multiplies faster than memory brings it weights, so several inputs share a run.
_MOST_INPUTS_A_RUN = 4


@cache
def openvino() -> Any:
    # Importing OpenVINO sends a usage event. When it cannot import this package, it takes a silent stub.
    before = sys.modules.get(_TELEMETRY)
    sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        del sys.modules[_TELEMETRY]
        if before:
            sys.modules[_TELEMETRY] = before
    return openvino


def save(network: "Network", folder: Path, precision: str, calibrate: Callable[[], "Moments"]) -> None:
    with scratch_in(folder) as scratch:
        network.save(scratch / "graph.onnx")
        model = openvino().Core().read_model(scratch / "graph.onnx")
        model.reshape([_ANY_NUMBER, *network.input_shape])
        _lay_out_weights(model, {linear.weight for linear in network.linears()}, precision)
        openvino().save_model(model, folder / _FILE, compress_to_fp16=False)
        del model  # It maps the file that is about to be deleted.


def load(folder: Path, precision: str, rows: int, threads: int) -> Callable[[Array], list[list[Array]]]:
    """Return a function that splits its inputs into runs, and gives the outputs of each."""
    return _CompiledGraph(folder, precision, threads).run


class _CompiledGraph:
    def __init__(self, folder: Path, precision: str, threads: int) -> None:
        core = openvino().Core()
        # The weights must outlive the compiled model, which reads some of them in place.
        self._weights = MappedWeights((folder / _FILE).with_suffix(".bin"))
        shared = openvino().Tensor(self._weights.content, shared_memory=True)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        with self._weights.passing_through():
            model = core.read_model((folder / _FILE).read_bytes().decode(), shared)
            self._queue = openvino().AsyncInferQueue(core.compile_model(model, "CPU", settings))
        self._queue.set_callback(_keep_outputs)
        self._lock = threading.Lock()
        self._threads = threads
        # OpenVINO packs the weights in the first run, once it knows the shapes.
        self._packing: AbstractContextManager[None] = self._weights.passing_through()

    def run(self, inputs: Array) -> list[list[Array]]:
        runs_a_thread = math.ceil(len(inputs) / (self._threads * _MOST_INPUTS_A_RUN))
        blocks = np.array_split(inputs, min(len(inputs), runs_a_thread * self._threads))
        results: list[list[Array]] = [[] for _ in blocks]
        with self._lock, self._packing:
            self._packing = nullcontext()
            for block, outputs in zip(blocks, results, strict=True):
                self._queue.start_async(block, outputs)
            self._queue.wait_all()
        return results


def _keep_outputs(request: Any, outputs: list[Array]) -> None:
    outputs.extend(tensor.data.copy() for tensor in request.output_tensors)


def _lay_out_weights(model: Any, names: set[str], precision: str) -> None:
    """Store the named weights as OpenVINO multiplies by them, or it would copy them at every start."""
    ops = openvino().opset13
    # Weights in bf16 would be widened before they are packed, which takes more memory than fp32.
    stored = _in_int8 if precision == "int8" else ops.constant
    for node in model.get_ordered_ops():
        if node.get_type_name() == "MatMul" and names & node.input_value(1).get_names():
            weights = stored(np.ascontiguousarray(node.input_value(1).get_node().data.T))
            node.output(0).replace(ops.matmul(node.input_value(0), weights, False, True).output(0))


def _in_int8(weights: Array) -> Any:
    """With VNNI, OpenVINO also quantises the inputs of such weights as it runs."""
    ops = openvino().opset13
    rows, columns = weights.shape
    groups = weights.reshape(rows, -1, columns if columns % _GROUP else _GROUP)
    scale = np.abs(groups).max(-1, keepdims=True).clip(_SMALLEST_WEIGHT) / _INT8_STEPS
    narrow = ops.constant((groups / scale + _INT8_ZERO).round().astype(np.uint8))
    zero = ops.convert(ops.constant(np.full(scale.shape, _INT8_ZERO, np.uint8)), np.float32)
    steps = ops.subtract(ops.convert(narrow, np.float32), zero)
    return ops.reshape(ops.multiply(steps, ops.constant(scale)), [rows, columns], False)
