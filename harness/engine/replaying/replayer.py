"""Checks a captured launch: by guards, repeats and Oclgrind, and then by agreement."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from ....device.codegen.limits import exceeded_limit
from ....device.runtime.faults import GLOBAL_RACE, Fault, FaultKind, Stage
from ....device.runtime.timing import Cache
from ....device.select.selector import Candidate
from ....reference.data.patterns import Arrays
from ...cases.traces.captured import RECORDED, Captured
from ...common.errors import DeviceLostError
from ...results.diagnosis import Diagnosis, complaint
from ...results.statuses import FAILURES, MemoryCheck, Status
from ...verdict.agreement.freedom import Freedom
from ...verdict.agreement.voting import Origin, is_settled
from ...verdict.experiment import Allowed, Experiment, difference, unsteadiness
from ...workers.messages import POISONS, Job, Measure, Measured, Performed, diagnosis_of
from ...workers.parent.blame import PASSED_AGAIN
from ...workers.parent.device import Device
from ...workers.parent.memory import device_bytes, host_bytes
from ...workers.parent.supervisor import generous_seconds
from ..checking import CaseCheck, Checked
from .hearing import Hearing, are_identical
from .panel import Panel, Simulated

_REPEATS, _LARGE_REPEATS, _LARGE_BYTES = 8, 2, 1 << 25
# A real program may have many large kernels, which are built together.
_LEAST_SECONDS = 300
# Runs with each poison that must agree before a difference is blamed on the poison.
_CONFIRMING_RUNS = 3


@dataclass(frozen=True)
class Replayed:
    check: Checked
    # For a failure: what shows it, and where. That is a simulator if nothing else did.
    experiment: Experiment | None = None
    device: Device | None = None
    simulated: Simulated | None = None


def plain_experiment(op: Captured, device: Device) -> Experiment:
    """It judges no values."""
    is_steady = not Freedom.of(op.plan, device.capabilities).is_unordered
    return Experiment(
        op.plan_for(device.capabilities), op.before(), {}, fill=POISONS[0], steady=is_steady
    )


class Replayer:
    """Of one launch."""

    def __init__(self, case: CaseCheck, candidate: Candidate, panel: Panel) -> None:
        assert isinstance(case.op, Captured)
        self._case, self._candidate, self._panel = case, candidate, panel
        self._op, self._device, self._supervisor = case.op, case.device, case.supervisor
        self._freedom = Freedom.of(case.op.plan, case.device.capabilities)
        self._plan = case.op.plan_for(case.device.capabilities)
        self._is_at_home = case.op.is_at_home(case.device.capabilities)
        self._memory_checks: list[MemoryCheck] = []
        self._simulated: Simulated | None = None
        self._agreeing: tuple[str, ...] = ()
        self._shown: Experiment | None = None
        self._shown_on = case.device
        self._has_run = False
        self._remark = ""

    def replayed(self) -> Replayed:
        pool, job = self._supervisor.pool, Job(self._op, (self._plan,), (), 0)
        if refusal := self._refusal():
            return Replayed(self._case.unsupported(self._candidate, refusal))
        if shortage := pool.shortage(job):
            skipped = Diagnosis.remarking(Status.SKIPPED, shortage)
            return Replayed(self._case.row_of(self._candidate, skipped))
        with (
            pool.host_budget.borrow(host_bytes(job, self._device.capabilities)),
            pool.device_budget.borrow(device_bytes(job)),
        ):
            diagnosis = self._judged()
            timed = self._timed() if diagnosis.status is Status.PASS else ()
        diagnosis, samples = (timed, ()) if isinstance(timed, Diagnosis) else (diagnosis, timed)
        check = self._case.row_of(self._candidate, diagnosis.noting(self._remark))
        row = replace(
            check.row,
            dtype="",
            layout="",
            patterns=(RECORDED,) if self._has_run else (),
            samples_us=samples,
            time_us=median(samples) if samples else None,
            memory_checks=tuple(self._memory_checks),
            agrees_with=self._agreeing,
        )
        shown = (self._shown or self._experiment) if diagnosis.status in FAILURES else None
        return Replayed(replace(check, row=row), shown, self._shown_on, self._simulated)

    def _refusal(self) -> str | None:
        if name := self._plan.launches[0].written_in_two_forms:
            return f"it writes {name} both as an image and in another form"
        return exceeded_limit(self._plan, 0, self._device.capabilities)

    @cached_property
    def _experiment(self) -> Experiment:
        op, repeats = self._op, self._case.settings.repeats
        usual = _LARGE_REPEATS if op.bytes_moved > _LARGE_BYTES else _REPEATS
        rounds = 1 + (usual if repeats is None else repeats)
        return replace(plain_experiment(op, self._device), rounds=rounds)

    def _perform(self, experiment: Experiment) -> Performed | Diagnosis:
        seconds = max(_LEAST_SECONDS, generous_seconds(self._op))
        return self._supervisor.perform(experiment, seconds, cached=True)

    def _outputs(self, experiment: Experiment) -> Arrays | None:
        done = self._perform(replace(experiment, rounds=1))
        if isinstance(done, Diagnosis) or done.diagnosis.status is not Status.PASS:
            return None
        return done.outputs

    def _judged(self) -> Diagnosis:
        if self._device.traits.finds_undefined_behaviour:
            return self._on_simulator()
        first = self._guarded()
        if isinstance(first, Diagnosis) and (
            first.status not in FAILURES or first.fatal or first.stage is Stage.BUILD
        ):
            return first
        self._has_run = True
        undefined = self._undefined_behaviour()
        remarks = [str(fault) for fault in undefined.faults] if undefined else []
        if isinstance(first, Diagnosis):
            return first.noting(*remarks)
        # What shows on the device itself makes the better bug report.
        if stray := self._between_guard_pages():
            return stray.noting(*remarks)
        if undefined and self._simulated:
            self._shown, self._shown_on = self._simulated.experiment, self._simulated.device
            return undefined
        return self._by_agreement(first)

    def _on_simulator(self) -> Diagnosis:
        undefined, simulated = self._undefined_behaviour(), self._simulated
        if not simulated:
            return Diagnosis.remarking(Status.SKIPPED, "it cannot be simulated, or takes too long")
        self._has_run, self._shown, self._shown_on = True, simulated.experiment, simulated.device
        extent = "" if simulated.outputs is not None else " in its first and last work-groups"
        remark = f"no reference, and no values were judged: Oclgrind finds no fault{extent}"
        return undefined or Diagnosis.remarking(Status.PASS, remark)

    def _guarded(self) -> Arrays | Diagnosis:
        """Its outputs, if they are the same in each round and with each poison."""
        experiment, losses = self._experiment, self._supervisor.others_lost_launches
        first = self._perform(experiment)
        if isinstance(first, Diagnosis) and first.status in (Status.CRASH, Status.TIMEOUT):
            # An earlier launch may have damaged the worker.
            with self._supervisor.undisturbed():
                second = self._perform(experiment)
            is_right = diagnosis_of(second).status is Status.PASS
            if is_right and not self._supervisor.was_disturbed(losses):
                return first.as_flaky(PASSED_AGAIN)
            first = second
        if isinstance(first, Diagnosis) or first.diagnosis.status is not Status.PASS:
            return self._excused(diagnosis_of(first))
        repoisoned = replace(experiment, fill=POISONS[1], rounds=1)
        other = self._perform(repoisoned)
        if isinstance(other, Diagnosis) or other.faults:
            self._shown = replace(repoisoned, rounds=experiment.rounds)
            return diagnosis_of(other)
        if not experiment.steady or not (found := difference(first.outputs, other.outputs)):
            return first.outputs
        pairs = [(experiment, first.outputs), (repoisoned, other.outputs)] * _CONFIRMING_RUNS
        if any(difference(seen, self._outputs(each) or seen) for each, seen in pairs):
            return Diagnosis(Status.FLAKY, (unsteadiness(found),), Stage.RUN)
        self._shown = replace(
            repoisoned,
            allowed={name: Allowed.exactly(each) for name, each in first.outputs.items()},
        )
        text = f"the result depends on what lies outside its buffers: {found}"
        return Diagnosis(Status.FAIL, (Fault(FaultKind.INVALID_ACCESS, text),), Stage.RUN)

    def _excused(self, failure: Diagnosis) -> Diagnosis:
        """A program makes its kernels for the device that it finds."""
        if self._is_at_home or failure.status is not Status.ERROR:
            return failure
        fault, home = failure.faults[0], self._op.device.name.strip()
        verb = "build" if failure.stage is Stage.BUILD else "launch"
        lines = fault.log.strip().splitlines()
        first_line = next(filter(complaint, lines), lines[0] if lines else fault.text)
        return Diagnosis.remarking(
            Status.UNSUPPORTED,
            f"it was captured on {home}, and does not {verb} here: {first_line.strip():.300}",
        )

    def _undefined_behaviour(self) -> Diagnosis | None:
        self._simulated = simulated = self._panel.simulated(
            self._supervisor, self._op, self._experiment
        )
        if not simulated:
            return None
        self._memory_checks.append(MemoryCheck.OCLGRIND)
        if not (faults := tuple(simulated.faults)):
            return None
        is_race = all(each.signature == GLOBAL_RACE for each in faults)
        if self._case.settings.judges_driver:
            self._remark = f"the kernel has a fault of its own: {faults[0]}"
        elif is_race and self._freedom.is_unordered:
            self._remark = f"its items work together by atomics, so this may be meant: {faults[0]}"
        return None if self._remark else Diagnosis(Status.FAIL, faults, Stage.RUN, RECORDED)

    def _between_guard_pages(self) -> Diagnosis | None:
        if not self._device.capabilities.is_cpu or self._case.settings.judges_driver:
            return None
        done = self._perform(fenced := replace(self._experiment, rounds=1, fenced=True))
        if isinstance(done, Diagnosis) or done.was_fenced:
            self._memory_checks.insert(0, MemoryCheck.GUARD_PAGES)
        if diagnosis_of(done).status is Status.PASS:
            return None
        self._shown = fenced
        return diagnosis_of(done)

    def _by_agreement(self, outputs: Arrays) -> Diagnosis:
        op, once = self._op, replace(self._experiment, rounds=1)
        hearing = Hearing(op, self._experiment, outputs, self._freedom, self._outputs)
        origin = (
            Origin.SAME_DEVICE if op.was_made_by(self._device.capabilities) else Origin.RECORDING
        )
        hearing.hear("the recorded result", origin, hearing.recorded)
        if (plain := self._outputs(replace(once, plan=self._plan.unoptimised()))) is not None:
            hearing.hear("the unoptimised build", Origin.UNOPTIMISED, plain)
        if (simulated := self._simulated) and simulated.outputs is not None:
            hearing.hear(simulated.device.title, Origin.OTHER_DRIVER, simulated.outputs)
        others = self._panel.results(self._supervisor, op, once)
        while not is_settled(hearing.witnesses) and (other := next(others, None)):
            device, theirs = other
            # The driver that made the recording does not get a second vote for the same result.
            if not (
                op.was_made_by(device.capabilities) and are_identical(theirs, hearing.recorded)
            ):
                hearing.hear(device.title, Origin.OTHER_DRIVER, theirs)
        diagnosis, self._agreeing = hearing.diagnosis(), hearing.agreeing
        if diagnosis.status is Status.FAIL:
            self._shown = hearing.as_experiment()
        return diagnosis

    def _timed(self) -> tuple[float, ...] | Diagnosis:
        op, supervisor = self._op, self._supervisor
        if not self._case.settings.timed or not self._device.traits.keeps_time:
            return ()
        try:
            request = Measure(
                op, (self._plan,), 0, 0, supervisor.timer(), Cache.WARM, 1, is_brief=True
            )
            reply: Measured | Diagnosis = supervisor.ask(
                request, 6 * generous_seconds(op), [self._plan]
            )
        except DeviceLostError:
            return supervisor.pool.health.fate_of(self._plan)
        return reply if isinstance(reply, Diagnosis) else reply.samples_us[0]
