"""What the machine has, and what a job needs of it."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from ...device.capabilities import Capabilities
from ...reference.arithmetic import Arithmetic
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
    # A blocked tensor cannot be viewed in logical order, so it is copied on the way.
    inputs, outputs = (
        sum(tensor.stored_bytes * (1 + 2 * tensor.is_blocked) for tensor in tensors.values())
        for tensors in (job.op.input_tensors, job.op.output_tensors)
    )
    kept = 2 * (inputs + outputs) if job.keep_arrays else 0
    on_device = device_bytes(job) if device.shares_host_memory else 0
    padded = sum(t.stored_bytes for t in job.op.input_tensors.values() if t.padding)
    runs_kept = 2 + job.repeats if Arithmetic.UNORDERED in job.op.arithmetic else 1
    # Beside those that wait for a verdict, two runs' outputs are being compared with them.
    held = 2 * inputs + padded + (len(job.plans) * runs_kept + 2) * outputs
    return held + on_device + kept + job.op.working_bytes


def size_text(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 1000 << 20 else f"{size / 2**20:.3g} MiB"
