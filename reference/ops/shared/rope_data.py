"""Test data for rotary embedding."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...data.patterns import (
    TYPICAL,
    Arrays,
    Draw,
    Pattern,
    Random,
    fill,
    normal,
    signed,
    uniform,
    wide_range,
)
from ...op import Op
from ...tensors.dtypes import DType
from ...tensors.tensor import Array, Shape

# Given the context, and the shape of `positions`.
_Positions = Callable[[int, Shape, Random], Array]


def rope_patterns(op: Op, context: int, members: tuple[slice, slice]) -> list[Pattern]:
    """`members` are the places in a head of the pairs' first elements, and of their second."""
    reach = 14 if op.dtype is DType.F16 else 40
    data = partial(_data, op, context)
    return [
        # Small angles keep the bound tight: shows a wrong pairing, sign or frequency.
        Pattern("first_positions", partial(data, _first, normal), essential=True),
        # Positions or angles in 16 bits, a sine that cannot reduce its argument, a short table.
        Pattern("last_positions", partial(data, _last, normal), essential=True),
        # A position that is worked out from the token's index, or read for another batch item.
        Pattern("scattered", partial(data, _scattered, normal), essential=True),
        Pattern("axes", partial(_axes, op, context, members)),
        # An element that is small beside its partner, and is lost.
        Pattern("wide_range", partial(data, _first, lambda r: wide_range(r, -reach, reach))),
        Pattern("special", partial(_special, op, context)),
        Pattern(TYPICAL, partial(data, _running, normal), essential=True),
    ]


def _first(context: int, shape: Shape, _: Random) -> Array:
    """From 1, which turns even a lone token, with 0 last."""
    positions = np.add.outer(np.arange(shape[0]), np.arange(1, shape[1] + 1))
    positions[-1, -1] *= positions.size == 1
    return np.asarray(positions % context)


def _last(context: int, shape: Shape, _: Random) -> Array:
    return np.asarray(~np.add.outer(np.arange(shape[0]), np.arange(shape[1])[::-1]) % context)


def _scattered(context: int, shape: Shape, random: Random) -> Array:
    """As many of each magnitude."""
    return np.asarray(((context + 1) ** random.random(shape)).clip(1, context) - 1, np.int64)


def _running(context: int, shape: Shape, random: Random) -> Array:
    """Each batch item goes on from a past of its own."""
    pasts = random.integers(max(1, context - shape[1]), size=shape[0])
    return np.asarray(np.add.outer(pasts, np.arange(shape[1])) % context)


def _data(
    op: Op, context: int, positions: _Positions, values: Callable[[Random], Draw], random: Random
) -> Arrays:
    # Real tables change little from row to row and hold mostly 1 and 0, which hides a wrong index.
    table = signed(random, uniform(random, 1 / 8, 1))
    draws = {
        "input": values(random),
        "cosines": table,
        "sines": table,
        "factors": uniform(random, 1, 8),
    }
    return {
        name: fill(tensor, draws[name])
        if name in draws
        else positions(context, tensor.shape, random)
        for name, tensor in op.input_tensors.items()
    }


def _axes(op: Op, context: int, members: tuple[slice, slice], random: Random) -> Arrays:
    """One element of each pair is 0, so the sine of a slow pair is not hidden beside its cosine."""
    arrays = _data(op, context, _scattered, normal, random)
    first, second = members
    arrays["input"][..., first][..., 1::2] = 0
    arrays["input"][..., second][..., ::2] = 0
    return arrays


def _special(op: Op, context: int, random: Random) -> Arrays:
    """A NaN or an infinity reaches its own pair and no other, and is copied where none turns."""
    arrays = _data(op, context, _first, normal, random)
    arrays["input"][0, 0, 0, [0, -1]] = np.inf
    arrays["input"][-1, -1, -1, -1] = np.nan
    return arrays
