"""What a case's declared arithmetic makes of its sums, its other steps and its denormals."""

import numpy as np

from ..tensors.dtypes import DType
from ..tensors.tensor import Array
from .arithmetic import NATIVE_PARTS, Arithmetic
from .interval import (
    NATIVE_ERROR,
    NEAR_OVERFLOW_F16,
    SMALLEST_F16,
    SMALLEST_NORMAL,
    SMALLEST_NORMAL_F16,
    UNIT_ROUNDOFF_F16,
    Accumulator,
)


class Precision:
    """The terms from which every op builds its bound."""

    arithmetic: Arithmetic

    @property
    def accumulator(self) -> Accumulator:
        if Arithmetic.F16_SUMS not in self.arithmetic:
            return Accumulator()
        flushes = Arithmetic.FLUSH_TO_ZERO in self.arithmetic
        return Accumulator(2.0**11, SMALLEST_NORMAL_F16 if flushes else 2.0**-24, 2.0**15)

    def flushed_below(self, dtype: DType) -> float:
        """A stored value of that type may be taken for zero if it is smaller."""
        flushes = dtype is DType.F16 and Arithmetic.FLUSH_TO_ZERO in self.arithmetic
        return SMALLEST_NORMAL_F16 if flushes else SMALLEST_NORMAL

    @property
    def native_error(self) -> float:
        """What declared native math adds to the relative error of a division or a function."""
        return self.native_error_of(NATIVE_PARTS)

    def native_error_of(self, parts: Arithmetic) -> float:
        return NATIVE_ERROR if self.arithmetic.allows(parts) else 0.0

    @property
    def step_error(self) -> float:
        """What a declaration adds to the relative error of each step that is not a partial sum."""
        if Arithmetic.BF16_STEPS in self.arithmetic:
            return DType.BF16.epsilon / 2
        return UNIT_ROUNDOFF_F16 if Arithmetic.F16_STEPS in self.arithmetic else 0.0

    @property
    def step_floor(self) -> float:
        """The absolute error of such a step, where its result is denormal."""
        if Arithmetic.F16_STEPS in self.arithmetic:
            return SMALLEST_F16
        return SMALLEST_NORMAL if self.step_error else 0.0

    def step_may_overflow(self, size: Array) -> Array:
        in_f16 = Arithmetic.F16_STEPS in self.arithmetic
        return np.asarray((size > NEAR_OVERFLOW_F16) & (size < np.inf) & in_f16)

    @property
    def statistic_error(self) -> float:
        """What declarations add to the relative error of a quotient of sums, such as a mean.

        Whoever sums in f16 may keep the quotient in f16 too.
        """
        of_sums = UNIT_ROUNDOFF_F16 if Arithmetic.F16_SUMS in self.arithmetic else 0.0
        return self.native_error_of(Arithmetic.NATIVE_DIVIDE) + max(of_sums, self.step_error)
