"""Samples mutants, and tries them on a pool of workers."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import takewhile
from time import monotonic
from typing import Any

from ...device.kernel import Kernel
from ...reference.op import Op
from ..devices import Device
from ..settings import Settings
from ..sweep import open_pool
from ..workers.pool import Seat
from .mutants import Mutant
from .targets import Targets
from .trial import COUNTED, Bench, Trial

LEAST_PER_KERNEL = 10
# A mutant's cases are sought among this many of its kernel's plans.
_MOST_TARGETS = 120


@dataclass(frozen=True, kw_only=True)
class Scope:
    kernels: Sequence[Kernel[Any]]
    cases: Sequence[Op]
    # The real device, then Oclgrind if it is to be used.
    devices: Sequence[Device]
    settings: Settings
    cases_per_mutant: int
    seconds: float
    with_allclose: bool = False


class Campaign:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._deadline = monotonic() + scope.seconds
        self._benches = {
            kernel.name: Bench(
                [Targets(kernel, scope.cases, device, _MOST_TARGETS) for device in scope.devices],
                scope.settings,
                scope.cases_per_mutant,
            )
            for kernel in scope.kernels
        }
        self.mutants = [m for bench in self._benches.values() for m in bench.targets[0].mutants()]

    @property
    def is_out_of_time(self) -> bool:
        return monotonic() > self._deadline

    def sample(self, count: int) -> Generator[Trial, None, None]:
        """Try `count` mutants: an equal share of each kernel's up to ten, the rest from all."""
        seed = self._scope.settings.seed
        order = sorted(self.mutants, key=lambda m: sha256(f"{seed} {m.id}".encode()).digest())
        own = [iter([m for m in order if m.kernel == kernel]) for kernel in self._benches]
        drawn = set()
        with closing(self._fill((own * LEAST_PER_KERNEL)[:count])) as trials:
            for trial in trials:
                drawn.add(trial.mutant)
                count -= trial.fate in COUNTED
                yield trial
        rest = [mutant for mutant in order if mutant not in drawn]
        yield from self._fill([iter(rest)] * min(count, len(rest)))

    def each_of(self, mutants: Iterable[Mutant]) -> Generator[Trial, None, None]:
        return self._fill([iter([mutant]) for mutant in mutants])

    def _fill(self, places: Sequence[Iterator[Mutant]]) -> Generator[Trial, None, None]:
        """For each place, draw from its iterator until a mutant counts."""
        real, *simulators = (
            open_pool(device, self._scope.settings, len(places)) for device in self._scope.devices
        )
        beside: dict[Seat, dict[str, Seat]] = defaultdict(
            lambda: {pool.device.id: Seat(pool) for pool in simulators}
        )

        def draw(seat: Seat, mutants: Iterator[Mutant]) -> list[Trial]:
            trials = []
            for mutant in takewhile(lambda _: not seat.cancelled, mutants):
                trials.append(self._trial(mutant, {real.device.id: seat, **beside[seat]}))
                if trials[-1].fate in COUNTED:
                    break
            return trials

        arrivals = real.map(draw, takewhile(lambda _: not self.is_out_of_time, places))
        try:
            for trials in arrivals:
                yield from trials
        finally:
            for seat in _seats(beside):
                seat.cancel()
            arrivals.close()
            for seat in _seats(beside):
                seat.end_worker()

    def _trial(self, mutant: Mutant, seats: dict[str, Seat]) -> Trial:
        bench = self._benches[mutant.kernel]
        trial = bench.trial(mutant, seats)
        if self._scope.with_allclose and trial.fate in COUNTED:
            return replace(trial, caught_by_allclose=bench.caught_by_allclose(mutant, seats))
        return trial


def _seats(beside: dict[Seat, dict[str, Seat]]) -> list[Seat]:
    return [seat for seats in list(beside.values()) for seat in seats.values()]
