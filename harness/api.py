"""The public Python API. Everything else in the package may change."""

from collections.abc import Sequence
from contextlib import closing
from numbers import Integral
from os import PathLike
from pathlib import Path

from ..reference.errors import InputError
from ..reference.op import Op
from . import sweep as _sweeping
from .devices import discover, find_device
from .rows import Row, Status
from .run_file import read_run
from .settings import MAX_SEED, Settings
from .sources import Overrides, gather
from .summary import NotEstablishedError

__all__ = [
    "InputError",
    "NotEstablishedError",
    "Row",
    "Status",
    "case_ids",
    "device_ids",
    "read_rows",
    "sweep",
]


def _cases(sources: Sequence[str | PathLike[str]]) -> list[Op]:
    named = [source if isinstance(source, str) else Path(source) for source in sources]
    return gather(named or ["smoke"], Overrides()).cases


def case_ids(*sources: str | PathLike[str]) -> list[str]:
    """The canonical id of each distinct case in the case patterns, suites and suite files.

    >>> case_ids("softmax:dtype=f32,f16:input=8x1000")
    ['softmax:input=8x1000', 'softmax:input=8x1000:dtype=f16']
    """
    return [case.id for case in _cases(sources)]


def device_ids() -> list[str]:
    """The short id of every OpenCL device."""
    return [device.id for device in discover().devices]


def sweep(*sources: str | PathLike[str], device: str | None = None, seed: int = 0) -> list[Row]:
    """Check and time every eligible kernel on each case, and return the rows in case order.

    Sources and `device` are those of `clverify sweep`. A wrong kernel is a row, not an exception.
    """
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed={seed!r} is not valid; use an integer from 0 to {MAX_SEED}")
    cases = _cases(sources)
    with closing(_sweeping.sweep(cases, find_device(device), Settings(seed=seed))) as run:
        by_position = {result.position: result.rows for result in run}
    return [row for position in sorted(by_position) for row in by_position[position]]


def read_rows(run_file: str | PathLike[str]) -> list[Row]:
    """The rows that `clverify sweep --out` stored."""
    return read_run(Path(run_file)).rows
