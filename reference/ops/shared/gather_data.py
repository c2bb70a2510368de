"""Test data for a gather: tables that are quick to make at any size, and indices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...data.patterns import TYPICAL, Arrays, Pattern, Random, signed, uniform, wide_range
from ...data.values import moved_patterns
from ...tensors.dtypes import DType
from ...tensors.tensor import Array, Tensor
from .formatted_data import fill_weights, unit_weights
from .formatted_weights import FormattedWeights

# A larger table repeats this many values, or rows in a format. Both are prime, so that an index or
# an offset that wraps round at a power of two reads other values.
_PERIOD, _PERIOD_OF_ROWS = 1_048_573, 1021


def gather_patterns(op: FormattedWeights, extent: int, index_range: str) -> list[Pattern]:
    tensors = op.input_tensors
    if op.weights:
        *others, typical = _formatted_tables(replace(op, input=_first_rows(op)))
    else:
        drawn = Tensor((min(tensors["input"].size, _PERIOD),), op.dtype)
        *others, typical = moved_patterns(op.dtype, {"input": drawn})

    def make(table: Pattern, places: Callable[[int, int, Random], Array], random: Random) -> Arrays:
        indices = places(tensors["indices"].size, extent, random)
        if index_range != "inside":
            indices = _some_from_the_end(indices, extent, random)
        if index_range == "any" and places is not _in_runs:
            _add_strays(indices, extent, tensors["indices"].dtype, places is _at_the_ends)
        tables = table.make(random).items()
        return {n: np.resize(each, tensors[n].shape) for n, each in tables} | {"indices": indices}

    return [
        Pattern("ends", partial(make, typical, _at_the_ends), essential=True),
        Pattern("runs", partial(make, typical, _in_runs)),
        *(Pattern(each.name, partial(make, each, _anywhere)) for each in others),
        replace(typical, make=partial(make, typical, _anywhere)),
    ]


def _first_rows(op: FormattedWeights) -> tuple[int, int]:
    return min(op.input[0], _PERIOD_OF_ROWS), op.input[1]


def _formatted_tables(op: FormattedWeights) -> list[Pattern]:
    """Random bits for the codes, under scales of three kinds."""
    unit = unit_weights(op.weight_format)
    usual = max(1 / unit.root_mean_square, 4 * unit.smallest_normal)

    def up_to(most: float, random: Random) -> Arrays:
        return fill_weights(op, random, signed(random, uniform(random, most / 4, most)))

    return [
        # Weights that are worked out in f16 overflow, or lose their last bits.
        Pattern(
            "wide_scales", lambda random: fill_weights(op, random, wide_range(random, -14, 15))
        ),
        # Small weights have them in real files. In f16 they may not be flushed.
        Pattern("denormal_scales", partial(up_to, unit.smallest_normal / 2)),
        Pattern(TYPICAL, partial(up_to, usual), essential=True),
    ]


def _anywhere(count: int, extent: int, random: Random) -> Array:
    return random.integers(extent, size=count)


def _at_the_ends(count: int, extent: int, random: Random) -> Array:
    """The last two places and the first two: shows a clamp, or an index held in too few bits."""
    return np.resize(np.array([-1, 0, -2, 0, 1]) % extent, count)


def _in_runs(count: int, extent: int, random: Random) -> Array:
    """Mostly rising by one, with repeats and jumps: shows a shortcut that trusts a run too far."""
    steps = random.choice([1, 1, 1, 1, 1, 0, 2, -1], count)
    return np.asarray((random.integers(extent) + np.cumsum(steps)) % extent)


def _some_from_the_end(places: Array, extent: int, random: Random) -> Array:
    from_end = random.random(len(places)) < 0.5
    from_end[:2] = True
    return np.asarray(places - extent * from_end)


def _add_strays(indices: Array, extent: int, dtype: DType, are_near: bool) -> None:
    """Just outside on each side; or where a sum, or a cut to 32 bits, would bring them back in."""
    least, most = dtype.limits
    strays = (extent, -extent - 1) if are_near else (1 << 32, least, most)
    chosen = indices[2::3]
    chosen[:] = np.resize([min(max(least, each), most) for each in strays], len(chosen))
