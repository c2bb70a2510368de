"""The quantised ops against ONNX Runtime, onnx's reference evaluator and PyTorch."""

from collections import Counter
from itertools import count, islice
from random import Random

import numpy as np
import pytest
import torch
from built_in import parse_case, random_case
from onnx import helper
from onnx.reference import ReferenceEvaluator
from peers.of_onnx_runtime import session_of
from torch.ao.quantization.fx import _decomposed

from clverify.harness import api

CASES = 16


def model_of(op, kind, operands, attributes):
    def described(name, dtype):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)

    names = ["" if each is None else f"operand_{n}" for n, each in enumerate(operands)]
    fed = {name: each for name, each in zip(names, operands, strict=True) if name}
    domain = "com.microsoft" if kind in ("QGemm", "MatMulIntegerToFloat") else ""
    graph = helper.make_graph(
        [helper.make_node(kind, names, [*op.output_tensors], domain=domain, **attributes)],
        kind,
        [described(name, each.dtype) for name, each in fed.items()],
        [described(name, tensor.dtype.numpy) for name, tensor in op.output_tensors.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), fed


def by_onnx_runtime(model, fed):
    return session_of(model.SerializeToString()).run(None, fed)


def by_reference_evaluator(model, fed):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, fed)


def node_of(op, kind, inputs):
    """Its operands and attributes."""
    given = {
        name: each.reshape(()) if each.shape == (1,) else each for name, each in inputs.items()
    }
    if kind == "DynamicQuantizeLinear":
        return [inputs["input"]], {}
    if kind.endswith("Linear"):
        axis = op.tensors["input"].axes.find(op.axis)
        along = {"axis": axis, "block_size": op.block} if axis >= 0 else {}
        integers = np.zeros_like(given["scale"], op.integer_dtype.numpy)
        return [given["input"], given["scale"], given.get("zero_point", integers)], along
    x, w, bias = inputs["input"], inputs[op.factor], inputs.get("bias")
    xs, ws, ys = (given.get(f"{name}_scale") for name in ("input", "weights", "output"))
    xz, wz, yz = (given.get(f"{name}_zero") for name in ("input", "weights", "output"))
    wz = np.zeros_like(0 if ws is None else ws, w.dtype) if wz is None else wz
    if op.name == "convolution":
        pads = op.padding.lower + op.padding.upper
        window = {"strides": op.stride, "dilations": op.dilation, "pads": pads, "group": op.parts}
        return [x, w, xz, wz] if ws is None else [x, xs, xz, w, ws, wz, ys, yz, bias], window
    if op.name == "fully_connected":
        return [x, xs, xz, w, ws, wz, bias, ys, yz], {"transB": 1}
    flips = {f"trans{name.upper()}": int(op.is_transposed(name)) for name in "ab"}
    return {
        "MatMulInteger": ([x, w, xz, wz], {}),
        "QLinearMatMul": ([x, xs, xz, w, ws, wz, ys, yz], {}),
        "MatMulIntegerToFloat": (
            [x, w, xs, ws, xz, wz, bias if bias is None else bias.ravel()],
            {},
        ),
        "QGemm": ([x, xs, xz, w, ws, wz, bias, ys, yz], flips | {"alpha": op.alpha}),
    }[kind]


def assert_passes(cases, compute, left_out=()):
    statuses = Counter()
    for op in cases:
        for name, inputs in api.inputs(op.id):
            if name not in left_out:
                made = zip(op.output_tensors.items(), compute(op, inputs), strict=True)
                outputs = {key: each.reshape(tensor.shape) for (key, tensor), each in made}
                result = api.judge(op.id, inputs, outputs)
                assert result.status != "fail", f"{op.id}, {name}: {result.message}"
                statuses[str(result.status)] += 1
    assert statuses["pass"] > statuses.total() / 2


def as_node(kind, run):
    return lambda op, inputs: run(*model_of(op, kind, *node_of(op, kind, inputs)))


def drawn(pattern):
    """Random sizes for its braces, and one of the cases that it then names."""
    for seed in range(CASES):
        rng = Random(seed)
        sizes = {name: rng.choice((1, 2, 5, 16, 33, 70)) for name in "mnk"}
        scheme = rng.choice(("tensor", "channel"))
        text = pattern.format(**sizes, pads=rng.choice(("0", "1", "2x0x1x3")), scheme=scheme)
        yield parse_case(rng.choice(api.case_ids(text)))


# Without VNNI, ONNX Runtime adds pairs of u8 by i8 products in 16 bits, where they saturate.
SAME_SIGNS = ("dtype=u8:weights_dtype=u8", "dtype=i8")
CONVOLUTION = (
    "convolution:input=2x6x7x9:filters=6,18:window=1,3x2:padding={pads}:stride=1,2x1:dilation=1,1x2"
    ":groups=1,3,6:affine=yes"
)
BATCHES = "gemm:input=2x3x{m}x{k}+1x1x{k}x{n}:affine=yes"
SCALES = "quant={scheme}:weights_zero=none,{scheme}"
LAYERS = [
    ("ConvInteger", f"{CONVOLUTION}:bias=none:out_dtype=i32:weights_zero=none,tensor"),
    ("QLinearConv", f"{CONVOLUTION}:bias_dtype=i32:quant={{scheme}}:weights_zero=none,tensor"),
    (
        "MatMulInteger",
        "gemm:input=3x{m}x{k}+3x{k}x{n}:affine=yes:out_dtype=i32:weights_zero=tensor",
    ),
    ("MatMulInteger", "gemm:input={m}x{k}+{k}x{n}:affine=yes:out_dtype=i32:weights_zero=each"),
    ("QLinearMatMul", f"gemm:input={{m}}x{{k}}+{{k}}x{{n}}:affine=yes:{SCALES}"),
    (
        "MatMulIntegerToFloat",
        f"gemm:input={{m}}x{{k}}+{{k}}x{{n}}+1x{{n}}:affine=yes:{SCALES}:out_dtype=f32",
    ),
    (
        "QGemm",
        "gemm:input={k}x{m}+{n}x{k}+1x{n}:transpose=ab:alpha=1,-0.3:affine=yes:bias_dtype=i32"
        f":{SCALES}:out_dtype=f32",
    ),
    (
        "QGemm",
        f"fully_connected:input={{m}}x{{k}}:outputs={{n}}:affine=yes:bias_dtype=i32:{SCALES}",
    ),
]


@pytest.mark.parametrize(("kind", "pattern"), LAYERS)
def test_onnx_runtime_on_layers(kind, pattern):
    cases = [op for signs in SAME_SIGNS for op in islice(drawn(f"{pattern}:{signs}"), CASES // 4)]
    assert_passes(cases, as_node(kind, by_onnx_runtime))


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("ConvInteger", f"{CONVOLUTION}:bias=none:out_dtype=i32:weights_zero=channel"),
        ("QLinearConv", f"{CONVOLUTION}:bias_dtype=i32:{SCALES}:out_dtype=i8,u8"),
        ("MatMulInteger", f"{BATCHES}:out_dtype=i32:weights_zero=each"),
        ("QLinearMatMul", f"{BATCHES}:{SCALES}:out_dtype=i8,u8"),
    ],
)
def test_the_reference_evaluator_on_layers_of_any_signedness(kind, pattern):
    cases = islice(drawn(f"{pattern}:dtype=i8,u8:weights_dtype=each"), CASES // 4)
    # Its QLinearConv adds the zero point before it rounds, which moves the ties of exact patterns.
    exact = ("signs", "ties", "sparse_inputs", "sparse_weights", "corrections")
    assert_passes(cases, as_node(kind, by_reference_evaluator), exact * (kind == "QLinearConv"))


def small_cases(name, takes):
    cases = (random_case(name, seed, activations=False) for seed in count())
    return islice((op for op in cases if np.prod(op.input) < 5000 and takes(op)), CASES)


def has_node(op):
    """In opset 21, scales have the type of the floats."""
    floats = op.dtype if op.dtype.is_float else op.out_dtype
    return floats != "bf16" and getattr(op, "scale_dtype", "f32") == floats


@pytest.mark.parametrize("run", [by_onnx_runtime, by_reference_evaluator])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("quantise", "QuantizeLinear"),
        ("dequantise", "DequantizeLinear"),
        ("dynamic_quantise", "DynamicQuantizeLinear"),
    ],
)
def test_onnx_on_conversions(name, kind, run):
    # The evaluator converts to int32 before it clamps.
    left_out = ["huge"] if run is by_reference_evaluator else []
    assert_passes(small_cases(name, has_node), as_node(kind, run), left_out)


def test_pytorch_on_conversions():
    def compute(op, inputs):
        data, scale = (torch.from_numpy(inputs[name]) for name in ("input", "scale"))
        zero = torch.from_numpy(inputs.get("zero_point", np.zeros(scale.shape))).long()
        dtype = getattr(torch, op.integer_dtype.numpy.name)
        axis = op.tensors["input"].axes.index(op.axis)
        convert = getattr(_decomposed, f"{op.name[:-2]}ze_per_channel")
        return [convert(data, scale, zero, axis, *op.integer_dtype.limits, dtype)]

    def takes(op):
        return op.axis != "none" and not op.block and has_node(op) and op.scale_dtype == "f32"

    assert_passes([*small_cases("quantise", takes), *small_cases("dequantise", takes)], compute)
