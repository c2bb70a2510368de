"""Weight formats and their products against gguf, ONNX Runtime's MatMulNBits and PyTorch."""

from random import Random

import gguf
import numpy as np
import pytest
import torch
from built_in import parse_case, random_case
from formatted_models import assert_passes, dequantising, failures, layer, quantising, verdicts
from onnx import helper, numpy_helper
from peers.of_onnx_runtime import session_of

from clverify.harness import api
from clverify.reference.tensors.formats.gguf import GGUF_FORMATS

NAMES = [each.name for each in GGUF_FORMATS]


def by_gguf(op, inputs):
    with np.errstate(all="ignore"):
        return gguf.dequantize(
            inputs["weights"], gguf.GGMLQuantizationType[op.weights.name.upper()]
        )


@pytest.mark.parametrize("name", NAMES)
def test_any_bytes_decode_as_in_gguf(name):
    op = parse_case(f"fully_connected:input=1x2048:outputs=200:weights={name}")
    shape = op.tensors["weights"].shape
    inputs = {"weights": np.random.default_rng(0).integers(0, 256, shape, np.uint8)}
    ours, theirs = op.dequantised(inputs), by_gguf(op, inputs)
    assert (
        (ours.view(np.uint32) == theirs.view(np.uint32)) | np.isnan(ours + 0) & np.isnan(theirs)
    ).all()


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4"])
def test_weights_that_gguf_quantised_are_judged(name):
    """Their offsets nearly cancel their codes, as in a real file."""
    case, rng = (
        f"fully_connected:input=4x256:outputs=32:bias=none:weights={name}",
        np.random.default_rng(1),
    )
    real = rng.normal(0, 0.02, (32, 256)).astype(np.float32)
    inputs = {"input": rng.normal(0, 1, (4, 256)).astype(np.float32)}
    inputs["weights"] = gguf.quantize(real, gguf.GGMLQuantizationType[name.upper()])
    op = parse_case(case)
    assert (
        api.judge(case, inputs, {"output": inputs["input"] @ by_gguf(op, inputs).T}).status
        == "pass"
    )
    assert api.judge(case, inputs, {"output": inputs["input"] @ real.T}).status == "fail"
    in_8_bits = {"output": layer(quantising(32, sums="given"))(op, inputs)}
    assert api.judge(case, inputs, in_8_bits).status == "fail"
    assert api.judge(case, inputs, in_8_bits, arithmetic="int8_activations").status != "fail"


def test_gguf_quantises_the_input_within_the_declaration():
    def product(op, inputs):
        kind, given = gguf.GGMLQuantizationType.Q8_0, inputs["input"].astype(np.float32)
        return dequantising(
            op, inputs | {"input": gguf.dequantize(gguf.quantize(given, kind), kind)}
        )

    for seed, name in enumerate(NAMES):
        op = parse_case(f"fully_connected:input=3x1024:outputs=7:weights={name}")
        assert_passes(op.declaring(api.Arithmetic.INT8_ACTIVATIONS), layer(product), seed)


def by_onnx_runtime(level):
    def output(op, inputs):
        form, kind = op.weight_format, helper.np_dtype_to_tensor_dtype(op.dtype.numpy)
        stored = {name: each for name, each in inputs.items() if name != "input"}
        stored["weights"] = stored["weights"].reshape(op.outputs, -1, form.group * form.bits // 8)
        operands = ("input", "weights", "scales", "zero_points", "g_idx", "bias")
        node = helper.make_node(
            "MatMulNBits",
            [name if name in inputs else "" for name in operands],
            ["output"],
            domain="com.microsoft",
            K=op.terms,
            N=op.outputs,
            bits=form.bits,
            block_size=form.group,
            accuracy_level=level,
        )
        graph = helper.make_graph(
            [node],
            "product",
            [helper.make_tensor_value_info("input", kind, op.input)],
            [helper.make_tensor_value_info("output", kind, op.output_shape)],
            [numpy_helper.from_array(each, name) for name, each in stored.items()],
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return session_of(model.SerializeToString()).run(None, {"input": inputs["input"]})[0]

    return output


def grouped_case(seed):
    rng = Random(seed)
    bits = rng.choice((2, 4, 4, 8))
    keys = {
        "input": f"{rng.choice((1, 2, 9))}x{rng.choice((16, 40, 64, 100, 384, 1000))}",
        "outputs": rng.choice((1, 5, 16, 33)),
        "weights": f"int{bits}",
        "group": rng.choice((16, 32, 64, 128, 256)),
        # It has zero points in floats only for four bits.
        "zero_points": rng.choice(("none", "packed", "float")[: 3 if bits == 4 else 2]),
        "bias": rng.choice(("feature", "none")),
        "dtype": rng.choice(("f32", "f32", "f16")),
    }
    return parse_case(":".join(["fully_connected", *(f"{k}={v}" for k, v in keys.items())]))


@pytest.mark.parametrize("seed", range(24))
def test_mat_mul_n_bits(seed):
    op = grouped_case(seed)
    assert_passes(op, by_onnx_runtime(0), seed)
    assert_passes(op.declaring(api.Arithmetic.INT8_ACTIVATIONS), by_onnx_runtime(4), seed)


def test_accuracy_level_4_needs_its_declaration():
    op = parse_case("fully_connected:input=2x256:outputs=16:weights=int4")
    assert failures(verdicts(op, by_onnx_runtime(4)))


def by_pytorch(op, inputs):
    is_gguf = op.weights and op.weights.name in NAMES
    decoded = by_gguf(op, inputs) if is_gguf else op.dequantised(inputs)
    weights = torch.from_numpy(decoded.reshape(op.weights_shape))
    data = torch.from_numpy(inputs["input"].astype(np.float32))
    if op.name == "experts":
        rows = data.reshape(op.input[0], -1, op.terms, 1)
        result = (weights[torch.from_numpy(inputs["ids"]).long()] @ rows)[..., 0]
    else:
        result = data @ weights.T + torch.from_numpy(np.asarray(inputs.get("bias", 0), np.float32))
    with np.errstate(all="ignore"):
        return result.numpy().astype(op.out_dtype.numpy)


@pytest.mark.parametrize("name", ["fully_connected", "experts"])
def test_pytorch_on_random_cases(name):
    cases = (random_case(name, seed, activations=False) for seed in range(200))
    for seed, op in enumerate([op for op in cases if op.weights][:25]):
        assert_passes(op, by_pytorch, seed)
