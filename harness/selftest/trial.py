"""Puts one mutant through the checks of a sweep, until one catches it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice

from ...device.plan import Plan
from ..case_check import CaseCheck
from ..rows import FAILURES, Row, Status
from ..settings import Settings
from ..workers.messages import Activity
from ..workers.pool import Seat
from .allclose import passes_allclose
from .mutants import Mutant
from .targets import Target, Targets

# Oclgrind is slow, so it gets one case for this many on the real device.
_CASES_PER_SIMULATED_CASE = 4


class Fate(StrEnum):
    CAUGHT = "caught"
    CRASHED = "caught by a crash or hang"
    SIMULATED = "caught by Oclgrind"
    EQUIVALENT = "equivalent"
    SURVIVED = "survived"
    UNBUILDABLE = "does not build"
    UNUSED = "not compiled for any case"


CATCHES = (Fate.CAUGHT, Fate.CRASHED, Fate.SIMULATED)
COUNTED = (*CATCHES, Fate.EQUIVALENT, Fate.SURVIVED)


@dataclass(frozen=True)
class Trial:
    mutant: Mutant
    fate: Fate
    cases_run: int = 0
    # For a catch: where, and the row's message.
    evidence: str = ""
    caught_by_allclose: bool | None = None


class Bench:
    """One kernel's targets on each device, the real one first."""

    def __init__(self, targets: Sequence[Targets], settings: Settings, most_cases: int) -> None:
        self.targets = targets
        self._settings = settings
        self._most_cases = most_cases
        self._intact: dict[Target, bool] = {}
        self._intact_allclose: dict[Target, bool] = {}

    def trial(self, mutant: Mutant, seats: Mapping[str, Seat]) -> Trial:
        """`seats` are by device id."""
        limits = (self._most_cases, -(-self._most_cases // _CASES_PER_SIMULATED_CASE))
        cases_run = 0
        for targets, most in zip(self.targets, limits, strict=False):
            for target in islice(targets.compiling(mutant), most):
                seat = seats[target.device.id]
                row = self._row(target, mutant.planted_in(target.plan), seat)
                if row.status in FAILURES and row.message.startswith(Activity.BUILD):
                    if not cases_run:
                        return Trial(mutant, Fate.UNBUILDABLE)
                    continue  # a compiler's complaint is no credit to the harness
                cases_run += 1
                if row.status in FAILURES and self._passes_intact(target, seat):
                    evidence = f"{target}\n{row.message}"
                    return Trial(mutant, _catch(row, target), cases_run, evidence)
        if not cases_run:
            return Trial(mutant, Fate.UNUSED)
        return Trial(mutant, Fate.EQUIVALENT if mutant.equivalence else Fate.SURVIVED, cases_run)

    def _row(self, target: Target, plan: Plan, seat: Seat) -> Row:
        check = CaseCheck(target.op, target.device, self._settings, seat)
        return check.run([replace(target.candidate, plan=plan)], timing_rounds=0)[0].row

    def _passes_intact(self, target: Target, seat: Seat) -> bool:
        if target not in self._intact:
            self._intact[target] = self._row(target, target.plan, seat).status not in FAILURES
        return self._intact[target]

    def caught_by_allclose(self, mutant: Mutant, seats: Mapping[str, Seat]) -> bool:
        """On the same cases of the real device, leaving out those where it rejects the kernel."""
        seed = self._settings.seed
        for target in islice(self.targets[0].compiling(mutant), self._most_cases):
            op, seat = target.op, seats[target.device.id]
            if not passes_allclose(op, mutant.planted_in(target.plan), seat, seed):
                seat.end_worker()  # a wrong kernel may have damaged it
                if target not in self._intact_allclose:
                    self._intact_allclose[target] = passes_allclose(op, target.plan, seat, seed)
                if self._intact_allclose[target]:
                    return True
        return False


def _catch(row: Row, target: Target) -> Fate:
    if row.status not in (Status.FAIL, Status.FLAKY) or not row.patterns:
        return Fate.CRASHED
    return Fate.SIMULATED if target.device.capabilities.is_oclgrind else Fate.CAUGHT
