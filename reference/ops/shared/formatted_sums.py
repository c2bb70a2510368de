"""The bound of sums of products with weights in a format; docs/weights.md derives it.

A kernel may take a weight apart into scale * code, scale * zero and offset, and add up each kind
by itself. Those sums cancel, so a weight counts with the size of its parts, and not with its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from ...bounds.arithmetic import Arithmetic
from ...bounds.interval import (
    LARGEST_F16,
    SMALLEST_F16,
    SMALLEST_NORMAL,
    SMALLEST_NORMAL_F16,
    UNIT_ROUNDOFF,
    UNIT_ROUNDOFF_F16,
    Interval,
    as_f16,
    beyond_bits,
    grid_step,
    growth,
    lowest_bits,
)
from ...tensors.blocks import BLOCK_ELEMENTS, blocks
from ...tensors.dtypes import DType
from ...tensors.formats.format import Codes, Stored
from ...tensors.tensor import Array
from .formatted_weights import FormattedWeights

# The input is quantised in blocks of this length, or of the weights' own.
INPUT_BLOCK = 32
LARGEST_INPUT_CODE = 127
# Elements of the input for which the weights are decoded once.
INPUTS_AT_ONCE = 1 << 20
_DECODED_AT_ONCE = 1 << 19
_OPERAND_BITS = {
    Arithmetic.TF32_OPERANDS: 11,
    Arithmetic.F16_STEPS: 11,
    Arithmetic.BF16_OPERANDS: 8,
    Arithmetic.BF16_STEPS: 8,
}


def working_bytes(op: FormattedWeights) -> int:
    """Some fifteen float64 arrays for a block of each side, which is at least one row."""
    terms = op.weights_shape[-1]
    inputs = min(max(INPUTS_AT_ONCE, terms), prod(op.input))
    return 15 * 8 * (inputs + min(max(_DECODED_AT_ONCE, terms), prod(op.weights_shape)))


def row_blocks(rows: int, terms: int, inputs: int) -> Iterator[slice]:
    """Rows of the weights to decode at once, and to multiply by that many rows of the input."""
    count = min(max(_DECODED_AT_ONCE // terms, 1), max(2 * BLOCK_ELEMENTS // inputs, 1))
    return (span for (span,) in blocks((rows,), count))


class Side(NamedTuple):
    """Some rows of the input or of the weights. Groups are those of the weights' scales."""

    values: Array
    # For each group: the sum of the inputs' sizes, or the size of a weight's parts.
    sizes: Array
    # For each group: the inputs that are not zero, or whether any weight's parts are not.
    counts: Array
    # What declarations may add to `sizes`, or take from them.
    lost: Array | None
    # The rest have one column. A power of two that divides every part in the row, or 0.
    step: Array
    # For the input, its sum of sizes; for weights, the largest code plus zero point.
    reach: Array
    infinite: Array
    undefined: Array

    def rows(self, chosen: Array) -> "Side":
        return Side._make(None if each is None else each[chosen] for each in self)


def _in_runs(values: Array, length: int) -> Array:
    """As (rows, runs, length), with zeros after the end."""
    if short := -values.shape[1] % length:
        values = np.pad(values, ((0, 0), (0, short)))
    return values.reshape(len(values), -1, length)


def _by_row(values: Array, operation: np.ufunc) -> Array:
    return np.asarray(operation.reduce(values, axis=1, keepdims=True))


def _finite(sizes: Array) -> Array:
    return np.where(sizes < np.inf, sizes, 0)


def largest_parts(codes: Codes) -> tuple[Array, Array]:
    """For each group, a limit on |code| + |zero|, and on the size of a weight's parts together."""
    top = max(float(codes.codes.max()), -float(codes.codes.min()))
    reach = np.broadcast_to(top + np.abs(codes.zeros, dtype=np.float64), codes.scales.shape)
    sizes = np.abs(codes.scales) * reach
    return reach, sizes if codes.offsets is None else sizes + np.abs(codes.offsets)


def part_steps(codes: Codes) -> Array:
    """For each group, the largest power of two that divides every part of its weights."""
    of_codes = 1.0 if codes.codes.dtype.kind in "iu" else grid_step(codes.codes)
    unscaled = np.minimum(of_codes, lowest_bits(np.atleast_2d(codes.zeros)), dtype=np.float64)
    steps = lowest_bits(codes.scales) * unscaled
    return np.asarray(
        steps if codes.offsets is None else np.minimum(steps, lowest_bits(codes.offsets))
    )


class FormattedSums:
    def __init__(self, op: FormattedWeights) -> None:
        self._op, self._format, self._sums = op, op.weight_format, op.accumulator
        declared = (bits for flag, bits in _OPERAND_BITS.items() if flag in op.arithmetic)
        self._bits = min(declared, default=0)
        self._is_quantised = self._format.block > 1
        self._quantises_input = self._is_quantised and Arithmetic.INT8_ACTIVATIONS in op.arithmetic
        self._flushes = Arithmetic.FLUSH_TO_ZERO in op.arithmetic
        one_block = self._format.row_tensors(self._format.block).items()
        blank = {name: np.zeros((1, length), dtype.numpy) for name, (length, dtype) in one_block}
        self._group = self._format.codes(blank).codes.shape[-1]

    def inputs(self, data: Array) -> Side:
        values = data.astype(np.float64)
        sizes = _finite(np.abs(values))
        lost, undefined = self._lost_inputs(sizes), self._op.step_may_overflow(sizes)
        step = _by_row(lowest_bits(values), np.minimum).astype(np.float64)
        if self._quantises_input:
            error, unfit = self._quantisation_error(values, sizes)
            lost = error if lost is None else lost + error
            # The scale is a quotient, which OpenCL need not round correctly.
            step, undefined = np.zeros_like(step), undefined | unfit
        return Side(
            values,
            self._by_group(sizes),
            self._by_group((values != 0) * 1.0),
            None if lost is None else self._by_group(lost),
            np.where(step >= self._sums.tiny, step, 0),
            _by_row(sizes, np.add),
            _by_row(np.isinf(values), np.logical_or),
            _by_row(undefined, np.logical_or),
        )

    def _by_group(self, values: Array) -> Array:
        return values if self._group == 1 else _in_runs(values, self._group).sum(-1)

    def _lost_inputs(self, sizes: Array) -> Array | None:
        below = self._op.flushed_below(self._op.dtype)
        if below == SMALLEST_NORMAL and not self._bits:
            return None
        cut = beyond_bits(sizes, self._bits) if self._bits else 0
        if self._op.step_error:
            cut += self._op.step_floor * (sizes < SMALLEST_NORMAL_F16) * (sizes > 0)
        return np.where(sizes < below, sizes, cut)

    def _as_half(self, values: Array) -> Array:
        """The most that keeping each in f16 changes it."""
        flushed = self._flushes & (np.abs(values) < SMALLEST_NORMAL_F16)
        return np.asarray(np.abs(np.where(flushed, 0, as_f16(values)) - values))

    def _quantisation_error(self, values: Array, sizes: Array) -> tuple[Array, Array]:
        """How far each input may move, and where 8 bits and an f16 scale have no answer."""
        terms = values.shape[1]
        error, unfit = np.zeros_like(sizes), _by_row(~np.isfinite(values), np.logical_or)
        slack = 24 * UNIT_ROUNDOFF + 4 * self._op.native_error_of(Arithmetic.NATIVE_DIVIDE)
        for length in {INPUT_BLOCK, self._format.block}:
            runs = _in_runs(sizes, length)
            scales = runs.max(-1, keepdims=True) / LARGEST_INPUT_CODE
            # The inverse of such a scale overflows.
            beyond = (scales > LARGEST_F16) | ((scales > 0) & (scales < 4 * SMALLEST_NORMAL))
            unfit = unfit | _by_row(beyond[..., 0], np.logical_or)
            scales = np.where(beyond | (scales == 0), 1, scales)
            missed = np.abs(runs - np.rint(runs / scales) * scales)
            moved = missed + (runs + missed) * (self._as_half(scales) / scales + slack)
            error = np.maximum(error, moved.reshape(len(runs), -1)[:, :terms])
        # A block may also keep its sum in f16, for the zero points and offsets to multiply.
        length = gcd(INPUT_BLOCK, self._group)
        totals, moved = (_in_runs(each, length).sum(-1) for each in (values, error))
        largest = np.abs(totals) + moved
        rounding = np.minimum(moved, UNIT_ROUNDOFF_F16 * largest + SMALLEST_F16)
        error[:, ::length] += _finite(self._as_half(totals) + rounding)
        return error, unfit | _by_row(largest > LARGEST_F16, np.logical_or)

    def weights(self, stored: Stored) -> Side:
        codes = self._format.codes(stored)
        reach, sizes = largest_parts(codes)
        steps = part_steps(codes)
        if codes.offsets is None and self._is_quantised:
            # A format without a scale of zero has only its codes to say that a block is empty.
            faint = (sizes > 0) & (np.abs(codes.scales) < SMALLEST_NORMAL)
            if faint.any():
                empty = faint & ~codes.codes.any(-1) & (np.asarray(codes.zeros) == 0)
                sizes, steps = np.where(empty, 0, sizes), np.where(empty, np.inf, steps)
        infinite = _by_row(np.isinf(sizes), np.logical_or)
        sizes, step = _finite(sizes), _by_row(steps, np.minimum)
        largest = _by_row(sizes, np.maximum)
        overflows = self._op.step_may_overflow(largest)
        if self._is_quantised:
            # An infinite scale gives NaN if it comes first, and need not if it comes last.
            overflows = overflows | infinite | self._sums.may_overflow(largest)
        return Side(
            codes.values(np.float64)[:, : self._op.weights_shape[-1]],
            sizes,
            (sizes > 0) * 1.0,
            self._lost_weights(stored, reach, sizes, steps),
            np.where(step >= self._sums.tiny, step, 0),
            _by_row(_finite(reach), np.maximum),
            infinite,
            overflows,
        )

    def _lost_weights(
        self, stored: Stored, reach: Array, sizes: Array, steps: Array
    ) -> Array | None:
        if not self._bits and not self._flushes:
            return None
        lost = np.zeros_like(sizes)
        if self._bits:
            # A scale, a product with it, a zero point and an offset may each be rounded.
            roundings = 4 if self._is_quantised else 2
            lost += growth(roundings, 2.0**-self._bits) * sizes * (sizes > 2**self._bits * steps)
            floor = self._op.step_floor
            lost += 2 * floor * _finite(reach) * (steps < floor)
        if self._flushes:
            scales = self._format.stored_scales(stored)
            halves = (np.abs(each) for each in scales if each.dtype == np.float16)
            denormal = (((each > 0) & (each < SMALLEST_NORMAL_F16)).any(-1) for each in halves)
            flushed = reduce(np.logical_or, denormal, np.zeros((len(sizes), 1), np.bool_))
            lost = np.where(flushed.repeat(sizes.shape[1] // flushed.shape[1], axis=1), sizes, lost)
        return lost

    def total(self, inputs: Side, weights: Side, bias: Array) -> Interval:
        """As (rows of the input, rows of the weights), against which the bias broadcasts."""
        sums, op = self._sums, self._op
        product = inputs.values @ weights.values.T
        value, bias_size = product + bias, _finite(np.abs(bias))
        lost = self._lost(inputs, weights) + bias_size * (bias_size < op.flushed_below(op.dtype))
        magnitude = inputs.sizes @ weights.sizes.T + bias_size + lost
        apparent = self._apparent_term(inputs, weights)
        step = np.minimum(inputs.step * weights.step.T, lowest_bits(bias))
        is_exact = sums.is_exact(magnitude + apparent, step) | (magnitude == 0)
        error = lost
        if not is_exact.all():
            terms = inputs.counts @ weights.counts.T
            # As for plain weights, but for the roundings of scales, zero points and offsets.
            roundings = 3 * terms + (24 if self._is_quantised else 8)
            rounding = sums.growth(roundings) * ((magnitude + np.abs(value)) / 2 + apparent)
            # A flushed scale loses its codes, and a flushed input or partial sum its weights.
            flushed = weights.reach.T * (inputs.reach + 3 * terms + 2)
            flushed += 2 * (inputs.counts @ weights.sizes.T)
            error = lost + np.where(is_exact, 0, rounding + sums.tiny * flushed)
        total = Interval.around(value, error)
        if op.step_error and bias.any():
            size = np.abs(product) + error
            total = total.widened(0, op.step_error * size + op.step_floor)
            total = total.unbounded_where(op.step_may_overflow(size))
        if inputs.infinite.any() or weights.infinite.any():
            total = replace(
                total, may_be_nan=total.may_be_nan | self._lose_infinity(inputs, weights)
            )
        undefined = inputs.undefined | weights.undefined.T | sums.may_overflow(magnitude)
        if self._is_quantised:
            # A block's sum may overflow before it is scaled.
            by_block = _in_runs(inputs.sizes, self._format.block // self._group).sum(-1)
            undefined |= sums.may_overflow(_by_row(by_block, np.maximum) * weights.reach.T)
        return total.unbounded_where(undefined)

    @staticmethod
    def _lost(inputs: Side, weights: Side) -> Array:
        lost = np.zeros((len(inputs.sizes), len(weights.sizes)))
        if inputs.lost is not None:
            lost += inputs.lost @ weights.sizes.T
        if weights.lost is not None:
            # An input that is rounded up makes the weight's loss count for more.
            lost += (inputs.sizes + (0 if inputs.lost is None else inputs.lost)) @ weights.lost.T
        return lost

    def _apparent_term(self, inputs: Side, weights: Side) -> Array | float:
        """How large a tensor core, if one is declared, may take a term with a denormal to be."""
        if Arithmetic.TENSOR_CORES not in self._op.arithmetic:
            return 0.0
        largest = _by_row(_finite(np.abs(inputs.values)), np.maximum)
        largest = np.maximum(largest, _by_row(weights.sizes, np.maximum).T)
        return np.asarray(SMALLEST_NORMAL_F16 * largest.clip(SMALLEST_NORMAL_F16))

    def _lose_infinity(self, inputs: Side, weights: Side) -> Array:
        """Where an infinity meets parts that cancel, or a factor that may be taken for zero."""
        if self._is_quantised:
            return inputs.infinite
        below = max(self._sums.tiny, self._op.flushed_below(DType.F16))
        data, factors = inputs.values, weights.values.T
        small_data, small_factors = ((np.abs(each) < below) * 1.0 for each in (data, factors))
        return np.asarray(small_data @ np.isinf(factors) + np.isinf(data) @ small_factors > 0)
