"""The general cases as functions of terms of any rank, from which the mappings are built."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from .....reference.errors import InputError
from .....reference.ops.concatenation import Concatenation
from .....reference.ops.eltwise import Eltwise
from .....reference.ops.shared.exact_cases import is_integer
from .....reference.tensors.dtypes import DType
from .....reference.tensors.tensor import AXES, Array, Shape
from ..shapes import (
    MOST_AXES,
    around,
    fitted,
    permute_keys,
    rank_aligned,
    reduction_keys,
    stretches,
)
from .chains import Term, filled, parameter, prepared, run

# ONNX's integers wrap around. Only these modes and functions can overflow, or have to truncate.
_WRAPPING = ("sum", "sub", "prod", "div", "pow", "abs", "negative")


def _overflow(dtype: DType, work: str | None) -> str | None:
    return "wrap" if is_integer(dtype) and work in _WRAPPING else None


def copied(data: Term, dtype: DType | None = None, activation: str | None = None) -> Term:
    dtype, overflow = dtype or data.dtype, _overflow(data.dtype, activation)
    (least, most), (first, last) = dtype.limits, data.dtype.limits
    if is_integer(data.dtype) and is_integer(dtype) and (first < least or last > most):
        overflow = "wrap"
    source = data.reshaped(fitted(data.shape))
    result = run("reorder", source, out_dtype=dtype, overflow=overflow, activation=activation)
    return result.reshaped(data.shape)


def converted(data: Term, dtype: DType) -> Term:
    if dtype is data.dtype:
        return data
    return parameter(data, dtype=dtype) if data.is_constant else copied(data, dtype)


def applied(data: Term, function: str, *parameters: object) -> Term:
    call = "@".join([function, *map(str, parameters)])
    if not data.dtype.is_float:  # only a reorder applies a function to integers
        return copied(data, activation=call)
    source = data.reshaped(fitted(data.shape))
    return run("activation", source, activation=call).reshaped(data.shape)


def combined(mode: str, *operands: Term, activation: str | None = None, **keys: object) -> Term:
    """Element by element, with NumPy's broadcasting."""
    if len(operands) == 1:
        return operands[0]
    while len(operands) > (most := Eltwise.most_inputs):
        operands = (combined(mode, *operands[:most]), *operands[most:])
    shapes, dtype = [each.shape for each in operands], operands[-1].dtype
    aligned = map(Term.reshaped, operands, rank_aligned(shapes))
    keys |= {"dtype": dtype, "overflow": _overflow(dtype, mode), "activation": activation}
    result = run("eltwise", *aligned, reads={}, mode=mode, **keys)
    return result.reshaped(np.broadcast_shapes(*shapes))


def reduced(data: Term, axes: Collection[int], mode: str, **keys: object) -> Term:
    """The axes stay, with an extent of 1."""
    shape, letters = reduction_keys(data.shape, axes)
    result = run("reduce", data.reshaped(shape), reads={}, axes=letters, mode=mode, **keys)
    return result.reshaped(1 if axis in axes else n for axis, n in enumerate(data.shape))


def transposed(data: Term, order: Sequence[int]) -> Term:
    """No case, if no element moves."""
    result, moving = data, [axis for axis in order if data.shape[axis] > 1]
    if moving != sorted(moving):
        shape, letters = permute_keys(data.shape, order)
        result = run("permute", data.reshaped(shape), order=letters)
    return result.reshaped(data.shape[axis] for axis in order)


def joined(parts: Sequence[Term], axis: int) -> Term:
    """No case, if only one part has elements."""
    before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
    shape = (*before, sum(each.shape[axis] for each in parts), *after)
    parts = [each for each in parts if each.size] or parts[:1]
    if len(parts) == 1:
        return parts[0].reshaped(shape)
    if len(parts) > (most := Concatenation.most_inputs):
        return joined([joined(parts[n : n + most], axis) for n in range(0, len(parts), most)], axis)
    if not 2 <= len(shape) <= MOST_AXES:
        parts, axis = [e.reshaped(around(e.shape, range(axis, axis + 1))) for e in parts], 1
    return run("concatenation", *parts, axis=AXES[parts[0].rank][axis]).reshaped(shape)


class Span(NamedTuple):
    """What a slice takes along one axis."""

    size: int
    start: int = 0
    step: int = 1
    before: int = 0
    after: int = 0


def sliced(
    data: Term, spans: Mapping[int, Span], outside: str | None = None, filler: Term | None = None
) -> Term:
    """Other axes stay whole. No case, if all do or if nothing is taken."""
    spans = {axis: span for axis, span in spans.items() if span != Span(data.shape[axis])}
    shape = tuple(spans[axis].size if axis in spans else n for axis, n in enumerate(data.shape))
    if not prod(shape):
        return filled(0, data.dtype, shape)
    if not spans:
        return data
    runs = stretches(range(data.rank), spans if data.rank > MOST_AXES else range(data.rank))
    if len(runs) > MOST_AXES:
        raise InputError(f"its axes lie in more than {MOST_AXES} stretches")
    runs = [[-1]] * (2 - len(runs)) + runs
    extents = [prod(data.shape[axis] for axis in axes if axis >= 0) for axes in runs]
    taken = [spans.get(axes[0], Span(n)) for axes, n in zip(runs, extents, strict=True)]
    size, start, step, before, after = zip(*taken, strict=True)
    keys = {"size": size, "start": start, "step": step, "padding": before + after}
    reads = {"filler": filler}
    return run("slice", data.reshaped(extents), reads=reads, outside=outside, **keys).reshaped(
        shape
    )


def expanded(data: Term, shape: Shape) -> Term:
    shape = np.broadcast_shapes(data.shape, shape)
    source = data.reshaped((1,) * (len(shape) - data.rank) + data.shape)
    return sliced(source, dict(enumerate(map(Span, shape))))


def gathered(data: Term, indices: Term, axis: int, index_range: str = "inside") -> Term:
    shape = (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :])
    if not 2 <= data.rank <= MOST_AXES:
        data, axis = data.reshaped(around(data.shape, range(axis, axis + 1))), 1
    if not 0 < indices.rank <= MOST_AXES + 1 - data.rank:
        indices = indices.reshaped([indices.size])
    keys = {"axis": AXES[data.rank][axis], "index_range": index_range, **index_keys(indices)}
    return run("gather", data, reads={"indices": indices}, **keys).reshaped(shape)


def index_keys(indices: Term) -> dict[str, object]:
    return {"indices": indices.shape, "index_dtype": indices.dtype}


def overwritten(cache: Sequence[Term], update: Term, offsets: Term, axis: int) -> Term:
    """The joined parts of a cache, with the update put in from each batch item's offset on.

    An update that passes the end goes on at the start.
    """
    both = joined([*cache, update], axis)
    outer, count, inner = around(both.shape, range(axis, axis + 1))
    length = count - update.shape[axis]

    def rows(first: Array) -> Array:
        places = np.arange(length)
        within = (places - np.repeat(first.ravel(), outer // first.size)[:, None]) % length
        own = np.where(within < count - length, length + within, places)
        return np.asarray(own + count * np.arange(outer)[:, None])

    indices = prepared(rows, (outer, length), DType.I32, offsets)
    result = gathered(both.reshaped((outer * count, inner)), indices, 0)
    return result.reshaped((*both.shape[:axis], length, *both.shape[axis + 1 :]))
