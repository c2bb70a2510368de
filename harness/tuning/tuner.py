"""Finds the fastest variant that is right, among all the kernels that take a case."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ...reference.data.patterns import TYPICAL
from ..engine.checking import CaseCheck, Checked
from ..results.diagnosis import was_not_run
from ..results.statuses import FAILURES, Status
from ..results.tuning_file import TuningFile

# Variants that share one pass of the reference. The host holds all of their outputs.
_BATCH = 12
# The best of many noisy times is partly luck, so the leaders are timed again, in turns.
_FINALISTS = 4
_FINAL_ROUNDS = 5


def tune_case(case: CaseCheck, tuning: TuningFile) -> list[Checked]:
    """A row for every variant. The fastest that passed is stored, and marked as selected."""
    op, device, selector = case.op, case.device.capabilities, case.settings.selector
    candidates = selector.select(op, device)
    default = next((candidate.plan for candidate in candidates if candidate.selected), None)
    # What a run was asked to feed its kernel must not narrow the verdict that a variant needs.
    thorough = replace(case.settings, patterns=(), given=None, keep_arrays=False)
    checks = list(_every_variant(replace(case, settings=thorough)))
    if default is None:
        checks.append(case.unsupported(None, selector.no_kernel(op, candidates)))

    def time_of(index: int) -> float:
        return checks[index].row.time_us or 0

    def passing(indices: list[int]) -> list[int]:
        return [index for index in indices if checks[index].row.status is Status.PASS]

    ranked = sorted(passing(list(range(len(checks)))), key=time_of)
    defaults = [i for i in ranked if default and checks[i].row.plan == default.digest]
    finalists = list(dict.fromkeys(ranked[:_FINALISTS] + defaults))
    if len(finalists) > 1:
        final = replace(case, settings=replace(thorough, patterns=(TYPICAL,)))
        rerun = [candidate for i in finalists if (candidate := checks[i].candidate)]
        for index, again in zip(finalists, final.run(rerun, _FINAL_ROUNDS), strict=True):
            checks[index] = _retimed(checks[index], again)

    if any(was_not_run(check.row) for check in checks):
        return checks
    if standing := sorted(passing(finalists), key=time_of) or passing(ranked):
        best = standing[0]
        checks[best] = checks[best].with_row(selected=True)
        tuning.store(
            checks[best].row,
            device,
            compared=[candidate.kernel for candidate in candidates if candidate.eligible],
            failures=sum(check.row.status in FAILURES for check in checks),
            default_us=next(map(time_of, passing(defaults)), None),
        )
    return checks


def _every_variant(case: CaseCheck) -> Iterator[Checked]:
    variants = case.settings.selector.variants(case.op, case.device.capabilities)
    while batch := list(islice(variants, _BATCH)):
        yield from case.run([variant for variant in batch if variant.eligible])
        yield from (case.broken(v) for v in batch if v.broken)


def _retimed(first: Checked, again: Checked) -> Checked:
    """Only a right result is timed, so one without a time says what went wrong."""
    if again.row.time_us is None:
        return again
    row = replace(first.row, time_us=again.row.time_us, samples_us=again.row.samples_us)
    return replace(first, row=row)
