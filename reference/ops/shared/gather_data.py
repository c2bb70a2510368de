"""Test data for a gather: tables that are quick to make at any size, and indices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...data.patterns import Arrays, Pattern, Random
from ...data.values import moved_patterns
from ...op import Op
from ...tensors.tensor import Array, Tensor

# A larger table repeats this many values. It is prime, so no two rows are alike, and an offset
# that wraps round at a power of two reads another value.
_PERIOD = 1_048_573


def gather_patterns(op: Op, extent: int, index_range: str) -> list[Pattern]:
    table = op.input_tensors["input"]
    drawn = {"input": Tensor((min(table.size, _PERIOD),), table.dtype)}
    *others, typical = moved_patterns(op.dtype, drawn)

    def make(
        values: Pattern, places: Callable[[int, int, Random], Array], random: Random
    ) -> Arrays:
        tensor = op.input_tensors["indices"]
        indices = _spelt(places(tensor.size, extent, random), extent, index_range, random)
        if index_range == "any" and places is _at_the_ends:
            _add_strays(indices, extent, tensor)
        repeated = np.resize(values.make(random)["input"], table.shape)
        return {"input": repeated, "indices": indices}

    return [
        Pattern("ends", partial(make, typical, _at_the_ends), essential=True),
        Pattern("runs", partial(make, typical, _in_runs)),
        *(Pattern(each.name, partial(make, each, _anywhere)) for each in others),
        replace(typical, make=partial(make, typical, _anywhere)),
    ]


def _anywhere(count: int, extent: int, random: Random) -> Array:
    return random.integers(extent, size=count)


def _at_the_ends(count: int, extent: int, random: Random) -> Array:
    """The last two places and the first two: shows a clamp, or an index held in too few bits."""
    return np.resize(np.array([-1, 0, -2, 1, -1]) % extent, count)


def _in_runs(count: int, extent: int, random: Random) -> Array:
    """Mostly rising by one, with repeats and jumps: shows a shortcut that trusts a run too far."""
    steps = random.choice([1, 1, 1, 1, 1, 0, 2, -1], count)
    return np.asarray((random.integers(extent) + np.cumsum(steps)) % extent)


def _spelt(places: Array, extent: int, index_range: str, random: Random) -> Array:
    """Where that is allowed, the first and half of the others count from the end."""
    if index_range == "inside":
        return places
    from_end = random.random(len(places)) < 0.5
    from_end[0] = True
    return np.asarray(places - extent * from_end)


def _add_strays(indices: Array, extent: int, tensor: Tensor) -> None:
    """Just outside on each side, and where a sum or a cut to 32 bits would bring them back in."""
    least, most = tensor.dtype.limits
    strays = [min(each, most) for each in (extent, max(-extent - 1, least), 1 << 32, least, most)]
    chosen = indices[2::3]
    chosen[:] = np.resize(strays, len(chosen))
