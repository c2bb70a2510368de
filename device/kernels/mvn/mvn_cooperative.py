from collections.abc import Iterable

from ....reference.ops.mvn import Mvn
from ....reference.tensors.dtypes import FLOATS
from ....reference.tensors.layouts import DATA_LAYOUTS
from ....reference.tensors.tensor import Tensor
from ...capabilities import Capabilities
from ...codegen.strides import Strides
from ...kernel import Dispatch
from ...key import Feature, Key
from ..reduction.slices import KEEPING_BOUNDARIES, sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes, keeping_team_sizes


class MvnCooperative(TeamKernel[Mvn]):
    """A team of lanes shares each set, and keeps it in registers when it fits."""

    name = "mvn_cooperative"
    op = Mvn
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR | Feature.ACTIVATION)
    boundaries = {
        "input=3x{}": KEEPING_BOUNDARIES,
        # Slices of sets whose neighbours in memory are other sets.
        "input=1x2100x3,2x4200x8:axis=f": (),
        "input=2x16x4x8:axis=each:scale_shift=yes,feature": (),
        "input=2x3x2x3x4": (),
    }

    def validate(self, op: Mvn, device: Capabilities) -> str | None:
        return "a set of one member leaves nothing to share" if op.count == 1 else None

    def variants(self, op: Mvn, device: Capabilities) -> Iterable[TeamSizes]:
        return (
            super().variants(op, device) if device.is_cpu else keeping_team_sizes(op.count, device)
        )

    def dispatch_variant(self, op: Mvn, device: Capabilities, variant: TeamSizes) -> Dispatch:
        scale = Tensor(op.scale_shape, op.dtype, DATA_LAYOUTS[len(op.input)][0])
        beside = {"SCALE": Strides.of(scale).stretched()} if "scale" in op.tensors else {}
        return sliced_dispatch(
            Teams.of(op, op.set_axes, device, variant, **beside),
            device,
            {"EPSILON": op.epsilon},
            summing=("measure_slices",),
            sums=("slice_sums", "slice_squares"),
            last=self.name,
            may_keep=True,
        )
