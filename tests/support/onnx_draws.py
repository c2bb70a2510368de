"""Seeded operands and attributes for the standard ONNX nodes. None leaves either out."""

from functools import partial
from random import Random

import numpy as np
import onnx


class Draw(Random):
    """From this, each function below draws a node's operands and attributes."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(self.randrange(2**32))
        self.opset = self.choice((11, 13, 22))

    def shape(self, least=0, most=7):
        rank = self.randint(least, most)
        return [self.choice((1, 2, 3, 5 if rank < 6 else 2)) for _ in range(rank)]

    def floats(self, shape, low=-2.0, high=2.0):
        return self.numbers.uniform(low, high, shape).astype(np.float32)

    def integers(self, shape, dtype, least=None, most=None):
        """Over the type's whole range, unless it is limited."""
        limits = np.iinfo(dtype)
        least, most = limits.min if least is None else least, limits.max if most is None else most
        return self.numbers.integers(least, most, shape, dtype, endpoint=True)

    def values(self, shape, dtype):
        if dtype is bool:
            return self.integers(shape, np.int8) > 0
        if np.issubdtype(dtype, np.integer):
            return self.integers(shape, dtype)
        return self.floats(shape).astype(dtype)

    def anything(self, shape):
        return self.values(shape, self.choice((np.float32, np.float32, np.int32, np.int64)))

    def maybe(self, value):
        return value if self.random() < 0.5 else None

    def axis(self, shape):
        return self.randrange(-len(shape), len(shape))

    def stretched(self, shape):
        return [self.choice((1, n, n)) for n in shape[self.randint(0, len(shape)) :]]


def unary(draw, low=-2.0, high=2.0, since=7, **attributes):
    draw.opset = 22 if since > 13 else draw.opset
    return [draw.floats(draw.shape(), low, high)], attributes


def clip(draw):
    draw.opset, data = draw.choice((9, 13)), draw.floats(draw.shape())
    if draw.opset == 9:
        return [data], {"min": -0.5, "max": 1.25}
    return [data, np.float32(-0.5), np.float32(1.25)][: draw.randint(1, 3)], {}


def elementwise(draw, most=2):
    shape = draw.shape()
    shapes = [shape, *(draw.stretched(shape) for _ in range(draw.randint(2, most) - 1))]
    return [draw.floats(each, 0.5) for each in draw.sample(shapes, len(shapes))], {}


def arithmetic(draw):
    """Integers overflow here, and do not divide evenly."""
    (first, second), _ = elementwise(draw)
    if (dtype := draw.choice((None, None, np.int8, np.uint8, np.int16, np.int32))) is None:
        return [first, second], {}
    draw.opset = 22
    return [draw.integers(first.shape, dtype), draw.integers(second.shape, dtype, 1)], {}


def comparison(draw):
    draw.opset, dtype = 22, draw.choice((np.float32, np.int32, np.int64))
    shapes = [shape := draw.shape(2, 5), draw.stretched(shape)]
    return [np.round(draw.floats(each)).astype(dtype) for each in draw.sample(shapes, 2)], {}


def logic(draw):
    shape = draw.shape(3, 5)
    return [draw.values(each, bool) for each in (shape, draw.stretched(shape))], {}


def where(draw):
    shape = draw.shape()
    x, y = draw.anything([2, *shape])
    return [draw.values(draw.stretched(shape), bool), x, y], {}


def prelu(draw):
    return [draw.floats(shape := draw.shape()), draw.floats(draw.stretched(shape))], {}


def cast(draw):
    types = (np.float32, np.float16, np.int8, np.uint8, np.int16, np.int32, np.int64, bool)
    source, target = draw.sample(types, 2)
    data = draw.values(draw.shape(), source)
    if source in types[:2] and target is np.uint8:  # outside its range, the result is undefined
        data = np.abs(data)
    return [data], {"to": onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))}


def power(draw):
    return (
        ([draw.floats(draw.shape()), np.float32(2)], {})
        if draw.random() < 0.3
        else elementwise(draw)
    )


def window(draw, rank, *, dilates):
    taps = [draw.choice((1, 2, 3)) for _ in range(rank)]
    # With SAME, the runtime refuses a pool whose stride exceeds its window.
    attributes = {"kernel_shape": taps, "strides": [draw.randint(1, n) for n in taps]}
    if mode := draw.choice((None, None, "SAME_UPPER", "SAME_LOWER", "VALID")):
        return attributes | {"auto_pad": mode}
    attributes["strides"] = [draw.randint(1, 3) for _ in taps]
    if dilates:
        attributes["dilations"] = [draw.choice((1, 2)) for _ in taps]
    return attributes | {"pads": [draw.randrange(n) for n in taps * 2]}


def images(draw, features=3):
    return [draw.randint(1, 2), features, *(draw.randint(5, 8) for _ in range(draw.randint(1, 3)))]


def pool(draw, **attributes):
    shape = images(draw)
    attributes = {name: draw.randint(0, 1) for name in attributes}
    attributes |= window(draw, len(shape) - 2, dilates=draw.opset == 22)
    if "pads" in attributes:
        attributes["ceil_mode"] = draw.randint(0, 1)
    return [draw.floats(shape)], attributes


def reduction(draw, since=18):
    shape = draw.shape(1, 5)
    axes = draw.sample(range(-len(shape), 0), draw.randint(1, len(shape)))
    if draw.random() < 0.2:
        shape, axes = [2, 3, 2, 1, 3, 2, 2], [0, 1, 4, 5]
    data, attributes = draw.floats(shape, 0.1), {"keepdims": draw.randint(0, 1)}
    if draw.opset >= since:
        return [data, draw.maybe(np.array(axes))], attributes
    return [data], attributes | {"axes": axes}


def index_of(draw):
    shape, draw.opset = [n + 1 for n in draw.shape(1, 6)], 13
    flags = {name: draw.randint(0, 1) for name in ("keepdims", "select_last_index")}
    return [np.round(draw.floats(shape))], flags | {"axis": draw.axis(shape)}


def softmax(draw):
    shape = draw.shape(2)
    axis = {"axis": draw.randrange(-len(shape), len(shape))} if draw.random() < 0.7 else {}
    return [draw.floats(shape)], axis


def batch_norm(draw):
    vectors = [draw.floats(3, 0.5) for _ in range(4)]
    return [draw.floats(images(draw)), *vectors], {"epsilon": draw.maybe(0.01)}


def layer_norm(draw):
    shape, draw.opset = [*draw.shape(0, 5), 4], draw.choice((13, 17))
    axis = draw.randrange(-len(shape), len(shape))
    scale, shift = draw.floats([2, *shape[axis:]])
    return [draw.floats(shape), scale, draw.maybe(shift)], {"axis": axis}


def instance_norm(draw):
    return [draw.floats(images(draw)), draw.floats(3), draw.floats(3)], {"epsilon": 0.01}


def mean_variance(draw):
    axes = draw.choice((None, [0, 2, 3], [2, 3], [1, 2, 3], [1, 3]))
    return [draw.floats((2, 3, 4, 5))], {"axes": axes}


def group_norm(draw):
    draw.opset, groups = draw.choice((18, 21)), draw.choice((1, 2, 3, 6))
    vectors = draw.floats((2, groups if draw.opset == 18 else 6))
    return [draw.floats(images(draw, 6)), *vectors], {"num_groups": groups}


def rms_norm(draw, opset=23):
    (data, scale, _), attributes = layer_norm(draw)
    draw.opset = opset
    return [data, scale], attributes | {"epsilon": draw.maybe(0.1)}


def lrn(draw):
    attributes = {
        "size": draw.choice((1, 3, 5)),
        "alpha": 0.5,
        "beta": draw.uniform(0.5, 1),
        "bias": 2.0,
    }
    return [draw.floats((2, draw.randint(1, 9), 3, 2))], attributes


def cast_like(draw):
    draw.opset = 22
    return [draw.floats(draw.shape()), np.float16(0)], {}


def convolution(draw):
    groups = draw.choice((1, 1, 2))
    shape = images(draw, 2 * groups)
    attributes = window(draw, len(shape) - 2, dilates=True) | {"group": groups}
    weights = [3 * groups, 2, *attributes["kernel_shape"]]
    return list(map(draw.floats, [shape, weights, weights[:1]][: draw.randint(2, 3)])), attributes


def deconvolution(draw):
    (data, weights, *bias), attributes = convolution(draw)
    weights = draw.floats([data.shape[1], 3, *weights.shape[2:]])
    if "pads" in attributes:
        attributes["output_padding"] = [draw.randrange(n) for n in attributes["strides"]]
    return [data, weights, *bias], attributes


def matmul(draw):
    batch, (rows, terms, columns) = draw.shape(0, 3), draw.shape(3, 3)
    a = draw.choice(([terms], *[[*batch, rows, terms]] * 3))
    b = draw.choice(([terms], [terms, columns], *[[*draw.stretched(batch), terms, columns]] * 2))
    return [draw.floats(a), draw.floats(b)], {}


def gemm(draw):
    rows, terms, columns = draw.shape(3, 3)
    attributes = {"transA": draw.choice((0, 0, 1)), "transB": draw.randint(0, 1)}
    a, b = [rows, terms][:: -1 if attributes["transA"] else 1], [terms, columns]
    shapes = [a, b[:: -1 if attributes["transB"] else 1], draw.stretched([rows, columns])]
    if draw.random() < 0.4:
        attributes |= {"alpha": 0.3, "beta": draw.choice((0.0, -1.5))}
    return list(map(draw.floats, shapes[: draw.choice((2, 3, 3))])), attributes


ANYWHERE = "Relu Sigmoid Tanh Softplus Erf Abs Neg Floor Ceil Exp Sin Cos Atan Sinh Cosh"
NODES = {
    **dict.fromkeys(ANYWHERE.split(), unary),
    **dict.fromkeys(("Sqrt", "Log", "Tan", "Asin", "Acos"), partial(unary, low=0.1, high=0.9)),
    **dict.fromkeys(("LeakyRelu", "Elu"), partial(unary, alpha=0.3)),
    "Gelu": lambda draw: unary(draw, since=20, approximate=draw.maybe("tanh")),
    "HardSigmoid": partial(unary, alpha=0.4, beta=0.3),
    **dict.fromkeys(("HardSwish", "Mish"), partial(unary, low=-4, high=4, since=18)),
    "Clip": clip,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), arithmetic),
    **dict.fromkeys(("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"), comparison),
    **dict.fromkeys(("And", "Or", "Xor"), logic),
    "Where": where,
    "PRelu": prelu,
    **dict.fromkeys(("Sum", "Max", "Min", "Mean"), partial(elementwise, most=4)),
    "Pow": power,
    "MaxPool": pool,
    "AveragePool": partial(pool, count_include_pad=True),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool"), lambda d: ([d.floats(images(d))], {})),
    **{f"Reduce{each}": reduction for each in ("Max", "Min", "Mean", "L1", "L2", "SumSquare")},
    "ReduceLogSumExp": reduction,
    "ReduceSum": partial(reduction, since=13),
    **dict.fromkeys(("ArgMax", "ArgMin"), index_of),
    **dict.fromkeys(("Softmax", "LogSoftmax"), softmax),
    "BatchNormalization": batch_norm,
    "LayerNormalization": layer_norm,
    "RMSNormalization": rms_norm,
    "SimplifiedLayerNormalization": partial(rms_norm, opset=17),
    "GroupNormalization": group_norm,
    "InstanceNormalization": instance_norm,
    "MeanVarianceNormalization": mean_variance,
    "LRN": lrn,
    "Cast": cast,
    "CastLike": cast_like,
    "Conv": convolution,
    "ConvTranspose": deconvolution,
    "MatMul": matmul,
    "Gemm": gemm,
}
