"""Runs chosen kernels on one case, and makes rows of the outcomes."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from ..device.plan import Plan
from ..device.selector import Candidate
from ..reference.op import Op
from .devices import Device
from .rows import FAILURES, Row, Status
from .settings import Settings
from .workers.messages import GIVEN_INPUTS, Job, Outcome
from .workers.pool import Lost, Seat

# Past either size a case is large, and runs only its op's essential patterns.
LARGE_FLOPS = 2 * 10**9
LARGE_ELEMENTS = 2**23


def is_large(op: Op) -> bool:
    return op.flops > LARGE_FLOPS or sum(t.size for t in op.tensors.values()) > LARGE_ELEMENTS


@dataclass(frozen=True)
class Checked:
    """A row, with what it was made from."""

    row: Row
    candidate: Candidate | None = None
    outcome: Outcome = field(default_factory=Outcome)

    def with_row(self, *, selected: bool, remark: str = "") -> "Checked":
        message = "\n".join(filter(None, (self.row.message, remark)))
        return replace(self, row=replace(self.row, selected=selected, message=message))


@dataclass(frozen=True)
class CaseResult:
    position: int
    op: Op
    checks: Sequence[Checked]
    # What the user should hear beside the rows, such as a stale tuning entry.
    warnings: Sequence[str] = ()
    # A tuning file's choice was selected, whether or not it was among the kernels to run.
    tuned: bool = False

    @property
    def rows(self) -> list[Row]:
        return [check.row for check in self.checks]

    @property
    def plans(self) -> list[Plan]:
        return [c.candidate.plan for c in self.checks if c.candidate and c.candidate.plan]


@dataclass(frozen=True)
class CaseCheck:
    op: Op
    device: Device
    settings: Settings
    seat: Seat

    def run(self, candidates: Sequence[Candidate], timing_rounds: int = 1) -> list[Checked]:
        """Judge eligible candidates against one pass of the reference, and time the right ones."""
        settings = self.settings
        job = Job(
            self.op,
            tuple(candidate.plan for candidate in candidates if candidate.plan),
            self._patterns(),
            settings.seed,
            settings.given.arrays if settings.given else None,
            settings.keep_arrays,
            timing_rounds,
        )
        return [
            self.unrun(candidate, result.status, result.message)
            if isinstance(result, Lost)
            else self._checked(candidate, *self._conclusion(result), result)
            for candidate, result in zip(candidates, self.seat.run(job), strict=True)
        ]

    def unrun(self, candidate: Candidate | None, status: Status, message: str) -> Checked:
        return self._checked(candidate, status, message, Outcome())

    def _patterns(self) -> tuple[str, ...]:
        if self.settings.given:
            return (GIVEN_INPUTS,)
        patterns = self.op.patterns()
        if self.settings.patterns:
            return tuple(p.name for p in patterns if p.name in self.settings.patterns)
        return tuple(p.name for p in patterns if p.essential or not is_large(self.op))

    def _conclusion(self, outcome: Outcome) -> tuple[Status, str]:
        if outcome.exceeded_limit:
            return Status.SKIPPED, outcome.exceeded_limit
        if outcome.failures:
            (pattern, failure), *others = outcome.failures.items()
            also = f"\nalso wrong on: {', '.join(name for name, _ in others)}" if others else ""
            return Status.FAIL, f"pattern {pattern}: {failure}{also}"
        ran = ", ".join(outcome.verdicts)
        if not any(verdict.informative for verdict in outcome.verdicts.values()):
            return Status.INCONCLUSIVE, (
                f"nothing was wrong, but on every pattern ({ran}) the results are nearly all zero "
                "or saturated, or the bound is too wide to tell right from wrong"
            )
        chosen_by_user = self.settings.given or self.settings.patterns
        if not chosen_by_user and len(outcome.verdicts) < len(self.op.patterns()):
            return Status.PASS, f"large case: ran only the patterns {ran}"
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
        )
        return Checked(row, candidate, outcome)

    def _replay(self, candidate: Candidate, outcome: Outcome) -> str:
        settings = self.settings
        words = ["clverify", "run", self.op.id, "--kernel", candidate.kernel]
        if candidate.variant:
            words += ["--variant", candidate.variant]
        if settings.selector.reorder_inputs:
            words.append("--input-reorder")
        words += ["--device", self.device.id]
        if settings.given:
            words += ["--inputs", str(settings.given.path)]
        else:
            words += ["--seed", str(settings.seed)]
            if outcome.failures:
                words += ["--pattern", next(iter(outcome.failures))]
        if settings.timeout:
            words += ["--timeout", f"{settings.timeout:g}"]
        return shlex.join(words)
