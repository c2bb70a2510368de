"""What must hold before a driver is accused."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ...device.runtime.executor import OptionalCheck
from ...device.runtime.faults import UNDEFINED, FaultKind, Stage
from ..common.errors import NotEstablishedError
from ..engine.pools import Pools
from ..engine.settings import Settings
from ..results.diagnosis import Diagnosed, Diagnosis
from ..results.statuses import Status
from ..triage.c_program import write_program
from ..triage.evidence import endangers
from ..triage.of_experiments import tried_on
from ..triage.running_programs import run_program
from ..verdict.experiment import Experiment
from ..workers.parent.device import Device, simulator_among

# A short kernel's build or launch that takes this long has hung.
# Some drivers compile a kernel when it is first launched.
HANG_SECONDS = 30
ROUNDS = 3


class Confirmation(NamedTuple):
    # Why the driver is not accused, if it is not.
    doubt: str = ""
    is_simulated: bool = False
    is_shown: bool = False

    @property
    def witnesses(self) -> str:
        simulated = (
            "it is right under Oclgrind" if self.is_simulated else "Oclgrind gave no verdict"
        )
        shown = "shows the fault" if self.is_shown else "could not be tried"
        return f"{simulated}, and its C program {shown}"


def lenient(devices: Iterable[Device]) -> list[Device]:
    """Oclgrind's check for uninitialised values fails on swizzles. The evaluator has its own."""
    return [
        each.without(OptionalCheck.UNINITIALISED) if each.traits.finds_undefined_behaviour else each
        for each in devices
    ]


def _simulated(experiment: Experiment, pools: Pools, settings: Settings) -> Diagnosis:
    if not (simulator := simulator_among(settings.witnesses)):
        return Diagnosis(Status.SKIPPED)
    try:
        with pools.until(None).supervisor(simulator, settings) as supervisor:
            return tried_on(experiment, HANG_SECONDS, simulator, supervisor)
    except NotEstablishedError:
        return Diagnosis(Status.SKIPPED)


def _objection(simulated: Diagnosis, failure: Diagnosed) -> str:
    if simulated.fault in (*UNDEFINED, FaultKind.WRONG_VALUES):
        return f"under Oclgrind too it is not right: {simulated.message}"
    refusals = [e.stage is Stage.BUILD and e.status is Status.ERROR for e in (simulated, failure)]
    return "Oclgrind does not build it either" if all(refusals) else ""


def confirmation(
    experiment: Experiment, failure: Diagnosed, device: Device, pools: Pools, settings: Settings
) -> Confirmation:
    simulated = _simulated(experiment, pools, settings)
    if objection := _objection(simulated, failure):
        return Confirmation(objection)
    found = Confirmation(is_simulated=simulated.status is Status.PASS)
    if endangers(device, failure) or pools.health(device).death:
        return found
    marked = pools.launch_log.marked(device.id, experiment.plan) if pools.launch_log else None
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, marked or nullcontext():
        seconds = settings.timeout or HANG_SECONDS
        write_program(replace(experiment, rounds=ROUNDS), device, "", seconds, Path(folder))
        program = run_program(Path(folder), device, 4 * seconds)
    if program.exit_code == 0:
        return Confirmation("its C program does not show the fault")
    return found._replace(is_shown=program.shows_fault)
