"""The references against results that SciPy computes another way."""

from itertools import count, islice

import numpy as np
import pytest
from built_in import random_case
from scipy import ndimage, signal, special, stats

from clverify.reference.ops import fully_connected_grad_input, fully_connected_grad_weights
from clverify.reference.ops.shared import set_rows
from clverify.reference.tensors import blocks


def per_feature(values, rank):
    return values if values.ndim > 1 else values.reshape(-1, *(1,) * (rank - 2))


def layer(op, sums, arrays):
    def vector(name, absent):
        return per_feature(arrays[name], sums.ndim) if name in arrays else absent

    scale = vector("weights_scale", 1) * vector("input_scale", 1)
    bias = vector("bias", 0) * (scale if op.bias_dtype == "i32" else 1)
    if op.affine:
        steps = (sums * scale + bias) / vector("output_scale", 1)
        return {"output": steps + vector("output_zero", 0)}
    return {"output": (sums * scale + bias) * vector("output_scale", 1)}


def centred(arrays):
    """The input and the weights, less their zero points."""
    zeros = arrays.get("weights_zero", np.zeros(1))
    weights = arrays["weights"].T - zeros
    return arrays | {"input": arrays["input"] - arrays.get("input_zero", 0), "weights": weights.T}


def convolution(op, arrays):
    arrays = centred(arrays)
    sides = list(zip(op.padding.lower, op.padding.upper, strict=True))
    data = np.pad(arrays["input"], [(0, 0), (0, 0), *np.maximum(sides, 0)])
    data = data[..., *(slice(max(0, -low), high if high < 0 else None) for low, high in sides)]
    spans = (np.array(op.window) - 1) * op.dilation + 1
    weights = np.zeros((*arrays["weights"].shape[:2], *spans))
    weights[..., *(slice(None, None, gap) for gap in op.dilation)] = arrays["weights"]
    groups = np.split(data, op.parts, axis=1)
    planes = [
        signal.correlate(groups[o * op.parts // op.filters], kernel[None], "valid", "fft")
        for o, kernel in enumerate(weights)
    ]
    sums = np.concatenate(planes, axis=1)[..., *(slice(None, None, step) for step in op.stride)]
    return layer(op, sums, arrays)


def fully_connected(op, arrays):
    axes, arrays = list(range(1, len(op.input))), centred(arrays)
    return layer(op, np.tensordot(arrays["input"], arrays["weights"], (axes, axes)), arrays)


def grad_input(op, arrays):
    return {"output": np.einsum("bo,o...->b...", arrays["output_grad"], arrays["weights"])}


def grad_weights(op, arrays):
    gradient = arrays["output_grad"]
    return {
        "output": np.einsum("bo,b...->o...", gradient, arrays["input"]),
        "bias_grad": gradient.sum(0),
    }


def batch_norm_grad(op, arrays):
    g, u = (np.moveaxis(arrays[name], 1, -1) for name in ("output_grad", "input"))
    others = tuple(range(g.ndim - 1))
    gradient = arrays["inv_var"] * (g - g.mean(others) - u * (g * u).mean(others))
    return {"output": np.moveaxis(gradient.clip(-op.clip, op.clip), -1, 1)}


def softmax(op, arrays):
    letters = {2: "bf", 3: "bfx", 4: "bfyx", 5: "bfzyx"}[len(op.input)]
    axes = {"all": None, "fyx": tuple(range(1, len(letters)))}.get(op.axis, letters.find(op.axis))
    logits, mask = arrays["input"] * op.scale, arrays.get("mask", 0)
    logits = np.where(mask, logits, -np.inf) if op.mask == "bool" else logits + mask
    return {"output": special.softmax(logits, axes)}


def batch_norm(op, arrays):
    data, epsilon = arrays["input"], op.epsilon
    features = np.moveaxis(data, 1, 0).reshape(data.shape[1], -1)
    if op.stats == "given":
        mean, variance = arrays["mean"], arrays["variance"]
        epsilon = max(epsilon, 7e-5) if op.dtype == "f16" else epsilon
    else:
        mean, variance = stats.tmean(features, axis=1), features.var(axis=1)
    inverse = (variance + epsilon) ** -0.5
    output = (data - per_feature(mean, data.ndim)) * per_feature(inverse, data.ndim)
    if op.scale_shift:
        output = output * per_feature(arrays["scale"], data.ndim)
        output += per_feature(arrays["shift"], data.ndim)
    return {"output": output, "mean": mean, "variance": variance, "inv_var": inverse}


def reorder(op, arrays):
    mean = per_feature(arrays["mean"], len(op.input)) if "mean" in arrays else 0
    return {"output": (arrays["input"] - mean).astype(np.float32)}


def pooling(op, arrays):
    """Padding holds NaN where it does not count, as does what a ceiling adds."""
    data, spatial = arrays["input"], tuple(range(2, len(op.input)))
    sides = [(0, 0), (0, 0), *zip(op.padding.lower, op.padding.upper, strict=True)]
    data = np.pad(data, sides, constant_values=0 if op.mode == "average_padded" else np.nan)
    data = np.pad(data, [(0, 0), (0, 0), *((0, n) for n in op.stride)], constant_values=np.nan)
    spans = (np.array(op.window) - 1) * op.dilation + 1
    every = np.lib.stride_tricks.sliding_window_view(data, spans, spatial)
    starts = (slice(0, n * s, s) for n, s in zip(op.output_shape[2:], op.stride, strict=True))
    windows = every[:, :, *starts, *(slice(None, None, gap) for gap in op.dilation)]
    pool = np.nanmax if op.mode == "max" else np.nanmean
    return {"output": pool(windows, tuple(range(-len(spatial), 0)))}


def eltwise(op, arrays):
    a, b, *_ = stacked = np.array(np.broadcast_arrays(*arrays.values()))
    with np.errstate(all="ignore"):
        binary = {"sub": a - b, "div": a / b, "pow": a**b}
    return {"output": binary[op.mode] if op.mode in binary else getattr(np, op.mode)(stacked, 0)}


def gemm(op, arrays):
    a, b = {"none": ("ik", "kj"), "a": ("ki", "kj"), "b": ("ik", "jk"), "ab": ("ki", "jk")}[
        op.transpose
    ]
    right = np.einsum(f"...{b}->...kj", arrays["input_1"]) - arrays.get("weights_zero", 0)
    product = np.einsum(
        f"...{a},...kj->...ij", arrays["input"] - arrays.get("input_zero", 0), right
    )
    scale = op.alpha * arrays.get("input_scale", 1) * arrays.get("weights_scale", 1)
    real = scale * product + (scale if op.bias_dtype == "i32" else op.beta) * arrays.get("bias", 0)
    return {"output": real / arrays.get("output_scale", 1) + arrays.get("output_zero", 0)}


def mvn(op, arrays):
    data = total = arrays["input"] + arrays.get("residual", 0) + arrays.get("bias", 0)
    rank, spatial = len(op.input), tuple(range(2, len(op.input)))
    named = {"x": (rank - 1,), "f": (1,), "yx": spatial, "fyx": (1, *spatial), "byx": (0, *spatial)}
    axes = named[op.axis]
    if op.groups > 1:
        data, axes = data.reshape(len(data), op.groups, -1), (2,)
    mean, spread = data.mean(axes, keepdims=True), data.std(axes, keepdims=True)
    is_inside = op.epsilon_on == "variance"
    inverse = 1 / (np.hypot(spread, op.epsilon**0.5) if is_inside else spread + op.epsilon)
    output = ((data - mean) * inverse).reshape(op.input)
    along = (1,) if op.scale_shift == "feature" else axes
    shape = [n if axis in along else 1 for axis, n in enumerate(op.input)]
    for name, apply in (("scale", np.multiply), ("shift", np.add)):
        if name in arrays:
            output = apply(output, arrays[name].reshape(shape))
    return {"output": output, "sum": total, "mean": mean.ravel(), "inv_var": inverse.ravel()}


def lrn(op, arrays):
    data, shift = arrays["input"], -1 if op.size % 2 == 0 else 0
    energy = ndimage.correlate1d(data**2, np.ones(op.size), 1, mode="constant", origin=shift)
    return {"output": data / (op.k + op.alpha * energy / op.size) ** op.beta}


def concatenation(op, arrays):
    return {"output": np.concatenate([*arrays.values()], op.tensors["input"].axes.index(op.axis))}


def permute(op, arrays):
    return {"output": np.einsum(f"{op.tensors['input'].axes}->{op.order}", arrays["input"])}


def reduce(op, arrays):
    axes, data = op.reduced_axes, arrays["input"]
    rows = np.moveaxis(data, axes, range(-len(axes), 0)).reshape(*op.output_shape, -1)
    if op.ties == "last":
        return {"output": op.members - 1 - getattr(np, op.mode)(rows[..., ::-1], -1)}
    if norm := {"l1": (1, 1), "l2": (2, 1), "sum_squares": (2, 2)}.get(op.mode):
        return {"output": np.linalg.norm(rows, norm[0], -1) ** norm[1]}
    return {"output": getattr(np, op.mode)(rows, -1)}


PEERS = {
    **{peer.__name__: peer for peer in (pooling, eltwise, gemm, mvn, lrn, concatenation, permute)},
    "convolution": convolution,
    "fully_connected": fully_connected,
    "fully_connected_grad_input": grad_input,
    "fully_connected_grad_weights": grad_weights,
    "batch_norm_grad": batch_norm_grad,
    "softmax": softmax,
    "batch_norm": batch_norm,
    "reorder": reorder,
    "reduce": reduce,
}


def has_real_result(op):
    """These peers work in float64. test_exact_cases.py has one that works in integers."""
    if op.name == "reduce":
        return op.dtype.is_float
    if getattr(op, "weights", None):  # peers/weights_peer.py decodes these with other libraries
        return False
    return op.name not in ("eltwise", "reorder") or not op.exact_by


def seeded_cases(name, first_seed, number):
    cases = ((random_case(name, seed, activations=False), seed) for seed in count(first_seed))
    return islice((each for each in cases if has_real_result(each[0])), number)


def assert_agrees(op, seed):
    inputs = op.generate(op.patterns()[-1], seed)
    peer = PEERS[op.name](op, {name: values.astype(float) for name, values in inputs.items()})
    for name, result in op.evaluate(inputs).items():
        margin = 1e-9 * np.abs(peer[name]).max(where=np.isfinite(peer[name]), initial=0) + 1e-9
        np.testing.assert_allclose(result, peer[name], rtol=1e-9, atol=margin, err_msg=op.id)


@pytest.mark.parametrize("name", PEERS)
def test_random_cases_agree(name):
    for op, seed in seeded_cases(name, 0, 60):
        assert_agrees(op, seed)


@pytest.mark.parametrize("name", PEERS)
def test_small_blocks_give_the_same_results(name, monkeypatch):
    for module in (blocks, fully_connected_grad_input, fully_connected_grad_weights):
        monkeypatch.setattr(module, "BLOCK_ELEMENTS", 150)
        monkeypatch.setattr(module, "OPERAND_ELEMENTS", 3000)
    monkeypatch.setattr(set_rows, "BLOCK_ELEMENTS", 150)
    for op, seed in seeded_cases(name, 100, 20):
        assert_agrees(op, seed)
