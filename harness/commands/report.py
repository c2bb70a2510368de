import sys
from pathlib import Path
from typing import Annotated

import typer

from ...reference.errors import choose
from ..reports import FORMATS, unfinished_note
from ..run_file import read_run
from .options import note, require_writable


def report_command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A file from `sweep --out`.")],
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help=f"{', '.join(FORMATS)}. [default: by the ending of --out, else text]",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Print a stored run."""
    if format_name is None:
        ending = out.suffix[1:].lower() if out else ""
        format_name = ending if ending in FORMATS else "text"
    write = FORMATS[choose(format_name.lower(), FORMATS, "format")]
    if out:
        require_writable(out, "--out")
    stored = read_run(run)
    if out is None:
        write(stored, sys.stdout)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w", encoding="utf-8") as file:
            write(stored, file)
    if stored.unfinished_cases:
        note(unfinished_note(stored))
