"""A sweep: select kernels for each case, and check them on a pool of workers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...device.select.selector import Candidate
from ...reference.op import Op
from ..cases.traces.captured import Captured
from ..results.diagnosis import was_not_run
from ..workers.parent.device import Device
from ..workers.parent.pool import Pool
from ..workers.parent.supervisor import Supervisor
from ..workers.parent.work_queue import WorkQueue
from .checking import CaseCheck, CaseResult, Checked, run_together
from .choosing import KernelChoice, choose_kernels
from .chunks import Chunk, chunks
from .methods import Results, Work, on_devices
from .pools import Pools
from .replaying.panel import Panel
from .replaying.replayer import Replayer
from .settings import Settings
from .simulation import Simulation


class Sweep:
    """A subclass may check its cases differently."""

    def __init__(self, pools: Pools, settings: Settings) -> None:
        self._pools, self._settings = pools, settings

    def results(self, work: Work) -> Results:
        return on_devices(self._queue, self._pools, work, self._settings)

    def choice(self, op: Op, device: Device, settings: Settings) -> KernelChoice:
        return choose_kernels(op, device.capabilities, settings)

    def checks(self, cases: Sequence[tuple[CaseCheck, Sequence[Candidate]]]) -> list[list[Checked]]:
        return run_together(cases)

    def _queue(self, pool: Pool, cases: Sequence[Op], settings: Settings) -> WorkQueue[CaseResult]:
        simulation = Simulation(self._pools, settings)
        if not pool.device.traits.finds_undefined_behaviour:
            simulation.choose_among(cases)
        choose = partial(self.choice, device=pool.device, settings=settings)
        # In a round, each worker waits for the longest build.
        dealt = chunks(cases, choose, pool.size, pool.size if pool.builds_in_rounds else 1)
        panel = Panel(self._pools, pool.device, settings)
        return WorkQueue(pool, partial(self._check_chunk, settings, simulation, panel), dealt)

    def _check_chunk(
        self,
        settings: Settings,
        simulation: Simulation,
        panel: Panel,
        supervisor: Supervisor,
        chunk: Chunk,
    ) -> Iterator[CaseResult]:
        device = supervisor.pool.device
        if settings.timed and device.traits.keeps_time and chunk.batched_plans:
            supervisor.check_timer_early()
        with supervisor.built_together(chunk.batched_plans) as warning:
            for family in chunk.families:
                cases = [(CaseCheck(c.op, device, settings, supervisor), c.first) for c in family]
                if isinstance(family[0].op, Captured):
                    found = [
                        [Replayer(c, each, panel).replayed().check for each in own]
                        for c, own in cases
                    ]
                else:
                    found = self.checks(cases)
                for choice, (case, _), checks in zip(family, cases, found, strict=True):
                    result = simulation.applied(case, case_result(case, choice, checks))
                    if checks and all(was_not_run(check.row) for check in checks):
                        continue
                    yield replace(result, warnings=list(filter(None, [*result.warnings, warning])))
                    warning = None


def sweep(pools: Pools, work: Work, settings: Settings) -> Results:
    return Sweep(pools, settings).results(work)


def case_result(case: CaseCheck, choice: KernelChoice, first: Sequence[Checked]) -> CaseResult:
    """`first` has the checks of the choice's first kernels."""
    found, checks = choice.found, _rows(case, choice, first)
    return CaseResult(case.op, case.device, checks, found.warnings, bool(found.candidate))


def _rows(case: CaseCheck, choice: KernelChoice, first: Sequence[Checked]) -> list[Checked]:
    settings, candidates = case.settings, choice.candidates
    named, ranking = choice.named, choice.ranking
    checks = {check.row.kernel: case.within_limits(check) for check in first}

    # Only a build shows a kernel's own limits, so the choice may still pass down the ranking.
    passed_over: list[str] = []
    for candidate in ranking:
        if settings.selected_only and candidate in named and candidate.kernel not in checks:
            checks[candidate.kernel] = case.within_limits(case.run([candidate])[0])
        if not (check := checks.get(candidate.kernel)):
            break
        if not check.outcome.exceeded_limit:
            remark = f"selected because {'; '.join(passed_over)}" if passed_over else ""
            checks[candidate.kernel] = check.with_row(selected=True, remark=remark)
            if settings.selected_only:
                checks = {candidate.kernel: checks[candidate.kernel]}
            break
        checks[candidate.kernel] = check.with_row(selected=False)
        passed_over.append(f"{candidate.kernel} {check.outcome.exceeded_limit.text}")

    rows = list(checks.values())
    for candidate in named:
        if candidate.broken:
            rows.append(case.broken(candidate))
        elif settings.kernels and not settings.selected_only and not candidate.eligible:
            rows.append(case.unsupported(candidate, candidate.reason))
    if not ranking and not settings.kernels:
        reasons = settings.selector.no_kernel(case.op, candidates)
        rows.append(case.unsupported(None, reasons))
    return rows
