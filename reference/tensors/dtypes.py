"""The element types. Everything that depends on a type is worked out from its row."""

from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np


class Encoding(StrEnum):
    """The values are NumPy's letters."""

    IEEE_FLOAT = "f"
    SIGNED = "i"
    UNSIGNED = "u"
    BOOLEAN = "b"


class DType(StrEnum):
    # name, bits, type in OpenCL C, encoding, stored bits of the fraction
    F32 = "f32", 32, "float", Encoding.IEEE_FLOAT, 23
    F16 = "f16", 16, "half", Encoding.IEEE_FLOAT, 10
    # OpenCL C has no such type, so a kernel sees its bits.
    BF16 = "bf16", 16, "ushort", Encoding.IEEE_FLOAT, 7
    I8 = "i8", 8, "char", Encoding.SIGNED, 0
    U8 = "u8", 8, "uchar", Encoding.UNSIGNED, 0
    I16 = "i16", 16, "short", Encoding.SIGNED, 0
    I32 = "i32", 32, "int", Encoding.SIGNED, 0
    U32 = "u32", 32, "uint", Encoding.UNSIGNED, 0
    I64 = "i64", 64, "long", Encoding.SIGNED, 0
    U64 = "u64", 64, "ulong", Encoding.UNSIGNED, 0
    # A byte that holds 0 or 1.
    BOOL = "bool", 8, "uchar", Encoding.BOOLEAN, 0

    bits: int
    c_type: str
    encoding: Encoding
    fraction_bits: int

    def __new__(cls, name: str, *row: Any) -> Self:
        member = str.__new__(cls, name)
        member._value_ = name
        member.bits, member.c_type, member.encoding, member.fraction_bits = row
        return member

    @classmethod
    def of(cls, values: np.ndarray[Any, Any] | np.generic) -> "DType | None":
        if is_bf16(values.dtype):
            return DType.BF16
        others = (each for each in cls if each is not DType.BF16)
        return next((each for each in others if each.numpy == values.dtype), None)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self is not DType.BF16:
            return np.dtype(f"{self.encoding}{self.itemsize}")
        from ml_dtypes import bfloat16  # it takes as long to import as all the rest

        dtype: np.dtype[Any] = np.dtype(bfloat16)
        return dtype

    @property
    def itemsize(self) -> int:
        return self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.encoding is Encoding.IEEE_FLOAT

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest finite value."""
        if self.is_float:
            most = (1 << self._bias + 1) - (1 << self._bias - self.fraction_bits)
            return -most, most
        if self.encoding is Encoding.BOOLEAN:
            return 0, 1
        least = -(1 << self.bits - 1) if self.encoding is Encoding.SIGNED else 0
        return least, least + (1 << self.bits) - 1

    @property
    def epsilon(self) -> float:
        """The step between 1 and the next value."""
        return 2.0**-self.fraction_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self._bias) if self.is_float else 1

    @property
    def smallest_positive(self) -> float:
        return self.smallest_normal * self.epsilon

    @property
    def fits_f32(self) -> bool:
        """Whether f32 holds each of its values exactly."""
        return self.bits <= (32 if self.is_float else 24)

    @property
    def _bias(self) -> int:
        return (1 << self.bits - self.fraction_bits - 2) - 1


FLOATS = (DType.F32, DType.F16, DType.BF16)
# Those in which layers multiply and add.
DATA_TYPES = (*FLOATS, DType.I8, DType.U8)
# Those that a case's `dtype` and `out_dtype` may name.
ALL_TYPES = (*DATA_TYPES, DType.I16, DType.I32, DType.I64, DType.BOOL)


def is_bf16(dtype: np.dtype[Any]) -> bool:
    """By its name, so that a run without any need not import ml_dtypes."""
    return dtype.type.__name__ == "bfloat16"


def holds_floats(values: np.ndarray[Any, Any] | np.generic) -> bool:
    """NumPy itself does not count bf16 among its floats."""
    return values.dtype.kind == "f" or is_bf16(values.dtype)
