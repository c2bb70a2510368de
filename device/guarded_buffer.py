"""A device buffer between two zones of poison, which absorb and reveal a small overrun."""

import numpy as np
import pyopencl as cl

from ..reference.tensor import Array
from .plan import GUARD_BYTES

# NVIDIA's driver can hang when it fills 2 GiB or more, so larger buffers get copies of this much.
_MOST_FILLED_BYTES = 1 << 26


class GuardedBuffer:
    def __init__(self, queue: cl.CommandQueue, size: int, fill_byte: int) -> None:
        self._queue = queue
        self._size = size
        # A sub-buffer's start must keep the device's alignment, which is given in bits.
        self._guard = np.full(
            max(GUARD_BYTES, queue.device.mem_base_addr_align // 8), fill_byte, np.uint8
        )
        self._start, self._end = len(self._guard), len(self._guard) + size
        self._whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, self._end + self._start)
        for offset in (0, self._end):
            cl.enqueue_copy(queue, self._whole, self._guard, dst_offset=offset)
        self.memory = self._whole.get_sub_region(self._start, size)

    def write(self, values: Array) -> None:
        cl.enqueue_copy(self._queue, self.memory, values)

    def poison(self) -> None:
        filled = min(self._size, _MOST_FILLED_BYTES)
        cl.enqueue_fill_buffer(self._queue, self.memory, self._guard[:1], 0, filled)
        for offset in range(filled, self._size, filled):
            count = min(filled, self._size - offset)
            cl.enqueue_copy(
                self._queue, self.memory, self.memory, byte_count=count, dst_offset=offset
            )
        self._queue.finish()

    def read(self) -> Array:
        stored = np.empty(self._size, np.uint8)
        cl.enqueue_copy(self._queue, stored, self.memory)
        return stored

    def overruns(self, name: str) -> list[str]:
        before, after = np.empty_like(self._guard), np.empty_like(self._guard)
        cl.enqueue_copy(self._queue, before, self._whole)
        cl.enqueue_copy(self._queue, after, self._whole, src_offset=self._end)
        return [
            f"wrote up to {changed[-1] + 1} bytes {side} of {name}"
            for side, zone in (("before the start", before[::-1]), ("past the end", after))
            if len(changed := np.flatnonzero(zone != self._guard))
        ]

    def release(self) -> None:
        self.memory.release()
        self._whole.release()
