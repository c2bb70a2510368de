import sys
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from time import monotonic
from typing import Annotated

import typer

from ....reference.errors import InputError, choose
from ...cases.language import parse_case
from ...common.errors import NotEstablishedError
from ...engine.settings import Settings
from ...probes.catalogue import probes_of
from ...probes.probe import PREFIX
from ...results.summary import ExitCode
from ...triage.bug_report import FILES, REPORT, file_report, trials
from ...triage.evidence import Trial
from ...triage.of_cases import case_evidence
from ...triage.of_probes import probe_evidence
from ...triage.testbed import SHRINKING_SECONDS, Testbed
from ...workers.discovery import discover, wanted_device
from ..options.common import (
    DeviceOption,
    DriverOption,
    MemoryOption,
    PluginOption,
    RepeatsOption,
    SeedOption,
    TimeoutOption,
    budget_seconds,
    memory_bytes,
    require_folder,
)
from ..options.selection import (
    InputReorderOption,
    OneKernelOption,
    PatternOption,
    VariantOption,
    narrowed_to,
    selector_of,
)


def triage_command(
    case: Annotated[
        str, typer.Argument(metavar="CASE", help=f"A case that fails, or {PREFIX}NAME.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the bug report here.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier report in --out.")
    ] = False,
    kernel: OneKernelOption = None,
    variant: VariantOption = None,
    pattern: PatternOption = None,
    input_reorder: InputReorderOption = None,
    _plugins: PluginOption = None,
    device: DeviceOption = None,
    driver: DriverOption = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help=f"For shrinking. [default: {SHRINKING_SECONDS}s]"),
    ] = None,
    seed: SeedOption = 0,
    repeats: RepeatsOption = None,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
) -> None:
    """Shrink a failure, find what it points to, and write a C program and a bug report."""
    word = case.strip().lower()
    op = None if word.startswith(PREFIX) else parse_case(case)
    if not op and (kernel, variant, pattern) != (None, None, None):
        raise InputError("a probe has its own kernel and data; leave --kernel and --pattern out")
    settings = replace(
        narrowed_to(op, kernel, variant, pattern) if op else Settings(),
        seed=seed,
        repeats=repeats,
        timeout=timeout,
        memory=memory_bytes(memory),
        selector=selector_of(None, None, True, input_reorder),
    )
    seconds = budget_seconds(budget) or SHRINKING_SECONDS
    require_folder(out, FILES, may_replace=overwrite)
    installed = discover()
    target = (discover(driver) if driver else installed).choose(wanted_device(device, driver))
    testbed = Testbed(
        device=target,
        installed=installed.devices,
        settings=settings,
        shrinking_seconds=seconds,
        say=lambda text: print(text, file=sys.stderr),
    )
    start = monotonic()
    if op:
        found = case_evidence(op, testbed)
    else:
        probes = probes_of(target.capabilities)
        found = probe_evidence(probes[choose(word.removeprefix(PREFIX), probes, "probe")], testbed)
    if isinstance(found, Trial):
        if not found.passed:
            raise NotEstablishedError(f"not established: {found.status}: {found.message}")
        print(f"pass: nothing fails on {target.id}, so nothing was written")
        return
    filed = file_report(found, out)
    print(found.title, indent(found.failure.message, "  "), *found.background, "", sep="\n")
    print(*trials(found).plain(), "", f"It points to {filed.conclusion}", sep="\n")
    print(f"{filed.confirmation}\nwrote {out / REPORT}, in {monotonic() - start:.1f} s")
    raise typer.Exit(ExitCode.FAILED)
