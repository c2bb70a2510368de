"""A method makes results of cases: a sweep, a tuning or a benchmark. The engine does the rest."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ...reference.op import Op
from ..common.errors import DeviceLostError
from ..common.host import default_memory
from ..workers.parent.device import Device
from ..workers.parent.pool import Pool
from ..workers.parent.supervisor import Supervisor
from ..workers.parent.work_queue import WorkQueue, results_of
from .checking import CaseCheck, CaseResult
from .pools import Pools, default_jobs
from .settings import Settings

Work: TypeAlias = Mapping[Device, Sequence[Op]]
# Each case's result as it arrives. Closing the generator ends the workers.
Results: TypeAlias = Generator[CaseResult, None, None]
Method: TypeAlias = Callable[[Pools, Work, Settings], Results]
QueueMaker: TypeAlias = Callable[[Pool, Sequence[Op], Settings], WorkQueue[CaseResult]]


def on_devices(queue_of: QueueMaker, pools: Pools, work: Work, settings: Settings) -> Results:
    """Each device on its cases.

    GPUs work at the same time, and share the workers and the memory. Any other device has the
    machine to itself, since all work on the host would show in its times.
    """
    gpus = [device for device in work if device.capabilities.kind == "gpu"]
    for group in filter(None, [gpus, *([device] for device in work if device not in gpus)]):
        share = replace(
            settings,
            jobs=max(1, (settings.jobs or default_jobs(len(group))) // len(group)),
            memory=max(1, (settings.memory or default_memory()) // len(group)),
        )
        queues = [queue_of(pools.open(d, share, len(work[d])), work[d], share) for d in group]
        with closing(results_of(queues)) as results:
            for result in results:
                yield replace(result, timer_fault=pools.health(result.device).timer_fault)


def case_by_case(result_of: Callable[[CaseCheck], CaseResult]) -> Method:
    def queue_of(pool: Pool, cases: Sequence[Op], settings: Settings) -> WorkQueue[CaseResult]:
        def work(supervisor: Supervisor, op: Op) -> list[CaseResult]:
            return [result_of(CaseCheck(op, pool.device, settings, supervisor))]

        return WorkQueue(pool, work, cases)

    return partial(on_devices, queue_of)


def gathered(results: Results) -> tuple[list[CaseResult], DeviceLostError | None]:
    """For a method that is made of another, and has to hand on its results before the loss."""
    found: list[CaseResult] = []
    try:
        with closing(results):
            found.extend(results)
    except DeviceLostError as loss:
        return found, loss
    return found, None
