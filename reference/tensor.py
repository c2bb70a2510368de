"""Descriptions of tensors: element type, logical shape, layout and memory padding."""

from dataclasses import dataclass
from enum import StrEnum
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


class DType(StrEnum):
    F32 = "f32"
    F16 = "f16"
    I8 = "i8"
    U8 = "u8"
    I32 = "i32"

    @property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(f"{self[0]}{int(self[1:]) // 8}")

    @property
    def is_float(self) -> bool:
        return self in FLOATS


FLOATS = (DType.F32, DType.F16)
DATA_TYPES = (*FLOATS, DType.I8, DType.U8)

# The logical axes of each rank. Weights use b and f for their o and i.
AXES = {1: "f", 2: "bf", 3: "bfx", 4: "bfyx", 5: "bfzyx"}

# A layout's name lists axes from slowest to fastest. The first of each rank is logical order.
_SPATIAL_DATA = ("bfyx", "byxf", "yxfb", "fyxb")
_SPATIAL_WEIGHTS = ("oiyx", "oyxi", "iyxo", "yxio")
DATA_LAYOUTS = {2: ("bf", "fb"), 3: _SPATIAL_DATA, 4: _SPATIAL_DATA, 5: ("bfzyx",)}
WEIGHTS_LAYOUTS = {2: ("oi", "io"), 3: _SPATIAL_WEIGHTS, 4: _SPATIAL_WEIGHTS, 5: ("oizyx",)}
PLAIN_LAYOUTS = ("bf", "fb", *_SPATIAL_DATA, "bfzyx")
PLAIN_WEIGHTS_LAYOUTS = ("oi", "io", *_SPATIAL_WEIGHTS, "oizyx")


def nearest_layout(layout: str, rank: int) -> str:
    """The layout of that rank which keeps the batch on the same side."""
    choices = DATA_LAYOUTS[rank]
    if layout in choices:
        return layout
    return next((choice for choice in choices if choice[-1] == layout[-1] == "b"), choices[0])


def shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class Padding:
    """Extra positions before and after each axis."""

    lower: Shape
    upper: Shape

    def __bool__(self) -> bool:
        return any(self.lower + self.upper)


@dataclass(frozen=True)
class Tensor:
    shape: Shape
    dtype: DType
    layout: str = "f"
    padding: Padding = Padding((), ())

    def __post_init__(self) -> None:
        if not self.padding:
            zeros = (0,) * len(self.shape)
            object.__setattr__(self, "padding", Padding(zeros, zeros))

    @property
    def axes(self) -> str:
        return AXES[len(self.shape)]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def padded_shape(self) -> Shape:
        return tuple(map(sum, zip(self.padding.lower, self.shape, self.padding.upper, strict=True)))

    @property
    def stored_size(self) -> int:
        """Elements in memory, padding included."""
        return prod(self.padded_shape)

    @property
    def stored_bytes(self) -> int:
        return self.stored_size * self.dtype.numpy.itemsize
