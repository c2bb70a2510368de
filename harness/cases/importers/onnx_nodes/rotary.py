"""Rotary position embedding, as ONNX and ONNX Runtime each spell it."""

import numpy as np

from .....reference.errors import InputError
from .....reference.tensors.dtypes import DType
from ..onnx_values import ORT
from .chains import Term, parameter, prepared, run
from .reading import NodeMapping, Reading


def by_head(data: Term, heads: int) -> Term:
    """From BxSx(H*D) to BxSxHxD."""
    batch, tokens, width = data.shape
    return data.reshaped((batch, tokens, heads, width // heads))


def counted_from(first: Term, batch: int, tokens: int) -> Term:
    """Positions, from one for all batch items or one for each."""
    shape = (batch, tokens)
    return prepared(lambda at: at.reshape(-1, 1) + np.arange(tokens), shape, DType.I32, first)


def rotated(
    data: Term, order: str, tables: tuple[Term, Term], positions: Term | None, interleaved: int
) -> Term:
    """Without positions, the tables have a row for each token."""
    (cosines, sines), tokens = tables, (data.shape[0], data.shape[order.index("s")])
    pairs = cosines.shape[-1]
    keys = {"order": order, "pairs": "neighbours" if interleaved else "halves"}
    reads = {"cosines": cosines, "sines": sines}
    if positions:
        reads["positions"] = parameter(positions, tokens, DType.I32)
    else:
        reads = {name: parameter(each, (*tokens, pairs)) for name, each in reads.items()}
    given = {"positions": bool(positions), "context": cosines.shape[0] if positions else None}
    return run(
        "rope", data, reads=reads, rotated=2 * pairs, table_dtype=cosines.dtype, **keys, **given
    )


def _embedding(node: Reading, tables: tuple[Term, Term], positions: Term | None) -> Term:
    data, count = node.operand(), node.get("rotary_embedding_dim")
    source, order, heads = data, "bhsd", node.get("num_heads")
    if data.rank == 3:
        source, order = by_head(data, heads or data.shape[2] // (2 * tables[0].shape[-1])), "bshd"
    pairs = (count or source.shape[3]) // 2
    if pairs > tables[0].shape[-1]:
        raise InputError("its tables are too narrow")
    shape = (*tables[0].shape[:-1], pairs)
    cosines, sines = (prepared(lambda v: v[..., :pairs], shape, e.dtype, e) for e in tables)
    result = rotated(source, order, (cosines, sines), positions, node.get("interleaved"))
    return result.reshaped(data.shape)


def _of_onnx_runtime(node: Reading) -> Term:
    node.refuse("is_packed_batching", "scale")
    data, positions, cosines, sines = node.operands()
    if positions.size == 1:
        positions = counted_from(positions, data.shape[0], data.shape[-2])
    return _embedding(node, (cosines, sines), positions)


MAPPINGS: dict[str, NodeMapping] = {
    "RotaryEmbedding": lambda n: _embedding(n, (n.operand(1), n.operand(2)), n.optional(3)),
    f"{ORT}RotaryEmbedding": _of_onnx_runtime,
}
