import sys
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Annotated

import typer

from ....device.kernels.catalogue import KERNELS
from ....device.runtime.timing import Cache, Timer
from ....reference.errors import InputError
from ...bench.baseline import Baseline
from ...bench.benchmark import DEFAULT_PROCESSES, Bench
from ...common.errors import NotEstablishedError
from ...engine.checking import CaseResult
from ...engine.settings import Settings
from ...gate.comparison import compare
from ...gate.speed import Rules
from ...reports.changes import write_text
from ...reports.tables import time_table
from ...results.run import Run, new_facts
from ...results.run_files.reading import read_run
from ...workers.discovery import find_devices
from ..options.cases import (
    BatchOption,
    DimOption,
    DTypeOption,
    LayoutOption,
    ListOption,
    ShardOption,
    SourcesArgument,
    listed_cases,
)
from ..options.common import (
    DevicesOption,
    JobsOption,
    MemoryOption,
    PluginOption,
    RepeatsOption,
    SeedOption,
    StrictOption,
    TimeoutOption,
    memory_bytes,
    note,
    warn,
)
from ..options.gate import (
    DifferentDevicesOption,
    ExpectOption,
    SameCodeOption,
    ThresholdOption,
    exit_with,
    expectations_of,
    threshold_of,
)
from ..options.selection import (
    DenyOption,
    ForceOption,
    InputReorderOption,
    KernelOption,
    SelectedOnlyOption,
    TuningOption,
    WeightsReorderOption,
    kernel_names,
    open_tuning,
    selector_of,
    warn_if_unused,
)
from ..recording import OutOption, OverwriteOption, Recording, require_run_path


def bench_command(
    sources: SourcesArgument = None,
    _plugins: PluginOption = None,
    device: DevicesOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="OLD",
            help="Compare with this run, and without sources take its cases. "
            "This runs the kernel code that is stored in it.",
        ),
    ] = None,
    threshold: ThresholdOption = None,
    same_code: SameCodeOption = None,
    different_devices: DifferentDevicesOption = False,
    expect: ExpectOption = None,
    processes: Annotated[
        int, typer.Option(min=2, max=100, metavar="N", help="Fresh processes that time each row.")
    ] = DEFAULT_PROCESSES,
    cache: Annotated[
        Cache | None,
        typer.Option(
            case_sensitive=False,
            help="The device's caches before each sample. [default: the baseline's, else warm]",
        ),
    ] = None,
    timer: Annotated[
        Timer,
        typer.Option(case_sensitive=False, help="A device timer that is wrong gives way anyway."),
    ] = Timer.DEVICE,
    dtype: DTypeOption = None,
    layout: LayoutOption = None,
    batch: BatchOption = None,
    dim: DimOption = None,
    shard: ShardOption = None,
    kernel: KernelOption = None,
    selected_only: SelectedOnlyOption = False,
    force: ForceOption = None,
    deny: DenyOption = None,
    weights_reorder: WeightsReorderOption = True,
    input_reorder: InputReorderOption = None,
    tuning: TuningOption = None,
    jobs: JobsOption = None,
    seed: SeedOption = 0,
    repeats: RepeatsOption = None,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
    strict: StrictOption = False,
    list_only: ListOption = False,
) -> None:
    """Verify every eligible kernel on each case, then time it with care."""
    rules = Rules(threshold_of(threshold), same_code is not False, different_devices, strict)
    if not baseline and rules != Rules(strict=strict):
        raise InputError("the options of a comparison need something to compare; add --baseline")
    old = read_run(baseline) if baseline else None
    settings = Settings(
        seed=seed,
        repeats=repeats,
        jobs=jobs,
        timeout=timeout,
        memory=memory_bytes(memory),
        kernels=kernel_names("--kernel", kernel),
        selected_only=selected_only,
        selector=selector_of(force, deny, weights_reorder, input_reorder),
        tuning=open_tuning(tuning, None)[0],
    )
    if old and not _plugins and (plugins := list(old.facts["plugins"])):
        note(f"{baseline} was made with --plugin {plugins[0]}, whose kernels are missing here")
    if old and not sources:
        sources, settings = _cases_of(old, sharded=shard is not None), _like(old, settings)
    cache = cache or Cache((old and old.facts["cache"]) or Cache.WARM)
    share = listed_cases(sources, dtype, layout, batch, dim, shard, list_only=list_only)
    known = expectations_of(expect)
    if out:
        require_run_path(
            out,
            [*share.files, settings.tuning.path if settings.tuning else None, expect, baseline],
            overwrite=overwrite,
        )
    devices = find_devices(device)
    if simulators := [each for each in devices if each.capabilities.kind == "simulator"]:
        raise NotEstablishedError(f"{simulators[0].id} is a simulator, whose times mean nothing")
    held_against = Baseline(old, rules, devices, share.cases) if old else None
    print(f"Benchmarking {share} on {', '.join(map(str, devices))}", file=sys.stderr)

    def results() -> Generator[CaseResult, None, None]:
        for target in devices:
            yield from Bench(
                device=target,
                settings=settings,
                processes=processes,
                timer=timer,
                cache=cache,
                baseline=held_against,
                say=lambda text: print(text, file=sys.stderr),
            ).results(share.cases)

    recording, start = Recording(share, devices, known), monotonic()
    with ExitStack() as stack:
        path = out or Path(stack.enter_context(TemporaryDirectory()), "this run")
        facts = new_facts(
            settings,
            share.shard,
            command="bench",
            cache=cache,
            threshold=rules.threshold,
            same_code=rules.same_code,
            different_devices=rules.different_devices,
        )
        recording.take(results(), facts, path, overwrite=overwrite, kept=bool(out))
        new = read_run(path)
    if (times := time_table(new.rows, with_devices=len(devices) > 1)).lines:
        print(*times.plain(), sep="\n")
    for details in recording.remarks():
        print(details)
    print(f"{recording.summary}, in {monotonic() - start:.1f} s on {', '.join(new.devices)}")
    for name, calibration in new.calibrations.items():
        if calibration.timer_fault:
            warn(f"on {name} the times are the clock's, as {calibration.timer_fault}")
    warn_if_unused(settings.tuning, recording.tuned_cases > 0, devices)
    if old and not recording.device_lost:
        comparison = compare(old, new, rules, known)
        print(f"\nAgainst {baseline}:")
        write_text(comparison, sys.stdout)
        if comparison.outcome()[0]:
            exit_with(comparison)
    recording.conclude(settings, strict=strict)


def _cases_of(old: Run, *, sharded: bool) -> list[str]:
    """Shards are dealt from the whole list, also when the baseline is one of them."""
    if not (cases := [each.case for each in old.cases if each.wanted or sharded]):
        raise InputError(f"{old.path} has no cases to run again; name some")
    note(f"repeating {old.path}")
    return cases


def _like(old: Run, settings: Settings) -> Settings:
    """The baseline's choice of kernels, and its way of selecting, where none was given."""
    facts = old.facts

    def still_there(option: str) -> list[str]:
        return [name for name in facts[option] if name in [each.name for each in KERNELS]]

    if not settings.kernels and not settings.selected_only:
        settings = replace(
            settings, kernels=still_there("kernels"), selected_only=facts["selected_only"]
        )
    if settings.tuning or settings.selector != selector_of(None, None, True, None):
        return settings
    reorders = facts["weights_reorder"], facts["input_reorder"]
    return replace(
        settings,
        selector=selector_of(still_there("force"), still_there("deny"), *reorders),
        tuning=open_tuning(facts["tuning"] and Path(facts["tuning"]), None)[0],
    )
