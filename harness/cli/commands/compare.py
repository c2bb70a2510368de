from pathlib import Path
from typing import Annotated

import typer

from ...gate.comparison import compare
from ...gate.speed import Rules
from ...reports.changes import totals
from ...reports.formats import COMPARISON_FORMATS
from ...results.run_files.reading import read_run
from ..options.common import PluginOption, require_writable
from ..options.gate import (
    DifferentDevicesOption,
    ExpectOption,
    SameCodeOption,
    ThresholdOption,
    exit_with,
    expectations_of,
    threshold_of,
)
from ..options.reports import ReportOutOption, destination, format_help, format_of


def compare_command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The run to compare with.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The run to judge.")],
    threshold: ThresholdOption = None,
    same_code: SameCodeOption = None,
    different_devices: DifferentDevicesOption = False,
    expect: ExpectOption = None,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Exit 4 on an unverified row, or an unproven slowdown."),
    ] = False,
    format_name: Annotated[
        str | None, typer.Option("--format", metavar="FORMAT", help=format_help(COMPARISON_FORMATS))
    ] = None,
    out: ReportOutOption = None,
    _plugins: PluginOption = None,
) -> None:
    """Say what changed between two runs: verdicts, coverage, selections and speed."""
    write = COMPARISON_FORMATS[format_of(format_name, out, COMPARISON_FORMATS)]
    least = threshold_of(threshold)
    if out:
        require_writable(out, "--out", reading=filter(None, [old, new, expect]))
    before, after = read_run(old), read_run(new)
    # What `bench --baseline` was told still holds, so that both give one verdict.
    rules = Rules(
        after.facts["threshold"] if least is None else least,
        after.facts["same_code"] if same_code is None else same_code,
        different_devices or after.facts["different_devices"],
        strict,
    )
    comparison = compare(before, after, rules, expectations_of(expect))
    with destination(out) as file:
        write(comparison, file)
    if out:
        print(*totals(comparison), comparison.outcome()[1], sep="\n")
    exit_with(comparison)
