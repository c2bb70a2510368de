from pathlib import Path
from typing import Annotated

import typer

from ....reference.errors import InputError
from ...common.text import counted
from ...gate.expectations import Expectations, add_entries, entry_texts, heading
from ...plugins.loaded import current_registry
from ...results.run_files.paths import require_writable
from ...results.run_files.reading import read_run
from ...results.statuses import FAILURES
from ..options.common import PluginOption
from ..streams import document_output
from ..terminal import note_reservations


def expect_command(
    run: Annotated[
        Path, typer.Argument(metavar="RUN", help="A file from `sweep`, `bench` or `fuzz`.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add to this file, and not to standard output."),
    ] = None,
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Why they fail. [default: each one's own message]"),
    ] = None,
    _plugins: PluginOption = None,
) -> None:
    """Give the file to `sweep --expect`, and only other failures will fail the run."""
    if reason is not None and not reason.strip():
        raise InputError("--reason is empty; say why these rows fail, or leave it out")
    stored = read_run(run)
    if stored.is_cut_short:
        note_reservations(stored)
    failures = [row for row in stored.rows if row.status in FAILURES]
    if out is None:
        with document_output() as file:
            print(heading(), *entry_texts(stored, failures, reason), sep="", end="", file=file)
        return
    require_writable(out, "--out")
    unlisted = failures
    if out.exists():
        known = Expectations.read(out, current_registry())
        unlisted = [r for r in failures if not known.marked(r, stored.devices[r.device]).expected]
    entries = list(entry_texts(stored, unlisted, reason))
    add_entries(out, "".join(entries))
    causes = f" of {counted(len(entries), 'cause')}" if len(entries) < len(unlisted) else ""
    listed = f"; it had {len(failures) - len(unlisted)} already" * (unlisted != failures)
    print(f"{out}: added {counted(len(unlisted), 'failure')}{causes}{listed}")
