from collections.abc import Iterable

from ....reference.ops.rms_norm import RmsNorm
from ...capabilities import Capabilities
from ...kernel import Dispatch
from ..norms.operands import along_last_axis, vector_strides
from ..reduction.slices import KEEPING_BOUNDARIES, sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes, keeping_team_sizes
from .rms_norm_ref import RmsNormRef


class RmsNormCooperative(TeamKernel[RmsNorm]):
    """A team of lanes shares each row, and keeps it in registers when it fits."""

    name = "rms_norm_cooperative"
    op = RmsNorm
    key = RmsNormRef.key
    boundaries = {
        "input=3x{}": KEEPING_BOUNDARIES[1:],
        # Slices of rows whose neighbours in memory are other rows.
        "input=8x4200:layout=fb:residual=yes:bias=yes": (),
        "input=2x5x4x16:residual=yes:bias=yes": (),
        "input=2x3x2x3x4:residual=yes:sum=no": (),
    }

    def validate(self, op: RmsNorm, device: Capabilities) -> str | None:
        return "a row of one element leaves nothing to share" if op.count == 1 else None

    def variants(self, op: RmsNorm, device: Capabilities) -> Iterable[TeamSizes]:
        return (
            super().variants(op, device) if device.is_cpu else keeping_team_sizes(op.count, device)
        )

    def dispatch_variant(self, op: RmsNorm, device: Capabilities, variant: TeamSizes) -> Dispatch:
        vectors = vector_strides(op, scale=along_last_axis(op), bias=along_last_axis(op))
        return sliced_dispatch(
            Teams.of(op, op.tensors["input"].axes[-1], device, variant, **vectors),
            device,
            {"EPSILON": op.epsilon, "SCALE_PLUS_ONE": op.scale == "plus_one"},
            summing=("square_slices",),
            sums=("slice_squares",),
            last=self.name,
            may_keep=True,
        )
