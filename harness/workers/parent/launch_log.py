"""Marks each launch on disk before it starts, so that one that froze the machine is not repeated.

The log lies beside the run file while a run goes on. Its first line says who writes it, and what is
known from earlier attempts. Then each worker has a line of fixed length, for the launch that it has
under way. A mark costs one write and one sync, where a commit to the run file would cost several.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO

import psutil

from ....device.plan import Plan
from ....reference.errors import InputError
from ...results.rows import Status
from ..messages import Lost

NEVER_ENDED = "run never ended"
_LINE_BYTES = 128
# The system works out its boot time from the clock, which may be set.
_SAME_BOOT_SECONDS = 20


def _key(device: str, plan: Plan) -> str:
    return f"{plan.digest} {device}"[: _LINE_BYTES - 1]


class LaunchLog:
    def __init__(self, file: BinaryIO, barred: Mapping[str, Lost]) -> None:
        self._file = file
        # Launches that are not made again.
        self.barred = dict(barred)
        self._lock = Lock()
        self._lines: dict[object, int] = {}
        self._marks: dict[object, str] = {}
        self._start = file.seek(0, os.SEEK_END)

    def mark(self, holder: object, device: str, plan: Plan | None) -> None:
        """Without a plan, the holder has no launch under way."""
        key = _key(device, plan) if plan else ""
        if key == self._marks.get(holder, ""):
            return
        with self._lock:
            self._marks[holder] = key
            line = self._lines.setdefault(holder, len(self._lines))
            self._file.seek(self._start + line * _LINE_BYTES)
            self._file.write(f"{key:<{_LINE_BYTES - 1}}\n".encode())
        if plan:
            os.fsync(self._file.fileno())

    @contextmanager
    def marked(self, device: str, plan: Plan) -> Iterator[None]:
        """For a launch outside a pool, one at a time."""
        self.mark(self, device, plan)
        try:
            yield
        finally:
            self.mark(self, device, None)

    def bar(self, device: str, plan: Plan, lost: Lost) -> None:
        self.barred[_key(device, plan)] = lost

    def barring(self, device: str, plan: Plan) -> Lost | None:
        return self.barred.get(_key(device, plan)) if self.barred else None


def _heading(barred: Mapping[str, Lost], suspects: list[str], *, running: bool) -> bytes:
    me = psutil.Process()
    record = {
        "writer": [me.pid, me.create_time()] if running else None,
        "boot": psutil.boot_time(),
        "barred": {key: [lost.status, lost.message] for key, lost in barred.items()},
        "suspects": suspects,
    }
    return f"{json.dumps(record)}\n".encode()


def _is_running(pid: int, created: float) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return abs(process.create_time() - created) < 2 and process.status() != psutil.STATUS_ZOMBIE
    return False


def _inherited(run: Path, heading: Any, marks: list[str]) -> tuple[dict[str, Lost], list[str]]:
    """A kill says nothing against a launch, unless it comes during the same one again."""
    if heading["writer"] and _is_running(*heading["writer"]):
        raise InputError(f"{run} is still being written, by process {heading['writer'][0]}")
    barred = {key: Lost(Status(status), text) for key, (status, text) in heading["barred"].items()}
    event, culprits = "the machine went down", marks
    if abs(heading["boot"] - psutil.boot_time()) < _SAME_BOOT_SECONDS:
        event, culprits = (
            "clverify was killed twice",
            [m for m in marks if m in heading["suspects"]],
        )
    lost = Lost(Status.CRASH, f"{NEVER_ENDED}: {event} during it, so it was not repeated")
    if len(culprits) > 1:
        others = f"during {len(culprits)} launches, and this was one"
        lost = Lost(Status.INCONCLUSIVE, f"{event} {others}; try it alone with `clverify run`")
    return barred | dict.fromkeys(culprits, lost), [*heading["suspects"], *marks]


def log_path(run: Path) -> Path:
    return Path(f"{run.resolve()}-launches")


def _earlier(run: Path) -> tuple[dict[str, Lost], list[str]]:
    try:
        first, *lines = log_path(run).read_text(encoding="utf-8").splitlines()
        return _inherited(
            run, json.loads(first), [line.strip() for line in lines if line.strip("\0 ")]
        )
    except FileNotFoundError:
        return {}, []
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{log_path(run)} is damaged; delete it to go on without it") from None


def _replace(path: Path, content: bytes) -> None:
    draft = Path(f"{path}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def open_launch_log(run: Path, *, resuming: bool) -> Iterator[LaunchLog]:
    """The log stays after a kill, and while it bars a launch; clear those once the run is whole."""
    barred, suspects = _earlier(run) if resuming else ({}, [])
    path = log_path(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    _replace(path, _heading(barred, suspects, running=True))
    with path.open("r+b", buffering=0) as file:
        log = LaunchLog(file, barred)
        try:
            yield log
        finally:
            file.close()
            if not log.barred:
                path.unlink(missing_ok=True)
            else:
                _replace(path, _heading(log.barred, suspects, running=False))
