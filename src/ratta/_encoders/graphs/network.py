"""A tower as `torch.onnx` exports it: the one graph that feeds the CPU runtimes and `ratta export`."""

import io
import re
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ratta._core.arrays import Array

if TYPE_CHECKING:
    from ratta._encoders.graphs.modules import TowerModule

OPSET = 17
"""The first opset with LayerNormalization."""
IR_VERSION = 8
"""The first version with that opset. A runtime refuses a newer one than it knows."""
CONTRIB = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
INPUT = "input"
BATCH = "batch"
_TRANSPOSED = ".transposed"
_IN_A_LAYER = re.compile(rf"((.*encoder\.layers?\.\d+)\..*)\.weight{re.escape(_TRANSPOSED)}")
# Runtimes read shapes and axes before they open the file of weights.
_LARGEST_INLINE_BYTES = 1024
_ALIGNMENT = 64
_EXPORTING = threading.Lock()  # The exporter keeps its state in globals.


class LinearMap(NamedTuple):
    """A linear map in one of the tower's layers. Every field is a name in the graph."""

    layer: str
    module: str
    input: str
    weight: str
    """The weights [inputs, outputs]."""
    bias: str
    output: str

    @property
    def role(self) -> str:
        """The map's name within its layer, such as `fc1`."""
        return self.module.rpartition(".")[2]


@dataclass(frozen=True)
class Network:
    """A graph whose weights are kept apart as arrays, so that rewriting it copies none."""

    nodes: Sequence[NodeProto]
    weights: Mapping[str, Array]
    input_shape: tuple[int, ...]
    """The shape of one input of a batch."""
    outputs: tuple[str, ...]
    heads: int

    def linears(self) -> list[LinearMap]:
        sums = {name: node for node in self.nodes if node.op_type == "Add" for name in node.input}
        found = []
        for node in self.nodes:
            if node.op_type == "MatMul" and (match := _IN_A_LAYER.fullmatch(node.input[1])):
                weight, module, layer = match.group(0, 1, 2)
                if (bias := f"{module}.bias") in sums:
                    found.append(LinearMap(layer, module, node.input[0], weight, bias, sums[bias].output[0]))
        return found

    def giving(self, outputs: Iterable[str]) -> Self:
        """Return the part of the graph that `outputs` need."""
        outputs = tuple(outputs)
        needed = set(outputs)
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        weights = {name: array for name, array in self.weights.items() if name in needed}
        return replace(self, nodes=nodes[::-1], weights=weights, outputs=outputs)

    def rewritten(self, makers: Mapping[str, Sequence[NodeProto]], weights: Mapping[str, Array]) -> Self:
        """Return the graph in which each value named in `makers` is made by those nodes instead."""
        nodes = [new for node in self.nodes for new in makers.get(node.output[0], [node])]
        return replace(self, nodes=nodes, weights={**self.weights, **weights}).giving(self.outputs)

    def save(self, path: Path) -> None:
        """Write the graph, with its weights in a file beside it, which a runtime maps and does not copy."""
        tensors = []
        with path.with_suffix(".weights").open("wb") as file:
            for name, array in self.weights.items():
                if array.nbytes <= _LARGEST_INLINE_BYTES:
                    tensors.append(numpy_helper.from_array(array, name))
                    continue
                file.write(bytes(-file.tell() % _ALIGNMENT))
                tensors.append(_external(name, array, Path(file.name).name, file.tell()))
                file.write(np.ascontiguousarray(array).data)
        inputs = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [BATCH, *self.input_shape])]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "tower", inputs, outputs, tensors)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)


def exported(module: "TowerModule", input_shape: tuple[int, ...]) -> Network:
    import torch

    content = io.BytesIO()
    with _EXPORTING, warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module,
            (torch.zeros(1, *input_shape),),
            content,
            input_names=[INPUT],
            output_names=list(module.outputs),
            dynamic_axes={INPUT: {0: BATCH}},
            opset_version=OPSET,
            # The newer exporter takes 16 times as long, which every new user would wait through.
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
        )
    weights = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    renamed: dict[str, str] = {}
    nodes = []
    for node in onnx.load_from_string(content.getvalue()).graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.op_type == "Constant":
            weights[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type == "Transpose" and node.input[0] in weights:
            renamed[node.output[0]] = node.input[0] + _TRANSPOSED
            weights[node.input[0] + _TRANSPOSED] = weights[node.input[0]].transpose(node.attribute[0].ints)
        elif node.output[0] not in weights:  # The exporter copies a weight from any that equals it.
            nodes.append(node)
    return Network(nodes, weights, input_shape, (), module.heads).giving(module.outputs)


def _external(name: str, array: Array, file: str, offset: int) -> TensorProto:
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": file, "offset": offset, "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor
