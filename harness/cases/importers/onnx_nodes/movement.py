"""Nodes that only move, repeat or pick elements."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

import numpy as np

from .....reference.errors import InputError
from .....reference.tensors.dtypes import DType
from .....reference.tensors.tensor import AXES, Array
from .blocks import (
    Span,
    combined,
    expanded,
    gathered,
    index_keys,
    joined,
    overwritten,
    sliced,
    transposed,
)
from .chains import Term, filled, prepared, run
from .reading import NodeMapping, Reading, axis_of


def _concat(node: Reading) -> Term:
    parts = node.operands()
    parts = [each for each in parts if each.size] or parts
    return joined(parts, axis_of(node.get("axis", 1), parts[0].rank))


def _transpose(node: Reading) -> Term:
    data = node.operand()
    order = node.get("perm") or range(data.rank)[::-1]
    if sorted(order) != list(range(data.rank)):
        raise InputError("its order does not fit its input")
    return transposed(data, order)


def _depth_to_space(node: Reading) -> Term:
    data, side = node.operand(), node["blocksize"]
    batch, features, height, width = data.shape
    features //= side * side
    inner, order = {
        "DCR": ((side, side, features), (0, 3, 4, 1, 5, 2)),
        "CRD": ((features, side, side), (0, 1, 4, 2, 5, 3)),
    }[node.get("mode", "DCR")]
    result = transposed(data.reshaped((batch, *inner, height, width)), order)
    return result.reshaped((batch, features, height * side, width * side))


def _space_to_depth(node: Reading) -> Term:
    data, side = node.operand(), node["blocksize"]
    batch, features, height, width = data.shape
    tiles = data.reshaped((batch, features, height // side, side, width // side, side))
    order = {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[node.get("mode", "DCR")]
    shape = (batch, features * side * side, height // side, width // side)
    return transposed(tiles, order).reshaped(shape)


def _slice(node: Reading) -> Term:
    data, starts, ends = node.operand(), node.numbers(1, "starts") or [], node.numbers(2, "ends")
    axes, steps = (
        node.numbers(3, "axes") or range(len(starts)),
        node.numbers(4) or [1] * len(starts),
    )
    spans = {}
    for given, start, end, step in zip(axes, starts, ends or [], steps, strict=True):
        extent = data.shape[axis := axis_of(given, data.rank)]
        # Unlike Python, ONNX moves a start that lies before the input to its first element.
        taken = range(extent)[max(start, -extent) : end : step]
        spans[axis] = Span(len(taken), taken.start, step if len(taken) > 1 else 1)
    return sliced(data, spans)


def _split(node: Reading) -> Sequence[Term]:
    data, count = node.operand(), len(node.results)
    extent = data.shape[axis := axis_of(node.get("axis", 0), data.rank)]
    node.ignore("num_outputs")
    share = -(-extent // count)
    sizes = node.numbers(1, "split") or [
        max(0, min(share, extent - n * share)) for n in range(count)
    ]
    if sum(sizes) != extent or min(sizes) < 0:
        raise InputError("its parts do not add up to its input")
    starts = accumulate(sizes, initial=0)
    return [sliced(data, {axis: Span(*part)}) for part in zip(sizes, starts, strict=False)]


def _pad(node: Reading) -> Term:
    data, pads = node.operand(), node.numbers(1, "pads") or node["paddings"]
    axes = [axis_of(axis, data.rank) for axis in node.numbers(3) or range(data.rank)]
    spans = {
        axis: Span(before + data.shape[axis] + after, before=before, after=after)
        for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True)
    }
    if (mode := node["mode"]) != "constant":
        node.ignore(2, "value")
        return sliced(data, spans, mode)
    if node.is_known(2) and not any(node.numbers(2, "value") or ()):
        return sliced(data, spans)
    node.ignore(2)  # it reaches no case if nothing is padded
    return sliced(data, spans, mode, node.optional(2) or filled(node["value"], data.dtype))


def _tile(node: Reading) -> Term:
    data = node.operand()
    sizes = (n * times for n, times in zip(data.shape, node.numbers(1) or (), strict=True))
    return sliced(data, dict(enumerate(map(Span, sizes))), "wrap")


def _gather(node: Reading) -> Term:
    data = node.operand()
    return gathered(data, node.operand(1), axis_of(node["axis"], data.rank), "negative")


def _gather_elements(node: Reading) -> Term:
    data, indices = node.operands()
    shape, axis = indices.shape, axis_of(node["axis"], data.rank)
    if data.rank == 1:
        data, indices, axis = data.reshaped((1, data.size)), indices.reshaped((1, indices.size)), 1
    keys = {"axis": AXES[data.rank][axis], "index_range": "negative", **index_keys(indices)}
    return run("gather", data, reads={"indices": indices}, elements=True, **keys).reshaped(shape)


def _gather_nd(node: Reading) -> Term:
    """The indexed axes count as one."""
    (data, indices), batch = node.operands(), node.get("batch_dims", 0)
    indexed, shape = data.shape[: batch + indices.shape[-1]], indices.shape[:-1]

    def rows(given: Array) -> Array:
        places = (*np.indices(shape)[:batch], *np.moveaxis(given, -1, 0))
        return np.asarray(np.ravel_multi_index(places, indexed, mode="wrap"))

    table = data.reshaped((prod(indexed), *data.shape[len(indexed) :]))
    return gathered(table, prepared(rows, shape, indices.dtype, indices), 0)


def _trilu(node: Reading) -> Term:
    data, (diagonal,), is_upper = node.operand(), node.numbers(1) or [0], node["upper"]
    rows, columns = data.shape[-2:]

    def kept() -> Array:
        above = np.arange(columns) - np.arange(rows)[:, None]
        return np.asarray(above >= diagonal if is_upper else above <= diagonal)

    mask = prepared(kept, (rows, columns), DType.BOOL)
    return combined("select", mask, data, filled(0, data.dtype))


def _tensor_scatter(node: Reading) -> Term:
    cache, offsets = node.operand(), node.optional(2) or filled(0, DType.I64)
    node.ignore("mode")  # the modes differ only where the linear one is not valid
    return overwritten([cache], node.operand(1), offsets, axis_of(node["axis"], cache.rank))


MAPPINGS: dict[str, NodeMapping] = {
    "Concat": _concat,
    "Transpose": _transpose,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Slice": _slice,
    "Split": _split,
    "Pad": _pad,
    "Expand": lambda node: expanded(node.operand(), tuple(node.numbers(1) or ())),
    "Tile": _tile,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Trilu": _trilu,
    "TensorScatter": _tensor_scatter,
}
