"""Text and numbers as C has them."""

from collections.abc import Iterator
from math import isinf, isnan

import numpy as np

from ...reference.tensors.dtypes import DType, holds_floats
from ...reference.tensors.tensor import Array

_ESCAPES = {ord("\n"): "\\n", ord('"'): '\\"', ord("\\"): "\\\\"}


def c_string(text: str) -> str:
    """Octal escapes end by themselves, and `??` could start a trigraph."""
    parts = (_ESCAPES.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in text.encode())
    return '"' + "".join(parts).replace("??", "?\\?").replace("??", "?\\?") + '"'


def c_comment(text: str) -> str:
    return " ".join(text.split()).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?")


def _literal(value: float) -> str:
    if isnan(value):
        return "NAN"
    if isinf(value):
        return "-" * (value < 0) + "INFINITY"
    return (
        f"{np.float32(value)!s}f"
        if isinstance(value, float)
        else f"{value}{'u' if value >= 2**63 else ''}"
    )


def c_type(values: Array) -> str:
    dtype = DType.of(values)
    assert dtype
    return f"cl_{dtype.c_type}"


def literals(values: Array) -> Iterator[str]:
    if holds_floats(values) and values.itemsize == 2:
        return (f"0x{bits:04x}" for bits in values.view(np.uint16).tolist())
    # The fill in a boolean tensor's padding is neither true nor false.
    is_boolean = values.dtype == np.bool_
    return map(_literal, (values.view(np.uint8) if is_boolean else values).tolist())
