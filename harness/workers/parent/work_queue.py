"""The parent's threads: one for each supervisor of one pool, or of several."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

from ...common.errors import OutOfTimeError

# While one thread selects kernels, Python would keep the others, and so their workers, waiting for
# 5 ms at each message.
_THREAD_SWITCH_SECONDS = 1e-4


class _Supervisor(Protocol):
    @property
    def cancelled(self) -> bool: ...
    def busy_on_host(self) -> AbstractContextManager[None]: ...
    def end_worker(self) -> None: ...
    def cancel(self) -> None: ...


SupervisorT = TypeVar("SupervisorT", bound=_Supervisor)
Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkQueue(Generic[Result]):
    """Supervisors that share some items. One thread at a time draws an item."""

    def __init__(
        self,
        supervisors: Sequence[SupervisorT],
        work: Callable[[SupervisorT, Item], Iterable[Result]],
        items: Iterable[Item],
        obstacle: Callable[[], Exception | None],
    ) -> None:
        """Once there is an `obstacle`, no more items are drawn. It is raised after all results."""
        self.obstacle = obstacle
        self.supervisors: Sequence[_Supervisor] = supervisors
        self._work: Callable[[Any, Any], Iterable[Result]] = work
        self._remaining = iter(items)
        self._taking = Lock()

    def serve(
        self, supervisor: _Supervisor, arrivals: SimpleQueue[tuple[Result] | Exception | None]
    ) -> None:
        try:
            while not supervisor.cancelled and not self.obstacle():
                with supervisor.busy_on_host(), self._taking:
                    item = next(self._remaining)
                for result in self._work(supervisor, item):
                    arrivals.put((result,))
        except StopIteration:
            pass
        except Exception as error:
            arrivals.put(error)
        finally:
            supervisor.end_worker()
            arrivals.put(None)


def seconds_until(deadline: float | None) -> float | None:
    if deadline is not None and monotonic() >= deadline:
        raise OutOfTimeError
    return deadline and deadline - monotonic()


def results_of(
    queues: Sequence[WorkQueue[Result]], deadline: float | None = None
) -> Generator[Result, None, None]:
    """Set the queues to work, and yield results as they arrive. Closing this ends the workers."""
    arrivals: SimpleQueue[tuple[Result] | Exception | None] = SimpleQueue()
    staff = [(queue, supervisor) for queue in queues for supervisor in queue.supervisors]
    threads = [Thread(target=queue.serve, args=(s, arrivals), daemon=True) for queue, s in staff]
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
        for queue in queues:
            if error := queue.obstacle():
                raise error
    except Empty:
        raise OutOfTimeError from None
    finally:
        sys.setswitchinterval(usual_switch)
        for _, supervisor in staff:
            supervisor.cancel()
        for thread in threads:
            thread.join()
