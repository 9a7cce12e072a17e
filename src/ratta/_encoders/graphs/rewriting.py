"""Rewriting a tower's graph for ONNX Runtime: fused operators, and products in int8."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
from onnx import NodeProto
from onnx.helper import make_node

from ratta._core.arrays import Array
from ratta._encoders.graphs.modules import Moments
from ratta._encoders.graphs.network import CONTRIB, LinearMap, Network

_BEFORE_ATTENTION = ("q_proj", "k_proj", "v_proj")
_AFTER_ATTENTION = ("out_proj", "o_proj")  # A model has one of these.
_BEFORE_GELU = "fc1"
_AFTER_GELU = "fc2"
_WEIGHT_STEPS = 127
_BYTE_STEPS = 255
_SMALLEST_RANGE = 1e-12
_MIDDLE_BYTE = 128
# A channel that the samples leave almost still may move on other images, so none counts for less.
_LEAST_SHARE_OF_POWER = 0.01
# GELU never goes below -0.17. So a fifth of the bytes serve for negative values, in a range of 0.68 or more.
_GELU_ZERO_BYTE = 51
_GELU_SMALLEST_RANGE = 0.68


def fused(network: Network) -> Network:
    """Make each attention, and each GELU by tanh, one operator. The runtime finds the other kinds itself."""
    places = {node.output[0]: at for at, node in enumerate(network.nodes)}
    makers = {}
    for _, linears in groupby(network.linears(), lambda linear: linear.layer):
        roles = {linear.role: linear for linear in linears}
        attention = [roles[role] for role in _BEFORE_ATTENTION + _AFTER_ATTENTION if role in roles]
        if len(attention) == len(_BEFORE_ATTENTION) + 1:
            sources = [linear.output for linear in attention[:-1]]
            mixed = attention[-1].input
            makers[mixed] = [
                make_node("MultiHeadAttention", sources, [mixed], domain=CONTRIB, num_heads=network.heads)
            ]
        if _BEFORE_GELU in roles and _AFTER_GELU in roles:
            before, after = roles[_BEFORE_GELU].output, roles[_AFTER_GELU].input
            between = {node.op_type for node in network.nodes[places[before] : places[after]]}
            if "Tanh" in between and "Softplus" not in between:
                makers[after] = [make_node("FastGelu", [before], [after], domain=CONTRIB)]
    return network.rewritten(makers, {})


def quantised(network: Network, moments: Moments) -> Network:
    """Multiply in int8 within the layers. The embedding of patches and the head stay in fp32.

    Each token has its own scale, since a few tokens are far larger than the rest. Where a map's mean input
    is known, its bias makes up for what the rounding of its weights does to that input.
    """
    network, means = balanced(network, moments)
    makers = {}
    weights: dict[str, Array] = {"one": np.ones((), np.float32), "flat": np.array([-1])}
    narrowed = set()
    for linear in network.linears():
        wide = network.weights[linear.weight]
        steps, scales = int8_weights(wide)
        bias = network.weights[linear.bias]
        if (mean := means.get(linear.module)) is not None:
            bias = bias + mean @ wide - mean @ steps * scales
        weights |= {linear.weight: steps, f"{linear.weight}/scales": scales, linear.bias: bias}
        makers[linear.output] = _product(linear)
        if linear.input not in narrowed:  # Queries, keys and values share theirs.
            narrowed.add(linear.input)
            nodes, constants = _narrowing(linear.input, len(wide), linear.role == _AFTER_GELU)
            makers[linear.output][:0] = nodes
            weights |= constants
    return network.rewritten(makers, weights)


def balanced(network: Network, moments: Moments) -> tuple[Network, dict[str, Array]]:
    """Return the same function with inputs that round better, and the means that it could not take out.

    Each channel is centred, and then scaled so that its spread matches that of the weights that read it, as
    in SmoothQuant (Xiao et al., 2023). The step before takes both into its own weights, so they cost no time.
    """
    weights = dict(network.weights)
    means = {module: mean for module, (mean, _) in moments.items()}
    for readers, gain, shift in _foldable_inputs(network):
        if readers[0].module not in moments:
            continue
        mean, variance = moments[readers[0].module]
        power = np.sum([np.square(weights[reader.weight]).sum(1) for reader in readers], 0)
        spread = (_floored(variance) / _floored(power)) ** 0.25
        weights[gain] = weights[gain] / spread
        weights[shift] = (weights[shift] - mean) / spread
        for reader in readers:
            weights[reader.bias] = weights[reader.bias] + mean @ weights[reader.weight]
            weights[reader.weight] = weights[reader.weight] * spread[:, None]
            del means[reader.module]
    return replace(network, weights=weights), means


def _foldable_inputs(network: Network) -> Iterator[tuple[list[LinearMap], str, str]]:
    """Yield the maps that share an input, and the weights and the bias that make that input."""
    linears = network.linears()
    values = {linear.layer: linear for linear in linears if linear.role == "v_proj"}
    norms = {node.output[0]: node for node in network.nodes if node.op_type == "LayerNormalization"}
    for tokens, group in groupby(linears, lambda linear: linear.input):
        readers = list(group)
        first = readers[0]
        if tokens in norms:
            uses = sum(tokens in node.input and node.op_type != "Shape" for node in network.nodes)
            if uses == len(readers):
                yield readers, norms[tokens].input[1], norms[tokens].input[2]
        elif first.role in _AFTER_ATTENTION and first.layer in values:
            # Attention takes means of the values, and so passes on any scale and shift of theirs.
            yield readers, values[first.layer].weight, values[first.layer].bias


def _floored(power: Array) -> Array:
    return power + _LEAST_SHARE_OF_POWER * power.mean() + _SMALLEST_RANGE


def int8_weights(weights: Array) -> tuple[Array, Array]:
    """Round weights [inputs, outputs] to steps of a scale [outputs].

    AVX2 adds the products of two neighbouring inputs in 16 bits, which overflows unless their weights sum
    to 128 or less. Bounding those sums costs far less accuracy than giving up a bit of every weight.
    """
    pairs = weights[:-1:2] + weights[1::2]
    largest = np.maximum(np.abs(weights).max(0), np.abs(pairs).max(0, initial=_SMALLEST_RANGE))
    scales = largest / _WEIGHT_STEPS
    return np.rint(weights / scales).astype(np.int8), scales


def _narrowing(tokens: str, width: int, follows_gelu: bool) -> tuple[list[NodeProto], dict[str, Array]]:
    """Return what turns `tokens` into `tokens/bytes`, with `tokens/scales` and `tokens/zero`."""
    zero = _GELU_ZERO_BYTE if follows_gelu else _MIDDLE_BYTE
    constants: dict[str, Array] = {
        "zero": np.array(zero, np.uint8),
        "least": np.array(_GELU_SMALLEST_RANGE if follows_gelu else _SMALLEST_RANGE, np.float32),
        "steps": np.array(_BYTE_STEPS - zero, np.float32),
        "by_row": np.array([-1, width]),
    }

    def node(kind: str, inputs: list[str], output: str, **attributes: object) -> NodeProto:
        names = [name if name in (tokens, "flat") else f"{tokens}/{name}" for name in inputs]
        return make_node(kind, names, [f"{tokens}/{output}"], **attributes)  # type: ignore[arg-type]

    nodes = [
        node("Identity" if follows_gelu else "Abs", [tokens], "sizes"),
        node("ReduceMax", ["sizes"], "largest", axes=[-1]),
        node("Max", ["largest", "least"], "ranges"),
        node("Div", ["ranges", "steps"], "scales"),
        # QuantizeLinear takes its scales along one axis.
        node("Reshape", [tokens, "by_row"], "rows"),
        node("Reshape", ["scales", "flat"], "row_scales"),
        node("Shape", ["row_scales"], "count"),
        node("Expand", ["zero", "count"], "zeros"),
        node("QuantizeLinear", ["rows", "row_scales", "zeros"], "row_bytes", axis=0),
        node("Shape", [tokens], "shape"),
        node("Reshape", ["row_bytes", "shape"], "bytes"),
    ]
    return nodes, {f"{tokens}/{name}": array for name, array in constants.items()}


def _product(linear: LinearMap) -> list[NodeProto]:
    tokens, result = linear.input, linear.output
    operands = [f"{tokens}/bytes", linear.weight, "one", f"{linear.weight}/scales", f"{tokens}/zero"]
    return [
        make_node("MatMulIntegerToFloat", operands, [f"{result}/unscaled"], domain=CONTRIB),
        make_node("Mul", [f"{result}/unscaled", f"{tokens}/scales"], [f"{result}/unbiased"]),
        make_node("Add", [f"{result}/unbiased", linear.bias], [result]),
    ]
