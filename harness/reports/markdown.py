"""Runs and comparisons as Markdown, short enough for a CI job's summary page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TextIO

from ..gate.comparison import Change, Comparison
from ..gate.speed import Pace
from ..rows import FAILURES, UNVERIFIED, Row, Status
from ..runs.run import Run
from ..summary import Summary, explanation
from .changes import LISTED_PACES, finding_name, finding_text, totals
from .tables import (
    Table,
    has_several_devices,
    races_at,
    run_heading,
    speed_table,
    time_table,
)

# GitHub shows no summary of over 1 MiB.
_MOST_DETAILS = 30
_MOST_DETAIL_CHARACTERS = 2000
_MOST_TABLE_LINES = 200


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """In a code span nothing is markup, a link, a mention or an emoji such as `:input:`."""
    text = " ".join(text.split())
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _block(text: str) -> str:
    if len(text) > _MOST_DETAIL_CHARACTERS:
        half = _MOST_DETAIL_CHARACTERS // 2
        text = f"{text[:half]}\n...\n{text[-half:]}"
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def _more(count: int) -> Iterator[str]:
    if count > 0:
        yield f"... and {count} more."


def _table(table: Table) -> Iterator[str]:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    columns = range(len(table.heading))
    body = (
        [cells[index] if index in table.figures else _code(cells[index]) for index in columns]
        for cells in table.lines[:_MOST_TABLE_LINES]
    )
    rule = ["--:" if index in table.figures else "---" for index in columns]
    yield "\n".join(map(line, (table.heading, rule, *body)))
    yield from _more(len(table.lines) - _MOST_TABLE_LINES)


def _details(title: str, texts: Sequence[str]) -> Iterator[str]:
    if texts:
        yield f"### {title} ({len(texts)})"
        yield from map(_block, texts[:_MOST_DETAILS])
        yield from _more(len(texts) - _MOST_DETAILS)


def _counts(rows: Sequence[Row]) -> Table:
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.device, row.op].append(row)
    kinds = ((Status.PASS,), FAILURES, UNVERIFIED)
    lines = [
        [*place, *(str(sum(row.status in kind for row in members)) for kind in kinds)]
        for place, members in sorted(groups.items())
    ]
    return Table(("device", "op", "passed", "failed", "unverified"), lines, (2, 3, 4))


def _run_parts(run: Run) -> Iterator[str]:
    summary, several = Summary(run.rows), len(run.devices) > 1
    doubt = run.doubt()
    verdict = "failed" if summary.failed else "not established" if doubt else "passed"
    yield f"## clverify: {verdict}"
    yield f"{summary}." + (f" Note: {_code(doubt)}." if doubt else "")
    yield "\n".join(f"- {_code(line)}" for line in run_heading(run))
    if run.rows:
        yield from _table(_counts(run.rows))
    for title, rows in (
        ("Failures", [r for r in run.rows if r.status in FAILURES and not r.expected]),
        ("Known failures", [r for r in run.rows if r.status in FAILURES and r.expected]),
        ("Unexpected passes", [r for r in run.rows if r.status is Status.PASS and r.expected]),
        ("Unverified", [r for r in run.rows if r.status in UNVERIFIED]),
    ):
        yield from _details(title, [explanation(row, with_device=several) for row in rows])
    if (times := time_table(run.rows, with_devices=several)).lines:
        yield "### Speed"
        yield from _table(times)


def write_run(run: Run, out: TextIO) -> None:
    print(*_run_parts(run), sep="\n\n", file=out)


def _comparison_parts(comparison: Comparison) -> Iterator[str]:
    yield f"## clverify: {comparison.outcome()[1]}"
    notes = (f"note: {_code(text)}" for text in comparison.notes())
    yield "\n".join(f"- {line}" for line in (*totals(comparison), *notes))
    for change in Change:
        texts = [f"{finding_name(f, comparison)}\n{finding_text(f)}" for f in comparison.of(change)]
        yield from _details(change.capitalize(), texts)
    for pace in LISTED_PACES:
        if races := races_at(comparison, pace):
            table = _table(speed_table(races, with_devices=has_several_devices(comparison)))
            title = f"{pace.capitalize()} ({len(races)}): new time over old"
            if pace in (Pace.SLOWER, Pace.FASTER):
                yield from (f"### {title}", *table)
            else:
                yield from (f"<details><summary>{title}</summary>", *table, "</details>")


def write_comparison(comparison: Comparison, out: TextIO) -> None:
    print(*_comparison_parts(comparison), sep="\n\n", file=out)
