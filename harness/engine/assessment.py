"""The verdict on a run, with its reasons."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.text import counted
from ..gate.comparison import Change, Comparison
from ..results.findings import Finding, findings_of
from ..results.rows import FAILURES, UNVERIFIED
from ..results.run import Run
from ..results.summary import ExitCode, Summary

PROBES = "probes"


class PhaseTally(NamedTuple):
    name: str
    # Of probes, or of cases.
    planned: int
    done: int
    # Of probes, or of rows.
    results: int
    failed: int
    unverified: int


@dataclass(frozen=True)
class Assessment:
    run: Run
    verdict: str
    code: ExitCode
    reasons: list[str]
    findings: list[Finding]
    phases: list[PhaseTally] = field(default_factory=list)
    comparison: Comparison | None = None


def phase_of_cases(run: Run) -> dict[str, str]:
    """A qualification's cases are stored phase by phase."""
    names = (n for n, count in run.facts["stages"].items() if n != PROBES for _ in range(count))
    return {each.case: name for each, name in zip(run.cases, names, strict=False)}


def _tallies(run: Run) -> Iterator[PhaseTally]:
    phases, probes = phase_of_cases(run), run.probes
    left_out = Counter(map(phases.get, run.unfinished_cases))
    for name, planned in run.facts["stages"].items():
        if name == PROBES:
            failed, unverified = sum(p.failed for p in probes), sum(p.unverified for p in probes)
            yield PhaseTally(name, planned, len(probes), len(probes), failed, unverified)
        else:
            own = [row.status for row in run.rows if phases.get(row.case) == name]
            counts = (sum(each in kind for each in own) for kind in (FAILURES, UNVERIFIED))
            yield PhaseTally(name, planned, planned - left_out[name], len(own), *counts)


def _gaps(phases: list[PhaseTally]) -> Iterator[str]:
    if parts := [
        f"{s.planned - s.done} of {s.planned} in {s.name}" for s in phases if s.done < s.planned
    ]:
        yield f"left out: {', '.join(parts)}; --resume runs them"
    if parts := [f"{each.unverified} in {each.name}" for each in phases if each.unverified]:
        yield f"unverified: {', '.join(parts)}"


def _qualification(run: Run, findings: list[Finding], comparison: Comparison | None) -> Assessment:
    phases, lost = list(_tallies(run)), run.facts["device_lost"]
    faults = [*[lost] * bool(lost), *map(str, findings)]
    slower = sum(pair.blocks for pair in comparison.speeds) if comparison else 0
    gaps = list(_gaps(phases))
    reasons = [
        *faults,
        *[f"slower than the baseline in {counted(slower, 'row')}"] * bool(slower),
        *gaps,
    ]
    verdict, code = "qualified", ExitCode.PASSED
    if faults:
        verdict, code = "not qualified", ExitCode.FAILED
    elif gaps:
        verdict, code = "incomplete", ExitCode.NOT_ESTABLISHED
    if slower and not faults:
        code = ExitCode.SLOWER
    if not run.cases:
        reasons.append("only the probes were asked for")
    return Assessment(run, verdict, code, reasons, findings, phases, comparison)


def assess(run: Run, comparison: Comparison | None = None) -> Assessment:
    """`comparison` has the run as its new one."""
    findings = findings_of(run.rows, run.probes)
    if run.is_qualification:
        return _qualification(run, findings, comparison)
    doubt = run.doubt()
    if comparison:
        code, verdict = comparison.outcome()
    elif Summary(run.rows).failed:
        verdict, code = "failed", ExitCode.FAILED
    else:
        verdict, code = (
            ("not established", ExitCode.NOT_ESTABLISHED) if doubt else ("passed", ExitCode.PASSED)
        )
    reasons = [*map(str, findings), *filter(None, [doubt])]
    return Assessment(run, verdict, code, reasons, findings, comparison=comparison)


def without_unrun(comparison: Comparison) -> Comparison:
    """What a qualification left out is no lost coverage, and what it did not time has no speed."""
    reached = {row.case for row in comparison.new.rows}
    comparison.differences = [
        each
        for each in comparison.differences
        if each.change is not Change.LOST or each.row.case in reached
    ]
    comparison.speeds = [pair for pair in comparison.speeds if pair.new.time_us]
    return comparison


def driver_changes(old: Run, new: Run) -> Iterator[str]:
    """In what the device advertises, and in the probes."""
    before, after = ({n for d in run.devices.values() for n in d.extensions} for run in (old, new))
    yield from (f"{name} is no longer advertised" for name in sorted(before - after))
    yield from (f"{name} is newly advertised" for name in sorted(after - before))
    was = {probe.name: probe.standing for probe in old.probes}
    for probe in new.probes:
        earlier = was.get(probe.name, "absent")
        if earlier != probe.standing and (probe.name in was or probe.failed):
            yield f"probe {probe.name} was {earlier}, and is now {probe.standing}"
