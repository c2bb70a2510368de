"""The devices that a failure is tried on, and how a plan is changed for a trial."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import TIMEOUT_MAX, Timer
from time import monotonic
from typing import TypeAlias

from ...device.plan import Plan, Program
from ..devices import Device
from ..fingerprints import fingerprint
from ..rows import Status
from ..settings import Settings
from ..summary import NotEstablishedError
from ..sweep import open_pool
from ..workers.seat import Seat
from .evidence import Evidence, Trial

SHRINKING_SECONDS = 45
_MOST_SIMULATED_SECONDS = 30
_Trying: TypeAlias = Callable[[Device, Seat], tuple[Status, str]]
_UNOPTIMISED = "-cl-opt-disable"
# A GPU that hangs can take the machine with it, so another is not put at risk.
_DANGEROUS = (Status.CRASH, Status.TIMEOUT)


@dataclass(frozen=True, kw_only=True)
class Surroundings:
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
    def seat_on(self, device: Device) -> Iterator[Seat]:
        seat = Seat(open_pool(device, replace(self.settings, batch_builds=False), 1))
        try:
            yield seat
        finally:
            seat.end_worker()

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
        with self.seat_on(device) as seat:
            alarm = Timer(min(seconds, TIMEOUT_MAX), seat.cancel)
            alarm.start()
            try:
                result = trial(device, seat)
            except NotEstablishedError as error:
                result = Status.SKIPPED, str(error)
            finally:
                alarm.cancel()
        return (Status.SKIPPED, f"it took over {seconds:.0f} s") if seat.cancelled else result


def unoptimised(plan: Plan) -> Plan:
    options = (tuple(dict.fromkeys((*each.options, _UNOPTIMISED))) for each in plan.programs)
    programs = (Program(each.source, own) for each, own in zip(plan.programs, options, strict=True))
    return replace(plan, programs=tuple(programs))
