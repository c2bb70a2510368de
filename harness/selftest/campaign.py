"""Samples mutants, and tries them on a pool of workers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import takewhile
from time import monotonic
from typing import Any, TypeAlias, TypeVar

from ...device.kernel import Kernel
from ...reference.op import Op
from ..devices import Device
from ..settings import Settings
from ..sweep import open_pool
from ..workers.seat import Seat
from .mutants import Mutant
from .targets import Targets
from .trial import COUNTED, Bench, Fate, Trial

T = TypeVar("T")
# One edit, in each of the kernels in which it may be tried.
_Edit: TypeAlias = Sequence[Mutant]

LEAST_PER_KERNEL = 10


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
        targets = {
            kernel.name: [Targets(kernel, scope.cases, d) for d in scope.devices]
            for kernel in scope.kernels
        }
        self._bench = Bench(targets, scope.settings, scope.cases_per_mutant)
        self.mutants = self._bench.mutants

    @property
    def is_out_of_time(self) -> bool:
        return monotonic() > self._deadline

    def sample(self, count: int) -> Generator[Trial, None, None]:
        """Try `count` different edits: up to ten in each kernel, and the rest from all alike."""
        edits = self._edits()
        kernels = self._shuffled((kernel.name for kernel in self._scope.kernels), str)
        own = [iter([e[:1] for e in edits if e[0].kernel == kernel]) for kernel in kernels]
        settled = set()
        with closing(self._fill((own * LEAST_PER_KERNEL)[:count])) as trials:
            for trial in trials:
                if trial.fate is not Fate.UNUSED:
                    settled.add(trial.mutant.site)
                    count -= trial.fate in COUNTED
                    yield trial
        rest = [edit for edit in edits if edit[0].site not in settled]
        yield from self._fill([iter(rest)] * min(count, len(rest)))

    def _edits(self) -> list[_Edit]:
        """In the seed's order. One of a shared file goes first to the kernel that has fewest."""
        by_site = defaultdict(list)
        for mutant in self._shuffled(self.mutants, lambda mutant: mutant.id):
            by_site[mutant.site].append(mutant)
        edits = self._shuffled(by_site.values(), lambda edit: edit[0].site)
        dealt: Counter[str] = Counter()
        for edit in sorted(edits, key=len):
            edit.sort(key=lambda mutant: dealt[mutant.kernel])
            dealt[edit[0].kernel] += 1
        return list(edits)

    def _shuffled(self, items: Iterable[T], name: Callable[[T], str]) -> list[T]:
        seed = self._scope.settings.seed
        return sorted(items, key=lambda item: sha256(f"{seed} {name(item)}".encode()).digest())

    def each_of(self, mutants: Iterable[Mutant]) -> Generator[Trial, None, None]:
        return self._fill([iter([[mutant]]) for mutant in mutants])

    def _fill(self, places: Sequence[Iterator[_Edit]]) -> Generator[Trial, None, None]:
        """For each place, draw from its iterator until a mutant counts."""
        real, *simulators = (
            open_pool(device, self._scope.settings, len(places)) for device in self._scope.devices
        )
        beside: dict[Seat, dict[str, Seat]] = defaultdict(
            lambda: {pool.device.id: Seat(pool) for pool in simulators}
        )

        def draw(seat: Seat, edits: Iterator[_Edit]) -> list[Trial]:
            trials = []
            for edit in takewhile(lambda _: not seat.cancelled, edits):
                trials.append(self._trial(edit, {real.device.id: seat, **beside[seat]}))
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

    def _trial(self, edit: _Edit, seats: dict[str, Seat]) -> Trial:
        for mutant in edit:
            if (trial := self._bench.trial(mutant, seats)).fate is not Fate.UNUSED:
                break
        if self._scope.with_allclose and trial.fate in COUNTED:
            return replace(trial, caught_by_allclose=self._bench.caught_by_allclose(mutant, seats))
        return trial


def _seats(beside: dict[Seat, dict[str, Seat]]) -> list[Seat]:
    return [seat for seats in list(beside.values()) for seat in seats.values()]
