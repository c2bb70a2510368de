"""Inside a worker: runs a job's plans on each pattern, judges them, and times the right ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...device.runtime import Runtime
from ...device.timing import sample_times
from ...reference.op import Op
from ...reference.packing import alignment_slabs, pack, padding_slabs, unpack
from ...reference.patterns import TYPICAL, Arrays
from ..verdict import UNBOUNDED_RATIO, Verdict, judge
from .messages import Activity, Job, Outcome, Stage

# Outputs, scratch and padding are poisoned before a run. There are two fills, because either can be
# the right answer: every case runs the typical pattern with one, and its others with the other.
_NAN_BYTE = 0xFF
_HUGE_BYTE = 0x7B


class Check:
    def __init__(self, job: Job, runtime: Runtime, enter: Callable[[Stage], None]) -> None:
        self._job = job
        self._runtime = runtime
        self._enter = enter
        self._outcomes = []
        # By the index of each plan that can be launched.
        self._kernels = {}
        for index, plan in enumerate(job.plans):
            enter(Stage(Activity.BUILD, index))
            kernels = runtime.build(plan)
            limit = runtime.exceeded_limit(plan, kernels)
            self._outcomes.append(Outcome(exceeded_limit=limit))
            if not limit:
                self._kernels[index] = kernels

    def outcomes(self) -> list[Outcome]:
        if not self._kernels:
            return self._outcomes
        *earlier, last = self._job.patterns
        for name in earlier:
            self._verify(name)
        packed = self._verify(last)
        right = [index for index in self._kernels if not self._outcomes[index].failures]
        for index in right * self._job.timing_rounds:
            self._enter(Stage(Activity.TIMING, index))
            plan, kernels = self._job.plans[index], self._kernels[index]
            with self._runtime.load(plan, kernels, packed, _HUGE_BYTE) as execution:
                self._outcomes[index].samples_us += sample_times(execution.run)
        return self._outcomes

    def _verify(self, name: str) -> Arrays:
        """Judge every plan on one pattern, and return its packed inputs."""
        job, op = self._job, self._job.op
        self._enter(Stage(Activity.REFERENCE))
        patterns = {pattern.name: pattern for pattern in op.patterns()}
        inputs = job.given_inputs or op.generate(patterns[name], job.seed)
        fill_byte = _HUGE_BYTE if name == TYPICAL else _NAN_BYTE
        packed = {key: pack(inputs[key], t, fill_byte) for key, t in op.input_tensors.items()}
        runs = [self._execute(index, packed, fill_byte) for index in self._kernels]

        between_blocks = partial(self._enter, Stage(Activity.REFERENCE))
        between_blocks()
        results = [
            {key: unpack(buffers[key], tensor) for key, tensor in op.output_tensors.items()}
            for buffers, _ in runs
        ]
        verdicts = judge(op, inputs, results, fill_byte, between_blocks)
        for index, verdict, (_, stray_writes), outputs in zip(
            self._kernels, verdicts, runs, results, strict=True
        ):
            outcome = self._outcomes[index]
            if job.keep_arrays and not outcome.failures:
                outcome.arrays = inputs | outputs
            outcome.verdicts[name] = _with_faults(verdict, stray_writes)
        return packed

    def _execute(self, index: int, packed: Arrays, fill_byte: int) -> tuple[Arrays, list[str]]:
        """One plan's output buffers, and a line for each place it wrote that it should not have."""
        self._enter(Stage(Activity.RUN, index))
        plan, kernels = self._job.plans[index], self._kernels[index]
        with self._runtime.load(plan, kernels, packed, fill_byte) as execution:
            execution.run()
            buffers = execution.read_outputs()
            return buffers, [
                *_padding_faults(self._job.op, buffers, fill_byte),
                *execution.overruns(),
            ]


def _padding_faults(op: Op, buffers: Arrays, fill_byte: int) -> Iterator[str]:
    for name, tensor in op.output_tensors.items():
        bits = np.dtype(f"u{buffers[name].itemsize}")
        fill = np.full(bits.itemsize, fill_byte, np.uint8).view(bits)[0]
        slabs = padding_slabs(buffers[name].view(bits), tensor)
        if written := sum(np.count_nonzero(slab != fill) for slab in slabs):
            yield f"wrote to {written} of the padding elements around {name}"
        if left := sum(map(np.count_nonzero, alignment_slabs(buffers[name], tensor))):
            yield f"{left} of the slots that fill out the blocks of {name} do not hold zero"


def _with_faults(verdict: Verdict, faults: list[str]) -> Verdict:
    if not faults:
        return verdict
    if verdict.failure:
        return replace(verdict, failure="\n".join([verdict.failure, *faults]))
    return replace(verdict, failure="\n".join(faults), error_ratio=UNBOUNDED_RATIO)
