"""Reorder: the same values in another layout or type, less an optional mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np

from ..bounds.arithmetic import Arithmetic
from ..bounds.interval import Expected, Interval, as_f16
from ..data.patterns import (
    TYPICAL,
    Arrays,
    Draw,
    Pattern,
    Random,
    among,
    fill,
    integers,
    normal,
    signed,
    whole_range,
    wide_range,
)
from ..data.values import limit_patterns
from ..errors import InputError
from ..keys import Layout, Word, key
from ..op import Op, logical_order
from ..tensors.blocks import Region, blocks
from ..tensors.dtypes import DATA_TYPES, DType
from ..tensors.layouts import (
    ALL_LAYOUTS,
    ALL_WEIGHTS_LAYOUTS,
    REORDERED_DATA_LAYOUTS,
    WEIGHTS_LAYOUTS,
)
from ..tensors.tensor import Array, Tensor

_LAYOUTS = (*ALL_LAYOUTS, *ALL_WEIGHTS_LAYOUTS)


@dataclass(frozen=True, kw_only=True)
class Reorder(Op):
    """With weights layouts, `input` is the shape of the weights."""

    name: ClassVar[str] = "reorder"
    dtypes: ClassVar[tuple[DType, ...]] = DATA_TYPES
    truncates: ClassVar[bool] = True
    quantises: ClassVar[bool] = True

    layout: str = key(Layout(*_LAYOUTS, default=logical_order))
    out_layout: str = key(Layout(*_LAYOUTS, default=lambda op: op.layout))
    mean: str = key(Word("none", "feature", "tensor"))

    def layouts(self, rank: int) -> tuple[str, ...]:
        weights = self.layout in ALL_WEIGHTS_LAYOUTS
        return (WEIGHTS_LAYOUTS if weights else REORDERED_DATA_LAYOUTS)[rank]

    def validate(self) -> None:
        super().validate()
        if (self.layout in ALL_LAYOUTS) != (self.out_layout in ALL_LAYOUTS):
            raise InputError(
                f"layout={self.layout} and out_layout={self.out_layout} mix data and weights; "
                "use two layouts of one kind"
            )

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        tensors = super().input_tensors
        if self.mean == "feature":
            tensors["mean"] = Tensor(self.input[1:2], DType.F32)
        elif self.mean == "tensor":
            tensors["mean"] = Tensor((1, *self.input[1:]), DType.F32, self.layout)
        return tensors

    @property
    def flops(self) -> int:
        return prod(self.input) * (self.mean != "none")

    def _mean_of(self, mean: Array, region: Region) -> Array:
        if self.mean == "tensor":
            return mean[:, *region[1:]]
        return mean[region[1]].reshape(-1, *(1,) * (len(region) - 2))

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        tiny = self.flushed_below(self.dtype)
        for region in self.sampled(blocks(self.input)):
            values = inputs["input"][region].astype(np.float32)
            if self.mean == "none":
                result = self.loaded(values)
            else:
                # OpenCL rounds a subtraction correctly, so only denormals leave any freedom.
                mean = self._mean_of(inputs["mean"], region)
                rounding = np.float64 if Arithmetic.EMBEDDED in self.arithmetic else np.float32
                difference = (values.astype(rounding) - mean).astype(np.float64)
                smallest = np.minimum(_nonzero_size(values), _nonzero_size(mean))
                flushable = np.minimum(smallest, _nonzero_size(difference)) < tiny
                result = Interval.around(difference, flushable * 4 * tiny)
            if self.activation and self.out_dtype is DType.F16:
                result = result.mapped(as_f16).flushable(self.flushed_below(DType.F16))
            yield Expected("output", region, self.activated(result))

    def patterns(self) -> list[Pattern]:
        typical = Pattern(TYPICAL, self._normal, essential=True)
        small = Pattern("small", self._small, essential=True)
        least, most = (-300, 300) if self.dtype.is_float else self.dtype.limits
        is_8_bit = not (self.dtype.is_float and self.out_dtype.is_float)
        limits = limit_patterns(self.input_tensors, [least, 2], [most, -2]) if is_8_bit else []
        if not self.dtype.is_float:
            return [small, *limits, typical]
        return [
            small,
            Pattern("ties", self._ties),
            Pattern("wide_range", self._wide_range),
            Pattern("special", self._special),
            *limits,
            typical,
        ]

    def _with_mean(self, data: Draw, mean: Draw) -> Arrays:
        draws = {"input": data, "mean": mean}
        return {name: fill(tensor, draws[name]) for name, tensor in self.input_tensors.items()}

    def _normal(self, random: Random) -> Arrays:
        if self.dtype.is_float:
            return self._with_mean(normal(random, 60), normal(random, 10))
        return self._with_mean(whole_range(random, self.dtype), normal(random, 10))

    def _small(self, random: Random) -> Arrays:
        """Values where activations are defined and have not levelled off."""
        if self.dtype.is_float:
            return self._with_mean(integers(random, -32, 32, 1 / 8), integers(random, -2, 2, 1 / 8))
        least = 0 if self.dtype is DType.U8 else -4
        return self._with_mean(integers(random, least, 4), integers(random, -1, 1))

    def _ties(self, random: Random) -> Arrays:
        """Half of these lie midway between two f16 values, and many between two integers."""
        values = signed(random, integers(random, 2048, 4095, 1 / 32))
        return self._with_mean(values, integers(random, -2, 2))

    def _wide_range(self, random: Random) -> Arrays:
        """From below f16's denormals to past its largest value, where the input type allows."""
        values = wide_range(random, -27, 18 if self.dtype is DType.F32 else 15)
        return self._with_mean(values, wide_range(random, -27, 0))

    def _special(self, random: Random) -> Arrays:
        extremes = float(self.dtype.limits[1]), self.dtype.smallest_positive
        edges = [0, np.inf, np.nan, *extremes, 65504, 127.5, 255.5, 256]
        if self.dtype is DType.F32:
            edges += [65519.99, 65520]  # either side of f16's overflow
        values = signed(random, among(random, edges))
        return self._with_mean(values, integers(random, -1, 1))


def _nonzero_size(values: Array) -> Array:
    return np.where(values == 0, np.inf, np.abs(values))
