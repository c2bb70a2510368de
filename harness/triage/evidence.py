"""What was tried with a failure, and what that points to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...device.runtime.faults import UNDEFINED, Stage
from ..results.diagnosis import Diagnosed
from ..results.findings import symptom
from ..results.statuses import FAILURES, Status
from ..verdict.experiment import Experiment
from ..workers.parent.device import Device


def endangers(device: Device, failure: Diagnosed) -> bool:
    """A launch that crashes or hangs a GPU can take the machine down, so it is not reduced."""
    is_lost = failure.stage is Stage.RUN and failure.status in (Status.CRASH, Status.TIMEOUT)
    return is_lost and device.capabilities.kind == "gpu"


class Trial(NamedTuple):
    # The kernel or the device that differs.
    name: str
    result: Diagnosed

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def message(self) -> str:
        return self.result.message

    @property
    def passed(self) -> bool:
        return self.status is Status.PASS

    @property
    def failed(self) -> bool:
        return self.status in FAILURES

    @property
    def symptom(self) -> str:
        return symptom(self.result)

    @property
    def shows_undefined_behaviour(self) -> bool:
        return self.result.fault in UNDEFINED

    @property
    def takes_compiler_down(self) -> bool:
        return self.result.stage is Stage.BUILD and self.status in (Status.CRASH, Status.TIMEOUT)


@dataclass(kw_only=True)
class Evidence:
    device: Device
    # A kernel on a case, or a probe.
    subject: str
    failure: Trial
    experiment: Experiment
    # The limit for one build or run.
    seconds: float
    replay: str
    # How the subject was come to, or what it tests.
    background: Sequence[str] = ()
    # For a probe or a random kernel, what the specification asks.
    rule: str | None = None
    build_log: str = ""
    unoptimised: Trial | None = None
    other_kernels: list[Trial] = field(default_factory=list)
    other_drivers: list[Trial] = field(default_factory=list)
    # On an executor that finds undefined behaviour.
    simulated: Trial | None = None

    @property
    def title(self) -> str:
        return f"{self.subject} {self.failure.symptom}"

    def conclusion(self) -> str:
        """A sentence that starts with what is suspected."""
        fault, simulated = self.failure.symptom, self.simulated
        passing = _names([trial for trial in self.other_drivers if trial.passed])
        others = [*self.other_drivers, *filter(None, [simulated])]
        alike = _names([trial for trial in others if trial.failed and trial.symptom == fault])
        if self.failure.takes_compiler_down:
            shared = f" The same happens on {alike}, which may share that code." if alike else ""
            return f"the driver's compiler, which must build a program or refuse it.{shared}"
        if self.experiment.checks_timer or self.experiment.claims:
            return "the driver, which breaks a rule that does not depend on the kernel."
        if self.experiment.fenced and not (simulated and simulated.shows_undefined_behaviour):
            return "the kernel: it reads outside its buffers."
        if any(each and each.shows_undefined_behaviour for each in (self.failure, simulated)):
            return "the kernel: Oclgrind finds undefined behaviour in it."
        is_clean = bool(simulated and simulated.passed)
        if not passing and not is_clean:
            return self._without_a_pass(alike)
        right = " and ".join(
            filter(None, (passing and f"on {passing}", "under Oclgrind" * is_clean))
        )
        doubt = "" if is_clean else " Undefined behaviour in the kernel is not ruled out."
        doubt += f" It also fails on {alike}." * bool(alike)
        if self.unoptimised and self.unoptimised.passed:
            return (
                "the driver's optimiser: the fault is sensitive to optimisation, and the kernel is "
                f"right {right}.{doubt}"
            )
        return f"the driver: the kernel is right {right}.{doubt}"

    def _without_a_pass(self, alike: str) -> str:
        kernels = [trial for trial in self.other_kernels if trial.passed or trial.failed]
        if alike and kernels and not any(trial.passed for trial in kernels):
            return (
                "code that the kernels share, or the reference: every kernel fails, and this one "
                f"also on {alike}."
            )
        if alike:
            return f"the kernel: it fails in the same way on {alike}."
        if self.rule:
            return "the driver, which breaks the specification. " + (
                "No other driver gave a verdict."
                if self.unoptimised
                else "Nothing else was tried; the replay command also tries other drivers."
            )
        if not self.unoptimised:
            return "the kernel or the driver: nothing else was tried. `clverify triage` does that."
        sensitive = self.unoptimised.passed
        return (
            "the kernel or the driver: no other driver gave a verdict. "
            + "It is sensitive to optimisation, as are both a miscompile and undefined behaviour. "
            * sensitive
            + "Install Oclgrind or a CPU driver to tell them apart."
        )


def _names(trials: Sequence[Trial]) -> str:
    return ", ".join(trial.name for trial in trials)
