from ...reference.batch_norm import BatchNorm
from ...reference.tensor import FLOATS, DType, Tensor
from ..capabilities import Capabilities
from ..kernel import Dispatch
from ..reduction.teams import FEATURE_BOUNDARIES, Crew, TeamKernel, Teams
from ..sizes import ceil_div
from ..support import Feature, Key
from .batch_norm_ref import batch_norm_constants

_GROUPS_PER_COMPUTE_UNIT = 8
_LEAST_STEPS_PER_SLICE = 4
# Below this many steps, two more launches cost more than the idle compute units do.
_LEAST_STEPS_TO_SLICE = 32


class BatchNormCooperative(TeamKernel[BatchNorm]):
    """Teams of lanes make the two passes. With few features, several teams slice each one."""

    name = "batch_norm_cooperative"
    op = BatchNorm
    key = Key(dtypes=FLOATS, features=Feature.ANY_BATCH_NORM)
    boundaries = FEATURE_BOUNDARIES | {"input=1x2x{}": (4096, 256 * _LEAST_STEPS_TO_SLICE)}

    def dispatch_variant(self, op: BatchNorm, device: Capabilities, variant: Crew) -> Dispatch:
        teams = Teams.of(op, "bzyx", device, variant)
        computed = op.stats == "computed"
        slices = _GROUPS_PER_COMPUTE_UNIT * device.compute_units // teams.groups
        if computed and teams.steps < _LEAST_STEPS_TO_SLICE:
            slices = 1
        slice_steps = max(ceil_div(teams.steps, max(1, slices)), _LEAST_STEPS_PER_SLICE)
        slices = ceil_div(teams.steps, slice_steps)

        functions, scratch = [self.name], {}
        if computed and slices > 1:
            functions = ["sum_slices", "square_slices", self.name]
            partial = Tensor((slices * op.input[1],), DType.F32)
            scratch = {"slice_sums": partial, "slice_squares": partial}
        return Dispatch(
            [teams.step(function, slices) for function in functions],
            {
                **batch_norm_constants(op),
                **teams.constants(),
                "SLICES": slices,
                "SLICE_STEPS": slice_steps,
            },
            scratch,
            teams.local_bytes,
        )
