"""Seeded operands and attributes for the quantised nodes, whose zero points are not 0."""

from functools import partial

import numpy as np
from onnx_draws import convolution, elementwise, gemm, images, matmul, pool, softmax, unary
from onnx_models import model, node
from onnx_moving_draws import concat

ORT = "com.microsoft."
BYTES = (np.uint8, np.int8)


def factors(draw, dtype, shape=(), size=0.02):
    """A scale and a zero point."""
    middle = 128 * (dtype is np.uint8)
    return draw.floats(shape, size, 2 * size), draw.integers(shape, dtype, middle - 40, middle + 40)


def quantised(draw, like, dtype):
    return draw.integers(np.shape(like), dtype), *factors(draw, dtype)


def along_an_axis(draw, dtype):
    """The data's shape, a scale, a zero point and the attributes."""
    shape, draw.opset = draw.shape(1, 4), 21
    axis, form = draw.axis(shape), draw.choice(("tensor", "axis", "block"))
    if form != "block":
        return shape, *factors(draw, dtype, (shape[axis],) * (form == "axis")), {"axis": axis}
    blocks = list(shape)
    shape[axis], blocks[axis] = draw.choice((7, 8)), 2
    return shape, *factors(draw, dtype, blocks), {"axis": axis, "block_size": 4}


def quantise(draw):
    shape, scale, zero, attributes = along_an_axis(draw, draw.choice((*BYTES, np.int16)))
    return [draw.floats(shape, -6, 6), scale, draw.maybe(zero)], attributes


def dequantise(draw):
    shape, scale, zero, attributes = along_an_axis(draw, dtype := draw.choice((*BYTES, np.int16)))
    return [draw.integers(shape, dtype), scale, draw.maybe(zero)], attributes


def in_bytes(draw, product):
    """The data and the weights, each with its factors, the count of outputs and the attributes."""
    (data, weights, *_), attributes = product(draw)
    is_first = product is convolution or attributes.get("transB")
    outputs = weights.shape[0 if is_first else -1]
    data_type, weights_type = draw.choice(
        ((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8,) * 2)
    )
    shape = (outputs,) * (weights.ndim > 1 and draw.random() < 0.5)
    scale, zero = factors(draw, weights_type, shape if weights.ndim == 2 or is_first else ())
    if product is convolution:  # the runtime takes only one zero point
        zero = zero.flat[0]
    # With 7 bits, no pair of products overflows the 16-bit sums of some CPUs.
    middle = 128 * (weights_type is np.uint8)
    weights = draw.integers(weights.shape, weights_type, middle - 64, middle + 63)
    return quantised(draw, data, data_type), (weights, scale, zero), outputs, attributes


def integer(draw, product):
    (data, _, zero), (weights, _, weights_zero), _, attributes = in_bytes(draw, product)
    return [data, weights, draw.maybe(zero), draw.maybe(weights_zero)], attributes


def linear(draw, product):
    data, weights, outputs, attributes = in_bytes(draw, product)
    bias = draw.maybe(draw.integers(outputs, np.int32, -9999, 9999))
    result = factors(draw, data[0].dtype.type, size=0.2)
    return [*data, *weights, *result, bias if product is convolution else None], attributes


def qgemm(draw):
    data, weights, outputs, attributes = in_bytes(draw, gemm)
    attributes.pop("beta", None)
    bias = draw.integers(draw.choice(((outputs,), (1, outputs), ())), np.int32, -9999, 9999)
    result = draw.maybe(factors(draw, data[0].dtype.type, size=0.2)) or ()
    return [*data, *weights, draw.maybe(bias), *result], attributes


def between_quantisers(draw, kind):
    """A model of that product, its third node, and the model's operands."""
    product = {"Conv": convolution, "MatMul": matmul, "Gemm": gemm}[kind]
    data, (weights, scale, zero), outputs, attributes = in_bytes(draw, product)
    given = [*data, weights, scale, np.full_like(scale, zero, zero.dtype)]
    given += [*factors(draw, draw.choice(BYTES), size=0.2), draw.floats(outputs)]
    names = ("x", "x_scale", "x_zero", "w", "w_scale", "w_zero", "y_scale", "y_zero", "bias")
    operands = dict(zip(names, given, strict=True))
    axis = 0 if kind == "Conv" or attributes.get("transB") else -1
    bias = " bias" if kind != "MatMul" and draw.random() < 0.7 else ""
    nodes = [
        node("DequantizeLinear", "x x_scale x_zero", "data"),
        node("DequantizeLinear", "w w_scale w_zero", "weights", axis=axis),
        node(kind, f"data weights{bias}", "sums", **attributes),
        node("QuantizeLinear", "sums y_scale y_zero"),
    ]
    constants = {name: operands[name] for name in names[1:]}
    return model(nodes, {"x": operands["x"]}, constants, opset=21), operands


def layer(draw):
    terms, outputs = draw.shape(2, 2)
    return [draw.floats([*draw.shape(1, 2), terms]), draw.floats([terms, outputs])], {}


def integer_to_float(draw):
    (data, scale, zero), (weights, weights_scale, weights_zero), outputs, _ = in_bytes(draw, layer)
    optional = map(draw.maybe, (zero, weights_zero, draw.floats(outputs)))
    return [data, weights, scale, weights_scale, *optional], {}


def dynamic_matmul(draw):
    (data, *_), (weights, scale, zero), outputs, _ = in_bytes(draw, layer)
    optional = map(draw.maybe, (zero, draw.floats(outputs)))
    return [draw.floats(data.shape), weights, scale, *optional], {}


def around(draw, inner, size=0.02, **more):
    """A node in floats, with quantised operands and a quantised result."""
    (operands, attributes), dtype = inner(draw), draw.choice(BYTES)
    given = [part for each in operands for part in quantised(draw, each, dtype)]
    result = factors(draw, dtype, size=size)
    return [*result, *given] if inner is concat else [*given, *result], attributes | more


def average_pool(draw):
    draw.opset = 13  # which has no dilation
    return pool(draw, count_include_pad=True)


def global_pool(draw):
    return [draw.floats(images(draw))], {"channels_last": draw.randint(0, 1)}


def linear_softmax(draw):
    operands, attributes = around(draw, softmax, opset=draw.choice((11, 13)))
    least = np.iinfo(operands[0].dtype).min
    return [*operands[:3], np.float32(1 / 256), operands[0].dtype.type(least)], attributes


NODES = {
    "QuantizeLinear": quantise,
    "DequantizeLinear": dequantise,
    f"{ORT}QuantizeLinear": lambda d: ([d.floats(d.shape()), *factors(d, d.choice(BYTES))], {}),
    f"{ORT}DequantizeLinear": lambda d: (quantised(d, d.floats(d.shape()), d.choice(BYTES)), {}),
    "DynamicQuantizeLinear": lambda d: unary(d, low=d.uniform(-3, 1), high=d.uniform(1, 3)),
    "ConvInteger": partial(integer, product=convolution),
    "MatMulInteger": partial(integer, product=matmul),
    "QLinearConv": partial(linear, product=convolution),
    "QLinearMatMul": partial(linear, product=matmul),
    f"{ORT}QGemm": qgemm,
    f"{ORT}MatMulIntegerToFloat": integer_to_float,
    f"{ORT}DynamicQuantizeMatMul": dynamic_matmul,
    f"{ORT}QLinearAdd": partial(around, inner=elementwise, size=0.04),
    f"{ORT}QLinearMul": partial(around, inner=elementwise, size=0.1),
    f"{ORT}QLinearConcat": partial(around, inner=concat),
    f"{ORT}QLinearAveragePool": partial(around, inner=average_pool),
    f"{ORT}QLinearGlobalAveragePool": partial(around, inner=global_pool),
    f"{ORT}QLinearSigmoid": partial(around, inner=unary, size=0.005),
    f"{ORT}QLinearLeakyRelu": lambda draw: around(draw, unary, alpha=draw.maybe(0.3)),
    f"{ORT}QLinearSoftmax": linear_softmax,
}
