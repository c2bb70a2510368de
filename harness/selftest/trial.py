"""Puts one mutant through the checks of a sweep, until one catches it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain, islice

from ...device.codegen.sizes import ceil_div
from ...device.plan import Plan
from ...device.runtime.faults import Stage
from ..engine.checking import CaseCheck, Checked
from ..engine.settings import Settings
from ..results.rows import Row
from ..results.statuses import FAILURES, UNVERIFIED, Severity, Status
from ..workers.parent.supervisor import Supervisor
from .allclose import passes_allclose
from .mutants import Mutant
from .targets import Target, Targets, aimed_at

_CASES_PER_SIMULATED_CASE = 4


class Fate(StrEnum):
    CAUGHT = "caught"
    CRASHED = "caught by a crash or hang"
    SIMULATED = "caught by Oclgrind"
    EQUIVALENT = "equivalent"
    SURVIVED = "survived"
    UNBUILDABLE = "does not build"
    UNUSED = "not compiled for any case"
    UNTESTED = "could not be tested"


CATCHES = (Fate.CAUGHT, Fate.CRASHED, Fate.SIMULATED)
COUNTED = (*CATCHES, Fate.EQUIVALENT, Fate.SURVIVED)
# Each of these takes one of the places in a sample.
DRAWN = (*COUNTED, Fate.UNTESTED)


@dataclass(frozen=True)
class MutantResult:
    mutant: Mutant
    fate: Fate
    cases_run: int = 0
    # For a catch, or for what could not be tested: where, and the row's message.
    evidence: str = ""
    # It was caught in another kernel that has the same line.
    elsewhere: bool = False
    # It was caught with the work sizes of a GPU, which a sweep on this device does not use.
    as_gpu: bool = False
    caught_by_allclose: bool | None = None
    # Of the row that caught it.
    severity: Severity | None = None
    wrong_patterns: tuple[str, ...] = ()


class MutantTester:
    """Every kernel's targets, on the real device and then on Oclgrind if it is used."""

    def __init__(
        self, targets: Mapping[str, Sequence[Targets]], settings: Settings, most_cases: int
    ) -> None:
        self._targets = targets
        self._settings = settings
        self._most_cases = most_cases
        self._own_cases = ceil_div(most_cases, 2)
        self._intact: dict[Target, bool] = {}
        self._intact_allclose: dict[Target, bool] = {}
        self.mutants = [mutant for real, *_ in targets.values() for mutant in real.mutants()]
        self._kernels_by_site = defaultdict(list)
        for mutant in self.mutants:
            self._kernels_by_site[mutant.site].append(mutant.kernel)

    def _real_targets(self, mutant: Mutant) -> Iterator[Target]:
        """Half are its own kernel's most varied. The rest come from any kernel with that line.

        A line of a header may do nothing in one kernel, such as add zero, and matter in another.
        """
        tried = []
        for target in islice(self._targets[mutant.kernel][0].compiling(mutant), self._own_cases):
            tried.append(target)
            yield target
        if tried:
            kernels = dict.fromkeys([mutant.kernel, *self._kernels_by_site[mutant.site]])
            rest = (t for name in kernels for t in self._targets[name][0].every() if t not in tried)
            yield from islice(aimed_at(mutant, tried[0].plan, rest), self._most_cases - len(tried))

    def _simulated_targets(self, mutant: Mutant) -> Iterator[Target]:
        most = ceil_div(self._most_cases, _CASES_PER_SIMULATED_CASE)
        for targets in self._targets[mutant.kernel][1:]:
            yield from islice(targets.compiling(mutant), most)

    def trial(self, mutant: Mutant, supervisors: Mapping[str, Supervisor]) -> MutantResult:
        """`supervisors` are by device id."""
        cases_run, ran_for_real, is_over_limit, obstacle = 0, False, False, ""
        for target in chain(self._real_targets(mutant), self._simulated_targets(mutant)):
            supervisor = supervisors[target.device.id]
            check = self._check(target, mutant.planted_in(target.plan), supervisor)
            row, evidence = check.row, f"{target}\n{check.row.message}"
            if row.status in FAILURES and row.stage is Stage.BUILD:
                # One that hangs the compiler would do so again on every case.
                if not cases_run or row.status is Status.TIMEOUT:
                    return MutantResult(mutant, Fate.UNBUILDABLE)
                continue  # a compiler's complaint is no credit to the harness
            if row.status in UNVERIFIED and not row.patterns:
                is_over_limit |= bool(check.outcome.exceeded_limit)
                obstacle = obstacle or ("" if check.outcome.exceeded_limit else evidence)
                continue
            if (fate := _catch(row, target)) and not self._passes_intact(target, supervisor):
                obstacle = obstacle or f"{target}\nthe intact kernel does not pass it either"
                continue
            cases_run += 1
            ran_for_real |= target.device == self._targets[mutant.kernel][0].device
            if fate:
                elsewhere = target.plan.kernel != mutant.kernel
                caught = MutantResult(mutant, fate, cases_run, evidence, elsewhere, target.as_gpu)
                return replace(caught, severity=row.severity, wrong_patterns=row.wrong_patterns)
        if obstacle and not ran_for_real:
            return MutantResult(mutant, Fate.UNTESTED, cases_run, obstacle)
        if not cases_run:
            return MutantResult(mutant, Fate.UNBUILDABLE if is_over_limit else Fate.UNUSED)
        return MutantResult(
            mutant, Fate.EQUIVALENT if mutant.equivalence else Fate.SURVIVED, cases_run
        )

    def _check(self, target: Target, plan: Plan, supervisor: Supervisor) -> Checked:
        check = CaseCheck(target.op, target.device, self._settings, supervisor)
        return check.run([replace(target.candidate, plan=plan)], timing_rounds=0)[0]

    def _passes_intact(self, target: Target, supervisor: Supervisor) -> bool:
        if target not in self._intact:
            row = self._check(target, target.plan, supervisor).row
            # A catch counts only against a control that ran.
            self._intact[target] = row.status not in FAILURES and bool(row.patterns)
        return self._intact[target]

    def caught_by_allclose(self, mutant: Mutant, supervisors: Mapping[str, Supervisor]) -> bool:
        """On the same cases of the real device, leaving out those where it rejects the kernel."""
        seed = self._settings.seed
        for target in self._real_targets(mutant):
            op, supervisor = target.op, supervisors[target.device.id]
            if not passes_allclose(
                op, mutant.planted_in(target.plan), target.candidate.stored, supervisor, seed
            ):
                supervisor.end_worker()  # a wrong kernel may have damaged it
                if target not in self._intact_allclose:
                    self._intact_allclose[target] = passes_allclose(
                        op, target.plan, target.candidate.stored, supervisor, seed
                    )
                if self._intact_allclose[target]:
                    return True
        return False


def _catch(row: Row, target: Target) -> Fate | None:
    judged_wrong = row.status in FAILURES and row.patterns
    if target.device.traits.finds_undefined_behaviour:
        # Its own crashes, and its slowness, say nothing about the mutant.
        return Fate.SIMULATED if judged_wrong else None
    if judged_wrong:
        return Fate.CAUGHT
    # A flaky row with no verdict passed alone, after another mutant had damaged its worker.
    return Fate.CRASHED if row.status in FAILURES and row.status is not Status.FLAKY else None
