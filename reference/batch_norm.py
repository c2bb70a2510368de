"""Batch normalisation of each feature, with given or computed statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import isinf, prod, sqrt
from typing import ClassVar, NamedTuple

import numpy as np

from .blocks import Region, Sets, blocks, extents
from .errors import InputError
from .interval import (
    EXACT_STEPS,
    NEAR_OVERFLOW,
    SMALLEST_NORMAL,
    UNIT_ROUNDOFF,
    Expected,
    Interval,
    growth,
    lowest_bits,
)
from .keys import Flag, Real, Word, key
from .op import Op
from .patterns import TYPICAL, Arrays, Pattern, Random, fill, fill_regions, normal, signed, uniform
from .tensor import Array, DType, Shape, Tensor

_LEAST_GIVEN_F16_EPSILON = float(np.float32(7e-5))


class _Statistics(NamedTuple):
    mean: Array
    variance: Array
    mean_error: Array
    variance_error: Array


def _finite_but_huge(values: Array) -> Array:
    return np.asarray((values >= NEAR_OVERFLOW) & (values < np.inf))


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

    def _per_feature(self, values: Array) -> Array:
        return values.astype(np.float64).reshape(1, -1, *(1,) * (len(self.input) - 2))

    def _expected(self, inputs: Arrays) -> Iterator[Expected]:
        for sets in Sets.covering(inputs["input"], self._reduced_axes):
            features = sets.region[1]
            vectors = {
                name: self._per_feature(inputs[name][features])
                for name in self.input_tensors
                if name != "input"
            }
            if self.stats == "given":
                no_error = np.zeros_like(vectors["mean"])
                statistics = _Statistics(vectors["mean"], vectors["variance"], no_error, no_error)
            else:
                statistics = self._statistics(sets)
            yield from self._normalised(
                sets, statistics, vectors.get("scale", 1), vectors.get("shift", 0)
            )

    def _statistics(self, sets: Sets) -> _Statistics:
        """Two passes, with the biased variance, and the error of summing each in any order."""
        mean = sets.reduce(lambda x: x) / self.count
        variance = sets.reduce(lambda x: np.square(x - mean)) / self.count
        step = sets.reduce(lowest_bits, np.minimum).astype(np.float64)
        exact_sum = (sets.reduce(np.abs) < EXACT_STEPS * step) & (step**2 >= SMALLEST_NORMAL)
        # Division may round, so only a mean of zero leaves the deviations exact.
        exact_squares = exact_sum & (mean == 0) & (variance * self.count < EXACT_STEPS * step**2)
        mean_error = growth(np.where(exact_sum, 0, self.count) + 16) * np.sqrt(mean**2 + variance)
        mean_error += 2 * SMALLEST_NORMAL
        variance_error = growth(np.where(exact_squares, 0, self.count) + 16) * variance
        variance_error += 2 * mean_error * np.sqrt(variance) + mean_error**2 + 2 * SMALLEST_NORMAL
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
        rounding = 16 * UNIT_ROUNDOFF
        terms = self.count if self.stats == "computed" else 1
        overflows = _finite_but_huge(terms * (np.abs(mean) + variance))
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
        flushed = SMALLEST_NORMAL * (2 + gain * (1 + 3 * most))
        fixed_error = gain * most * (mean_error + rounding * np.abs(mean))
        fixed_error += rounding * np.abs(shift) + flushed
        for region, x in sets.parts():
            deviation = x - mean
            error = gain * (np.abs(deviation) * inverse_error + rounding * most * np.abs(x))
            result = Interval.around(deviation * inverse * scale + shift, error + fixed_error)
            largest = np.abs(deviation) * np.maximum(1, inverse)
            result = result.unbounded_where(undefined | _finite_but_huge(largest))
            yield Expected("output", region, self.activation.of_interval(result))

    def patterns(self) -> list[Pattern]:
        # f16 cannot hold a deviation of 1 around 1e4.
        near, far = (1e3, 1e4) if self.dtype is DType.F32 else (30, 500)
        patterns = [
            # A one-pass variance cancels on these.
            Pattern("offset", partial(self._normal, 1, near)),
            Pattern("far_offset", partial(self._normal, 1, far)),
            # The variance is near the usual epsilon, so it matters where that is added.
            Pattern("narrow", partial(self._normal, 3e-3, 0)),
            Pattern(TYPICAL, partial(self._normal, 1, 0), essential=True),
        ]
        if self.stats == "given":
            return patterns
        return [
            Pattern("balanced", self._balanced, essential=True),
            Pattern("steps", self._steps, essential=True),
            Pattern("spike", self._spike),
            *patterns,
        ]

    def _with_vectors(self, values: Array, random: Random, **given: Array) -> Arrays:
        arrays = {"input": values}
        draws = {"scale": signed(random, uniform(random, 0.5, 2)), "shift": normal(random)}
        for name, tensor in self.input_tensors.items():
            if name in given:
                arrays[name] = given[name].astype(tensor.dtype.numpy)
            elif name in draws:
                arrays[name] = fill(tensor, draws[name])
        return arrays

    def _normal(self, deviation: float, mean: float, random: Random) -> Arrays:
        """Each feature has a mean and a deviation of its own, near those asked for."""
        deviations = deviation * random.uniform(0.5, 2, self.input[1])
        means = mean + deviation * random.standard_normal(self.input[1])

        def values(region: Region) -> Array:
            spread, centre = (self._per_feature(v[region[1]]) for v in (deviations, means))
            return np.asarray(normal(random)(extents(region)) * spread + centre)

        data = fill_regions(self.input_tensors["input"], values)
        # Given statistics understate the spread, so that results reach an activation's limits.
        return self._with_vectors(data, random, mean=means, variance=(deviations / 3) ** 2)

    def _spike(self, random: Random) -> Arrays:
        """The last value of each feature carries most of its variance."""
        arrays = self._normal(1, 0, random)
        last = (-1,) * (len(self.input) - 1)
        np.moveaxis(arrays["input"], 1, -1)[last] = min(2 * sqrt(self.count), 6e4)
        return arrays

    def _steps(self, random: Random) -> Arrays:
        """Two neighbouring integers, in a share that differs by feature: the mean's sum is exact.

        Every other feature sits as far from zero as that allows, where a one-pass variance cancels.
        """
        room = EXACT_STEPS / self.count
        shares = random.uniform(0.2, 0.8, self.input[1]) * min(1, room)
        floors = np.resize([min(1000, max(0, int(room) - 2)), 0], self.input[1])

        def values(region: Region) -> Array:
            share, floor = (self._per_feature(each[region[1]]) for each in (shares, floors))
            return np.asarray(floor + (random.random(extents(region), np.float32) < share))

        return self._with_vectors(fill_regions(self.input_tensors["input"], values), random)

    def _balanced(self, random: Random) -> Arrays:
        """As many +1 as -1 among zeros: both sums are exact, so the bound is tight at any size.

        Every other feature is scaled down until its variance is near the usual epsilon.
        """
        data = np.empty(self.input, self.dtype.numpy)
        places = np.arange(self.count, dtype=np.min_scalar_type(self.count))
        most = min(self.count // 2, int(EXACT_STEPS) // 4)
        for region in blocks(self.input, whole=self._reduced_axes):
            features = data[region].swapaxes(0, 1)
            pairs = random.integers((most + 1) // 2, most, (len(features), 1), endpoint=True)
            ordered = (places < pairs).astype(np.int8) - (places >= self.count - pairs)
            features[...] = random.permuted(ordered, axis=1).reshape(features.shape)
        data[:, ::2] *= 2.0**-8
        return self._with_vectors(data, random)

    @property
    def working_bytes(self) -> int:
        return super().working_bytes + 12 * self.count  # `_balanced` shuffles a feature whole
