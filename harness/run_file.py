"""A run on disk: one SQLite file, committed case by case."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..device.capabilities import Capabilities
from ..device.plan import Plan
from ..reference.errors import InputError
from ..reference.op import Op
from .case_check import CaseResult
from .devices import Device
from .rows import Row, Status
from .settings import Settings

RUN_FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"clvr")
# A reader blocks commits. The sweep goes on meanwhile, and its rows wait in memory.
_READER_WAIT_SECONDS = 3600
_SQLITE_HEADER = b"SQLite format 3\0"

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {RUN_FORMAT};
CREATE TABLE run (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE devices (id TEXT PRIMARY KEY, capabilities TEXT NOT NULL);
CREATE TABLE cases (position INTEGER PRIMARY KEY, id TEXT NOT NULL, done INTEGER NOT NULL);
CREATE TABLE plans (digest TEXT PRIMARY KEY, compressed_json BLOB NOT NULL);
CREATE TABLE results (
    position INTEGER NOT NULL REFERENCES cases,
    "case" TEXT NOT NULL,
    op TEXT NOT NULL,
    dtype TEXT NOT NULL,
    layout TEXT NOT NULL,
    kernel TEXT,
    variant TEXT NOT NULL,
    selected INTEGER NOT NULL,
    tuned INTEGER NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    error_ratio REAL,
    time_us REAL,
    device TEXT NOT NULL REFERENCES devices,
    patterns TEXT NOT NULL,
    samples_us TEXT NOT NULL,
    plan TEXT REFERENCES plans,
    replay TEXT,
    arithmetic TEXT NOT NULL
);
"""
_ROW_FIELDS = [field.name for field in fields(Row)]
_COLUMNS = ", ".join(f'"{name}"' for name in _ROW_FIELDS)
_JSON_FIELDS = ("patterns", "samples_us", "arithmetic")
# By format: what stands for each column that later formats added.
_ABSENT_COLUMNS = {1: {"arithmetic": "'[]'"}}


class RunWriter:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def begin(self, cases: Sequence[Op], device: Device, settings: Settings) -> None:
        facts = {
            "clverify_version": version("clverify"),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "seed": settings.seed,
            "kernels": list(settings.kernels),
            "selected_only": settings.selected_only,
            "force": list(settings.selector.force),
            "deny": list(settings.selector.deny),
            "weights_reorder": settings.selector.reorder_weights,
            "input_reorder": settings.selector.reorder_inputs,
            "tuning": settings.tuning and str(settings.tuning.path),
        }
        with self._database as database:
            database.executescript(_SCHEMA)
            database.executemany(
                "INSERT INTO run VALUES (?, ?)", ((k, json.dumps(v)) for k, v in facts.items())
            )
            fingerprint = json.dumps(asdict(device.capabilities))
            database.execute("INSERT INTO devices VALUES (?, ?)", (device.id, fingerprint))
            database.executemany(
                "INSERT INTO cases VALUES (?, ?, 0)", enumerate(case.id for case in cases)
            )

    def add(self, result: CaseResult) -> None:
        with self._database as database:
            database.executemany(
                "INSERT OR IGNORE INTO plans VALUES (?, ?)",
                ((plan.digest, zlib.compress(plan.to_json().encode())) for plan in result.plans),
            )
            for row in result.rows:
                values = [json.dumps(v) if k in _JSON_FIELDS else v for k, v in asdict(row).items()]
                database.execute(
                    f"INSERT INTO results (position, {_COLUMNS}) VALUES (?{', ?' * len(values)})",
                    (result.position, *values),
                )
            database.execute("UPDATE cases SET done = 1 WHERE position = ?", (result.position,))


@contextmanager
def create_run(
    path: Path, cases: Sequence[Op], device: Device, settings: Settings
) -> Iterator[RunWriter]:
    """Start a run file, in place of whatever is at `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    try:
        with closing(sqlite3.connect(path.resolve(), _READER_WAIT_SECONDS)) as database:
            writer = RunWriter(database)
            writer.begin(cases, device, settings)
            yield writer
    except sqlite3.Error as error:
        raise InputError(f"cannot write the run file {path}: {error}") from None


@dataclass(frozen=True)
class Run:
    clverify_version: str
    started: str
    seed: int
    devices: dict[str, Capabilities]
    rows: list[Row]
    # Cases that were planned but not reached, because the sweep was stopped.
    unfinished_cases: list[str]


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise InputError(f"there is no run file {path}; `clverify sweep --out RUN` writes one")
    # Not read-only: after a kill, SQLite has to roll back the case that was being written.
    address = f"{path.resolve().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise InputError(f"{path} is not a clverify run file")
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > RUN_FORMAT:
                raise InputError(
                    f"{path} has run format {found}, and this clverify reads up to {RUN_FORMAT}; "
                    "upgrade clverify"
                )
            yield database
    except InputError:
        raise
    except (sqlite3.Error, ValueError, KeyError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is damaged or is not a clverify run file: {error}") from None


def read_run(path: Path) -> Run:
    with _reading(path) as database:
        query = database.execute
        query("BEGIN")  # one consistent view of a run that is still being written
        facts = {key: json.loads(value) for key, value in query("SELECT key, value FROM run")}
        devices = query("SELECT id, capabilities FROM devices").fetchall()
        absent = _ABSENT_COLUMNS.get(query("PRAGMA user_version").fetchone()[0], {})
        columns = ", ".join(absent.get(name, f'"{name}"') for name in _ROW_FIELDS)
        results = query(f"SELECT {columns} FROM results ORDER BY position, rowid").fetchall()
        unfinished = query("SELECT id FROM cases WHERE NOT done ORDER BY position").fetchall()
        query("COMMIT")
        return Run(
            facts["clverify_version"],
            facts["started"],
            facts["seed"],
            {name: Capabilities.from_record(json.loads(record)) for name, record in devices},
            [_row(values) for values in results],
            [name for (name,) in unfinished],
        )


def read_plan(path: Path, digest: str) -> Plan:
    with _reading(path) as database:
        found = database.execute("SELECT compressed_json FROM plans WHERE digest = ?", (digest,))
        return Plan.from_json(zlib.decompress(found.fetchone()[0]).decode())


def _row(values: Sequence[Any]) -> Row:
    record = dict(zip(_ROW_FIELDS, values, strict=True))
    record |= {name: tuple(json.loads(record[name])) for name in _JSON_FIELDS}
    record |= {name: bool(record[name]) for name in ("selected", "tuned")}
    record["status"] = Status(record["status"])
    return Row(**record)


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
