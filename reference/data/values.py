"""Test data for ops that move their inputs' values, or combine them one by one."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..tensors.tensor import DType
from .patterns import (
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

if TYPE_CHECKING:
    from ..op import Op


def every_input(op: "Op", draw: Callable[[Random], Draw], random: Random) -> Arrays:
    return {name: fill(tensor, draw(random)) for name, tensor in op.input_tensors.items()}


def value_patterns(op: "Op", **more: Callable[[Random], Draw]) -> list[Pattern]:
    """`more` are further essential patterns, by name."""
    dtype = op.dtype
    # "small" lies where activations are defined and have not levelled off.
    if dtype.is_float:
        limits = np.finfo(dtype.numpy)
        edges = [0, 1, 2, np.inf, np.nan, limits.max, limits.smallest_subnormal]
        most_exponent = 18 if dtype is DType.F32 else 15
        draws: dict[str, Callable[[Random], Draw]] = {
            "small": lambda random: integers(random, -32, 32, 1 / 8),
            "wide_range": lambda random: wide_range(random, -27, most_exponent),
            "special": lambda random: signed(random, among(random, edges)),
            **more,
            TYPICAL: lambda random: normal(random, 3),
        }
    else:
        draws = {
            "small": lambda random: integers(random, 0 if dtype is DType.U8 else -7, 7),
            **more,
            TYPICAL: lambda random: whole_range(random, dtype),
        }
    return [
        Pattern(name, partial(every_input, op, draw), name not in ("wide_range", "special"))
        for name, draw in draws.items()
    ]
