"""Runs a small plan many times in one exchange with the device. Importing this loads OpenCL.

A small kernel takes microseconds. Allocating its buffers, poisoning them and reading them back one
by one takes a hundred times as long, and on a GPU each wait lets another process have the device.
So the buffers lie in one arena, each between guard zones of its own. The host makes an image of the
arena for each run, and uploads them all. The device copies each into the arena, runs the plan, and
copies the arena back. The host then reads all the images, and compares them with what it sent. The
rest of the arena, where a write that jumps a guard zone would land, is checked once at the end.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from ....reference.tensors.tensor import Array
from ...plan import Buffer, Plan
from ..executor import Finished, Start
from ..faults import Fault, FaultKind
from .buffers import changed_input, guard_bytes, overruns
from .execution import Launches

_ARENA_BYTES = 2 << 20
_IMAGES_BYTES = 8 << 20
# Before the first buffer.
_MARGIN_BYTES = 256 << 10
_UNUSED_BYTE = 0xA5
_UNUSED_PATTERN = np.full(16, _UNUSED_BYTE, np.uint8)


class _Slot(NamedTuple):
    """Where a buffer and its guard zones lie in an image."""

    buffer: Buffer
    before: slice
    data: slice
    after: slice


class Staging:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._guard = guard_bytes(queue.device)
        self._alignment = queue.device.mem_base_addr_align // 8
        self._arena = cl.Buffer(
            queue.context, cl.mem_flags.READ_WRITE, _MARGIN_BYTES + _ARENA_BYTES
        )
        self._images = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, _IMAGES_BYTES)
        self._seen = np.empty(self._arena.size // 4, np.uint32)

    def capacity(self, plan: Plan) -> int:
        """How many runs of the plan one exchange can hold: none, if it does not fit the arena."""
        size = self._slots(plan)[-1].after.stop
        return _IMAGES_BYTES // size if size <= _ARENA_BYTES else 0

    def run(self, plan: Plan, kernels: list[cl.Kernel], starts: Sequence[Start]) -> list[Finished]:
        """Run the set-up and one execution from each start."""
        queue, arena, images, slots = self._queue, self._arena, self._images, self._slots(plan)
        sent = _images(slots, starts)
        received, size = np.empty_like(sent), sent.shape[1]
        copy = partial(cl.enqueue_copy, queue, byte_count=size)
        with self._bound(plan, kernels, slots) as launches:
            cl.enqueue_copy(queue, images, sent)
            runs = []
            for offset in range(0, sent.size, size):
                copy(arena, images, src_offset=offset, dst_offset=_MARGIN_BYTES)
                runs.append(launches.enqueue(launches.all))
                copy(images, arena, src_offset=_MARGIN_BYTES, dst_offset=offset)
            queue.finish()
            for events in runs:
                launches.require_success(launches.all, events)
            cl.enqueue_copy(queue, received, images)
        for slot in slots:
            if slot.buffer.role != "input":
                sent[:, slot.data] = received[:, slot.data]
        return [_finished(slots, *pair) for pair in zip(sent, received, strict=True)]

    def clear(self) -> None:
        cl.enqueue_fill_buffer(self._queue, self._arena, _UNUSED_PATTERN, 0, self._arena.size)

    def far_writes(self, plan: Plan) -> list[Fault]:
        """A fault if, since `clear`, the arena was written outside the plan's part of it."""
        words, used = self._seen, self._slots(plan)[-1].after.stop
        cl.enqueue_copy(self._queue, words, self._arena)
        words.view(np.uint8)[_MARGIN_BYTES : _MARGIN_BYTES + used] = _UNUSED_BYTE
        if words.min() == words.max():
            return []
        count = np.count_nonzero(words.view(np.uint8) != _UNUSED_BYTE)
        return [
            Fault(
                FaultKind.STRAY_WRITE, f"wrote {count} bytes beyond the guard zones of its buffers"
            )
        ]

    @contextmanager
    def load(self, plan: Plan, kernels: list[cl.Kernel], start: Start) -> Iterator[Launches]:
        """Leave the plan in the arena with its set-up done, ready to be timed."""
        slots = self._slots(plan)
        cl.enqueue_copy(self._queue, self._arena, _images(slots, [start]), dst_offset=_MARGIN_BYTES)
        with self._bound(plan, kernels, slots, start[0]) as launches:
            launches.set_up()
            yield launches

    def _slots(self, plan: Plan) -> list[_Slot]:
        slots, first = [], 0
        for buffer in plan.buffers:
            start = first + self._guard
            end = start + buffer.tensor.stored_bytes
            last = end + self._guard + -end % self._alignment
            slots.append(_Slot(buffer, slice(first, start), slice(start, end), slice(end, last)))
            first = last
        return slots

    @contextmanager
    def _bound(
        self,
        plan: Plan,
        kernels: list[cl.Kernel],
        slots: Sequence[_Slot],
        inputs: Mapping[str, Array] | None = None,
    ) -> Iterator[Launches]:
        with ExitStack() as regions:
            memory = {}
            for buffer, _, data, _ in slots:
                start, size = _MARGIN_BYTES + data.start, data.stop - data.start
                memory[buffer.name] = self._arena.get_sub_region(start, size)
                regions.callback(memory[buffer.name].release)
            yield Launches(self._queue, plan, kernels, memory, inputs)


def _images(slots: Sequence[_Slot], starts: Sequence[Start]) -> Array:
    images = np.empty((len(starts), slots[-1].after.stop), np.uint8)
    for image, (inputs, poison) in zip(images, starts, strict=True):
        image.fill(poison)
        for slot in slots:
            if slot.buffer.name in inputs:
                image[slot.data] = inputs[slot.buffer.name].view(np.uint8)
    return images


def _finished(slots: Sequence[_Slot], intact: Array, image: Array) -> Finished:
    """`intact` is the image as it would be had only outputs and scratch been written."""
    outputs = {
        buffer.name: image[data].copy().view(buffer.tensor.dtype.numpy)
        for buffer, _, data, _ in slots
        if buffer.role == "output"
    }
    stray = []
    if (changed := image != intact).any():
        for buffer, before, _, after in slots:
            stray += overruns(buffer.name, changed[before], changed[after])
        for buffer, _, data, _ in slots:
            stray += changed_input(buffer.name, [changed[data]], buffer.tensor.dtype.itemsize)
    return Finished(outputs, stray)
