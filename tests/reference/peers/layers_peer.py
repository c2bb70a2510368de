"""rms_norm, rope, glu and the norms of mvn, against PyTorch and ONNX Runtime."""

from functools import partial

import numpy as np
import pytest
import torch
from built_in import cases_matching, random_case
from onnx import helper
from peers.of_onnx_runtime import session_of
from peers.of_pytorch import applied
from torch.nn import functional

from clverify.harness import api


def with_sum(op, output, total):
    return {"output": output} | ({"sum": total} if op.sum == "yes" else {})


def torch_rms_norm(op, input, scale=None, residual=0, bias=0):
    total = input + residual + bias
    weight = 1 + scale if op.scale == "plus_one" else scale
    return with_sum(op, functional.rms_norm(total, op.input[-1:], weight, op.epsilon), total)


def torch_mvn(op, input, scale=None, shift=None, residual=0, bias=0):
    if op.groups > 1:
        sizes = op.input[0], op.input[1], input[0, 0].numel(), op.groups
        made = torch.native_group_norm(input.contiguous(), scale, shift, *sizes, op.epsilon)
    else:
        input = input + residual + bias
        made = torch.native_layer_norm(input, op.input[-1:], scale, shift, op.epsilon)
    statistics = {"mean": made[1].ravel(), "inv_var": made[2].ravel()} if op.mean_inv_var else {}
    return with_sum(op, made[0], input) | statistics


def torch_rope(op, input, positions=None, cosines=None, sines=None, factors=1):
    """A pair is a complex number, and turning it is a product."""
    if op.angles == "base":
        exponents = torch.arange(0, op.rotated, 2, dtype=input.dtype) / op.rotated
        at = torch.arange(op.tokens)[None] if positions is None else positions
        angles = at[..., None] * (op.frequency_scale / op.base**exponents / factors)
        turns = torch.polar(torch.full_like(angles, op.magnitude), angles)
    else:
        turns = torch.complex(cosines, sines)
        turns = turns if positions is None else turns[positions]
    axis = -2 if op.pairs == "halves" else -1
    pairs = input[..., : op.rotated].unflatten(-1, (2, -1) if axis == -2 else (-1, 2))
    turned = torch.complex(*pairs.unbind(axis)) * turns.unsqueeze(op.order.index("h"))
    parts = torch.stack((turned.real, turned.imag), axis).flatten(-2)
    return {"output": torch.cat((parts, input[..., op.rotated :]), -1)}


def torch_glu(op, input, input_1):
    gate = applied(op.gate, input.clamp(max=op.limit))
    return {"output": gate * (input_1.clamp(-op.limit, op.limit) + op.up_offset)}


def by_pytorch(op, inputs, dtype):
    tensors = {
        name: torch.from_numpy(v)
        if v.dtype.kind == "i"
        else torch.tensor(v.astype(float)).to(dtype)
        for name, v in inputs.items()
    }
    made = globals()[f"torch_{op.name}"](op, **tensors)
    return {name: values.double().numpy() for name, values in made.items()}


def pytorch_takes(op):
    if op.name == "mvn":
        is_layer_norm = op.reduced_axes == (len(op.input) - 1,) and op.scale_shift != "feature"
        return (op.groups > 1 or is_layer_norm) and op.epsilon_on == "variance" and op.count > 1
    return True


def drawn(name, takes, count):
    cases = (random_case(name, seed, activations=False) for seed in range(100 * count))
    taken = filter(takes, cases)
    return [next(taken) for _ in range(count)]


def assert_passes(op, compute, arithmetic=()):
    statuses = set()
    for name, inputs in api.inputs(op.id, arithmetic=arithmetic):
        result = api.judge(op.id, inputs, compute(op, inputs), arithmetic=arithmetic)
        assert result.status != "fail", f"{op.id}, {name}: {result.message}"
        statuses.add(str(result.status))
    assert "pass" in statuses, op.id


@pytest.mark.parametrize("name", ["rms_norm", "mvn", "rope", "glu"])
def test_pytorch_agrees_in_f64_and_passes_in_f32(name):
    for op in drawn(name, pytorch_takes, 20):
        inputs = op.generate(op.typical, 0)
        made = by_pytorch(op, inputs, torch.float64)
        for output, values in op.evaluate(inputs).items():
            np.testing.assert_allclose(values, made[output], 1e-9, 1e-9, err_msg=op.id)
        assert_passes(op, partial(by_pytorch, dtype=torch.float32))


@pytest.mark.parametrize(("name", "dtype"), [("f16", torch.float16), ("bf16", torch.bfloat16)])
@pytest.mark.parametrize(
    "case", ["rms_norm:input=4x576:scale=each:residual=each", "glu:input=4x576+4x576"]
)
def test_pytorch_passes_in_16_bits(case, name, dtype):
    for op in cases_matching(f"{case}:dtype={name}"):
        assert_passes(op, partial(by_pytorch, dtype=dtype), f"{name}_steps")


def run_node(kind, arrays, outputs=1, domain="", **attributes):
    names = [f"input_{n}" for n in range(len(arrays))]
    results = [f"output_{n}" for n in range(outputs)]
    typed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in zip(names, arrays, strict=True)
    ]
    node = helper.make_node(kind, names, results, domain=domain, **attributes)
    graph = helper.make_graph(
        [node], kind, typed, map(helper.make_empty_tensor_value_info, results)
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
    return session_of(model.SerializeToString()).run(None, dict(zip(names, arrays, strict=True)))


def by_onnx_runtime(op, inputs):
    def given(*names):
        return [inputs[name] for name in names if name in inputs]

    if op.name == "rope":
        arrays = given("input", "cosines", "sines") + [
            v.astype(np.int64) for v in given("positions")
        ]
        keys = {"interleaved": int(op.pairs == "neighbours"), "rotary_embedding_dim": op.rotated}
        if op.order == "bshd":
            arrays[0], keys["num_heads"] = arrays[0].reshape(*op.input[:2], -1), op.heads
        return {"output": run_node("RotaryEmbedding", arrays, **keys)[0].reshape(op.input)}
    if op.residual:
        kind = "SkipLayerNormalization" if op.name == "mvn" else "SkipSimplifiedLayerNormalization"
        arrays = given("input", "residual", "scale", "shift", "bias")
        made = run_node(kind, arrays, 4, "com.microsoft", epsilon=op.epsilon)
        return with_sum(op, made[0], made[3])
    arrays = given("input", "scale", "shift")
    if op.name == "rms_norm":
        made = run_node("RMSNormalization", arrays, epsilon=op.epsilon)
    elif op.axis == "byx":
        made = run_node("MeanVarianceNormalization", arrays)
    elif op.groups > 1:
        made = run_node("GroupNormalization", arrays, num_groups=op.groups, epsilon=op.epsilon)
    else:
        made = run_node("LayerNormalization", arrays, 3, epsilon=op.epsilon)
        return {"output": made[0], "mean": made[1].ravel(), "inv_var": made[2].ravel()}
    return {"output": made[0]}


def onnx_takes(op):
    if op.dtype != "f32" or op.out_dtype != "f32":
        return False
    if op.name == "rope":
        return op.angles == "tables" and op.table_dtype == "f32" and op.head_size % 2 == 0
    return op.scale == "yes" and (len(op.input) <= 3 or not op.residual)


@pytest.mark.parametrize("name", ["rms_norm", "rope"])
def test_onnx_runtime_passes(name):
    for op in drawn(name, onnx_takes, 12):
        assert_passes(op, by_onnx_runtime)


@pytest.mark.parametrize(
    "case",
    [
        "input=2x5x96:scale_shift=yes,scale_only:mean_inv_var=yes",
        "input=2x5x96:scale_shift=yes:residual=yes:bias=each",
        "input=2x12x5x3:groups=4:scale_shift=feature",
        # It leaves out the specification's epsilon of 1e-9.
        "input=3x4x5x6:axis=byx:epsilon=0",
    ],
)
def test_the_norms_of_onnx_runtime_pass(case):
    """Some of them take the variance in one pass."""
    for op in cases_matching(f"mvn:{case}"):
        assert_passes(op, by_onnx_runtime, "one_pass_variance")
