import sys
from pathlib import Path
from typing import Annotated

import typer

from ...reference.errors import InputError, choose
from ..reports import FORMATS, unfinished_note
from ..run_file import is_database, read_run
from .options import note


def report_command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A file from `sweep --out`.")],
    format_name: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help=f"{', '.join(FORMATS)}.")
    ] = "text",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Print a stored run."""
    write = FORMATS[choose(format_name.lower(), FORMATS, "format")]
    stored = read_run(run)
    if out is None:
        write(stored, sys.stdout)
    elif is_database(out):
        raise InputError(f"--out would overwrite the run file {out}; name another file")
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w", encoding="utf-8") as file:
            write(stored, file)
    if stored.unfinished_cases:
        note(unfinished_note(stored))
