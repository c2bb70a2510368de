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


class Severity(StrEnum):
    """What kind of failure it is, the gravest first."""

    WRONG = "wrong"
    # Within the bounds of some arithmetic that could be declared.
    IMPRECISE = "imprecise"
    # Off only where NaN, infinity, denormals or overflow are met.
    EXTREME = "extreme"

    @property
    def mildness(self) -> int:
        return list(Severity).index(self)


class MemoryCheck(StrEnum):
    """A search for faults that leave the result alone."""

    GUARD_PAGES = "guard_pages"
    OCLGRIND = "oclgrind"
