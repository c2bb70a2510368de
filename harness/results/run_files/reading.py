"""Reads a run file of any format so far, and refuses anything else without touching it."""

import json
import operator
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from types import UnionType
from typing import Any

from ....device.capabilities import Capabilities
from ....device.plan import Plan
from ....device.runtime.timing import Cache, Timer
from ....reference.errors import InputError
from ...cases.breakdown import Breakdown
from ...cases.shards import Shard
from ..rows import Row, Status
from ..run import Planned, Run
from ..timings import Calibration, Timing
from .schema import APPLICATION_ID, JSON_FIELDS, LATER_FACTS, ROW_FIELDS, RUN_FORMAT, columns

_SQLITE_HEADER = b"SQLite format 3\0"
_USER_VERSION_BYTES, _APPLICATION_ID_BYTES = slice(60, 64), slice(68, 72)
_FACT_TYPES: dict[str, type | UnionType] = {
    **dict.fromkeys(("clverify_version", "started", "command"), str),
    **dict.fromkeys(("kernels", "force", "deny", "known", "probes", "networks"), list),
    **dict.fromkeys(("selected_only", "same_code", "different_devices"), bool),
    "seed": int,
    **dict.fromkeys(("tuning", "source", "device_lost"), str | None),
    "repeats": int | None,
    "max_launch_ms": float | None,
    **dict.fromkeys(("stages", "given_drivers", "plugins"), dict),
    "threshold": float | None,
}
# A plan is a few programs of some tens of kilobytes.
_MOST_PLAN_BYTES = 64 << 20


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_APPLICATION_ID_BYTES.stop)


def is_database(path: Path) -> bool:
    return path.is_file() and _header(path).startswith(_SQLITE_HEADER)


def _format_of(path: Path) -> int:
    """From the header alone, since SQLite may write to a file that it opens."""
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
    except (sqlite3.Error, ValueError, KeyError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or truncated run file: {error}") from None


def read_run(path: Path) -> Run:
    with _reading(path) as (database, run_format):

        def select(names: list[str], source: str) -> list[Any]:
            return database.execute(f"SELECT {columns(names, run_format)} FROM {source}").fetchall()

        facts = LATER_FACTS | {key: json.loads(v) for key, v in select(["key", "value"], "run")}
        devices = select(["id", "capabilities", "calibration"], "devices")
        results = select([*ROW_FIELDS, "timings"], "results ORDER BY position, rowid")
        run = Run(
            path,
            _checked(facts),
            {name: Capabilities.from_record(json.loads(record)) for name, record, _ in devices},
            {name: _calibration(**json.loads(record)) for name, _, record in devices if record},
            [Planned(*c) for c in select(["id", "wanted", "done"], "cases ORDER BY position")],
            [_row(values) for *values, _ in results],
            [[_timing(**each) for each in json.loads(timings)] for *_, timings in results],
        )
        cases = {each.case for each in run.cases}
        if any(row.device not in run.devices or row.case not in cases for row in run.rows):
            raise ValueError("a row names a device or a case that the file lacks")
        if len(run.probes) > run.facts["stages"].get("probes", 0):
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


def _checked(facts: dict[str, Any]) -> dict[str, Any]:
    if facts["shard"] is not None:
        Shard(*map(operator.index, facts["shard"]))
    if facts["cache"] is not None:
        Cache(facts["cache"])
    for record in facts["networks"]:
        Breakdown.from_record(record)
    for name, kind in _FACT_TYPES.items():
        if not isinstance(facts[name], kind):
            raise TypeError(f"its {name} is {facts[name]!r:.60}")
    return facts


def _row(values: Sequence[Any]) -> Row:
    record = dict(zip(ROW_FIELDS, values, strict=True))
    record |= {name: tuple(json.loads(record[name])) for name in JSON_FIELDS}
    record |= {name: bool(record[name]) for name in ("selected", "tuned")}
    record["status"] = Status(record["status"])
    return Row(**record)


def _calibration(timer: str, **rest: Any) -> Calibration:
    return Calibration(timer=Timer(timer), **rest)


def _timing(
    samples_us: list[float], replays_us: dict[str, list[float]], timer: str, cache: str, **rest: Any
) -> Timing:
    for samples in (samples_us, *replays_us.values()):
        if len(samples) != len(samples_us) or not min(samples) > 0:
            raise ValueError("a row has impossible samples")
    return Timing(
        samples_us=tuple(samples_us),
        replays_us={digest: tuple(samples) for digest, samples in replays_us.items()},
        timer=Timer(timer),
        cache=Cache(cache),
        **rest,
    )
