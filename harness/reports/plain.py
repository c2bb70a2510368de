"""A run as text, JSON lines or CSV."""

import csv
import json
from collections.abc import Iterator
from dataclasses import fields
from itertools import groupby
from typing import TextIO

import msgspec

from ..common.text import duration
from ..engine.assessment import Assessment, assess
from ..results.findings import finding_lines
from ..results.rows import Row, ratio_text
from ..results.run import Run
from ..results.statuses import Status
from ..results.summary import Summary, declaration, explanation
from .of_fuzzing import campaign_lines
from .of_qualifications import qualification_lines
from .tables import run_heading, time_table


def write_text(run: Run, out: TextIO) -> None:
    several = len(run.devices) > 1
    print(*run_heading(run), sep="\n", file=out)
    if run.facts.command == "fuzz":
        assessment = assess(run)
        print(*campaign_lines(assessment), *_reservations(assessment), sep="\n", file=out)
        return
    print("Columns: status, time, worst error over its bound, kernel (* selected).\n", file=out)
    for (case, device), rows in groupby(run.rows, key=lambda row: (row.case, row.device)):
        print(case + f" on {device}" * several, file=out)
        for row in rows:
            kernel = (row.kernel or "no kernel") + declaration(row.arithmetic) + " *" * row.selected
            note = f"  ({row.message})" if row.status is Status.PASS and row.message else ""
            figures = f"{duration(row.time_us):>10}  {ratio_text(row.error_ratio):>9}"
            note = f"  ({row.severity})" if row.severity else note
            print(f"  {row.status:<12}{figures}  {kernel}{note}", file=out)
    if (times := time_table(run.rows, with_devices=several)).lines:
        print("", *times.plain(), sep="\n", file=out)
    if layers := list(run.layer_times.lines()):
        print("", *layers, sep="\n", file=out)
    for row in run.rows:
        if row.status is not Status.PASS or row.expected:
            print(f"\n{explanation(row, with_device=several)}", file=out)
    if run.is_qualification:
        print("", *qualification_lines(assess(run)), sep="\n", file=out)
        return
    assessment = assess(run)
    if findings := assessment.findings:
        print("", *finding_lines(findings, with_examples=False), sep="\n", file=out)
    ending = (*run.reach_lines(), Summary(run.rows), *_reservations(assessment))
    print("", *ending, sep="\n", file=out)


def _reservations(assessment: Assessment) -> Iterator[str]:
    if assessment.reservations:
        yield f"{assessment.verdict}: {'; '.join(assessment.reservations)}"


def write_json(run: Run, out: TextIO) -> None:
    assessment = assess(run)
    record = {
        "verdict": assessment.verdict,
        "exit_code": assessment.code,
        "reasons": assessment.reasons,
        "devices": run.devices,
        "probes": run.facts.probes,
        "rows": run.rows,
    }
    print(json.dumps(msgspec.to_builtins(record), indent=1, allow_nan=False), file=out)


def write_jsonl(run: Run, out: TextIO) -> None:
    for row in run.rows:
        print(json.dumps(msgspec.to_builtins(row), allow_nan=False), file=out)


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return _cell(" ".join(map(str, value)))
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet would run text that starts like a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def write_csv(run: Run, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(field.name for field in fields(Row))
    writer.writerows(map(_cell, vars(row).values()) for row in run.rows)
