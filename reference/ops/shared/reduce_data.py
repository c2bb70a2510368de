"""Test data for `reduce`."""

from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from ...data.patterns import (
    TYPICAL,
    Arrays,
    Draw,
    Pattern,
    Random,
    among,
    constant,
    fill,
    integers,
    normal,
    signed,
    uniform,
    whole_range,
    wide_range,
)
from ...data.values import every_input, limit_patterns, tiny_pattern
from ...op import Op
from ...tensors.dtypes import DType
from ...tensors.tensor import Array, Shape
from .set_rows import SetRows

_SPARSE_MEMBERS = 8


@dataclass(frozen=True)
class ReduceData:
    op: Op
    mode: str
    axes: Shape

    def patterns(self) -> list[Pattern]:
        op, dtype = self.op, self.op.dtype
        drawn = partial(partial, every_input, op.input_tensors)
        if self.mode.endswith(("max", "min")):
            patterns = [
                # Only the extreme shows whether it was dropped, so it is put in each place.
                Pattern("first_peak", partial(self._peak, 0), essential=True),
                Pattern("last_peak", partial(self._peak, self._members - 1), essential=True),
                Pattern("moving_peak", partial(self._peak, None), essential=True),
                # Equal extremes, in any lanes, vectors and slices; and zeros of either sign.
                Pattern("ties", self._ties, essential=True),
            ]
        elif not dtype.is_float:
            patterns = [
                # One member fewer lowers even a truncated mean.
                Pattern("level", drawn(lambda _: constant(3)), essential=True),
                # A product of these never wraps to zero, so every factor shows.
                Pattern("odd", drawn(self._odd), essential=True),
            ]
        else:
            patterns = [
                # Nothing rounds and no term is neutral, so each one shows.
                Pattern("signs", self._signs, essential=True),
                # So few terms count that a 16-bit output keeps each, at any length.
                Pattern("sparse", self._sparse, essential=True),
            ]
        if not dtype.is_float:
            limits = limit_patterns(op.input_tensors, dtype.limits[:1], dtype.limits[1:])
            small = Pattern("small", drawn(lambda r: integers(r, max(dtype.limits[0], -7), 7)))
            typical = Pattern(TYPICAL, drawn(lambda r: whole_range(r, dtype)), essential=True)
            return [*patterns, small, *limits, typical]
        if self.mode != "prod":
            patterns += [
                # Three of these overflow an f16 sum, and one does as a square.
                Pattern("large", drawn(lambda random: uniform(random, 3e4, 6e4))),
                tiny_pattern(dtype, op.input_tensors),
            ]
        return [
            *patterns,
            # Nothing cancels, and activations are defined.
            Pattern("positive", drawn(self._positive)),
            Pattern("wide_range", drawn(lambda random: wide_range(random, -27, 15))),
            Pattern("special", self._special),
            Pattern(TYPICAL, self._normal, essential=True),
        ]

    @property
    def _members(self) -> int:
        return prod(self.op.input[axis] for axis in self.axes)

    def _filled(self, draw: Draw) -> Array:
        return fill(self.op.tensors["input"], draw)

    def _anywhere(self, rows: SetRows, random: Random) -> Array:
        return random.integers(self._members, size=rows.count)

    def _odd(self, random: Random) -> Draw:
        return lambda shape: whole_range(random, self.op.dtype)(shape) | 1

    def _positive(self, random: Random) -> Draw:
        if self.mode != "prod":
            return uniform(random, 0.25, 1)
        # Products of any of them stay in range.
        exponents = normal(random, min(1, 8 / self._members))
        return lambda shape: np.exp2(exponents(shape))

    def _normal(self, random: Random) -> Arrays:
        draw = signed(random, self._positive(random)) if self.mode == "prod" else normal(random)
        return {"input": self._filled(draw)}

    def _special(self, random: Random) -> Arrays:
        """Of every six sets, one has NaNs, three have infinities, and the others must not mind."""
        arrays = self._normal(random)
        for rows in SetRows.covering(arrays["input"], self.axes):
            for values in ((np.nan, np.inf, -np.inf, np.inf, 1, 1), (np.nan, 1, 1, -np.inf, 1, 0)):
                rows.put(self._anywhere(rows, random), np.array(values))
        if prod(self.op.input) > self._members and self.mode.endswith(("max", "min")):
            # The search must start beyond every number.
            last = (slice(None) if axis in self.axes else -1 for axis in range(len(self.op.input)))
            arrays["input"][*last] = -np.inf if self.mode.endswith("max") else np.inf
        return arrays

    def _ranked(self, ranks: Array) -> Array:
        """Values that the mode prefers in that order, from 0 to 63.

        They lie at the far end of an integer type, where a float cannot tell them apart, and on
        the far side of 0, which padding or a wrong start would bring in.
        """
        dtype = self.op.dtype
        least, most = (-120, 120) if dtype.is_float else dtype.limits
        if dtype is DType.BOOL:
            return np.asarray((ranks == 63) == self.mode.endswith("max"))
        return np.asarray(least + 1 + ranks if self.mode.endswith("max") else most - 1 - ranks)

    def _peak(self, member: int | None, random: Random) -> Arrays:
        values = self._filled(lambda shape: self._ranked(random.integers(50, size=shape)))
        for rows in SetRows.covering(values, self.axes):
            place = self._anywhere(rows, random) if member is None else member
            rows.put(place, self._ranked(np.array([63])))
        return {"input": values}

    def _ties(self, random: Random) -> Arrays:
        if self.op.dtype.is_float:
            values = self._filled(constant(-1 if self.mode.endswith("max") else 1))
            peaks = among(random, (0.0, -0.0))
        else:
            values = self._filled(lambda shape: self._ranked(np.zeros(shape, np.int64)))
            peaks = constant(self._ranked(np.array(63)).item())
        for rows in SetRows.covering(values, self.axes):
            for _ in range(3):
                rows.put(self._anywhere(rows, random), peaks((rows.count,)))
        return {"input": values}

    def _signs(self, random: Random) -> Arrays:
        if self.mode == "prod":
            return self._scattered(self._filled(constant(-1)), among(random, (-3, 2, 0.5)), random)
        room = self.op.accumulator.exact_steps / self._members
        # Unequal sizes keep a dropped vector from adding up to 0. Too many terms are thinned out.
        sizes = integers(random, 1, 3 if room > 9 else 1)
        share = 1 if room > 1 else room / 2
        values = self._filled(signed(random, lambda s: sizes(s) * (random.random(s) < share)))
        for rows in SetRows.covering(values, self.axes):
            rows.put(0, 1)
            rows.put(self._members - 1, 1)
            if self.mode in ("sum", "mean"):
                # The last member brings the sum so near to 0 that any output type holds it.
                others = sum(part.astype(np.float64).sum(1) for part in rows.parts()) - 1
                rows.put(self._members - 1, random.integers(1, 5, rows.count) - others)
        return {"input": values}

    def _sparse(self, random: Random) -> Arrays:
        if self.mode == "prod":
            return self._scattered(self._filled(constant(1)), among(random, (0.5, 0.75)), random)
        # A mean of many zeros would vanish in f16.
        scale = 1 << min(12, self._members.bit_length() - 1) if self.mode == "mean" else 1
        return self._scattered(self._filled(constant(0)), integers(random, 1, 3, scale), random)

    def _scattered(self, values: Array, draw: Draw, random: Random) -> Arrays:
        """With a few members of each set drawn anew, the first and the last among them."""
        for rows in SetRows.covering(values, self.axes):
            for _ in range(_SPARSE_MEMBERS - 2):
                rows.put(self._anywhere(rows, random), draw((rows.count,)))
            for end in (0, self._members - 1):
                rows.put(end, draw((rows.count,)))
        return {"input": values}
