"""Runs what a qualification still lacks, as far as its budget goes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import inf
from time import monotonic

from ...reference.op import Op
from ..bench.benchmark import Bench
from ..common.text import counted
from ..engine.assessment import phase_of_cases
from ..engine.engine import Engine
from ..engine.methods import Results, Work
from ..engine.pools import Pools
from ..engine.settings import Settings
from ..engine.sweep import sweep
from ..probes.catalogue import probes_of
from ..probes.probing import run_probes
from ..results.diagnosis import was_not_run
from ..results.summary import Summary
from .phases import GIVEN, SHARES, SOAK, SPEED, soak_repeats

# Of the budget, once something has failed.
_SHARE_FOR_TRIAGE = 0.25
# A phase can do nothing in less.
_LEAST_SECONDS = 3
# Time that a phase did not need goes round again.
_ROUNDS = 3
_TIMED_AT_A_TIME = 4


class Qualification:
    def __init__(self, engine: Engine, budget: float | None, start: float) -> None:
        """`start` is by `time.monotonic`."""
        self._engine = engine
        self._budget = budget
        self.end = start + budget if budget else inf
        (self._device,) = engine.schedule.devices
        self._say = engine.listener.say
        engine.pools.health(self._device).in_doubt = True
        self._cases: dict[str, list[Op]] = {name: [] for name in SHARES}
        phases = phase_of_cases(engine.run)
        for op in engine.schedule.cases:
            self._cases[phases[op.id]].append(op)

    def complete(self) -> None:
        self._probe()
        for _ in range(_ROUNDS if self._budget else 1):
            waiting = [name for name in SHARES if self._missing(name)]
            for place, name in enumerate(waiting):
                self._phase(name, SHARES[name] / sum(SHARES[each] for each in waiting[place:]))

    def _missing(self, phase: str) -> Sequence[Op]:
        return self._engine.missing(self._cases[phase])[self._device]

    def _probe(self) -> None:
        engine, probes = self._engine, probes_of(self._device.capabilities)
        results = {result.name: result for result in engine.facts.probes}
        if not (missing := [probe for name, probe in probes.items() if name not in results]):
            return
        self._say(f"probes: {len(missing)}")
        pools = engine.pools.until(self.end if self._budget else None)
        probed = run_probes(pools, missing, self._device, engine.schedule.settings)
        with engine.surviving(), closing(probed):
            for result in (each.result for each in probed if not was_not_run(each.result)):
                results[result.name] = result
                engine.state(probes=tuple(results[name] for name in probes if name in results))
                if result.failed:
                    self._say(str(result))

    def _phase(self, name: str, share: float) -> None:
        engine, run = self._engine, self._engine.run
        has_failures = Summary(run.rows).failed or any(each.failed for each in run.facts.probes)
        kept = _SHARE_FOR_TRIAGE * (self._budget or 0) * has_failures
        seconds = share * (self.end - kept - monotonic())
        if seconds < _LEAST_SECONDS or run.facts.device_lost:
            return
        cases = self._missing(name)
        limit = f", for {seconds:.0f} s" if self._budget else ""
        self._say(f"{name}: {counted(len(cases), 'case')}{limit}")
        deadline = monotonic() + seconds if self._budget else None
        engine.drive(partial(self._results, name), cases, deadline=deadline)

    def _results(self, phase: str, pools: Pools, work: Work, settings: Settings) -> Results:
        if phase == SPEED:
            at_a_time = _TIMED_AT_A_TIME if self._budget else len(work[self._device])
            bench = Bench(cases_at_a_time=at_a_time, say=self._say)
            return bench(pools, work, replace(settings, selected_only=True))
        if phase == SOAK:
            settings = replace(settings, repeats=soak_repeats(self._device.capabilities))
        # Timing makes the other workers wait, so only the user's own cases get a time.
        return sweep(pools, work, replace(settings, timed=phase == GIVEN))
