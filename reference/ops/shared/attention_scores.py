"""Attention's scores for a block of queries, and how far a right kernel's may be from them."""

from typing import NamedTuple

import numpy as np

from ...bounds.activation import Activation
from ...bounds.arithmetic import Arithmetic
from ...bounds.interval import (
    SMALLEST_F16,
    SMALLEST_NORMAL,
    SMALLEST_NORMAL_F16,
    Interval,
    growth,
)
from ...tensors.tensor import Array
from .attention_case import AttentionCase

IN_F16 = Arithmetic.F16_SUMS | Arithmetic.F16_STEPS
_TANH = Activation("hyperbolic_tan")


def product(rows: Array, matrices: Array) -> Array:
    """Of (cache heads, group, queries, n) and (cache heads, n, m), as one product for each head."""
    flat = rows.reshape(len(rows), -1, rows.shape[-1]) @ matrices
    return np.asarray(flat.reshape(*rows.shape[:-1], -1))


def finite_part(values: Array) -> Array:
    return np.where(np.isfinite(values), values.astype(np.float64, copy=False), 0)


def cut_error(op: AttentionCase) -> float:
    """What an operand may lose, as a share. It may be scaled first, so no value is spared."""
    if Arithmetic.BF16_OPERANDS in op.arithmetic:
        return 2.0**-7
    return 2.0**-10 if Arithmetic.TF32_OPERANDS in op.arithmetic else 0.0


def least_f16(op: AttentionCase) -> float:
    """The absolute error of a small number that is kept in f16."""
    flushes = Arithmetic.FLUSH_TO_ZERO in op.arithmetic
    return SMALLEST_NORMAL_F16 if flushes else SMALLEST_F16 / 2


def overflow_limit(op: AttentionCase) -> float:
    return 2.0**15 if op.arithmetic & IN_F16 else 2.0**126


class CachePart:
    """The keys or the values of some heads, up to their length: (heads, keys, size)."""

    def __init__(self, op: AttentionCase, stored: Array) -> None:
        self.stored = stored
        self.values = stored.astype(np.float64)
        # This, `largest` and `totals` broadcast against a block of queries or of outputs.
        self.is_spoilt = ~np.isfinite(self.values.sum(1))[:, None, None]
        if self.is_spoilt.any():
            self.values = finite_part(self.values)
        self.sizes = np.abs(self.values)
        self.largest = self.sizes.max(1, initial=0)[:, None, None]
        self.totals = self.sizes.sum(1)[:, None, None]
        self.most_terms = np.count_nonzero(self.sizes, axis=1).max()
        self.flushed = _flushed(self.sizes, op.flushed_below(op.cache_dtype))


def _flushed(sizes: Array, below: float) -> Array | None:
    """The f16 denormals that may be read as zero. Those of f32 have a term in every bound."""
    return np.where(sizes < below, sizes, 0) if below > SMALLEST_NORMAL else None


class Scores(NamedTuple):
    value: Array
    error: Array
    # The rest have one element for each query.
    terms: Array
    may_overflow: Array
    may_be_nan: Array


def scores_of(op: AttentionCase, queries: Array, keys: CachePart, span: slice) -> Scores:
    """Scaled and capped. The scale may go on either operand, on both, or on the sum."""
    sizes, key_sizes = np.abs(queries), keys.sizes[:, span].swapaxes(1, 2)
    value = product(queries * op.scale, keys.values[:, span].swapaxes(1, 2))
    terms = np.count_nonzero(queries, axis=-1, keepdims=True)
    sums, step, cut = op.accumulator, op.step_error, cut_error(op)
    # No partial sum exceeds the mean of the sum's size and its terms'. The 24 is for the scale:
    # its own root, the root that each operand may get, and the factor of an exp2.
    of_sum = sums.growth(3 * terms + 2) + growth(24)
    of_terms = of_sum / 2 + (1 + of_sum) * ((1 + cut + step) ** 2 - 1)
    error = product(sizes * (op.scale * of_terms), key_sizes)
    error += np.abs(value) * (of_sum / 2 + 3 * step + op.native_error_of(Arithmetic.NATIVE_SQRT))

    factor, met = max(1, op.scale), keys.largest * (queries != 0)
    largest = np.maximum(sizes, met).max(-1, keepdims=True)
    tiny = least_f16(op) if op.arithmetic & IN_F16 else SMALLEST_NORMAL
    lost = tiny * (4 * terms + (sizes + met).sum(-1, keepdims=True))
    if Arithmetic.TENSOR_CORES in op.arithmetic:
        lost += of_sum * SMALLEST_NORMAL_F16 * (largest + SMALLEST_NORMAL_F16)
    error += factor * lost
    if (flushed := _flushed(sizes, op.flushed_below(op.dtype))) is not None:
        error += product(flushed * op.scale, key_sizes)
    if keys.flushed is not None:
        error += product(sizes * op.scale, keys.flushed[:, span].swapaxes(1, 2))

    reach = np.maximum((sizes * met).sum(-1, keepdims=True), largest)
    overflows = factor * reach > overflow_limit(op)
    scores = Scores(value, error, terms, overflows, np.zeros_like(overflows))
    return _capped(op, scores) if op.softcap else scores


def _capped(op: AttentionCase, scores: Scores) -> Scores:
    step = op.step_error
    quotient = growth(8) + 2 * step + op.native_error_of(Arithmetic.NATIVE_DIVIDE)
    moved = (scores.error * (1 + quotient) + np.abs(scores.value) * quotient) / op.softcap
    argument = Interval.around(scores.value / op.softcap, moved + op.step_floor)
    tanh = _TANH.of_interval(argument, op.arithmetic)
    error = np.maximum(tanh.high - tanh.value, tanh.value - tanh.low)
    error += (np.abs(tanh.value) + error) * (growth(4) + 3 * step)
    return scores._replace(
        value=op.softcap * tanh.value,
        error=op.softcap * error,
        may_be_nan=np.asarray(tanh.may_be_nan.any(-1, keepdims=True)),
    )
