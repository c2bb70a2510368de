"""Supervises one worker of a pool, and replaces it whenever it can no longer be trusted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from threading import Event
from typing import Any, TypeVar

from ....device.plan import Plan
from ....device.runtime.faults import GRADED, Stage
from ....device.runtime.timing import Timer
from ....reference.op import Op
from ...common.errors import DeviceLostError, LinkLostError
from ...results.diagnosis import NOT_RUN, Diagnosis
from ...results.statuses import Severity, Status
from ...verdict.experiment import Experiment
from ..messages import (
    Announcement,
    BuildTogether,
    CheckTimer,
    Compute,
    Job,
    Outcome,
    Perform,
    Performed,
)
from .link_losses import MOST_LOSSES, LinkLosses, given_up
from .memory import device_bytes, host_bytes
from .pool import Pool
from .process import WorkerLostError, WorkerProcess
from .profile import PARENT, STARTING, WAITING, Stopwatch
from .sharing import Use
from .starting import Starter

BASE_TIMEOUT_SECONDS = 60
# The default timeout lets a kernel be this slow, in operations or bytes a second.
SLOWEST_RATE = 1e8
T = TypeVar("T")


def generous_seconds(op: Op) -> int:
    """The default time limit for one stage of a case."""
    return round(BASE_TIMEOUT_SECONDS + (op.flops + op.bytes_moved) / SLOWEST_RATE)


class Supervisor:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        # What its worker is doing, or was when it was lost.
        self.announced = Announcement(Stage.REFERENCE)
        self.jobs_of_worker = 0
        self._stopwatch = Stopwatch(pool.profile)
        self._cancellation = Event()
        self._is_alone = False
        self._lost_launches = 0
        self._starter = Starter(
            pool, self._cancellation, lambda: pool.gate.switch(self, Use.SHARED)
        )
        # Whether the request is being repeated, and if it saw the link's last drop first.
        self._is_retrying = self._saw_drop_first = False
        self._companions: dict[Pool, Supervisor] = {}

    def companion(self, pool: Pool) -> "Supervisor":
        """A supervisor in another device's pool, for the same thread. It ends with this one."""
        if pool is not self.pool and pool not in self._companions:
            self._companions[pool] = Supervisor(pool)
            if self.cancelled:
                self._companions[pool].cancel()
        return self._companions.get(pool, self)

    @property
    def cancelled(self) -> bool:
        return self._cancellation.is_set()

    @contextmanager
    def busy_on_host(self) -> Iterator[None]:
        """For work in the parent, which on a CPU would disturb another worker's timing."""
        self._enter(Announcement(Stage.REFERENCE))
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
        pool, built, warning = self.pool, False, None
        in_rounds = pool.builds_in_rounds
        try:
            if pool.uses_batches and plans:
                self._enter(Announcement(Stage.REFERENCE))
                worker = self._worker()
                reply = worker.ask(BuildTogether(tuple(plans)), BASE_TIMEOUT_SECONDS)
                if (built := isinstance(reply, Announcement)) and in_rounds:
                    self._leave(WAITING)
                    pool.rounds.wait_to_build()
                while isinstance(reply, Announcement):
                    self._enter(reply)
                    pool.profile.count_batch()
                    seconds = pool.timeout or BASE_TIMEOUT_SECONDS
                    reply = worker.ask(None, seconds, pool.most_build_bytes)
        except WorkerLostError as error:
            self._after(error, None)
            pool.profile.count_failed_batch()
            if error.status is not Status.ERROR and not error.is_of_link:
                warning = f"a batch build {error.fault.text}; its programs were built one by one"
        except DeviceLostError:
            self.end_worker()
        finally:
            self._leave()
        with ExitStack() as stack:
            if built and in_rounds:
                stack.enter_context(pool.rounds.checking(self))
            yield warning

    def barring(self, plan: Plan) -> Diagnosis | None:
        """What became of the plan in an earlier attempt, if it must not be launched again."""
        log = self.pool.launch_log
        stored = log.barring(self.pool.device.id, plan) if log else None
        return stored or self.pool.health.given_up.get(plan)

    def attempt(self, job: Job) -> list[Outcome]:
        """One try of a job that fits in memory. It raises if the worker or the device is lost."""
        pool = self.pool
        self._stopwatch.turn_to(WAITING)
        with (
            pool.host_budget.borrow(host_bytes(job, pool.device.capabilities)),
            pool.device_budget.borrow(device_bytes(job)),
        ):
            outcomes: list[Outcome] = self._exchange(job, job.plans, generous_seconds(job.op))
            for plan, outcome in zip(job.plans, outcomes, strict=True):
                failure = outcome.failure
                if failure and failure.severity is Severity.WRONG and not job.spares_worker:
                    # A wrong kernel may have written anywhere in the process.
                    self.distrust(plan, failure)
            return outcomes

    def perform(
        self,
        experiment: Experiment,
        seconds: float = BASE_TIMEOUT_SECONDS,
        *,
        cached: bool = False,
        run_seconds: float | None = None,
        spares_worker: bool = False,
        known_as: Plan | None = None,
    ) -> Performed | Diagnosis:
        """A worker that is spared is used again after wrong values: quick, but it proves less.

        `known_as` is the plan to blame, if the experiment has its program joined with others.
        """
        plan = known_as or experiment.plan
        if barred := self.barring(plan):
            return barred
        if self.pool.health.death:
            return self.pool.health.fate_of(plan)
        self.retire_worn_worker()
        try:
            request = Perform(experiment, cached)
            done: Performed = self._exchange(request, [plan], seconds, run_seconds)
        except WorkerLostError as error:
            return self.loss(error)
        except DeviceLostError:
            return self.pool.health.fate_of(plan)
        if any(not spares_worker or each.kind not in GRADED for each in done.faults):
            self.distrust(plan, done.diagnosis)
        return done

    def ask(self, request: object, seconds: float, plans: Sequence[Plan] = ()) -> Any:
        """The answer, or a Diagnosis if the worker was lost. It raises if the device is."""
        if death := self.pool.health.death:
            raise death
        try:
            return self._exchange(request, plans, seconds)
        except WorkerLostError as error:
            return self.loss(error)

    def computed(self, function: Callable[[], T]) -> T | Diagnosis:
        """A pure function's result, from the worker, since the parent's threads share one core."""
        try:
            reply: T | Diagnosis = self.ask(Compute(function), BASE_TIMEOUT_SECONDS)
        except DeviceLostError:
            return NOT_RUN
        return reply

    def timer(self) -> Timer:
        """The device's, unless it is wrong. The first supervisor to ask has it checked."""
        if not self.pool.device.traits.keeps_time:
            return Timer.CLOCK
        state = self.pool.health
        with state.checking_timer:
            if not state.timer:
                # Others' work can make a sound timer look wrong, but not a wrong one sound.
                fault = self._timer_fault(alone=False) and self._timer_fault(alone=True)
                if self.cancelled:
                    return Timer.CLOCK
                state.timer, state.timer_fault = Timer.CLOCK if fault else Timer.DEVICE, fault
            return state.timer

    def check_timer_early(self) -> None:
        """On a GPU, while the other workers build, so that none of them has to wait for it.

        On a CPU it is left to the first that ends its build, which would otherwise be idle.
        """
        is_gpu = self.pool.device.capabilities.kind == "gpu"
        if is_gpu and not self.pool.health.checking_timer.locked():
            with suppress(DeviceLostError):
                self.timer()

    def _timer_fault(self, *, alone: bool) -> str | None:
        answer: Diagnosis | str | None = self.ask(CheckTimer(alone), BASE_TIMEOUT_SECONDS)
        if isinstance(answer, Diagnosis):
            return f"the check of the driver's profiling timer {answer.faults[0].text}"
        return answer

    def loss(self, error: WorkerLostError) -> Diagnosis:
        stage, suspected = self.announced.stage, self.announced.suspected
        if suspected and error.status is Status.CRASH:
            return Diagnosis(Status.FAIL, (suspected,), stage)
        return Diagnosis(error.status, (error.fault,), stage)

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Launches inside have a GPU to themselves, since another's hang would stall them."""
        before, self._is_alone = self._is_alone, self.pool.device.capabilities.kind == "gpu"
        try:
            yield
        finally:
            self._is_alone = before

    @property
    def others_lost_launches(self) -> int:
        return self.pool.health.lost_launches - self._lost_launches

    def was_disturbed(self, losses_before: int) -> bool:
        """Whether, since then, another worker's launch may have stalled or reset the GPU."""
        is_gpu = self.pool.device.capabilities.kind == "gpu"
        return is_gpu and self.others_lost_launches > losses_before

    def _exchange(
        self, request: object, plans: Sequence[Plan], generous: float, to_run: float | None = None
    ) -> Any:
        """It is repeated if a link drops."""
        losses = LinkLosses()
        try:
            while True:
                try:
                    return self._exchange_once(request, plans, generous, to_run)
                except WorkerLostError as error:
                    if not error.is_of_link or self.cancelled:
                        raise
                    self._is_retrying = True
                    self._reconnect(losses, str(error), self._suspect(plans))
        finally:
            self._is_retrying = False

    def _suspect(self, plans: Sequence[Plan]) -> Plan | None:
        return None if self.announced.plan is None else plans[self.announced.plan]

    def _reconnect(self, losses: LinkLosses, cause: str, plan: Plan | None) -> None:
        """It raises if the request is not to be made again."""
        pool, stage, boot = self.pool, self.announced.stage, self._starter.boot
        try:
            self._worker()
        except LinkLostError:
            if pool.launch_log and plan:
                pool.launch_log.lost_link_during(pool.device.id, plan, given_up(stage, cause))
            raise
        finally:
            self._leave()
        verdict = losses.verdict(
            plan,
            stage,
            cause,
            is_own=self._saw_drop_first,
            has_restarted=self._starter.boot != boot,
        )
        if verdict and plan:
            pool.health.given_up[plan] = verdict
            raise WorkerLostError(verdict.faults[0])
        if losses.count >= MOST_LOSSES:
            raise pool.health.link_died(f"the link to {pool.device} keeps dropping ({cause})")

    def _after(self, error: WorkerLostError, plan: Plan | None) -> None:
        """Before the device is left to others, so that they see what happened."""
        if error.is_of_link:
            self._saw_drop_first = self._starter.link_dropped(error)
            self.end_worker()
        else:
            is_launch = self.announced.stage in (Stage.RUN, Stage.TIMING)
            self.distrust(plan, self.loss(error), lost_launch=is_launch)

    def _exchange_once(
        self, request: object, plans: Sequence[Plan], generous: float, to_run: float | None
    ) -> Any:
        pool = self.pool
        generous = pool.device.traits.stage_seconds or generous
        try:
            self._enter(Announcement(Stage.REFERENCE))
            worker = self._worker()
            self.jobs_of_worker += bool(plans)
            reply = worker.ask(request, generous)
            while isinstance(reply, Announcement):
                self._enter(reply)
                launches = reply.plan is not None and reply.stage is not Stage.BUILD
                self._mark(plans[reply.plan or 0] if launches else None)
                # The user's limit is for the driver, not for the reference.
                limit = pool.timeout if reply.plan is not None else None
                most_growth = pool.most_build_bytes if reply.stage is Stage.BUILD else None
                reply = worker.ask(None, limit or (launches and to_run) or generous, most_growth)
        except WorkerLostError as error:
            self._after(error, self._suspect(plans))
            raise
        finally:
            self._leave()
            self._mark(None)
        return reply

    def distrust(self, plan: Plan | None, failure: Diagnosis, *, lost_launch: bool = False) -> None:
        self.end_worker()
        if not self.cancelled:
            self._lost_launches += lost_launch
            self.pool.health.failed(plan, failure, lost_launch=lost_launch)

    def _mark(self, plan: Plan | None) -> None:
        if log := self.pool.launch_log:
            log.mark(self, self.pool.device.id, plan)

    def _enter(self, announced: Announcement) -> None:
        self.announced = announced
        is_suspect = self._is_retrying and announced.plan is not None
        is_undisturbed = announced.stage is Stage.RUN and self._is_alone
        if announced.stage is Stage.TIMING or is_undisturbed or is_suspect:
            use = Use.ALONE
        elif announced.stage is Stage.RUN or self.pool.device.capabilities.kind != "gpu":
            use = Use.SHARED  # on a CPU, building and judging use the device too
        else:
            use = Use.NONE
        self._stopwatch.turn_to(WAITING)
        self.pool.gate.switch(self, use)
        self._stopwatch.turn_to(announced.stage)

    def _leave(self, doing_next: str = PARENT) -> None:
        self.pool.gate.switch(self, Use.NONE)
        self._stopwatch.turn_to(doing_next)

    def _worker(self) -> WorkerProcess:
        if not (worker := self._starter.worker):
            self._stopwatch.turn_to(STARTING)
            worker = self._starter.start()
            self._stopwatch.turn_to(self.announced.stage)
        return worker

    def retire_worn_worker(self) -> None:
        if self.jobs_of_worker >= (self.pool.device.traits.most_jobs_of_a_worker or inf):
            self.end_worker()

    def end_worker(self) -> None:
        self.jobs_of_worker = 0
        self._starter.end()

    def close(self) -> None:
        try:
            self.end_worker()
            for companion in self._companions.values():
                companion.close()
        finally:
            self._leave()

    def cancel(self) -> None:
        """From another thread: make the present job, and any after it, end at once."""
        self._cancellation.set()
        for companion in list(self._companions.values()):
            companion.cancel()
        if worker := self._starter.worker:
            worker.kill()
