"""A plan that pyopencl has built. Importing this module loads OpenCL."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import groupby
from math import prod
from random import Random
from time import perf_counter
from typing import Self

import pyopencl as cl

from ....reference.tensors.tensor import Array
from ...arguments import LocalMemory
from ...codegen import ptx
from ...plan import Buffer, Plan, Role
from ..executor import Announce, BuiltLimit, DriverError, Executable, Finished, Start, TimedRun
from ..faults import Fault
from ..timing import Reading
from .arguments import has_format
from .buffers import GuardedBuffer
from .devices import compute_capability
from .execution import Launches, reading_of
from .guard_pages import run_fenced
from .memory import DeviceMemory
from .staging import Staging

# The runs of one exchange share a time limit, so together they take no longer than this.
_EXCHANGE_SECONDS = 0.05


def _kernel(program: cl.Program, entry_point: str) -> cl.Kernel:
    try:
        return cl.Kernel(program, entry_point)
    except cl.LogicError as error:
        if error.code != cl.status_code.INVALID_KERNEL_NAME:
            raise
        raise DriverError(
            f"there is no kernel {entry_point}, only {program.kernel_names or 'none'}; "
            "a step names a function that is declared as KERNEL(name), or one of a wrapped file"
        ) from None


def _exceeded_limit(
    plan: Plan, kernels: list[cl.Kernel], queue: cl.CommandQueue
) -> BuiltLimit | None:
    """A built kernel's limits may be below the device's."""
    info, device = cl.kernel_work_group_info, queue.device
    for launch, kernel in zip(plan.launches, kernels, strict=True):
        if lacking := [each for each in launch.images if not has_format(queue.context, each)]:
            form = f"{lacking[0].order} {lacking[0].pixels}"
            return BuiltLimit(f"needs images of {form}, which the device lacks")
        size = prod(launch.local_size)
        most = kernel.get_work_group_info(info.WORK_GROUP_SIZE, device)
        if size > most and compute_capability(device):
            # NVIDIA's driver answers 256 even for a kernel that it compiled for more.
            required = kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, device)
            most = max(most, prod(required))
        if size > most:
            return BuiltLimit(f"needs work-groups of {size}, but as built it allows {most}", most)
        used = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device)
        used += sum(each.size for each in launch.arguments if isinstance(each, LocalMemory))
        room = ptx.local_limit(plan.programs[launch.program].options, device.local_mem_size)
        if used > room:
            return BuiltLimit(
                f"needs {used} bytes of local memory as built, but the device has {room}"
            )
    return None


class OpenClExecutable(Executable):
    def __init__(
        self,
        queue: cl.CommandQueue,
        memory: DeviceMemory,
        plan: Plan,
        programs: Sequence[cl.Program],
        *,
        from_batch: bool,
        build_log: str,
    ) -> None:
        self._queue = queue
        self._memory = memory
        self.plan = plan
        self.kernels = [_kernel(programs[each.program], each.entry_point) for each in plan.launches]
        self.exceeded_limit = _exceeded_limit(plan, self.kernels, queue)
        self.from_batch, self.build_log = from_batch, build_log
        # The first run goes alone, and shows how long one takes.
        self._together = 1

    @cached_property
    def _staging(self) -> Staging | None:
        staging = self._memory.staging
        return staging if staging and staging.capacity(self.plan) else None

    @property
    def gains_by_many_runs(self) -> bool:
        return bool(self._staging)

    def runs(self, starts: Sequence[Start], announce: Announce) -> Iterator[Finished]:
        if self._staging:
            yield from self._staged(self._staging, starts, announce)
            return
        for _, same in groupby(starts, lambda start: (id(start[0]), start[1])):
            yield from self._repeated(list(same), announce)

    def _staged(
        self, staging: Staging, starts: Sequence[Start], announce: Announce
    ) -> list[Finished]:
        finished, capacity = list[Finished](), staging.capacity(self.plan)
        while part := starts[len(finished) : len(finished) + self._together]:
            announce()
            if not finished:
                staging.clear()
            began = perf_counter()
            finished += staging.run(self.plan, self.kernels, part)
            affordable = _EXCHANGE_SECONDS * len(part) / (perf_counter() - began)
            self._together = max(1, min(capacity, int(affordable)))
        far = staging.far_writes(self.plan)
        return [Finished(outputs, faults + far) for outputs, faults in finished]

    def _repeated(self, same: Sequence[Start], announce: Announce) -> Iterator[Finished]:
        announce()
        with self._memory.load(self.plan, self.kernels, same[0]) as execution:
            for run in range(len(same)):
                if run:
                    announce()
                    execution.reset()
                execution.execute()
                # Damage stays until the last run, so those between need no look.
                faults = execution.faults() if run in (0, len(same) - 1) else []
                yield Finished(execution.read_outputs(), faults)

    def rounds(
        self, start: Start, count: int, filled: Collection[Role], announce: Announce
    ) -> Iterator[tuple[Finished, Reading]]:
        announce()
        with self._memory.load(self.plan, self.kernels, start, filled) as execution:
            for number in range(count):
                if number:
                    announce()
                    execution.reset()
                began = perf_counter()
                reading = reading_of(execution.execute()[-1], (perf_counter() - began) * 1e6)
                yield Finished(execution.read_outputs(), execution.faults()), reading

    def run_fenced(self, start: Start, announce: Callable[[Fault], None]) -> bool:
        return run_fenced(self._queue, self.plan, self.kernels, start, announce)

    @contextmanager
    def loaded(self, start: Start) -> Iterator[TimedRun]:
        with (self._staging or self._memory).load(self.plan, self.kernels, start) as launches:
            yield launches.timed_run

    @contextmanager
    def loaded_with(
        self, others: Sequence[Self], inputs: Mapping[str, Array], shuffler: Random
    ) -> Iterator[list[TimedRun]]:
        built = [self, *others]

        def owner(index: int, buffer: Buffer) -> tuple[int | None, Buffer]:
            return index if buffer.role == "scratch" else None, buffer

        wanted = dict.fromkeys(
            owner(index, buffer) for index, each in enumerate(built) for buffer in each.plan.buffers
        )
        with ExitStack() as allocated:
            memory = {}
            for index, buffer in shuffler.sample(list(wanted), len(wanted)):
                made = GuardedBuffer(self._queue, buffer.tensor.stored_bytes, 0)
                allocated.callback(made.release)
                if buffer.name in inputs:
                    made.write(inputs[buffer.name])
                else:
                    made.poison()
                memory[index, buffer] = made.memory
            runs: list[TimedRun] = []
            for index, each in enumerate(built):
                own = {buffer.name: memory[owner(index, buffer)] for buffer in each.plan.buffers}
                launches = Launches(self._queue, each.plan, each.kernels, own, inputs)
                allocated.callback(launches.release)
                launches.set_up()
                runs.append(launches.timed_run)
            yield runs
