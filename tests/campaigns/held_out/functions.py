"""Held-out NumPy ops, each with one fault and a right twin.

A model wrote them from the ops' documentation, without sight of how cases or data are chosen.
They measure how many faults are found from an op and a function alone, so nothing should be tuned
on them. `make(faulty)` gives a function of the case and of its input tensors by name.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

Function = Callable[..., Any]


class HeldOut(NamedTuple):
    """A faulty function and its twin, the cases they take, and one on which they can differ."""

    name: str
    pattern: str
    make: Callable[[bool], Function]
    accepts: Callable[[Any], bool]
    witness: str


FUNCTIONS: list[HeldOut] = []

_TYPES = {"f32": np.float32, "f16": np.float16, "i8": np.int8, "u8": np.uint8}


def _held_out(pattern, witness, accepts=lambda op: True):
    """List the decorated `make` under its own name."""

    def register(make):
        FUNCTIONS.append(HeldOut(make.__name__, pattern, make, accepts, witness))
        return make

    return register


def _quiet(function):
    """Let NaN and infinity arise without a warning."""
    return np.errstate(all="ignore")(function)


def _wide(values):
    return values.astype(np.float64)


def _store(op, values):
    """Give values the output's type, rounding half away from zero and saturating for 8 bits."""
    dtype = _TYPES[op.out_dtype.value]
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        values = np.clip(np.nan_to_num(values), limits.min, limits.max)
        values = np.trunc(values + np.copysign(0.5, values))
    return values.astype(dtype)


def _output(op, values):
    return _store(op, values).reshape(op.output_shape)


def _in_order(inputs):
    return [inputs["input"], *(inputs[f"input_{i}"] for i in range(1, len(inputs)))]


def _planes(values):
    """Copy a tensor to f64, as (batch, features, the rest)."""
    return _wide(values).reshape(*values.shape[:2], -1)


def _matrix(values):
    return values.reshape(len(values), -1)


# Softmax


@_held_out("softmax:axis=f", "softmax:input=4x2048:axis=f")
def softmax_masked_first_block(faulty):
    """The online sum becomes NaN if a row's first 512 logits are all -inf, as with left padding."""

    @_quiet
    def softmax(op, input):
        logits = _planes(input)
        top, total = -np.inf, 0.0
        for start in range(0, logits.shape[1], 512):
            block = logits[:, start : start + 512]
            new_top = np.maximum(top, block.max(axis=1, keepdims=True))
            base = new_top if faulty else np.where(np.isneginf(new_top), 0, new_top)
            total = total * np.exp(top - base) + np.exp(block - base).sum(axis=1, keepdims=True)
            top = new_top
        return _output(op, np.exp(logits - top) / total)

    return softmax


@_held_out(
    "softmax:axis=x:dtype=f16",
    "softmax:input=2x4x13x13:axis=x:dtype=f16",
    lambda op: len(op.input) >= 3 and op.input[-1] <= 4096,
)
def softmax_finite_filler(faulty):
    """Rows are filled to 8 lanes with -10000, which takes a share of a row that is as low."""

    @_quiet
    def softmax(op, input):
        classes = input.shape[-1]
        rows = _wide(input).reshape(-1, classes)
        top = rows.max(axis=1, keepdims=True)
        spare, filler = -classes % 8, -10000.0 if faulty else -np.inf
        if spare:
            top = np.maximum(top, filler)
        powers = np.exp(rows - top)
        total = powers.sum(axis=1, keepdims=True)
        if spare:
            total += spare * np.exp(filler - top)
        return _output(op, powers / total)

    return softmax


# Norms


def _mvn_sets(op, values):
    """Copy a tensor to f64, with the members of each set along the middle of three axes."""
    batch, features, *spatial = op.input
    shape = {
        "x": (-1, op.input[-1], 1),
        "f": (batch, features, -1),
        "yx": (-1, prod(spatial), 1),
        "fyx": (batch, -1, 1),
    }[op.axis]
    return _wide(values).reshape(shape)


def _mvn_output(op, sets, scale, shift):
    if op.scale_shift == "feature":
        sets = sets.reshape(*op.input[:2], -1)
    if scale is not None:
        sets = sets * scale.reshape(-1, 1) + shift.reshape(-1, 1)
    return _output(op, sets)


@_held_out("mvn", "mvn:input=2x3x5000")
def mvn_equal_chunk_weights(faulty):
    """The moments of chunks of 4096 are merged with equal weights, though the last is shorter."""

    @_quiet
    def mvn(op, input, scale=None, shift=None):
        sets = _mvn_sets(op, input)
        count = sets.shape[1]
        chunks = [sets[:, start : start + 4096] for start in range(0, count, 4096)]
        shares = [1 / len(chunks) if faulty else chunk.shape[1] / count for chunk in chunks]
        parts = list(zip(shares, chunks, strict=True))
        mean = sum(share * chunk.mean(axis=1, keepdims=True) for share, chunk in parts)
        variance = sum(
            share * np.square(chunk - mean).mean(axis=1, keepdims=True) for share, chunk in parts
        )
        return _mvn_output(op, (sets - mean) / np.sqrt(variance + op.epsilon), scale, shift)

    return mvn


@_held_out("mvn:dtype=f16", "mvn:input=2x8x64:epsilon=1e-12:dtype=f16")
def mvn_half_epsilon(faulty):
    """Epsilon is passed in the tensor's type, so 1e-12 becomes 0 and a constant set gives NaN."""

    @_quiet
    def mvn(op, input, scale=None, shift=None):
        sets = _mvn_sets(op, input)
        epsilon = float(np.float16(op.epsilon)) if faulty else op.epsilon
        sets -= sets.mean(axis=1, keepdims=True)
        variance = np.square(sets).mean(axis=1, keepdims=True)
        return _mvn_output(op, sets / np.sqrt(variance + epsilon), scale, shift)

    return mvn


def _batch_norm_outputs(op, values, mean, variance, inv_var):
    outputs = {"output": _output(op, values)}
    if op.mean_var:
        outputs |= {"mean": _store(op, mean), "variance": _store(op, variance)}
    if op.inv_var:
        outputs["inv_var"] = _store(op, inv_var)
    return outputs if len(outputs) > 1 else outputs["output"]


@_held_out("batch_norm:stats=computed", "batch_norm:input=32x4x28x28")
def batch_norm_sharded_variance(faulty):
    """From 32 items of 512 positions, the variance leaves out the spread between 8 shards."""

    @_quiet
    def batch_norm(op, input, scale=None, shift=None):
        planes = _planes(input)
        batch, _, positions = planes.shape
        mean = planes.mean(axis=(0, 2))
        squares = 0.0
        for shard in np.array_split(planes, 8 if batch >= 32 and positions >= 512 else 1):
            centre = shard.mean(axis=(0, 2)) if faulty else mean
            squares = squares + np.square(shard - centre[:, None]).sum(axis=(0, 2))
        variance = squares / (batch * positions)
        inv_var = 1 / np.sqrt(variance + op.epsilon)
        values = (planes - mean[:, None]) * inv_var[:, None]
        if scale is not None:
            values = values * scale[:, None] + shift[:, None]
        return _batch_norm_outputs(op, values, mean, variance, inv_var)

    return batch_norm


@_held_out("batch_norm:stats=given", "batch_norm:input=2x8x5x5:stats=given:scale_shift=yes")
def batch_norm_folds_in_place(faulty):
    """The inverse deviation is folded into the caller's `scale`, which spoils the next call."""

    @_quiet
    def batch_norm(op, input, mean, variance, scale=None, shift=None):
        inv_var = 1 / np.sqrt(_wide(variance) + op.epsilon)
        values = _planes(input) - mean[:, None]
        if scale is None:
            values *= inv_var[:, None]
        else:
            factor = scale if faulty else _wide(scale)
            factor *= inv_var
            values = values * factor[:, None] + shift[:, None]
        return _batch_norm_outputs(op, values, mean, variance, inv_var)

    return batch_norm


@_held_out("batch_norm_grad", "batch_norm_grad:input=4x6x14x14:clip=0.5")
def batch_norm_grad_unclipped_tail(faulty):
    """Planes of 128 or more go 16 lanes at a time, and the loop over the rest ignores `clip`."""

    @_quiet
    def batch_norm_grad(op, input, output_grad, inv_var):
        normalised, grad = _planes(input), _planes(output_grad)
        slope = (grad * normalised).mean(axis=(0, 2), keepdims=True)
        values = grad - grad.mean(axis=(0, 2), keepdims=True) - normalised * slope
        values *= inv_var[:, None]
        end = values.shape[2]
        if faulty and end >= 128:
            end -= end % 16
        values[..., :end] = np.clip(values[..., :end], -op.clip, op.clip)
        return _output(op, values)

    return batch_norm_grad


@_held_out(
    "lrn",
    "lrn:input=1x256x6x6:alpha=1",
    lambda op: op.size <= 15 and prod(op.input) // op.input[1] * op.size <= 20_000_000,
)
def lrn_prefix_sums(faulty):
    """A window is a difference of f32 prefix sums, so a large feature swamps all those after it."""

    @_quiet
    def lrn(op, input):
        planes = _planes(input)
        features = planes.shape[1]
        squares = np.pad(np.square(planes), ((0, 0), ((op.size + 1) // 2, op.size // 2), (0, 0)))
        if faulty:
            prefix = np.cumsum(squares, axis=1, dtype=np.float32)
            total = _wide(prefix[:, op.size :] - prefix[:, :features])
        else:
            total = sum(squares[:, i : i + features] for i in range(1, op.size + 1))
        return _output(op, planes / (op.k + op.alpha / op.size * total) ** op.beta)

    return lrn


# Matrix products


def _operands(op, a, b):
    return (
        _wide(a.swapaxes(-1, -2) if op.transpose in ("a", "ab") else a),
        _wide(b.swapaxes(-1, -2) if op.transpose in ("b", "ab") else b),
    )


@_held_out("gemm", "gemm:input=48x1536+1536x40+1x40")
def gemm_split_k_repeats_c(faulty):
    """A depth from 1024, with 32 or more rows and columns, is split in four. Each part adds C."""

    @_quiet
    def gemm(op, input, input_1, bias=None):
        a, b = _operands(op, input, input_1)
        (rows, depth), columns = a.shape[-2:], b.shape[-1]
        step = -(-depth // 4) if depth >= 1024 and min(rows, columns) >= 32 else depth
        total = 0.0
        for start in range(0, depth, step):
            total = total + a[..., start : start + step] @ b[..., start : start + step, :]
        total = op.alpha * total
        if bias is not None:
            total = total + op.beta * _wide(bias) * (-(-depth // step) if faulty else 1)
        return _output(op, total)

    return gemm


def _has_small_batches(op):
    matrix = max(prod(op.tensors[name].shape[-2:]) for name in ("input", "input_1"))
    return prod(op.output_shape[:-2]) * matrix <= 20_000_000


@_held_out("gemm", "gemm:input=2x4x5x8+2x1x8x6", _has_small_batches)
def gemm_batch_modulo(faulty):
    """B is picked by the flat batch index modulo its count: wrong if heads share it, not items."""

    @_quiet
    def gemm(op, input, input_1, bias=None):
        a, b = _operands(op, input, input_1)
        if faulty:
            batches = op.output_shape[:-2]
            matrices = b.reshape(-1, *b.shape[-2:])
            b = matrices[np.arange(prod(batches)) % len(matrices)].reshape(*batches, *b.shape[-2:])
        total = op.alpha * (a @ b)
        return _output(op, total if bias is None else total + op.beta * _wide(bias))

    return gemm


def _requantised(op, total, bias, weights_scale, input_scale, output_scale):
    scale = _wide(weights_scale) * _wide(input_scale)
    if bias is None:
        values = total * scale
    elif np.issubdtype(bias.dtype, np.integer):
        values = (total + bias) * scale
    else:
        values = total * scale + bias
    return _output(op, values * output_scale)


def _has_whole_quads(op):
    depth = prod(op.input[1:])
    return depth % 4 == 0 and depth <= 8192 and prod(op.input) * op.outputs <= 2**25


@_held_out(
    "fully_connected:dtype=u8:quant=tensor",
    "fully_connected:input=4x256:outputs=32:dtype=u8:quant=tensor",
    _has_whole_quads,
)
def fully_connected_saturated_pairs(faulty):
    """Neighbouring products are added in saturating 16 bits, as by x86's pmaddubsw."""

    @_quiet
    def fully_connected(op, input, weights, weights_scale, input_scale, output_scale, bias=None):
        a = _matrix(input).astype(np.int32)[:, None]
        b = _matrix(weights).astype(np.int32)
        pairs = a[..., ::2] * b[:, ::2] + a[..., 1::2] * b[:, 1::2]
        if faulty:
            pairs = np.clip(pairs, -32768, 32767)
        total = _wide(pairs.sum(axis=2))
        return _requantised(op, total, bias, weights_scale, input_scale, output_scale)

    return fully_connected


@_held_out(
    "fully_connected:dtype=i8:quant=channel",
    "fully_connected:input=8x64:outputs=1000:dtype=i8:quant=channel:calibration=yes",
    lambda op: prod(op.input[1:]) <= 65536,
)
def fully_connected_panel_calibration(faulty):
    """From a batch of 4, outputs go in panels of 384, which all read the first's `output_scale`."""

    @_quiet
    def fully_connected(op, input, weights, weights_scale, input_scale, output_scale, bias=None):
        total = _wide(_matrix(input)) @ _wide(_matrix(weights)).T
        if faulty and op.calibration and len(input) >= 4:
            output_scale = output_scale[np.arange(op.outputs) % 384]
        return _requantised(op, total, bias, weights_scale, input_scale, output_scale)

    return fully_connected


@_held_out("fully_connected_grad_input", "fully_connected_grad_input:input=8x40:outputs=10")
def grad_input_skips_small_rows(faulty):
    """Items with no gradient are skipped, and `isclose` takes all up to 1e-8 for none."""

    @_quiet
    def grad_input(op, output_grad, weights):
        matrix = _wide(_matrix(weights))
        idle = (np.isclose(output_grad, 0) if faulty else output_grad == 0).all(axis=1)
        live = ~(idle & np.isfinite(matrix).all())
        values = np.zeros((len(output_grad), matrix.shape[1]))
        values[live] = _wide(output_grad[live]) @ matrix
        return _output(op, values)

    return grad_input


@_held_out("fully_connected_grad_weights", "fully_connected_grad_weights:input=300x20:outputs=12")
def grad_weights_stale_rows(faulty):
    """`bias_grad` sums all of a 256-row buffer, where a short last block leaves earlier rows."""

    @_quiet
    def grad_weights(op, input, output_grad):
        output = _output(op, _wide(output_grad).T @ _wide(_matrix(input)))
        if op.bias == "none":
            return output
        staged = np.zeros((min(len(output_grad), 256), op.outputs))
        total = np.zeros(op.outputs)
        for start in range(0, len(output_grad), 256):
            block = output_grad[start : start + 256]
            staged[: len(block)] = block
            total += (staged if faulty else staged[: len(block)]).sum(axis=0)
        return {"output": output, "bias_grad": _store(op, total)}

    return grad_weights


# Windows


def _biased(op, total, bias):
    if op.bias == "feature":
        bias = bias.reshape(-1, *[1] * (total.ndim - 2))
    return _output(op, total if bias is None else total + bias)


def _is_same_3x3(op):
    return (
        op.window == (3, 3)
        and op.stride == op.dilation == op.padding.lower == op.padding.upper == (1, 1)
        and op.groups == op.split == 1
        and op.input[1] % 8 == 0
    )


@_held_out(
    "convolution", "convolution:input=1x64x56x56:filters=8:window=3x3:padding=1", _is_same_3x3
)
def convolution_band_seams(faulty):
    """An image whose patches exceed 2^20 values goes in bands, and each has zeros above it."""

    @_quiet
    def convolution(op, input, weights, bias=None):
        batch, features, height, width = input.shape
        rows = max(1, 2**20 // (9 * features * width))
        total = np.zeros(op.output_shape)
        for start in range(0, height, rows):
            end = min(start + rows, height)
            first, last = start if faulty else max(start - 1, 0), min(end + 1, height)
            margins = ((0, 0), (0, 0), (first - start + 1, end + 1 - last), (1, 1))
            band = np.pad(input[:, :, first:last], margins)
            for y, x in np.ndindex(3, 3):
                tap = _wide(band[:, :, y : y + end - start, x : x + width])
                part = _wide(weights[:, :, y, x]) @ tap.reshape(batch, features, -1)
                total[:, :, start:end] += part.reshape(batch, -1, end - start, width)
        return _biased(op, total, bias)

    return convolution


def _is_small_depthwise(op):
    margins = (*op.padding.lower, *op.padding.upper)
    return (
        op.tensors["weights"].shape[1] == 1
        and prod(op.window) <= 49
        and max(op.stride) <= 2
        and all(0 <= margin <= 8 for margin in margins)
    )


@_held_out(
    "convolution",
    "convolution:input=1x8x17x17:filters=8:groups=8:window=3x3:stride=2:dilation=2:padding=2",
    _is_small_depthwise,
)
def depthwise_strided_dilation(faulty):
    """Strided input is split into phases, and a tap's offset in its phase is not dilated."""

    @_quiet
    def convolution(op, input, weights, bias=None):
        batch, features = input.shape[:2]
        extents = op.output_shape[2:]
        margins = zip(op.padding.lower, op.padding.upper, strict=True)
        padded = np.pad(input, ((0, 0), (0, 0), *margins))[:, :, None]
        taps = _wide(weights).reshape(features, -1, *op.window)
        total = np.zeros((batch, *taps.shape[:2], *extents))
        for tap in np.ndindex(*op.window):
            region = []
            for at, stride, dilation, extent in zip(
                tap, op.stride, op.dilation, extents, strict=True
            ):
                offset, phase = divmod(at * dilation, stride)
                if faulty and stride > 1:
                    offset = at // stride
                start = offset * stride + phase
                region.append(slice(start, start + extent * stride, stride))
            weight = taps[(..., *tap)].reshape(features, -1, *[1] * len(extents))
            total += padded[(..., *region)] * weight
        return _biased(op, total.reshape(op.output_shape), bias)

    return convolution


def _is_global(op):
    return (
        op.window == op.input[2:]
        and not any((*op.padding.lower, *op.padding.upper))
        and prod(op.output_shape[2:]) == 1
    )


@_held_out(
    "pooling:mode=average:dtype=u8", "pooling:input=1x8x112x112:mode=average:dtype=u8", _is_global
)
def global_average_16_bit_lanes(faulty):
    """A plane is summed in 16 lanes of 16 bits, which can wrap from about 4100 positions."""

    @_quiet
    def pooling(op, input):
        planes = input.reshape(prod(input.shape[:2]), -1)
        count = planes.shape[1]
        whole = count - count % 16
        total = planes[:, whole:].sum(axis=1, dtype=np.int64)
        if whole:
            vectors = planes[:, :whole].reshape(len(planes), -1, 16)
            lanes = vectors.sum(axis=1, dtype=np.uint16 if faulty else np.uint32)
            total += lanes.sum(axis=1, dtype=np.int64)
        return _output(op, total / count)

    return pooling


@_held_out(
    "pooling:mode=max",
    "pooling:input=1x2x300x300:mode=max:window=3x3:stride=2:padding=1",
    lambda op: op.window in ((2, 2), (3, 3)) and op.stride == (2, 2) and op.dilation == (1, 1),
)
def max_pool_16_bit_offsets(faulty):
    """The table of offsets within a plane has 16 bits, and wraps past 65,536 positions."""

    @_quiet
    def pooling(op, input):
        batch, features, height, width = input.shape
        planes = input.reshape(batch, features, -1)
        tops = 2 * np.arange(op.output_shape[2]) - op.padding.lower[0]
        lefts = 2 * np.arange(op.output_shape[3]) - op.padding.lower[1]
        best = np.full(op.output_shape, -np.inf, input.dtype)
        for y, x in np.ndindex(*op.window):
            # A tap outside the plane repeats the edge, which is in the same window.
            rows, columns = np.clip(tops + y, 0, height - 1), np.clip(lefts + x, 0, width - 1)
            offsets = (rows[:, None] * width + columns).astype(np.uint16 if faulty else np.int64)
            best = np.maximum(best, planes[:, :, offsets])
        return _output(op, best)

    return pooling


# Element by element


@_held_out("eltwise:mode=sum", "eltwise:mode=sum:input=" + "+".join(["2x3x7x7"] * 10))
def sum_tail_forgets_passes(faulty):
    """Inputs are added 8 to a pass. The loop after the 32-wide vectors forgets earlier passes."""

    @_quiet
    def eltwise(op, **inputs):
        terms = _in_order(inputs)
        total = np.zeros(op.output_shape)
        flat = total.reshape(-1)
        tail = flat.size % 32 if flat.size > 32 else 0
        for start in range(0, len(terms), 8):
            if faulty:
                flat[flat.size - tail :] = 0
            for term in terms[start : start + 8]:
                total += term
        return _output(op, total)

    return eltwise


@_held_out("eltwise:mode=pow", "eltwise:input=2x8x5x5+1x1x1x1:mode=pow")
def pow_drops_negative_sign(faulty):
    """One whole exponent from -8 to 8 is done by multiplying, and only -1 and -2 are inverted."""

    @_quiet
    def eltwise(op, input, input_1):
        base, exponent = _wide(input), float(input_1.flat[0])
        if input_1.size > 1 or not exponent.is_integer() or abs(exponent) > 8:
            # A full exponent keeps NumPy from using sqrt, which differs at -inf.
            exponents = _wide(np.broadcast_to(input_1, op.output_shape))
            return _output(op, np.power(base, exponents))
        values = np.ones_like(base)
        for _ in range(int(abs(exponent))):
            values *= base
        is_inverse = exponent in (-1, -2) if faulty else exponent < 0
        return _output(op, 1 / values if is_inverse else values)

    return eltwise


@_held_out("activation:activation=relu_grad", "activation:input=3x64x112x112:activation=relu_grad")
def relu_grad_whole_trips(faulty):
    """The grid is capped at 2^21 items, and the count of trips over the tensor is rounded down."""

    @_quiet
    def activation(op, input, output_grad):
        gates, grad = input.reshape(-1), output_grad.reshape(-1)
        grid = min(grad.size, 2**21)
        values = np.zeros_like(grad)
        for trip in range(grad.size // grid if faulty else -(-grad.size // grid)):
            part = slice(trip * grid, (trip + 1) * grid)
            values[part] = np.where(gates[part] > 0, grad[part], 0)
        return _output(op, values)

    return activation


# Moving data


@_held_out("concatenation", "concatenation:input=" + "+".join(["2x3x4"] * 36))
def concatenation_third_launch(faulty):
    """A launch copies 16 inputs, and starts at the extent of the last launch, not of all before."""

    @_quiet
    def concatenation(op, **inputs):
        parts = _in_order(inputs)
        axis = op.tensors["output"].axes.index(op.axis)
        values = np.zeros(op.output_shape, parts[0].dtype)
        offset = 0
        for start in range(0, len(parts), 16):
            joined = np.concatenate(parts[start : start + 16], axis=axis)
            extent = joined.shape[axis]
            values[(*[slice(None)] * axis, slice(offset, offset + extent))] = joined
            offset = extent if faulty else offset + extent
        return _output(op, values)

    return concatenation


@_held_out("permute", "permute:input=2x100x70:order=bxf")
def permute_missing_corner(faulty):
    """A transpose of 64 or more each way goes in tiles of 16, then two edges, but no corner."""

    @_quiet
    def permute(op, input):
        order = [op.tensors["input"].axes.index(letter) for letter in op.order]
        source = input.transpose(order)
        read_axis = order.index(input.ndim - 1)
        rows, columns = source.shape[read_axis], source.shape[-1]
        if read_axis == input.ndim - 1 or min(rows, columns) < 64:
            return _output(op, source)
        values = np.zeros(source.shape, source.dtype)
        source, target = (np.moveaxis(array, read_axis, -2) for array in (source, values))
        y, x = rows - rows % 16, columns - columns % 16
        target[..., :y, :x] = source[..., :y, :x]
        target[..., :y, x:] = source[..., :y, x:]
        end = x if faulty else columns
        target[..., y:, :end] = source[..., y:, :end]
        return _output(op, values)

    return permute


@_held_out("reorder:out_dtype=f16", "reorder:input=2x16x32x32:out_dtype=f16")
def reorder_lost_carry(faulty):
    """The rounded mantissa is joined to the exponent by OR, so its carry can be lost."""

    @_quiet
    def reorder(op, input, mean=None):
        if op.mean == "feature":
            mean = mean.reshape(-1, *[1] * (input.ndim - 2))
        values = np.ascontiguousarray(input if mean is None else input - mean, np.float32)
        bits = values.view(np.uint32)
        exponent = (bits >> 23 & 0xFF).astype(np.int32) - 112
        mantissa = ((bits & 0x7FFFFF) + 0xFFF + (bits >> 13 & 1) >> 13).astype(np.int32)
        magnitude = exponent << 10 | mantissa if faulty else (exponent << 10) + mantissa
        halves = (bits >> 16 & 0x8000 | magnitude).astype(np.uint16).view(np.float16)
        is_normal = (exponent > 0) & (exponent < 31)
        return np.where(is_normal, halves, values.astype(np.float16))

    return reorder
