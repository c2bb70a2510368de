from collections.abc import Iterable

from ....reference.ops.pooling import Pooling
from ....reference.tensors.dtypes import DATA_TYPES
from ...capabilities import Capabilities
from ...codegen.strides import Strides
from ...kernel import Dispatch
from ...key import Feature, Key
from ..reduction.slices import sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes, team_sizes


class PoolingCooperative(TeamKernel[Pooling]):
    """Global pooling: a team of lanes shares each feature. With few, several slice each one."""

    name = "pooling_cooperative"
    op = Pooling
    key = Key(
        dtypes=DATA_TYPES,
        layouts=("bfyx", "byxf", "yxfb", "fyxb", "bfzyx"),
        features=Feature.ANY_TENSOR | Feature.ACTIVATION,
    )
    boundaries = {
        "input=3x{0}x1x{0}": (16,),
        "input=1x2x{}": (8192,),
        "input=1x3x9001,2x3x2x2x4:mode=max,average": (),
    }

    def validate(self, op: Pooling, device: Capabilities) -> str | None:
        if not op.is_global:
            return "the window is not the whole input"
        return "a window of one element leaves nothing to share" if op.terms == 1 else None

    def variants(self, op: Pooling, device: Capabilities) -> Iterable[TeamSizes]:
        if device.is_cpu or Strides.of(op.tensors["input"]).pitches["f"] > 1:
            return super().variants(op, device)
        # Here a team's lanes lie in different warps, and small groups wait least at barriers.
        return team_sizes(device, groups=(128, 256, 512), spreads=(64, 4))

    def dispatch_variant(self, op: Pooling, device: Capabilities, variant: TeamSizes) -> Dispatch:
        output = Strides.of(op.tensors["output"]).stretched()
        return sliced_dispatch(
            Teams.of(op, "zyx", device, variant, OUTPUT=output),
            device,
            {"FINDS_MAXIMUM": op.mode == "max"},
            summing=("pool_slices",),
            sums=("slice_results",),
            last=self.name,
        )
