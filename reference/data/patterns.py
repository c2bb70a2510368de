"""Named, reproducible test data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..tensors.blocks import Region, blocks, extents
from ..tensors.dtypes import DType
from ..tensors.tensor import Array, Shape, Tensor

Arrays: TypeAlias = dict[str, Array]
Random: TypeAlias = np.random.Generator
Draw: TypeAlias = Callable[[Shape], Array]

# Every op has a pattern of this name: ordinary data, on which kernels are timed.
TYPICAL = "normal"


@dataclass(frozen=True)
class Pattern:
    name: str
    make: Callable[[Random], Arrays]
    # Large cases run only the essential patterns.
    essential: bool = False


def fill_regions(tensor: Tensor, values: Callable[[Region], Array]) -> Array:
    """An array of the tensor's type, made a block at a time so that no wider copy exists."""
    array = np.empty(tensor.shape, tensor.dtype.numpy)
    for region in blocks(tensor.shape):
        array[region] = values(region)
    return array


def fill(tensor: Tensor, draw: Draw) -> Array:
    return fill_regions(tensor, lambda region: draw(extents(region)))


def normal(random: Random, deviation: float = 1, mean: float = 0) -> Draw:
    return lambda shape: random.standard_normal(shape, np.float32) * deviation + mean


def uniform(random: Random, low: float, high: float) -> Draw:
    return lambda shape: random.uniform(low, high, shape)


def integers(random: Random, least: int, most: int, step: float = 1) -> Draw:
    return lambda shape: random.integers(least, most, shape, np.int32, endpoint=True) * step


def whole_range(random: Random, dtype: DType) -> Draw:
    if dtype.fits_f32:
        return integers(random, *dtype.limits)
    return lambda shape: random.integers(*dtype.limits, shape, dtype.numpy, endpoint=True)


def constant(value: float) -> Draw:
    return lambda shape: np.full(shape, value)


def signed(random: Random, magnitude: Draw) -> Draw:
    return lambda shape: magnitude(shape) * (random.integers(0, 2, shape, np.int8) * 2 - 1)


def among(random: Random, values: Sequence[float]) -> Draw:
    return lambda shape: random.choice(np.array(values, np.float64), shape)


def wide_range(random: Random, least_exponent: int, most_exponent: int) -> Draw:
    exponent = uniform(random, least_exponent, most_exponent)
    return signed(random, lambda shape: np.exp2(exponent(shape)))
