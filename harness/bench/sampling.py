"""Times rows in fresh processes, one at a time, so that a fault costs one row."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from random import Random
from typing import Any

from ...device.plan import Plan
from ...device.runtime.timing import Cache, Timer
from ...reference.op import Op
from ..common.errors import DeviceLostError
from ..engine.settings import Settings
from ..engine.sweep import open_pool
from ..results.rows import Status
from ..results.timings import Timing
from ..workers.discovery import Device
from ..workers.messages import Lost, Measure, Measured, Yardstick
from ..workers.parent.process import WorkerLostError, WorkerProcess
from ..workers.parent.supervisor import Supervisor, generous_seconds, open_device
from ..workers.parent.work_queue import seconds_until

_YARDSTICK_SECONDS = 60
# Suspects are few, and where a machine is busy, more turns help as much as more processes.
_PATIENCE_WITH_SUSPECTS = 4


@dataclass(eq=False)
class Subject:
    """A plan that is right, and what is known of its speed so far."""

    op: Op
    plan: Plan
    replays: dict[str, Plan]
    timings: list[Timing] = field(default_factory=list)
    build_ms: float | None = None
    lost: Lost | None = None
    warnings: list[str] = field(default_factory=list)


class Sampler:
    def __init__(self, device: Device, settings: Settings, timer: Timer, cache: Cache) -> None:
        self._device = device
        self._settings = settings
        self._timer = timer
        self._cache = cache
        # Not seeded: an order that came back in every run would be a bias of its own.
        self._shuffler = Random()
        self._worker: WorkerProcess | None = None

    def time_in_a_fresh_process(self, subjects: Sequence[Subject], *, again: bool = False) -> None:
        """Add a timing to each. `subjects` has the kernels of a case side by side."""
        live = (subject for subject in subjects if not subject.lost)
        cases = [list(same) for _, same in groupby(live, key=lambda subject: subject.op.id)]
        try:
            for case in self._shuffled(cases):
                yardstick = self._yardstick()
                for subject in self._shuffled(case):
                    if measured := self._measured(subject, again):
                        self._record(subject, measured, yardstick, again)
        finally:
            self._end_worker()

    def _shuffled(self, items: list[Any]) -> list[Any]:
        return self._shuffler.sample(items, len(items))

    def _record(
        self, subject: Subject, measured: Measured, yardstick: float | None, again: bool
    ) -> None:
        own, *replayed = measured.samples_us
        subject.build_ms = measured.build_ms
        subject.timings.append(
            Timing(
                samples_us=own,
                replays_us=dict(zip(subject.replays, replayed, strict=True)),
                timer=self._timer,
                cache=self._cache,
                yardstick_us=yardstick,
                again=again,
                launches=sum(not launch.setup for launch in subject.plan.launches),
            )
        )

    def _yardstick(self) -> float | None:
        if not self._device.capabilities.is_cpu:
            return None
        reply = self._ask(Yardstick(), _YARDSTICK_SECONDS)
        return None if isinstance(reply, Lost) else float(reply)

    def _measured(self, subject: Subject, again: bool) -> Measured | None:
        """After a fault, the plans run apart in fresh workers, to find whose it was."""
        measure = partial(self._measure, subject.op, _PATIENCE_WITH_SUSPECTS if again else 1)
        first = measure([subject.plan, *subject.replays.values()])
        if not isinstance(first, Lost):
            return first
        self._require_alive(subject, first)
        if isinstance(alone := measure([subject.plan]), Lost):
            subject.lost = alone
            return None
        # Together they may also just need more memory than there is.
        theirs = first if first.status is Status.SKIPPED else None
        if subject.replays and not theirs:
            self._end_worker()
            replayed = measure(list(subject.replays.values()))
            theirs = replayed if isinstance(replayed, Lost) else None
        if not theirs:
            others = "the baseline's kernel too" if subject.replays else "other kernels"
            doubt = f"this was in a worker that ran {others}; alone, this one ran"
            subject.lost = Lost(Status.FLAKY, f"{first.message}\n{doubt}")
            return None
        if subject.replays:
            subject.replays = {}
            subject.warnings.append(
                f"the baseline's plan for {subject.plan.kernel} on {subject.op.id} is not "
                f"replayed, as its {theirs.message.splitlines()[0]}"
            )
        return alone

    def _require_alive(self, subject: Subject, lost: Lost) -> None:
        supervisor = Supervisor(open_pool(self._device, self._settings, 1))
        supervisor.distrust(subject.plan, lost)
        try:
            supervisor.require_alive()
        except DeviceLostError:
            subject.lost = supervisor.pool.health.fate_of(subject.plan)
            raise

    def _measure(self, op: Op, patience: int, plans: Sequence[Plan]) -> Measured | Lost:
        settings, order_seed = self._settings, self._shuffler.getrandbits(32)
        request = Measure(
            op, tuple(plans), settings.seed, order_seed, self._timer, self._cache, patience
        )
        # The limit is for one build or run, and a slow plan gets a build and up to five runs.
        seconds = (settings.timeout or generous_seconds(op)) * 6 * len(plans)
        seconds_until(settings.deadline)
        log = settings.launch_log
        with log.marked(self._device.id, plans[0]) if log else nullcontext():
            reply: Measured | Lost = self._ask(request, seconds)
        return reply

    def _ask(self, request: object, seconds: float) -> Any:
        if not self._worker:
            self._worker = WorkerProcess(self._device.driver)
            open_device(self._worker, self._device, uses_batches=False)
        try:
            return self._worker.ask(request, seconds)
        except WorkerLostError as error:
            self._end_worker()
            return Lost(error.status, f"timing {error}")

    def _end_worker(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.close()
