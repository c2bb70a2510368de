"""Runs jobs on workers so that a crash, a hang or an error costs one plan's result."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from ...device.plan import GUARD_BYTES, Plan
from ...reference.op import Op
from ..devices import Device
from ..rows import Status
from ..summary import NotEstablishedError, counted
from .crews import Crew, results_of
from .messages import Activity, BuildTogether, Job, OpenDevice, Outcome, Stage
from .process import WorkerLostError, WorkerProcess
from .profile import PARENT, STARTING, WAITING, Profile, Stopwatch
from .resources import WORKER_BYTES, device_bytes, host_bytes, size_text, usable_cores
from .sharing import Budget, DeviceGate, Rounds, Use

Item = TypeVar("Item")
Result = TypeVar("Result")

_START_SECONDS = 120
_BASE_TIMEOUT_SECONDS = 60
# The default timeout lets a kernel be this slow, in operations or bytes a second.
_SLOWEST_RATE = 1e8
# A tiled kernel may do a hundred times the work of a thin case.
_OCLGRIND_TIMEOUT_SECONDS = 600
# A worker on Oclgrind never releases a buffer.
_MOST_OCLGRIND_JOBS = 50


@dataclass(frozen=True)
class Lost:
    """Why a plan has no outcome."""

    status: Status
    message: str


def _is_right(result: Outcome | Lost) -> bool:
    return isinstance(result, Outcome) and not result.failures


def generous_seconds(op: Op) -> int:
    """The default time limit for one stage of a case."""
    return round(_BASE_TIMEOUT_SECONDS + (op.flops + op.bytes_moved) / _SLOWEST_RATE)


def open_device(worker: WorkerProcess, device: Device, *, uses_batches: bool) -> None:
    try:
        worker.ask(OpenDevice(device.index, device.driver.stamp(), uses_batches), _START_SECONDS)
    except WorkerLostError as error:
        raise NotEstablishedError(f"opening {device} {' '.join(str(error).split())}") from None


class Pool:
    def __init__(
        self,
        device: Device,
        workers: int,
        memory: int,
        timeout: float | None,
        *,
        uses_batches: bool = False,
        profile: Profile | None = None,
    ) -> None:
        self.device = device
        self.timeout = timeout
        self.uses_batches = uses_batches
        self.profile = profile or Profile()
        # Idle workers may take a quarter of the budget; the rest is for tensors.
        self.size = max(1, min(workers, memory // (4 * WORKER_BYTES)))
        self.memory = memory
        self.host_budget = Budget(memory - self.size * WORKER_BYTES)
        self.device_budget = Budget(int(0.9 * device.capabilities.global_bytes))
        self.gate = DeviceGate()
        self.rounds = Rounds()

    def map(
        self, work: Callable[["Seat", Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Call `work` on each item from the pool's threads, and yield results as they arrive."""
        return results_of([self.crew(lambda seat, item: [work(seat, item)], items)])

    def crew(
        self, work: Callable[["Seat", Item], Iterable[Result]], items: Iterable[Item]
    ) -> Crew[Result]:
        """For work that yields several results."""
        return Crew([Seat(self) for _ in range(self.size)], work, items)


class Seat:
    """One place in the pool. Its worker is replaced whenever it can no longer be trusted."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._worker: WorkerProcess | None = None
        self._stage = Stage(Activity.REFERENCE)
        self._jobs_of_worker = 0
        self._stopwatch = Stopwatch(pool.profile)
        self.cancelled = False

    @contextmanager
    def busy_on_host(self) -> Iterator[None]:
        """For work in the parent, which on a CPU would disturb another worker's timing."""
        self._enter(Stage(Activity.REFERENCE))
        self._stopwatch.turn_to(PARENT)
        try:
            yield
        finally:
            self._leave()

    @contextmanager
    def built_together(self, plans: Sequence[Plan]) -> Iterator[str | None]:
        """Build in batches the programs of the jobs that run inside.

        If that fails, each job builds its own, and so the fault goes to the right row. A crash or a
        hang may not come again, so it is described in what this yields.
        """
        pool, built, warning = self._pool, False, None
        in_rounds = pool.device.capabilities.kind != "gpu"
        try:
            if pool.uses_batches and plans:
                self._enter(Stage(Activity.REFERENCE))
                worker = self._worker or self._start_worker()
                reply = worker.ask(BuildTogether(tuple(plans)), _BASE_TIMEOUT_SECONDS)
                if (built := isinstance(reply, Stage)) and in_rounds:
                    self._leave(WAITING)
                    pool.rounds.wait_to_build()
                while isinstance(reply, Stage):
                    self._enter(reply)
                    pool.profile.count_batch()
                    reply = worker.ask(None, pool.timeout or _BASE_TIMEOUT_SECONDS)
        except WorkerLostError as error:
            self.end_worker()
            pool.profile.count_failed_batch()
            if error.status is not Status.ERROR:
                ending = str(error).splitlines()[0]
                warning = f"a batch build {ending}; its programs were built one by one"
        finally:
            self._leave()
        with ExitStack() as stack:
            if built and in_rounds:
                stack.enter_context(pool.rounds.checking(self))
            yield warning

    def run(self, job: Job) -> list[Outcome | Lost]:
        """A result for each of the job's plans."""
        if not job.plans:
            return []
        if self._pool.device.capabilities.is_oclgrind:
            if len(job.plans) > 1:
                # One plan's findings could use up the log, and silence the next one's.
                return [r for i in range(len(job.plans)) for r in self.run(job.only([i]))]
            if self._jobs_of_worker >= _MOST_OCLGRIND_JOBS:
                self.end_worker()
        if shortage := self._shortage(job):
            if len(by_op := job.plans_by_op()) > 1:
                apart: dict[int, Outcome | Lost] = {}
                for indices in by_op.values():
                    apart.update(zip(indices, self.run(job.only(indices)), strict=True))
                return [apart[index] for index in sorted(apart)]
            return self._isolated(job) if len(job.plans) > 1 else [Lost(Status.SKIPPED, shortage)]
        isolated = not self._jobs_of_worker and len(job.plans) == 1
        isolated &= job.built_alone or not self._pool.uses_batches
        try:
            outcomes = self._attempt(job)
        except WorkerLostError as error:
            stage = self._stage
            lost = Lost(error.status, f"{stage.activity} {error}")
        else:
            return [self._confirmed(job, *each) for each in enumerate(outcomes)]
        if stage.plan is None and lost.status in (Status.ERROR, Status.TIMEOUT):
            # The harness is at fault, so nothing is known about the kernels.
            return [replace(lost, status=Status.INCONCLUSIVE)] * len(job.plans)
        if isolated:
            return [lost]
        refused_build = stage.activity is Activity.BUILD and lost.status is Status.ERROR
        if stage.plan is not None and (refused_build or lost.status is Status.TIMEOUT):
            results = self.run(job.only(i for i in range(len(job.plans)) if i != stage.plan))
            results.insert(stage.plan, lost)
            return results
        # Any kernel that this worker ever ran may have damaged it.
        results = self._isolated(job)
        if lost.status is not Status.SKIPPED and all(map(_is_right, results)):
            doubt = (
                "this was in a worker that had built or run other kernels; alone, this one passed"
            )
            results[stage.plan or 0] = Lost(Status.FLAKY, f"{lost.message}\n{doubt}")
        return results

    def _confirmed(self, job: Job, index: int, outcome: Outcome) -> Outcome | Lost:
        """A replay builds the program alone, so a failure from a batch is tried that way too."""
        if not (outcome.failures and outcome.from_batch):
            return outcome
        (alone,) = self._isolated(job.only([index]))
        if not _is_right(alone):
            return alone
        pattern, failure = next(iter(outcome.failures.items()))
        doubt = "this was in a batch build; built alone, it passed"
        return Lost(Status.FLAKY, f"pattern {pattern}: {failure}\n{doubt}")

    def _isolated(self, job: Job) -> list[Outcome | Lost]:
        """Build and run each plan alone, in a worker that has run nothing else."""
        results = []
        for index in range(len(job.plans)):
            self.end_worker()
            results += self.run(replace(job.only([index]), built_alone=True))
        return results

    def _shortage(self, job: Job) -> str | None:
        pool, device = self._pool, self._pool.device.capabilities
        largest = max(b.tensor.stored_bytes for plan in job.plans for b in plan.buffers)
        if largest + 2 * GUARD_BYTES > device.max_buffer_bytes:
            limit = size_text(device.max_buffer_bytes)
            return f"needs a buffer of {size_text(largest)}; the device allows {limit}"
        if (needed := device_bytes(job)) > pool.device_budget.total:
            limit = size_text(pool.device_budget.total)
            return f"needs {size_text(needed)} on the device, which has {limit} to use"
        if (needed := host_bytes(job, device)) > pool.host_budget.total:
            workers = f"{counted(pool.size, 'worker')} of {size_text(WORKER_BYTES)}"
            return (
                f"needs {size_text(needed)} of memory beside {workers}; "
                f"the budget is {size_text(pool.memory)} (see --memory and --jobs)"
            )
        return None

    def _attempt(self, job: Job) -> list[Outcome]:
        pool = self._pool
        generous = generous_seconds(job.op)
        if pool.device.capabilities.is_oclgrind:
            generous = _OCLGRIND_TIMEOUT_SECONDS
        trusted = False
        self._stopwatch.turn_to(WAITING)
        with (
            pool.host_budget.borrow(host_bytes(job, pool.device.capabilities)),
            pool.device_budget.borrow(device_bytes(job)),
        ):
            try:
                self._enter(Stage(Activity.REFERENCE))
                worker = self._worker or self._start_worker()
                self._jobs_of_worker += 1
                reply = worker.ask(job, generous)
                while isinstance(reply, Stage):
                    self._enter(reply)
                    # The user's limit is for the driver, not for the reference.
                    limit = pool.timeout if reply.plan is not None else None
                    reply = worker.ask(None, limit or generous)
                outcomes: list[Outcome] = reply
                # A wrong kernel may have written anywhere in the process.
                trusted = all(map(_is_right, outcomes))
                return outcomes
            finally:
                if not trusted:
                    self.end_worker()
                self._leave()

    def _enter(self, stage: Stage) -> None:
        self._stage = stage
        if stage.activity is Activity.TIMING:
            use = Use.ALONE
        elif stage.activity is Activity.RUN or self._pool.device.capabilities.kind != "gpu":
            use = Use.SHARED  # on a CPU, building and judging use the device too
        else:
            use = Use.NONE
        self._stopwatch.turn_to(WAITING)
        self._pool.gate.switch(self, use)
        self._stopwatch.turn_to(stage.activity)

    def _leave(self, doing_next: str = PARENT) -> None:
        self._pool.gate.switch(self, Use.NONE)
        self._stopwatch.turn_to(doing_next)

    def _start_worker(self) -> WorkerProcess:
        device = self._pool.device
        self._stopwatch.turn_to(STARTING)
        self._worker = WorkerProcess(device.driver, max(1, usable_cores() // self._pool.size))
        if self.cancelled:
            self._worker.kill()
        open_device(self._worker, device, uses_batches=self._pool.uses_batches)
        self._stopwatch.turn_to(self._stage.activity)
        return self._worker

    def end_worker(self) -> None:
        if worker := self._worker:
            self._worker, self._jobs_of_worker = None, 0
            worker.close()

    def cancel(self) -> None:
        """From another thread: make the present job, and any after it, end at once."""
        self.cancelled = True
        if worker := self._worker:
            worker.kill()
