"""Runs chosen kernels on one case, and makes rows of the outcomes."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median

from ...device.plan import Plan
from ...device.runtime.timing import Timer
from ...device.select.selector import Candidate
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.op import Op
from ..cases.effort import is_large, usual_patterns
from ..plugins.loading import plugin_options
from ..results.rows import FAILURES, Row, Status
from ..results.timings import Calibration, Timing
from ..verdict.elements import NOT_INFORMATIVE
from ..workers.discovery import Device
from ..workers.messages import GIVEN_INPUTS, Job, Lost, Outcome
from ..workers.parent.supervisor import Supervisor
from .launch_limit import launch_excess
from .settings import Settings

_REPEATS = 8
_LARGE_CASE_REPEATS = 1
# Oclgrind takes some seconds over this many operations, an element counting as several.
_OCLGRIND_WORK = 10**6
_WORK_PER_ELEMENT = 16


def oclgrind_excess(op: Op) -> str | None:
    """Why the case is too much for Oclgrind, if it is."""
    work = op.flops + _WORK_PER_ELEMENT * sum(t.stored_size for t in op.tensors.values())
    if work <= _OCLGRIND_WORK:
        return None
    return (
        f"is {work / _OCLGRIND_WORK:.3g} times the work that Oclgrind is given; use a smaller case"
    )


def _pattern_to_show(outcome: Outcome) -> str | None:
    """The first flaky pattern, else the first wrong one."""
    return min(outcome.failures, key=lambda name: not outcome.verdicts[name].flaky, default=None)


@dataclass(frozen=True)
class Checked:
    """A row, with what it was made from."""

    row: Row
    candidate: Candidate | None = None
    outcome: Outcome = field(default_factory=Outcome)
    timings: Sequence[Timing] = ()

    def with_row(self, *, selected: bool, remark: str = "") -> "Checked":
        message = "\n".join(filter(None, (self.row.message, remark)))
        return replace(self, row=replace(self.row, selected=selected, message=message))


@dataclass(frozen=True)
class CaseResult:
    position: int
    op: Op
    device: Device
    checks: Sequence[Checked]
    # What the user should hear beside the rows, such as a stale tuning entry.
    warnings: Sequence[str] = ()
    # A tuning file's choice was selected, whether or not it was among the kernels to run.
    tuned: bool = False
    # From a benchmark.
    calibration: Calibration | None = None

    @property
    def rows(self) -> list[Row]:
        return [check.row for check in self.checks]

    def with_rows(self, change: Callable[[Row], Row]) -> "CaseResult":
        return replace(self, checks=[replace(c, row=change(c.row)) for c in self.checks])

    @property
    def plans(self) -> list[Plan]:
        return [c.candidate.plan for c in self.checks if c.candidate and c.candidate.plan]


@dataclass(frozen=True)
class CaseCheck:
    op: Op
    device: Device
    settings: Settings
    supervisor: Supervisor

    def run(self, candidates: Sequence[Candidate], timing_rounds: int = 1) -> list[Checked]:
        """Judge eligible candidates, and time the right ones."""
        return run_together([(self, candidates)], timing_rounds)[0]

    def unrun(self, candidate: Candidate | None, status: Status, message: str) -> Checked:
        return self._checked(candidate, status, message, Outcome())

    def excess(self, candidate: Candidate) -> str | None:
        """Why the device is not given this kernel and case, if it is not."""
        device, selector = self.device.capabilities, self.settings.selector
        if device.is_oclgrind:
            return oclgrind_excess(self.op)
        if not (limit := self.settings.max_launch_ms):
            return None

        def takes(op: Op) -> bool:
            return any(each.eligible for each in selector.variants(op, device, candidate.kernel))

        return launch_excess(self.op, limit, takes, partial(self._clock_us, candidate))

    def _clock_us(self, candidate: Candidate, op: Op) -> float | None:
        """The kernel's time on another case. A driver's own timer may be wrong."""
        other = self.settings.selector.alike(candidate, op, self.device.capabilities)
        while other and other.plan:
            declared = op.declaring(other.arithmetic)
            job = Job(
                declared, (other.plan,), (op.typical.name,), self.settings.seed, timer=Timer.CLOCK
            )
            if isinstance(result := self.supervisor.run(job)[0], Lost):
                break
            if result.samples_us:
                return min(result.samples_us)
            other = self._refitted(other, op, result)
        return None

    def _refitted(self, candidate: Candidate, op: Op, outcome: Outcome) -> Candidate | None:
        """The kernel with smaller work-groups, if as built it allows only those."""
        if not (limit := outcome.exceeded_limit) or not limit.most_items:
            return None
        device = replace(self.device.capabilities, max_group_size=limit.most_items)
        smaller = self.settings.selector.alike(candidate, op, device)
        return smaller and replace(smaller, rank=candidate.rank)

    def concluded(self, candidate: Candidate, result: Outcome | Lost) -> Checked:
        if isinstance(result, Lost):
            return self.unrun(candidate, result.status, result.message)
        return self._checked(candidate, *self._conclusion(result), result)

    def within_limits(self, check: Checked) -> Checked:
        """The check itself, or that of its kernel planned for the limits that a build showed."""
        smaller = check.candidate and self._refitted(check.candidate, self.op, check.outcome)
        # A variant that was asked for must not give way to another.
        if not smaller or (self.settings.variant and smaller.variant != check.row.variant):
            return check
        return self.within_limits(self.run([smaller])[0])

    def job(self, ops: tuple[Op, ...], plans: tuple[Plan, ...], timing_rounds: int) -> Job:
        """`ops` has each plan's case: this one, in any layouts."""
        op = ops[0]
        settings, once = self.settings, self.device.capabilities.is_oclgrind
        repeats = _LARGE_CASE_REPEATS if is_large(op) else _REPEATS
        return Job(
            op,
            plans,
            self._patterns(),
            settings.seed,
            settings.given.arrays if settings.given else None,
            settings.keep_arrays,
            timing_rounds=timing_rounds if settings.timed and not once else 0,
            repeats=0 if once else repeats if settings.repeats is None else settings.repeats,
            once=once,
            laid_out=ops,
            spares_worker=settings.spares_workers,
            retried=settings.retried and not once,
        )

    def _patterns(self) -> tuple[str, ...]:
        if self.settings.given:
            return (GIVEN_INPUTS,)
        if wanted := self.settings.patterns:
            return tuple(each.name for each in self.op.patterns() if each.name in wanted)
        return usual_patterns(self.op)

    def _conclusion(self, outcome: Outcome) -> tuple[Status, str]:
        if outcome.exceeded_limit:
            return Status.SKIPPED, outcome.exceeded_limit.text
        if pattern := _pattern_to_show(outcome):
            others = ", ".join(name for name in outcome.failures if name != pattern)
            also = f"\nalso wrong on: {others}" if others else ""
            status = Status.FLAKY if outcome.flaky else Status.FAIL
            return status, f"pattern {pattern}: {outcome.failures[pattern]}{also}"
        ran = ", ".join(outcome.verdicts)
        if not any(verdict.informative for verdict in outcome.verdicts.values()):
            doubt = f"nothing was wrong, but on every pattern ({ran}) {NOT_INFORMATIVE}"
            return Status.INCONCLUSIVE, doubt
        if (coverage := min(verdict.coverage for verdict in outcome.verdicts.values())) < 1:
            return Status.PASS, f"huge case: judged {coverage:.1%} of the output, on {ran}"
        chosen_by_user = self.settings.given or self.settings.patterns
        if is_large(self.op) and not chosen_by_user:
            left_out = len(outcome.verdicts) < len(self.op.patterns())
            return Status.PASS, f"large case: ran only the patterns {ran}" * left_out
        return Status.PASS, ""

    def _checked(
        self, candidate: Candidate | None, status: Status, message: str, outcome: Outcome
    ) -> Checked:
        row = Row(
            case=self.op.id,
            op=self.op.name,
            dtype=self.op.dtype.value,
            layout=self.op.layout,
            kernel=candidate.kernel if candidate else None,
            variant=candidate.variant if candidate else "",
            selected=bool(candidate and candidate.selected),
            tuned=bool(candidate and candidate.tuned),
            status=status,
            message=message,
            error_ratio=max((v.error_ratio for v in outcome.verdicts.values()), default=None),
            time_us=median(outcome.samples_us) if outcome.samples_us else None,
            device=self.device.id,
            patterns=tuple(outcome.verdicts),
            samples_us=outcome.samples_us,
            plan=candidate.plan.digest if candidate and candidate.plan else None,
            replay=self._replay(candidate, outcome) if candidate and status in FAILURES else None,
            arithmetic=candidate.arithmetic.names if candidate else (),
        )
        return Checked(row, candidate, outcome)

    def _replay(self, candidate: Candidate, outcome: Outcome) -> str:
        settings = self.settings
        words = ["clverify", "run", self.op.id, "--kernel", candidate.kernel]
        if candidate.variant:
            words += ["--variant", candidate.variant]
        if settings.selector.reorder_inputs:
            words.append("--input-reorder")
        words += [*plugin_options(), *self.device.options]
        if settings.given:
            words += ["--inputs", str(settings.given.path)]
        else:
            words += ["--seed", str(settings.seed)]
            if pattern := _pattern_to_show(outcome):
                words += ["--pattern", pattern]
        if settings.repeats is not None:
            words += ["--repeats", str(settings.repeats)]
        if settings.timeout:
            words += ["--timeout", f"{settings.timeout:g}"]
        return shlex.join(words)


def run_together(
    cases: Sequence[tuple[CaseCheck, Sequence[Candidate]]], timing_rounds: int = 1
) -> list[list[Checked]]:
    """Judge and time eligible candidates of cases that differ only in layouts and padding.

    Those that declare the same arithmetic share their data and one pass of the reference.
    """
    results: dict[tuple[int, int], Outcome | Lost] = {}
    alike: dict[Arithmetic, dict[tuple[int, int], tuple[Op, Plan]]] = defaultdict(dict)
    for number, (case, candidates) in enumerate(cases):
        for index, candidate in enumerate(candidates):
            if excess := case.excess(candidate):
                results[number, index] = Lost(Status.SKIPPED, excess)
            elif candidate.plan:
                op = case.op.declaring(candidate.arithmetic)
                alike[candidate.arithmetic][number, index] = op, candidate.plan
    first = cases[0][0]
    for members in alike.values():
        ops, plans = zip(*members.values(), strict=True)
        job = first.job(ops, plans, timing_rounds)
        results.update(zip(members, first.supervisor.run(job), strict=True))
    return [
        [case.concluded(each, results[number, index]) for index, each in enumerate(candidates)]
        for number, (case, candidates) in enumerate(cases)
    ]
