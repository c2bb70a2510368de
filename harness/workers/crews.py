"""The parent's threads: one for each seat of one pool, or of several."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

# While one thread selects kernels, Python would keep the others, and so their workers, waiting for
# 5 ms at each message.
_THREAD_SWITCH_SECONDS = 1e-4


class _Seat(Protocol):
    @property
    def cancelled(self) -> bool: ...
    def busy_on_host(self) -> AbstractContextManager[None]: ...
    def end_worker(self) -> None: ...
    def cancel(self) -> None: ...


SeatT = TypeVar("SeatT", bound=_Seat)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Crew(Generic[Result]):
    """Seats that share some items. One thread at a time draws an item."""

    def __init__(
        self,
        seats: Sequence[SeatT],
        work: Callable[[SeatT, Item], Iterable[Result]],
        items: Iterable[Item],
        obstacle: Callable[[], Exception | None],
    ) -> None:
        """Once there is an `obstacle`, no more items are drawn. It is raised after all results."""
        self.obstacle = obstacle
        self.seats: Sequence[_Seat] = seats
        self._work: Callable[[Any, Any], Iterable[Result]] = work
        self._remaining = iter(items)
        self._taking = Lock()

    def serve(self, seat: _Seat, arrivals: SimpleQueue[tuple[Result] | Exception | None]) -> None:
        try:
            while not seat.cancelled and not self.obstacle():
                with seat.busy_on_host(), self._taking:
                    item = next(self._remaining)
                for result in self._work(seat, item):
                    arrivals.put((result,))
        except StopIteration:
            pass
        except Exception as error:
            arrivals.put(error)
        finally:
            seat.end_worker()
            arrivals.put(None)


class OutOfTimeError(Exception):
    """A deadline has passed."""


def seconds_until(deadline: float | None) -> float | None:
    if deadline is not None and monotonic() >= deadline:
        raise OutOfTimeError
    return deadline and deadline - monotonic()


def results_of(
    crews: Sequence[Crew[Result]], deadline: float | None = None
) -> Generator[Result, None, None]:
    """Set the crews to work, and yield results as they arrive. Closing this ends the workers."""
    arrivals: SimpleQueue[tuple[Result] | Exception | None] = SimpleQueue()
    places = [(crew, seat) for crew in crews for seat in crew.seats]
    threads = [Thread(target=crew.serve, args=(s, arrivals), daemon=True) for crew, s in places]
    usual_switch = sys.getswitchinterval()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            while (arrival := arrivals.get(timeout=seconds_until(deadline))) is not None:
                if isinstance(arrival, Exception):
                    raise arrival
                yield arrival[0]
        for crew in crews:
            if error := crew.obstacle():
                raise error
    except Empty:
        raise OutOfTimeError from None
    finally:
        sys.setswitchinterval(usual_switch)
        for _, seat in places:
            seat.cancel()
        for thread in threads:
            thread.join()
