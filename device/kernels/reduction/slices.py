"""Cuts few sets into slices, so that every compute unit has work; see slices.h."""

from collections.abc import Sequence
from math import isqrt

from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.sizes import ceil_div, evenly
from ...kernel import Constants, Dispatch
from .teams import Teams

_BURST_VALUES = 32
_MOST_KEPT_VALUES = 64
_LONGEST_CPU_BURST = 4
# Below this many steps, more launches cost more than the idle compute units do.
_LEAST_STEPS_TO_SLICE = 32

# Around the widest vector, and where a set stops fitting in the registers of a CPU and a GPU.
KEEPING_BOUNDARIES = (16, 2 * _MOST_KEPT_VALUES, 512 * _MOST_KEPT_VALUES)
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
    may_keep: bool = False,
) -> Dispatch:
    """With several slices, the `summing` launches fill the scratch buffers `sums` before `last`.

    If it `may_keep` its sets, a lane whose share fits in registers loads it in one burst.
    """
    slices = teams.spread * device.compute_units // teams.groups
    if summing:
        # Each slice reads the sums of all the others, which must stay little beside its members.
        slices = min(slices, isqrt(teams.members.size // 8))
        slices *= teams.steps >= _LEAST_STEPS_TO_SLICE
    longest = _LONGEST_CPU_BURST if device.is_cpu else _BURST_VALUES // teams.width
    keeps = may_keep and teams.steps * teams.width <= _MOST_KEPT_VALUES
    burst = teams.steps if keeps else evenly(teams.steps, longest)
    bursts = ceil_div(teams.steps, burst * max(1, slices))
    slices = ceil_div(teams.steps, burst * bursts)
    if slices == 1 or not summing:
        summing, sums = (), ()
    return Dispatch(
        [teams.step(function, slices) for function in (*summing, last)],
        {**constants, **teams.constants(), "SLICES": slices, "BURSTS": bursts, "BURST": burst},
        dict.fromkeys(sums, Tensor((slices * teams.sets.size,), DType.F32)),
        teams.local_bytes,
    )
