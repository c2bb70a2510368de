from pathlib import Path
from typing import Annotated

import typer

from ...reports.formats import RUN_FORMATS
from ...results.run_files.reading import read_run
from ..options.common import note, require_writable
from ..options.gate import ExpectOption, expectations_of
from ..options.reports import ReportOutOption, destination, format_help, format_of


def report_command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A file from `sweep` or `bench`.")],
    format_name: Annotated[
        str | None, typer.Option("--format", metavar="FORMAT", help=format_help(RUN_FORMATS))
    ] = None,
    out: ReportOutOption = None,
    expect: ExpectOption = None,
) -> None:
    """Print a stored run."""
    write = RUN_FORMATS[format_of(format_name, out, RUN_FORMATS)]
    if out:
        require_writable(out, "--out", reading=filter(None, [expect]))
    stored, known = read_run(run), expectations_of(expect)
    with destination(out) as file:
        write(known.marked_run(stored) if known else stored, file)
    if stored.unfinished_cases:
        note(str(stored.doubt()))
