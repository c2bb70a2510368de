from ...reference.batch_norm import BatchNorm
from ...reference.tensor import FLOATS
from ..capabilities import Capabilities
from ..kernel import Dispatch, Kernel
from ..sizes import one_item_each
from ..support import Feature, Key


def batch_norm_constants(op: BatchNorm) -> dict[str, int | float]:
    return {
        "EPSILON": op.effective_epsilon,
        "COUNT": op.count,
        "GIVEN_STATISTICS": op.stats == "given",
        "SCALE_SHIFT": op.scale_shift,
        "MEAN_VAR_OUT": op.mean_var,
        "INV_VAR_OUT": op.inv_var,
    }


class BatchNormRef(Kernel[BatchNorm]):
    """One work item for each feature."""

    name = "batch_norm_ref"
    op = BatchNorm
    key = Key(dtypes=FLOATS, features=Feature.ANY_BATCH_NORM)

    def dispatch(self, op: BatchNorm, device: Capabilities) -> Dispatch:
        return Dispatch([one_item_each(self.name, op.input[1], device)], batch_norm_constants(op))
