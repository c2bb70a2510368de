"""What a set of rows amounts to: counts, failures in full, and the exit code."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from textwrap import indent

from .rows import FAILURES, UNVERIFIED, Row, Status

_DETAILED_ROWS = 20


class ExitCode(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_INPUT = 2
    SLOWER = 3
    NOT_ESTABLISHED = 4


class NotEstablishedError(RuntimeError):
    """Nothing can be said about the kernels, for instance because there is no device."""


def duration(microseconds: float | None) -> str:
    if microseconds is None:
        return "-"
    if microseconds < 1e3:
        return f"{microseconds:.1f} us"
    return f"{microseconds / 1e3:.2f} ms" if microseconds < 1e6 else f"{microseconds / 1e6:.2f} s"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def declaration(arithmetic: Sequence[str]) -> str:
    """To follow the name of what declared it."""
    return f" [{', '.join(arithmetic)}]" * bool(arithmetic)


def explanation(row: Row) -> str:
    """A row that did not pass, in full."""
    variant = f" ({row.variant})" * bool(row.variant) + declaration(row.arithmetic)
    lines = [f"{row.status.upper()} {row.kernel or 'no kernel'}{variant} on {row.case}"]
    lines.append(indent(row.message, "  "))
    if row.replay:
        lines.append(f"  replay: {row.replay}")
    return "\n".join(lines)


class Summary:
    def __init__(self) -> None:
        self.counts: Counter[Status] = Counter()
        self.cases: set[str] = set()
        self._ran: set[str | None] = set()
        self._unverified: list[Row] = []

    def add(self, row: Row) -> None:
        self.counts[row.status] += 1
        self.cases.add(row.case)
        if row.status not in (Status.UNSUPPORTED, Status.SKIPPED):
            self._ran.add(row.kernel)
        if row.status in UNVERIFIED and len(self._unverified) < _DETAILED_ROWS:
            self._unverified.append(row)

    def _total(self, statuses: Collection[Status]) -> int:
        return sum(self.counts[status] for status in statuses)

    def unverified_details(self) -> Iterator[str]:
        yield from map(explanation, self._unverified)
        if more := self._total(UNVERIFIED) - len(self._unverified):
            yield f"... and {counted(more, 'more unverified row')}"

    def __str__(self) -> str:
        def part(statuses: Collection[Status], word: str) -> str:
            kinds = ", ".join(f"{self.counts[s]} {s}" for s in statuses if self.counts[s])
            return f"{self._total(statuses)} {word}" + f" ({kinds})" * bool(kinds)

        return (
            f"{counted(self.counts.total(), 'row')} of {counted(len(self.cases), 'case')}: "
            f"{self.counts[Status.PASS]} passed, {part(FAILURES, 'failed')}, "
            f"{part(UNVERIFIED, 'unverified')}"
        )

    def doubt(self, *, strict: bool = False, kernels: Collection[str] = ()) -> str | None:
        """Why these rows establish nothing, even if none failed."""
        if idle := [name for name in kernels if name not in self._ran]:
            return f"{', '.join(idle)} never ran; `clverify explain CASE` says which kernels can"
        if not self.counts[Status.PASS]:
            return "no row passed"
        if strict and self._total(UNVERIFIED):
            return "--strict allows no unverified rows"
        return None

    @property
    def failed(self) -> bool:
        return self._total(FAILURES) > 0
