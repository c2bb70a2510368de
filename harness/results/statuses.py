"""What a row can say of a kernel."""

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
