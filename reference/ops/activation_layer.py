"""An activation function, or its gradient, as an op of its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from ..bounds.activation import Activation
from ..bounds.interval import Expected, Interval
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
    uniform,
    wide_range,
)
from ..keys import ActivationCall, key
from ..op import Op
from ..tensors.blocks import blocks
from ..tensors.dtypes import FLOATS, DType
from ..tensors.tensor import Array, Tensor


@dataclass(frozen=True, kw_only=True)
class ActivationLayer(Op):
    name: ClassVar[str] = "activation"
    dtypes: ClassVar[tuple[DType, ...]] = FLOATS

    activation: Activation = key(ActivationCall(fused=False))

    @property
    def input_tensors(self) -> dict[str, Tensor]:
        tensors = super().input_tensors
        return (
            tensors | {"output_grad": tensors["input"]} if self.activation.is_gradient else tensors
        )

    def reference(self, inputs: Arrays) -> Iterator[Expected]:
        for region in self.sampled(blocks(self.input)):
            values = inputs["input"][region].astype(np.float64)
            if self.activation.is_gradient:
                result = self._gradient(values, inputs["output_grad"][region].astype(np.float64))
            else:
                result = self.activated(self.loaded(values)).flushable()
            yield Expected("output", region, result)

    def reached_by_nan(self, inputs: Arrays) -> Iterator[Array]:
        for region in self.sampled(blocks(self.input)):
            yield np.any([np.isnan(inputs[name][region]) for name in self.input_tensors], axis=0)

    def _gradient(self, values: Array, gradient: Array) -> Interval:
        tiny, incoming = self.flushed_below(self.dtype), self.loaded(gradient)
        # A device that flushes a denormal argument takes the slope at zero.
        flushed = incoming.times(self.activation(values * (np.abs(values) >= tiny)))
        return incoming.times(self.activation(values)).or_else(flushed)

    def patterns(self) -> list[Pattern]:
        reach = 15 if self.dtype is DType.F16 else 40
        extremes = float(self.dtype.limits[1]), self.dtype.smallest_positive
        edges = [0, 1, np.inf, np.nan, *extremes, 11.09, 88.5, 104]
        arguments: dict[str, Callable[[Random], Draw]] = {
            # Zero, the integers and clamp's usual limits, where functions turn or jump.
            "small": lambda random: integers(random, -16, 16, 1 / 2),
            # Inside every function's domain.
            "unit": lambda random: uniform(random, 0, 1),
            "wide_range": lambda random: wide_range(random, -reach, reach),
            "special": lambda random: signed(random, among(random, edges)),
            TYPICAL: lambda random: normal(random, 3),
        }
        return [
            Pattern(name, partial(self._data, draw), name in ("small", TYPICAL))
            for name, draw in arguments.items()
        ]

    def _data(self, arguments: Callable[[Random], Draw], random: Random) -> Arrays:
        draws = {"input": arguments(random), "output_grad": normal(random)}
        return {name: fill(tensor, draws[name]) for name, tensor in self.input_tensors.items()}
