"""What a set of rows amounts to: counts, and failures in full."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from textwrap import indent

from ..cases.fuzzed import Fuzzed
from ..common.text import counted
from .rows import Row
from .statuses import FAILURES, UNVERIFIED, Status

_DETAILED_ROWS = 20
_SIZES = re.compile(r"\b[0-9][0-9x.,]*")


def declaration(arithmetic: Sequence[str]) -> str:
    """To follow the name of what declared it."""
    return f" [{', '.join(arithmetic)}]" * bool(arithmetic)


def explanation(row: Row, *, with_device: bool = False) -> str:
    """A row that did not pass, or did against expectation, in full."""
    variant = f" ({row.variant})" * bool(row.variant) + declaration(row.arithmetic)
    where = f" ({row.device}{f' of the worker {row.worker}' * bool(row.worker)})" * with_device
    status = row.status.upper()
    if row.expected:
        status = f"{'UNEXPECTED' if row.status is Status.PASS else 'KNOWN'} {status}"
    lines = [f"{status} {row.kernel or 'no kernel'}{variant} on {row.case}{where}"]
    if row.message:
        lines.append(indent(row.message, "  "))
    if row.severity:
        lines.append(f"  severity: {row.severity}")
    if row.shrunk_from:
        lines.append(f"  shrunk from: {row.shrunk_from}")
    if row.expected:
        lines.append(f"  listed as: {row.expected}")
    if row.replay:
        lines.append(f"  replay: {row.replay}")
    return "\n".join(lines)


class Summary:
    def __init__(
        self,
        rows: Iterable[Row] = (),
        *,
        several_devices: bool = False,
        explored: Collection[str] = (),
    ) -> None:
        """Nobody asked for the `explored` cases, so one without a verdict is only counted."""
        self._several_devices, self._explored = several_devices, explored
        self._asked_for_in_vain = 0
        # Known failures are counted apart.
        self._counts: Counter[Status] = Counter()
        self._known_failures = self._unexpected_passes = 0
        self._cases: set[str] = set()
        self._ran: set[str | None] = set()
        self._passed_on: set[str] = set()
        # By kernel and reason, the first row and how many there are.
        self._unverified: dict[tuple[object, ...], tuple[Row, int]] = {}
        self._surprises: list[Row] = []
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self._cases.add(row.case)
        if row.status in FAILURES and row.expected:
            self._known_failures += 1
            # A saved finding is run to see whether it still fails.
            if (case := Fuzzed.named(row.case)) and case.file:
                self._passed_on.add(row.device)
        else:
            self._counts[row.status] += 1
        if row.status not in UNVERIFIED or row.patterns:
            self._ran.add(row.kernel)
        if row.status in UNVERIFIED and row.case not in self._explored:
            self._asked_for_in_vain += 1
            reason = _SIZES.sub("", row.message)
            kind = row.device, row.kernel or row.op, row.status, reason
            first, count = self._unverified.get(kind, (row, 0))
            self._unverified[kind] = first, count + 1
        if row.status is Status.PASS:
            self._passed_on.add(row.device)
            self._unexpected_passes += bool(row.expected)
            if row.expected and len(self._surprises) < _DETAILED_ROWS:
                self._surprises.append(row)

    def _total(self, statuses: Collection[Status]) -> int:
        return sum(self._counts[status] for status in statuses)

    def remarks(self) -> Iterator[str]:
        """An unverified row of each kind, and the first unexpected passes, in full."""
        kinds = list(self._unverified.values())
        for row, count in kinds[:_DETAILED_ROWS]:
            yield explanation(row, with_device=self._several_devices)
            if count > 1:
                yield f"  and {counted(count - 1, 'more case')} for a like reason"
        if more := sum(count for _, count in kinds[_DETAILED_ROWS:]):
            yield f"... and {counted(more, 'more unverified row')}"
        yield from (explanation(row, with_device=self._several_devices) for row in self._surprises)
        if more := self._unexpected_passes - len(self._surprises):
            yield f"... and {counted(more, 'more unexpectedly passing row')}"

    def __str__(self) -> str:
        def part(statuses: Collection[Status], word: str) -> str:
            kinds = ", ".join(f"{self._counts[s]} {s}" for s in statuses if self._counts[s])
            return f"{self._total(statuses)} {word}" + f" ({kinds})" * bool(kinds)

        known, surprises = self._known_failures, self._unexpected_passes
        parts = (
            f"{self._counts[Status.PASS]} passed"
            + f" ({surprises} unexpectedly)" * bool(surprises),
            part(FAILURES, "failed"),
            *[counted(known, "known failure")] * bool(known),
            part(UNVERIFIED, "unverified"),
        )
        rows = counted(self._counts.total() + known, "row")
        return f"{rows} of {counted(len(self._cases), 'case')}: {', '.join(parts)}"

    def doubt(
        self,
        *,
        strict: bool = False,
        kernels: Collection[str] = (),
        plugins: Mapping[str, Collection[str]] | None = None,
        devices: Collection[str] = (),
    ) -> str | None:
        """Why these rows establish nothing, even if none failed."""
        if idle := self.never_ran(kernels):
            return idle
        for plugin, own in (plugins or {}).items():
            if own and self._ran.isdisjoint(own):
                return (
                    f"no kernel of {plugin} ever ran; name one with --kernel, or see "
                    f"`clverify explain CASE --plugin {plugin}`"
                )
        if not self._passed_on:
            return "no row passed"
        if silent := [name for name in devices if name not in self._passed_on]:
            return f"no row passed on {', '.join(silent)}"
        if strict and self._asked_for_in_vain:
            return "--strict allows no unverified rows"
        return None

    def never_ran(self, kernels: Collection[str]) -> str | None:
        idle = ", ".join(name for name in kernels if name not in self._ran)
        return f"{idle} never ran; `clverify explain CASE` says which kernels can" if idle else None

    @property
    def failed(self) -> bool:
        return self._total(FAILURES) > 0
