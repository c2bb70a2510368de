"""A sweep: select kernels for each case, check them on workers, and make rows of the outcomes."""

import shlex
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from ..device.binary_cache import BinaryCache, cache_folder
from ..device.kernel import Kernel
from ..device.plan import Plan
from ..device.registry import KERNELS
from ..device.selector import Candidate, select
from ..reference.errors import choose
from ..reference.op import Op
from ..reference.patterns import Arrays
from .cases import alternatives
from .devices import Device
from .rows import FAILURES, Row, Status
from .workers.messages import GIVEN_INPUTS, Job, Outcome
from .workers.pool import Lost, Pool, Seat
from .workers.resources import default_memory, usable_cores

# Past either size a case is large, and runs only its op's essential patterns.
LARGE_FLOPS = 2 * 10**9
LARGE_ELEMENTS = 2**23
MAX_SEED = 2**32 - 1
_MOST_DEFAULT_JOBS = 16


@dataclass(frozen=True)
class GivenInputs:
    path: Path
    arrays: Arrays


@dataclass(frozen=True, kw_only=True)
class Settings:
    seed: int = 0
    jobs: int | None = None
    timeout: float | None = None
    memory: int | None = None
    # Names to restrict the sweep to; empty means all.
    kernels: Collection[str] = ()
    patterns: Collection[str] = ()
    selected_only: bool = False
    given: GivenInputs | None = None
    keep_arrays: bool = False
    registry: Sequence[Kernel[Any]] = KERNELS


@dataclass(frozen=True)
class CaseResult:
    position: int
    op: Op
    rows: list[Row] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)


def kernel_names(texts: Sequence[str]) -> list[str]:
    """Read `--kernel` values, each one name or several with commas."""
    known = [kernel.name for kernel in KERNELS]
    return [choose(name, known, "kernel") for t in texts for name in alternatives("--kernel", t)]


def sweep(
    cases: Sequence[Op], device: Device, settings: Settings
) -> Generator[CaseResult, None, None]:
    """Each case's result as it arrives. Closing the iterator ends the workers."""
    BinaryCache(cache_folder()).trim()
    jobs = min(settings.jobs or min(usable_cores(), _MOST_DEFAULT_JOBS), len(cases))
    pool = Pool(device, jobs, settings.memory or default_memory(), settings.timeout)

    def check(seat: Seat, numbered: tuple[int, Op]) -> CaseResult:
        return _CaseCheck(*numbered, device, settings).run(seat)

    return pool.map(check, enumerate(cases))


def is_large(op: Op) -> bool:
    tensors = (op.input_tensors | op.output_tensors).values()
    return op.flops > LARGE_FLOPS or sum(tensor.size for tensor in tensors) > LARGE_ELEMENTS


class _CaseCheck:
    def __init__(self, position: int, op: Op, device: Device, settings: Settings) -> None:
        self._op = op
        self._device = device
        self._settings = settings
        self._result = CaseResult(position, op)

    def run(self, seat: Seat) -> CaseResult:
        settings, result = self._settings, self._result
        candidates = select(self._op, self._device.capabilities, settings.registry)
        named = [c for c in candidates if c.kernel in settings.kernels or not settings.kernels]
        chosen = [c for c in named if c.eligible and (c.selected or not settings.selected_only)]
        result.plans.extend(c.plan for c in chosen if c.plan)
        given = settings.given.arrays if settings.given else None
        job = Job(
            self._op, (*result.plans,), self._patterns(), settings.seed, given, settings.keep_arrays
        )
        for candidate, outcome in zip(chosen, seat.run(job), strict=True):
            if isinstance(outcome, Lost):
                self._add_row(candidate, outcome.status, outcome.message)
            else:
                result.outcomes[candidate.kernel] = outcome
                self._add_row(candidate, *self._conclusion(outcome), outcome)
        if settings.kernels:
            for candidate in named:
                if not candidate.eligible and not settings.selected_only:
                    self._add_row(candidate, Status.UNSUPPORTED, candidate.reason)
        elif not chosen:
            reasons = "\n".join(f"{c.kernel}: {c.reason}" for c in candidates)
            self._add_row(None, Status.UNSUPPORTED, reasons or "the op has no kernel")
        return result

    def _patterns(self) -> tuple[str, ...]:
        if self._settings.given:
            return (GIVEN_INPUTS,)
        patterns = self._op.patterns()
        if self._settings.patterns:
            return tuple(p.name for p in patterns if p.name in self._settings.patterns)
        return tuple(p.name for p in patterns if p.essential or not is_large(self._op))

    def _conclusion(self, outcome: Outcome) -> tuple[Status, str]:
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
        chosen_by_user = self._settings.given or self._settings.patterns
        if not chosen_by_user and len(outcome.verdicts) < len(self._op.patterns()):
            return Status.PASS, f"large case: ran only the patterns {ran}"
        return Status.PASS, ""

    def _add_row(
        self,
        candidate: Candidate | None,
        status: Status,
        message: str,
        outcome: Outcome | None = None,
    ) -> None:
        outcome = outcome or Outcome()
        row = Row(
            case=self._op.id,
            op=self._op.name,
            dtype=self._op.dtype.value,
            layout=self._op.layout,
            kernel=candidate.kernel if candidate else None,
            selected=bool(candidate and candidate.selected),
            status=status,
            message=message,
            error_ratio=max((v.error_ratio for v in outcome.verdicts.values()), default=None),
            time_us=median(outcome.samples_us) if outcome.samples_us else None,
            device=self._device.id,
            patterns=tuple(outcome.verdicts),
            samples_us=outcome.samples_us,
            plan=candidate.plan.digest if candidate and candidate.plan else None,
            replay=self._replay(candidate, outcome) if candidate and status in FAILURES else None,
        )
        self._result.rows.append(row)

    def _replay(self, candidate: Candidate, outcome: Outcome) -> str:
        settings = self._settings
        words = ["clverify", "run", self._op.id, "--kernel", candidate.kernel]
        words += ["--device", self._device.id]
        if settings.given:
            words += ["--inputs", str(settings.given.path)]
        else:
            words += ["--seed", str(settings.seed)]
            if outcome.failures:
                words += ["--pattern", next(iter(outcome.failures))]
        if settings.timeout:
            words += ["--timeout", f"{settings.timeout:g}"]
        return shlex.join(words)
