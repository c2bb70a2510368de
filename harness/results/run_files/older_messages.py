"""Before run format 6 a fault was stored as text alone. This reads its fields back out of that."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ....device.runtime.faults import GRADED, FaultKind, Location, Stage
from ..diagnosis import complaint
from ..probe_results import ProbeResult
from ..rows import Row
from ..statuses import FAILURES, Severity, Status

# In the order of FaultKind.
_WRONG_RESULTS = {
    "Oclgrind: Invalid": FaultKind.INVALID_ACCESS,
    "Oclgrind: ": FaultKind.UNDEFINED_BEHAVIOUR,
    "wrote up to|beyond the guard zones": FaultKind.STRAY_WRITE,
    ", an input;": FaultKind.CHANGED_INPUT,
    "is wrong at": FaultKind.WRONG_VALUES,
    "padding elements|fill out the blocks": FaultKind.SPOILT_PADDING,
    "depends on what": FaultKind.UNINITIALISED_READ,
    "two runs on the same data differ": FaultKind.UNSTEADY,
}
_ENDINGS = {
    "did not finish": FaultKind.HANG,
    "failed: MemoryError": FaultKind.OUT_OF_MEMORY,
    "failed": FaultKind.ERROR,
    "crashed|ended its process|stopped answering|never ended": FaultKind.CRASH,
}
_BY_STATUS = {
    Status.CRASH: FaultKind.CRASH,
    Status.TIMEOUT: FaultKind.HANG,
    Status.ERROR: FaultKind.ERROR,
}
_ENDED = re.compile(rf"(build|run|timing|reference) (?=(?:{'|'.join(_ENDINGS)}))(.*)")
_LOOKS = re.compile(r"; (never written|all NaN|all infinite|all zero|all one)")
_WRONG_ELEMENT = re.compile(r"^(\w+) is wrong at |^  at ((?:[a-z]=[0-9]+ ?)+): got", re.MULTILINE)


def _stage_and_fault(status: Status, message: str) -> tuple[Stage | None, FaultKind | None]:
    if message.startswith("not run, since the device was lost"):
        return None, FaultKind.DEVICE_LOST
    if ended := _ENDED.match(message):
        return Stage(ended[1]), next(
            k for words, k in _ENDINGS.items() if re.match(words, ended[2])
        )
    if status not in FAILURES:
        return None, None
    if status in _BY_STATUS:
        return Stage.SELECTION if message.startswith("raised ") else Stage.RUN, _BY_STATUS[status]
    kinds = (kind for words, kind in _WRONG_RESULTS.items() if re.search(words, message))
    return Stage.RUN, next(kinds, FaultKind.BROKEN_RULE)


def _is_fatal(message: str) -> bool:
    return "the device did not recover from this" in message or "run never ended" in message


def _locations(text: str) -> Iterator[Location]:
    tensor = ""
    for name, coordinates in _WRONG_ELEMENT.findall(text):
        tensor = name or tensor
        if coordinates:
            yield Location(tensor, tuple(map(int, re.findall("[0-9]+", coordinates))))


def row_with_fault(row: Row) -> Row:
    stage, fault = _stage_and_fault(row.status, row.message)
    if not fault:
        return row
    pattern, signature, triage = re.match(r"pattern (\w+): ", row.message), None, None
    if stage is Stage.BUILD:
        signature = complaint(row.message.partition("\n")[2])
    elif looks := _LOOKS.search(row.message):
        signature = "all one step off" if looks[1] == "all one" else looks[1]
    replay = (row.plan and row.replay) or ""
    if replay.startswith("clverify run ") and " --inputs " not in replay:
        triage = f"{replay.replace(' run ', ' triage ', 1)} --out triage"
    others = re.search("^also wrong on: (.*)", row.message, re.MULTILINE)
    wrong = {*(pattern.groups() if pattern else ()), *(others[1].split(", ") if others else ())}
    # Wrong values could be of any severity, and only running the kernel again would tell.
    is_grave = row.status in FAILURES and fault not in GRADED
    return replace(
        row,
        severity=Severity.WRONG if is_grave else None,
        wrong_patterns=tuple(name for name in row.patterns if name in wrong),
        stage=stage,
        fault=fault,
        pattern=pattern[1] if pattern else None,
        locations=tuple(_locations(row.message[pattern.end() :] if pattern else "")),
        signature=signature,
        fatal=_is_fatal(row.message),
        triage=triage,
    )


def probe_with_fault(probe: ProbeResult) -> ProbeResult:
    stage, fault = _stage_and_fault(probe.status, probe.message)
    return replace(probe, stage=stage, fault=fault, fatal=_is_fatal(probe.message))
