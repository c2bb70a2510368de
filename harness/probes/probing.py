"""Runs probes on a pool of workers."""

import shlex
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..engine.settings import Settings
from ..engine.sweep import open_pool
from ..results.probe_results import ProbeResult
from ..results.rows import FAILURES, Status
from ..verdict.experiment import MOST_BUSY_ITEMS, Experiment
from ..workers.discovery import Device
from ..workers.messages import Lost, Performed
from ..workers.parent.blame import PASSED_AGAIN
from ..workers.parent.supervisor import Supervisor
from .probe import PREFIX, Probe

# A launch's overhead does not show in one this long.
_BUSY_US = 20_000


@dataclass(frozen=True)
class Probed:
    result: ProbeResult
    # As it last ran.
    experiment: Experiment
    performed: Performed | Lost


def run_probes(
    probes: Sequence[Probe], device: Device, settings: Settings
) -> Generator[Probed, None, None]:
    pool = open_pool(device, settings, len(probes))
    return pool.map(partial(run_probe, device), probes)


def conclusion(performed: Performed | Lost) -> tuple[Status, str]:
    if isinstance(performed, Lost):
        return performed.status, performed.message
    if performed.refused:
        return Status.ERROR, f"build failed: {performed.build_log}"
    if performed.exceeded_limit:
        return Status.SKIPPED, performed.exceeded_limit.text
    if not performed.faults:
        return Status.PASS, ""
    return Status.FLAKY if performed.flaky else Status.FAIL, "\n".join(performed.faults)


@np.errstate(all="ignore")
def run_probe(device: Device, supervisor: Supervisor, probe: Probe) -> Probed:
    losses_before = supervisor.others_lost_launches
    experiment, performed, remarks = _fitted(device, supervisor, probe)
    status, message = conclusion(performed)
    refused = isinstance(performed, Performed) and performed.refused
    if status in FAILURES and status is not Status.FLAKY and not refused:
        with supervisor.undisturbed():
            second = supervisor.perform(experiment)
        if conclusion(second)[0] is Status.PASS and not supervisor.was_disturbed(losses_before):
            status, message = Status.FLAKY, f"{message}\n{PASSED_AGAIN}"
        else:
            performed, (status, message) = second, conclusion(second)
    if probe.figure and isinstance(performed, Performed) and performed.outputs:
        remarks.append(probe.figure(experiment, performed.outputs))
    words = ["clverify", "triage", PREFIX + probe.name, *device.options, "--out", "triage"]
    result = ProbeResult(
        name=probe.name,
        topic=probe.topic,
        rule=probe.rule,
        extension=probe.extension,
        binding=probe.binds(device.capabilities),
        built=not (status in FAILURES and message.startswith("build")),
        status=status,
        message="\n".join(filter(None, (message, *remarks))),
        replay=shlex.join(words) if status in FAILURES else None,
    )
    return Probed(result, experiment, performed)


def _fitted(
    device: Device, supervisor: Supervisor, probe: Probe
) -> tuple[Experiment, Performed | Lost, list[str]]:
    """With work-groups that the built kernel allows, and for the timer, long enough."""
    with supervisor.busy_on_host():
        experiment, remarks = probe.experiment(device.capabilities), []
    performed = supervisor.perform(experiment)
    if (
        isinstance(performed, Performed)
        and (limit := performed.exceeded_limit)
        and limit.most_items
    ):
        experiment = probe.experiment(replace(device.capabilities, max_group_size=limit.most_items))
        performed = supervisor.perform(experiment)
        remarks.append(f"as built, it allows work-groups of only {limit.most_items}")
    while isinstance(performed, Performed) and 0 < performed.shortest_us < _BUSY_US:
        (launch,) = experiment.plan.launches
        if launch.global_size[0] >= MOST_BUSY_ITEMS:
            return experiment, Lost(Status.INCONCLUSIVE, "no launch took long enough"), remarks
        longer = replace(launch, global_size=(4 * launch.global_size[0],))
        experiment = replace(experiment, plan=replace(experiment.plan, launches=(longer,)))
        performed = supervisor.perform(experiment)
    return experiment, performed, remarks
