"""Ops that bring sets of values to a mean of 0 and a variance of 1, and their bound."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import isinf, prod
from typing import NamedTuple

import numpy as np

from ...bounds.arithmetic import Arithmetic
from ...bounds.interval import (
    SMALLEST_F16,
    SMALLEST_NORMAL,
    UNIT_ROUNDOFF,
    Accumulator,
    Expected,
    Interval,
    growth,
    lowest_bits,
    scaled_terms_error,
)
from ...errors import InputError
from ...op import Op
from ...tensors.blocks import Region, Sets
from ...tensors.tensor import Array, Shape

# Infinite once it is stored, yet zero times it is a number.
_ALMOST_INFINITE = 1e150


class Statistics(NamedTuple):
    mean: Array
    variance: Array
    mean_error: Array
    variance_error: Array


@dataclass(frozen=True, kw_only=True)
class Normalisation(Op):
    # Each op declares this key, in its own place.
    epsilon: float

    def validate(self) -> None:
        super().validate()
        if self.epsilon < 0 or isinf(self.epsilon):
            raise InputError(f"epsilon={self.epsilon:g} is not possible; use one like 1e-5, or 0")

    @property
    def effective_epsilon(self) -> float:
        return self.epsilon

    @property
    def computes_statistics(self) -> bool:
        return True

    @property
    @abstractmethod
    def reduced_axes(self) -> Shape:
        """Those along which the members of one set lie."""

    @property
    def count(self) -> int:
        """Values in each set."""
        return prod(self.input[axis] for axis in self.reduced_axes)

    @property
    def named_sizes(self) -> Mapping[str, int]:
        return {"values in a set": self.count, "sets": prod(self.input) // self.count}

    def statistics(self, sets: Sets) -> Statistics:
        """Two passes, with the biased variance, and the error of summing each in any order."""
        count, sums = self.count, self.accumulator
        tiny = max(sums.tiny, self.flushed_below(self.dtype))
        mean = sets.reduce(lambda x: x) / count
        variance = sets.reduce(lambda x: np.square(x - mean)) / count
        step = sets.reduce(lowest_bits, np.minimum).astype(np.float64)
        exact_sum = sums.is_exact(sets.reduce(np.abs), step) & (step >= tiny)
        # Division may round, so only a mean of zero leaves the deviations exact.
        exact_squares = exact_sum & (mean == 0) & sums.is_exact(variance * count, step**2)
        last_steps = growth(16) + self.statistic_error
        size = np.sqrt(mean**2 + variance)

        # A running mean rounds even where the sum is exact, but by no more than each update.
        drift = np.fmin(growth(count) * np.abs(mean), sets.reduce(lambda x: abs(x - mean)) / count)
        if Arithmetic.SCALED_TERMS in self.arithmetic:
            drift = scaled_terms_error(count, mean, sets.reduce(np.abs) / count)
            exact_squares = np.zeros_like(exact_squares)
        summing = np.where(exact_sum, drift, sums.growth(count) * size + 2 * tiny)
        mean_error = summing * (1 + last_steps) + last_steps * size + 2 * sums.tiny

        # A square too small to change the total can only be lost; each other may round it.
        def is_small(x: Array) -> Array:
            return np.asarray(np.square(x - mean) <= variance * count / sums.exact_steps)

        large = count - sets.reduce(is_small)
        small = sets.reduce(lambda x: is_small(x) * np.square(abs(x - mean) + mean_error)) / count
        split = sums.growth(large + 1) * variance + (1 + 2 * sums.growth(count)) * small
        summing = np.fmin(sums.growth(count) * variance, split) + 2 * sums.tiny
        # A running variance gets a quarter of what dividing by N - 1 would change.
        running = np.minimum(growth(count), 1 / (4 * count)) * variance
        summing = np.where(exact_squares, running, summing)
        variance_error = summing * (1 + last_steps) + last_steps * variance + 2 * sums.tiny
        variance_error += 2 * mean_error * np.sqrt(variance) + mean_error**2
        if self.step_error:  # each deviation and its square may be rounded to f16
            variance_error += 3 * self.step_error * variance + SMALLEST_F16
        largest_square = variance
        if Arithmetic.ONE_PASS_VARIANCE in self.arithmetic:
            # Both the mean of the squares and the square of the mean err by a share of themselves.
            exact = sums.is_exact(size**2 * count, step**2) & exact_squares
            share = np.where(exact, 0, sums.growth(count + 1)) + last_steps + 2 * self.step_error
            variance_error += share * size**2 + 2 * np.abs(mean) * mean_error
            largest_square = sets.reduce(np.square, np.maximum)
        elif self.step_error:
            largest_square = sets.reduce(lambda x: np.square(x - mean), np.maximum)
        variance_error = np.where(self.step_may_overflow(largest_square), np.inf, variance_error)
        return Statistics(mean, variance, mean_error, variance_error)

    def normalised(
        self,
        sets: Sets,
        statistics: Statistics,
        affine: Callable[[Region], tuple[Array | float, Array | float]],
    ) -> Iterator[Expected]:
        """`affine` gives the scale and the shift of a block."""
        mean, variance, mean_error, variance_error = statistics
        if self.step_error:  # epsilon is a denormal in f16
            variance_error = variance_error + SMALLEST_F16
        least_variance = np.maximum(variance - variance_error, np.minimum(variance, 0))
        inverse, most, least = (
            1 / np.sqrt(v + self.effective_epsilon)
            for v in (variance, least_variance, variance + variance_error)
        )
        inverse_error = np.maximum(most - inverse, inverse - least)
        rounding = 16 * UNIT_ROUNDOFF + 2 * self.statistic_error + 2 * self.step_error
        # The allowance for a native division covers a native root too.
        if not self.arithmetic.allows(Arithmetic.NATIVE_DIVIDE):
            inverse_error += 2 * self.native_error_of(Arithmetic.NATIVE_SQRT) * most
        inverse_error += 4 * self.step_error * most
        # A one-pass variance can then cancel to nothing, or below.
        cancels = (variance_error >= variance + self.effective_epsilon) & (
            self.computes_statistics and Arithmetic.ONE_PASS_VARIANCE in self.arithmetic
        )
        tiny = self.flushed_below(self.dtype)
        f32 = Accumulator()
        sums, terms = (self.accumulator, self.count) if self.computes_statistics else (f32, 1)
        overflows = sums.may_overflow(terms * (np.abs(mean) + variance))
        if self.step_error:
            overflows = overflows | np.isinf(variance_error)
        # Rounding may then decide whether there is a division by zero.
        undefined = overflows | (np.abs(least_variance + self.effective_epsilon) < SMALLEST_NORMAL)
        for name, value, error, unbounded in (
            ("mean", mean, mean_error, overflows),
            ("variance", variance, variance_error, overflows),
            ("inv_var", inverse, inverse_error + rounding * most, undefined | cancels),
        ):
            if name in self.output_tensors:
                vector = Interval.around(value.ravel(), error.ravel())
                yield Expected(name, sets.region[1:2], vector.unbounded_where(unbounded.ravel()))
        for region, x in sets.parts():
            scale, shift = affine(region)
            gain = np.abs(scale)
            flushed = tiny * (2 + gain * (1 + 3 * most))
            per_deviation = gain * inverse_error + tiny * most
            fixed_error = gain * most * (mean_error + rounding * np.abs(mean))
            fixed_error += rounding * np.abs(shift) + flushed
            deviation = x - mean
            error = np.abs(deviation) * per_deviation + gain * rounding * most * np.abs(x)
            result = Interval.around(deviation * inverse * scale + shift, error + fixed_error)
            if cancels.any():
                # Only the deviation's sign is left, and the least that it can be scaled by.
                ends = [
                    (deviation + side * (mean_error + rounding * np.abs(x))) * factor * scale
                    + shift
                    for side in (-1, 1)
                    for factor in (least / 2, _ALMOST_INFINITE)
                ]
                low, high = (np.where(cancels, f.reduce(ends), np.nan) for f in (np.fmin, np.fmax))
                loose = Interval(result.value, low, high, cancels).widened(rounding, flushed)
                result = result.or_else(loose)
            largest = np.abs(deviation) * np.maximum(1, inverse)
            result = result.unbounded_where(undefined | f32.may_overflow(largest))
            yield Expected("output", region, self.activated(result))
