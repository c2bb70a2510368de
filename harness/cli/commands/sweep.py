import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from ....reference.errors import InputError
from ....reference.op import Op
from ...cases.shards import Shard
from ...common.text import counted
from ...engine.checking import CaseResult
from ...engine.resuming import (
    driver_facts,
    missing_cases,
    require_same_cases,
    require_same_devices,
    settings_of,
    stopped_run,
)
from ...engine.settings import Settings
from ...engine.several_devices import sweep_devices
from ...gate.expectations import Expectations
from ...results.run import Run, new_facts
from ...workers.discovery import Device, find_devices, wanted_device
from ...workers.parent.launch_log import open_launch_log
from ...workers.parent.profile import Profile
from ..options.cases import (
    BatchOption,
    DimOption,
    DTypeOption,
    LayoutOption,
    ListOption,
    ShardOption,
    Share,
    SourcesArgument,
    listed_cases,
)
from ..options.common import (
    DevicesOption,
    DriverOption,
    JobsOption,
    MaxLaunchOption,
    MemoryOption,
    PluginOption,
    RepeatsOption,
    SeedOption,
    StrictOption,
    TimeoutOption,
    memory_bytes,
    note,
)
from ..options.gate import ExpectOption, expectations_of
from ..options.selection import (
    DenyOption,
    ForceOption,
    InputReorderOption,
    KernelOption,
    SelectedOnlyOption,
    TuningModeOption,
    TuningOption,
    WeightsReorderOption,
    kernel_names,
    open_tuning,
    selector_of,
    warn_if_unused,
)
from ..recording import OutOption, OverwriteOption, Recording, ResumeOption, require_run_path


def sweep_command(
    sources: SourcesArgument = None,
    _plugins: PluginOption = None,
    device: DevicesOption = None,
    driver: DriverOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    resume: ResumeOption = False,
    expect: ExpectOption = None,
    dtype: DTypeOption = None,
    layout: LayoutOption = None,
    batch: BatchOption = None,
    dim: DimOption = None,
    shard: ShardOption = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Sweep on the workers of this Dask scheduler."),
    ] = None,
    kernel: KernelOption = None,
    selected_only: SelectedOnlyOption = False,
    force: ForceOption = None,
    deny: DenyOption = None,
    weights_reorder: WeightsReorderOption = True,
    input_reorder: InputReorderOption = None,
    tuning: TuningOption = None,
    tuning_mode: TuningModeOption = None,
    jobs: JobsOption = None,
    batch_builds: Annotated[
        bool,
        typer.Option(
            "--batch-builds/--no-batch-builds", help="Join programs, which then build sooner."
        ),
    ] = True,
    seed: SeedOption = 0,
    repeats: RepeatsOption = None,
    timeout: TimeoutOption = None,
    max_launch_ms: MaxLaunchOption = None,
    memory: MemoryOption = None,
    strict: StrictOption = False,
    show_profile: Annotated[
        bool, typer.Option("--profile", help="Say where the workers' time went.")
    ] = False,
    list_only: ListOption = False,
) -> None:
    """Check every eligible kernel on each case, and time it."""
    tuning_file, tunes_misses = open_tuning(tuning, tuning_mode)
    settings = Settings(
        seed=seed,
        repeats=repeats,
        jobs=jobs,
        batch_builds=batch_builds,
        timeout=timeout,
        max_launch_ms=max_launch_ms,
        memory=memory_bytes(memory),
        kernels=kernel_names("--kernel", kernel),
        selected_only=selected_only,
        selector=selector_of(force, deny, weights_reorder, input_reorder),
        tuning=tuning_file,
        tunes_misses=tunes_misses,
    )
    known, profile = expectations_of(expect), Profile()
    if scheduler is not None:
        _require_cluster(
            device, settings, resume=resume, driver=driver, plugin=_plugins, profile=show_profile
        )
    stopped = _stopped(out, settings, shard, known, overwrite=overwrite) if resume else None
    if stopped:
        settings = settings_of(stopped, settings)
        shard = str(stopped.shard) if stopped.shard else None
        sources = sources or [each.case for each in stopped.cases]
        known = Expectations(stopped.facts["known"], stopped.path)
        device = device or list(stopped.devices)
    share = listed_cases(sources, dtype, layout, batch, dim, shard, list_only=list_only)
    if out:
        require_run_path(out, [*share.files, tuning, expect], overwrite=overwrite or resume)
    devices = find_devices(device, driver) if scheduler is None else []
    cases = _missing(stopped, share, devices) if stopped else dict.fromkeys(devices, share.cases)

    recording, start = Recording(share, devices, known, stopped), monotonic()
    with ExitStack() as stack:
        if scheduler is None:
            log = stack.enter_context(open_launch_log(out, resuming=bool(stopped))) if out else None
            results = sweep_devices(cases, replace(settings, launch_log=log), profile)
        else:
            log, results = None, _on_cluster(scheduler, share, device, settings)
        print(f"Sweeping {share} on {', '.join(map(str, devices)) or scheduler}", file=sys.stderr)
        recording.take(
            results,
            new_facts(settings, share.shard, **driver_facts(devices)),
            out,
            overwrite=overwrite,
        )
        if log and not recording.device_lost:
            log.barred.clear()
    summary, tuned, names = recording.summary, recording.tuned_cases, [d.id for d in devices]
    for details in recording.remarks():
        print(details)
    print(f"{summary}, in {monotonic() - start:.1f} s on {', '.join(names) or scheduler}")
    if show_profile:
        note(str(profile))
    warn_if_unused(tuning_file, tuned > 0, devices)
    if tuned:
        total = counted(len(share.cases) * max(1, len(devices)), "case")
        note(f"{tuned} of {total} had a tuned choice in {tuning}")
    if selected_only and settings.kernels:
        note("with --selected-only, a --kernel runs only where the selector chooses it")
    recording.conclude(settings, strict=strict)


def _stopped(
    out: Path | None,
    settings: Settings,
    shard: str | None,
    known: Expectations | None,
    *,
    overwrite: bool,
) -> Run | None:
    if not out or overwrite:
        raise InputError("--resume goes on with a stored run; give --out RUN, and no --overwrite")
    part = None if shard is None else Shard.parse(shard)
    stopped = stopped_run(out, new_facts(settings, part, known=known.entries if known else []))
    if not stopped:
        note(f"{out} holds no run yet, so this one starts from the beginning")
    return stopped


def _missing(stopped: Run, share: Share, devices: list[Device]) -> dict[Device, Sequence[Op]]:
    require_same_cases(stopped, share.listed)
    require_same_devices(stopped, devices)
    missing = missing_cases(stopped)
    lacking = counted(len(stopped.unfinished_cases), "case")
    note(f"resuming {stopped.path}, with its seed {stopped.seed}; it lacks {lacking}")
    return {each: [op for op in share.cases if op.id in missing[each.id]] for each in devices}


def _require_cluster(devices: list[str] | None, settings: Settings, **local_only: object) -> None:
    wanted = wanted_device(",".join(devices or ()))
    for refused, what in (
        (settings.tunes_misses, "--tuning-mode tune"),
        *((given, f"--{option}") for option, given in local_only.items()),
        (wanted and ("," in wanted or wanted.strip().lower() == "all"), "several devices"),
    ):
        if refused:
            raise InputError(f"--scheduler does not go with {what}")
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask; pip install '.[dask]' in the clverify checkout")


def _on_cluster(
    address: str, share: Share, devices: list[str] | None, settings: Settings
) -> Generator[CaseResult, None, None]:
    from ...engine.cluster import sweep_cluster

    return sweep_cluster(address, share.cases, wanted_device(",".join(devices or ())), settings)
