"""A sweep: select kernels for each case, and check them on a pool of workers."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

from ..device.binary_cache import BinaryCache, cache_folder
from ..device.selector import Candidate
from ..reference.errors import InputError, choose
from ..reference.op import Op
from .case_check import CaseCheck, CaseResult, Checked
from .devices import Device
from .rows import FAILURES, Status
from .settings import Settings
from .tuner import tune_case
from .tuning_file import Lookup
from .workers.pool import Pool, Seat
from .workers.resources import default_memory, usable_cores

_MOST_DEFAULT_JOBS = 16


def open_pool(device: Device, settings: Settings, tasks: int) -> Pool:
    BinaryCache(cache_folder()).trim()
    jobs = min(settings.jobs or min(usable_cores(), _MOST_DEFAULT_JOBS), tasks)
    return Pool(device, jobs, settings.memory or default_memory(), settings.timeout)


def map_cases(
    work: Callable[[int, CaseCheck], CaseResult],
    cases: Sequence[Op],
    device: Device,
    settings: Settings,
) -> Generator[CaseResult, None, None]:
    """Each case's result as it arrives. Closing the iterator ends the workers."""
    pool = open_pool(device, settings, len(cases))

    def on_seat(seat: Seat, numbered: tuple[int, Op]) -> CaseResult:
        position, op = numbered
        return work(position, CaseCheck(op, device, settings, seat))

    return pool.map(on_seat, enumerate(cases))


def sweep(
    cases: Sequence[Op], device: Device, settings: Settings
) -> Generator[CaseResult, None, None]:
    return map_cases(_sweep_case, cases, device, settings)


def _sweep_case(position: int, case: CaseCheck) -> CaseResult:
    op, settings, device = case.op, case.settings, case.device.capabilities
    tuning, selector = settings.tuning, settings.selector
    own = {kernel.name for kernel in selector.kernels_of(type(op))}
    if settings.kernels and own.isdisjoint(settings.kernels):
        return CaseResult(position, op, [])
    found = tuning.find(op, device, selector) if tuning else Lookup()
    warnings, failed_variants = found.warnings, []
    if tuning and settings.tunes_misses and not found.settled:
        failed_variants = [c for c in tune_case(case, tuning) if c.row.status in FAILURES]
        found = tuning.find(op, device, selector)
    candidates = selector.select(op, device, found.candidate)
    if settings.variant is not None:
        candidates = [_as_variant(case, candidate, settings.variant) for candidate in candidates]
    checks = _check(case, candidates)
    reported = {check.row.plan for check in checks if check.row.status in FAILURES}
    checks += [check for check in failed_variants if check.row.plan not in reported]
    return CaseResult(position, op, checks, warnings, tuned=found.candidate is not None)


def _as_variant(case: CaseCheck, candidate: Candidate, name: str) -> Candidate:
    if candidate.kernel not in case.settings.kernels or not candidate.eligible:
        return candidate
    listed = case.settings.selector.variants(case.op, case.device.capabilities, candidate.kernel)
    variants = {variant.variant: variant for variant in listed if variant.eligible}
    if "" in variants:
        raise InputError(f"{candidate.kernel} has no variants; leave --variant out")
    name = next((each for each in variants if set(each.split(",")) == set(name.split(","))), name)
    chosen = variants[choose(name, variants, f"{candidate.kernel} variant")]
    return candidate if chosen.plan == candidate.plan else replace(chosen, rank=None)


def _check(case: CaseCheck, candidates: Sequence[Candidate]) -> list[Checked]:
    settings = case.settings
    named = [c for c in candidates if c.kernel in settings.kernels or not settings.kernels]
    ranking = sorted((c for c in candidates if c.rank is not None), key=lambda c: c.rank or 0)
    runnable = [] if settings.selected_only else [c for c in named if c.eligible]
    checks = {check.row.kernel: check for check in case.run(runnable)}

    # Only a build shows a kernel's own limits, so the choice may still pass down the ranking.
    passed_over: list[str] = []
    for candidate in ranking:
        if settings.selected_only and candidate in named:
            (checks[candidate.kernel],) = case.run([candidate])
        if not (check := checks.get(candidate.kernel)):
            break
        if not check.outcome.exceeded_limit:
            remark = f"selected because {'; '.join(passed_over)}" if passed_over else ""
            checks[candidate.kernel] = check.with_row(selected=True, remark=remark)
            if settings.selected_only:
                checks = {candidate.kernel: checks[candidate.kernel]}
            break
        checks[candidate.kernel] = check.with_row(selected=False)
        passed_over.append(f"{candidate.kernel} {check.outcome.exceeded_limit}")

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
