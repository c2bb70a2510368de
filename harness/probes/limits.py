"""Probes of the limits that a device claims, and of its profiling timer."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...device.arguments import LocalMemory
from ...device.capabilities import Capabilities
from ...reference.data.patterns import Arrays
from ...reference.tensors.dtypes import DType
from ...reference.tensors.tensor import Tensor
from ..common.host import default_memory
from ..common.text import size_text
from ..verdict.experiment import Experiment
from .probe import Probe, experiment, random_integers

# Far enough past 4 GiB for an offset of 32 bits to show.
_LARGEST_BUFFER_BYTES = 17 << 28
_MOST_CONSTANT_BYTES = 1 << 20
_TIMER_ROUNDS = 5


def _numbered(group: int) -> Experiment:
    numbers = np.tile(np.arange(group, dtype=np.int32), 2)
    return experiment("number_items", {}, numbers, numbers.size, group, {"GROUP": group})


def _largest_group(device: Capabilities) -> Experiment:
    return _numbered(min(device.max_group_size, device.max_group_extents[0]))


def _minimums(device: Capabilities) -> Experiment:
    """The least of any version of the specification."""
    full, embedded = (32 << 10, 64 << 10, 8, 1024, 32 << 20), (1 << 10, 1 << 10, 4, 256, 1 << 20)
    names = "LOCAL_MEM_SIZE MAX_CONSTANT_BUFFER_SIZE MAX_CONSTANT_ARGS MAX_PARAMETER_SIZE"
    least = embedded if device.is_embedded else full
    claims = zip([*names.split(), "MAX_MEM_ALLOC_SIZE"], least, strict=True)
    return replace(_numbered(1), claims=dict(claims))


def _local_memory(device: Capabilities) -> Experiment:
    """A driver may keep a little for itself."""
    group = device.group_size(32)
    words = (device.local_bytes - min(256, device.local_bytes // 8)) // 4 // group * group
    stored = np.arange(words, dtype=np.uint32) ** 2 + np.arange(4, dtype=np.uint32)[:, None]
    sums = stored.reshape(4, -1, group).sum(1, np.uint32)[:, ::-1].view(np.int32)
    room = [LocalMemory(4 * words)]
    return experiment(
        "fill_local", {}, sums, sums.size, group, {"WORDS": words}, more_arguments=room
    )


def _constant_memory(device: Capabilities) -> Experiment:
    x = random_integers(min(device.constant_bytes, _MOST_CONSTANT_BYTES) // 128 * 32)
    return experiment("read_constant", {"x": x}, x[::-1], x.size, device.group_size(32))


def _largest_buffer(device: Capabilities) -> Experiment:
    # Room is left for guard zones, and for whatever else uses the device.
    room = min(_LARGEST_BUFFER_BYTES, device.max_buffer_bytes * 15 // 16, device.global_bytes // 2)
    if device.shares_host_memory:
        room = min(room, default_memory() // 3)
    numbers = np.arange(256, dtype=np.int32)
    step = room // 4 // numbers.size
    scratch, kernels = Tensor((step * numbers.size,), DType.I32), "write_far_apart read_far_apart"
    made = experiment(kernels, {}, numbers, numbers.size, 1, {"STEP": step}, scratch=scratch)
    return replace(made, fills_scratch=False)


def _buffer_tried(made: Experiment, _: Arrays) -> str:
    return f"tried {size_text(made.plan.buffers[-1].tensor.stored_bytes)}"


def _timer(device: Capabilities) -> Experiment:
    x, odd = np.array([0, 1], np.int32), np.ones(1, np.int32)
    made = experiment("keep_busy", {"x": x}, odd, 256, device.group_size(32))
    return replace(made, checks_timer=True, rounds=_TIMER_ROUNDS)


def probes() -> Iterator[Probe]:
    rule = "a device claims at least the minimums of its profile"
    yield Probe("limits/minimums", "claimed limits", rule, _minimums)
    rule = "what a device claims to have can be used"
    yield Probe("limits/work_group", "the largest work-group", rule, _largest_group)
    yield Probe("limits/local_memory", "all of local memory", rule, _local_memory)
    yield Probe("limits/constant_memory", "all of constant memory", rule, _constant_memory)
    yield Probe("limits/buffer", "a large buffer", rule, _largest_buffer, figure=_buffer_tried)
    rule = "profiling timestamps are in order, and count nanoseconds"
    yield Probe("timer/profiling", "the profiling timer", rule, _timer)
