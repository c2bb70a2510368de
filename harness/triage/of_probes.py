"""Gathers the evidence on a probe that fails."""

from dataclasses import replace
from functools import partial

from ..devices import Device
from ..experiment import Experiment
from ..probes.probe import Probe
from ..probes.probing import conclusion, run_probe
from ..probes.results import ProbeResult
from ..rows import FAILURES, Status
from ..workers.messages import Performed
from ..workers.seat import BASE_TIMEOUT_SECONDS, Seat
from .evidence import Evidence, Trial
from .surroundings import Surroundings, unoptimised

_ROUNDS = 20


def probe_evidence(probe: Probe, around: Surroundings) -> Evidence | Trial:
    """Or its result, if it does not fail."""
    device = around.device
    with around.seat_on(device) as seat:
        probed = run_probe(device, seat, probe)
        result = probed.result
        if result.status not in FAILURES:
            return Trial(probe.name, result.status, result.message)
        if probe.extension not in (None, *device.capabilities.extensions):
            lack = f"{device.id} does not advertise {probe.extension}"
            return Trial(probe.name, Status.UNSUPPORTED, lack)
        evidence = result_evidence(result, probed.experiment, around)
        if isinstance(probed.performed, Performed):
            evidence.build_log = probed.performed.build_log
            _narrow(evidence, probed.performed, seat)
        if around.has_time:
            plain = replace(evidence.experiment, plan=unoptimised(evidence.experiment.plan))
            evidence.unoptimised = Trial("unoptimised", *conclusion(seat.perform(plain)))
    around.try_elsewhere(evidence, partial(_elsewhere, probe, evidence.experiment))
    return evidence


def result_evidence(result: ProbeResult, experiment: Experiment, around: Surroundings) -> Evidence:
    """What is known of a failure with no further launch."""
    return Evidence(
        device=around.device,
        subject=f"probe {result.name}",
        failure=Trial(result.name, result.status, result.message),
        experiment=replace(experiment, rounds=max(_ROUNDS, experiment.rounds)),
        seconds=around.settings.timeout or BASE_TIMEOUT_SECONDS,
        replay=result.replay or "",
        rule=result.rule,
        background=[f"The rule: {result.rule}."],
    )


def _narrow(evidence: Evidence, performed: Performed, seat: Seat) -> None:
    whole = evidence.failure
    if (part := evidence.experiment.narrowed(performed.outputs)) is evidence.experiment:
        return
    again = Trial(whole.name, *conclusion(seat.perform(part)))
    if again.failed and again.symptom == whole.symptom:
        extent = f"This is one work-group. In the whole probe, {whole.message.splitlines()[0]}."
        evidence.background = [*evidence.background, extent]
        evidence.experiment, evidence.failure = part, again


def _elsewhere(
    probe: Probe, experiment: Experiment, device: Device, seat: Seat
) -> tuple[Status, str]:
    facts = device.capabilities
    if lacking := [name for name in experiment.needs if name not in facts.extensions]:
        return Status.UNSUPPORTED, f"it lacks {lacking[0]}"
    if facts.is_oclgrind:
        if experiment.checks_timer or not experiment.fills_scratch:
            return Status.SKIPPED, "this is too much work for a simulator"
        return conclusion(
            seat.perform(replace(experiment, plan=unoptimised(experiment.plan), rounds=1))
        )
    # What is allowed depends on what a device claims, so each gets the probe as made for it.
    result = run_probe(device, seat, probe).result
    return result.status, result.message
