"""Inside a worker: times plans that are known to be right, and measures the device."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from random import Random
from time import perf_counter

import numpy as np

from ....device.runtime.opencl.execution import Launches
from ....device.runtime.opencl.executor import Runtime
from ....device.runtime.timing import Cache, Timer, sample_in_turns, timer_fault
from ....reference.data.patterns import Arrays
from ....reference.op import Op
from ....reference.tensors.packing import pack
from ...common.host import usable_cores
from ...results.timings import Calibration
from ..messages import Calibrate, Measure, Measured

# About 10 ms on each core, so that it shares them with other work as a kernel does.
_YARDSTICK_SIDE = 256
_YARDSTICK_PRODUCTS = 32


def calibrate(request: Calibrate, runtime: Runtime) -> Calibration:
    readings, flops = runtime.instruments.busy_readings()
    fault = None if request.timer is Timer.CLOCK else timer_fault(readings)
    timer = Timer.CLOCK if fault else request.timer
    return Calibration(
        timer=timer,
        timer_fault=fault,
        gbyte_per_s=runtime.instruments.copied_bytes_per_us(timer) / 1000,
        gflop_per_s={"f32": flops / min(reading.by(timer) for reading in readings) / 1000},
    )


def measure(request: Measure, runtime: Runtime) -> Measured:
    kernels = [runtime.build(plan, alone=True) for plan in request.plans]
    build_ms = 1000 * sum(map(runtime.builder.seconds_to_build, request.plans[0].programs))
    flush = runtime.instruments.flush if request.cache is Cache.COLD else None
    inputs, shuffler = _typical_inputs(request.op, request.seed), Random(request.order_seed)
    with runtime.load_sharing(request.plans, kernels, inputs, shuffler) as loaded:
        timed = Launches.run_by_the_clock if request.timer is Timer.CLOCK else Launches.run
        executions: list[Callable[[], float]] = [partial(timed, each) for each in loaded]
        return Measured(sample_in_turns(executions, shuffler, flush, request.patience), build_ms)


# A case's kernels come one after another.
@lru_cache(maxsize=1)
def _typical_inputs(op: Op, seed: int) -> Arrays:
    _typical_inputs.cache_clear()
    inputs = op.generate(op.typical, seed)
    return {name: pack(inputs[name], tensor, 0) for name, tensor in op.input_tensors.items()}


def yardstick_us() -> float:
    """The time of a fixed job on every core. No OpenCL driver can change it."""
    matrix = np.ones((_YARDSTICK_SIDE, _YARDSTICK_SIDE), np.float32)

    def work(product: np.ndarray) -> None:
        for _ in range(_YARDSTICK_PRODUCTS):
            np.dot(matrix, matrix, out=product)

    products = [matrix.copy() for _ in range(usable_cores())]
    with ThreadPoolExecutor(len(products)) as threads:
        start = perf_counter()
        list(threads.map(work, products))
        return (perf_counter() - start) * 1e6
