"""The references against PyTorch. `tox -e pytorch` runs this file."""

import numpy as np
import pytest
import torch
from random_cases import random_case
from torch.nn import functional

from clverify.harness.verdict import judge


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


def fully_connected(op, input, weights, bias=0):
    return functional.linear(input.flatten(1), weights.flatten(1)) + bias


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


PEERS = [
    convolution,
    fully_connected,
    fully_connected_grad_input,
    fully_connected_grad_weights,
    softmax,
    batch_norm,
]


def float_cases(peer):
    cases = (random_case(peer.__name__, seed, activations=False) for seed in range(200))
    return [
        op
        for op in cases
        if op.dtype.is_float and getattr(op, "count", 2) > 1 and len(op.output_tensors) == 1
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


@pytest.mark.parametrize("peer", PEERS)
def test_float32_results_raise_no_false_alarm(peer):
    for op in float_cases(peer):
        for pattern in op.patterns():
            inputs = op.generate(pattern, 0)
            with np.errstate(over="ignore"):
                output = computed(peer, op, inputs, torch.float32).astype(op.out_dtype.numpy)
            (verdict,) = judge(op, inputs, [{"output": output}])
            assert verdict.failure is None, (op.id, pattern.name)
