"""What the ops share whose outputs are copies of input elements."""

from collections.abc import Sequence

import numpy as np

from ...bounds.interval import Interval, exceeds_float64
from ...errors import InputError
from ...op import Op
from ...tensors.tensor import Array


def require_unchanged_values(op: Op, what: str) -> None:
    if op.out_dtype is not op.dtype:
        raise InputError(f"{what} keeps its dtype; leave out out_dtype={op.out_dtype}")
    if op.activation:
        raise InputError(f"{what} only moves values; leave out the activation")


def copied(values: Array) -> Interval:
    """No arithmetic touches a copy, so not even an f32 denormal may be flushed."""
    return Interval.exactly(values if exceeds_float64(values) else values.astype(np.float64))


def picked(values: Array, places: Sequence[Array]) -> Array:
    """Every combination of those places along the last axes."""
    earlier = (slice(None),) * (values.ndim - len(places))
    return values[earlier + np.ix_(*places)]
