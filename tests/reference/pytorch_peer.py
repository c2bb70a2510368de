"""The references against PyTorch. `tox -e pytorch` runs this file."""

from collections import Counter
from functools import reduce

import numpy as np
import pytest
import torch
from built_in import cases_matching, random_case
from torch.nn import functional

from clverify.harness import api

# When threads make MKL's first call together, one can get a kernel of low accuracy:
# https://github.com/pytorch/pytorch/issues/188792
torch.set_num_threads(1)


def convolution(op, input, weights, bias=None):
    sides = reversed(list(zip(op.padding.lower, op.padding.upper, strict=True)))
    sides = [amount for side in sides for amount in side]
    padded = functional.pad(input, [max(amount, 0) for amount in sides])
    cropped = functional.pad(padded, [min(amount, 0) for amount in sides])
    convolve = getattr(functional, f"conv{len(op.window)}d")
    sums = convolve(cropped, weights, None, op.stride, 0, op.dilation, op.parts)
    if bias is None:
        return sums
    return sums + (bias if op.bias == "output" else bias.reshape(-1, *(1,) * len(op.window)))


def fully_connected(op, input, weights, bias=None):
    return functional.linear(input.flatten(1), weights.flatten(1), bias)


def fully_connected_grad_input(op, output_grad, weights):
    forward = torch.zeros(op.input, dtype=weights.dtype, requires_grad=True)
    functional.linear(forward.flatten(1), weights.flatten(1)).backward(output_grad)
    return forward.grad


def fully_connected_grad_weights(op, input, output_grad):
    weights = torch.zeros(op.output_shape, dtype=input.dtype, requires_grad=True)
    functional.linear(input.flatten(1), weights.flatten(1)).backward(output_grad)
    return weights.grad


def softmax(op, input):
    if op.axis in ("fyx", "all"):
        return input.flatten(1 if op.axis == "fyx" else 0).softmax(-1).reshape(op.input)
    return input.softmax(op.input_tensors["input"].axes.index(op.axis))


def batch_norm(op, input, mean=None, variance=None, scale=None, shift=None):
    computed = op.stats == "computed"
    return functional.batch_norm(
        input, mean, variance, scale, shift, computed, eps=op.effective_epsilon
    )


def gemm(op, input, input_1, bias=0):
    a, b = (m.mT if op.is_transposed(n) else m for n, m in zip("ab", (input, input_1), strict=True))
    return op.alpha * (a @ b) + op.beta * bias


def eltwise(op, **inputs):
    names = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum"}
    return reduce(getattr(torch, names.get(op.mode, op.mode)), inputs.values())


def pooling(op, input):
    rank, geometry = len(op.window), (op.window, op.stride, op.padding.lower)
    if op.mode == "max":
        return getattr(functional, f"max_pool{rank}d")(input, *geometry, op.dilation, op.ceil)
    return getattr(functional, f"avg_pool{rank}d")(input, *geometry, op.ceil, op.mode != "average")


def mvn(op, input, scale=None, shift=None):
    shape = op.input[-len(op.reduced_axes) :]
    affine = (None if each is None else each.reshape(shape) for each in (scale, shift))
    return functional.layer_norm(input, shape, *affine, op.epsilon)


def lrn(op, input):
    return functional.local_response_norm(input, op.size, op.alpha, op.beta, op.k)


def has_peer(op):
    match op.name:
        case "pooling":
            sides = zip(op.padding.lower, op.padding.upper, op.window, op.input[2:], strict=True)
            is_dense = op.mode == "max" or max(op.dilation) == 1
            return is_dense and all(
                low == high <= n // 2 and n <= size for low, high, n, size in sides
            )
        case "mvn":
            return op.reduced_axes[-1] == len(op.input) - 1 and op.scale_shift != "feature"
        case "lrn":  # PyTorch's even windows lean the other way
            return op.size % 2 and len(op.input) > 2
    return len(op.output_tensors) == 1


def gelu_without_onednn(values):
    """With AVX-512, oneDNN's is wrong: NaN for infinity, and infinity for 3e38."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return functional.gelu(values)


ACTIVATIONS = {
    "gelu": gelu_without_onednn,
    "none": torch.clone,
    "relu_negative_slope": functional.leaky_relu,
    "elu": functional.elu,
    "linear": lambda v, m, n: m * v + n,
    "logistic": torch.sigmoid,
    "hyperbolic_tan": torch.tanh,
    "softrelu": functional.softplus,
    "not": lambda v: (v == 0).float(),
}


def activation(op, input):
    name = op.activation.name
    return (ACTIVATIONS.get(name) or getattr(torch, name))(input, *op.activation.parameters)


PEERS = [
    convolution,
    fully_connected,
    fully_connected_grad_input,
    fully_connected_grad_weights,
    softmax,
    batch_norm,
    gemm,
    eltwise,
    pooling,
    mvn,
    lrn,
]


def float_cases(peer):
    seeds = range(500 if peer is pooling else 200)
    cases = (random_case(peer.__name__, seed, activations=False) for seed in seeds)
    return [
        op for op in cases if op.dtype.is_float and getattr(op, "count", 2) > 1 and has_peer(op)
    ]


def computed(peer, op, inputs, dtype):
    return peer(op, **{k: torch.from_numpy(v).to(dtype) for k, v in inputs.items()}).numpy()


@pytest.mark.parametrize("peer", PEERS)
def test_float64_results_agree(peer):
    cases = float_cases(peer)
    assert len(cases) > 40
    for op in cases:
        inputs = op.generate(op.patterns()[-1], 0)
        expected = computed(peer, op, inputs, torch.float64)
        np.testing.assert_allclose(
            op.evaluate(inputs)["output"], expected, 1e-9, 1e-9, err_msg=op.id
        )


def assert_no_false_alarm(peer, cases, dtype, arithmetic=()):
    statuses = Counter()
    for op in cases:
        for name, inputs in api.inputs(op.id, arithmetic=arithmetic):
            outputs = {"output": computed(peer, op, inputs, dtype)}
            result = api.judge(op.id, inputs, outputs, arithmetic=arithmetic)
            assert result.status != "fail", f"{op.id}, {name}: {result.message}"
            statuses[str(result.status)] += 1
    print(f"\n{peer.__name__} in {dtype}: {dict(statuses)}")
    assert statuses["pass"] > statuses.total() / 3


@pytest.mark.parametrize("peer", PEERS)
def test_float32_results_raise_no_false_alarm(peer):
    assert_no_false_alarm(peer, float_cases(peer), torch.float32)


@pytest.mark.parametrize(
    ("peer", "arithmetic"), [(fully_connected, ""), (softmax, "f16_sums"), (batch_norm, "f16_sums")]
)
def test_float16_results_raise_no_false_alarm(peer, arithmetic):
    """PyTorch keeps the terms of a softmax, and batch statistics, in the tensors' own type."""
    cases = [op for op in float_cases(peer) if op.dtype == op.out_dtype == "f16"]
    assert_no_false_alarm(peer, cases, torch.float16, arithmetic)


def test_activations_raise_no_false_alarm():
    cases = cases_matching("activation:input=8x500:dtype=f32,f16:activation=each")
    assert_no_false_alarm(
        activation, [c for c in cases if not c.activation.is_gradient], torch.float32
    )
