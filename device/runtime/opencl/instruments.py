"""Measures the device itself. Importing this module loads OpenCL, so only workers do."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from time import perf_counter

import numpy as np
import pyopencl as cl

from ...capabilities import Capabilities
from ...plan import Program
from ..executor import Instruments
from ..timing import Reading, Timer
from .buffers import BareBuffer
from .builder import Builder
from .execution import reading_of, wait_if_pending

# NVIDIA's driver reports a twelfth of the cache that it has.
_LEAST_STREAMED_BYTES = 1 << 28
_MOST_STREAMED_BYTES = 1 << 29
_FLOPS_IN_A_ROUND = 2 * 12 * 4
_ITEMS_FOR_A_UNIT = {"cpu": 256, "gpu": 16384}
_MOST_ROUNDS = 1 << 24
_TRIES = 15


class OpenClInstruments(Instruments):
    def __init__(self, queue: cl.CommandQueue, builder: Builder, device: Capabilities) -> None:
        self._queue = queue
        self._builder = builder
        self._device = device
        native = device.float_vector_width
        self._width = native if native in (4, 8, 16) else 1
        streamed = max(_LEAST_STREAMED_BYTES, 4 * queue.device.global_mem_cache_size)
        room = min(_MOST_STREAMED_BYTES, device.max_buffer_bytes, device.global_bytes // 8)
        self._streamed_bytes = min(streamed, room) >> 20 << 20
        self._streaming_items = self._streamed_bytes // (4 * max(4, self._width))

    def _kernel(self, name: str, *arguments: cl.Buffer | np.generic) -> cl.Kernel:
        options = (
            f"-DVECTOR=float{self._width if self._width > 1 else ''}",
            f"-DVECTOR4=float{max(4, self._width)}",
        )
        source = Path(__file__).with_suffix(".cl").read_text()
        kernel = cl.Kernel(self._builder.program(Program(source, options), alone=True), name)
        kernel.set_args(*arguments)
        return kernel

    def _zeros(self, size: int) -> cl.Buffer:
        buffer = BareBuffer(self._queue, size, 0)
        buffer.poison()
        return buffer.memory

    def _read(self, kernel: cl.Kernel, items: int) -> Reading:
        start = perf_counter()
        event = cl.enqueue_nd_range_kernel(self._queue, kernel, (items,), None)
        self._queue.finish()
        wait_if_pending(event)
        return reading_of(event, (perf_counter() - start) * 1e6)

    @cached_property
    def _flush(self) -> Callable[[], object]:
        lines = self._zeros(self._streamed_bytes)
        kernel = self._kernel("read_through", lines)
        # A kernel does not keep its arguments alive.
        return lambda: (self._read(kernel, self._streaming_items), lines)

    def flush_caches(self) -> None:
        self._flush()

    def answer(self, query: str) -> int:
        return int(getattr(self._queue.device, query.lower()))

    def busy_launch(self, least_us: float) -> tuple[Callable[[], Reading], int]:
        device = self._device
        items = device.compute_units * _ITEMS_FOR_A_UNIT["cpu" if device.is_cpu else "gpu"]
        results, rounds = self._zeros(4 * self._width * items), 4
        kernel = self._kernel("multiply_add", results, np.float32(0.5), np.float32(1), np.int32(1))

        def read() -> Reading:
            # A kernel does not keep its arguments alive.
            kernel.set_arg(0, results)
            kernel.set_arg(3, np.int32(rounds))
            return self._read(kernel, items)

        # Twice, since one may hold a late compilation or a pause of the host.
        while rounds < _MOST_ROUNDS and any(read().clock_us < least_us for _ in range(2)):
            rounds *= 2
        return read, _FLOPS_IN_A_ROUND * rounds * self._width * items

    def copied_bytes_per_us(self, timer: Timer) -> float:
        buffers = [self._zeros(self._streamed_bytes) for _ in range(2)]
        kernel = self._kernel("copy", *buffers)
        times = (self._read(kernel, self._streaming_items).by(timer) for _ in range(_TRIES))
        return 2 * self._streamed_bytes / min(times)
