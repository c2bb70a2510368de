"""What declarations allow at the ends of a type's range. This is the same for every op."""

import numpy as np

from ..tensors.dtypes import DType, holds_floats
from ..tensors.tensor import Array
from .interval import LARGEST_F16, NEAR_OVERFLOW_F16, Interval

# From here on a reciprocal is denormal, and the power of two in an exp may overflow.
_NEAR_OVERFLOW_F32 = 2.0**126


def _is_extreme(values: Array, dtype: DType | None) -> Array:
    limit = NEAR_OVERFLOW_F16 if dtype is DType.F16 else _NEAR_OVERFLOW_F32
    return np.asarray(~(np.abs(values) < limit))


def marked(inputs: dict[str, Array]) -> dict[str, Array] | None:
    """The inputs with NaN for each extreme value, or None if they have none."""
    floats = {name: values for name, values in inputs.items() if holds_floats(values)}
    extreme = {name: _is_extreme(values, DType.of(values)) for name, values in floats.items()}
    changed = {
        name: np.where(where, inputs[name].dtype.type(np.nan), inputs[name])
        for name, where in extreme.items()
        if where.any()
    }
    return inputs | changed if changed else None


def finite_only(result: Interval, dtype: DType, meets_extreme: Array | bool) -> Interval:
    """Anything goes where an extreme input reaches, and where the result is extreme itself."""
    return result.unbounded_where(meets_extreme | _is_extreme(result.value, dtype))


def saturating(result: Interval) -> Interval:
    return result.or_else(result.mapped(lambda ends: ends.clip(-LARGEST_F16, LARGEST_F16)))


def inexact_below(result: Interval, smallest_normal: float) -> Interval:
    is_denormal = (result.value != 0) & (np.abs(result.value) < smallest_normal)
    return result.widened(0, is_denormal * smallest_normal)
