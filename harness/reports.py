"""A run as text, JSON lines or CSV."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields
from itertools import groupby
from typing import TextIO

from .rows import Row, Status
from .run_file import Run
from .summary import Summary, counted, declaration, duration, explanation


def aligned(table: Sequence[Sequence[str]], right: Sequence[int] = ()) -> Iterator[str]:
    """Columns as plain lines. Nothing is wrapped or cut, so ids can be copied from them."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        cells = (
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        yield "  ".join(cells).rstrip()


def unfinished_note(run: Run) -> str:
    return f"this run is incomplete: {counted(len(run.unfinished_cases), 'case')} never ran"


def write_text(run: Run, out: TextIO) -> None:
    print(f"clverify {run.clverify_version}, seed {run.seed}, started {run.started}", file=out)
    for name, device in run.devices.items():
        print(f"{name}: {device.name}, driver {device.driver_version}", file=out)
    print("Columns: status, time, worst error over its bound, kernel (* selected).\n", file=out)
    for case, rows in groupby(run.rows, key=lambda row: row.case):
        print(case, file=out)
        for row in rows:
            ratio = "-" if row.error_ratio is None else f"{row.error_ratio:.2g}"
            kernel = (row.kernel or "no kernel") + declaration(row.arithmetic) + " *" * row.selected
            note = f"  ({row.message})" if row.status is Status.PASS and row.message else ""
            figures = f"{duration(row.time_us):>10}  {ratio:>7}"
            print(f"  {row.status:<12}{figures}  {kernel}{note}", file=out)
    summary = Summary()
    for row in run.rows:
        summary.add(row)
        if row.status is not Status.PASS:
            print(f"\n{explanation(row)}", file=out)
    print(f"\n{summary}", file=out)
    if run.unfinished_cases:
        print(unfinished_note(run), file=out)


def write_jsonl(run: Run, out: TextIO) -> None:
    for row in run.rows:
        print(json.dumps(asdict(row), allow_nan=False), file=out)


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
    writer.writerows(map(_cell, asdict(row).values()) for row in run.rows)


FORMATS: dict[str, Callable[[Run, TextIO], None]] = {
    "text": write_text,
    "jsonl": write_jsonl,
    "csv": write_csv,
}
