"""Runs a built Plan on its buffers. Importing this module loads OpenCL, so only workers do."""

from collections.abc import Collection, Mapping
from time import perf_counter
from typing import Any

import pyopencl as cl

from ....reference.tensors.tensor import Array
from ...plan import Argument, Buffer, Launch, LocalMemory, Plan, Role, Scalar
from ..executor import DriverError
from ..faults import Fault
from ..timing import Reading, Timer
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
    ) -> None:
        self._queue = queue
        self._memory = memory
        launches = list(zip(plan.launches, kernels, strict=True))
        for launch, kernel in launches:
            if kernel.num_args != len(launch.arguments):
                raise DriverError(
                    f"{launch.entry_point} has {kernel.num_args} parameters, "
                    f"but its step gives {len(launch.arguments)} arguments"
                )
            for index, argument in enumerate(launch.arguments):
                try:
                    kernel.set_arg(index, self._value(argument))
                except cl.LogicError as error:
                    place = f"argument {index + 1} of {launch.entry_point}"
                    raise DriverError(f"{place} does not take {argument}: {error}") from None
        self._timed = [(launch, kernel) for launch, kernel in launches if not launch.setup]
        self._setup = [(launch, kernel) for launch, kernel in launches if launch.setup]
        self.all = self._setup + self._timed

    def _value(self, argument: Argument) -> Any:
        if isinstance(argument, LocalMemory):
            return cl.LocalMemory(argument.size)
        if isinstance(argument, Scalar):
            return argument.dtype.numpy.type(argument.value)
        return self._memory[argument]

    def enqueue(self, launches: list[tuple[Launch, cl.Kernel]] | None = None) -> list[cl.Event]:
        """Queue launches, by default those of one execution, and do not wait for them."""
        return [
            cl.enqueue_nd_range_kernel(
                self._queue, kernel, launch.global_size, launch.local_size or None
            )
            for launch, kernel in (self._timed if launches is None else launches)
        ]

    def _launch(self, launches: list[tuple[Launch, cl.Kernel]]) -> list[cl.Event]:
        events = self.enqueue(launches)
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

    def set_up(self) -> None:
        self._launch(self._setup)

    def execute(self) -> list[cl.Event]:
        return self._launch(self._timed)

    def timed_run(self, timer: Timer) -> float:
        """Execute once, and return the time of all its launches, in microseconds."""
        start = perf_counter()
        events = self.execute()
        if timer is Timer.CLOCK:
            return (perf_counter() - start) * 1e6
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
        super().__init__(queue, plan, kernels, {name: b.memory for name, b in buffers.items()})
        self._plan = plan
        self._buffers = buffers
        self._inputs = inputs
        self._filled = filled
        for name, values in inputs.items():
            buffers[name].write(values)
        self.reset()

    def reset(self) -> None:
        """Poison the outputs and scratch, and run the set-up."""
        for buffer in self._plan.buffers:
            if buffer.role in self._filled if self._filled else self._is_poisoned(buffer):
                self._poison(self._buffers[buffer.name])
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
