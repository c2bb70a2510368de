"""Puts buffers beside pages that cannot be read. Importing this module loads OpenCL.

A CPU driver works on a USE_HOST_PTR buffer in place, so a stray read ends the process. The buffer's
start must keep the device's alignment, which leaves a few bytes past its end unguarded.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from ...codegen.sizes import round_up
from ...plan import Plan
from ..executor import Start
from ..faults import Fault, FaultKind, Location
from .execution import Launches

# Only address space. An index that is off by a whole row or plane should still land in it.
_GUARD_BYTES = 1 << 26
# A larger plan runs once for each end, and not once for each end of each buffer.
_MOST_BYTES_TO_NAME = 1 << 20
_PAST, _BEFORE = "past the end", "before the start"


class _FencedBuffer:
    def __init__(self, queue: cl.CommandQueue, size: int, side: str) -> None:
        pages = round_up(size, mmap.PAGESIZE)
        mapped = mmap.mmap(-1, pages + 2 * _GUARD_BYTES, mmap.MAP_PRIVATE)
        whole = np.frombuffer(mapped, np.uint8)
        slack = pages - round_up(size, queue.device.mem_base_addr_align // 8)
        start = _GUARD_BYTES + (slack if side == _PAST else 0)
        self._guard = whole[-_GUARD_BYTES:] if side == _PAST else whole[:_GUARD_BYTES]
        self.host = whole[start : start + size]

    def protect(self, access: int) -> None:
        address, size = ctypes.c_void_p(self._guard.ctypes.data), ctypes.c_size_t(_GUARD_BYTES)
        if ctypes.CDLL(None, use_errno=True).mprotect(address, size, access):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")


def run_fenced(
    queue: cl.CommandQueue,
    plan: Plan,
    kernels: list[cl.Kernel],
    start: Start,
    announce: Callable[[Fault], None],
) -> bool:
    # Oclgrind calls itself every type of device.
    if sys.platform == "win32" or queue.device.type & ~cl.device_type.DEFAULT != cl.device_type.CPU:
        return False
    return all(_run(queue, plan, kernels, start, announce, side) for side in (_PAST, _BEFORE))


def _run(
    queue: cl.CommandQueue,
    plan: Plan,
    kernels: list[cl.Kernel],
    start: Start,
    announce: Callable[[Fault], None],
    side: str,
) -> bool:
    """Returns whether the driver did work in place."""
    inputs, poison = start
    buffers = {b.name: _FencedBuffer(queue, b.tensor.stored_bytes, side) for b in plan.buffers}
    for name, buffer in buffers.items():
        buffer.host[:] = inputs[name].view(np.uint8) if name in inputs else poison
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    memory = {name: cl.Buffer(queue.context, flags, hostbuf=b.host) for name, b in buffers.items()}
    launches = Launches(queue, plan, kernels, memory, inputs)
    is_small = plan.device_bytes <= _MOST_BYTES_TO_NAME
    for names in [[name] for name in buffers] if is_small else [list(buffers)]:
        for name in names:
            buffers[name].protect(0)
        text = f"read {side} of {names[0] if is_small else 'a buffer'}, into a guard page"
        announce(Fault(FaultKind.INVALID_ACCESS, text, tuple(map(Location, names))))
        for name in buffers.keys() - inputs.keys():
            cl.enqueue_copy(queue, memory[name], np.full_like(buffers[name].host, poison))
        launches.restore()
        launches.set_up()
        launches.execute()
    output = max(plan.buffers, key=lambda buffer: buffer.role == "output").name
    seen, stored = buffers[output].host.copy(), np.empty_like(buffers[output].host)
    cl.enqueue_copy(queue, stored, memory[output])
    return bool(np.array_equal(seen, stored))
