"""A sweep: select kernels for each case, and check them on a pool of workers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...reference.op import Op
from ..results.diagnosis import was_not_run
from ..workers.parent.pool import Pool
from ..workers.parent.supervisor import Supervisor
from ..workers.parent.work_queue import WorkQueue
from .checking import CaseCheck, CaseResult, Checked, run_together
from .choosing import KernelChoice, choose_kernels
from .chunks import Chunk, chunks
from .methods import Results, Work, on_devices
from .pools import Pools
from .settings import Settings


def sweep(pools: Pools, work: Work, settings: Settings) -> Results:
    return on_devices(_queue, pools, work, settings)


def _queue(pool: Pool, cases: Sequence[Op], settings: Settings) -> WorkQueue[CaseResult]:
    choose = partial(choose_kernels, device=pool.device.capabilities, settings=settings)
    # In a round, each worker waits for the longest build.
    dealt = chunks(cases, choose, pool.size, pool.size if pool.builds_in_rounds else 1)
    return WorkQueue(pool, partial(_check_chunk, settings), dealt)


def _check_chunk(settings: Settings, supervisor: Supervisor, chunk: Chunk) -> Iterator[CaseResult]:
    device = supervisor.pool.device
    if settings.timed and device.traits.keeps_time and chunk.batched_plans:
        supervisor.check_timer_early()
    with supervisor.built_together(chunk.batched_plans) as warning:
        for family in chunk.families:
            cases = [
                (CaseCheck(each.op, device, settings, supervisor), each.first) for each in family
            ]
            for choice, (case, _), checks in zip(family, cases, run_together(cases), strict=True):
                result = case_result(case, choice, checks)
                if checks and all(was_not_run(check.row) for check in checks):
                    continue
                yield replace(result, warnings=[*result.warnings, warning]) if warning else result
                warning = None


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
