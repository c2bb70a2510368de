"""Imported cases against ONNX Runtime, and a published model. `tox -e onnx` runs this file."""

from collections import Counter
from functools import partial
from math import prod
from pathlib import Path
from random import Random

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx_models import LIGHT_MODELS, model, node, saved
from running import clverify

from clverify.harness.cases.importers.onnx_model import read_onnx
from clverify.harness.cases.importers.onnx_nodes import CASES
from clverify.harness.cases.importers.onnx_products import PRODUCTS
from clverify.reference.bounds.interval import round_to

SEEDS = 25
ONE = np.float32(1)


class Draw(Random):
    """From this, each function below draws a node's operands and attributes."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(self.randrange(2**32))
        self.opset = self.choice((11, 13, 22))

    def shape(self, least=0, most=7):
        return [self.choice((1, 2, 3, 5)) for _ in range(self.randint(least, most))]

    def floats(self, shape, low=-2.0, high=2.0):
        return self.numbers.uniform(low, high, shape).astype(np.float32)

    def bytes(self, shape, dtype):
        return self.numbers.integers(0 if dtype == np.uint8 else -3, 4, shape).astype(dtype)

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


def reduction(draw):
    shape = draw.shape(1)
    first = draw.randrange(len(shape))
    axes = list(range(first - len(shape), draw.randrange(first, len(shape)) + 1 - len(shape)))
    if draw.opset == 22:
        return [draw.floats(shape), np.array(axes)], {"keepdims": draw.randint(0, 1)}
    return [draw.floats(shape)], {"axes": axes}


def softmax(draw):
    shape = draw.shape(2)
    axis = {"axis": draw.randrange(-len(shape), len(shape))} if draw.random() < 0.7 else {}
    return [draw.floats(shape)], axis


def batch_norm(draw):
    vectors = [draw.floats(3, 0.5) for _ in range(4)]
    return [draw.floats(images(draw)), *vectors], {"epsilon": 0.01}


def layer_norm(draw):
    shape, draw.opset = [*draw.shape(0, 5), 4], 17
    axis = draw.randrange(-len(shape), len(shape))
    return [draw.floats(each) for each in (shape, shape[axis:], shape[axis:])], {"axis": axis}


def instance_norm(draw):
    return [draw.floats(images(draw)), draw.floats(3), draw.floats(3)], {"epsilon": 0.01}


def mean_variance(draw):
    return [draw.floats((2, 3, 4, 5))], {"axes": draw.choice(([0, 2, 3], [2, 3], [1, 2, 3]))}


def lrn(draw):
    attributes = {
        "size": draw.choice((1, 3, 5)),
        "alpha": 0.5,
        "beta": draw.uniform(0.5, 1),
        "bias": 2.0,
    }
    return [draw.floats((2, draw.randint(1, 9), 3, 2))], attributes


def concat(draw):
    shape = draw.shape(1)
    axis = draw.randrange(len(shape))
    shapes = [[*shape[:axis], n, *shape[axis + 1 :]] for n in (2, *draw.shape(0, 3))]
    return list(map(draw.floats, shapes)), {"axis": axis - draw.choice((0, len(shape)))}


def transpose(draw):
    shape = draw.shape(1, 5)
    order = draw.sample(range(len(shape)), len(shape))
    if draw.random() < 0.3:  # as in a vision transformer's windows
        shape, order = [2, 3, 2, 4, 2, 3], [0, 1, 3, 2, 4, 5]
    return [draw.floats(shape)], draw.choice(
        ({"perm": order}, {"perm": order}, {} if len(shape) < 6 else {"perm": order})
    )


def cast_like(draw):
    draw.opset = 22
    return [draw.floats(draw.shape()), np.float16(0)], {}


def quantise(draw):
    dtype = draw.choice((np.int8, np.uint8))
    return [np.round(draw.floats(draw.shape(), -300, 300))[...], ONE, dtype(0)], {}


def dynamic_quantise(draw):
    """With both ends of the range there, the scale is 1."""
    return [np.float32([0, 255, *draw.bytes(9, np.uint8)])], {}


def convolution(draw, fill=None):
    groups = draw.choice((1, 1, 2))
    shape = images(draw, 2 * groups)
    attributes = window(draw, len(shape) - 2, dilates=True) | {"group": groups}
    weights = [3 * groups, 2, *attributes["kernel_shape"]]
    if fill:
        return [fill(shape, np.uint8), fill(weights, np.int8)], attributes
    return list(map(draw.floats, [shape, weights, weights[:1]][: draw.randint(2, 3)])), attributes


def matmul(draw, fill=None):
    batch, (rows, terms, columns) = draw.shape(0, 3), draw.shape(3, 3)
    a = draw.choice(([terms], *[[*batch, rows, terms]] * 3))
    b = draw.choice(([terms], [terms, columns], *[[*draw.stretched(batch), terms, columns]] * 2))
    return ([fill(a, np.uint8), fill(b, np.int8)] if fill else [draw.floats(a), draw.floats(b)]), {}


def gemm(draw):
    rows, terms, columns = draw.shape(3, 3)
    attributes = {"transA": draw.choice((0, 0, 1)), "transB": draw.randint(0, 1)}
    a, b = [rows, terms][:: -1 if attributes["transA"] else 1], [terms, columns]
    shapes = [a, b[:: -1 if attributes["transB"] else 1], draw.stretched([rows, columns])]
    if draw.random() < 0.4:
        attributes |= {"alpha": 0.3, "beta": draw.choice((0.0, -1.5))}
    return list(map(draw.floats, shapes[: draw.choice((2, 3, 3))])), attributes


def integer(draw, product):
    return product(draw, draw.bytes)


def linear_quantised(draw, product):
    (data, weights), attributes = product(draw, draw.bytes)
    operands = [data, ONE, np.uint8(0), weights, ONE, np.int8(0), ONE, np.uint8(0)]
    if product is convolution:
        operands.append(draw.bytes(len(weights), np.int32))
    return operands, attributes


ANYWHERE = "Relu Sigmoid Tanh Softplus Erf Abs Neg Floor Ceil Exp Sin Cos Atan Sinh Cosh"
NODES = {
    **dict.fromkeys(ANYWHERE.split(), unary),
    **dict.fromkeys(("Sqrt", "Log", "Tan", "Asin", "Acos"), partial(unary, low=0.1, high=0.9)),
    **dict.fromkeys(("LeakyRelu", "Elu"), partial(unary, alpha=0.3)),
    "Gelu": partial(unary, since=20),
    "Clip": clip,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), elementwise),
    **dict.fromkeys(("Sum", "Max", "Min", "Mean"), partial(elementwise, most=4)),
    "Pow": power,
    "MaxPool": pool,
    "AveragePool": partial(pool, count_include_pad=True),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool"), lambda d: ([d.floats(images(d))], {})),
    **dict.fromkeys(("ReduceMax", "ReduceMean"), reduction),
    **dict.fromkeys(("Softmax", "LogSoftmax"), softmax),
    "BatchNormalization": batch_norm,
    "LayerNormalization": layer_norm,
    "InstanceNormalization": instance_norm,
    "MeanVarianceNormalization": mean_variance,
    "LRN": lrn,
    "Concat": concat,
    "Transpose": transpose,
    "Cast": partial(unary, to=onnx.TensorProto.FLOAT16),
    "CastLike": cast_like,
    "QuantizeLinear": quantise,
    "DequantizeLinear": lambda draw: ([draw.bytes(draw.shape(), np.int8), ONE], {}),
    "DynamicQuantizeLinear": dynamic_quantise,
    "Conv": convolution,
    "ConvInteger": partial(integer, product=convolution),
    "QLinearConv": partial(linear_quantised, product=convolution),
    "MatMul": matmul,
    "MatMulInteger": partial(integer, product=matmul),
    "QLinearMatMul": partial(linear_quantised, product=matmul),
    "Gemm": gemm,
}


def as_inputs(kind, op, operands):
    """The node's operands under the case's names. Only their shapes change."""
    if kind.startswith("QLinear"):
        operands = [operands[0], operands[3], *operands[8:]]
    if kind == "BatchNormalization":
        operands = [operands[place] for place in (0, 3, 4, 1, 2)]
    if op.name == "fully_connected" and op.weights_layout == "io":
        operands = [operands[0], operands[1].T, *operands[2:]]
    inputs = {name: np.ones(t.shape, t.dtype.numpy) for name, t in op.input_tensors.items()}
    names = (name for name in inputs if not name.endswith("_scale"))
    return inputs | {
        n: np.reshape(v, inputs[n].shape) for n, v in zip(names, operands, strict=False)
    }


def test_every_mapped_kind_is_compared():
    assert set(NODES) == {*CASES, *PRODUCTS}


@pytest.mark.parametrize("kind", NODES)
def test_the_reference_agrees_with_onnx_runtime(kind, tmp_path):
    for seed in range(SEEDS):
        draw = Draw(f"{kind}{seed}")
        operands, attributes = NODES[kind](draw)
        named = {f"x{place}": np.asarray(values) for place, values in enumerate(operands)}
        is_varying = kind in ("MatMul", "Gemm", "MatMulInteger") and draw.random() < 0.5
        inputs = named if is_varying else {"x0": named["x0"]}
        constants = {name: values for name, values in named.items() if name not in inputs}
        outputs = "y scale zero" if kind.startswith("Dynamic") else "y"
        made = model(
            [node(kind, " ".join(named), outputs, **attributes)], inputs, constants, draw.opset
        )
        network = read_onnx(path := saved(tmp_path, made), None, {})
        assert network.uncovered == []
        ((_, op, _),) = network.layers
        (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
        result = op.evaluate(as_inputs(kind, op, operands))["output"]
        assert prod(result.shape) == expected.size, op.id
        stored = round_to(result, op.out_dtype).reshape(expected.shape)
        np.testing.assert_allclose(stored, expected, 2e-5, 2e-5, err_msg=f"{op.id}, seed {seed}")


@pytest.fixture(scope="module")
def mini_lm():
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def test_every_product_and_softmax_of_mini_lm_is_covered(mini_lm):
    network = read_onnx(mini_lm, 2, {"sequence_length": 16})
    counts = Counter()
    for _, op, repeats in network.layers:
        counts[op.name] += repeats
    kinds = Counter(each.op_type for each in onnx.load(mini_lm).graph.node)
    assert counts["fully_connected"] + counts["gemm"] == kinds["MatMul"] == 48
    assert counts["softmax"] == kinds["Softmax"] == 6
    assert Counter(each.kind for each in network.uncovered) == {"Gather": 2, "Cast": 1}


@pytest.mark.long
def test_the_ten_models_pass(mini_lm, device):
    sizes = ("--batch", 1, "--dim", "sequence_length=128")
    done = clverify("sweep", *LIGHT_MODELS, mini_lm, *sizes, "--strict")
    assert done.returncode == 0, done.stdout
