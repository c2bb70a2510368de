from ....reference.ops.batch_norm_grad import BatchNormGrad
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...kernel import Dispatch, Kernel, Priority
from ...key import Feature, Key
from ..batch_norm.batch_norm_ref import BATCH_BOUNDARIES, batch_items


class BatchNormGradRef(Kernel[BatchNormGrad]):
    """A work-group for each feature, whose items share the batch."""

    name = "batch_norm_grad_ref"
    op = BatchNormGrad
    key = Key(dtypes=FLOATS, features=Feature.ANY_TENSOR)
    boundaries = BATCH_BOUNDARIES

    def priority(self, op: BatchNormGrad, device: Capabilities) -> Priority:
        return Priority.P9

    def dispatch(self, op: BatchNormGrad, device: Capabilities) -> Dispatch:
        return batch_items(self.name, op, device, {"COUNT": op.count, "CLIP": op.clip})
