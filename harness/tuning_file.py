"""Tuned choices on disk: JSON Lines, only ever appended to, so a kill costs one entry at most."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from threading import Lock

from ..device.capabilities import Capabilities
from ..device.selector import Candidate, Selector
from ..reference.errors import InputError, quoted
from ..reference.op import Op
from .rows import Row
from .summary import counted

TUNING_FORMAT = 1
MAX_TUNING_BYTES = 256 << 20
_FORMAT_KEY = "clverify_tuning"


@dataclass(frozen=True)
class Entry:
    case: str
    device: str
    driver: str
    kernel: str
    variant: str
    # The digest of the plan, which holds the kernel's source.
    plan: str
    time_us: float | None = None
    # That of the kernel which priority selects, measured beside it.
    default_us: float | None = None


@dataclass(frozen=True)
class Lookup:
    candidate: Candidate | None = None
    warnings: Sequence[str] = ()


def _device_key(device: Capabilities) -> str:
    return f"{device.platform}: {device.name}, {counted(device.compute_units, 'compute unit')}"


def _driver_key(device: Capabilities) -> str:
    return "; ".join((device.driver_version, device.platform_version, *device.build_environment))


class TuningFile:
    def __init__(self, path: Path, *, writing: bool = False) -> None:
        self.path = path
        self.warnings: list[str] = []
        # By case and device, then by driver. A later line replaces an earlier one.
        self._entries: dict[tuple[str, str], dict[str, Entry]] = {}
        self._appending = Lock()
        if not path.exists():
            if not writing:
                raise InputError(f"there is no tuning file {path}; `clverify tune` writes one")
            return
        with path.open("rb") as file:
            content = file.read(MAX_TUNING_BYTES + 1)
        if len(content) > MAX_TUNING_BYTES:
            raise InputError(f"{path} is over the {MAX_TUNING_BYTES >> 20} MB limit for tuning")
        if writing and content.strip() and _FORMAT_KEY.encode() not in content:
            raise InputError(f"{path} is not a tuning file, and is left alone; name another file")
        self._read(content.splitlines())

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
        for numbers, cause in ((damaged, "damaged"), (newer, "written by a later clverify")):
            if numbers:
                more = f" and {len(numbers) - 1} more" * (len(numbers) > 1)
                self.warnings.append(
                    f"{self.path}, line {numbers[0]}{more}: {cause}, so passed over; "
                    "a case without an entry is selected by priority"
                )

    def _add(self, entry: Entry) -> None:
        self._entries.setdefault((entry.case, entry.device), {})[entry.driver] = entry

    def entry(self, op: Op, device: Capabilities) -> Entry | None:
        return self._entries.get((op.id, _device_key(device)), {}).get(_driver_key(device))

    def find(self, op: Op, device: Capabilities, selector: Selector) -> Lookup:
        """The tuned variant, if it is still exactly what was verified and timed."""
        by_driver = self._entries.get((op.id, _device_key(device)))
        if not by_driver:
            return Lookup()
        if entry := self.entry(op, device):
            for variant in selector.variants(op, device, entry.kernel):
                if variant.plan and variant.plan.digest == entry.plan:
                    return Lookup(replace(variant, reason=f"is the tuned choice in {self.path}"))
            cause = _why_unusable(entry.kernel, selector.select(op, device))
        else:
            cause = f"it was tuned on another driver, {quoted([*by_driver][-1])}"
        return Lookup(None, [f"{self.path}: the entry for {op.id} is stale and unused: {cause}"])

    def store(self, row: Row, device: Capabilities, default_us: float | None) -> None:
        entry = Entry(
            row.case,
            _device_key(device),
            _driver_key(device),
            str(row.kernel),
            row.variant,
            str(row.plan),
            row.time_us,
            default_us,
        )
        line = json.dumps({_FORMAT_KEY: TUNING_FORMAT, **asdict(entry)}).encode() + b"\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._appending, self.path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            # A last line that was cut short must not take this one with it.
            file.write(line if file.read(1) in (b"", b"\n") else b"\n" + line)
            self._add(entry)


def _entry(record: dict[str, object]) -> Entry:
    values = {field.name: record[field.name] for field in fields(Entry)}
    for field in fields(Entry):
        if not isinstance(values[field.name], str if field.type is str else int | float | None):
            raise TypeError(field.name)
    return Entry(**values)  # type: ignore[arg-type]


def _why_unusable(kernel: str, candidates: Sequence[Candidate]) -> str:
    for candidate in candidates:
        if candidate.kernel == kernel:
            if candidate.eligible:
                return f"the source of {kernel} has changed"
            return f"{kernel} is rejected ({candidate.reason})"
    return f"there is no kernel {quoted(kernel)}"
