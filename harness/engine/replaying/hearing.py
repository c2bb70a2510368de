"""Holds a captured launch's result against the other results of that launch."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ....device.plan import Plan
from ....device.runtime.faults import Stage
from ....reference.data.patterns import Arrays
from ....reference.tensors.dtypes import DType
from ....reference.tensors.tensor import Array, Tensor
from ...cases.traces.captured import RECORDED, Captured
from ...results.diagnosis import Diagnosis
from ...results.statuses import Status
from ...verdict.agreement.contents import (
    NUDGES,
    Type,
    declared_type,
    float_blocks,
    in_blocks,
    nudged,
    nudged_argument,
    padding_of,
)
from ...verdict.agreement.freedom import Freedom
from ...verdict.agreement.functions import with_moved_functions
from ...verdict.agreement.tolerance import Results, Tolerance
from ...verdict.agreement.voting import Origin, Vote, Witness, listed, vote
from ...verdict.experiment import Allowed, Experiment

_NO_REFERENCE = "no reference, so this rests on agreement"


class Hearing:
    """`run` gives an experiment's outputs on the device under test, if it ends cleanly."""

    def __init__(
        self,
        case: Captured,
        experiment: Experiment,
        outputs: Arrays,
        freedom: Freedom,
        run: Callable[[Experiment], Arrays | None],
    ) -> None:
        self._case, self._experiment, self._outputs = case, experiment, outputs
        self._freedom, self._run = freedom, run
        self.recorded = case.after()
        self.witnesses: list[Witness] = []
        self._written: Arrays = {}
        self._has_moved_functions = False
        self._pairs = list(zip(experiment.plan.launches[0].arguments, case.parameters, strict=True))

    def hear(self, name: str, origin: Origin, outputs: Arrays) -> None:
        if not (is_identical := are_identical(self._outputs, outputs)):
            self._note_writes(outputs, self._experiment.inputs)
        agrees = is_identical or self._agree(self._outputs, outputs)
        if not agrees and self._freedom.has_functions and not self._has_moved_functions:
            self._move_functions()
            agrees = self._agree(self._outputs, outputs)
        self.witnesses.append(Witness(name, origin, outputs, agrees, is_identical))

    def _move_functions(self) -> None:
        """It takes two more builds, so it waits until a result differs."""
        whole, self._has_moved_functions = self._experiment, True
        for direction in (1, -1):
            programs = (with_moved_functions(whole.plan.programs[0], direction),)
            if outputs := self._run(replace(whole, plan=replace(whole.plan, programs=programs))):
                self._moved.append(outputs)
                self._note_writes(outputs, whole.inputs)

    def _note_writes(self, outputs: Arrays, inputs: Arrays) -> None:
        """A launch may find its own result in its buffer already, and then changes nothing."""
        for name, values in outputs.items():
            self._written[name] = self._written.get(name, False) | (values != inputs[name])
        vars(self).pop("_tolerances", None)

    def _agree(self, first: Arrays, second: Arrays) -> bool:
        return are_identical(first, second) or not any(
            each.unexcused(first[name], second[name]).any()
            for name, each in self._tolerances.items()
        )

    @cached_property
    def _declared(self) -> dict[str, Type | None]:
        return {name: declared_type(name, self._pairs) for name in self._experiment.inputs}

    @cached_property
    def _moved(self) -> list[Arrays]:
        """The outputs with each nudge. Most launches never need these runs."""
        self._note_writes(self._outputs, self._experiment.inputs)
        moved = []
        for experiment in self._nudged() if self._freedom.rounds else ():
            if outputs := self._run(experiment):
                self._note_writes(outputs, experiment.inputs)
                moved.append(outputs)
        return moved

    @cached_property
    def _tolerances(self) -> dict[str, Tolerance]:
        return self._tolerances_by(self._moved)

    @cached_property
    def _meets_extremes(self) -> bool:
        return self._freedom.is_finite_only and any(
            not np.isfinite(in_blocks(data)[chosen].view(dtype)).all()
            for name, data in self._experiment.inputs.items()
            for dtype, chosen in _possible_floats(data, self._declared[name]).items()
        )

    def _tolerances_by(self, moved: list[Arrays]) -> dict[str, Tolerance]:
        return {
            name: Tolerance(
                name,
                self._declared[name],
                self._freedom,
                Results(
                    self._written[name],
                    padding_of(name, len(here), self._pairs),
                    self.recorded[name],
                    here,
                    [each[name] for each in moved],
                ),
                meets_extremes=self._meets_extremes,
            )
            for name, here in self._outputs.items()
        }

    def _nudged(self) -> Iterable[Experiment]:
        whole, (launch,) = self._experiment, self._experiment.plan.launches
        for nudge in NUDGES:
            arguments = tuple(nudged_argument(*pair, nudge) for pair in self._pairs)
            plan = replace(whole.plan, launches=(replace(launch, arguments=arguments),))
            inputs = {}
            for place, (name, data) in enumerate(whole.inputs.items()):
                # Or two inputs would move in step, and their difference not at all.
                own = nudge if nudge.seed is None else nudge._replace(seed=2 * place + nudge.seed)
                inputs[name] = nudged(data, self._declared[name], own)
            yield replace(whole, plan=plan, inputs=inputs)

    @cached_property
    def _vote(self) -> Vote:
        found = vote(self.witnesses, self._freedom, self._agree)
        if found.status is Status.FAIL or all(each.is_identical for each in self.witnesses):
            return found
        if not any(each.is_useless for each in self._tolerances.values()):
            return found
        # A witness that needs none of that room still counts.
        narrow = self._tolerances_by([])
        close = [
            each.is_identical
            or not any(
                t.is_useless or t.unexcused(self._outputs[n], each.outputs[n]).any()
                for n, t in narrow.items()
            )
            for each in self.witnesses
            if each.origin is not Origin.UNOPTIMISED
        ]
        if not any(close):
            why = "any result would agree: it hangs on last bits, or on infinities under fast math"
            return Vote(Status.INCONCLUSIVE, remark=why)
        return found

    @property
    def agreeing(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.witnesses if each.agrees)

    def diagnosis(self) -> Diagnosis:
        status, against, remark = self._vote
        kinds = {
            "bit for bit": [each for each in self.witnesses if each.is_identical],
            "within rounding": [w for w in self.witnesses if w.agrees and not w.is_identical],
        }
        support = "; ".join(f"{how} with {listed(own)}" for how, own in kinds.items() if own)
        if status is not Status.FAIL:
            is_idle = are_identical(self._outputs, self._experiment.inputs)
            idle = "it left its memory as it was, which tells little" if is_idle else ""
            return Diagnosis(status).noting(remark, f"{_NO_REFERENCE}: {support or 'none'}", idle)
        faults = (
            each.fault(self._outputs[name], against[0].outputs[name], against[0].name)
            for name, each in self._tolerances.items()
        )
        agreed = f"{listed(against)} agree on another result" if against[1:] else ""
        basis = "; ".join(filter(None, (agreed, support and f"this one agrees {support}")))
        return Diagnosis(Status.FAIL, tuple(filter(None, faults)), Stage.RUN, RECORDED).noting(
            f"{_NO_REFERENCE}{basis and ': '}{basis}"
        )

    def as_experiment(self) -> Experiment:
        """For a failure: with the values of those that outweigh it, give or take rounding."""
        centre, whole = self._vote.against[0].outputs, self._experiment
        allowed = {
            name: _in_a_dtype(each.allowed(self._outputs[name], centre[name]))
            for name, each in self._tolerances.items()
        }
        inputs = whole.inputs | {n: whole.inputs[n].view(a.low.dtype) for n, a in allowed.items()}
        return replace(whole, plan=_typed(whole.plan, inputs), inputs=inputs, allowed=allowed)


def are_identical(outputs: Arrays, others: Arrays) -> bool:
    return all(np.array_equal(values, others[name]) for name, values in outputs.items())


def _possible_floats(data: Array, declared: Type | None) -> dict[Type, Array]:
    """A mask of zeros and infinities has the look of no float."""
    blocks = in_blocks(data)
    found = float_blocks(blocks, declared)
    for dtype in () if declared else (np.dtype("f2"), np.dtype("f4")):
        values = blocks.view(dtype)
        found[dtype] |= np.isneginf(values).sum(1) > values.shape[1] // 8
    return found


def _in_a_dtype(allowed: Allowed) -> Allowed:
    """A type that a case cannot have is judged by its bits."""
    if DType.of(allowed.low):
        return allowed
    low, high = (end.view(f"i{end.itemsize}") for end in (allowed.low, allowed.high))
    is_free = (np.signbit(low) != np.signbit(high)) | (allowed.flags != 0)
    limits = np.iinfo(low.dtype)
    return Allowed(
        np.where(is_free, limits.min, np.minimum(low, high)),
        np.where(is_free, limits.max, np.maximum(low, high)),
        np.zeros_like(allowed.flags),
    )


def _typed(plan: Plan, inputs: Arrays) -> Plan:
    tensors = {
        name: Tensor(each.shape, DType.of(each) or DType.U8) for name, each in inputs.items()
    }
    return replace(plan, buffers=tuple(replace(b, tensor=tensors[b.name]) for b in plan.buffers))
