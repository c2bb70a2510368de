"""A row: the result of one kernel on one case."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    FLAKY = "flaky"
    CRASH = "crash"
    TIMEOUT = "timeout"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"


UNVERIFIED = (Status.INCONCLUSIVE, Status.UNSUPPORTED, Status.SKIPPED)
FAILURES = (Status.FAIL, Status.FLAKY, Status.CRASH, Status.TIMEOUT, Status.ERROR)


@dataclass(frozen=True, kw_only=True)
class Row:
    case: str
    op: str
    dtype: str
    layout: str
    kernel: str | None
    # Which of a tunable kernel's variants ran.
    variant: str = ""
    selected: bool
    # The kernel and variant came from a tuning file.
    tuned: bool = False
    status: Status
    message: str
    error_ratio: float | None
    time_us: float | None
    device: str
    patterns: tuple[str, ...]
    samples_us: tuple[float, ...]
    # The digest of the Plan that ran.
    plan: str | None
    # For a failure, the command that runs it again.
    replay: str | None
    # What the kernel declared, and was judged by, such as ("f16_sums",).
    arithmetic: tuple[str, ...] = ()
    # Why a failure is expected here, if a list of known failures says so. The row may have passed.
    expected: str | None = None
    # The name of the Dask worker that made the row.
    worker: str | None = None
    # The rest come from `bench` alone.
    process_times_us: tuple[float, ...] = ()
    build_ms: float | None = None
    gflop_per_s: float | None = None
    gbyte_per_s: float | None = None
    ceiling_share: float | None = None
