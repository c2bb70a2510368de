from functools import partial
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from ....device.runtime.timing import Cache
from ....reference.errors import InputError
from ...engine.assessment import Assessment
from ...engine.request import Request
from ...qualify.driving import Terms, qualify
from ...qualify.scheduling import qualification_schedule
from ...reports.html import write_page
from ...reports.of_qualifications import qualification_lines, write_json
from ...results.bug_reports import FOLDER
from ...results.run import Run
from ...results.run_files.paths import require_run_folder
from ...results.run_files.reading import RUN_FILE, read_run
from ...workers.discovery import discover
from ..options.cases import Overriding
from ..options.common import PluginOption, ResumeOption
from ..options.gate import DifferentDevicesOption
from ..options.reports import destination
from ..options.running import (
    JobsOption,
    OneDevice,
    Running,
    budget_seconds,
)
from ..terminal import TERMINAL

_PAGE, _RECORD = "report.html", "qualification.json"


def qualify_command(
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the run and its reports here.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Your own cases, as for sweep, to add first."),
    ] = None,
    overriding: Overriding,
    _plugins: PluginOption = None,
    where: OneDevice,
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 600, 10m or 2h. [default: as long as it takes]"),
    ] = None,
    probes_only: Annotated[
        bool, typer.Option("--probes-only", help="Run the probes, and judge them alone.")
    ] = False,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick", help="Run the probes and a few cases of each kernel: minutes on a phone."
        ),
    ] = False,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="OLD", help="The last driver's folder or run file, to compare with."),
    ] = None,
    different_devices: DifferentDevicesOption = False,
    resume: ResumeOption = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier qualification in --out.")
    ] = False,
    jobs: JobsOption = None,
    running: Running,
    _strict: Annotated[bool, typer.Option("--strict", hidden=True)] = True,
) -> None:
    """It runs probes of the specification, every kernel, random kernels, a soak and benchmarks.
    Each finding gets a bug report, and report.html has it all.
    """
    start, seconds, path = monotonic(), budget_seconds(budget), out / RUN_FILE
    request = Request(
        command="qualify",
        settings=running.settings(jobs=jobs),
        sources=sources or (),
        overrides=overriding.overrides(),
        devices=[where.device] if where.device else (),
        site=where.site,
        cache=Cache.WARM,
        out=path,
        overwrite=overwrite,
        resume=resume,
    )
    require_run_folder(path, (_PAGE, _RECORD, FOLDER), resume=resume, overwrite=overwrite)
    if quick and probes_only:
        raise InputError("--quick runs cases, and --probes-only none; use one of them")
    if sources and probes_only:
        raise InputError("--probes-only runs no cases; leave it or the sources out")
    if not sources and any(vars(overriding).values()):
        raise InputError("--dtype, --layout, --batch and --dim are for your own sources; name one")
    old = _baseline(baseline, out) if baseline else None
    terms = Terms(budget=seconds, start=start, baseline=old, different_devices=different_devices)

    installed = discover()
    schedule = qualification_schedule(
        request, installed, TERMINAL, old, probes_only=probes_only, quick=quick
    )
    assessment = qualify(schedule, installed, terms, TERMINAL, partial(_write, out))
    TERMINAL.say(f"wrote {out / _PAGE}, in {monotonic() - start:.0f} s")
    print(*assessment.run.layer_times.lines(), *qualification_lines(assessment), sep="\n")
    raise typer.Exit(assessment.code)


def _baseline(given: Path, out: Path) -> Run:
    old = read_run(given / RUN_FILE if given.is_dir() else given)
    if old.path.resolve() == (out / RUN_FILE).resolve():
        raise InputError(f"--out would overwrite the baseline {old.path}; name another folder")
    return old


def _write(out: Path, assessment: Assessment) -> None:
    for name, write in ((_PAGE, write_page), (_RECORD, write_json)):
        with destination(out / name) as file:
            write(assessment, file)
