"""How workers share memory and the device. The parent keeps both, so a dead worker holds none."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from threading import Condition


class Budget:
    """Bytes that jobs borrow while they run."""

    def __init__(self, total: int) -> None:
        self.total = total
        self._free = total
        self._changed = Condition()

    @contextmanager
    def borrow(self, amount: int) -> Iterator[None]:
        """Wait until `amount`, which must be within the total, is free."""
        with self._changed:
            self._changed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify_all()


class Rounds:
    """On a CPU, makes workers build their batches at the same time, and then check them.

    Timing waits for every build to end. A worker that began a long build while another had cases to
    time would leave that one idle throughout.
    """

    def __init__(self) -> None:
        self._checking: set[object] = set()
        self._changed = Condition()

    def wait_to_build(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._checking)

    @contextmanager
    def checking(self, holder: object) -> Iterator[None]:
        with self._changed:
            self._checking.add(holder)
        try:
            yield
        finally:
            with self._changed:
                self._checking.remove(holder)
                self._changed.notify_all()


class Use(Enum):
    NONE = auto()
    SHARED = auto()
    ALONE = auto()


class DeviceGate:
    """Admits any number of holders together, or one alone. Those who want it alone go first."""

    def __init__(self) -> None:
        self._uses: dict[object, Use] = {}
        self._waiting_alone = 0
        self._changed = Condition()

    def switch(self, holder: object, use: Use) -> None:
        """Give up the holder's present use, and wait until the new one is allowed."""
        with self._changed:
            if use is Use.ALONE and self._uses.get(holder) is use:
                return
            self._uses.pop(holder, None)
            self._changed.notify_all()
            if use is Use.NONE:
                return
            if use is Use.ALONE:
                self._waiting_alone += 1
                try:
                    self._changed.wait_for(lambda: not self._uses)
                finally:
                    self._waiting_alone -= 1
            else:
                self._changed.wait_for(
                    lambda: not self._waiting_alone and Use.ALONE not in self._uses.values()
                )
            self._uses[holder] = use
