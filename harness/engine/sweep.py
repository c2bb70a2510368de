"""A sweep: select kernels for each case, and check them on a pool of workers."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from ...device.capabilities import Capabilities
from ...device.runtime.binary_cache import BinaryCache, cache_folder
from ...reference.op import Op
from ..common.errors import DeviceLostError
from ..common.host import default_memory, usable_cores
from ..results.rows import FAILURES, Status
from ..tuning.tuner import tune_case
from ..workers.discovery import Device
from ..workers.parent.health import was_not_run
from ..workers.parent.pool import Pool
from ..workers.parent.profile import Profile
from ..workers.parent.supervisor import Supervisor
from ..workers.parent.work_queue import WorkQueue, results_of
from .checking import CaseCheck, CaseResult, Checked, run_together
from .choosing import KernelChoice, choose_kernels
from .chunks import Chunk, chunks
from .settings import Settings

_MOST_DEFAULT_JOBS = 16


def _gains_by_batches(device: Capabilities) -> bool:
    """Oclgrind and rusticl take as long for each kernel of a batch as for one alone."""
    return not device.is_oclgrind and "rusticl" not in device.platform.lower()


def default_jobs(devices: int = 1) -> int:
    return min(usable_cores(), _MOST_DEFAULT_JOBS * devices)


def open_pool(
    device: Device, settings: Settings, tasks: int, profile: Profile | None = None
) -> Pool:
    BinaryCache(cache_folder()).trim()
    jobs = min(settings.jobs or default_jobs(), tasks)
    memory = settings.memory or default_memory()
    batches = settings.batch_builds and _gains_by_batches(device.capabilities)
    return Pool(
        device,
        jobs,
        memory,
        settings.timeout,
        uses_batches=batches,
        profile=profile,
        launch_log=settings.launch_log,
        deadline=settings.deadline,
        health=settings.health,
    )


def map_cases(
    work: Callable[[int, CaseCheck], CaseResult],
    cases: Sequence[Op],
    device: Device,
    settings: Settings,
) -> Generator[CaseResult, None, None]:
    """Each case's result as it arrives. Closing the iterator ends the workers."""
    pool = open_pool(device, settings, len(cases))

    def supervised(supervisor: Supervisor, numbered: tuple[int, Op]) -> CaseResult:
        position, op = numbered
        return work(position, CaseCheck(op, device, settings, supervisor))

    return pool.map(supervised, enumerate(cases))


def sweep(
    cases: Sequence[Op], device: Device, settings: Settings, profile: Profile | None = None
) -> Generator[CaseResult, None, None]:
    """Each case's result as it arrives. Closing the iterator ends the workers."""
    return results_of([sweep_queue(cases, device, settings, profile)], settings.deadline)


def sweep_whole(
    cases: Sequence[Op], device: Device, settings: Settings
) -> tuple[list[CaseResult], DeviceLostError | None]:
    """The results in order. If the device was lost, those up to then, and that error."""
    results, loss = [], None
    try:
        with closing(sweep(cases, device, settings)) as arriving:
            for result in arriving:
                results.append(result)
    except DeviceLostError as error:
        loss = error
    return sorted(results, key=lambda result: result.position), loss


def sweep_queue(
    cases: Sequence[Op], device: Device, settings: Settings, profile: Profile | None
) -> WorkQueue[CaseResult]:
    pool = open_pool(device, settings, len(cases), profile)
    if settings.tuning and settings.tunes_misses:
        # What is to run is known only once the case has been tuned.
        return pool.queue(partial(_tune_and_check, device, settings), enumerate(cases))
    select = partial(choose_kernels, device=device.capabilities, settings=settings)
    return pool.queue(partial(_check_chunk, device, settings), chunks(cases, select, pool.size))


def _check_chunk(
    device: Device, settings: Settings, supervisor: Supervisor, chunk: Chunk
) -> Iterator[CaseResult]:
    with supervisor.built_together(chunk.batched_plans) as warning:
        for family in chunk.families:
            cases = [
                (CaseCheck(each.op, device, settings, supervisor), each.first) for each in family
            ]
            for choice, (case, _), checks in zip(family, cases, run_together(cases), strict=True):
                result = _result(case, choice, checks)
                if checks and all(was_not_run(check.row) for check in checks):
                    continue
                yield replace(result, warnings=[*result.warnings, warning]) if warning else result
                warning = None


def _tune_and_check(
    device: Device, settings: Settings, supervisor: Supervisor, numbered: tuple[int, Op]
) -> Iterator[CaseResult]:
    position, op = numbered
    case = CaseCheck(op, device, settings, supervisor)
    select = partial(choose_kernels, position, op, device.capabilities, settings)
    choice, failed_variants = select(), []
    warnings = choice.found.warnings
    if choice.candidates and (tuning := settings.tuning) and not choice.found.settled:
        failed_variants = [c for c in tune_case(case, tuning) if c.row.status in FAILURES]
        choice = select()
    result = _result(case, choice, case.run(choice.first))
    reported = {row.plan for row in result.rows if row.status in FAILURES}
    unreported = [check for check in failed_variants if check.row.plan not in reported]
    yield replace(result, checks=[*result.checks, *unreported], warnings=warnings)


def _result(case: CaseCheck, choice: KernelChoice, first: Sequence[Checked]) -> CaseResult:
    found, checks = choice.found, _rows(case, choice, first)
    tuned = bool(found.candidate)
    return CaseResult(choice.position, case.op, case.device, checks, found.warnings, tuned)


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
            rows.append(case.unrun(candidate, Status.ERROR, candidate.reason))
        elif settings.kernels and not settings.selected_only and not candidate.eligible:
            rows.append(case.unrun(candidate, Status.UNSUPPORTED, candidate.reason))
    if not ranking and not settings.kernels:
        reasons = settings.selector.no_kernel(case.op, candidates)
        rows.append(case.unrun(None, Status.UNSUPPORTED, reasons))
    return rows
