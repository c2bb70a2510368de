"""Test data for integer arithmetic and casts. No value passes through a float."""

import numpy as np

from ..tensors.dtypes import DType
from ..tensors.tensor import Array, Shape
from .patterns import Draw, Random, whole_range


def every_size(random: Random, dtype: DType) -> Draw:
    """Each number of bits is as likely as any other, so quotients are neither 0 nor 1."""
    full = whole_range(random, dtype)
    return lambda shape: full(shape).astype(np.int64) >> random.integers(dtype.bits, size=shape)


def edges(random: Random, dtype: DType) -> Draw:
    """The limits of this type and of each narrower one, and their neighbours."""
    least, most = dtype.limits
    powers = (sign << bits for bits in (0, 7, 8, 15, 16, 24, 31, 32, 53, 63) for sign in (1, -1))
    values = {power + step for power in powers for step in (-1, 0, 1)}
    choices = np.array(sorted(each for each in values if least <= each <= most), np.int64)
    return lambda shape: random.choice(choices, shape)


def near_ties(random: Random, dtype: DType, kept_bits: int) -> Draw:
    """Midway between two floats of that many bits, or 1 away, which rounding twice gets wrong."""
    spare_bits = dtype.limits[1].bit_length() - kept_bits

    def draw(shape: Shape) -> Array:
        midway = random.integers(1 << kept_bits, 2 << kept_bits, shape) | 1
        sizes = (midway << random.integers(spare_bits, size=shape)) + random.integers(-1, 2, shape)
        return np.asarray(sizes.clip(max=dtype.limits[1]) * random.choice((-1, 1), shape))

    return draw
