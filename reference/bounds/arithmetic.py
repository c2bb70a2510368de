"""The arithmetic that an implementation may declare in place of plain IEEE f32."""

from collections.abc import Iterable
from enum import Flag, auto
from typing import Self

from ..errors import choose


class Arithmetic(Flag):
    STANDARD = 0
    # Products and partial sums of floats may be rounded to f16.
    F16_SUMS = auto()
    # Division, roots and transcendental functions may be the `native_` or `half_` ones.
    NATIVE_MATH = auto()
    # f16 denormals may become zero, as f32 ones always may.
    FLUSH_TO_ZERO = auto()
    # The order of summation may change from run to run, as it does with atomics.
    UNORDERED = auto()
    # Products are aligned for adding as if an f16 denormal were as large as the smallest normal.
    TENSOR_CORES = auto()
    # OpenCL's embedded profile: any rounding or function may err twice as much.
    EMBEDDED = auto()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(flag.name).lower() for flag in self)

    @classmethod
    def parse(cls, names: str | Iterable[str] | Self | None) -> Self:
        """From names in a list or between commas."""
        if isinstance(names, cls):
            return names
        listed = filter(None, names.split(",")) if isinstance(names, str) else names or ()
        known = {str(flag.name).lower(): flag for flag in cls}
        declared = cls(0)
        for name in map(str, listed):
            declared |= known[choose(name.strip().lower().replace("-", "_"), known, "arithmetic")]
        return declared
