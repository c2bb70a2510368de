"""What the CPU benchmarks share: verified plans, and sides that take turns on equal terms."""

import os
import sys
import time
from statistics import median

import psutil
import torch

from clverify.device.select.selector import Selector
from clverify.harness.common.host import usable_cores
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.engine.sweep import sweep

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def verified_plans(ops, device, tuning=None, deny=()):
    """The plan that a sweep selects for each case, once it has passed."""
    settings, plans = Settings(selected_only=True, tuning=tuning, selector=Selector(deny=deny)), {}
    for result in sweep(Pools(), {device: ops}, settings):
        op, (row,) = result.op, result.rows
        if row.status != "pass":
            sys.exit(f"{row.kernel} has status {row.status} on {row.case}; its time means nothing")
        if tuning and not result.tuned:
            sys.exit(f"{tuning.path} has no usable choice for {row.case}; see --help")
        (plans[op.id],) = result.plans
    return plans


def wait_until_idle():
    """BLAS, OpenMP and TBB threads spin for a while after their work."""
    pause = 0.01
    for _ in range(500):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
    sys.exit("idle threads keep spinning, and would slow the next side; unset OMP_WAIT_POLICY")


def wall_us(run):
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1e6


def _others_seconds():
    """The CPU time that other processes have had."""
    times = psutil.cpu_times()
    return times.user + times.system + getattr(times, "nice", 0) - time.process_time()


def undisturbed_us(run):
    """Threads that wait for each other by spinning lose far more than their share to a stranger."""
    for _ in range(1000):
        wait_until_idle()
        before, samples = _others_seconds(), []
        # The system counts in hundredths of a second.
        while sum(samples) < 100_000:
            samples.append(wall_us(run))
        if _others_seconds() - before < 0.2 * sum(samples) / 1e6:
            return median(samples)
    sys.exit("other processes keep the cores busy")


def require_equal_threads(device):
    cores, units = usable_cores(), device.capabilities.compute_units
    if not device.capabilities.is_cpu or units != cores:
        sys.exit(f"{device} is not a CPU with one compute unit for each of the {cores} cores")
    if limits := [name for name in THREAD_LIMITS if name in os.environ]:
        sys.exit(f"{limits[0]} would limit only the peers; unset it")
    torch.set_num_threads(cores)
