"""Tuned choices on disk: JSON Lines, only ever appended to, so a kill costs one entry at most."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from threading import Lock
from typing import Any

from ...device.capabilities import Capabilities
from ...device.select.selector import Candidate, Selector
from ...reference.errors import InputError, quoted
from ...reference.op import Op
from ..common.files import append_line
from .fingerprints import device_key, driver_key
from .rows import Row

TUNING_FORMAT = 1
MAX_TUNING_BYTES = 256 << 20
# No launch is this quick. Earlier releases stored what a broken timer gave.
_LEAST_CREDIBLE_US = 0.05
_FORMAT_KEY = "clverify_tuning"
_ENTRY_START = re.compile(rb'^{"clverify_tuning"', re.MULTILINE)
# Not each file's own, which could then not be sent to a cluster.
_APPENDING = Lock()


@dataclass(frozen=True)
class Entry:
    case: str
    device: str
    driver: str
    kernel: str
    variant: str
    # The digest of the plan, which holds the kernel's source.
    plan: str
    # The kernels that were eligible. The choice says nothing about any other.
    compared: tuple[str, ...]
    # How many variants were wrong, crashed or hung.
    failures: int
    time_us: float | None = None
    # That of the kernel which priority selects, measured beside it.
    default_us: float | None = None


@dataclass(frozen=True)
class Lookup:
    candidate: Candidate | None = None
    warnings: Sequence[str] = ()
    # Tuning it again would find nothing new. Failures are new each time, so that a retry fails too.
    settled: bool = False


class TuningFile:
    def __init__(self, path: Path, *, writing: bool = False) -> None:
        self.path = path
        self.warnings: list[str] = []
        # By case and device, then by driver and the kernels compared, oldest first.
        self._entries: dict[tuple[str, str], dict[tuple[str, ...], Entry]] = {}
        if not path.exists():
            if not writing:
                raise InputError(f"there is no tuning file {path}; `clverify tune` writes one")
            return
        with path.open("rb") as file:
            content = file.read(MAX_TUNING_BYTES + 1)
        if len(content) > MAX_TUNING_BYTES:
            raise InputError(f"{path} is over the {MAX_TUNING_BYTES >> 20} MB limit for tuning")
        self._read(content.splitlines())
        if writing and content.strip() and not self._entries and not _ENTRY_START.search(content):
            raise InputError(
                f"{path} is not a tuning file (JSON Lines in UTF-8), and is left alone; "
                "name another file"
            )

    def _read(self, lines: Sequence[bytes]) -> None:
        damaged, newer = [], []
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
                if record[_FORMAT_KEY] > TUNING_FORMAT:
                    newer.append(number)
                else:
                    self._add(_entry(record))
            except (ValueError, KeyError, TypeError, RecursionError):
                damaged.append(number)
        for numbers, cause in (
            (damaged, "damaged or not UTF-8"),
            (newer, "written by a later clverify"),
        ):
            if numbers:
                more = f" and {len(numbers) - 1} more" * (len(numbers) > 1)
                self.warnings.append(
                    f"{self.path}, line {numbers[0]}{more}: {cause}, so passed over; "
                    "a case without an entry is selected by priority"
                )

    def _add(self, entry: Entry) -> None:
        entries = self._entries.setdefault((entry.case, entry.device), {})
        entries.pop(place := (entry.driver, *entry.compared), None)
        entries[place] = entry

    def entries(self, op: Op, device: Capabilities) -> list[Entry]:
        """Those of the case and the device, on any driver, the latest first."""
        return [*reversed(self._entries.get((op.id, device_key(device)), {}).values())]

    def find(self, op: Op, device: Capabilities, selector: Selector) -> Lookup:
        """The latest tuned variant that is still exactly what was verified, timed and compared."""
        if not (entries := self.entries(op, device)):
            return Lookup()
        candidates, causes = selector.select(op, device), []
        for entry in (each for each in entries if each.driver == driver_key(device)):
            if cause := _mismatch(entry, candidates):
                causes.append(cause)
                continue
            for variant in selector.variants(op, device, entry.kernel):
                if variant.plan and variant.plan.digest == entry.plan:
                    reason = f"is the tuned choice in {self.path}"
                    chosen = replace(variant, reason=reason, tuned=True)
                    return Lookup(chosen, settled=not entry.failures)
            causes.append(f"stale and unused: the source of {entry.kernel} has changed")
        causes.append(
            f"stale and unused: it was tuned on another driver, {quoted(entries[0].driver)}"
        )
        return Lookup(None, [f"{self.path}: the entry for {op.id} is {causes[0]}"])

    def store(
        self,
        row: Row,
        device: Capabilities,
        compared: Sequence[str],
        failures: int = 0,
        default_us: float | None = None,
    ) -> None:
        entry = Entry(
            row.case,
            device_key(device),
            driver_key(device),
            str(row.kernel),
            row.variant,
            str(row.plan),
            tuple(compared),
            failures,
            row.time_us,
            default_us,
        )
        line = json.dumps({_FORMAT_KEY: TUNING_FORMAT, **asdict(entry)}).encode() + b"\n"
        with _APPENDING:
            append_line(self.path, line)
            self._add(entry)


def _entry(record: dict[str, Any]) -> Entry:
    entry = Entry(**{field.name: record[field.name] for field in fields(Entry)})
    texts = (entry.case, entry.device, entry.driver, entry.kernel, entry.variant, entry.plan)
    numbers = (entry.failures, entry.time_us or 0, entry.default_us or 0)
    if not (
        all(isinstance(text, str) for text in (*texts, *entry.compared))
        and all(isinstance(number, int | float) for number in numbers)
    ):
        raise TypeError("a field of the entry has another type")
    return replace(entry, compared=tuple(entry.compared))


def _mismatch(entry: Entry, candidates: Sequence[Candidate]) -> str | None:
    """Why the entry was not chosen from among today's eligible kernels, if it was not."""
    if entry.time_us is not None and entry.time_us < _LEAST_CREDIBLE_US:
        return f"stale and unused: it was chosen by a timer that gave {entry.time_us:g} us"
    winner = next((each for each in candidates if each.kernel == entry.kernel), None)
    if winner is None:
        return f"stale and unused: there is no kernel {quoted(entry.kernel)}"
    if not winner.eligible:
        return f"unused: {entry.kernel} is rejected ({winner.reason})"
    if rivals := [c.kernel for c in candidates if c.eligible and c.kernel not in entry.compared]:
        return f"unused: {entry.kernel} was not compared with {', '.join(rivals)}"
    return None
