"""Products with formatted weights in NumPy, in the ways that kernels work them out."""

import numpy as np
from ml_dtypes import bfloat16

from clverify.harness.verdict.elements import judge

F32 = np.float32


def in_turn(terms):
    """The sum along the last axis, with a rounding after each term."""
    return np.cumsum(terms, -1, dtype=terms.dtype)[..., -1]


def in_runs(values, length):
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % length)))
    return padded.reshape(len(values), -1, length)


def parts(op, inputs):
    """Codes, scales, zeros and offsets in f32."""
    codes, scales, zeros, offsets = op.weight_format.codes(op.stored_rows(inputs, slice(None)))
    return codes.astype(F32), scales, F32(zeros), F32(0 if offsets is None else offsets)


def dequantising(op, inputs):
    return in_turn(inputs["input"].astype(F32)[:, None] * op.dequantised(inputs))


def scaling_afterwards(op, inputs):
    """d * (sum(q * x) - z * sum(x)) + m * sum(x) for each group."""
    codes, scales, zeros, offsets = parts(op, inputs)
    x = in_runs(inputs["input"].astype(F32), codes.shape[-1])[:, None]
    shift = zeros * in_turn(x) if zeros.any() else 0
    offset = offsets * in_turn(x) if offsets.any() else 0
    return in_turn(scales * (in_turn(codes * x) - shift) + offset)


def each_part_apart(op, inputs):
    """Three sums over the whole row, which cancel only at the end."""
    codes, scales, zeros, offsets = parts(op, inputs)
    x = in_runs(inputs["input"].astype(F32), codes.shape[-1])[:, None]
    others = [each[..., None] for each in (-scales * zeros, offsets) if np.nan_to_num(each).any()]
    terms = (factor * x for factor in (scales[..., None] * codes, *others))
    return sum(in_turn(each.reshape(*each.shape[:2], -1)) for each in terms)


def quantising(length, scale_type=np.float16, sums="none"):
    """With the input in 8-bit blocks. `sums` are kept in f16: "rounded" inputs', or the "given"."""

    def product(op, inputs):
        codes, scales, zeros, offsets = parts(op, inputs)
        given = inputs["input"].astype(F32)
        blocks = in_runs(given, length or op.weight_format.block)
        step = np.abs(blocks).max(-1, keepdims=True) / F32(127)
        whole = np.rint(blocks * np.where(step > 0, 1 / step, 0))
        x = (whole * step.astype(scale_type)).reshape(len(given), -1)[:, : given.shape[1]]
        group, run = codes.shape[-1], min(32, codes.shape[-1])
        totals = in_runs(given if sums == "given" else x, run).sum(-1)
        totals = totals if sums == "none" else totals.astype(np.float16).astype(F32)
        totals = in_runs(totals, group // run).sum(-1)[:, None]
        dots = in_turn(codes * in_runs(x, group)[:, None])
        return in_turn(scales * (dots - zeros * totals) + offsets * totals)

    return product


def narrow(dtype, sums=F32):
    """With the input and each step of the weights rounded to that type."""

    def product(op, inputs):
        codes, *others = (each.astype(dtype) for each in parts(op, inputs))
        scales, zeros, offsets = (each[..., None] for each in others)
        weights = (codes * scales - zeros * scales + offsets).reshape(op.outputs, -1)
        terms = inputs["input"].astype(dtype).astype(sums)[:, None] * weights[:, : op.terms]
        return in_turn(terms.astype(sums)).astype(F32)

    return product


def in_bf16_operands(op, inputs):
    data, weights = (each.astype(bfloat16) for each in (inputs["input"], op.dequantised(inputs)))
    return in_turn(data.astype(F32)[:, None] * weights.astype(F32))


def flushing_scales(op, inputs):
    flushed = {name: each.copy() for name, each in inputs.items()}
    for scales in op.weight_format.stored_scales(op.stored_rows(flushed, slice(None))):
        scales[np.abs(scales) < 2.0**-14] = 0
    return dequantising(op, flushed)


def layer(product):
    """The whole of fully connected, as a function of the case and its inputs."""

    def output(op, inputs):
        with np.errstate(all="ignore"):
            total = product(op, inputs) + np.asarray(inputs.get("bias", 0), F32)
            return total.astype(op.out_dtype.numpy)

    return output


def verdicts(op, function, seed=0, essential=False):
    """By pattern, of a function that gives the output."""
    found = {}
    for pattern in op.patterns():
        if pattern.essential or not essential:
            inputs = op.generate(pattern, seed)
            (found[pattern.name],) = judge(op, inputs, [{"output": function(op, inputs)}])
    return found


def failures(found):
    return {name: verdict.failure for name, verdict in found.items() if verdict.faults}


def assert_passes(op, function, seed=0):
    found = verdicts(op, function, seed)
    assert failures(found) == {}, op.id
    essential = (pattern.name for pattern in op.patterns() if pattern.essential)
    assert any(found[name].informative for name in essential), op.id
