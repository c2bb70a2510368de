import sys
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean
from time import monotonic
from typing import Annotated

import typer

from ...common.errors import DeviceLostError
from ...common.text import counted, duration
from ...engine.checking import CaseCheck, CaseResult
from ...engine.settings import Settings
from ...engine.sweep import map_cases
from ...results.layer_times import LayerTimes
from ...results.summary import Summary
from ...results.tuning_file import Entry, TuningFile
from ...tuning.tuner import tune_case
from ...workers.discovery import find_device
from ..options.cases import (
    BatchOption,
    DimOption,
    DTypeOption,
    LayoutOption,
    ListOption,
    SourcesArgument,
    listed_cases,
)
from ..options.common import (
    DeviceOption,
    JobsOption,
    MemoryOption,
    PluginOption,
    SeedOption,
    TimeoutOption,
    conclude,
    memory_bytes,
    note,
    require_writable,
    warn,
)
from ..options.selection import (
    DenyOption,
    ForceOption,
    InputReorderOption,
    WeightsReorderOption,
    selector_of,
)
from ..progress import sweep_progress


def tune_command(
    sources: SourcesArgument = None,
    path: Annotated[
        Path,
        typer.Option("--tuning", "--out", metavar="FILE", help="Add the choices to this file."),
    ] = Path("tuning.jsonl"),
    retune: Annotated[
        bool, typer.Option("--retune", help="Also measure the cases that the file has.")
    ] = False,
    _plugins: PluginOption = None,
    device: DeviceOption = None,
    dtype: DTypeOption = None,
    layout: LayoutOption = None,
    batch: BatchOption = None,
    dim: DimOption = None,
    force: ForceOption = None,
    deny: DenyOption = None,
    weights_reorder: WeightsReorderOption = True,
    input_reorder: InputReorderOption = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
    list_only: ListOption = False,
) -> None:
    """Check and time every variant of each eligible kernel, and store the fastest right one."""
    selector = selector_of(force, deny, weights_reorder, input_reorder)
    settings = Settings(
        seed=seed, jobs=jobs, timeout=timeout, memory=memory_bytes(memory), selector=selector
    )
    listed = listed_cases(sources, dtype, layout, batch, dim, list_only=list_only)
    require_writable(path, "--tuning", reading=listed.files)
    tuning = TuningFile(path, writing=True)
    for text in tuning.warnings:
        warn(text)
    target = find_device(device)
    print(f"Tuning {counted(len(listed.cases), 'case')} on {target}", file=sys.stderr)

    def tune(position: int, case: CaseCheck) -> CaseResult:
        found = tuning.find(case.op, target.capabilities, selector)
        checks = [] if found.settled and not retune else tune_case(case, tuning)
        return CaseResult(position, case.op, target, checks, found.warnings)

    summary, start, kept, stored = Summary(), monotonic(), 0, list[Entry]()
    try:
        with (
            sweep_progress(len(listed.cases)) as show,
            closing(map_cases(tune, listed.cases, target, settings)) as results,
        ):
            for result in results:
                show(result)
                kept += not result.rows
                for row in result.rows:
                    summary.add(row)
                    if row.selected:
                        stored.append(tuning.entries(result.op, target.capabilities)[0])
                        print(_choice(stored[-1]), flush=True)
    except DeviceLostError as error:
        if not summary.failed:
            raise
        note(f"stopped, since {error}")
    except KeyboardInterrupt:
        resuming = "" if retune else ", and the same command goes on from there"
        note(f"stopped; {path} keeps what was found{resuming}")
        raise
    layers = LayerTimes(listed.breakdowns)
    for op in listed.cases if listed.breakdowns else ():
        for entry in tuning.entries(op, target.capabilities)[:1]:
            layers.set(target.id, op.id, entry.time_us)
    for details in (*layers.lines(), *summary.remarks()):
        print(details)
    print(f"{summary}, in {monotonic() - start:.1f} s on {target.id}")
    print(_outcome(path, stored, kept))
    # The cases that were kept passed when they were tuned.
    if summary.failed or not kept:
        conclude(summary)


def _speed_up(entry: Entry) -> float | None:
    return entry.default_us / entry.time_us if entry.default_us and entry.time_us else None


def _choice(entry: Entry) -> str:
    gain = f", {ratio:.2f}x the default's speed" if (ratio := _speed_up(entry)) else ""
    name = f"{entry.kernel} {entry.variant}".strip()
    return f"{entry.case}\n  {name}: {duration(entry.time_us)}{gain}"


def _outcome(path: Path, stored: list[Entry], kept: int) -> str:
    text = f"{path}: stored {counted(len(stored), 'case')}"
    if ratios := [ratio for entry in stored if (ratio := _speed_up(entry))]:
        text += f", at {geometric_mean(ratios):.2f}x the defaults' speed (geometric mean)"
    if kept:
        text += f"; kept {kept} already tuned (see --retune)"
    return text
