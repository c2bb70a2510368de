"""Oclgrind, a simulator that reports what real devices let pass: its settings and its log."""

import re
from collections.abc import Collection
from pathlib import Path

from ...codegen.source_lines import source_lines
from ...plan import Plan
from ..executor import OptionalCheck
from ..faults import GLOBAL_RACE, Fault, FaultKind, Location

LOG_VARIABLE = "OCLGRIND_LOG"
_VARIABLES = {
    OptionalCheck.EQUAL_WRITES: "OCLGRIND_UNIFORM_WRITES",
    OptionalCheck.UNINITIALISED: "OCLGRIND_UNINITIALIZED",
}
_MOST_FAULTS_SHOWN = 3
_LOCATION = re.compile(r"At line ([0-9]+) \(column [0-9]+\) of (.+):")
_FULL = "suppressing further errors"
_ADDRESS = re.compile(r" address 0x[0-9a-f]+")


def checking_environment(log: Path, without: Collection[OptionalCheck]) -> dict[str, str]:
    return {
        "OCLGRIND_DATA_RACES": "1",
        **{name: "0" if check in without else "1" for check, name in _VARIABLES.items()},
        "OCLGRIND_QUICK": "1" if OptionalCheck.MIDDLE_GROUPS in without else "0",
        # With its own 32 KiB, it could not launch kernels that real devices do.
        "OCLGRIND_LOCAL_MEM_SIZE": str(256 << 10),
        # It is silent after this many in one process, so a worker is replaced after any.
        "OCLGRIND_MAX_ERRORS": "20",
        LOG_VARIABLE: str(log),
    }


def own_failure(log: str) -> str | None:
    """Why it gave up on a kernel, if it did. What it then finds is no fault of the kernel's."""
    found = re.search(r"OCLGRIND FATAL ERROR.*\s+(.*)", log)
    return found and found[1]


def faults_in(log: str, plan: Plan) -> list[Fault]:
    """The first few distinct ones, each with the source lines that the log names."""
    # The log quotes source too, but ignores `#line` when it does.
    texts = {
        Location(line.file, line=line.number): line.text.strip()
        for program in plan.programs
        for line in source_lines(program.source)
    }

    def fault(entry: str) -> Fault:
        named = (Location(Path(file).name, line=int(n)) for n, file in _LOCATION.findall(entry))
        locations = tuple(dict.fromkeys(named))
        lines = [
            f"Oclgrind: {_ADDRESS.sub('', entry.splitlines()[0])}",
            *(f"  at {each}: {texts.get(each, '')}".rstrip(": ") for each in locations),
        ]
        is_invalid = entry.startswith("Invalid")
        kind = FaultKind.INVALID_ACCESS if is_invalid else FaultKind.UNDEFINED_BEHAVIOUR
        is_global_race = "race at global memory" in lines[0]
        return Fault(kind, "\n".join(lines), locations, GLOBAL_RACE if is_global_race else None)

    entries = re.findall(r"^\S.*(?:\n(?:\t.*)?)*", log, re.MULTILINE)
    distinct = dict.fromkeys(fault(entry) for entry in entries if _FULL not in entry)
    return list(distinct)[:_MOST_FAULTS_SHOWN]
