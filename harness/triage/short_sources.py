"""Cuts a miscompiled kernel's source down. Oclgrind checks each step, and gives its result.

Each step must be free of undefined behaviour there. The driver must still miss Oclgrind's result,
and still be right unoptimised if it was before. A kernel that needs halves or sub-groups stays
whole, since Oclgrind cannot run it. Oclgrind does not see signed overflow or division by zero.
"""

from collections.abc import Mapping
from dataclasses import replace
from time import monotonic

import numpy as np

from ...device.runtime.faults import GRADED
from ...reference.data.patterns import Arrays
from ...reference.tensors.dtypes import holds_floats
from ...reference.tensors.tensor import Array
from ..results.statuses import Status
from ..syntax.edits import COARSE_EDITS, FINE_EDITS, tidied
from ..syntax.flattening import last_program, with_last_program
from ..syntax.parsing import ParseError
from ..syntax.printing import printed
from ..syntax.reducing import reduced
from ..syntax.tree import Node
from ..verdict.experiment import MAY_BE_NAN, Allowed, Experiment
from ..workers.messages import Performed, diagnosis_of
from ..workers.parent.device import simulator_among
from ..workers.parent.supervisor import Supervisor
from .evidence import Evidence, Trial, endangers
from .of_experiments import plan_for
from .testbed import Testbed

# Of the time for shrinking a case.
_TIMES_AS_LONG = 4
# Of an output's largest value. An edited kernel has no bound, so only a gross error counts.
_GROSS_SHARE = 2.0**-5
# A version may take so many times as long as the first, and at least so many seconds.
_SLACK, _LEAST_SECONDS = 3, 3
# An edit may cross the limits of a clamp, which is undefined. This makes Oclgrind object to that.
_CHECKED_CLAMP = """#undef clamp
#define clamp(x, low, high) ({ \\
    __typeof__(x) clamp_low = (low), clamp_high = (high); \\
    if (any((clamp_low > clamp_high) | -(clamp_low > clamp_high))) \\
        *(volatile __global int*)0 = 0; \\
    clamp(x, clamp_low, clamp_high); })
"""


def strictly_simulated(
    experiment: Experiment, simulating: Supervisor, seconds: float | None
) -> Arrays | None:
    """Its outputs, unless Oclgrind finds undefined behaviour or cannot run it."""
    *earlier, last = experiment.plan.programs
    checked = (*earlier, replace(last, source=_CHECKED_CLAMP + last.source))
    plan = plan_for(simulating.pool.device, replace(experiment.plan, programs=checked))
    done = simulating.perform(replace(experiment, plan=plan, allowed={}), run_seconds=seconds)
    if isinstance(done, Performed) and done.diagnosis.status is Status.PASS:
        return done.outputs
    return None


def _roughly(values: Array, *, is_rounded: bool) -> Allowed:
    if not holds_floats(values):
        if not is_rounded or values.dtype == np.bool_:
            return Allowed.exactly(values)
        ends = np.iinfo(values.dtype)
        low, high = values - (values > ends.min), values + (values < ends.max)
        return Allowed(low, high, np.zeros(values.size, np.uint8))
    wide = values.astype(np.float64)
    margin = _GROSS_SHARE * np.abs(wide[np.isfinite(wide)]).max(initial=2.0**-9)
    low, high = ((wide + each).astype(values.dtype) for each in (-margin, margin))
    return Allowed(low, high, np.isnan(wide).astype(np.uint8) * MAY_BE_NAN)


@np.errstate(all="ignore")
def _allowed(outputs: Arrays, unit: Node) -> Mapping[str, Allowed]:
    is_rounded = any(word.startswith(("float", "half", "double")) for word in unit.mentions())
    return {name: _roughly(each, is_rounded=is_rounded) for name, each in outputs.items()}


class _Reducer:
    def __init__(self, evidence: Evidence, own: Supervisor, simulating: Supervisor) -> None:
        self._evidence, self._own, self._simulating = evidence, own, simulating
        self._once = replace(evidence.experiment, rounds=1)
        self._seen: set[Node] = set()
        self._seconds: float | None = None
        self.shortest = self._once
        self.is_stopped = False

    def keep(self, version: Node) -> Node | None:
        if (unit := tidied(version, keeps_parameters=True)) in self._seen:
            return None
        self._seen.add(unit)
        plan, began = with_last_program(self._once.plan, unit), monotonic()
        edited = replace(self._once, plan=plan)
        if (outputs := strictly_simulated(edited, self._simulating, self._seconds)) is None:
            return None
        self._seconds = self._seconds or max(_LEAST_SECONDS, _SLACK * (monotonic() - began))
        experiment = replace(edited, allowed=_allowed(outputs, unit))
        if not self.fails_alike(experiment, self._seconds):
            return None
        # Otherwise the edit may have left something that drivers are free to differ on.
        was_right = self._evidence.unoptimised and self._evidence.unoptimised.passed
        unoptimised = replace(experiment, plan=plan.unoptimised())
        if was_right and not self._trial(unoptimised, self._seconds).passed:
            return None
        self.shortest = experiment
        return unit

    def _trial(self, experiment: Experiment, seconds: float | None) -> Trial:
        found = diagnosis_of(self._own.perform(experiment, run_seconds=seconds, spares_worker=True))
        self.is_stopped |= endangers(self._evidence.device, found)
        return Trial(self._evidence.failure.name, found)

    def fails_alike(self, experiment: Experiment, seconds: float | None = None) -> Trial | None:
        trial, first = self._trial(experiment, seconds), self._evidence.failure
        # A miscompile that reads stale memory gives other values in each run.
        is_steadier = first.status is Status.FLAKY and trial.result.fault in GRADED
        return trial if trial.failed and (trial.symptom == first.symptom or is_steadier) else None


def reduce_source(evidence: Evidence, testbed: Testbed, supervisor: Supervisor) -> None:
    """The evidence gets the shortest source that was found to fail alike, and a line on it."""
    simulator, seconds = simulator_among(testbed.installed), testbed.shrinking_seconds
    if simulator and testbed.has_time and not endangers(evidence.device, evidence.failure.result):
        testbed.say("cutting its source down")
        with testbed.supervisor_on(simulator) as simulating:
            reducer = _Reducer(evidence, supervisor, simulating)
            deadline = min(monotonic() + _TIMES_AS_LONG * seconds, testbed.tries_until)
            evidence.background = [
                *evidence.background,
                _cut(evidence, reducer, supervisor, deadline),
            ]


def _cut(evidence: Evidence, reducer: _Reducer, supervisor: Supervisor, deadline: float) -> str:
    try:
        whole = last_program(evidence.experiment.plan, evidence.device.capabilities)
    except ParseError as error:
        return f"Its source was not cut down, since after preprocessing {error}."
    if not reducer.keep(whole):
        return (
            "Its source was not cut down, since Oclgrind cannot run that very source, "
            "or the error is too small to tell from rounding."
        )
    short = reduced(
        whole,
        COARSE_EDITS + FINE_EDITS,
        reducer.keep,
        lambda: monotonic() < deadline and not reducer.is_stopped,
    )
    was_cut_short = monotonic() >= deadline
    supervisor.end_worker()
    experiment = replace(reducer.shortest, rounds=evidence.experiment.rounds)
    if not (again := reducer.fails_alike(experiment)):
        return "Its source was cut down, but the short form does not fail in a fresh worker."
    evidence.experiment, evidence.failure, evidence.build_log = experiment, again, ""
    before, after = (printed(each).count("\n") for each in (whole, short))
    return (
        f"Its source was cut from {before} lines to {after}"
        f"{', until time ran out' if was_cut_short else ''}. It no longer computes the op, so the "
        "expected values are Oclgrind's, which finds no undefined behaviour in it."
    )
