"""Products and look-ups whose weights have 2, 4 or 8 bits, with a scale for each group."""

from functools import partial

import numpy as np
from onnx import TensorProto

from .....reference.errors import InputError
from .....reference.tensors.dtypes import DType
from .....reference.tensors.tensor import Array
from ..onnx_values import ORT, Value
from .blocks import index_keys
from .chains import Term, filled, prepared, run
from .products import Product
from .reading import NodeMapping, Reading, axis_of, shape_of


def _matmul_n_bits(node: Reading) -> Term:
    node.refuse(4, "weight_prepacked")
    data, weights, zeros = node.operand(), node.operand(1), node.optional(3)
    if data.shape[-1] != node["K"]:
        raise InputError("its weights do not fit its input")
    keys = {"weights": f"int{node['bits']}", "group": node["block_size"]}
    if zeros:
        keys["zero_points"] = "float" if zeros.dtype.is_float else "packed"
    reads = {"scales": node.operand(2), "zero_points": zeros}
    rows = weights.reshaped((node["N"], weights.size // node["N"]))
    return Product(data, rows, node.optional(5), keys, reads).fully_connected(is_transposed=True)


def _nibbles(values: Array, length: int, *, is_signed: bool) -> Array:
    """Rows of 4-bit numbers as bytes. Signed ones move up by 8, as their zero points do."""
    codes = np.zeros((len(values), 2 * length), np.uint8)
    codes[:, : values.shape[1]] = values.astype(np.int8) + 8 * is_signed
    return codes[:, ::2] | codes[:, 1::2] << 4


def _packed(value: Value, multiple: int) -> Term:
    """A matrix of int4 or uint4, in rows that are padded to a multiple of so many numbers."""
    rows, count = shape_of(value)
    length = (count + -count % multiple) // 2
    pack = partial(_nibbles, length=length, is_signed=value.element_type == TensorProto.INT4)
    return prepared(pack, (rows, length), DType.U8, Term((rows, count), DType.I8, value))


def _gather_block_quantised(node: Reading) -> Term:
    table, indices, scales, given_zeros = (
        node.value(0),
        node.operand(1),
        node.operand(2),
        node.value(3),
    )
    axes = [axis_of(node[name], scales.rank) for name in ("gather_axis", "quantize_axis")]
    if not table or axes != [0, 1] or scales.rank != 2:
        raise InputError("its table is not a matrix that is quantised row by row")
    group, bits = node["block_size"], node["bits"]
    if table.element_type in (TensorProto.INT4, TensorProto.UINT4):
        bits, (rows, count), weights = 4, shape_of(table), _packed(table, group)
        zeros = _packed(given_zeros, 2) if given_zeros else None
        if not zeros and table.element_type == TensorProto.UINT4:
            zeros = filled(0, DType.U8, (rows, -(-scales.shape[1] // 2)))
    else:
        weights, zeros = node.operand(), node.optional(3)
        rows, count = weights.shape[0], weights.shape[1] * 8 // bits
        if padding := -count % group * bits // 8:
            pad = partial(np.pad, pad_width=((0, 0), (0, padding)))
            weights = prepared(pad, (rows, weights.shape[1] + padding), DType.U8, weights)
    keys = {"input": (rows, count), "dtype": scales.dtype, "index_range": "any"}
    keys |= {"weights": f"int{bits}", "group": group, "zero_points": "packed" if zeros else "none"}
    flat = indices.reshaped([indices.size])
    reads = {"indices": flat, "scales": scales, "zero_points": zeros}
    result = run("gather", weights, reads=reads, **keys, **index_keys(flat))
    return result.reshaped((*indices.shape, count))


MAPPINGS: dict[str, NodeMapping] = {
    f"{ORT}MatMulNBits": _matmul_n_bits,
    f"{ORT}GatherBlockQuantized": _gather_block_quantised,
}
