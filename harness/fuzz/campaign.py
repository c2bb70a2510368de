"""A campaign from beginning to end: its schedule, its search and its bug reports."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf
from time import monotonic

from ...reference.op import Op
from ..cases.fuzzed import Fuzzed
from ..cases.sources import stored_case
from ..common.errors import NotEstablishedError
from ..common.text import counted
from ..engine.assessment import assess
from ..engine.engine import Engine
from ..engine.methods import Method, Results, Work
from ..engine.pools import Pools
from ..engine.request import Request
from ..engine.resuming import require_same_cases, require_same_devices, settings_of, stopped_run
from ..engine.schedule import Schedule
from ..engine.settings import Settings
from ..gate.expectations import known_failures_of
from ..results.bug_reports import FOLDER
from ..results.findings import Finding
from ..results.run import Run
from ..results.statuses import FAILURES
from ..results.summary import explanation
from ..triage.evidence import Evidence
from ..triage.reproducers import reproducers
from ..triage.testbed import SHRINKING_SECONDS, Testbed
from ..workers.discovery import Inventory, chosen_device
from ..workers.parent.device import Device, simulator_among
from .drawing import drawn_cases, is_in
from .evidence import evidence_of
from .searching import FuzzResult, Search
from .steering import Steering

USUAL_SECONDS = 600
_NEWS_SECONDS = 30
# After a budget, the trials for all the bug reports take this share of it, or at least that long.
_SHARE_FOR_REPORTS, _LEAST_REPORT_SECONDS = 0.25, 240


def _drawn(settings: Settings, only: str | None) -> Iterator[Fuzzed]:
    return drawn_cases(
        settings.seed, only, has_plugins=any(settings.registry.given_plugins.values())
    )


def campaign_schedule(
    request: Request,
    installed: Inventory,
    named: Sequence[Fuzzed],
    count: int | None,
    only: str | None,
) -> Schedule:
    """Cases that are named or counted are planned. For a budget, they are drawn as it goes."""
    assert request.out
    settings, wanted = request.settings, next(iter(request.devices), None)
    facts, known = replace(request.facts, only=only), request.known
    if stopped := stopped_run(request.out, facts) if request.resume else None:
        settings, wanted = settings_of(stopped, settings), wanted or next(iter(stopped.devices))
        known, only = known_failures_of(stopped, settings.registry), stopped.facts.only
        facts = replace(facts, strict=facts.strict or stopped.facts.strict)
    devices = [] if request.on_cluster else [chosen_device(installed, wanted, request.site)]
    if simulator := simulator_among(devices):
        raise NotEstablishedError(f"{simulator.id} confirms what fuzzing finds; name a real device")
    whole: Sequence[Fuzzed] = named or list(islice(_drawn(settings, only), count or 0))
    if stopped:
        require_same_devices(stopped, devices)
        if whole:
            require_same_cases(stopped, whole)
        cases = [stored_case(case, settings.registry) for case in stopped.unfinished_cases]
    else:
        cases = [case for case in whole if is_in(request.shard, case)]
    return Schedule(
        cases=cases,
        whole_list=whole if request.shard else None,
        devices=devices,
        settings=replace(settings, witnesses=installed.devices),
        facts=replace(facts, seconds_left=0 if whole else request.budget or USUAL_SECONDS),
        known=known,
        out=request.out,
        overwrite=request.overwrite,
        stopped=stopped,
    )


class Campaign:
    """It keeps the run's facts abreast of a search, and says how that goes."""

    def __init__(self, engine: Engine, seconds: float = inf) -> None:
        self._engine, self._start = engine, monotonic()
        rows = [row for row in engine.run.rows if row.op == Fuzzed.name]
        self._end = self._start + (engine.facts.seconds_left or seconds)
        known = engine.schedule.known
        devices = {each.id: each.capabilities for each in engine.schedule.devices}
        listed = known.causes_on(devices) if known else []
        self._steering = Steering((*listed, *engine.facts.causes), rows)
        self.search = Search(self._steering, self._end, has_known_failures=bool(known))
        self._done, self._told = len(rows), {row.kernel for row in rows if row.plan}
        # Those that gave results, which on a cluster are known only then.
        self._devices: dict[str, Device] = {each.id: each for each in engine.schedule.devices}

    def run_planned(self, method: Method, among: Sequence[Op] | None = None) -> None:
        """`method` is its own search, or that on a cluster."""
        self._engine.drive(partial(self._followed, method), among, shows_failures=False)

    def run_budget(self) -> None:
        engine = self._engine
        run, settings = engine.run, engine.schedule.settings
        done = {each.case for each in run.cases}
        cases = (
            c for c in _drawn(settings, run.facts.only) if is_in(run.shard, c) and c.id not in done
        )
        engine.add_cases(partial(self._followed, partial(self.search.of_endless, cases)))
        engine.state(seconds_left=max(0.0, self._end - monotonic()))

    def _followed(self, method: Method, pools: Pools, work: Work, settings: Settings) -> Results:
        engine, next_news = self._engine, monotonic() + _NEWS_SECONDS
        with closing(method(pools, work, settings)) as results:
            for result in results:
                self._devices.setdefault(result.device.id, result.device)
                if not work:  # the search's own steering is in another process
                    self._steering.count(result.rows)
                if isinstance(result, FuzzResult) and (cause := result.cause):
                    self._steering.causes.setdefault(cause.name, cause)
                    if cause.name not in (each.name for each in engine.facts.causes):
                        engine.state(causes=(*engine.facts.causes, cause))
                yield result
                self._done += 1
                (row,) = result.rows
                if row.status in FAILURES and row.plan and row.kernel not in self._told:
                    self._told.add(row.kernel)
                    if known := engine.schedule.known:
                        row = known.marked(row, result.device.capabilities)
                    engine.listener.say(explanation(row))
                if monotonic() > next_news:
                    next_news = monotonic() + _NEWS_SECONDS
                    self._report()

    def _report(self) -> None:
        engine, found = self._engine, counted(len(self._told), "cause")
        if engine.facts.seconds_left:
            engine.state(seconds_left=max(1.0, self._end - monotonic()))
        done = counted(self._done, "kernel")
        engine.listener.say(f"{monotonic() - self._start:.0f} s: {done}, {found}")

    def file_reports(self, installed: Inventory) -> None:
        """A device of a cluster is out of reach, so its reports have no further trials."""
        engine, run = self._engine, self._engine.run
        if not engine.schedule.stopped:
            shutil.rmtree(run.path.with_name(FOLDER), ignore_errors=True)
        findings = assess(run).findings
        if not findings:
            return
        seconds = max(_LEAST_REPORT_SECONDS, _SHARE_FOR_REPORTS * (self._end - self._start))
        testbed = Testbed(
            pools=engine.pools,
            device=self._devices[findings[0].rows[0].device],
            installed=installed.devices,
            settings=engine.schedule.settings,
            shrinking_seconds=SHRINKING_SECONDS,
            tries_until=monotonic() + seconds,
            may_launch=bool(engine.schedule.devices),
            say=engine.listener.say,
        )

        def on_its_device(finding: Finding, run: Run, own: Testbed) -> Evidence | None:
            device = self._devices[finding.rows[0].device]
            return evidence_of(finding, run, replace(own, device=device))

        engine.state(bug_reports=tuple(reproducers(findings, run, testbed, on_its_device)))
