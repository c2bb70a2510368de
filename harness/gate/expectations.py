"""Known failures: a TOML file that says which rows may fail, and why."""

import io
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import tomli_w

from ...device.capabilities import Capabilities
from ...device.runtime.faults import FaultKind
from ...device.select.registry import Registry
from ...reference.errors import InputError, choose, quoted
from ..cases.fuzzed import Fuzzed
from ..cases.language import alternatives
from ..common.files import replacing
from ..results.causes import Cause
from ..results.rows import Row
from ..results.run import Run
from ..results.statuses import FAILURES, Severity, Status
from .case_filters import ANY, CaseFilter, case_filter, head_of

EXPECTATION_FORMAT = 2
MAX_EXPECTATION_BYTES = 16 << 20
# What a comparison finds, beside the statuses of rows.
LOST, SLOWER = "lost", "slower"
_OUTCOMES = (*FAILURES, LOST, SLOWER)
_LISTS = ("kernel", "status", "fault", "patterns", "idioms")
_FIELDS = (
    *("case", "kernel", "driver", "status", "fault", "severity", "patterns", "reason"),
    *("idioms", "symptom", "complaint"),
)
_FORMAT_1_LINE = re.compile(
    rb"""\A([^[]*?(?:^|\xbf)[ \t]*format[ \t]*=[ \t]*["']?)1\b""", re.MULTILINE
)
# A kernel with a race gives one or the other.
_WRONG = (Status.FAIL, Status.FLAKY)


@dataclass(frozen=True)
class Known:
    cases: CaseFilter
    kernels: Sequence[str]
    driver: str
    outcomes: Collection[str]
    reason: str
    # Each that is given narrows the failures that it covers.
    faults: Collection[FaultKind] = ()
    gravest: Severity = Severity.WRONG
    patterns: Collection[str] = ()
    # What fuzzing is to know by the kernel's name.
    cause: Cause | None = None

    def excuses(self, row: Row) -> bool:
        """Whether the row fails in the listed way, or in a milder one."""
        # What a race spoils, and how that shows, changes from run to run.
        is_race = row.status is Status.FLAKY and self.gravest is Severity.WRONG
        # An early run file has no severity, and so cannot show a failure to be mild.
        return (
            row.status not in FAILURES
            or is_race
            or (
                (not self.faults or row.fault in self.faults)
                and (row.severity or Severity.WRONG).mildness >= self.gravest.mildness
                and (not self.patterns or set(row.wrong_patterns).issubset(self.patterns))
            )
        )

    def is_of(self, device_id: str, device: Capabilities) -> bool:
        names = (device_id, _family(device_id), _driver_name(device_id, device))
        return any(_fits(name, self.driver) for name in names)

    def covers(self, row: Row, device: Capabilities) -> bool:
        return (
            any(_fits(row.kernel or "", kernel) for kernel in self.kernels)
            and self.is_of(row.device, device)
            and self.cases.takes(row.case)
        )


def _fits(name: str, pattern: str) -> bool:
    """Brackets, which versions have, stand for themselves."""
    return fnmatchcase(" ".join(name.lower().split()), pattern.replace("[", "[[]"))


def _family(device_id: str) -> str:
    return re.split("[:/]", device_id)[0]


def _driver_name(device_id: str, device: Capabilities) -> str:
    return f"{_family(device_id)} {device.driver_version}".strip()


class Expectations:
    def __init__(self, entries: Sequence[Any], source: Path, registry: Registry) -> None:
        self.entries = entries
        # A row is held only against those that could take its op and input.
        self._by_head: dict[str, list[Known]] = defaultdict(list)
        self._all: list[Known] = []
        for number, entry in enumerate(entries, 1):
            try:
                known = _known(entry, registry)
            except InputError as error:
                raise InputError(f"{source}, entry {number}: {error}") from None
            for head in known.cases.heads:
                self._by_head[head].append(known)
            self._all.append(known)

    @classmethod
    def read(cls, path: Path, registry: Registry) -> Self:
        return cls(_entries(path), path, registry)

    def causes_on(self, devices: Mapping[str, Capabilities]) -> list[Cause]:
        """On a cluster no device is known beforehand, and so every cause counts."""
        return [
            known.cause
            for known in self._all
            if known.cause and all(known.is_of(*each) for each in devices.items())
        ]

    def reason(self, row: Row, device: Capabilities, outcomes: Collection[str]) -> str | None:
        """Why one of these outcomes is expected of the row, if it is."""
        for known in (*self._by_head[head_of(row.case)], *self._by_head[ANY]):
            is_listed = any(each in known.outcomes for each in outcomes)
            if is_listed and known.excuses(row) and known.covers(row, device):
                return known.reason
        return None

    def marked(self, row: Row, device: Capabilities) -> Row:
        outcomes = FAILURES if row.status is Status.PASS else (row.status,)
        return replace(row, expected=self.reason(row, device, outcomes))

    def marked_run(self, run: Run) -> Run:
        return replace(run, rows=[self.marked(row, run.devices[row.device]) for row in run.rows])


def _entries(path: Path) -> list[Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_EXPECTATION_BYTES + 1)
        if len(text) > MAX_EXPECTATION_BYTES:
            raise InputError(f"{path} is over the {MAX_EXPECTATION_BYTES >> 20} MB limit")
        record = _parsed(text)
    except FileNotFoundError:
        raise InputError(f"there is no file {path}; `clverify expect RUN` writes one") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; known failures are TOML in UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    entries = record.pop("known", [])
    # Where files were joined, the format of each falls into the entry before it.
    tables = [record, *entries] if isinstance(entries, list) else [record]
    found = [each.pop("format", 1) for each in tables if isinstance(each, dict)]
    # Format 2 only adds fields.
    if later := set(map(str, found)).difference(map(str, range(1, EXPECTATION_FORMAT + 1))):
        raise InputError(
            f"{path} has format {quoted(max(later))}, and this clverify reads up to "
            f"{EXPECTATION_FORMAT}; upgrade clverify"
        )
    if record or not isinstance(entries, list):
        stray = next(iter(record), "known")
        raise InputError(f"{path}: {stray!r} is out of place; start each entry with [[known]]")
    return entries


def _parsed(text: str) -> dict[str, Any]:
    """Files that were joined keep their byte-order marks."""
    return tomllib.loads(text.replace("\n\ufeff", "\n"))


def _known(entry: object, registry: Registry) -> Known:
    if not isinstance(entry, dict):
        raise InputError("it is not a table; start each entry with [[known]]")
    texts = {}
    for name, value in entry.items():
        choose(name, _FIELDS, "field")
        listed = value if isinstance(value, list) and name in _LISTS else [value]
        if not all(isinstance(each, str) for each in listed):
            raise InputError(f"{name} must be text in quotes")
        texts[name] = ",".join(listed).strip()
    for name in ("case", "reason", *texts):
        if not texts.get(name):
            raise InputError(f'it has no {name}; add {name} = "..."')
    statuses, faults, patterns = (
        alternatives(name, texts[name]) if name in texts else ()
        for name in ("status", "fault", "patterns")
    )
    return Known(
        case_filter(texts["case"], registry),
        alternatives("kernel", texts.get("kernel", ANY)),
        " ".join(texts.get("driver", ANY).lower().split()),
        [choose(status, _OUTCOMES, "status") for status in statuses or FAILURES],
        texts["reason"],
        [FaultKind(choose(fault, list(FaultKind), "fault")) for fault in faults],
        Severity(choose(texts.get("severity", "wrong").lower(), list(Severity), "severity")),
        patterns,
        _cause(texts),
    )


def _cause(texts: Mapping[str, str]) -> Cause | None:
    if texts.keys().isdisjoint(("idioms", "symptom", "complaint")):
        return None
    name = texts.get("kernel", ANY)
    if texts["case"] != Fuzzed.name or "symptom" not in texts or re.search("[*,]", name):
        raise InputError(f'a cause needs case = "{Fuzzed.name}", one kernel and a symptom')
    idioms = alternatives("idioms", texts["idioms"]) if "idioms" in texts else ()
    return Cause(name, tuple(idioms), texts["symptom"], texts.get("complaint", ""))


def heading() -> str:
    return f"# Known failures, for `clverify sweep --expect`.\nformat = {EXPECTATION_FORMAT}\n"


def entry_texts(run: Run, rows: Iterable[Row], reason: str | None) -> Iterator[str]:
    """For each failure, an entry that covers it and nothing else, or in fuzzing its cause."""
    causes = set()
    for row in rows:
        if is_fuzzed := row.op == Fuzzed.name:
            if (cause := (row.device, row.kernel)) in causes:
                continue
            causes.add(cause)
        entry = {
            "case": Fuzzed.name if is_fuzzed else row.case,
            "kernel": row.kernel or ANY,
            "driver": _driver_name(row.device, run.devices[row.device]),
            "status": ",".join(_WRONG if row.status in _WRONG else [row.status]),
            **(_cause_of(row, run) if is_fuzzed else _kind_of(row, row.case in run.facts.explored)),
            "reason": reason or row.message.strip().partition("\n")[0] or str(row.status),
        }
        # TOML cannot hold a file's name that is not UTF-8, but in a pattern `*` stands for it.
        yield re.sub("[\ud800-\udfff]+", ANY, f"\n[[known]]\n{tomli_w.dumps(entry)}")


def _cause_of(row: Row, run: Run) -> dict[str, str]:
    """A rewrite's failure has none."""
    if not (cause := next((each for each in run.facts.causes if each.name == row.kernel), None)):
        return {}
    marks = {
        "idioms": ",".join(cause.traits),
        "symptom": cause.symptom,
        "complaint": cause.complaint,
    }
    return {name: text for name, text in marks.items() if text}


def _kind_of(row: Row, is_explored: bool) -> dict[str, str]:
    if row.status is Status.FLAKY:
        return {"severity": row.severity or Severity.WRONG}
    # On a slow machine, an explored case runs fewer patterns.
    patterns = "" if is_explored else ",".join(row.wrong_patterns)
    kind = {"fault": row.fault, "severity": row.severity, "patterns": patterns}
    return {name: str(text) for name, text in kind.items() if text}


def add_entries(path: Path, entries: str) -> None:
    """They go at the end, so that the file's own comments and order stay."""
    content = (path.is_file() and path.read_bytes()) or heading().encode()
    if entries:
        content = _FORMAT_1_LINE.sub(rb"\g<1>%d" % EXPECTATION_FORMAT, content) + entries.encode()
    try:
        _parsed(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read())
    except tomllib.TOMLDecodeError:
        raise InputError(f"{path} has its entries inline; write each as [[known]]") from None
    with replacing(path) as draft:
        draft.write_bytes(content)


def known_failures_of(run: Run, registry: Registry) -> Expectations | None:
    """Those that were expected when it was made."""
    return Expectations(run.facts.known, run.path, registry) if run.facts.known else None
