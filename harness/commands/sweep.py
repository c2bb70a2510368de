import sys
from collections.abc import Generator
from importlib.util import find_spec
from time import monotonic
from typing import Annotated

import typer

from ...reference.errors import InputError
from ..case_check import CaseResult
from ..devices import find_devices, wanted_device
from ..fleet.machine import sweep_devices
from ..runs.run import new_facts
from ..settings import Settings
from ..summary import counted
from ..workers.profile import Profile
from .case_options import (
    BatchOption,
    DTypeOption,
    LayoutOption,
    ListOption,
    ShardOption,
    Share,
    SourcesArgument,
    listed_cases,
)
from .gate_options import ExpectOption, expectations_of
from .options import (
    DevicesOption,
    JobsOption,
    MemoryOption,
    RepeatsOption,
    SeedOption,
    StrictOption,
    TimeoutOption,
    memory_bytes,
    note,
)
from .recording import OutOption, OverwriteOption, Recording, require_run_path
from .selection import (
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


def sweep_command(
    sources: SourcesArgument = None,
    device: DevicesOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    expect: ExpectOption = None,
    dtype: DTypeOption = None,
    layout: LayoutOption = None,
    batch: BatchOption = None,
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
        memory=memory_bytes(memory),
        kernels=kernel_names("--kernel", kernel),
        selected_only=selected_only,
        selector=selector_of(force, deny, weights_reorder, input_reorder),
        tuning=tuning_file,
        tunes_misses=tunes_misses,
    )
    share = listed_cases(sources, dtype, layout, batch, shard, list_only=list_only)
    known, profile = expectations_of(expect), Profile()
    if out:
        require_run_path(out, [*share.files, tuning, expect], overwrite=overwrite)
    if scheduler is None:
        devices = find_devices(device)
        results = sweep_devices(share.cases, devices, settings, profile)
    else:
        devices, results = [], _on_cluster(scheduler, share, device, settings, show_profile)
    print(f"Sweeping {share} on {', '.join(map(str, devices)) or scheduler}", file=sys.stderr)

    recording, start = Recording(share, devices, known), monotonic()
    recording.take(results, new_facts(settings, share.shard), out, overwrite=overwrite)
    summary, tuned, names = recording.summary, recording.tuned_cases, [d.id for d in devices]
    for details in summary.remarks():
        print(details)
    print(f"{summary}, in {monotonic() - start:.1f} s on {', '.join(names) or scheduler}")
    if show_profile:
        note(str(profile))
    warn_if_unused(tuning_file, tuned > 0, devices)
    if tuned:
        cases = counted(len(share.cases) * max(1, len(devices)), "case")
        note(f"{tuned} of {cases} had a tuned choice in {tuning}")
    if selected_only and settings.kernels:
        note("with --selected-only, a --kernel runs only where the selector chooses it")
    recording.conclude(settings, strict=strict)


def _on_cluster(
    address: str, share: Share, devices: list[str] | None, settings: Settings, profiled: bool
) -> Generator[CaseResult, None, None]:
    wanted = wanted_device(",".join(devices or ()))
    for refused, what in (
        (settings.tunes_misses, "--tuning-mode tune"),
        (profiled, "--profile"),
        (wanted and ("," in wanted or wanted.strip().lower() == "all"), "several devices"),
    ):
        if refused:
            raise InputError(f"--scheduler does not go with {what}")
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask; pip install '.[dask]' in the clverify checkout")
    from ..fleet.cluster import sweep_cluster

    return sweep_cluster(address, share.cases, wanted, settings)
