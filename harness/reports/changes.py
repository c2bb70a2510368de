"""A comparison as text or JSON."""

import json
from collections.abc import Iterator
from textwrap import indent
from typing import TextIO

from ..gate.comparison import Change, Comparison, Finding
from ..gate.speed import CONFIDENCE, Pace
from ..summary import counted
from .tables import has_several_devices, races_at, speed_table

# Of the rows whose speed is no finding.
_MOST_LISTED = 20
LISTED_PACES = (Pace.SLOWER, Pace.FASTER, Pace.INCONCLUSIVE, Pace.SAME)


def finding_name(finding: Finding, comparison: Comparison) -> str:
    device = f" ({finding.row.device})" * has_several_devices(comparison)
    return f"{finding.row.kernel or 'no kernel'} on {finding.row.case}{device}"


def finding_text(finding: Finding) -> str:
    lines = [finding.detail]
    if finding.excuse:
        lines.append(f"expected: {finding.excuse}")
    elif finding.row.replay:
        lines.append(f"replay: {finding.row.replay}")
    return "\n".join(lines)


def totals(comparison: Comparison) -> Iterator[str]:
    changes = [f"{change}: {n}" for change in Change if (n := len(comparison.of(change)))]
    changes += [f"not in the old run: {comparison.added}"] * bool(comparison.added)
    rows = f"{counted(len(comparison.new.rows), 'row')} against {len(comparison.old.rows)}"
    yield f"{rows}; {'; '.join(changes) or 'no verdict or selection changed'}"
    if paces := comparison.paces():
        least = {comparison.rules.threshold_on(d) for d in comparison.new.devices.values()}
        yield (
            f"speed: {', '.join(f'{paces[pace]} {pace}' for pace in Pace if paces[pace])} "
            f"(threshold {' or '.join(f'{100 * each:g}%' for each in sorted(least))}, "
            f"{CONFIDENCE:.0%} confidence over all rows)"
        )


def write_text(comparison: Comparison, out: TextIO) -> None:
    for change in Change:
        for finding in comparison.of(change):
            print(f"{change.upper()} {finding_name(finding, comparison)}", file=out)
            print(indent(finding_text(finding), "  "), file=out)
    for pace in LISTED_PACES:
        if races := races_at(comparison, pace):
            shown = races if pace in (Pace.SLOWER, Pace.FASTER) else races[:_MOST_LISTED]
            table = speed_table(shown, with_devices=has_several_devices(comparison))
            print(f"{pace.upper()}: new time over old", file=out)
            print(indent("\n".join(table.plain()), "  "), file=out)
            if more := len(races) - len(shown):
                print(f"  ... and {more} more with lower ratios", file=out)
    for text in comparison.notes():
        print(f"note: {text}", file=out)
    print(*totals(comparison), comparison.outcome()[1], sep="\n", file=out)


def write_json(comparison: Comparison, out: TextIO) -> None:
    code, result = comparison.outcome()
    findings = [
        {
            "change": finding.change,
            "case": finding.row.case,
            "kernel": finding.row.kernel,
            "device": finding.row.device,
            "detail": finding.detail,
            "expected": finding.excuse,
        }
        for finding in comparison.findings
    ]
    speeds = [
        {
            "speed": race.speed.pace,
            "case": race.new.case,
            "kernel": race.new.kernel,
            "old_kernel": race.old.kernel,
            "device": race.new.device,
            "ratio": race.speed.ratio,
            "interval": race.speed.interval,
            "old_us": race.speed.old_us,
            "new_us": race.speed.new_us,
            "basis": race.speed.basis,
            "measured_again": race.speed.again,
            "expected": race.excuse,
        }
        for race in comparison.races
    ]
    record = {"exit_code": code, "result": result, "notes": list(comparison.notes())}
    json.dump(record | {"findings": findings, "speeds": speeds}, out, indent=1, allow_nan=False)
    print(file=out)
