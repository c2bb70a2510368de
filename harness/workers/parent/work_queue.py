"""The parent's threads: one for each supervisor of one pool, or of several."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice
from math import inf
from queue import Empty, SimpleQueue
from threading import Lock, Thread, current_thread
from time import monotonic
from typing import Any, Generic, TypeVar

from ...common.errors import OutOfTimeError
from .pool import Pool
from .supervisor import Supervisor

# While one thread selects kernels, Python would keep the others, and so their workers, waiting for
# 5 ms at each message.
_THREAD_SWITCH_SECONDS = 1e-4
# How often to look for a thread that ended without a word.
_LOOK_SECONDS = 1
# A thread that is stuck in a plugin's code is left behind after this.
_ENDING_SECONDS = 5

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
        self, supervisor: Supervisor, arrivals: SimpleQueue[Result | BaseException | Thread]
    ) -> None:
        """Hands over its results, then whatever ended it early, and last its own thread."""
        try:
            with closing(supervisor):
                while not supervisor.cancelled and not self.pool.health.death:
                    with supervisor.busy_on_host(), self._taking:
                        if not (drawn := list(islice(self._remaining, 1))):
                            return
                    for result in self._work(supervisor, drawn[0]):
                        arrivals.put(result)
        except BaseException as error:
            arrivals.put(error)
        finally:
            arrivals.put(current_thread())


def seconds_until(deadline: float | None) -> float:
    if deadline is None:
        return inf
    if (seconds := deadline - monotonic()) <= 0:
        raise OutOfTimeError
    return seconds


def results_of(queues: Sequence[WorkQueue[Result]]) -> Generator[Result, None, None]:
    """Set the queues to work, and yield results as they arrive. Closing this ends the workers.

    Whatever ends a thread is raised at once, and the loss of a device after all the results.
    """
    arrivals: SimpleQueue[Result | BaseException | Thread] = SimpleQueue()
    deadline = min(filter(None, (queue.pool.deadline for queue in queues)), default=None)
    staff = [(queue, supervisor) for queue in queues for supervisor in queue.supervisors]
    threads = [Thread(target=queue.serve, args=(s, arrivals), daemon=True) for queue, s in staff]
    usual_switch = sys.getswitchinterval()
    try:
        sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
        for thread in threads:
            thread.start()
        while any(map(Thread.is_alive, threads)) or not arrivals.empty():
            try:
                arrival = arrivals.get(timeout=min(_LOOK_SECONDS, seconds_until(deadline)))
            except Empty:
                continue
            if isinstance(arrival, BaseException):
                raise arrival
            if isinstance(arrival, Thread):
                arrival.join()
            else:
                yield arrival
        for queue in queues:
            if death := queue.pool.health.death:
                raise death
    finally:
        sys.setswitchinterval(usual_switch)
        for _, supervisor in staff:
            supervisor.cancel()
        given_up = monotonic() + _ENDING_SECONDS
        for thread in filter(Thread.is_alive, threads):
            thread.join(given_up - monotonic())


def map_on(
    pool: Pool, work: Callable[[Supervisor, Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """For work that has one result for each item."""
    return results_of([WorkQueue(pool, lambda supervisor, item: [work(supervisor, item)], items)])
