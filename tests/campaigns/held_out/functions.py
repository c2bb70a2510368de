"""Held-out faulty NumPy implementations of ops, each with a right twin.

A model wrote these from the documented semantics of the ops alone, without seeing how clverify
picks cases or data. They measure how many faults it finds given only an op and a function, so
nothing in clverify may be tuned to them.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class HeldOut(NamedTuple):
    """`make(faulty)` gives a function for the cases of `pattern` that `accepts` takes."""

    name: str
    pattern: str
    make: Callable
    accepts: Callable
    witness: str


FUNCTIONS: list[HeldOut] = []

DTYPES = {"f32": np.float32, "f16": np.float16, "i8": np.int8, "u8": np.uint8}
AXES = {2: "bf", 3: "bfx", 4: "bfyx", 5: "bfzyx"}


def held_out(pattern, witness, accepts=lambda op: True):
    """Lists the decorated maker. Its functions raise no floating-point warnings."""

    def register(maker):
        @functools.wraps(maker)
        def make(faulty):
            return np.errstate(all="ignore")(maker(faulty))

        FUNCTIONS.append(HeldOut(maker.__name__, pattern, make, accepts, witness))
        return make

    return register


def wide(values):
    return np.array(values, np.float64)


def stored(op, values):
    """Converts to the output's dtype. Integers round half away from zero and saturate."""
    dtype = DTYPES[op.out_dtype.value]
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        values = np.nan_to_num(wide(values))
        values = np.clip(np.trunc(values + np.copysign(0.5, values)), limits.min, limits.max)
    return values.astype(dtype)


def in_order(inputs):
    return [inputs["input"], *(inputs[f"input_{i}"] for i in range(1, len(inputs)))]


def by_feature(vector, rank):
    return wide(vector).reshape(1, -1, *(1,) * (rank - 2))


def as_sets(values, axis):
    """Views a tensor as (outer, members of a set, inner)."""
    rank = values.ndim
    spans = {"all": (0, rank), "fyx": (1, rank), "yx": (2, rank)}
    first, end = spans.get(axis) or (AXES[rank].index(axis), AXES[rank].index(axis) + 1)
    return values.reshape(math.prod(values.shape[:first]), math.prod(values.shape[first:end]), -1)


def mvn_output(op, normalised, scale, shift):
    if op.scale_shift == "yes":
        normalised = normalised * wide(scale).reshape(-1, 1) + wide(shift).reshape(-1, 1)
    output = normalised.reshape(op.input)
    if op.scale_shift == "feature":
        output = output * by_feature(scale, output.ndim) + by_feature(shift, output.ndim)
    return stored(op, output)


def gemm_operands(op, a, b):
    a = a.swapaxes(-1, -2) if op.transpose in ("a", "ab") else a
    b = b.swapaxes(-1, -2) if op.transpose in ("b", "ab") else b
    return wide(a), wide(b)


def flat(values):
    return wide(values).reshape(len(values), -1)


def spatially_padded(op, values, fill=0.0):
    """Pads by the op's padding, and further where a last, partial window needs it."""
    widths = [(0, 0), (0, 0)]
    for axis, count in enumerate(op.output_shape[2:]):
        lower = op.padding.lower[axis]
        reach = (count - 1) * op.stride[axis] + (op.window[axis] - 1) * op.dilation[axis] + 1
        widths.append((lower, max(0, reach - lower - values.shape[2 + axis])))
    return np.pad(wide(values), widths, constant_values=fill)


def taps(op, padded):
    """Yields each position in the window, with the inputs that the outputs see there."""
    for tap in itertools.product(*map(range, op.window)):
        steps = zip(tap, op.dilation, op.stride, op.output_shape[2:], strict=True)
        region = (slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in steps)
        yield tap, padded[(..., *region)]


def tap_product(op, weights, tap, seen):
    groups = op.groups * op.split
    matrices = wide(weights[(..., *tap)]).reshape(groups, op.filters // groups, -1)
    columns = seen.reshape(len(seen), groups, weights.shape[1], -1)
    return (matrices @ columns).reshape(op.output_shape)


def with_bias(op, total, bias):
    if bias is None:
        return total
    return total + (by_feature(bias, total.ndim) if op.bias == "feature" else wide(bias))


def never_crops(op):
    return min(*op.padding.lower, *op.padding.upper) >= 0


@held_out("softmax:axis=f", "softmax:input=4x1024:axis=f")
def softmax_online(faulty):
    """The running maximum is unguarded, so a first block of 256 masked logits gives NaN."""

    def run(op, input):
        x = as_sets(wide(input), "f")
        top = np.full_like(x[:, :1], -np.inf)
        total = np.zeros_like(top)
        for start in range(0, x.shape[1], 256):
            block = x[:, start : start + 256]
            new_top = np.maximum(top, block.max(1, keepdims=True))
            base = new_top if faulty else np.where(np.isneginf(new_top), 0, new_top)
            total = total * np.exp(top - base) + np.exp(block - base).sum(1, keepdims=True)
            top = new_top
        return stored(op, (np.exp(x - top) / total).reshape(input.shape))

    return run


@held_out("softmax", "softmax:input=2x151936:axis=f")
def softmax_two_stage(faulty):
    """The second stage adds at most 64 partial sums, each of 2,048 classes."""

    def run(op, input):
        x = as_sets(wide(input), op.axis)
        powers = np.exp(x - x.max(1, keepdims=True))
        partials = np.add.reduceat(powers, np.arange(0, x.shape[1], 2048), axis=1)
        total = (partials[:, :64] if faulty else partials).sum(1, keepdims=True)
        return stored(op, (powers / total).reshape(input.shape))

    return run


@held_out(
    "softmax:axis=x:dtype=f16",
    "softmax:input=1x3x197x197:axis=x:dtype=f16",
    lambda op: op.input[-1] <= 1024,
)
def softmax_paired_rows(faulty):
    """From 512 rows of 129 to 256 classes, rows go in pairs; an odd one takes its forerunner's sum.

    Other sizes have a row to a group, and are right.
    """

    def run(op, input):
        x = wide(input).reshape(-1, input.shape[-1])
        powers = np.exp(x - x.max(1, keepdims=True))
        total = powers.sum(1, keepdims=True)
        rows, classes = x.shape
        if faulty and rows >= 512 and 128 < classes <= 256 and rows % 2:
            total[-1] = total[-2]
        return stored(op, (powers / total).reshape(input.shape))

    return run


@held_out("mvn:dtype=f16", "mvn:input=1x4x65x65:axis=yx:dtype=f16")
def mvn_chunked_mean(faulty):
    """The means of chunks of 4,096 are averaged as if the last chunk were full."""

    def run(op, input, scale=None, shift=None):
        x = as_sets(wide(input), op.axis)
        starts = np.arange(0, x.shape[1], 4096)
        sums = np.add.reduceat(x, starts, axis=1)
        if faulty:
            lengths = np.diff(starts, append=x.shape[1])
            mean = (sums / lengths[:, None]).mean(1, keepdims=True)
        else:
            mean = sums.sum(1, keepdims=True) / x.shape[1]
        x -= mean
        variance = np.square(x).mean(1, keepdims=True)
        return mvn_output(op, x / np.sqrt(variance + op.epsilon), scale, shift)

    return run


@held_out("mvn", "mvn:input=1x16x768:epsilon=1e-12:scale_shift=yes")
def mvn_specialised_widths(faulty):
    """The path for contiguous sets of 768 to 8,192 in multiples of 256 fixes epsilon at 1e-5."""

    def run(op, input, scale=None, shift=None):
        x = as_sets(wide(input), op.axis)
        _, count, inner = x.shape
        specialised = inner == 1 and 768 <= count <= 8192 and count % 256 == 0
        epsilon = 1e-5 if faulty and specialised else op.epsilon
        x -= x.mean(1, keepdims=True)
        variance = np.square(x).mean(1, keepdims=True)
        return mvn_output(op, x / np.sqrt(variance + epsilon), scale, shift)

    return run


@held_out("batch_norm:stats=computed", "batch_norm:input=32x8x16x16")
def batch_norm_sharded(faulty):
    """Shards of 16 images of 256 pixels or more merge without the variance between their means."""

    def run(op, input, scale=None, shift=None):
        x = as_sets(wide(input), "f")
        batch, _, pixels = x.shape
        mean = x.mean((0, 2), keepdims=True)
        centre = mean
        if faulty and batch > 16 and pixels >= 256:
            starts = np.arange(0, batch, 16)
            lengths = np.diff(starts, append=batch)
            sums = np.add.reduceat(x.mean(2, keepdims=True), starts)
            centre = np.repeat(sums / lengths[:, None, None], lengths, axis=0)
        variance = np.square(x - centre).mean((0, 2), keepdims=True)
        inv_var = 1 / np.sqrt(variance + op.epsilon)
        output = (x - mean) * inv_var
        if op.scale_shift:
            output = output * by_feature(scale, 3) + by_feature(shift, 3)
        results = {"output": output.reshape(input.shape)}
        if op.mean_var:
            results |= {"mean": mean.ravel(), "variance": variance.ravel()}
        if op.inv_var:
            results["inv_var"] = inv_var.ravel()
        results = {name: stored(op, values) for name, values in results.items()}
        return results if len(results) > 1 else results["output"]

    return run


@held_out("batch_norm_grad", "batch_norm_grad:input=8x64x32x32")
def batch_norm_grad_frugal(faulty):
    """To save a buffer of over 1 MiB, the caller's gradient is centred in place."""

    def run(op, input, output_grad, inv_var):
        axes = (0, *range(2, input.ndim))
        u, g = wide(input), wide(output_grad)
        slope = (g * u).mean(axes, keepdims=True)
        g -= g.mean(axes, keepdims=True)
        if faulty and output_grad.nbytes > 2**20:
            output_grad[...] = g
        output = by_feature(inv_var, input.ndim) * (g - u * slope)
        return stored(op, np.clip(output, -op.clip, op.clip))

    return run


@held_out("gemm", "gemm:input=16x4096+4096x32+1x32")
def gemm_split_k(faulty):
    """A depth of 3,072 or more, with both sides from 8 to 128, is split; each part adds C."""

    def run(op, input, input_1, bias=None):
        a, b = gemm_operands(op, input, input_1)
        rows, (depth, columns) = a.shape[-2], b.shape[-2:]
        split = depth >= 3072 and 8 <= rows <= 128 and 8 <= columns <= 128
        step = -(-depth // 4) if split else depth
        total = np.zeros(op.output_shape)
        for start in range(0, depth, step):
            total += a[..., start : start + step] @ b[..., start : start + step, :]
        total *= op.alpha
        if bias is not None:
            total += op.beta * wide(bias) * (4 if faulty and split else 1)
        return stored(op, total)

    return run


@held_out("gemm:dtype=f16", "gemm:input=2x4x8x16+2x1x16x8:dtype=f16")
def gemm_flat_batches(faulty):
    """B's batch is the flat batch modulo its count, which only broadcasts leading axes."""

    def run(op, input, input_1, bias=None):
        a, b = gemm_operands(op, input, input_1)
        if faulty:
            batches = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
            matrices = b.reshape(-1, *b.shape[-2:])
            if 1 < len(matrices) < math.prod(batches):
                b = matrices[np.arange(math.prod(batches)).reshape(batches) % len(matrices)]
        total = op.alpha * (a @ b)
        return stored(op, total if bias is None else total + op.beta * wide(bias))

    return run


def has_whole_quads(op):
    depth = op.input[-2 if op.transpose in ("a", "ab") else -1]
    return depth % 4 == 0 and depth <= 2048


@held_out(
    "gemm:dtype=u8:out_dtype=f32",
    "gemm:input=16x128+128x32:dtype=u8:out_dtype=f32",
    has_whole_quads,
)
def gemm_pair_sums(faulty):
    """With 4 rows, 16 columns and a depth of 64 or more, pairs of products saturate at 16 bits."""

    def run(op, input, input_1):
        a, b = gemm_operands(op, input, input_1)
        rows, (depth, columns) = a.shape[-2], b.shape[-2:]
        if not (faulty and rows >= 4 and columns >= 16 and depth >= 64):
            return stored(op, a @ b)
        total = np.zeros(op.output_shape)
        for k in range(0, depth, 2):
            total += np.clip(a[..., k : k + 2] @ b[..., k : k + 2, :], -32768, 32767)
        return stored(op, total)

    return run


@held_out(
    "fully_connected:dtype=i8:quant=channel",
    "fully_connected:input=2x64:outputs=1000:dtype=i8:quant=channel:calibration=yes",
    lambda op: math.prod(op.input[1:]) <= 32768,
)
def fully_connected_output_panels(faulty):
    """The calibration pointer is not advanced from one panel of 384 outputs to the next."""

    def run(op, input, weights, weights_scale, input_scale, output_scale, bias=None):
        total = flat(input) @ flat(weights).T
        scale = wide(weights_scale) * wide(input_scale)
        if op.bias_dtype.value == "i32":
            total = with_bias(op, total, bias) * scale
        else:
            total = with_bias(op, total * scale, bias)
        if faulty and op.calibration:
            output_scale = output_scale[np.arange(op.outputs) % 384]
        return stored(op, total * wide(output_scale))

    return run


@held_out("fully_connected", "fully_connected:input=64x300:outputs=128")
def fully_connected_packed(faulty):
    """From batch 48 and 96 outputs, a last panel past depth 256 loses its remainder modulo 8."""

    def run(op, input, weights, bias=None):
        x, w = flat(input), flat(weights)
        batch, depth = x.shape
        if faulty and batch >= 48 and op.outputs >= 96 and depth > 256:
            depth -= depth % 8
        return stored(op, with_bias(op, x[:, :depth] @ w[:, :depth].T, bias))

    return run


@held_out("fully_connected_grad_weights", "fully_connected_grad_weights:input=2048x16:outputs=10")
def grad_weights_micro_batches(faulty):
    """Each micro-batch of 1,536 overwrites the bias gradient, though it adds to the weights'."""

    def run(op, input, output_grad):
        x, g = flat(input), wide(output_grad)
        total, bias_grad = np.zeros((op.outputs, x.shape[1])), np.zeros(op.outputs)
        for start in range(0, len(x), 1536):
            part = g[start : start + 1536]
            total += part.T @ x[start : start + 1536]
            bias_grad = part.sum(0) + (0 if faulty else bias_grad)
        output = stored(op, total.reshape(op.output_shape))
        if op.bias == "none":
            return output
        return {"output": output, "bias_grad": stored(op, bias_grad)}

    return run


@held_out("fully_connected_grad_input", "fully_connected_grad_input:input=16x32:outputs=64")
def grad_input_sparse_rows(faulty):
    """From batch 8, a row whose gradients are all within 1e-8 of zero is skipped as padding."""

    def run(op, output_grad, weights):
        g = wide(output_grad)
        total = g @ flat(weights)
        if faulty and len(g) >= 8:
            total[np.isclose(g, 0).all(1)] = 0
        return stored(op, total.reshape(op.output_shape))

    return run


def is_blocked_3x3(op):
    is_dense = op.stride == op.dilation == (1, 1) and op.groups == op.split == 1
    is_blocked = op.input[1] % 8 == 0 and op.filters % 8 == 0
    return op.window == (3, 3) and is_dense and is_blocked and never_crops(op)


@held_out(
    "convolution",
    "convolution:input=1x128x14x14:filters=32:window=3x3:padding=1",
    is_blocked_3x3,
)
def convolution_tiled_3x3(faulty):
    """A 4x4 output tile that is partial both ways keeps only the last block of 64 features."""

    def run(op, input, weights, bias=None):
        padded = spatially_padded(op, input)

        def from_feature(first):
            seen = taps(op, padded[:, first:])
            return sum(tap_product(op, weights[:, first:], tap, part) for tap, part in seen)

        total = from_feature(0)
        height, width = total.shape[2:]
        if faulty and input.shape[1] > 64 and min(height, width) > 4:
            corner = (..., slice(height // 4 * 4, None), slice(width // 4 * 4, None))
            total[corner] = from_feature((input.shape[1] - 1) // 64 * 64)[corner]
        return stored(op, with_bias(op, total, bias))

    return run


@held_out(
    "convolution",
    "convolution:input=1x4x130x20:filters=4:window=3x3:dilation=2:padding=2",
    lambda op: len(op.input) == 4 and max(op.window) <= 7 and never_crops(op),
)
def convolution_strips(faulty):
    """The halo of each full strip of 96 output rows, but the last, leaves out the dilation."""

    def run(op, input, weights, bias=None):
        total = np.zeros(op.output_shape)
        rows = np.arange(total.shape[2])
        is_inner = rows // 96 < rows[-1] // 96
        held = 95 * op.stride[0] + op.window[0]
        for tap, seen in taps(op, spatially_padded(op, input)):
            if faulty:
                is_lost = is_inner & (rows % 96 * op.stride[0] + tap[0] * op.dilation[0] >= held)
                seen = np.where(is_lost[:, None], 0, seen)
            total += tap_product(op, weights, tap, seen)
        return stored(op, with_bias(op, total, bias))

    return run


def is_global(op):
    is_unpadded = not any((*op.padding.lower, *op.padding.upper))
    return op.window == op.input[2:] and is_unpadded and set(op.output_shape[2:]) == {1}


@held_out(
    "pooling:mode=average:dtype=u8",
    "pooling:input=1x8x112x112:mode=average:dtype=u8",
    is_global,
)
def pooling_lane_sums(faulty):
    """A global average adds into 16 lanes of 16 bits, which wrap on large, bright planes."""

    def run(op, input):
        planes = input.reshape(input.shape[0] * input.shape[1], -1)
        count = planes.shape[1]
        body = count - count % 16
        vectors = planes[:, :body].reshape(len(planes), body // 16, 16)
        lanes = vectors.sum(1, dtype=np.uint16 if faulty else np.int64)
        total = lanes.sum(1, dtype=np.int64) + planes[:, body:].sum(1, dtype=np.int64)
        return stored(op, (total / count).reshape(op.output_shape))

    return run


@held_out(
    "pooling:mode=max",
    "pooling:input=1x16x14x14:mode=max:window=3x3:stride=2:ceil=yes",
    lambda op: op.window in ((2, 2), (3, 3)) and op.dilation == (1, 1) and max(op.stride) <= 3,
)
def pooling_feature_blocks(faulty):
    """With features in whole blocks of 16, a ceil window reads zeros past the padding."""

    def run(op, input):
        padded = spatially_padded(op, input, -np.inf)
        if faulty and input.shape[1] % 16 == 0:
            height, width = np.add(op.padding.lower, op.padding.upper) + input.shape[2:]
            padded[..., height:, :] = 0
            padded[..., width:] = 0
        return stored(op, functools.reduce(np.maximum, (seen for _, seen in taps(op, padded))))

    return run


@held_out("eltwise:mode=sum", "eltwise:input=" + "+".join(["3x50"] * 13) + ":mode=sum")
def eltwise_sum_passes(faulty):
    """Inputs go 12 to a pass. After whole vectors of 32, the tail restarts with each pass."""

    def run(op, **inputs):
        terms = in_order(inputs)
        total = np.zeros(op.output_shape)
        for start in range(0, len(terms), 12):
            if faulty and total.size > 32:
                total.reshape(-1)[total.size // 32 * 32 :] = 0
            for term in terms[start : start + 12]:
                total += term
        return stored(op, total)

    return run


@held_out("eltwise:mode=sub:dtype=i8", "eltwise:input=2x8x8x8+1x8x1x1:mode=sub:dtype=i8")
def eltwise_negated_operand(faulty):
    """A subtrahend stretched 64 times or more is negated once in 8 bits, where -128 wraps."""

    def run(op, input, input_1):
        if faulty and input.size >= 64 * input_1.size:
            return stored(op, wide(input) + np.negative(input_1))
        return stored(op, wide(input) - input_1)

    return run


@held_out(
    "concatenation",
    "concatenation:input=2x32x28x28+2x32x28x28+2x32x28x28+2x32x28x28+2x32x28x28:axis=f",
)
def concatenation_offset_table(faulty):
    """Over four inputs are copied by a table of 16-bit offsets into each row of the output."""

    def run(op, **inputs):
        parts = in_order(inputs)
        outer = math.prod(op.input[: AXES[len(op.input)].index(op.axis)])
        rows = [part.reshape(outer, -1) for part in parts]
        offsets = np.cumsum([0, *(row.shape[1] for row in rows)])
        output = np.zeros((outer, offsets[-1]), parts[0].dtype)
        if faulty and len(parts) > 4:
            offsets = offsets.astype(np.uint16)
        for offset, row in zip(offsets[:-1].tolist(), rows, strict=True):
            output[:, offset : offset + row.shape[1]] = row
        return stored(op, output.reshape(op.output_shape))

    return run


@held_out("activation:activation=softrelu", "activation:input=64x1024:activation=softrelu")
def softplus_threaded(faulty):
    """The threaded path, from 32,768 elements, lacks the guard against exp overflowing f32."""

    def run(op, input):
        output = np.logaddexp(0, wide(input))
        if faulty and input.size >= 32768:
            output = np.log1p(np.exp(input.astype(np.float32)))
        return stored(op, output)

    return run


@held_out("permute", "permute:input=2x80x15x15:order=byxf")
def permute_tiled_transpose(faulty):
    """When features move last in 32x32 tiles, the ragged corner tile always reads batch item 0.

    The tiles are used from 64 features and 64 pixels.
    """

    def run(op, input):
        axes = AXES[input.ndim]
        order = [axes.index(axis) for axis in op.order]
        planes = as_sets(input, "f")
        _, features, pixels = planes.shape
        if faulty and order == [0, *range(2, input.ndim), 1] and min(features, pixels) >= 64:
            corner = (slice(features // 32 * 32, None), slice(pixels // 32 * 32, None))
            planes = planes.copy()
            planes[(slice(1, None), *corner)] = planes[(0, *corner)]
        return stored(op, planes.reshape(input.shape).transpose(order))

    return run


@held_out("lrn", "lrn:input=1x256x6x6:size=11:alpha=0.01", lambda op: op.size <= 15)
def lrn_feature_blocks(faulty):
    """Blocks of 128 features have a fixed halo of 3, which is too short for a size over 7."""

    def run(op, input):
        x = as_sets(wide(input), "f")
        squares, total = np.square(x), np.zeros_like(x)
        features = x.shape[1]
        for offset in range(-((op.size - 1) // 2), op.size // 2 + 1):
            first, end = max(0, -offset), min(features, features - offset)
            if first >= end:
                continue
            seen = squares[:, first + offset : end + offset]
            if faulty:
                place = np.arange(first, end)[:, None] % 128 + offset
                seen = np.where((place >= -3) & (place < 128 + 3), seen, 0)
            total[:, first:end] += seen
        output = x / (op.k + op.alpha / op.size * total) ** op.beta
        return stored(op, output.reshape(input.shape))

    return run


@held_out("reorder:out_dtype=u8", "reorder:input=1x3x16x16:out_dtype=u8")
def reorder_packing(faulty):
    """Whole vectors of 64 narrow to 16 bits without saturating, and only then saturate to 8."""

    def run(op, input, mean=None):
        x = np.array(input, np.float32, order="C")
        if mean is not None:
            x -= mean.reshape(1, -1, *(1,) * (x.ndim - 2)) if op.mean == "feature" else mean
        whole = np.clip(np.nan_to_num(x), -(2**30), 2**30 + 128).astype(np.int32).ravel()
        if faulty:
            body = whole.size // 64 * 64
            whole[:body] = whole[:body].astype(np.int16)
        return np.clip(whole, 0, 255).astype(np.uint8).reshape(input.shape)

    return run
