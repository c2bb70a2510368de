"""Device buffers that can be poisoned, and that tell what a kernel did to them."""

from collections.abc import Iterable

import numpy as np
import pyopencl as cl

from ....reference.tensors.tensor import Array
from ...plan import GUARD_BYTES
from ..faults import Fault, FaultKind, Location

# NVIDIA's driver can hang when it fills 2 GiB or more, so larger buffers get copies of this much.
_MOST_FILLED_BYTES = 1 << 26
_COMPARED_BYTES = 1 << 23


def guard_bytes(device: cl.Device) -> int:
    # A sub-buffer's start must keep the device's alignment, which is given in bits.
    return max(GUARD_BYTES, device.mem_base_addr_align // 8)


def overruns(name: str, before: Array, after: Array) -> list[Fault]:
    """A fault for each guard zone that was written, given which of its bytes changed."""
    return [
        Fault(
            FaultKind.STRAY_WRITE,
            f"wrote up to {changed[-1] + 1} bytes {side} of {name}",
            (Location(name),),
        )
        for side, zone in (("before the start", before[::-1]), ("past the end", after))
        if len(changed := np.flatnonzero(zone))
    ]


def changed_input(name: str, parts: Iterable[Array], itemsize: int) -> list[Fault]:
    """A fault if an input was written, given which bytes changed in each part of it in turn."""
    count, start, offsets = 0, 0, []
    for changed in parts:
        if changed.any():
            count += int(changed.reshape(-1, itemsize).any(1).sum())
            offsets.append((start + int(changed.argmax())) // itemsize)
        start += len(changed)
    if not count:
        return []
    text = f"changed {count} of the elements of {name}, an input; the first at offset {offsets[0]}"
    return [Fault(FaultKind.CHANGED_INPUT, text, (Location(name),))]


class BareBuffer:
    def __init__(self, queue: cl.CommandQueue, size: int, fill_byte: int) -> None:
        self._queue = queue
        self._size = size
        self._fill = np.array([fill_byte], np.uint8)
        self.memory = self._allocate()

    def _allocate(self) -> cl.Buffer:
        return cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, self._size)

    def write(self, values: Array) -> None:
        cl.enqueue_copy(self._queue, self.memory, values)

    def poison(self) -> None:
        filled = min(self._size, _MOST_FILLED_BYTES)
        cl.enqueue_fill_buffer(self._queue, self.memory, self._fill, 0, filled)
        for offset in range(filled, self._size, filled):
            count = min(filled, self._size - offset)
            cl.enqueue_copy(
                self._queue, self.memory, self.memory, byte_count=count, dst_offset=offset
            )
        self._queue.finish()

    def read(self, start: int = 0, most: int | None = None) -> Array:
        stored = np.empty(min(self._size - start, most or self._size), np.uint8)
        cl.enqueue_copy(self._queue, stored, self.memory, src_offset=start)
        return stored

    def changes(self, name: str, written: Array) -> list[Fault]:
        """A fault if the buffer no longer holds what was written to it."""
        original = written.view(np.uint8)
        parts = (
            self.read(start, _COMPARED_BYTES) != original[start : start + _COMPARED_BYTES]
            for start in range(0, self._size, _COMPARED_BYTES)
        )
        return changed_input(name, parts, written.itemsize)

    def overruns(self, name: str) -> list[Fault]:
        return []


class GuardedBuffer(BareBuffer):
    """Lies between two zones of poison, which absorb and reveal a small overrun."""

    def _allocate(self) -> cl.Buffer:
        queue = self._queue
        self._guard = np.full(guard_bytes(queue.device), self._fill)
        start, self._end = len(self._guard), len(self._guard) + self._size
        self._whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, self._end + start)
        for offset in (0, self._end):
            cl.enqueue_copy(queue, self._whole, self._guard, dst_offset=offset)
        return self._whole.get_sub_region(start, self._size)

    def overruns(self, name: str) -> list[Fault]:
        before, after = np.empty_like(self._guard), np.empty_like(self._guard)
        cl.enqueue_copy(self._queue, before, self._whole)
        cl.enqueue_copy(self._queue, after, self._whole, src_offset=self._end)
        return overruns(name, before != self._guard, after != self._guard)

    def release(self) -> None:
        self.memory.release()
        self._whole.release()
