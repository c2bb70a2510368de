"""How near the tile estimate comes to the fastest tiles, on one device.

    OCL_ICD_VENDORS=nvidia.icd python tests/benchmarks/tilings.py resnet50 --batch 32

It loads the driver in this process and uses its first device. Results are timed, not verified.
"""

import argparse
import multiprocessing
import warnings
from functools import cache
from statistics import geometric_mean, median

import numpy as np

from clverify.device.binary_cache import BinaryCache, cache_folder
from clverify.device.gemm.local_tiles import LocalTiles
from clverify.device.gemm.tiling import estimated_us, tilings
from clverify.device.jit import make_plan
from clverify.device.registry import KERNELS
from clverify.device.runtime import Runtime, capabilities_of, visible_devices
from clverify.device.timing import sample_times
from clverify.harness.sources import Overrides, gather

warnings.filterwarnings("ignore", module="pyopencl")


@cache
def runtime():
    return Runtime(visible_devices()[0], BinaryCache(cache_folder()))


def build(plan):
    runtime().build(plan)


def contenders(op, device, count):
    """Plans for the tilings with the lowest estimates, the default first."""
    for kernel in KERNELS:
        if isinstance(kernel, LocalTiles) and kernel.op is type(op):
            product = kernel.contraction(op)
            ranked = sorted(
                tilings(product, device), key=lambda t: estimated_us(t, product, device)
            )
            return {
                tiling: make_plan(kernel, op, device, kernel.dispatch_tiled(op, device, tiling))
                for tiling in ranked[:count]
            }
    return {}


def time_us(plan, inputs):
    with runtime().load(plan, runtime().build(plan), inputs, 0) as execution:
        return median(sample_times(execution.run))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    for name in ("--dtype", "--layout", "--batch"):
        parser.add_argument(name)
    parser.add_argument("--contenders", type=int, default=12)
    arguments = parser.parse_args()
    overrides = Overrides.parse(arguments.dtype, arguments.layout, arguments.batch)
    device = capabilities_of(visible_devices()[0])
    cases = gather(arguments.sources, overrides).cases
    plans = {op: each for op in cases if (each := contenders(op, device, arguments.contenders))}
    with multiprocessing.get_context("spawn").Pool() as pool:
        pool.map(build, [plan for each in plans.values() for plan in each.values()], chunksize=1)

    print(device.name)
    ratios = []
    noise = np.random.default_rng(0).uniform(0, 4, 10007)
    for op, each in plans.items():
        inputs = {
            name: np.resize(noise.astype(tensor.dtype.numpy), tensor.stored_size)
            for name, tensor in op.input_tensors.items()
        }
        times = {tiling: time_us(plan, inputs) for tiling, plan in each.items()}
        default, fastest = next(iter(times)), min(times, key=times.get)
        ratios.append(times[default] / times[fastest])
        rate = op.flops / times[default] / 1e3
        print(f"{ratios[-1]:.2f} {times[default]:9.1f} us {rate:8.0f} GFLOP/s  {op.id}")
        if ratios[-1] > 1.1:
            print(f"     chose {default}\n     best  {fastest}")
    print(
        f"default over fastest: {geometric_mean(ratios):.3f} on average, {max(ratios):.2f} at most"
    )


if __name__ == "__main__":
    main()
