"""Gathers the evidence on a captured launch that fails."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from ...device.codegen.limits import exceeded_limit
from ...device.runtime.faults import Stage
from ..cases.traces.captured import Captured
from ..engine.checking import CaseCheck
from ..engine.choosing import choose_kernels
from ..engine.replaying.panel import Panel, Simulated
from ..engine.replaying.replayer import Replayed, Replayer, plain_experiment
from ..engine.settings import Settings
from ..engine.sweep import sweep
from ..results.diagnosis import Diagnosed, Diagnosis
from ..results.rows import Row
from ..results.statuses import FAILURES, Status
from ..verdict.experiment import Experiment
from ..workers.messages import diagnosis_of
from ..workers.parent.device import Device
from ..workers.parent.supervisor import Supervisor, generous_seconds
from .evidence import Evidence, Trial
from .testbed import Testbed

# A race may show only once in many rounds. Together they move about this much.
_MOST_ROUNDS, _LEAST_ROUNDS, _BYTES_OF_ALL_ROUNDS = 200, 5, 1 << 30


def _settings(testbed: Testbed) -> Settings:
    return replace(testbed.settings, timed=False, witnesses=testbed.installed, kernels=())


def trace_evidence(launches: Sequence[Captured], testbed: Testbed) -> Evidence | Trial:
    """On the first launch that is found to fail. Or the best result, if none does."""
    rows = []
    with closing(sweep(testbed.pools, {testbed.device: launches}, _settings(testbed))) as results:
        for row in (row for result in results for row in result.rows):
            rows.append(row)
            if row.status in FAILURES:
                break
    if rows[-1].status not in FAILURES:
        best = max(rows, key=lambda row: row.status is Status.PASS)
        return Trial(best.case, best)
    failed = next(each for each in launches if each.id == rows[-1].case)
    return launch_evidence(failed, testbed, rows[-1])


def launch_evidence(op: Captured, testbed: Testbed, row: Row) -> Evidence:
    """A run file does not keep what a failure was judged against, so it is replayed."""
    rounds = max(_LEAST_ROUNDS, min(_MOST_ROUNDS, _BYTES_OF_ALL_ROUNDS // op.bytes_moved))
    evidence = Evidence(
        device=testbed.device,
        subject=f"the captured kernel {op.kernel}",
        failure=Trial(op.kernel, row),
        experiment=replace(plain_experiment(op, testbed.device), rounds=rounds),
        seconds=testbed.settings.timeout or generous_seconds(op),
        replay=row.replay or "",
        background=[
            f"It was captured on {op.device.name.strip()}, driver {op.device.driver_version}. "
            "This folder holds the program's own source and data."
        ],
    )
    if not testbed.may_launch:
        return evidence
    with testbed.supervisor_on(testbed.device) as supervisor:
        again = _replayed(op, replace(_settings(testbed), repeats=rounds - 1), testbed, supervisor)
        if again.experiment and again.device:
            evidence.failure = Trial(op.kernel, again.check.row)
            evidence.experiment, evidence.device = again.experiment, again.device
        evidence.simulated = again.simulated and _of_simulator(again.simulated, evidence.experiment)
        if evidence.device != testbed.device:
            evidence.background = [
                *evidence.background,
                f"On {testbed.device.title} it gave the same result in {rounds} rounds, "
                "so the C program asks Oclgrind.",
            ]
            return evidence
        if testbed.has_time:
            plain = replace(evidence.experiment, plan=evidence.experiment.plan.unoptimised())
            evidence.unoptimised = Trial(
                "unoptimised", diagnosis_of(supervisor.perform(plain, cached=True))
            )
    drivers = [each for each in testbed.installed if not each.traits.finds_undefined_behaviour]
    replace(testbed, installed=drivers).try_elsewhere(
        evidence, partial(_elsewhere, op, evidence.experiment)
    )
    return evidence


def _replayed(
    op: Captured, settings: Settings, testbed: Testbed, supervisor: Supervisor
) -> Replayed:
    device = testbed.device
    (candidate,) = choose_kernels(op, device.capabilities, settings).first
    case, panel = (
        CaseCheck(op, device, settings, supervisor),
        Panel(testbed.pools, device, settings),
    )
    return Replayer(case, candidate, panel).replayed()


def _of_simulator(simulated: Simulated, experiment: Experiment) -> Trial:
    name, outputs = simulated.device.title, simulated.outputs
    if not simulated.faults and outputs is None:
        remark = "no fault in the first and last work-groups, which is all that it ran"
        return Trial(name, Diagnosis.remarking(Status.INCONCLUSIVE, remark))
    typed = {n: each.view(experiment.inputs[n].dtype) for n, each in (outputs or {}).items()}
    faults = tuple(simulated.faults or experiment.wrong_values(typed))
    return Trial(
        name, Diagnosis(Status.FAIL, faults, Stage.RUN) if faults else Diagnosis(Status.PASS)
    )


def _elsewhere(
    op: Captured, experiment: Experiment, device: Device, supervisor: Supervisor
) -> Diagnosed:
    if refusal := exceeded_limit(experiment.plan, 0, device.capabilities):
        return Diagnosis.remarking(Status.UNSUPPORTED, refusal)
    plan = replace(experiment.plan, programs=op.plan_for(device.capabilities).programs)
    return diagnosis_of(supervisor.perform(replace(experiment, plan=plan), cached=True))
