"""What the specification lets a device make of an exact result."""

import numpy as np
from numpy.typing import DTypeLike

from ...device.capabilities import Capabilities
from ...reference.bounds.interval import SMALLEST_NORMAL
from ...reference.tensors.tensor import Array
from ..verdict.experiment import KEEPS_SIGN, MAY_BE_NAN, Allowed

MODES = ("rte", "rtz", "rtp", "rtn")


def rounded(exact: Array, dtype: DTypeLike, mode: str) -> Array:
    nearest = exact.astype(dtype)
    up = np.where(nearest < exact, np.nextafter(nearest, np.array(np.inf, dtype)), nearest)
    down = np.where(nearest > exact, np.nextafter(nearest, np.array(-np.inf, dtype)), nearest)
    return {"rte": nearest, "rtz": np.where(exact < 0, up, down), "rtp": up, "rtn": down}[mode]


def ulp(exact: Array) -> Array:
    exponent = np.frexp(np.clip(np.abs(exact), SMALLEST_NORMAL, 2.0**127))[1]
    return np.asarray(np.ldexp(1.0, exponent - 24))


def within(exact: Array, ulps: Array | float) -> Allowed:
    """An infinity counts as the step after the largest float."""
    margin = np.where(np.isfinite(exact), ulps * ulp(exact), 0)
    low = np.where(exact - margin <= -(2.0**128), -np.inf, exact - margin)
    high = np.where(exact + margin >= 2.0**128, np.inf, exact + margin)
    flags = np.isnan(exact).astype(np.uint8) * MAY_BE_NAN
    return Allowed(rounded(low, np.float32, "rtp"), rounded(high, np.float32, "rtn"), flags)


def correctly_rounded(exact: Array, device: Capabilities) -> Allowed:
    if not device.is_embedded:
        return Allowed.exactly(exact.astype(np.float32))
    # There any zero may be positive, and the rounding may be toward zero.
    mode = "rte" if "round_to_nearest" in device.float_features else "rtz"
    stored = rounded(exact, np.float32, mode)
    return Allowed(stored, stored, np.isnan(exact).astype(np.uint8) * MAY_BE_NAN)


def sticky_sum(a: Array, b: Array) -> Array:
    """In f64, with an odd last bit where it is inexact, so it rounds to f32 as the true one."""
    total = a + b
    from_b = total - a
    lost = (a - (total - from_b)) + (b - from_b)
    is_moved = (np.abs(lost) > 0) & (total.view(np.uint64) % 2 == 0)
    return np.where(is_moved, np.nextafter(total, np.copysign(np.inf, lost)), total)


def flushable(allowed: Allowed, below: float) -> Allowed:
    """Also a zero of either sign, wherever a value under `below` is allowed."""
    tiny = (allowed.low < below) & (allowed.high > -below)
    return Allowed(
        np.where(tiny, np.minimum(allowed.low, 0), allowed.low),
        np.where(tiny, np.maximum(allowed.high, 0), allowed.high),
        np.where(tiny, allowed.flags & ~np.uint8(KEEPS_SIGN), allowed.flags),
    )


def without_overflow(allowed: Allowed, exact: Array) -> Allowed:
    """Rounding toward zero stops at the largest float."""
    most, is_number = np.finfo(np.float32).max, ~np.isnan(exact)
    low = np.where(is_number, np.minimum(allowed.low, most), allowed.low)
    return Allowed(
        low, np.where(is_number, np.maximum(allowed.high, -most), allowed.high), allowed.flags
    )


def anything_at(allowed: Allowed, undefined: Array) -> Allowed:
    return Allowed(
        np.where(undefined, np.float32(-np.inf), allowed.low),
        np.where(undefined, np.float32(np.inf), allowed.high),
        np.where(undefined, np.uint8(MAY_BE_NAN), allowed.flags),
    )


def as_taken(values: Array, device: Capabilities) -> Array:
    """Floats for a device to read: without denormals, if it may flush them."""
    floats = values.astype(np.float32)
    if "denorm" in device.float_features:
        return floats
    return np.where(np.abs(floats) < SMALLEST_NORMAL, np.float32(0), floats)
