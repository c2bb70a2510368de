import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Annotated

import typer

from ....device.runtime.timing import Cache
from ....reference.errors import InputError
from ....reference.op import Op
from ...common.errors import NotEstablishedError
from ...engine.assessment import PROBES, Assessment, assess, without_unrun
from ...engine.resuming import driver_facts, require_same_devices, settings_of, stopped_run
from ...engine.settings import Settings
from ...gate.comparison import compare
from ...gate.matching import paired_devices
from ...gate.speed import Rules
from ...probes.catalogue import probes_of
from ...qualify.phases import phase_cases
from ...qualify.qualification import Qualification
from ...qualify.reproducers import FOLDER, Reproducer, reproducers
from ...reports.html import write_page
from ...reports.of_qualifications import qualification_lines, write_json
from ...results.run import Facts, Planned, Run, new_facts
from ...results.run_files.reading import read_run
from ...results.run_files.writing import create_run, reopen_run
from ...results.summary import ExitCode
from ...triage.testbed import SHRINKING_SECONDS, Testbed
from ...workers.discovery import Device, discover, wanted_device
from ...workers.parent.launch_log import open_launch_log
from ..options.cases import BatchOption, DimOption, DTypeOption, LayoutOption, listed_cases
from ..options.common import (
    DeviceOption,
    DriverOption,
    JobsOption,
    MaxLaunchOption,
    MemoryOption,
    PluginOption,
    SeedOption,
    TimeoutOption,
    budget_seconds,
    memory_bytes,
    note,
    require_folder,
)
from ..options.gate import DifferentDevicesOption
from ..options.reports import destination
from ..progress import sweep_progress
from ..recording import ResumeOption

_RUN, _PAGE, _RECORD = "run.db", "report.html", "qualification.json"


def qualify_command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the run and its reports here.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Your own cases, as for sweep, to add first."),
    ] = None,
    dtype: DTypeOption = None,
    layout: LayoutOption = None,
    batch: BatchOption = None,
    dim: DimOption = None,
    _plugins: PluginOption = None,
    device: DeviceOption = None,
    driver: DriverOption = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Such as 600, 10m or 2h. [default: as long as it takes]"),
    ] = None,
    probes_only: Annotated[
        bool, typer.Option("--probes-only", help="Run the probes, and judge them alone.")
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
    seed: SeedOption = 0,
    timeout: TimeoutOption = None,
    max_launch_ms: MaxLaunchOption = None,
    memory: MemoryOption = None,
    _strict: Annotated[bool, typer.Option("--strict", hidden=True)] = True,
) -> None:
    """Put a driver through probes, suites, a soak and benchmarks, and give one verdict."""
    start, seconds, path = monotonic(), budget_seconds(budget), out / _RUN
    settings = Settings(
        seed=seed,
        jobs=jobs,
        timeout=timeout,
        max_launch_ms=max_launch_ms,
        memory=memory_bytes(memory),
    )
    if resume and overwrite:
        raise InputError("--resume keeps what --overwrite replaces; use one of them")
    if not resume and not overwrite and path.exists():
        raise InputError(
            f"{path} exists already; name another folder, or add --resume or --overwrite"
        )
    require_folder(
        out, (_PAGE, _RECORD, FOLDER), may_replace=overwrite or (resume and path.exists())
    )
    if sources and probes_only:
        raise InputError("--probes-only runs no cases; leave it or the sources out")
    if not sources and (dtype or layout or batch or dim):
        raise InputError("--dtype, --layout, --batch and --dim are for your own sources; name one")
    share = listed_cases(sources, dtype, layout, batch, dim, list_only=False) if sources else None
    given = list(share.cases) if share else []
    old = _baseline(baseline, out) if baseline else None
    # A rebuilt driver may keep its version, so no plan is taken for unchanged.
    rules = Rules(same_code=False, different_devices=different_devices)
    networks = list(map(vars, share.breakdowns)) if share else []
    facts = new_facts(
        settings, command="qualify", cache=Cache.WARM, same_code=False, networks=networks
    )
    if stopped := stopped_run(path, facts) if resume else None:
        settings, device = settings_of(stopped, settings), device or next(iter(stopped.devices))
        if strangers := {op.id for op in given} - {each.case for each in stopped.cases}:
            raise InputError(f"{path} was begun without {min(strangers)}; leave the sources out")
        if probes_only == bool(stopped.cases):
            how = "without" if probes_only else "with"
            raise InputError(
                f"{path} was begun {how} --probes-only; resume it so, or use --overwrite"
            )
    installed = discover()
    target = (discover(driver) if driver else installed).choose(wanted_device(device, driver))
    if target.capabilities.kind == "simulator":
        raise NotEstablishedError(f"{target.id} is a simulator; use `clverify sweep` on it")
    if old:
        paired_devices(old.devices, {target.id: target.capabilities}, rules)
    _say(f"Qualifying {target}")
    if stopped:
        require_same_devices(stopped, [target])
    else:
        _begin(path, facts, target, given, probes_only=probes_only)

    filed: list[Reproducer] = []
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as cache,
        open_launch_log(path, resuming=bool(stopped)) as log,
    ):
        target = replace(target, driver=replace(target.driver, cold_cache=cache))
        settings, run = replace(settings, launch_log=log), stopped or read_run(path)
        try:
            with reopen_run(run) as writer:
                session = Qualification(
                    run, writer, target, settings, seconds, start, _say, sweep_progress
                )
                session.complete()
            run = read_run(path)
            assessment = assess(run, without_unrun(compare(old, run, rules)) if old else None)
            # The verdict is on disk before the failures are provoked again.
            _write(assessment, filed, out)
            testbed = Testbed(
                device=target,
                installed=installed.devices,
                settings=settings,
                shrinking_seconds=SHRINKING_SECONDS,
                tries_until=0 if probes_only else session.end,
                say=_say,
            )
            for each in reproducers(assessment.findings, run, testbed, _last_good(old)):
                filed.append(each)
                _write(assessment, filed, out)
        except KeyboardInterrupt:
            note(f"stopped; {path} holds what was done, and --resume goes on from there")
            raise
    _say(f"wrote {out / _PAGE}, in {monotonic() - start:.0f} s")
    print(*run.layer_times.lines(), *qualification_lines(assessment, filed), sep="\n")
    raise typer.Exit(assessment.code)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _baseline(given: Path, out: Path) -> Run:
    old = read_run(given / _RUN if given.is_dir() else given)
    if old.path.resolve() == (out / _RUN).resolve():
        raise InputError(f"--out would overwrite the baseline {old.path}; name another folder")
    return old


def _last_good(old: Run | None) -> str | None:
    if not old or assess(old).code is not ExitCode.PASSED:
        return None
    return ", ".join(device.driver_version for device in old.devices.values())


def _begin(path: Path, facts: Facts, device: Device, given: list[Op], *, probes_only: bool) -> None:
    phases = {} if probes_only else phase_cases(device.capabilities, facts["seed"], given)
    counts = {PROBES: len(probes_of(device.capabilities))} | {n: len(c) for n, c in phases.items()}
    cases = [Planned(op.id, 1) for own in phases.values() for op in own]
    shutil.rmtree(path.with_name(FOLDER), ignore_errors=True)
    for name in (_PAGE, _RECORD):
        path.with_name(name).unlink(missing_ok=True)
    devices = [(device.id, device.capabilities)]
    with create_run(
        path, {**facts, **driver_facts([device]), "stages": counts}, cases, devices, overwrite=True
    ):
        pass


def _write(assessment: Assessment, filed: Sequence[Reproducer], out: Path) -> None:
    for name, write in ((_PAGE, write_page), (_RECORD, write_json)):
        with destination(out / name) as file:
            write(assessment, filed, file)
