"""Puts one mutant through the checks of a sweep, until one catches it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain, islice

from ...device.plan import Plan
from ..case_check import CaseCheck
from ..rows import FAILURES, Row, Status
from ..settings import Settings
from ..workers.messages import Activity
from ..workers.pool import Seat
from .allclose import passes_allclose
from .mutants import Mutant
from .targets import Target, Targets

# For this many cases of a mutant's own kernel, other kernels get one, and so does Oclgrind.
_CASES_PER_SHARED_CASE = 2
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
    # It was caught only in another kernel that has the same line.
    elsewhere: bool = False
    caught_by_allclose: bool | None = None


class Bench:
    """Every kernel's targets, on the real device and then on Oclgrind if it is used."""

    def __init__(
        self, targets: Mapping[str, Sequence[Targets]], settings: Settings, most_cases: int
    ) -> None:
        self._targets = targets
        self._settings = settings
        self._most_cases = most_cases
        self._intact: dict[Target, bool] = {}
        self._intact_allclose: dict[Target, bool] = {}
        self.mutants = [mutant for real, *_ in targets.values() for mutant in real.mutants()]
        self._kernels_by_site = defaultdict(list)
        for mutant in self.mutants:
            self._kernels_by_site[mutant.site].append(mutant.kernel)

    def _real_targets(self, mutant: Mutant) -> Iterator[Target]:
        """Those of its own kernel, then of the others that an edit of that file would reach.

        A line of a header may do nothing in one kernel, such as add zero, and matter in another.
        """
        own, *others = (
            self._targets[kernel][0].compiling(mutant)
            for kernel in dict.fromkeys([mutant.kernel, *self._kernels_by_site[mutant.site]])
        )
        if first := next(own, None):
            yield from islice(chain([first], own), self._most_cases)
            yield from islice(_in_turn(others), -(-self._most_cases // _CASES_PER_SHARED_CASE))

    def _simulated_targets(self, mutant: Mutant) -> Iterator[Target]:
        most = -(-self._most_cases // _CASES_PER_SIMULATED_CASE)
        for targets in self._targets[mutant.kernel][1:]:
            yield from islice(targets.compiling(mutant), most)

    def trial(self, mutant: Mutant, seats: Mapping[str, Seat]) -> Trial:
        """`seats` are by device id."""
        cases_run = 0
        for target in chain(self._real_targets(mutant), self._simulated_targets(mutant)):
            seat = seats[target.device.id]
            row = self._row(target, mutant.planted_in(target.plan), seat)
            if row.status in FAILURES and row.message.startswith(Activity.BUILD):
                if not cases_run:
                    return Trial(mutant, Fate.UNBUILDABLE)
                continue  # a compiler's complaint is no credit to the harness
            cases_run += 1
            if row.status in FAILURES and self._passes_intact(target, seat):
                elsewhere = target.plan.kernel != mutant.kernel
                evidence = f"{target}\n{row.message}"
                return Trial(mutant, _catch(row, target), cases_run, evidence, elsewhere)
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
        for target in self._real_targets(mutant):
            op, seat = target.op, seats[target.device.id]
            if not passes_allclose(op, mutant.planted_in(target.plan), seat, seed):
                seat.end_worker()  # a wrong kernel may have damaged it
                if target not in self._intact_allclose:
                    self._intact_allclose[target] = passes_allclose(op, target.plan, seat, seed)
                if self._intact_allclose[target]:
                    return True
        return False


def _in_turn(iterators: Iterable[Iterator[Target]]) -> Iterator[Target]:
    waiting = deque(iterators)
    while waiting:
        if target := next(iterator := waiting.popleft(), None):
            waiting.append(iterator)
            yield target


def _catch(row: Row, target: Target) -> Fate:
    if row.status not in (Status.FAIL, Status.FLAKY) or not row.patterns:
        return Fate.CRASHED
    return Fate.SIMULATED if target.device.capabilities.is_oclgrind else Fate.CAUGHT
