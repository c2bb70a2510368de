"""The cases of ONNX's convolutions and matrix products, in floats and quantised."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

from ....reference.errors import InputError
from ....reference.op import Op
from ....reference.ops.shared.several_inputs import shapes_text
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Shape
from .network import case_of
from .onnx_nodes import DTYPES, dtype_of, operand, shape_of, window_keys
from .onnx_values import Node, Value
from .shapes import rank_aligned


class Operands(NamedTuple):
    """A product as it runs, inside any nodes that dequantise and quantise for it."""

    source: Value | None
    weights: Value | None
    bias: Value | None
    result: Value | None
    weights_scale: Value | None = None
    # The nodes around it that this takes in.
    around: tuple[Node, ...] = ()

    @property
    def types(self) -> dict[str, DType]:
        dtype = dtype_of(self.source)
        # An int32 result is held as f32.
        result = DTYPES.get(self.result.element_type if self.result else 0, DType.F32)
        return {"dtype": dtype, "out_dtype": dtype if dtype.is_float else result}

    def layer_keys(self, bias: str) -> dict[str, object]:
        keys: dict[str, object] = {"bias": bias, **self.types}
        if self.weights_scale:
            keys["quant"] = "channel" if prod(shape_of(self.weights_scale)) > 1 else "tensor"
        if bias != "none" and not dtype_of(self.source).is_float:
            keys["bias_dtype"] = DType.I32
        return keys


def _dequantiser(value: Value | None) -> Node | None:
    node = value and value.producer
    if not node or node.kind != "DequantizeLinear" or node.fault:
        return None
    return node if node.inputs[0] and node.inputs[0].element_type in DTYPES else None


def operands_of(node: Node) -> Operands:
    first, second, result = node.inputs[0], node.inputs[1], node.outputs[0]
    if node.kind.startswith("QLinear"):
        return Operands(first, node.inputs[3], operand(node, 8), result, node.inputs[4])
    if node.kind.endswith("Integer"):
        return Operands(first, second, None, result)
    source, weights = _dequantiser(first), _dequantiser(second)
    if not source or not weights:
        return Operands(first, second, operand(node, 2), result)
    around = [source, weights]
    match result.consumers if result else ():
        case [Node(kind="QuantizeLinear") as quantiser]:
            around, result = [*around, quantiser], quantiser.outputs[0]
    return Operands(
        source.inputs[0],
        weights.inputs[0],
        operand(node, 2),
        result,
        weights.inputs[1],
        (*around,),
    )


def _convolution(node: Node, given: Operands) -> Op:
    shape, weights = shape_of(given.source), shape_of(given.weights)
    if weights[1] * node.attributes["group"] != shape[1]:
        raise InputError("its weights do not fit its input")
    return case_of(
        "convolution",
        input=shape,
        filters=weights[:1],
        groups=node.attributes["group"],
        **window_keys(node, shape[2:], weights[2:]),
        **given.layer_keys("feature" if given.bias else "none"),
    )


def _is_layer(given: Operands) -> bool:
    return bool(given.weights and given.weights.is_constant) and len(shape_of(given.weights)) == 2


def _matmul(node: Node, given: Operands) -> Op:
    a, b = shape_of(given.source), shape_of(given.weights)
    if _is_layer(given):
        keys = {"input": (prod(a[:-1]), *a[-1:]), "outputs": b[1], "weights_layout": "io"}
        return case_of("fully_connected", **keys, **given.layer_keys("none"))
    shapes = rank_aligned([a, (*b, 1) if len(b) == 1 else b], kept=2)
    return case_of("gemm", input=shapes_text(shapes), **given.types)


def _gemm(node: Node, given: Operands) -> Op:
    alpha, beta, flips_a, flips_b = (
        node.attributes[n] for n in ("alpha", "beta", "transA", "transB")
    )
    shapes: list[Shape] = [shape_of(given.source), shape_of(given.weights)]
    rows, columns = shape_of(node.outputs[0])
    bias: str | None = "none"
    if given.bias and beta:
        shapes = rank_aligned([*shapes, shape_of(given.bias)])
        kinds: dict[Shape, str] = {(rows, columns): "output", (1, columns): "feature"}
        bias = kinds.get(shapes[2])
    else:
        beta = 1
    if _is_layer(given) and bias and (alpha, beta, flips_a) == (1, 1, 0):
        keys = {"input": shapes[0], "outputs": columns, "weights_layout": "oi" if flips_b else "io"}
        return case_of("fully_connected", **keys, **given.layer_keys(bias))
    transpose = "a" * bool(flips_a) + "b" * bool(flips_b) or "none"
    factors = {"alpha": alpha, "beta": beta}
    return case_of("gemm", input=shapes_text(shapes), transpose=transpose, **factors, **given.types)


PRODUCTS: dict[str, Callable[[Node, Operands], Op]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv"), _convolution),
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul"), _matmul),
    "Gemm": _gemm,
}
