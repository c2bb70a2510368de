from ....reference.ops.batch_norm_grad import BatchNormGrad
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...kernel import Dispatch
from ...key import Feature, Key
from ..reduction.slices import FEATURE_BOUNDARIES, sliced_dispatch
from ..reduction.teams import TeamKernel, Teams, TeamSizes


class BatchNormGradCooperative(TeamKernel[BatchNormGrad]):
    """A team takes both of a feature's sums in one pass. With few features, several slice each."""

    name = "batch_norm_grad_cooperative"
    op = BatchNormGrad
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR)
    boundaries = FEATURE_BOUNDARIES

    def dispatch_variant(
        self, op: BatchNormGrad, device: Capabilities, variant: TeamSizes
    ) -> Dispatch:
        return sliced_dispatch(
            Teams.of(op, "bzyx", device, variant),
            device,
            {"COUNT": op.count, "CLIP": op.clip},
            summing=("sum_slices",),
            sums=("slice_sums", "slice_products"),
            last=self.name,
        )
