import sys
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from ...reference.errors import InputError
from ..devices import find_device
from ..run_file import create_run
from ..sources import Overrides, gather
from ..summary import Summary, counted
from ..sweep import Settings, kernel_names, sweep
from .options import (
    DeviceOption,
    MemoryOption,
    SeedOption,
    TimeoutOption,
    conclude,
    memory_bytes,
    note,
    require_writable,
)
from .progress import sweep_progress

_ListOption = list[str] | None


def sweep_command(
    sources: Annotated[
        _ListOption,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Case patterns, suite files, or the suites smoke (the default) and resnet50.",
        ),
    ] = None,
    device: DeviceOption = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="Store the run here.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let --out replace a file.")
    ] = False,
    dtype: Annotated[
        _ListOption, typer.Option(metavar="TYPE,...", help="Use these dtypes in every case.")
    ] = None,
    layout: Annotated[
        _ListOption, typer.Option(metavar="NAME,...", help="Use these layouts in every case.")
    ] = None,
    batch: Annotated[
        _ListOption, typer.Option(metavar="N,...", help="Use these batch sizes in every case.")
    ] = None,
    kernel: Annotated[
        _ListOption, typer.Option(metavar="NAME,...", help="Check only these kernels.")
    ] = None,
    selected_only: Annotated[
        bool, typer.Option("--selected-only", help="Check only each case's selected kernel.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=256, metavar="N", help="Workers. [default: one a core, up to 16]"),
    ] = None,
    seed: SeedOption = 0,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 4 on any unverified row.")] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Print the cases; run none.")] = False,
) -> None:
    """Check every eligible kernel on each case, and time it."""
    settings = Settings(
        seed=seed,
        jobs=jobs,
        timeout=timeout,
        memory=memory_bytes(memory),
        kernels=kernel_names(kernel or ()),
        selected_only=selected_only,
    )
    overrides = Overrides.parse(*(",".join(v) if v else None for v in (dtype, layout, batch)))
    listed = gather(sources or ["smoke"], overrides)
    for text in listed.notes:
        note(text)
    if list_only:
        print(*(case.id for case in listed.cases), sep="\n")
        return
    if out:
        require_writable(out, "--out", reading=listed.files, may_replace_run=True)
        if out.exists() and out.stat().st_size and not overwrite:
            raise InputError(f"{out} exists already; choose another name, or add --overwrite")
    target = find_device(device)
    print(f"Sweeping {counted(len(listed.cases), 'case')} on {target}", file=sys.stderr)

    summary, start = Summary(), monotonic()
    try:
        with ExitStack() as stack:
            run = out and stack.enter_context(create_run(out, listed.cases, target, settings))
            show = stack.enter_context(sweep_progress(len(listed.cases)))
            for result in stack.enter_context(closing(sweep(listed.cases, target, settings))):
                if run:
                    run.add(result)
                for row in result.rows:
                    summary.add(row)
                show(result)
    except KeyboardInterrupt:
        note(f"stopped after {summary}" + (f"; {out} holds these rows" if out else ""))
        raise
    for details in summary.unverified_details():
        print(details)
    print(f"{summary}, in {monotonic() - start:.1f} s on {target.id}")
    if selected_only and settings.kernels:
        note("with --selected-only, a --kernel runs only where the selector chooses it")
    conclude(summary, strict=strict, kernels=settings.kernels)
