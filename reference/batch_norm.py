"""Batch normalisation of each feature, with given or computed statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isinf, prod
from typing import ClassVar, NamedTuple

import numpy as np

from .batch_norm_data import batch_norm_patterns, per_feature
from .blocks import Sets
from .errors import InputError
from .interval import (
    SMALLEST_NORMAL,
    UNIT_ROUNDOFF,
    Accumulator,
    Expected,
    Interval,
    growth,
    lowest_bits,
)
from .keys import Flag, Real, Word, key
from .op import Op
from .patterns import Arrays, Pattern
from .tensor import Array, DType, Shape, Tensor

_LEAST_GIVEN_F16_EPSILON = float(np.float32(7e-5))


class _Statistics(NamedTuple):
    mean: Array
    variance: Array
    mean_error: Array
    variance_error: Array


@dataclass(frozen=True, kw_only=True)
class BatchNorm(Op):
    name: ClassVar[str] = "batch_norm"

    stats: str = key(Word("computed", "given"))
    epsilon: float = key(Real("1e-5", sample="0.001"))
    scale_shift: bool = key(Flag())
    inv_var: bool = key(Flag())
    mean_var: bool = key(Flag())

    def validate(self) -> None:
        super().validate()
        if self.epsilon < 0 or isinf(self.epsilon):
            raise InputError(f"epsilon={self.epsilon:g} is not possible; use one like 1e-5, or 0")
        if self.stats == "given" and (self.inv_var or self.mean_var):
            raise InputError("inv_var and mean_var write computed statistics; use stats=computed")

    @property
    def effective_epsilon(self) -> float:
        if self.stats == "given" and self.dtype is DType.F16:
            return max(self.epsilon, _LEAST_GIVEN_F16_EPSILON)
        return self.epsilon

    @property
    def count(self) -> int:
        """Values in each feature."""
        return prod(self.input) // self.input[1]

    @property
    def _reduced_axes(self) -> Shape:
        return (0, *range(2, len(self.input)))

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        names = ["mean", "variance"] * (self.stats == "given")
        names += ["scale", "shift"] * self.scale_shift
        return super().input_tensors | dict.fromkeys(names, Tensor(self.input[1:2], self.dtype))

    @property
    def output_tensors(self) -> dict[str, Tensor]:
        names = ["mean", "variance"] * self.mean_var + ["inv_var"] * self.inv_var
        vector = Tensor(self.input[1:2], self.out_dtype)
        return super().output_tensors | dict.fromkeys(names, vector)

    @property
    def flops(self) -> int:
        return (7 if self.stats == "computed" else 3) * prod(self.input)

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        for sets in self.sampled(Sets.covering(inputs["input"], self._reduced_axes)):
            features = sets.region[1]
            vectors = {
                name: per_feature(self, inputs[name][features])
                for name in self.input_tensors
                if name != "input"
            }
            if self.stats == "given":
                given, tiny = (vectors["mean"], vectors["variance"]), self.flushed_below(self.dtype)
                flushed = (np.where(np.abs(each) < tiny, np.abs(each), 0) for each in given)
                statistics = _Statistics(*given, *flushed)
            else:
                statistics = self._statistics(sets)
            yield from self._normalised(
                sets, statistics, vectors.get("scale", 1), vectors.get("shift", 0)
            )

    def _statistics(self, sets: Sets) -> _Statistics:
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
        return _Statistics(mean, variance, mean_error, variance_error)

    def _normalised(
        self, sets: Sets, statistics: _Statistics, scale: Array | float, shift: Array | float
    ) -> Iterator[Expected]:
        mean, variance, mean_error, variance_error = statistics
        least_variance = np.maximum(variance - variance_error, np.minimum(variance, 0))
        inverse, most, least = (
            1 / np.sqrt(v + self.effective_epsilon)
            for v in (variance, least_variance, variance + variance_error)
        )
        inverse_error = np.maximum(most - inverse, inverse - least)
        rounding = 16 * UNIT_ROUNDOFF + 2 * self.statistic_error
        tiny = self.flushed_below(self.dtype)
        f32 = Accumulator()
        sums, terms = (self.accumulator, self.count) if self.stats == "computed" else (f32, 1)
        overflows = sums.may_overflow(terms * (np.abs(mean) + variance))
        # Rounding may then decide whether there is a division by zero.
        undefined = overflows | (np.abs(least_variance + self.effective_epsilon) < SMALLEST_NORMAL)
        for name, value, error, unbounded in (
            ("mean", mean, mean_error, overflows),
            ("variance", variance, variance_error, overflows),
            ("inv_var", inverse, inverse_error + rounding * most, undefined),
        ):
            if name in self.output_tensors:
                vector = Interval.around(value.ravel(), error.ravel())
                yield Expected(name, sets.region[1:2], vector.unbounded_where(unbounded.ravel()))
        gain = np.abs(scale)
        flushed = tiny * (2 + gain * (1 + 3 * most))
        per_deviation = gain * inverse_error + tiny * most
        fixed_error = gain * most * (mean_error + rounding * np.abs(mean))
        fixed_error += rounding * np.abs(shift) + flushed
        for region, x in sets.parts():
            deviation = x - mean
            error = np.abs(deviation) * per_deviation + gain * rounding * most * np.abs(x)
            result = Interval.around(deviation * inverse * scale + shift, error + fixed_error)
            largest = np.abs(deviation) * np.maximum(1, inverse)
            result = result.unbounded_where(undefined | f32.may_overflow(largest))
            yield Expected("output", region, self.activated(result))

    def patterns(self) -> list[Pattern]:
        return batch_norm_patterns(self, computed=self.stats == "computed")
