"""The devices that a failure is tried on, and how a plan is changed for a trial."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import TIMEOUT_MAX, Timer
from time import monotonic
from typing import TypeAlias

from ...device.plan import Plan, Program
from ..common.errors import NotEstablishedError
from ..engine.settings import Settings
from ..engine.sweep import open_pool
from ..results.fingerprints import fingerprint
from ..results.rows import Status
from ..workers.discovery import Device
from ..workers.parent.supervisor import Supervisor
from .evidence import Evidence, Trial

SHRINKING_SECONDS = 45
_MOST_SIMULATED_SECONDS = 30
_Trying: TypeAlias = Callable[[Device, Supervisor], tuple[Status, str]]
_UNOPTIMISED = "-cl-opt-disable"
# A GPU that hangs can take the machine with it, so another is not put at risk.
_DANGEROUS = (Status.CRASH, Status.TIMEOUT)


@dataclass(frozen=True, kw_only=True)
class Testbed:
    device: Device
    # Every installed device. The one that failed may be among them.
    installed: Sequence[Device]
    settings: Settings
    shrinking_seconds: float
    # By `time.monotonic`. After it, only what a reproducer needs is done.
    tries_until: float = float("inf")
    # Not on a device that is dead, and not what took it or the machine down.
    may_launch: bool = True
    say: Callable[[str], None] = lambda _: None

    @property
    def has_time(self) -> bool:
        return self.may_launch and monotonic() < self.tries_until

    @contextmanager
    def supervisor_on(self, device: Device) -> Iterator[Supervisor]:
        supervisor = Supervisor(open_pool(device, replace(self.settings, batch_builds=False), 1))
        try:
            yield supervisor
        finally:
            supervisor.end_worker()

    def try_elsewhere(self, evidence: Evidence, trial: _Trying) -> None:
        own, is_dangerous = (
            fingerprint(self.device.capabilities),
            evidence.failure.status in _DANGEROUS,
        )
        for other in sorted(self.installed, key=lambda each: each.capabilities.is_oclgrind):
            facts = other.capabilities
            is_spared = is_dangerous and facts.kind == "gpu"
            if fingerprint(facts) == own or is_spared or not self.has_time:
                continue
            name = "Oclgrind" if facts.is_oclgrind else f"{other.id} {facts.driver_version}"
            self.say(f"trying it on {name}")
            result = Trial(name, *self._in_time(other, trial))
            if facts.is_oclgrind:
                evidence.oclgrind = result
            else:
                evidence.other_drivers.append(result)

    def _in_time(self, device: Device, trial: _Trying) -> tuple[Status, str]:
        seconds = self.tries_until - monotonic()
        if device.capabilities.is_oclgrind:
            seconds = min(seconds, _MOST_SIMULATED_SECONDS)
        with self.supervisor_on(device) as supervisor:
            alarm = Timer(min(seconds, TIMEOUT_MAX), supervisor.cancel)
            alarm.start()
            try:
                result = trial(device, supervisor)
            except NotEstablishedError as error:
                result = Status.SKIPPED, str(error)
            finally:
                alarm.cancel()
        return (Status.SKIPPED, f"it took over {seconds:.0f} s") if supervisor.cancelled else result


def unoptimised(plan: Plan) -> Plan:
    options = (tuple(dict.fromkeys((*each.options, _UNOPTIMISED))) for each in plan.programs)
    programs = (Program(each.source, own) for each, own in zip(plan.programs, options, strict=True))
    return replace(plan, programs=tuple(programs))
