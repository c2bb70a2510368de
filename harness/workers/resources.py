"""What the machine has, and what a job needs of it."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from ...device.capabilities import Capabilities
from ...reference.arithmetic import Arithmetic
from ...reference.packing import is_packed_in_place
from ...reference.tensor import Tensor
from .messages import Job

# A worker with its driver and compiler loaded, before it holds any tensor.
WORKER_BYTES = 384 << 20
_SHARE_OF_MEMORY = 0.75


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def default_memory() -> int:
    available = psutil.virtual_memory().available
    # In a container, psutil sees the whole host.
    with suppress(OSError, ValueError):
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(available * _SHARE_OF_MEMORY)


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


def size_text(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 1000 << 20 else f"{size / 2**20:.3g} MiB"
