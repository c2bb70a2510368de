import sys
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated

import typer

from ....device.kernels.catalogue import KERNELS
from ....reference.errors import InputError, choose
from ...cases.overrides import Overrides
from ...cases.sources import gather
from ...common.errors import NotEstablishedError
from ...common.text import counted
from ...engine.settings import Settings
from ...plugins.loading import given_plugins
from ...results.summary import ExitCode
from ...selftest.campaign import Campaign, Scope
from ...selftest.score import Score, description
from ...selftest.trial import COUNTED, Fate
from ...workers.discovery import Device, discover
from ..options.common import (
    JobsOption,
    MemoryOption,
    PluginOption,
    TimeoutOption,
    memory_bytes,
    note,
)
from ..options.selection import kernel_names

# Many mutants loop for ever, and every case is small.
_TIMEOUT_SECONDS = 15


def selftest_command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...", help="As for sweep. [default: smoke full; or plugins]"
        ),
    ] = None,
    mutants: Annotated[int, typer.Option(min=1, metavar="N", help="How many to try.")] = 600,
    budget: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="Start no mutant after this time.")
    ] = 3600,
    cases: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most cases for each mutant.")
    ] = 48,
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Mutate only these kernels.")
    ] = None,
    mutant: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Try this one, and show its fate.")
    ] = None,
    allclose: Annotated[
        bool, typer.Option("--allclose", help="Also score allclose on uniform random data.")
    ] = False,
    oclgrind: Annotated[bool, typer.Option(help="Give the survivors to Oclgrind.")] = True,
    at_least: Annotated[
        float, typer.Option(min=0, max=100, metavar="PERCENT", help="Exit 1 below this score.")
    ] = 0,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show every mutant.")] = False,
    device: Annotated[
        str, typer.Option(metavar="ID", help="Mutants crash and hang, so a GPU is a poor choice.")
    ] = "cpu",
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seed of the sample and data.")
    ] = 0,
    jobs: JobsOption = None,
    timeout: TimeoutOption = _TIMEOUT_SECONDS,
    memory: MemoryOption = None,
    _plugins: PluginOption = None,
) -> None:
    """Break kernels one edit at a time, and count the faults that a sweep catches."""
    ids = list(dict.fromkeys(name.strip() for name in mutant or ()))
    if ids and kernel:
        raise InputError("a --mutant names its own kernel; leave --kernel out")
    own = [name for names in given_plugins().values() for name in names]
    names = kernel_names("--kernel", kernel or []) or own
    scope = Scope(
        kernels=[each for each in KERNELS if each.name in names or not names],
        cases=gather(
            sources or (["plugins"] if own and set(names) <= set(own) else ["smoke", "full"]),
            Overrides(),
        ).cases,
        settings=Settings(
            seed=seed, jobs=jobs, timeout=timeout, memory=memory_bytes(memory), retried=False
        ),
        devices=_devices(device, with_oclgrind=oclgrind),
        cases_per_mutant=cases,
        seconds=budget,
        with_allclose=allclose,
    )
    campaign = Campaign(scope)
    known = {each.id: each for each in campaign.mutants}
    chosen = [known[choose(name, known, "mutant")] for name in ids]
    wanted = len(chosen) or mutants
    print(f"Trying {counted(wanted, 'mutant')} on {scope.devices[0]}", file=sys.stderr)

    trials, tried = [], 0
    with closing(campaign.each_of(chosen) if chosen else campaign.sample(mutants)) as arrivals:
        for trial in arrivals:
            trials.append(trial)
            if trial.fate in COUNTED:
                tried += 1
                print(f"[{tried}/{wanted}] {trial.fate}: {trial.mutant.id}", file=sys.stderr)
            if verbose or chosen or trial.fate is Fate.SURVIVED or trial.mutant.equivalence:
                print(description(trial), flush=True)
    if not tried:
        raise NotEstablishedError("no mutant was tried: none builds and is used by these cases")
    score = Score(trials)
    print("", *score.lines(), sep="\n")
    if cut_short := tried < wanted and campaign.is_out_of_time:
        note(f"the time ran out after {tried} of {wanted} mutants; see --budget")
    if 100 * score.caught < at_least * score.tried:
        raise typer.Exit(ExitCode.FAILED)
    if at_least and cut_short:
        raise typer.Exit(ExitCode.NOT_ESTABLISHED)


def _devices(wanted: str, *, with_oclgrind: bool) -> Sequence[Device]:
    inventory = discover()
    real = inventory.choose(wanted)
    if not with_oclgrind or real.capabilities.is_oclgrind:
        return [real]
    simulators = [device for device in inventory.devices if device.capabilities.is_oclgrind]
    if not simulators:
        note("without Oclgrind, most races and stray reads survive; pip install '.[oclgrind]'")
    return [real, *simulators[:1]]
