"""Converting a tower for OpenVINO once, and running it on every core."""

import contextlib
import os
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ratta._base.errors import RattaError, first_line
from ratta._base.scratch import scratch_in
from ratta._core.arrays import Array
from ratta._encoders.devices.hardware import model_threads, narrow_arithmetic
from ratta._encoders.graphs.mapped_weights import MappedWeights
from ratta._encoders.identity import sampled_digest

if TYPE_CHECKING:
    from torch import nn

_TELEMETRY = "openvino_telemetry"
# Weights that share a scale, so that an outlier coarsens few others. OpenVINO groups the inputs alike.
_GROUP = 32
# A weight is stored as a byte: so many steps either side of the byte that stands for zero.
_INT8_STEPS = 127
_INT8_ZERO = 128
_SMALLEST_WEIGHT = 1e-12
_REQUESTS_AT_ONCE = 8
_SEAL_FILE = "seal.txt"
# A converted tower's folder is KEY-RELEASE-TOWER-WEIGHTS.
_GRAPH_FOLDER = re.compile(r"[0-9a-f]+-([0-9.]+)-(?:vision|text)-.+")


def is_installed() -> bool:
    """Without importing it, which is slow."""
    return find_spec("openvino") is not None


@cache
def openvino() -> Any:
    if not is_installed():
        raise RattaError("OpenVINO is not installed; pass --backend torch")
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


def release() -> str:
    return openvino().get_version().split("-")[0]


def remove_older_graphs(root: Path) -> None:
    """A graph is read only by the release that converted it. A newer one's may still be in use."""
    for folder in root.glob("*"):
        match = _GRAPH_FOLDER.fullmatch(folder.name)
        if match and _numbers(match[1]) < _numbers(release()):
            shutil.rmtree(folder, ignore_errors=True)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]+", version)]


def best_precision() -> str:
    """Without its own instructions, a narrow type is slower than fp32."""
    found = narrow_arithmetic()
    # OpenVINO also lists bf16 for avx2_vnni_2 processors, which can convert it but not multiply in it.
    multiplies_bf16 = found & {"avx512_bf16", "amx_bf16"}
    if multiplies_bf16 and "BF16" in openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return "bf16"
    return "int8" if found & {"avx512_vnni", "avx_vnni"} else "fp32"


class Graph:
    """A tower with one fixed input shape, so that a result never depends on the rest of its batch."""

    def __init__(
        self,
        folder: Path,
        tower: Callable[[], contextlib.AbstractContextManager["nn.Module"]],
        example: Array,
        precision: str,
    ) -> None:
        """`tower` is opened only if `folder` holds no sound graph for inputs like `example`."""
        ov = openvino()
        core = ov.Core()
        self._rows = len(example)
        # The weights must outlive the compiled model, which reads some of them in place.
        model, self._weights = _read(core, folder, example)
        if model is None:
            with tower() as module:
                model = _convert(folder, module, example, precision)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
            "PERFORMANCE_HINT": "THROUGHPUT",
            "PERFORMANCE_HINT_NUM_REQUESTS": _REQUESTS_AT_ONCE,
            "INFERENCE_NUM_THREADS": model_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        with _explaining(), self._weights.passing_through() if self._weights else contextlib.nullcontext():
            self._queue = ov.AsyncInferQueue(core.compile_model(model, "CPU", settings))
        self._lock = threading.Lock()
        self._queue.set_callback(_keep_outputs)

    def __call__(self, inputs: Array) -> list[Array]:
        """Each of the tower's outputs, for any number of inputs."""
        padded = np.concatenate([inputs, inputs[:1].repeat(-len(inputs) % self._rows, 0)])
        blocks = np.split(padded, len(padded) // self._rows)
        results: list[list[np.ndarray]] = [[] for _ in blocks]
        with self._lock:
            for block, outputs in zip(blocks, results, strict=True):
                self._queue.start_async(block, outputs)
            self._queue.wait_all()
        return [np.concatenate(parts)[: len(inputs)] for parts in zip(*results, strict=True)]


def _keep_outputs(request: Any, outputs: list[np.ndarray]) -> None:
    outputs.extend(tensor.data.copy() for tensor in request.output_tensors)


def _read(core: Any, folder: Path, example: Array) -> tuple[Any, MappedWeights | None]:
    """Nothing if the graph is missing, damaged or made for other inputs."""
    with contextlib.suppress(OSError, RuntimeError, ValueError):
        if (folder / _SEAL_FILE).read_bytes() == _seal(folder, folder.name, example):
            weights = MappedWeights(folder / "model.bin")
            shared = openvino().Tensor(weights.content, shared_memory=True)
            return core.read_model((folder / "model.xml").read_bytes().decode(), shared), weights
    return None, None


def _seal(folder: Path, name: str, example: Array) -> bytes:
    """OpenVINO would run whatever weights it finds. They are sampled, as reading them all is slow."""
    files = sampled_digest([folder / "model.xml", folder / "model.bin"])
    return os.fsencode(f"{name} {example.dtype} {example.shape} {files}")


def _convert(folder: Path, tower: "nn.Module", example: Array, precision: str) -> Any:
    import torch

    ov = openvino()
    with _explaining(), warnings.catch_warnings(action="ignore"):
        model = ov.convert_model(tower.eval(), example_input=torch.tensor(example), input=[example.shape])
    if precision == "int8":
        _narrow_weights(model)
    # A cache that cannot be written costs another conversion, and nothing else.
    with contextlib.suppress(OSError, RuntimeError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(folder.parent) as scratch:
            graph = Path(scratch, "graph")
            ov.save_model(model, graph / "model.xml", compress_to_fp16=False)
            (graph / _SEAL_FILE).write_bytes(_seal(graph, folder.name, example))
            shutil.rmtree(folder, ignore_errors=True)
            os.rename(graph, folder)
    return model


def _narrow_weights(model: Any) -> None:
    """Store linear layers in 8 bits. With VNNI, OpenVINO also quantises their inputs as it runs."""
    ops = openvino().opset13
    for node in filter(_is_linear, model.get_ordered_ops()):
        weights = node.input_value(1).get_node().data
        rows, columns = weights.shape
        groups = weights.reshape(rows, -1, columns if columns % _GROUP else _GROUP)
        scale = np.abs(groups).max(-1, keepdims=True).clip(_SMALLEST_WEIGHT) / _INT8_STEPS
        narrow = ops.constant((groups / scale + _INT8_ZERO).round().astype(np.uint8))
        zero = ops.convert(ops.constant(np.full(scale.shape, _INT8_ZERO, np.uint8)), np.float32)
        steps = ops.subtract(ops.convert(narrow, np.float32), zero)
        restored = ops.multiply(steps, ops.constant(scale))
        node.input(1).replace_source_output(ops.reshape(restored, [rows, columns], False).output(0))


def _is_linear(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or "aten::linear" not in node.get_friendly_name():
        return False
    weights = node.input_value(1).get_node()
    return bool(weights.get_type_name() == "Constant" and weights.data.ndim == 2)


@contextlib.contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RattaError(
            f"OpenVINO cannot run this model ({first_line(error)}); pass --backend torch"
        ) from error
