"""Quantising, dequantising, and the 8-bit nodes with their scales and zero points."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from .....reference.errors import InputError
from .....reference.tensors.dtypes import DType
from .....reference.tensors.tensor import AXES
from ..onnx_values import ORT, Node, Value
from ..shapes import MOST_AXES, around, fitted
from .blocks import applied, combined, joined, transposed
from .chains import Term, filled, parameter, run, step
from .products import Product, convolution, gemm, matmul
from .reading import NodeMapping, Reading, axis_of, dtype_of
from .reductions import pooled, softmax

Multiplication = Callable[[Reading, Product], Term]


class Factors(NamedTuple):
    """A real value is (the integer - zero) * scale."""

    scale: Term | None = None
    zero: Term | None = None


def _factors(node: Reading, scale: int, zero: int | None = None) -> Factors:
    return Factors(node.optional(scale), node.optional(scale + 1 if zero is None else zero))


def _scaled(
    op: str, data: Term, factors: Factors, dtype: DType, axis: int = 1, block: int = 0
) -> Term:
    """A case of quantise or dequantise."""
    scale, zero = factors
    if not scale:
        raise InputError("it has no scale")
    shape, keys = fitted(data.shape), dict[str, object]()
    if scale.size > 1:
        axis, shape = axis_of(axis, data.rank), data.shape
        if not 2 <= data.rank <= MOST_AXES:
            shape, axis = around(shape, range(axis, axis + 1)), 1
        keys = {"axis": AXES[len(shape)][axis], "block": block}
    keys |= {"out_dtype": dtype, "zero_point": bool(zero), "scale_dtype": scale.dtype}
    result = run(op, data.reshaped(shape), reads={"scale": scale, "zero_point": zero}, **keys)
    return result.reshaped(data.shape)


def _quantised_type(node: Reading) -> DType:
    if zero := node.optional(2):
        node.ignore("output_dtype")
        return zero.dtype
    return dtype_of(given) if (given := node.get("output_dtype")) else DType.U8


def _quantise(node: Reading) -> Term:
    node.ignore("saturate")  # it concerns only 8-bit floats
    axis, block = node.get("axis", 1), node.get("block_size", 0)
    return _scaled(
        "quantise", node.operand(), _factors(node, 1), _quantised_type(node), axis, block
    )


def _dequantise(node: Reading) -> Term:
    data, factors = node.operand(), _factors(node, 1)
    dtype = dtype_of(given) if (given := node.get("output_dtype")) else node.operand(1).dtype
    if data.dtype is DType.I32:  # its zero point has to be 0
        if node.is_known(2) and any(node.numbers(2) or ()):
            node.refuse(2)
        node.ignore(2)
        factors = Factors(factors.scale)
    return _scaled(
        "dequantise", data, factors, dtype, node.get("axis", 1), node.get("block_size", 0)
    )


def _dynamic(data: Term) -> tuple[Term, Term, Term]:
    made = step("dynamic_quantise", data.reshaped(fitted(data.shape)))
    scale, zero = (made.output(name).reshaped(()) for name in ("scale", "zero_point"))
    return made.output().reshaped(data.shape), scale, zero


def _product(
    operands: tuple[Term, Term, Term | None],
    factors: tuple[Factors, Factors, Factors],
    out_dtype: DType,
) -> Product:
    """The operands are the data, the weights and the bias; the factors end with the output's."""
    (data, weights, bias), (of_data, of_weights, of_output) = operands, factors
    if any(each and each.size > 1 for each in (*of_data, *of_output)):
        raise InputError("its input or output has a scale or zero point for each row or feature")
    if any(each and each.size > prod(each.shape[-1:]) for each in of_weights):
        raise InputError("its weights have a scale or zero point for each matrix")
    reads = {"input_zero": of_data.zero or filled(0, data.dtype), "weights_zero": of_weights.zero}
    scales = {"input_scale": of_data, "weights_scale": of_weights, "output_scale": of_output}
    reads |= {n: parameter(e.scale, dtype=DType.F32) for n, e in scales.items() if e.scale}
    if of_output.scale:
        reads["output_zero"] = of_output.zero or filled(0, out_dtype)
    if bias and bias.dtype.is_float:
        bias = parameter(bias, dtype=DType.F32)
    keys = {
        "affine": True,
        "weights_dtype": weights.dtype,
        "weights_zero": _extent(of_weights.zero),
        "quant": _extent(of_weights.scale),
        "bias_dtype": bias.dtype if bias else None,
        "out_dtype": out_dtype,
    }
    return Product(data, weights, bias, keys, reads)


def _extent(factor: Term | None) -> str:
    if not factor:
        return "none"
    return "channel" if factor.size > 1 else "tensor"


def _integer(node: Reading, multiply: Multiplication) -> Term:
    factors = Factors(zero=node.optional(2)), Factors(zero=node.optional(3)), Factors()
    return multiply(node, _product((node.operand(), node.operand(1), None), factors, DType.I32))


def _linear(node: Reading, multiply: Multiplication) -> Term:
    operands = node.operand(), node.operand(3), node.optional(8)
    factors = _factors(node, 1), _factors(node, 4), _factors(node, 6)
    return multiply(node, _product(operands, factors, node.operand(7).dtype))


def _qgemm(node: Reading) -> Term:
    operands = node.operand(), node.operand(3), node.optional(6)
    factors = _factors(node, 1), _factors(node, 4), _factors(node, 7)
    dtype = node.operand(8).dtype if node.value(7) else DType.F32
    return gemm(node, _product(operands, factors, dtype))


def _integer_to_float(node: Reading) -> Term:
    operands = node.operand(), node.operand(1), node.optional(6)
    factors = _factors(node, 2, 4), _factors(node, 3, 5), Factors()
    return matmul(node, _product(operands, factors, node.operand(2).dtype))


def _dynamic_matmul(node: Reading) -> Term:
    data, scale, zero = _dynamic(node.operand())
    factors = Factors(scale, zero), _factors(node, 2), Factors()
    return matmul(node, _product((data, node.operand(1), node.optional(4)), factors, DType.F32))


def _neighbour(node: Node | None, kind: str) -> Reading | None:
    if not node or node.kind.removeprefix(ORT) != kind or node.fault:
        return None
    reading = Reading(node)
    reading.refuse("block_size")
    alone = (_quantise if kind == "QuantizeLinear" else _dequantise)(reading)
    reading.require_all_read([alone])
    return reading


def _dequantiser(value: Value | None) -> Reading:
    found = _neighbour(value.producer if value else None, "DequantizeLinear")
    if not found or found.operand().dtype not in (DType.I8, DType.U8):
        raise InputError("an operand is not dequantised from 8 bits")
    return found


def _between_quantisers(node: Reading, multiply: Multiplication) -> Term:
    """A product of dequantised operands, with the node that quantises its result if it has one."""
    data, weights = _dequantiser(node.value(0)), _dequantiser(node.value(1))
    rank, is_first = weights.operand().rank, multiply is convolution or node.get("transB")
    if weights.operand(1).size > 1 and (
        rank < 2 or axis_of(weights.get("axis", 1), rank) != (0 if is_first else rank - 1)
    ):
        raise InputError("its weights' scales do not lie along its outputs")
    node.absorbed += [data.node, weights.node]
    of_output, dtype, result = Factors(), data.operand(1).dtype, node.results[0]
    users = result.consumers if result else []
    quantiser = _neighbour(users[0], "QuantizeLinear") if len(users) == 1 else None
    if quantiser and quantiser.value(0) is result and quantiser.operand(1).size == 1:
        of_output, dtype = _factors(quantiser, 1), _quantised_type(quantiser)
        node.absorbed.append(quantiser.node)
        node.results = quantiser.results
    operands = data.operand(), weights.operand(), node.optional(2)
    factors = _factors(data, 1), _factors(weights, 1), of_output
    return multiply(node, _product(operands, factors, dtype))


def _in_floats(
    node: Reading, compute: Callable[..., Term], inputs: Sequence[int] = (0,), output: int = 3
) -> Term:
    """ONNX Runtime's QLinear nodes. `inputs` and `output` are the places of data and of a scale."""
    real = [
        _scaled("dequantise", node.operand(n), _factors(node, n + 1), DType.F32) for n in inputs
    ]
    return _scaled(
        "quantise", compute(*real), _factors(node, output), node.operand(inputs[0]).dtype
    )


def _linear_concat(node: Reading) -> Term:
    axis, inputs = axis_of(node["axis"], node.operand(2).rank), range(2, len(node.node.inputs), 3)
    return _in_floats(node, lambda *parts: joined(parts, axis), inputs, output=0)


def _linear_pool(node: Reading) -> Term:
    def average(data: Term) -> Term:
        if not node.get("channels_last"):
            return pooled(node, data, "average")
        last = data.rank - 1
        result = pooled(node, transposed(data, [0, last, *range(1, last)]), "average")
        return transposed(result, [0, *range(2, data.rank), 1])

    return _in_floats(node, average)


_PRODUCTS = {"Conv": convolution, "MatMul": matmul, "Gemm": gemm}
# These are tried before the same nodes' mappings in floats.
BETWEEN_QUANTISERS: dict[str, NodeMapping] = {
    kind: partial(_between_quantisers, multiply=each) for kind, each in _PRODUCTS.items()
}
MAPPINGS: dict[str, NodeMapping] = {
    **dict.fromkeys(("QuantizeLinear", f"{ORT}QuantizeLinear"), _quantise),
    **dict.fromkeys(("DequantizeLinear", f"{ORT}DequantizeLinear"), _dequantise),
    "DynamicQuantizeLinear": lambda node: _dynamic(node.operand()),
    "ConvInteger": partial(_integer, multiply=convolution),
    "MatMulInteger": partial(_integer, multiply=matmul),
    "QLinearConv": partial(_linear, multiply=convolution),
    "QLinearMatMul": partial(_linear, multiply=matmul),
    f"{ORT}QGemm": _qgemm,
    f"{ORT}MatMulIntegerToFloat": _integer_to_float,
    f"{ORT}DynamicQuantizeMatMul": _dynamic_matmul,
    f"{ORT}QLinearAdd": lambda node: _in_floats(node, partial(combined, "sum"), (0, 3), 6),
    f"{ORT}QLinearMul": lambda node: _in_floats(node, partial(combined, "prod"), (0, 3), 6),
    f"{ORT}QLinearConcat": _linear_concat,
    **dict.fromkeys((f"{ORT}QLinearAveragePool", f"{ORT}QLinearGlobalAveragePool"), _linear_pool),
    f"{ORT}QLinearSigmoid": lambda node: _in_floats(node, partial(applied, function="sigmoid")),
    f"{ORT}QLinearLeakyRelu": lambda node: _in_floats(
        node, lambda data: applied(data, "leaky_relu", node["alpha"])
    ),
    f"{ORT}QLinearSoftmax": lambda node: _in_floats(
        node, lambda data: softmax(node, data, node["opset"])
    ),
}
