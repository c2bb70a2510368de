from ....reference.ops.batch_norm import BatchNorm
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...kernel import Dispatch
from ...key import Feature, Key
from ..reduction.slices import FEATURE_BOUNDARIES, sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes
from .batch_norm_ref import batch_norm_constants


class BatchNormCooperative(TeamKernel[BatchNorm]):
    """Teams of lanes measure a feature in one pass. With few features, several slice each one."""

    name = "batch_norm_cooperative"
    op = BatchNorm
    key = Key(dtypes=FLOATS, features=Feature.ANY_BATCH_NORM)
    boundaries = FEATURE_BOUNDARIES

    def dispatch_variant(self, op: BatchNorm, device: Capabilities, variant: TeamSizes) -> Dispatch:
        return sliced_dispatch(
            Teams.of(op, "bzyx", device, variant),
            device,
            batch_norm_constants(op),
            summing=("measure_slices",) if op.stats == "computed" else (),
            sums=("slice_sums", "slice_squares"),
            last=self.name,
        )
