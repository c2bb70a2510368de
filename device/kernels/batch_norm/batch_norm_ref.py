from ....reference.op import Op
from ....reference.ops.batch_norm import BatchNorm
from ....reference.tensors.dtypes import FLOATS
from ...capabilities import Capabilities
from ...codegen.sizes import local_size_of
from ...kernel import Constants, Dispatch, Kernel, Priority, Step
from ...key import Feature, Key

# Batches around the largest local size, with a prime and sizes that no halving tree divides.
BATCH_BOUNDARIES = {
    "input={}x3x2x3": (32,),
    "input=1x5x7x3,6x2x2x3x2,7x33,96x2": (),
}


def batch_norm_constants(op: BatchNorm) -> dict[str, int | float]:
    return {
        "EPSILON": op.effective_epsilon,
        "COUNT": op.count,
        "GIVEN_STATISTICS": op.stats == "given",
        "SCALE_SHIFT": op.scale_shift,
        "MEAN_VAR_OUT": op.mean_var,
        **({"FORWARD": 1} if op.inv_var else {}),
    }


def batch_items(function: str, op: Op, device: Capabilities, constants: Constants) -> Dispatch:
    """The dispatch that batch_items.h describes."""
    size = local_size_of(op.input[0], device)
    step = Step(function, (*op.input[:2], 1), (size, 1, 1))
    return Dispatch([step], {**constants, "GROUP_SIZE": size}, local_bytes=4 * size)


class BatchNormRef(Kernel[BatchNorm]):
    """A work-group for each feature, whose items share the batch."""

    name = "batch_norm_ref"
    op = BatchNorm
    key = Key(dtypes=FLOATS, features=Feature.ANY_BATCH_NORM)
    boundaries = BATCH_BOUNDARIES

    def priority(self, op: BatchNorm, device: Capabilities) -> Priority:
        return Priority.P9

    def dispatch(self, op: BatchNorm, device: Capabilities) -> Dispatch:
        return batch_items(self.name, op, device, batch_norm_constants(op))
