from ...reference.batch_norm_grad import BatchNormGrad
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch
from ..reduction.teams import FEATURE_BOUNDARIES, Crew, TeamKernel, Teams
from ..support import Feature, Key


class BatchNormGradCooperative(TeamKernel[BatchNormGrad]):
    """A team of lanes takes both of a feature's sums in one pass."""

    name = "batch_norm_grad_cooperative"
    op = BatchNormGrad
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR)
    boundaries = FEATURE_BOUNDARIES

    def dispatch_variant(self, op: BatchNormGrad, device: Capabilities, variant: Crew) -> Dispatch:
        teams = Teams.of(op, "bzyx", device, variant)
        constants = {**teams.constants(), "COUNT": op.count, "CLIP": op.clip}
        return Dispatch([teams.step(self.name)], constants, local_bytes=teams.local_bytes)
