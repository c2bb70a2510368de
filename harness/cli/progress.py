"""Shows a sweep as it goes: a line for each case, and on a terminal a bar below them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ..common.text import duration
from ..engine.checking import CaseResult
from ..results.rows import FAILURES, UNVERIFIED, Row, Status
from ..results.summary import explanation
from .options.common import warn

_WORST_FIRST = (*FAILURES, *UNVERIFIED, Status.PASS)


def _line(rows: list[Row], with_device: bool) -> str:
    """The worst status among the case's kernels, and the time of the selected one."""
    status = min((row.status for row in rows), key=_WORST_FIRST.index)
    shown = max(rows, key=lambda row: row.selected)
    device = f" on {shown.device}" * with_device
    return f"{status:<5} {duration(shown.time_us):>10}  {shown.case}{device}"


@contextmanager
def sweep_progress(
    total: int, *, with_devices: bool = False
) -> Iterator[Callable[[CaseResult], None]]:
    """Yield the function to call with each result. Failures go to standard output at once."""
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("cases, {task.fields[failed]} rows failed"),
        TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True, highlight=False),
        disable=not sys.stderr.isatty(),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=2,
    )
    task = bar.add_task("", total=total, failed=0)
    done = failed = 0

    def show(result: CaseResult) -> None:
        nonlocal done, failed
        done += 1
        for text in result.warnings:
            warn(text)
        if result.rows:
            line = _line(result.rows, with_devices)
            print(f"[{done:>{len(str(total))}}/{total}] {line}", file=sys.stderr)
        for row in result.rows:
            if row.status in FAILURES and not row.expected:
                failed += 1
                print(explanation(row, with_device=with_devices), flush=True)
        bar.update(task, completed=done, failed=failed)

    with bar:
        yield show
