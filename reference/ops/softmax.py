"""Softmax along one axis, over each batch item, or over the whole tensor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import ClassVar

import numpy as np

from ..bounds.arithmetic import Arithmetic
from ..bounds.interval import SMALLEST_F16, Expected, Interval, growth
from ..data.patterns import TYPICAL, Arrays, Pattern, Random, fill, fill_regions, normal
from ..errors import InputError
from ..keys import Word, key
from ..op import Op
from ..tensors.blocks import Region, Sets, blocks, extents
from ..tensors.dtypes import FLOATS, DType
from ..tensors.tensor import AXES, Array, Shape, shape_text

# This far below the maximum, a class adds 0 in any precision.
_VANISHING_GAP = 1000


@dataclass(frozen=True, kw_only=True)
class Softmax(Op):
    name: ClassVar[str] = "softmax"
    dtypes: ClassVar[tuple[DType, ...]] = FLOATS

    axis: str = key(Word("f", "z", "y", "x", "fyx", "all"))

    def required_features(self) -> Iterator[str]:
        yield from super().required_features()
        yield f"axis_{self.axis}"

    def validate(self) -> None:
        super().validate()
        if not self.class_axes:
            choices = ", ".join(AXES[len(self.input)][1:])
            raise InputError(
                f"input={shape_text(self.input)} has no axis {self.axis}; use {choices}, fyx or all"
            )

    @property
    def class_axes(self) -> str:
        """The axes along which the classes of one set lie."""
        axes = AXES[len(self.input)]
        return {"all": axes, "fyx": axes[1:]}.get(self.axis, self.axis if self.axis in axes else "")

    @property
    def _class_indices(self) -> Shape:
        return tuple(map(AXES[len(self.input)].index, self.class_axes))

    @property
    def classes(self) -> int:
        return prod(self.input[axis] for axis in self._class_indices)

    @property
    def named_sizes(self) -> Mapping[str, int]:
        return {"classes": self.classes, "sets": prod(self.input) // self.classes}

    @property
    def flops(self) -> int:
        return 5 * prod(self.input)

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        for sets in self.sampled(Sets.covering(inputs["input"], self._class_indices)):
            yield from self._expected_of(sets)

    def _expected_of(self, sets: Sets) -> Iterator[Expected]:
        top = sets.reduce(lambda x: x, np.maximum)

        def gap(x: Array) -> Array:
            """Distance below the maximum."""
            return np.asarray(np.minimum(top - x, _VANISHING_GAP))

        total = sets.reduce(lambda x: np.exp(-gap(x)))
        mean_gap = sets.reduce(lambda x: np.exp(-gap(x)) * gap(x)) / total
        # Under `finite_only`, patterns mask a class with a logit that is only far below.
        is_finite_only = Arithmetic.FINITE_ONLY in self.arithmetic
        live = sets.reduce((lambda x: gap(x) < _VANISHING_GAP) if is_finite_only else np.isfinite)
        may_be_nan = is_finite_only and sets.reduce(lambda x: x < self.dtype.limits[0] / 4) > 0
        sums, declared, step = self.accumulator, self.arithmetic, self.step_error
        native = self.native_error_of(Arithmetic.NATIVE_FUNCTIONS)
        # These round before they subtract the maximum, or add the sum's logarithm to it.
        rounds_logits = declared.allows(
            Arithmetic.SOFTMAX_BY_LOG | Arithmetic.NATIVE_FUNCTIONS | Arithmetic.RELAXED_MATH
        )
        # When the live classes are all equal each adds exactly 1, so no sum rounds.
        level = (sets.reduce(lambda x: x == top) == live) & (live <= sums.exact_steps)
        rounded_sums = np.where(level & (not native), 0, live)
        # A flushed logit or term moves by less than its type's smallest normal number.
        flushed = 4 * self.flushed_below(self.dtype) + rounded_sums * sums.tiny
        shared_error = 1 + sums.growth(8 * rounded_sums) + flushed
        shared_error += 2 * native + 2 * self.native_error_of(Arithmetic.NATIVE_DIVIDE)
        tiny = 2 * sums.tiny
        if step:
            # The gaps, their exps, the sum and its inverse. A small term keeps few bits.
            shared_error += step * (mean_gap + 12) + SMALLEST_F16 * (live / total + total)
            tiny += SMALLEST_F16
        undefined = (top == -np.inf) | self.step_may_overflow(total)
        for region, x in sets.parts():
            value = np.exp(-gap(x)) / total
            roundings = 3 * gap(x) + 3 * mean_gap + 24
            if rounds_logits:
                roundings += 8 * (np.abs(top) + np.log(total))
            if Arithmetic.RELAXED_MATH in declared:  # its exp errs by 2|x| ulp more
                roundings += 4 * (gap(x) + mean_gap)
            relative = shared_error * (1 + growth(roundings)) - 1
            if step:
                logarithm = np.abs(top) + 3 * np.log(total) if rounds_logits else 0
                relative += (1 + relative) * np.expm1(step * (gap(x) + logarithm))
            error = np.where((x == -np.inf) & (not is_finite_only), 0, value * relative + tiny)
            shares = Interval.around(value, error).unbounded_where(undefined)
            shares = replace(shares, may_be_nan=shares.may_be_nan | may_be_nan)
            yield Expected("output", region, self.activated(shares))

    def marked_extremes(self, inputs: Arrays) -> Arrays | None:
        """Masks are common, so a set with one may be NaN, but it may not be other numbers."""
        return super().marked_extremes({"input": np.maximum(inputs["input"], -1)})

    def patterns(self) -> list[Pattern]:
        return [
            Pattern("level", self._level, essential=True),
            Pattern("masked", self._masked, essential=True),
            # Without the maximum subtracted these overflow; with it started at 0 they vanish.
            Pattern("shifted_up", partial(self._normal, 3, 1e4)),
            Pattern("shifted_down", partial(self._normal, 3, -1e4)),
            Pattern("wide_range", partial(self._normal, 40, 0)),
            Pattern("special", self._special),
            Pattern(TYPICAL, partial(self._normal, 2, 0), essential=True),
        ]

    def _normal(self, deviation: float, mean: float, random: Random) -> Arrays:
        return {"input": fill(self.input_tensors["input"], normal(random, deviation, mean))}

    def _special(self, random: Random) -> Arrays:
        """One logit of +inf or NaN makes its whole set NaN, and no other set."""
        arrays = self._normal(2, 0, random)
        last = arrays["input"][self._last_class()]
        last += np.resize(np.array([np.nan, np.inf, 0, 0], last.dtype), last.shape)
        return arrays

    def _last_class(self) -> Region:
        return tuple(
            slice(-1, None) if axis in self._class_indices else slice(None)
            for axis in range(len(self.input))
        )

    def _shifted(self, values: Array, shifts: tuple[float, ...]) -> Arrays:
        """Move the sets by each shift in turn. Unless the maximum is found, 200 is out of range."""
        axes = self._class_indices
        sets = [1 if axis in axes else extent for axis, extent in enumerate(self.input)]
        values += np.resize(np.array(shifts, values.dtype), sets)
        return {"input": values}

    @property
    def _mask(self) -> float:
        """The logit of a class that does not count. Its exp is 0, even where it must be finite."""
        return -2000 if Arithmetic.FINITE_ONLY in self.arithmetic else -np.inf

    def _level(self, random: Random) -> Arrays:
        """Equal logits among -inf: the sum is an exact count, so the bound is tight."""
        # The count must be exact, and its inverse above zero in f16.
        share = min(0.5, min(2**20, self.accumulator.exact_steps / 2) / self.classes)

        def logits(region: Region) -> Array:
            return np.where(random.random(extents(region), np.float32) < share, 3, self._mask)

        values = fill_regions(self.input_tensors["input"], logits)
        values[self._last_class()] = 3
        return self._shifted(values, (-200, 200, 0))

    def _masked(self, random: Random) -> Arrays:
        """At most eight live classes, the last among them: the bound stays tight at any length."""
        values = np.full(self.input, self._mask, self.dtype.numpy)
        axes = self._class_indices
        for region in blocks(self.input, whole=axes):
            sets = np.moveaxis(values[region], axes, range(-len(axes), 0))
            outer, inner = sets.shape[: -len(axes)], sets.shape[-len(axes) :]
            chosen = random.integers(self.classes, size=(8, *outer))
            chosen[0] = self.classes - 1
            for classes in chosen:
                place = (*np.indices(outer), *np.unravel_index(classes, inner))
                sets[place] = random.standard_normal(outer)
        return self._shifted(values, (200, -200, 0))
