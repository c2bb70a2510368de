"""What a campaign has found so far, and what it therefore leaves alone."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ..results.causes import Cause
from ..results.rows import Row
from ..results.statuses import FAILURES

# A cause may take one in so many kernels. Until then, those with all its traits are not run. So a
# common fault cannot flood the run, and a rare one does not shut out an everyday idiom for good.
_KERNELS_FOR_A_HIT = 150
_TRAITS_IN_A_NAME = 3


class Steering:
    """Threads share it without a lock. A race costs at most one needless reduction."""

    def __init__(self, causes: Iterable[Cause] = (), rows: Sequence[Row] = ()) -> None:
        self.causes = {each.name: each for each in causes}
        # By cause, the traits that all its reduced kernels had. The cause keeps those of its first,
        # so that a later run which is given it takes the same kernels for it, in any order.
        self._shared: dict[str, set[str]] = {}
        self._hits = Counter[str | None]()
        self._kernels = 0
        self.count(rows)

    def count(self, rows: Sequence[Row]) -> None:
        self._kernels += len(rows)
        self._hits.update(row.kernel for row in rows if row.status in FAILURES)

    def hits(self, name: str) -> int:
        """Of a cause, or of a real kernel."""
        return self._hits[name]

    def _possible(self, traits: Collection[str]) -> list[Cause]:
        causes = list(self.causes.values())
        return [each for each in causes if set() < self._needed(each) <= {*traits}]

    def _needed(self, cause: Cause) -> set[str]:
        return self._shared.get(cause.name, {*cause.traits})

    def avoided(self, traits: Collection[str]) -> Cause | None:
        spent = self._kernels / _KERNELS_FOR_A_HIT
        return next((c for c in self._possible(traits) if self._hits[c.name] > spent + 1), None)

    def suspected(self, traits: Collection[str], symptom: str, complaint: str) -> Cause | None:
        """Of the failure of a kernel that has not been reduced."""
        alike = [
            c for c in self._possible(traits) if (c.symptom, c.complaint) == (symptom, complaint)
        ]
        return max(alike, key=lambda each: len(self._needed(each)), default=None)

    def known_as(self, found: Cause) -> Cause | None:
        best = max(list(self.causes.values()), key=found.likeness, default=None)
        return self.named(best.name, found) if best and found.likeness(best) else None

    def named(self, name: str, found: Cause) -> Cause:
        cause = self.causes.setdefault(name, replace(found, name=name))
        self._shared[name] = self._needed(cause).intersection(found.traits)
        return cause

    def added(self, found: Cause) -> Cause:
        """It gets a name from its traits."""
        stem = name = "-".join(found.traits[:_TRAITS_IN_A_NAME]) or "plain"
        number = 1
        while name in self.causes:
            name = f"{stem}-{(number := number + 1)}"
        return self.named(name, found)
