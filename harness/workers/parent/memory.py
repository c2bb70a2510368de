"""The memory that a job needs."""

from collections.abc import Collection

from ....device.capabilities import Capabilities
from ....reference.bounds.arithmetic import Arithmetic
from ....reference.tensors.packing import is_packed_in_place
from ....reference.tensors.tensor import Tensor
from ..messages import Job

# A worker with its driver and compiler loaded, before it holds any tensor.
WORKER_BYTES = 384 << 20
# What a build may take, however small the budget is.
BUILD_BYTES = 2 << 30


def device_bytes(job: Job) -> int:
    """Plans are loaded one at a time."""
    return max(plan.device_bytes for plan in job.plans)


def host_bytes(job: Job, device: Capabilities) -> int:
    """The inputs in both orders, every plan's outputs, and the reference's working space."""
    ops = [job.op_of(index) for index in range(len(job.plans))]
    # One case's inputs are packed at a time.
    inputs = max(_unpacking_bytes(op.input_tensors.values()) for op in ops)
    packed = max(_packed_bytes(op.input_tensors.values()) for op in ops)
    outputs = [_unpacking_bytes(op.output_tensors.values()) for op in ops]
    kept = 2 * (inputs + max(outputs)) if job.keep_arrays else 0
    on_device = device_bytes(job) if device.shares_host_memory else 0
    runs_kept = 2 + job.repeats if Arithmetic.UNORDERED in job.op.arithmetic else 1
    # Beside those that wait for a verdict, two runs' outputs are being compared with them.
    held = inputs + packed + runs_kept * sum(outputs) + 2 * max(outputs)
    return held + on_device + kept + job.op.working_bytes


def _packed_bytes(tensors: Collection[Tensor]) -> int:
    # A padded tensor is packed once for each poison.
    padded = sum(tensor.stored_bytes for tensor in tensors if tensor.padding)
    return padded + _unpacking_bytes([each for each in tensors if not is_packed_in_place(each)])


def _unpacking_bytes(tensors: Collection[Tensor]) -> int:
    # A blocked tensor cannot be viewed in logical order, so it is copied on the way.
    return sum(tensor.stored_bytes * (1 + 2 * tensor.is_blocked) for tensor in tensors)
