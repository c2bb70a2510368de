"""The parent's threads: one for each supervisor of one pool, or of several."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any, Generic, TypeVar

from ...common.errors import OutOfTimeError
from .pool import Pool
from .supervisor import Supervisor

# While one thread selects kernels, Python would keep the others, and so their workers, waiting for
# 5 ms at each message.
_THREAD_SWITCH_SECONDS = 1e-4

Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkQueue(Generic[Result]):
    """A pool's supervisors, and the items that they share. One at a time draws an item."""

    def __init__(
        self,
        pool: Pool,
        work: Callable[[Supervisor, Item], Iterable[Result]],
        items: Iterable[Item],
    ) -> None:
        self.pool = pool
        self.supervisors = [Supervisor(pool) for _ in range(pool.size)]
        self._work: Callable[[Supervisor, Any], Iterable[Result]] = work
        self._remaining = iter(items)
        self._taking = Lock()

    def serve(
        self, supervisor: Supervisor, arrivals: SimpleQueue[tuple[Result] | BaseException | None]
    ) -> None:
        """However this ends, the last thing to arrive says how: None means all went well."""
        try:
            with closing(supervisor):
                while not supervisor.cancelled and not self.pool.health.death:
                    with supervisor.busy_on_host(), self._taking:
                        if not (drawn := list(islice(self._remaining, 1))):
                            break
                    for result in self._work(supervisor, drawn[0]):
                        arrivals.put((result,))
        except BaseException as error:
            arrivals.put(error)
        else:
            arrivals.put(None)


def seconds_until(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    if (seconds := deadline - monotonic()) <= 0:
        raise OutOfTimeError
    return seconds


def results_of(queues: Sequence[WorkQueue[Result]]) -> Generator[Result, None, None]:
    """Set the queues to work, and yield results as they arrive. Closing this ends the workers.

    The loss of a device is raised after all the results.
    """
    arrivals: SimpleQueue[tuple[Result] | BaseException | None] = SimpleQueue()
    deadline = min(filter(None, (queue.pool.deadline for queue in queues)), default=None)
    staff = [(queue, supervisor) for queue in queues for supervisor in queue.supervisors]
    threads = [Thread(target=queue.serve, args=(s, arrivals), daemon=True) for queue, s in staff]
    usual_switch = sys.getswitchinterval()
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            while (arrival := arrivals.get(timeout=seconds_until(deadline))) is not None:
                if isinstance(arrival, BaseException):
                    raise arrival
                yield arrival[0]
        for queue in queues:
            if death := queue.pool.health.death:
                raise death
    except Empty:
        raise OutOfTimeError from None
    finally:
        sys.setswitchinterval(usual_switch)
        for _, supervisor in staff:
            supervisor.cancel()
        for thread in threads:
            thread.join()


def map_on(
    pool: Pool, work: Callable[[Supervisor, Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """For work that has one result for each item."""
    return results_of([WorkQueue(pool, lambda supervisor, item: [work(supervisor, item)], items)])
