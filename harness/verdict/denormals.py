"""Which elements meet an f16 denormal.

The bounds of `flush_to_zero` allow a little everywhere, so they could explain any small error.
"""

from collections.abc import Iterator

import numpy as np

from ...reference.bounds.interval import SMALLEST_NORMAL_F16
from ...reference.data.patterns import Arrays
from ...reference.op import Op
from ...reference.tensors.dtypes import holds_floats
from ...reference.tensors.tensor import Array
from .elements import admitted


def _is_denormal(values: Array) -> Array:
    return np.asarray((values != 0) & (np.abs(values) < SMALLEST_NORMAL_F16))


def has_denormals(inputs: Arrays) -> bool:
    return any(_is_denormal(each).any() for each in inputs.values() if holds_floats(each))


def right_apart_from_denormals(op: Op, inputs: Arrays, outputs: Arrays) -> Iterator[bool]:
    """For each block: whether each wrong element is denormal, or depends on an input that is."""
    marked = {
        name: np.where(_is_denormal(each), each.dtype.type(np.nan), each)
        for name, each in inputs.items()
        if holds_floats(each)
    }
    reached = op.reached_by_nan(inputs | marked)
    for is_allowed, interval in admitted(op, inputs, outputs):
        with np.errstate(all="ignore"):
            is_small = np.abs(interval.value) < SMALLEST_NORMAL_F16
            is_explained = is_allowed | is_small | next(reached)
        yield bool(is_explained.all())
