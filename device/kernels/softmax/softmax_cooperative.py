from collections.abc import Iterable

from ....reference.ops.softmax import Softmax
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.strides import Strides
from ...kernel import Dispatch
from ...key import Feature, Key
from ..reduction.slices import KEEPING_BOUNDARIES, sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes, keeping_team_sizes


class SoftmaxCooperative(TeamKernel[Softmax]):
    """A team of lanes shares each set, and keeps it in registers when it fits."""

    name = "softmax_cooperative"
    op = Softmax
    key = Key(dtypes=FLOATS, features=Feature.ANY_SOFTMAX)
    boundaries = {
        "input=3x{}": KEEPING_BOUNDARIES,
        # Slices of sets whose neighbours in memory are other sets.
        "input=1x2100x3,2x4200x8": (),
        "input=2x5x4x8,2x3x2x3x4": (),
    }

    def validate(self, op: Softmax, device: Capabilities) -> str | None:
        return "a set of one class leaves nothing to share" if op.classes == 1 else None

    def variants(self, op: Softmax, device: Capabilities) -> Iterable[TeamSizes]:
        return (
            super().variants(op, device)
            if device.is_cpu
            else keeping_team_sizes(op.classes, device)
        )

    def beside(self, op: Softmax) -> dict[str, Strides]:
        """The tensors that are traversed with the input and the output."""
        return {}

    def dispatch_variant(self, op: Softmax, device: Capabilities, variant: TeamSizes) -> Dispatch:
        teams = Teams.of(op, op.class_axes, device, variant, **self.beside(op))
        return sliced_dispatch(
            teams,
            device,
            {},
            summing=("tally_slices",),
            sums=("slice_tops", "slice_totals"),
            last=SoftmaxCooperative.name,
            may_keep=True,
        )
