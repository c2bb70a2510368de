"""The first run of random kernels, which are built as one program."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...device.plan import Program
from ...device.runtime.faults import Stage
from ..cases.fuzzed import Fuzzed
from ..evaluator.evaluation import Evaluation
from ..results.diagnosis import Diagnosis
from ..results.statuses import Status
from ..verdict.experiment import Experiment
from ..workers.messages import Performed, diagnosis_of
from ..workers.parent.supervisor import BASE_TIMEOUT_SECONDS, Supervisor
from .confirming import HANG_SECONDS
from .drawing import evaluation_of

# A launch that takes longer is tried again alone, for longer.
_FIRST_SECONDS = 8


def _joined(evaluations: Sequence[Evaluation]) -> Iterator[Experiment]:
    """Their experiments, with one program for all. Each name at file scope gets a number."""
    sources = []
    for place, specimen in enumerate(each.specimen for each in evaluations):
        names = "|".join(each.text for each in specimen.unit.children if each.children)
        sources.append(re.sub(rf"\b({names})\b", rf"\1_{place}", specimen.text))
    program = Program("".join(sources), evaluations[0].specimen.options)
    for place, experiment in enumerate(each.experiment for each in evaluations):
        (launch,) = (plan := experiment.plan).launches
        launch = replace(launch, entry_point=f"{launch.entry_point}_{place}")
        yield replace(experiment, plan=replace(plan, programs=(program,), launches=(launch,)))


class Batch:
    def __init__(self, supervisor: Supervisor, kernels: Mapping[Fuzzed, Evaluation]) -> None:
        self._supervisor, self._kernels = supervisor, kernels
        self._joined: dict[Fuzzed, Experiment] = {}
        if supervisor.pool.uses_batches and len(kernels) > 1:
            self._joined = dict(zip(kernels, _joined(list(kernels.values())), strict=True))
        # How the joined build failed, while no kernel has failed to build alone.
        self._unexplained: Diagnosis | None = None

    def run(self, case: Fuzzed) -> tuple[Evaluation, Diagnosis]:
        """A kernel that as built allows only smaller work-groups is drawn again for those."""
        evaluation, device = self._kernels[case], self._supervisor.pool.device.capabilities
        done = self._performed(evaluation, self._joined.get(case))
        if self._joined and diagnosis_of(done).stage is Stage.BUILD:
            self._joined, self._unexplained = {}, diagnosis_of(done)
            done = self._performed(evaluation)
        while isinstance(done, Performed) and (limit := done.exceeded_limit):
            if case.file or (most := limit.most_items or 1) >= device.max_group_size:
                return evaluation, Diagnosis(Status.SKIPPED, stage=Stage.BUILD).noting(limit.text)
            evaluation = evaluation_of(case, device := replace(device, max_group_size=most))
            done = self._performed(evaluation)
        if diagnosis_of(done).stage is Stage.BUILD:
            self._unexplained = None
        return evaluation, diagnosis_of(done)

    def warnings(self, case: Fuzzed) -> list[str]:
        """Once its last kernel has run."""
        if not self._unexplained or case != list(self._kernels)[-1]:
            return []
        text = self._unexplained.faults[0].text
        return [f"the build of the batch that ends at {case.id} {text}; each kernel builds alone"]

    def _performed(
        self, evaluation: Evaluation, joined: Experiment | None = None
    ) -> Performed | Diagnosis:
        own, is_remote = evaluation.experiment, self._supervisor.pool.device.traits.is_remote
        return self._supervisor.perform(
            joined or own,
            BASE_TIMEOUT_SECONDS if joined else HANG_SECONDS,
            run_seconds=HANG_SECONDS if is_remote else _FIRST_SECONDS,
            spares_worker=True,
            known_as=own.plan,
        )
