"""Runs a built Plan on its buffers. Importing this module loads OpenCL, so only workers do."""

from collections.abc import Collection, Mapping
from time import perf_counter

import pyopencl as cl

from ....reference.tensors.tensor import Array
from ...plan import Buffer, Launch, Plan, Role
from ..executor import DriverError
from ..faults import Fault
from ..timing import Reading, Timer
from .arguments import Objects
from .buffers import BareBuffer


def wait_if_pending(event: cl.Event) -> None:
    # rusticl 22.3 can return from clFinish while a launch is still pending.
    if event.command_execution_status > cl.command_execution_status.COMPLETE:
        event.wait()


def reading_of(event: cl.Event, clock_us: float) -> Reading:
    try:
        return Reading(clock_us, (event.profile.queued, event.profile.start, event.profile.end))
    except cl.Error:
        return Reading(clock_us, None)


class Launches:
    """A plan's kernels with their arguments set."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        plan: Plan,
        kernels: list[cl.Kernel],
        memory: Mapping[str, cl.Buffer],
        inputs: Mapping[str, Array] | None = None,
    ) -> None:
        self._queue = queue
        self._memory = memory
        self._objects = Objects(queue, memory)
        # What the buffers that are written in place start with.
        written = (buffer.name for buffer in plan.buffers if buffer.role != "input")
        self._initial = {name: inputs[name] for name in written if inputs and name in inputs}
        self._has_run = False
        launches = list(zip(plan.launches, kernels, strict=True))
        for launch, kernel in launches:
            if kernel.num_args != len(launch.arguments):
                raise DriverError(
                    f"{launch.entry_point} has {kernel.num_args} parameters, "
                    f"but its step gives {len(launch.arguments)} arguments"
                )
            for index, argument in enumerate(launch.arguments):
                try:
                    kernel.set_arg(index, self._objects.of(argument))
                except cl.LogicError as error:
                    place = f"argument {index + 1} of {launch.entry_point}"
                    raise DriverError(f"{place} does not take {argument}: {error}") from None
        self._timed = [(launch, kernel) for launch, kernel in launches if not launch.setup]
        self._setup = [(launch, kernel) for launch, kernel in launches if launch.setup]
        self.all = self._setup + self._timed

    def enqueue(
        self, launches: list[tuple[Launch, cl.Kernel]] | None = None, *, copies_images: bool = True
    ) -> list[cl.Event]:
        """Queue launches, by default those of one execution, and do not wait for them."""
        events = []
        for launch, kernel in self._timed if launches is None else launches:
            images = launch.images if copies_images else []
            for image in images:
                self._objects.copy(image, to_image=True)
            sizes = launch.global_size, launch.local_size or None, launch.global_offset or None
            events.append(cl.enqueue_nd_range_kernel(self._queue, kernel, *sizes))
            for image in (each for each in images if not each.is_read_only):
                self._objects.copy(image, to_image=False)
        return events

    def _launch(
        self, launches: list[tuple[Launch, cl.Kernel]], *, copies_images: bool = True
    ) -> list[cl.Event]:
        events = self.enqueue(launches, copies_images=copies_images)
        self._queue.finish()
        self.require_success(launches, events)
        return events

    @staticmethod
    def require_success(launches: list[tuple[Launch, cl.Kernel]], events: list[cl.Event]) -> None:
        for (launch, _), event in zip(launches, events, strict=True):
            wait_if_pending(event)
            # Some drivers report a failed launch nowhere else.
            if status := event.command_execution_status:
                raise DriverError(f"{launch.entry_point} ended with status {status}")

    def release(self) -> None:
        self._objects.release()

    def restore(self) -> None:
        """Undo what was written in place."""
        for name, values in self._initial.items():
            cl.enqueue_copy(self._queue, self._memory[name], values)

    def set_up(self) -> None:
        self._launch(self._setup)

    def execute(self) -> list[cl.Event]:
        return self._launch(self._timed)

    def timed_run(self, timer: Timer) -> float:
        """Execute once, and return the time of all its launches, in microseconds."""
        start = perf_counter()
        # After one execution, the images hold what each launch is to read.
        events = self._launch(self._timed, copies_images=not self._has_run or bool(self._initial))
        self._has_run, clock_us = True, (perf_counter() - start) * 1e6
        # Now and not before the next, which may be meant to find the caches cold.
        self.restore()
        if timer is Timer.CLOCK:
            return clock_us
        return float(sum(event.profile.end - event.profile.start for event in events)) / 1000


class Execution(Launches):
    """A plan with its buffers in place, ready to run any number of times."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        plan: Plan,
        kernels: list[cl.Kernel],
        buffers: Mapping[str, BareBuffer],
        inputs: Mapping[str, Array],
        filled: Collection[Role] | None = None,
    ) -> None:
        memory = {name: buffer.memory for name, buffer in buffers.items()}
        super().__init__(queue, plan, kernels, memory, inputs)
        self._plan = plan
        self._buffers = buffers
        self._inputs = {name: each for name, each in inputs.items() if name not in self._initial}
        self._filled = filled
        for name, values in self._inputs.items():
            buffers[name].write(values)
        self.reset()

    def reset(self) -> None:
        """Poison the outputs and scratch, and run the set-up."""
        for buffer in (each for each in self._plan.buffers if each.name not in self._initial):
            if buffer.role in self._filled if self._filled else self._is_poisoned(buffer):
                self._poison(self._buffers[buffer.name])
        self.restore()
        self.set_up()

    def _poison(self, memory: BareBuffer) -> None:
        memory.poison()

    def _is_poisoned(self, buffer: Buffer) -> bool:
        return buffer.role != "input"

    def read_outputs(self) -> dict[str, Array]:
        """Each output buffer as it lies in memory, padding included."""
        return {
            buffer.name: self._buffers[buffer.name].read().view(buffer.tensor.dtype.numpy)
            for buffer in self._plan.buffers
            if buffer.role == "output"
        }

    def faults(self) -> list[Fault]:
        """One for each end of a buffer that was written beyond, and each input that changed."""
        found = [each for name, buffer in self._buffers.items() for each in buffer.overruns(name)]
        for name, values in self._inputs.items():
            found += self._buffers[name].changes(name, values)
        return found
