"""Which elements meet an f16 denormal.

The bounds of `flush_to_zero` allow a little everywhere, so they could explain any small error.
"""

from collections.abc import Iterator

import numpy as np

from ...reference.bounds.interval import SMALLEST_NORMAL_F16
from ...reference.data.patterns import Arrays
from ...reference.op import Op
from ...reference.ops.shared.formatted_weights import FormattedWeights
from ...reference.tensors.dtypes import DType, holds_floats
from ...reference.tensors.tensor import Array
from .elements import admitted


def _is_denormal(values: Array) -> Array:
    return np.asarray((values != 0) & (np.abs(values) < SMALLEST_NORMAL_F16))


def stored_types(op: Op) -> set[DType]:
    """Those of its tensors, and f16 for such scales among the bytes of its weights."""
    dtypes = {tensor.dtype for tensor in op.tensors.values()}
    form = op.weights if isinstance(op, FormattedWeights) else None
    return dtypes | {DType.F16} if form and form.half_scales(form.blank(1)) else dtypes


def _floats(op: Op, inputs: Arrays) -> Iterator[Array]:
    """Views of all that the inputs hold."""
    yield from filter(holds_floats, inputs.values())
    if isinstance(op, FormattedWeights) and op.weights:
        yield from op.weight_format.half_scales(op.stored_rows(inputs, slice(None)))


def has_denormals(op: Op, inputs: Arrays) -> bool:
    return any(_is_denormal(each).any() for each in _floats(op, inputs))


def right_apart_from_denormals(op: Op, inputs: Arrays, outputs: Arrays) -> Iterator[bool]:
    """For each block: whether each wrong element is denormal, or depends on an input that is."""
    marked = {name: each.copy() for name, each in inputs.items()}
    for each in _floats(op, marked):
        each[_is_denormal(each)] = np.nan
    reached = op.reached_by_nan(marked)
    for is_allowed, interval in admitted(op, inputs, outputs):
        with np.errstate(all="ignore"):
            is_small = np.abs(interval.value) < SMALLEST_NORMAL_F16
            is_explained = is_allowed | is_small | next(reached)
        yield bool(is_explained.all())
