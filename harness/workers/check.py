"""Inside a worker: runs a job's plans on each pattern, judges them, and times the right ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...device.runtime import Runtime
from ...device.timing import sample_times
from ...reference.packing import pack
from ...reference.patterns import TYPICAL, Arrays
from ..verdict import UNBOUNDED_RATIO, UNWRITTEN, Verdict, judge
from .messages import Activity, Job, Outcome, Stage
from .runs import Observed, Runs

# Outputs, scratch and padding are poisoned before a run. There are two poisons, because either can
# be the right answer, or be lost in a comparison.
_NAN_BYTE = 0xFF
_HUGE_BYTE = 0x7B


class Check:
    def __init__(self, job: Job, runtime: Runtime, enter: Callable[[Stage], None]) -> None:
        self._job = job
        self._runtime = runtime
        self._enter = enter
        self._between_blocks = partial(enter, Stage(Activity.REFERENCE))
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
        job = self._job
        if not self._kernels:
            return self._outcomes
        if not job.judged:
            return self._unjudged()
        *earlier, last = [self._first_informative()] if job.once else job.patterns
        for name in earlier:
            self._verify(name, repeats=0)
        packed = self._verify(last, job.repeats)
        right = [index for index in self._kernels if not self._outcomes[index].failures]
        for index in right * job.timing_rounds:
            self._enter(Stage(Activity.TIMING, index))
            plan, kernels = job.plans[index], self._kernels[index]
            with self._runtime.load(plan, kernels, packed, _HUGE_BYTE) as execution:
                self._outcomes[index].samples_us += sample_times(execution.run)
        return self._outcomes

    def _inputs(self, name: str) -> Arrays:
        job = self._job
        self._between_blocks()
        patterns = {pattern.name: pattern for pattern in job.op.patterns()}
        return job.given_inputs or job.op.generate(patterns[name], job.seed)

    def _first_informative(self) -> str:
        op, names = self._job.op, self._job.patterns
        return next((n for n in names if judge(op, self._inputs(n), [{}])[0].informative), names[0])

    def _packed(self, inputs: Arrays, poisons: Sequence[int]) -> dict[int, Arrays]:
        tensors = self._job.op.input_tensors
        shared = {key: pack(inputs[key], t, 0) for key, t in tensors.items() if not t.padding}
        return {
            poison: shared
            | {key: pack(inputs[key], t, poison) for key, t in tensors.items() if t.padding}
            for poison in poisons
        }

    def _observe(self, index: int, packed: dict[int, Arrays], repeats: int) -> Observed:
        load = partial(self._runtime.load, self._job.plans[index], self._kernels[index])
        announce = partial(self._enter, Stage(Activity.RUN, index))
        return Runs(self._job.op, packed, load, announce).observe(repeats)

    def _unjudged(self) -> list[Outcome]:
        packed = self._packed(self._inputs(self._job.patterns[0]), [0])
        for index in self._kernels:
            self._outcomes[index].arrays = self._observe(index, packed, 0).outputs[0]
        return self._outcomes

    def _verify(self, name: str, repeats: int) -> Arrays:
        """Judge every plan on one pattern, and return its packed inputs."""
        job, inputs = self._job, self._inputs(name)
        poisons = (_HUGE_BYTE, _NAN_BYTE) if name == TYPICAL else (_NAN_BYTE, _HUGE_BYTE)
        packed = self._packed(inputs, poisons[:1] if job.once else poisons)
        seen = {index: self._observe(index, packed, repeats) for index in self._kernels}
        self._between_blocks()
        results = [outputs for each in seen.values() for outputs in each.outputs]
        verdicts = iter(judge(job.op, inputs, results, poisons[0], self._between_blocks))
        for index, observed in seen.items():
            outcome = self._outcomes[index]
            if job.keep_arrays and not outcome.failures:
                outcome.arrays = inputs | observed.outputs[0]
            outcome.verdicts[name] = _combined([next(verdicts) for _ in observed.outputs], observed)
        return packed.get(_HUGE_BYTE, {})


def _combined(verdicts: list[Verdict], observed: Observed) -> Verdict:
    """One verdict from those on a plan's runs, and from what was seen beside the values."""
    worst = max(verdicts, key=lambda verdict: verdict.error_ratio)
    faults, flaky = observed.faults, observed.flaky
    if observed.dependence and UNWRITTEN not in (worst.failure or ""):
        cause = "the result depends on what padding, scratch or outputs held before"
        faults = [*faults, f"{cause}: {observed.dependence}"]
    if worst.failure and not all(verdict.failure for verdict in verdicts):
        faults, flaky = [*faults, "another run on the same data was right"], True
    if not faults:
        return worst
    return replace(
        worst,
        failure="\n".join(filter(None, (worst.failure, *faults))),
        error_ratio=worst.error_ratio if worst.failure else UNBOUNDED_RATIO,
        flaky=flaky,
    )
