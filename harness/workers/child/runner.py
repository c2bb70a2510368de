"""Inside a worker: runs one built plan, in the quickest way that its size allows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeAlias

import pyopencl as cl

from ....device.plan import Plan
from ....device.runtime.opencl.execution import Finished, Launches
from ....device.runtime.opencl.executor import Runtime
from ....device.runtime.opencl.staging import Start
from ....reference.data.patterns import Arrays

# One pattern's packed inputs, by the byte that poisons their padding and everything else.
Packed: TypeAlias = Mapping[int, Arrays]

# The runs of one exchange share a time limit, so together they take no longer than this.
_EXCHANGE_SECONDS = 0.05


class Runner:
    def __init__(
        self,
        runtime: Runtime,
        plan: Plan,
        kernels: list[cl.Kernel],
        announce: Callable[[], None],
    ) -> None:
        self._runtime = runtime
        self._plan = plan
        self._kernels = kernels
        self._announce = announce
        staging = runtime.staging
        self._capacity = staging.capacity(plan) if staging else 0
        self._staging = staging if self._capacity else None
        # The first run goes alone, and shows how long one takes.
        self._together = 1

    def load(self, inputs: Arrays, poison: int) -> AbstractContextManager[Launches]:
        if self._staging:
            return self._staging.load(self._plan, self._kernels, (inputs, poison))
        return self._runtime.load(self._plan, self._kernels, inputs, poison)

    def run_ahead(
        self, packed: Mapping[str, Packed], poisons: Mapping[str, Sequence[int]]
    ) -> dict[str, Callable[[int, int], Iterator[Finished]]]:
        """For each pattern, a function that gives a number of runs with a poison.

        A small plan makes the runs listed in `poisons` now, all together.
        """
        if not self._staging:
            return {name: partial(self._one_by_one, each) for name, each in packed.items()}
        wanted = [(name, poison) for name, each in poisons.items() for poison in each]
        ahead = self._staged([(packed[name][poison], poison) for name, poison in wanted])
        ready = defaultdict(list)
        for key, finished in zip(wanted, ahead, strict=True):
            ready[key].append(finished)

        def runs(name: str, poison: int, count: int) -> Iterator[Finished]:
            made = ready.pop((name, poison), [])
            return iter(made or self._staged([(packed[name][poison], poison)] * count))

        return {name: partial(runs, name) for name in packed}

    def _staged(self, starts: Sequence[Start]) -> list[Finished]:
        assert self._staging
        finished: list[Finished] = []
        while part := starts[len(finished) : len(finished) + self._together]:
            self._announce()
            if not finished:
                self._staging.clear()
            made, seconds = self._staging.run(self._plan, self._kernels, part)
            finished += made
            self._together = max(1, min(self._capacity, int(_EXCHANGE_SECONDS / (seconds + 1e-9))))
        far = self._staging.far_writes(self._plan)
        return [Finished(outputs, stray + far) for outputs, stray in finished]

    def _one_by_one(self, packed: Packed, poison: int, count: int) -> Iterator[Finished]:
        self._announce()
        with self._runtime.load(self._plan, self._kernels, packed[poison], poison) as execution:
            for run in range(count):
                if run:
                    self._announce()
                    execution.reset()
                execution.execute()
                # Damage stays until the last run, so those between need no look.
                stray = execution.stray_accesses() if run in (0, count - 1) else []
                yield Finished(execution.read_outputs(), stray)
