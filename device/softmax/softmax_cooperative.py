from collections.abc import Iterable

from ...reference.softmax import Softmax
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch
from ..reduction.slices import sliced_dispatch
from ..reduction.teams import Crew, TeamKernel, Teams, crews
from ..sizes import ceil_div, next_power_of_two
from ..support import Feature, Key

_GROUP_SIZES = (128, 256, 512)
_VALUES_PER_LANE = 32
_MOST_KEPT_VALUES = 64


class SoftmaxCooperative(TeamKernel[Softmax]):
    """A team of lanes shares each set, and keeps it in registers when it fits."""

    name = "softmax_cooperative"
    op = Softmax
    key = Key(dtypes=FLOATS, features=Feature.ANY_SOFTMAX)
    # Around the widest vector, and where a set stops fitting in the registers of a CPU and a GPU.
    boundaries = {
        "input=3x{}": (16, 2 * _MOST_KEPT_VALUES, 512 * _MOST_KEPT_VALUES),
        # Slices of sets whose neighbours in memory are other sets.
        "input=1x2100x3,2x4200x8": (),
        "input=2x5x4x8,2x3x2x3x4": (),
    }

    def validate(self, op: Softmax, device: Capabilities) -> str | None:
        return "a set of one class leaves nothing to share" if op.classes == 1 else None

    def variants(self, op: Softmax, device: Capabilities) -> Iterable[Crew]:
        if device.is_cpu:
            return super().variants(op, device)
        # Small groups wait least at their barriers, and large ones suit long sets.
        wanted = next_power_of_two(ceil_div(op.classes, _VALUES_PER_LANE))
        groups = sorted(_GROUP_SIZES, key=lambda size: abs(size - wanted))
        # Slices cost a second launch, so they only fill the compute units that would idle.
        return crews(device, groups, spreads=(1, 8))

    def dispatch_variant(self, op: Softmax, device: Capabilities, variant: Crew) -> Dispatch:
        teams = Teams.of(op, op.class_axes, device, variant)
        return sliced_dispatch(
            teams,
            device,
            {},
            summing=("tally_slices",),
            sums=("slice_tops", "slice_totals"),
            last=self.name,
            keeps=teams.steps * teams.width <= _MOST_KEPT_VALUES,
        )
