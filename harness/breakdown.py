"""A network's coverage, and its time by layer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from .importers.network import Uncovered
from .reports.columns import Table
from .rows import Row, Status
from .summary import counted, duration


class SweptLayer(NamedTuple):
    name: str
    repeats: int
    # One for each layout that was asked for, and none if the overriding values do not suit it.
    cases: Sequence[str]


class Account(NamedTuple):
    """What a report says of one network."""

    coverage: Sequence[str]
    # A caption and a table for each device.
    times: Sequence[tuple[str, Table]]


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


@dataclass(frozen=True)
class Breakdown:
    """Of one network, at one batch size and dtype. A run file holds it as JSON."""

    title: str
    layers: Sequence[SweptLayer]
    uncovered: Sequence[Uncovered] = ()
    # As in a `Network`.
    passed_over: int | None = None
    fused: int = 0

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        layers = [SweptLayer(str(n), int(r), [*map(str, c)]) for n, r, c in record["layers"]]
        uncovered = [Uncovered(*map(str, each)) for each in record["uncovered"]]
        return cls(str(record["title"]), layers, uncovered, record["passed_over"], record["fused"])

    def coverage(self) -> Iterator[str]:
        covered = self.fused + sum(layer.repeats for layer in self.layers)
        distinct = counted(len(self.layers), "distinct layer")
        text = f"{counted(covered, 'layer')}, {len(self.layers)} distinct"
        if self.passed_over is not None:
            total = counted(covered + len(self.uncovered), "compute node")
            text = (
                f"{covered} of {total} covered, by {distinct}; "
                f"passed over {self.passed_over} that only reshape or hold constants"
            )
        yield f"{self.title}: {text}"
        if unsuited := sum(not layer.cases for layer in self.layers):
            yield f"  left out: {counted(unsuited, 'distinct layer')}, for their dtype or layout"
        names = defaultdict(list)
        for name, kind, reason in self.uncovered:
            names[kind, reason].append(name)
        for (kind, reason), each in names.items():
            yield _printable(f"  not covered: {len(each)} {kind}, as {reason}: {', '.join(each)}")

    def times(self, times_us: Mapping[str, float], device: str) -> tuple[str, Table] | None:
        """Slowest first, each layer in its fastest layout."""
        timed = []
        for layer in self.layers:
            if own := [(times_us[case], case) for case in layer.cases if case in times_us]:
                time, case = min(own)
                timed.append((time * layer.repeats, layer.repeats, _printable(layer.name), case))
        if not (total := sum(time for time, *_ in timed)):
            return None
        lacking = len(self.layers) - len(timed)
        without = f", without {counted(lacking, 'distinct layer')} that had no time" * bool(lacking)
        named = any(name for _, _, name, _ in timed)
        lines = [
            (duration(time), f"{time / total:.1%}", str(repeats), *[name] * named, case)
            for time, repeats, name, case in sorted(timed, key=lambda row: -row[0])
        ]
        table = Table(("time", "share", "count", *["layer"] * named, "case"), lines, (0, 1, 2))
        return f"time by layer on {device}: {duration(total)} in all{without}", table


class LayerTimes:
    """The times of the selected kernels that passed."""

    def __init__(self, breakdowns: Sequence[Breakdown], rows: Iterable[Row] = ()) -> None:
        self._breakdowns = breakdowns
        self._by_device: dict[str, dict[str, float]] = defaultdict(dict)
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        if row.selected and row.status is Status.PASS:
            self.set(row.device, row.case, row.time_us)

    def set(self, device: str, case: str, time_us: float | None) -> None:
        if self._breakdowns and time_us:
            self._by_device[device][case] = time_us

    def accounts(self) -> Iterator[Account]:
        for breakdown in self._breakdowns:
            tables = (breakdown.times(times, device) for device, times in self._by_device.items())
            yield Account(list(breakdown.coverage()), list(filter(None, tables)))

    def lines(self) -> Iterator[str]:
        for coverage, times in self.accounts():
            yield from coverage
            for caption, table in times:
                yield from (f"  {line}" for line in (caption, *table.plain()))
