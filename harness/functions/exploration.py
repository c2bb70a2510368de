"""Explores a function: finds its cases, judges it on each, and shrinks what fails."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import indent
from time import monotonic
from traceback import extract_tb
from typing import NamedTuple

from ...device.runtime.faults import Fault, FaultKind, Stage
from ...reference.bounds.arithmetic import Arithmetic
from ...reference.errors import InputError
from ...reference.op import Op
from ..cases.exploring.design import DEFAULT_BUDGET, explored_cases
from ..cases.exploring.search import NothingAcceptedError
from ..cases.resizing import elements
from ..cases.shrinking import Shrinker
from ..common.text import counted
from ..results.diagnosis import Diagnosis
from ..results.reach import Reach
from ..results.statuses import FAILURES, Severity, Status
from ..verdict.judging import Judgement, judgement_of
from .checking import FunctionCheck
from .signature import Signature

_MOST_SHRUNK, _SHRINKING_SECONDS = 4, 10
# The budget is spent by estimates. A function that is far slower than they say is stopped.
_LEAST_PATIENCE_SECONDS, _PATIENCE = 60, 2


@dataclass(frozen=True, kw_only=True)
class Exploration:
    # `pass`, `fail` or `inconclusive`.
    status: Status
    # For a failure: the gravest kind, and the declarations under which every case passes.
    severity: Severity | None
    passes_with: tuple[str, ...]
    # One for each case, and the smallest for each kind of failure, the gravest first.
    judgements: Sequence[Judgement]
    failures: Sequence[Judgement]
    reached: str
    warnings: Sequence[str]

    def __str__(self) -> str:
        lines = [f"{each.case}\n{indent(each.message, '  ')}" for each in self.failures]
        counts = Counter(each.status for each in self.judgements)
        summary = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
        if self.passes_with:
            summary += f"; passes with arithmetic={','.join(self.passes_with)}"
        lines += [f"{counted(len(self.judgements), 'case')}: {summary}", self.reached]
        return "\n".join([*lines, *(f"warning: {text}" for text in self.warnings)])


class _Result(NamedTuple):
    op: Op
    diagnosis: Diagnosis
    error_ratio: float = 0
    uninformative: tuple[str, ...] = ()

    @property
    def kind(self) -> tuple[object, ...]:
        found = self.diagnosis
        return found.status, found.fault, found.severity, found.passes_with

    @property
    def judgement(self) -> Judgement:
        return judgement_of(self.op, self.diagnosis, self.error_ratio)


class Explorer:
    def __init__(self, signature: Signature, check: FunctionCheck, arithmetic: Arithmetic) -> None:
        self._signature, self._check, self._arithmetic = signature, check, arithmetic
        self._needed = Arithmetic.STANDARD

    def explored(self, name: str, budget: float | None) -> Exploration:
        try:
            cases = explored_cases(self._signature.space, budget)
        except NothingAcceptedError as refusal:
            raise InputError(f"exploring found no case that {name} takes: {refusal}") from None
        seconds = max(_LEAST_PATIENCE_SECONDS, _PATIENCE * (budget or DEFAULT_BUDGET))
        deadline = monotonic() + seconds
        results = [self._result(op) for op in cases if monotonic() < deadline]
        failed = [each for each in results if each.diagnosis.status in FAILURES]
        judged = [each for each in results if each.diagnosis.status in (Status.PASS, Status.FAIL)]
        reach = replace(
            Reach.of(name, [each.op for each in judged]),
            uninformative=dict(Counter(n for each in judged for n in each.uninformative)),
        )
        warnings = [*self._signature.warnings(), *reach.warnings()]
        if left := len(cases) - len(results):
            warnings.append(
                f"{counted(left, 'case')} did not run in {seconds:g} s; raise the budget"
            )
        is_whole = bool(judged) and not left
        grades = [each.diagnosis.grade for each in failed]
        is_mendable = all(each.needs for each in grades) and any(
            each.passes_with for each in grades
        )
        needs = Arithmetic.parse(name for each in grades for name in each.needs.names)
        return Exploration(
            status=Status.FAIL if failed else Status.PASS if is_whole else Status.INCONCLUSIVE,
            severity=min(failed, key=_mildness).diagnosis.severity if failed else None,
            passes_with=needs.names if is_mendable else (),
            judgements=[each.judgement for each in results],
            failures=[each.judgement for each in self._smallest(failed)],
            reached=str(reach),
            warnings=warnings,
        )

    def _result(self, case: Op) -> _Result:
        op = case.declaring(self._arithmetic)
        try:
            found, notes = self._check.verdicts(op, self._needed)
        except NotImplementedError as error:
            return _Result(op, Diagnosis.remarking(Status.UNSUPPORTED, str(error)))
        except Exception as error:
            fault = Fault(FaultKind.ERROR, _raised(error))
            return _Result(op, Diagnosis(Status.ERROR, (fault,), Stage.SELECTION))
        diagnosis = found.diagnosis(op)
        self._needed |= diagnosis.grade.needs
        if diagnosis.status is Status.FAIL:
            diagnosis = diagnosis.noting(*(f"note: {text}" for text in notes))
        return _Result(op, diagnosis, found.error_ratio or 0, found.uninformative)

    def _smallest(self, failed: Sequence[_Result]) -> Iterator[_Result]:
        kinds = defaultdict(list)
        for each in failed:
            kinds[each.kind].append(each)
        groups = sorted(kinds.values(), key=lambda group: (_mildness(group[0]), -len(group)))
        for group in groups[:_MOST_SHRUNK]:
            yield self._shrunk(min(group, key=lambda each: elements(each.op)))

    def _shrunk(self, failure: _Result) -> _Result:
        found, takes = [failure], self._signature.takes

        def fails(op: Op) -> bool | None:
            if not takes(op):
                return None
            if is_alike := (result := self._result(op)).kind == failure.kind:
                found.append(result)
            return is_alike

        start = failure.op.declaring(Arithmetic.STANDARD)
        Shrinker(start, fails, monotonic() + _SHRINKING_SECONDS, takes).shrink()
        return found[-1]


def _mildness(result: _Result) -> int:
    return (result.diagnosis.severity or Severity.WRONG).mildness


def _raised(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    frame = extract_tb(error.__traceback__)[-1]
    return f"raised {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
