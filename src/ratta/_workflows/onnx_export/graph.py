"""Writing an ONNX graph in NumPy's notation."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from ratta._base.errors import UsageError
from ratta._encoders.graphs.network import INPUT, IR_VERSION, OPSET, Network

MOST_BYTES = 2 * 10**9
"""The most bytes of weights. Protocol buffers end at 2 GiB, and the nodes and the metadata need room."""

Traced: TypeAlias = Any
"""A `Value`. It can stand in for an array in any function that does only arithmetic."""
Shape = Sequence[int | str]


def _operator(kind: str, is_reflected: bool = False, dtype: DTypeLike | None = None) -> Callable[..., Traced]:
    def apply(value: "Value", other: Any) -> "Value":
        operands = [value, value.alike(other)]
        return value.graph.node(kind, operands[::-1] if is_reflected else operands, dtype or value.dtype)

    return apply


class Value:
    """A tensor that will exist when the graph runs."""

    __array_ufunc__ = None  # So that NumPy leaves `array * value` to this class.

    def __init__(self, graph: "Graph", name: str, dtype: DTypeLike) -> None:
        self.graph = graph
        self.name = name
        self.dtype = np.dtype(dtype)

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__ = _operator("Sub")
    __rsub__ = _operator("Sub", is_reflected=True)
    __truediv__ = _operator("Div")
    __rtruediv__ = _operator("Div", is_reflected=True)
    __pow__ = _operator("Pow")
    __matmul__ = _operator("MatMul")
    __and__ = _operator("And")
    __or__ = _operator("Or")
    __lt__ = _operator("Less", dtype=bool)
    __gt__ = _operator("Greater", dtype=bool)
    maximum = _operator("Max")
    minimum = _operator("Min")

    def __neg__(self) -> Traced:
        return self.op("Neg")

    def alike(self, other: Any) -> "Value":
        """A number or an array as a constant of this value's type."""
        return other if isinstance(other, Value) else self.graph.constant(other, self.dtype)

    def op(self, kind: str, *others: Any, **attributes: Any) -> Traced:
        """Any operator whose result has this value's type."""
        return self.graph.node(kind, [self, *map(self.alike, others)], self.dtype, **attributes)

    def astype(self, dtype: DTypeLike) -> Traced:
        return self.graph.node("Cast", [self], dtype, to=_element_type(dtype))

    def clip(self, min: Any, max: Any = None) -> Traced:
        return self.maximum(min) if max is None else self.maximum(min).minimum(max)

    def max(self, axis: int, keepdims: bool = False) -> Traced:
        return self.op("ReduceMax", axes=[axis], keepdims=keepdims)

    def sum(self, axis: int, keepdims: bool = False) -> Traced:
        return self.op("ReduceSum", self.graph.integers([axis]), keepdims=keepdims)

    def argmax(self, axis: int) -> Traced:
        return self.graph.node("ArgMax", [self], np.int64, axis=axis, keepdims=False)

    def reshape(self, *shape: int) -> Traced:
        """0 keeps the length that an axis has."""
        return self.op("Reshape", self.graph.integers(shape))

    def transpose(self, *axes: int) -> Traced:
        return self.op("Transpose", perm=axes)

    def take(self, places: Any, axis: int) -> Traced:
        places = places if isinstance(places, Value) else self.graph.integers(places)
        return self.op("Gather", places, axis=axis)

    def shape(self) -> Traced:
        return self.graph.node("Shape", [self], np.int64)

    def highest(self, count: int) -> tuple[Traced, Traced]:
        """Values and their places on the last axis, the highest first. Ties go to the earlier one."""
        values, places = self.graph.nodes(
            "TopK", [self, self.graph.integers([count])], [self.dtype, np.int64]
        )
        return values, places

    def where(self, condition: "Value", otherwise: Any) -> Traced:
        return self.graph.node("Where", [condition, self, self.alike(otherwise)], self.dtype)


class Graph:
    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "classifier", [], []),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
        )
        self._scopes = [self._model.graph]
        self._numbers = count()
        self._bytes = 0

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Traced:
        value = Value(self, name, dtype)
        self._model.graph.input.append(_described(value, shape))
        return value

    def named(self, name: str, value: Value, shape: Shape) -> Traced:
        """The same value as a place at which the graph can be cut."""
        self._scopes[-1].node.append(helper.make_node("Identity", [value.name], [name]))
        named = Value(self, name, value.dtype)
        self._model.graph.value_info.append(_described(named, shape))
        return named

    def output(self, name: str, value: Value, shape: Shape) -> None:
        self.named(name, value, shape)
        self._model.graph.output.append(self._model.graph.value_info.pop())

    def constant(self, content: Any, dtype: DTypeLike) -> Traced:
        array = np.asarray(content, dtype)
        self._bytes += array.nbytes
        if self._bytes > MOST_BYTES:
            raise UsageError(
                f"this classifier's weights pass {MOST_BYTES / 1e9:g} GB, which is all that one ONNX file "
                "holds; build it with a smaller model"
            )
        value = self._fresh(dtype)
        self._model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        return value

    def integers(self, content: Any) -> Traced:
        return self.constant(content, np.int64)

    def node(self, kind: str, inputs: Sequence[Value], dtype: DTypeLike, **attributes: Any) -> Traced:
        return self.nodes(kind, inputs, [dtype], **attributes)[0]

    def nodes(
        self, kind: str, inputs: Sequence[Value], dtypes: Sequence[DTypeLike], **attributes: Any
    ) -> list[Value]:
        """One operator, with a result for each of `dtypes`."""
        results = [self._fresh(dtype) for dtype in dtypes]
        names = [[value.name for value in values] for values in (inputs, results)]
        self._scopes[-1].node.append(helper.make_node(kind, names[0], names[1], **attributes))
        return results

    def include(self, network: Network, source: Value) -> list[Traced]:
        """Add an exported tower that takes `source`, and return its outputs. None of its names is kept."""
        names = {name: self.constant(array, array.dtype).name for name, array in network.weights.items()}
        names |= {INPUT: source.name, "": ""}
        for node in network.nodes:
            names |= {name: self._fresh(source.dtype).name for name in node.output}
            inputs, outputs = ([names[name] for name in some] for some in (node.input, node.output))
            self._scopes[-1].node.add(
                op_type=node.op_type, input=inputs, output=outputs, attribute=node.attribute
            )
        return [Value(self, names[name], source.dtype) for name in network.outputs]

    def either(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Traced:
        """Only the branch that is chosen runs."""
        first = self._nested(lambda: [then()])
        second = self._nested(lambda: [otherwise()])
        dtype = helper.tensor_dtype_to_np_dtype(first.output[0].type.tensor_type.elem_type)
        return self.node("If", [condition], dtype, then_branch=first, else_branch=second)

    def total(self, terms: Value, term: Callable[[Value], Value]) -> Traced:
        """The sum of `term` from 0 up to `terms`, with only one in memory at a time."""
        first = term(self.integers(0))
        done, goes_on, so_far = map(self._fresh, (np.int64, np.bool, first.dtype))
        body = self._nested(lambda: [goes_on.op("Identity"), so_far + term(done + 1)])
        body.input.extend([_described(done, ()), _described(goes_on, ()), _described(so_far)])
        return self.node("Loop", [terms - 1, self.constant(True, bool), first], first.dtype, body=body)

    def model(self) -> onnx.ModelProto:
        return self._model

    def _nested(self, build: Callable[[], list[Value]]) -> onnx.GraphProto:
        scope = helper.make_graph([], f"part{next(self._numbers)}", [], [])
        self._scopes.append(scope)
        scope.output.extend(map(_described, build()))
        return self._scopes.pop()

    def _fresh(self, dtype: DTypeLike) -> Value:
        return Value(self, f"v{next(self._numbers)}", dtype)


def _described(value: Value, shape: Shape | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, _element_type(value.dtype), shape)


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
