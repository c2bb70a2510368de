"""Quantised ops in NumPy's f32. `way` names another right algorithm, or a fault."""

import numpy as np

f32 = np.float32


def _saturated(steps, zero, dtype, way):
    """From a quotient to the output."""
    least, most = dtype.limits
    rounding = {
        "ties away": lambda: np.copysign(np.floor(np.abs(np.float64(steps)) + 0.5), steps) + zero,
        "floor of a half more": lambda: (
            np.where(steps % 1 == 0.5, np.rint(steps), np.floor(steps + f32(0.5))) + zero
        ),
        "zero before rounding": lambda: np.rint(np.float64(steps) + zero),
        "zero after saturating": lambda: np.rint(steps).clip(least, most) + zero,
        "through int": lambda: (np.rint(steps) + 2**31) % 2**32 - 2**31 + zero,
        "symmetric clamp": lambda: np.maximum(np.rint(steps) + zero, least + 1),
    }
    whole = rounding.get(way, lambda: np.rint(steps) + zero)()
    return np.nan_to_num(whole).clip(least, most).astype(dtype.numpy)


def _sums(op, way, input, weights, input_zero, weights_zero):
    """Of a convolution along one axis."""
    if way == "signed input":
        input, input_zero = input.view(np.int8), input_zero.view(np.int8)
    if way == "signed weights":
        weights = weights.view(np.int8)
    x, w, zx, zw = (each.astype(np.int64) for each in (input, weights, input_zero, weights_zero))
    zx = 0 * zx if way == "no input zero" else zx
    zw = {"first weights zero": zw[:1], "no weights zero": 0 * zw}.get(way, zw)[:, None]
    sides = [(0, 0), (0, 0), op.padding.lower + op.padding.upper]
    x = np.pad(x, sides, constant_values=0 if way == "padding is 0" else zx[0])
    x = np.lib.stride_tricks.sliding_window_view(x, op.window, 2)
    if way == "8-bit differences":
        return np.einsum("bfxk,ofk->box", np.int64((x - zx).astype(np.int8)), w - zw[..., None])
    held = {"16-bit correction": np.int16, "float correction": f32}.get(way, np.int64)
    of_columns = np.int64((zx * (w - zw[..., None]).sum((1, 2))[:, None]).astype(held))
    return np.einsum("bfxk,ofk->box", x, w) - zw * x.sum((1, 3))[:, None] - of_columns


def convolution(op, way, input, weights, input_zero, weights_zero=None, bias=None, **scales):
    weights_zero = np.zeros(1) if weights_zero is None else weights_zero
    sums = _sums(op, way, input, weights, input_zero, weights_zero)
    sums = sums if bias is None else sums + bias[:, None]
    if op.out_dtype == "i32":
        return np.int32(np.float64(f32(sums)) if way == "through floats" else sums)
    first, second = scales["input_scale"], scales["weights_scale"][:, None]
    last = scales["output_scale"][:, None]
    if way == "one multiplier":
        steps = f32(sums) * (first * second / last)
    elif way == "reciprocal":
        steps = f32(sums) * first * second * (1 / last)
    else:
        steps = f32(sums) * (first * second) / last
    return _saturated(steps, f32(scales["output_zero"])[:, None], op.out_dtype, way)


def _by_element(op, way, values):
    """For scales along the last axis."""
    places = np.arange(op.input[-1])
    if way == "even blocks":
        return values[..., places * values.shape[-1] // len(places)]
    return values[..., places // (op.block or 1)]


def quantise(op, way, input, scale, zero_point):
    scale, zero = _by_element(op, way, scale), f32(_by_element(op, way, zero_point))
    kind = {"in the scale's type": scale.dtype, "in f16": np.float16}.get(way, f32)
    input, scale = input.astype(kind), scale.astype(kind)
    steps = input * (1 / scale) if "reciprocal" in way else input / scale
    if way == "f16 reciprocal":
        steps = np.float16(input) * np.float16(1 / scale)
    return _saturated(f32(steps), zero, op.out_dtype, way)


def dequantise(op, way, input, scale, zero_point):
    scale, zero = f32(_by_element(op, way, scale)), _by_element(op, way, zero_point)
    if way == "two products":
        return f32(input) * scale - f32(zero) * scale
    return f32(input - zero if way == "own type" else f32(input) - zero) * scale


def dynamic_quantise(op, way, input):
    seen = input.flat[:-1] if way == "last left out" else input
    least, most = seen.min(), seen.max()
    if way != "range without 0":
        least, most = min(least, f32(0)), max(most, f32(0))
    width = most - least + f32(1e-12 if way == "epsilon" else 0)
    scale = (
        width * f32(1 / 255) if way == "reciprocal" else width / f32(256 if way == "256" else 255)
    )
    scale = f32(1) if width == 0 and way != "empty range" else scale
    zero = _saturated(-least / scale, 0, op.out_dtype, way)
    steps = input * (255 / width) if way == "reciprocal" and width else input / scale
    output = _saturated(steps, f32(zero), op.out_dtype, way)
    return {"output": output, "scale": np.array([scale]), "zero_point": np.array([zero])}
