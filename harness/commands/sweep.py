import sys
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from ...reference.errors import InputError
from ..devices import find_device
from ..run_file import create_run
from ..settings import Settings
from ..summary import Summary, counted
from ..sweep import sweep
from ..workers.profile import Profile
from .case_options import (
    BatchOption,
    DTypeOption,
    LayoutOption,
    ListOption,
    SourcesArgument,
    listed_cases,
)
from .options import (
    DeviceOption,
    JobsOption,
    MemoryOption,
    RepeatsOption,
    SeedOption,
    TimeoutOption,
    conclude,
    memory_bytes,
    note,
    require_writable,
)
from .progress import sweep_progress
from .selection import (
    DenyOption,
    ForceOption,
    InputReorderOption,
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
    device: DeviceOption = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Store the run here.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --out replace a file.")
    ] = False,
    dtype: DTypeOption = None,
    layout: LayoutOption = None,
    batch: BatchOption = None,
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Check only these kernels.")
    ] = None,
    selected_only: Annotated[
        bool, typer.Option("--selected-only", help="Check only each case's selected kernel.")
    ] = False,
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
    strict: Annotated[bool, typer.Option("--strict", help="Exit 4 on any unverified row.")] = False,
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
    listed = listed_cases(sources, dtype, layout, batch, list_only=list_only)
    if out:
        reading = [*listed.files, *filter(None, [tuning])]
        require_writable(out, "--out", reading=reading, may_replace_run=True)
        if out.exists() and out.stat().st_size and not overwrite:
            raise InputError(f"{out} exists already; choose another name, or add --overwrite")
    target = find_device(device)
    print(f"Sweeping {counted(len(listed.cases), 'case')} on {target}", file=sys.stderr)

    summary, start, tuned, profile = Summary(), monotonic(), 0, Profile()
    try:
        with ExitStack() as stack:
            run = out and stack.enter_context(create_run(out, listed.cases, target, settings))
            show = stack.enter_context(sweep_progress(len(listed.cases)))
            results = sweep(listed.cases, target, settings, profile)
            for result in stack.enter_context(closing(results)):
                if run:
                    run.add(result)
                for row in result.rows:
                    summary.add(row)
                tuned += result.tuned
                show(result)
    except KeyboardInterrupt:
        note(f"stopped after {summary}" + (f"; {out} holds these rows" if out else ""))
        raise
    for details in summary.unverified_details():
        print(details)
    print(f"{summary}, in {monotonic() - start:.1f} s on {target.id}")
    if show_profile:
        note(str(profile))
    warn_if_unused(tuning_file, tuned > 0, target)
    if tuned:
        note(f"{tuned} of {counted(len(listed.cases), 'case')} had a tuned choice in {tuning}")
    if selected_only and settings.kernels:
        note("with --selected-only, a --kernel runs only where the selector chooses it")
    conclude(summary, strict=strict, kernels=settings.kernels)
