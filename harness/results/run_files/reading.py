"""Reads a run file of any format so far, and refuses anything else without touching it."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from hashlib import sha256
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec import ValidationError, convert

from ....device.capabilities import Capabilities
from ....device.plan import Plan
from ....reference.errors import InputError
from ..facts import Facts
from ..rows import Row
from ..run import Planned, Run
from ..timings import Calibration, Timing
from .older_messages import probe_with_fault, row_with_fault
from .schema import APPLICATION_ID, BOOLEAN_FIELDS, JSON_FIELDS, ROW_FIELDS, RUN_FORMAT, columns

# In the folder of a qualification, or of fuzzing.
RUN_FILE = "run.db"
_SQLITE_HEADER = b"SQLite format 3\0"
_USER_VERSION_BYTES, _APPLICATION_ID_BYTES = slice(60, 64), slice(68, 72)
# SQLite's other errors are those of the disk, of memory, of permissions and of locks.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_FIRST_WITH_FAULTS = 6
# A plan is a few programs of some tens of kilobytes.
_MOST_PLAN_BYTES = 64 << 20


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_APPLICATION_ID_BYTES.stop)


def is_database(path: Path) -> bool:
    return path.is_file() and _header(path).startswith(_SQLITE_HEADER)


def _format_of(path: Path) -> int:
    """From the header alone, since SQLite may write to a file that it opens."""
    if (inner := path / RUN_FILE).is_file():
        raise InputError(f"{path} is a folder; its run file is {inner}")
    if not path.is_file():
        raise InputError(f"there is no run file {path}; `clverify sweep --out RUN` writes one")
    header = _header(path)
    if not is_database(path) or int.from_bytes(header[_APPLICATION_ID_BYTES]) != APPLICATION_ID:
        raise InputError(f"{path} is not a clverify run file" + ": it is empty" * (not header))
    if (found := int.from_bytes(header[_USER_VERSION_BYTES])) > RUN_FORMAT:
        raise InputError(
            f"{path} has run format {found}, and this clverify reads up to {RUN_FORMAT}; "
            "upgrade clverify"
        )
    return found


@contextmanager
def _reading(path: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    run_format = _format_of(path)
    # Not read-only: after a kill, SQLite has to roll back the case that was being written.
    address = f"{path.resolve().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.execute("BEGIN")  # one consistent view of a run that is still being written
            pages = database.execute("PRAGMA page_count").fetchone()[0]
            # SQLite reads what is missing of the last page as zeros.
            if pages * database.execute("PRAGMA page_size").fetchone()[0] > path.stat().st_size:
                raise ValueError("it is cut short")
            yield database, run_format
    except InputError:
        raise
    except (sqlite3.Error, ValueError, KeyError, TypeError, ValidationError, zlib.error) as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF not in _DAMAGE:
            raise InputError(f"cannot read the run file {path}: {error}") from None
        raise InputError(f"{path} is a damaged or truncated run file: {error}") from None


def read_run(path: Path) -> Run:
    with _reading(path) as (database, run_format):

        def select(names: list[str], table: str) -> list[Any]:
            query = f"SELECT {columns(names, run_format)} FROM {table} ORDER BY rowid"
            return [
                [v.decode(errors="surrogatepass") if isinstance(v, bytes) else v for v in values]
                for values in database.execute(query)
            ]

        facts = _facts({key: json.loads(value) for key, value in select(["key", "value"], "run")})
        devices = select(["id", "capabilities", "calibration"], "devices")
        # SQLite would sort in a temporary file, which a reader may be unable to write.
        results = sorted(select(["position", *ROW_FIELDS, "timings"], "results"), key=itemgetter(0))
        rows = [_row(values) for _, *values, _ in results]
        if run_format < _FIRST_WITH_FAULTS:
            rows = list(map(row_with_fault, rows))
            facts = replace(facts, probes=tuple(map(probe_with_fault, facts.probes)))
        run = Run(
            path,
            facts,
            {name: Capabilities.from_record(json.loads(record)) for name, record, _ in devices},
            {name: convert(json.loads(text), Calibration) for name, _, text in devices if text},
            [convert(each, Planned) for each in select(["id", "wanted", "done"], "cases")],
            rows,
            [[_timing(each) for each in json.loads(timings)] for *_, timings in results],
        )
        cases = {each.case for each in run.cases}
        if any(row.device not in run.devices or row.case not in cases for row in run.rows):
            raise ValueError("a row names a device or a case that the file lacks")
        if len(facts.probes) > facts.phases.get("probes", 0):
            raise ValueError("it has more probes than it planned")
        return run


def read_plan(path: Path, digest: str) -> Plan:
    with _reading(path) as (database, _):
        found = database.execute("SELECT compressed_json FROM plans WHERE digest = ?", (digest,))
        (stored,) = found.fetchone() or (b"",)
        text = zlib.decompressobj().decompress(stored, _MOST_PLAN_BYTES)
        if sha256(text).hexdigest() != digest:
            raise ValueError(f"the plan {digest[:12]} is missing or changed")
        return Plan.from_json(text.decode())


def stored_plans(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each plan's digest and stored bytes."""
    with _reading(path) as (database, _):
        yield from database.execute("SELECT digest, compressed_json FROM plans")


def _facts(record: dict[str, Any]) -> Facts:
    # Formats 4 and 5 call the phases stages.
    return convert({"phases": record.get("stages", {})} | record, Facts)


def _row(values: Sequence[Any]) -> Row:
    record = dict(zip(ROW_FIELDS, values, strict=True))
    record |= {name: json.loads(record[name]) for name in JSON_FIELDS}
    record |= {name: bool(record[name]) for name in BOOLEAN_FIELDS}
    return convert(record, Row)


def _timing(record: object) -> Timing:
    timing = convert(record, Timing)
    for samples in (timing.samples_us, *timing.replays_us.values()):
        if len(samples) != len(timing.samples_us) or not min(samples) > 0:
            raise ValueError("a row has impossible samples")
    if timing.slowdown < 1:
        raise ValueError("a row has an impossible slowdown")
    return timing
