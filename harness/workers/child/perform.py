"""Inside a worker: builds an experiment, runs its rounds, and judges each."""

from collections.abc import Callable
from time import perf_counter

import pyopencl as cl

from ....device.plan import Role
from ....device.runtime.opencl.execution import DriverError, Execution, reading_of
from ....device.runtime.opencl.executor import Runtime, kernels_of
from ....device.runtime.timing import timer_fault
from ...verdict.experiment import Experiment
from ..messages import Announcement, Perform, Performed, Stage

_MOST_LOG_CHARACTERS = 8000


def perform(request: Perform, runtime: Runtime, enter: Callable[[Announcement], None]) -> Performed:
    experiment, plan, log = request.experiment, request.experiment.plan, ""
    enter(Announcement(Stage.BUILD, 0))
    try:
        if request.cached:
            kernels = runtime.build(plan, alone=True)
        else:
            programs, logs = zip(*map(runtime.builder.uncached, plan.programs), strict=True)
            kernels, log = kernels_of(plan, programs), "\n".join(logs)
    except (cl.Error, DriverError) as error:
        return Performed(str(error)[:_MOST_LOG_CHARACTERS].strip(), refused=True)
    done = Performed(log.strip(), exceeded_limit=runtime.exceeded_limit(plan, kernels))
    if done.exceeded_limit:
        return done
    stage = Announcement(Stage.TIMING if experiment.checks_timer else Stage.RUN, 0)
    enter(stage)
    filled: list[Role] = ["output", "scratch"] if experiment.fills_scratch else ["output"]
    with runtime.load(plan, kernels, experiment.inputs, experiment.fill, filled) as execution:
        _run_rounds(experiment, execution, done, lambda: enter(stage))
    done.faults += [
        f"CL_DEVICE_{query} is {runtime.answer(query)}, and must be at least {least}"
        for query, least in experiment.claims.items()
        if runtime.answer(query) < least
    ]
    return done


def _run_rounds(
    experiment: Experiment, execution: Execution, done: Performed, announce: Callable[[], None]
) -> None:
    readings, wrong_rounds, results = [], 0, set()
    for number in range(experiment.rounds):
        if number:
            announce()
            execution.reset()
        start = perf_counter()
        readings.append(reading_of(execution.execute()[-1], (perf_counter() - start) * 1e6))
        outputs = execution.read_outputs()
        results.add(hash(tuple(values.tobytes() for values in outputs.values())))
        faults = [*experiment.wrong_values(outputs), *execution.stray_accesses()]
        wrong_rounds += bool(faults)
        if not done.outputs or (faults and not done.faults):
            done.outputs, done.faults = outputs, faults
    if 0 < wrong_rounds < experiment.rounds:
        done.flaky = True
        done.faults.append(f"wrong in {wrong_rounds} of {experiment.rounds} rounds")
    elif experiment.steady and len(results) > 1 and not wrong_rounds:
        done.flaky = True
        done.faults.append("two runs on the same data differ")
    if experiment.checks_timer:
        done.shortest_us = min(reading.clock_us for reading in readings)
        done.faults += filter(None, [timer_fault(readings)])
