"""Test data for a resize."""

from functools import partial

import numpy as np

from ...data.patterns import Arrays, Pattern, Random, fill, fill_regions, normal, uniform
from ...data.values import every_input, moved_patterns, tiny_pattern
from ...op import Op
from ...tensors.blocks import Region, extents
from ...tensors.dtypes import DType
from ...tensors.tensor import Array

_RAMP_BASE, _RAMP_LENGTH = 96, 7


def resize_patterns(op: Op, *, interpolates: bool) -> list[Pattern]:
    *patterns, typical = moved_patterns(op.dtype, op.input_tensors)
    if interpolates and op.dtype.is_float:
        patterns = [each for each in patterns if each.name != "special"]
        large = partial(every_input, op.input_tensors, lambda random: uniform(random, 5e4, 6e4))
        patterns += [
            # A cubic's overshoot, or a sum that is divided late, overflows f16 on the way.
            Pattern("large", large),
            tiny_pattern(op.dtype, op.input_tensors),
            Pattern("special", partial(_special, op)),
        ]
    ramps = [] if op.dtype is DType.BOOL else [Pattern("ramps", partial(_ramps, op), True)]
    return [*ramps, *patterns, typical]


def _ramps(op: Op, random: Random) -> Arrays:
    """Neighbours differ by 1: shows a shifted coordinate even where ties and its error are wide."""
    shifts = random.integers(2 * _RAMP_LENGTH, size=len(op.input))
    levels = random.integers(_RAMP_BASE, _RAMP_BASE + 10, op.input[:2])

    def values(region: Region) -> Array:
        places = np.ix_(*(np.arange(span.start, span.stop) for span in region))
        total = np.zeros(extents(region)) + levels[places[0], places[1]]
        for along, shift in zip(places[2:], shifts, strict=False):
            total += np.abs((along + shift) % (2 * _RAMP_LENGTH) - _RAMP_LENGTH)
        return total

    return {"input": fill_regions(op.input_tensors["input"], values)}


def _special(op: Op, random: Random) -> Arrays:
    """A NaN must reach the outputs that weigh it, and none that are beyond the filter's reach."""
    values = fill(op.input_tensors["input"], normal(random))
    values.flat[[-1, values.size // 3, 0]] = np.inf, np.nan, np.nan
    return {"input": values}
