"""Where the time of a pool's workers went."""

from threading import Lock
from time import monotonic

from ....device.runtime.faults import Stage

STARTING = "start-up"
# For the device, for memory, or for a round of builds.
WAITING = "waiting"
# For the parent to select kernels and make rows.
PARENT = "parent"
_WORKERS_STAGES = (Stage.BUILD, Stage.RUN, Stage.TIMING, Stage.REFERENCE)


class Profile:
    def __init__(self) -> None:
        self.seconds = dict.fromkeys([STARTING, *_WORKERS_STAGES, WAITING, PARENT], 0.0)
        self.batches = self.failed_batches = 0
        self._lock = Lock()

    def add(self, doing: str, seconds: float) -> None:
        with self._lock:
            self.seconds[doing] += seconds

    def count_batch(self) -> None:
        with self._lock:
            self.batches += 1

    def count_failed_batch(self) -> None:
        with self._lock:
            self.failed_batches += 1

    def __str__(self) -> str:
        parts = ", ".join(f"{doing} {seconds:.1f}" for doing, seconds in self.seconds.items())
        batches = f"batch builds {self.batches}, of which {self.failed_batches} failed"
        return f"seconds over all workers: {parts}; {batches}"


class Stopwatch:
    """Books one worker's time to what it is doing."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._doing, self._since = PARENT, monotonic()

    def turn_to(self, doing: str) -> None:
        now = monotonic()
        self._profile.add(self._doing, now - self._since)
        self._doing, self._since = doing, now
