"""Runs what a qualification still lacks, as far as its budget goes, and stores each result."""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from math import inf
from time import monotonic

from ...reference.op import Op
from ..bench.benchmark import Bench
from ..cases.language import parse_case
from ..common.errors import NotEstablishedError, OutOfTimeError
from ..common.text import counted
from ..engine.assessment import phase_of_cases
from ..engine.checking import CaseResult
from ..engine.settings import Settings
from ..engine.sweep import sweep
from ..probes.catalogue import probes_of
from ..probes.probing import run_probes
from ..results.rows import FAILURES
from ..results.run import Run
from ..results.run_files.writing import RunWriter
from ..results.summary import Summary
from ..workers.discovery import Device
from ..workers.parent.health import NOT_RUN, Health
from .phases import GIVEN, SHARES, SOAK, SPEED, soak_repeats

# Of the budget, once something has failed.
_SHARE_FOR_TRIAGE = 0.25
# A phase can do nothing in less.
_LEAST_SECONDS = 3
# Time that a phase did not need goes round again.
_ROUNDS = 3
_TIMED_AT_A_TIME = 4


@dataclass
class Qualification:
    run: Run
    writer: RunWriter
    device: Device
    settings: Settings
    budget: float | None
    # By `time.monotonic`.
    start: float
    say: Callable[[str], None]
    # Given a number of cases, gives the function that shows each result.
    progress: Callable[[int], AbstractContextManager[Callable[[CaseResult], None]]]

    def __post_init__(self) -> None:
        run, self._health = self.run, Health(in_doubt=True)
        self._has_failures = any(p.failed for p in run.probes) or Summary(run.rows).failed
        self._missing: dict[str, dict[str, Op]] = {name: {} for name in SHARES}
        phases = phase_of_cases(run)
        for case in run.unfinished_cases:
            self._missing[phases[case]][case] = parse_case(case)

    @property
    def end(self) -> float:
        return self.start + self.budget if self.budget else inf

    def complete(self) -> None:
        self.writer.set_fact("device_lost", None)
        try:
            self._probe()
            for _ in range(_ROUNDS if self.budget else 1):
                waiting = [name for name, cases in self._missing.items() if cases]
                for place, name in enumerate(waiting):
                    self._phase(name, SHARES[name] / sum(SHARES[each] for each in waiting[place:]))
        except NotEstablishedError as error:
            # A device that was listed is dead, or fails as its ceilings are measured.
            self.writer.set_fact("device_lost", str(error))

    def _within(self, deadline: float) -> Settings:
        return replace(
            self.settings, deadline=deadline if self.budget else None, health=self._health
        )

    def _probe(self) -> None:
        probes = probes_of(self.device.capabilities)
        results = {result.name: result for result in self.run.probes}
        if not (missing := [probe for name, probe in probes.items() if name not in results]):
            return
        self.say(f"probes: {len(missing)}")
        probed = run_probes(missing, self.device, self._within(self.end))
        with suppress(OutOfTimeError), closing(probed):
            for result in (each.result for each in probed if each.performed != NOT_RUN):
                results[result.name] = result
                self.writer.set_fact("probes", [vars(results[n]) for n in probes if n in results])
                self._has_failures |= result.failed
                if result.failed:
                    self.say(str(result))

    def _phase(self, name: str, share: float) -> None:
        kept = _SHARE_FOR_TRIAGE * (self.budget or 0) * self._has_failures
        if (seconds := share * (self.end - kept - monotonic())) < _LEAST_SECONDS:
            return
        cases = list(self._missing[name].values())
        self.say(
            f"{name}: {counted(len(cases), 'case')}" + f", for {seconds:.0f} s" * bool(self.budget)
        )
        results = self._results(name, cases, self._within(monotonic() + seconds))
        with suppress(OutOfTimeError), self.progress(len(cases)) as show, closing(results):
            for result in results:
                self.writer.add(result)
                del self._missing[name][result.op.id]
                self._has_failures |= any(row.status in FAILURES for row in result.rows)
                show(result)

    def _results(
        self, name: str, cases: Sequence[Op], settings: Settings
    ) -> Generator[CaseResult, None, None]:
        if name == SOAK:
            settings = replace(settings, repeats=soak_repeats(self.device.capabilities))
        if name != SPEED:
            # Timing makes the other workers wait, so only the user's own cases get a time.
            yield from sweep(cases, self.device, replace(settings, timed=name == GIVEN))
            return
        yield from Bench(
            device=self.device,
            settings=replace(settings, selected_only=True),
            cases_at_a_time=_TIMED_AT_A_TIME if self.budget else len(cases),
            say=self.say,
        ).results(cases)
