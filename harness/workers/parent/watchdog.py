"""Ends a wait that takes too long."""

from collections.abc import Callable
from threading import Condition, Thread
from time import monotonic

_TICK_SECONDS = 0.25


class Watchdog:
    """One thread serves every wait. Time spent suspended (Ctrl-Z, a closed lid) is one tick."""

    def __init__(self, on_expiry: Callable[[], None]) -> None:
        self._on_expiry = on_expiry
        self._changed = Condition()
        self._left: float | None = None
        self._counted_to = 0.0
        self._expired = self._closed = False
        Thread(target=self._watch, daemon=True).start()

    def start(self, seconds: float) -> None:
        with self._changed:
            self._left, self._counted_to, self._expired = seconds, monotonic(), False
            if seconds < _TICK_SECONDS:
                self._changed.notify()

    def stop(self) -> bool:
        """Whether the time ran out."""
        with self._changed:
            self._left = None
            return self._expired

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _watch(self) -> None:
        with self._changed:
            while not self._closed:
                self._changed.wait(min(_TICK_SECONDS, self._left or _TICK_SECONDS))
                if self._left is not None:
                    now = monotonic()
                    self._left -= min(_TICK_SECONDS, now - self._counted_to)
                    self._counted_to = now
                    if self._left <= 0:
                        self._left, self._expired = None, True
                        self._on_expiry()
