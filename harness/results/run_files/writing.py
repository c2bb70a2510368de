"""Writes a run: one SQLite file, committed case by case."""

import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from ....device.capabilities import Capabilities
from ....device.plan import Plan
from ....reference.errors import InputError
from ...engine.checking import CaseResult
from ...engine.resuming import missing_cases
from ...workers.parent.health import was_not_run
from ..rows import Row
from ..run import Facts, Planned, Run
from ..timings import Calibration, Timing
from .schema import JSON_FIELDS, ROW_FIELDS, SCHEMA, columns

# A reader blocks commits. The sweep goes on meanwhile, and its rows wait in memory.
_READER_WAIT_SECONDS = 3600
_INSERT_ROW = (
    f"INSERT INTO results ({columns(['position', *ROW_FIELDS, 'timings'])}) "
    f"VALUES (?, ?{', ?' * len(ROW_FIELDS)})"
)


class RunWriter:
    """`add` and `set_fact` commit; other methods leave that to them, or to the end of the run."""

    def __init__(self, database: sqlite3.Connection, cases: Sequence[Planned]) -> None:
        self._database = database
        self._positions = {each.case: position for position, each in enumerate(cases)}

    def add(self, result: CaseResult) -> None:
        with self._database as database:
            self.add_device(result.device.id, result.device.capabilities, result.calibration)
            self.add_plans(result.plans)
            for check in result.checks:
                self.add_row(check.row, check.timings)
            if not any(map(was_not_run, result.rows)):
                position = self._positions[result.op.id]
                database.execute("UPDATE cases SET done = done + 1 WHERE position = ?", (position,))

    def set_fact(self, name: str, value: object) -> None:
        with self._database as database:
            database.execute("REPLACE INTO run VALUES (?, ?)", (name, json.dumps(value)))

    def add_device(self, name: str, device: Capabilities, calibration: Calibration | None) -> None:
        self._database.execute(
            "INSERT INTO devices VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET calibration = coalesce(calibration, excluded.calibration)",
            (name, json.dumps(vars(device)), calibration and json.dumps(asdict(calibration))),
        )

    def add_plans(self, plans: Iterable[Plan]) -> None:
        self._database.executemany(
            "INSERT OR IGNORE INTO plans VALUES (?, ?)",
            ((plan.digest, zlib.compress(plan.to_json().encode())) for plan in plans),
        )

    def add_stored_plans(self, stored: Iterable[tuple[str, bytes]]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO plans VALUES (?, ?)", stored)

    def add_row(self, row: Row, timings: Sequence[Timing]) -> None:
        values = [json.dumps(v) if k in JSON_FIELDS else v for k, v in vars(row).items()]
        measured = json.dumps([vars(timing) for timing in timings])
        self._database.execute(_INSERT_ROW, (self._positions[row.case], *values, measured))


def require_vacant(path: Path) -> None:
    if path.exists() and path.stat().st_size:
        raise InputError(f"{path} exists already; choose another name, or add --overwrite")


@contextmanager
def create_run(
    path: Path,
    facts: Facts,
    cases: Sequence[Planned],
    devices: Iterable[tuple[str, Capabilities]] = (),
    *,
    overwrite: bool = False,
) -> Iterator[RunWriter]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if overwrite:
        path.write_bytes(b"")
    # Another command may have taken the name since this one started. If one takes it after this
    # check, the tables cannot be created a second time.
    require_vacant(path)
    with _writing(path) as database:
        writer = RunWriter(database, cases)
        with database:
            database.executescript(SCHEMA)
            database.executemany(
                "INSERT INTO run VALUES (?, ?)", ((k, json.dumps(v)) for k, v in facts.items())
            )
            database.executemany(
                "INSERT INTO cases VALUES (?, ?, ?, ?)",
                ((position, *each) for position, each in enumerate(cases)),
            )
            for name, device in devices:
                writer.add_device(name, device, None)
        yield writer


@contextmanager
def reopen_run(run: Run) -> Iterator[RunWriter]:
    """To add its missing cases. What rows those have is removed."""
    missing = missing_cases(run)
    counts = Counter(case for cases in missing.values() for case in cases)
    cut = {(row.case, row.device) for row in run.rows if row.case in missing[row.device]}
    with _writing(run.path) as database:
        with database:
            database.executemany('DELETE FROM results WHERE "case" = ? AND device = ?', cut)
            database.executemany(
                "UPDATE cases SET done = wanted - ? WHERE position = ?",
                ((counts[each.case], place) for place, each in enumerate(run.cases)),
            )
        yield RunWriter(database, run.cases)


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        database = sqlite3.connect(path.resolve(), timeout=_READER_WAIT_SECONDS)
        with closing(database), database:
            yield database
    except sqlite3.Error as error:
        raise InputError(f"cannot write the run file {path}: {error}") from None
