"""Cuts few sets into slices, so that every compute unit has work; see slices.h."""

from collections.abc import Sequence

from ...reference.tensor import DType, Tensor
from ..capabilities import Capabilities
from ..kernel import Constants, Dispatch
from ..sizes import ceil_div
from .teams import Teams

_GROUPS_PER_COMPUTE_UNIT = 8
_LEAST_STEPS_PER_SLICE = 4
# Below this many steps, more launches cost more than the idle compute units do.
_LEAST_STEPS_TO_SLICE = 32

# Where a set is a feature: around the widest vector, what a full work-group loads, and slicing.
FEATURE_BOUNDARIES = {
    "input=3x{0}x1x{0}": (16,),
    "input=1x2x{}": (4096, 256 * _LEAST_STEPS_TO_SLICE),
    "input=2x3x2x2x4,5x8": (),
}


def sliced_dispatch(
    teams: Teams,
    device: Capabilities,
    constants: Constants,
    *,
    summing: Sequence[str],
    sums: Sequence[str],
    last: str,
) -> Dispatch:
    """With several slices, the `summing` launches fill the scratch buffers `sums` before `last`."""
    slices = _GROUPS_PER_COMPUTE_UNIT * device.compute_units // teams.groups
    if summing and teams.steps < _LEAST_STEPS_TO_SLICE:
        slices = 1
    slice_steps = max(ceil_div(teams.steps, max(1, slices)), _LEAST_STEPS_PER_SLICE)
    slices = ceil_div(teams.steps, slice_steps)
    if slices == 1 or not summing:
        summing, sums = (), ()
    return Dispatch(
        [teams.step(function, slices) for function in (*summing, last)],
        {**constants, **teams.constants(), "SLICES": slices, "SLICE_STEPS": slice_steps},
        dict.fromkeys(sums, Tensor((slices * teams.sets.size,), DType.F32)),
        teams.local_bytes,
    )
