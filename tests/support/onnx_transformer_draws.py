"""Seeded operands and attributes for attention and the other nodes of a transformer."""

from functools import partial

import numpy as np
from ml_dtypes import int4, uint4
from onnx_draws import unary

ORT = "com.microsoft."


def tokens(draw):
    return [draw.randint(1, 3), draw.choice((1, 2, 5)), draw.choice((8, 24))]


def biased(draw, *, optional):
    bias = draw.floats((shape := tokens(draw))[-1])
    return [draw.floats(shape), draw.maybe(bias) if optional else bias], {}


def skip_norm(draw, *, shifts):
    shape = tokens(draw)
    skip = draw.choice((shape, shape, [1, *shape[1:]], shape[1:]))
    scale, *others = draw.floats((2 + shifts, shape[-1]))
    operands = [draw.floats(shape), draw.floats(skip), scale, *map(draw.maybe, others)]
    return operands, {"epsilon": draw.maybe(0.1)}


def fused_matmul(draw):
    flags = {name: draw.randint(0, 1) for name in ("transA", "transB")}
    batch, (rows, terms, columns) = draw.shape(0, 2), draw.shape(3, 3)
    a = [*batch, *[rows, terms][:: -1 if flags["transA"] else 1]]
    b = [*draw.stretched(batch), *[terms, columns][:: -1 if flags["transB"] else 1]]
    return [draw.floats(a), draw.floats(b)], flags | {"alpha": draw.maybe(0.3)}


def matmul_n_bits(draw):
    bits, group = draw.choice((2, 4, 4, 8)), draw.choice((16, 32, 64))
    terms, outputs = draw.choice((40, 64, 96, 160)), draw.choice((1, 3, 8))
    groups = -(-terms // group)
    weights = draw.integers((outputs, groups, group * bits // 8), np.uint8)
    scales = draw.floats(draw.choice(([outputs * groups], [outputs, groups])))
    zeros = [None, draw.integers((outputs, -(-groups * bits // 8)), np.uint8)]
    if bits == 4:
        zeros.append(draw.floats((outputs, groups), 0, 15))
    bias = draw.maybe(draw.floats(outputs))
    operands = [draw.floats([*draw.shape(0, 2), terms]), weights, scales, draw.choice(zeros)]
    attributes = {"K": terms, "N": outputs, "bits": bits, "block_size": group}
    return [*operands, None, bias], attributes | {"accuracy_level": draw.maybe(1)}


def gather_block_quantised(draw):
    rows, group, groups = draw.choice((1, 5)), draw.choice((16, 32)), draw.randint(1, 3)
    indices = draw.integers(draw.shape(1, 2), draw.choice((np.int32, np.int64)), -rows, rows - 1)
    attributes = {"block_size": group}
    if dtype := draw.choice((int4, uint4, None, None)):
        shapes = (rows, group * groups), (rows, groups)
        table, zeros = (draw.integers(each, np.uint8, 0, 15).astype(dtype) for each in shapes)
    else:
        bits = attributes["bits"] = draw.choice((4, 8))
        table = draw.integers((rows, group * groups * bits // 8), np.uint8)
        zeros = draw.integers((rows, -(-groups * bits // 8)), np.uint8)
    return [table, indices, draw.floats((rows, groups)), draw.maybe(zeros)], attributes


def tables(draw, rotated):
    angles = draw.floats((20, rotated // 2), -3, 3)
    return np.cos(angles), np.sin(angles)


def rotary(draw, *, is_standard):
    batch, count, heads, size = draw.randint(1, 2), draw.choice((1, 4)), draw.randint(1, 3), 16
    rotated, draw.opset = draw.choice((8, 16)), 23
    shape = draw.choice(((batch, heads, count, size), (batch, count, heads * size)))
    attributes = {"interleaved": draw.randint(0, 1)}
    if rotated < size or is_standard or draw.random() < 0.5:
        attributes |= {"num_heads": heads, "rotary_embedding_dim": rotated}
    positions = draw.integers((batch, count), np.int64, 0, 19)
    if is_standard:
        return [draw.floats(shape), *tables(draw, rotated), positions], attributes
    positions = draw.choice((positions, np.array([7])))
    return [draw.floats(shape), positions, *tables(draw, rotated)], attributes


def attention(draw):
    batch, groups, size, draw.opset = draw.randint(1, 2), draw.randint(1, 2), 8, 23
    heads, count, past = groups * draw.randint(1, 3), draw.choice((1, 4)), draw.choice((0, 0, 3))
    attributes = {"is_causal": draw.randint(0, 1), "scale": draw.maybe(0.7)}
    shapes = [(batch, n, count, size) for n in (heads, groups, groups)]
    if draw.random() < 0.5:
        shapes = [(batch, count, n * size) for n in (heads, groups, groups)]
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
    mask = draw.maybe(draw.floats((*draw.stretched([batch, heads]), count, past + count)))
    cache = draw.floats((2, batch, groups, past, size)) if past else ()
    return [*map(draw.floats, shapes), mask, *cache], attributes


def group_query_attention(draw):
    batch, groups, size = draw.randint(1, 2), draw.randint(1, 2), 16
    heads = groups * draw.randint(1, 3)
    count, past = draw.choice(((5, 0), (1, 0), (1, 6), (1, 6), (3, 4)))
    if count > 1 and past:  # the runtime continues a prompt only for one item
        batch = 1
    lengths = np.int32([past + count, draw.randint(count, past + count)][:batch])
    room = draw.choice((past, past, past + count, 12))
    cache = draw.floats((2, batch, groups, room, size))
    # What lies beyond the lengths is not specified, and the runtime leaves zeros there.
    cache *= np.arange(room)[:, None] < (lengths - count)[:, None, None, None]
    data = [draw.floats((batch, count, n * size)) for n in (heads, groups, groups)]
    if draw.random() < 0.5:
        data = [np.concatenate(data, axis=-1), None, None]
    attributes = {"num_heads": heads, "kv_num_heads": groups, "scale": draw.maybe(0.7)}
    attributes |= {"softcap": draw.maybe(2.0), "local_window_size": draw.maybe(3)}
    rotation = [None] * 3
    if draw.random() < 0.6:
        attributes |= {"do_rotary": 1, "rotary_interleaved": draw.randint(0, 1)}
        positions = draw.maybe(draw.integers((batch, count), np.int64, 0, 19)) if past else None
        rotation = [*tables(draw, size), positions]
    bias = draw.floats((draw.choice((1, batch)), draw.choice((1, heads)), count, past + count))
    sinks = draw.maybe(draw.floats(heads))
    if sinks is None:
        attributes["smooth_softmax"] = draw.maybe(1)
    cache = cache if room or draw.random() < 0.5 else (None, None)
    operands = [*data, *cache, lengths - 1, np.int32(past + count)]
    return [*operands, *rotation, draw.maybe(bias), sinks], attributes


def multi_head_attention(draw):
    batch, heads, size, count = draw.randint(1, 2), draw.randint(1, 3), 8, draw.choice((1, 4))
    past, is_causal = draw.choice((0, 0, 3)), draw.randint(0, 1)
    keys = count if is_causal or past else draw.choice((count, 6))
    data = [draw.floats((batch, n, heads * size)) for n in (count, keys, keys)]
    bias, padding = draw.maybe(draw.floats(3 * heads * size)), None
    if not (past or is_causal) and draw.random() < 0.3:
        data[1:], bias = draw.floats((2, batch, heads, keys, size)), None
    if not is_causal and draw.random() < 0.6:
        padding = draw.integers(batch, np.int32, 1, past + keys)
        if draw.random() < 0.5:
            padding = np.int32(np.arange(past + keys) < padding[:, None])
    added = draw.maybe(draw.floats((1, draw.choice((1, heads)), count, past + keys)))
    cache = draw.floats((2, batch, heads, past, size)) if past else ()
    attributes = {"num_heads": heads, "unidirectional": is_causal, "scale": draw.maybe(0.7)}
    return [*data, bias, padding, added, *cache], attributes


NODES = {
    f"{ORT}Gelu": unary,
    f"{ORT}QuickGelu": lambda draw: unary(draw, alpha=draw.choice((None, 1.0, 0.5))),
    f"{ORT}BiasGelu": partial(biased, optional=False),
    f"{ORT}FastGelu": partial(biased, optional=True),
    f"{ORT}SkipLayerNormalization": partial(skip_norm, shifts=True),
    f"{ORT}SkipSimplifiedLayerNormalization": partial(skip_norm, shifts=False),
    f"{ORT}FusedMatMul": fused_matmul,
    f"{ORT}MatMulNBits": matmul_n_bits,
    f"{ORT}GatherBlockQuantized": gather_block_quantised,
    "RotaryEmbedding": partial(rotary, is_standard=True),
    f"{ORT}RotaryEmbedding": partial(rotary, is_standard=False),
    "Attention": attention,
    f"{ORT}GroupQueryAttention": group_query_attention,
    f"{ORT}MultiHeadAttention": multi_head_attention,
}
