"""Times the `speed` suite's selected kernels beside PyTorch, on one NVIDIA GPU and in one run.

Our results are verified first. docs/performance.md has the method. Exits 1 if a target is missed.
"""

import argparse
import re
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean
from time import monotonic

from opencl_side import OpenCLSide
from pytorch_side import PyTorchSide
from speed_plot import plot

from clverify.device.kernels.catalogue import KERNELS
from clverify.device.select.registry import Registry
from clverify.device.select.selector import Selector
from clverify.harness.api import parse_case
from clverify.harness.cases.suites.speed import workloads
from clverify.harness.engine.checking import CaseResult
from clverify.harness.engine.methods import case_by_case
from clverify.harness.engine.pools import Pools
from clverify.harness.engine.settings import Settings
from clverify.harness.engine.sweep import sweep
from clverify.harness.results.tuning_file import TuningFile
from clverify.harness.tuning.tuner import tune_case
from clverify.harness.workers.discovery import find_device

MEMORY, F32, NARROW = "bound by memory", "f32 products", "f16 and i8 products"
# The least geometric mean of each class, and the least single ratio.
TARGETS = {MEMORY: (1.25, 0.9), F32: (0.85, 0), NARROW: (0.6, 0)}
CEILING_PRODUCT = "fully_connected:input=8192x8192:outputs=8192"


@dataclass(frozen=True)
class Figure:
    """A workload's times in microseconds, each summed over its layers."""

    name: str
    dtype: str
    kind: str
    peer: float
    ours: float
    # At the device's ceilings for memory and arithmetic.
    least: float


def in_each_layout(op):
    if len(op.input) < 4 or op.name in ("reorder", "permute", "gemm"):
        return [op]
    return [op, replace(op, layout="byxf", out_layout="byxf")]


def kind_of(op):
    dense = op.name == "gemm" or (op.name == "convolution" and op.groups == 1)
    if dense or (op.name.startswith("fully_connected") and op.input[0] > 1):
        return F32 if op.dtype == "f32" else NARROW
    return MEMORY


def require_pass(rows):
    for row in rows:
        if row.status != "pass":
            sys.exit(f"{row.kernel} has status {row.status} on {row.case}\n{row.message}")


def verified_plans(cases, device):
    plans = {}
    with closing(sweep(Pools(), {device: cases}, Settings(selected_only=True))) as results:
        for result in results:
            require_pass(result.rows)
            (plans[result.op],) = result.plans
    return plans


def tuned_plans(defaults, device, tuning, seconds):
    """By case, the best verified variant of its selected kernel, for as many as the time allows."""
    deadline, plans = monotonic() + seconds, {}

    def tune(case):
        if monotonic() < deadline:
            kernels = [kernel for kernel in KERNELS if kernel.name == defaults[case.op].kernel]
            settings = replace(case.settings, selector=Selector(registry=Registry(kernels)))
            return CaseResult(case.op, device, tune_case(replace(case, settings=settings), tuning))
        return CaseResult(case.op, device, [])

    cases = sorted(defaults, key=lambda op: op.bytes_moved)
    with closing(case_by_case(tune)(Pools(), {device: cases}, Settings())) as results:
        for result in results:
            require_pass(result.rows)
            plans.update((result.op, c.candidate.plan) for c in result.checks if c.row.selected)
    return plans


def print_table(figures):
    lines = [
        ["workload", "dtype", "PyTorch, us", "ours, us", "ratio", "of ceiling"],
        ["---"] * 2 + ["--:"] * 4,
    ]
    for each in figures:
        times = f"{each.peer:,.1f}", f"{each.ours:,.1f}", f"{each.peer / each.ours:.2f}"
        lines.append([each.name, each.dtype, *times, f"{each.least / each.ours:.0%}"])
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def meets_targets(figures):
    all_met = True
    for kind, (mean_wanted, least_wanted) in TARGETS.items():
        if ratios := [each.peer / each.ours for each in figures if each.kind == kind]:
            met = geometric_mean(ratios) >= mean_wanted and min(ratios) >= least_wanted
            print(
                f"{kind}: geometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}; "
                f"the target is {mean_wanted}: {'met' if met else 'MISSED'}",
                flush=True,
            )
            all_met &= met
    return all_met


def figures_of(chosen, *columns):
    """Each column has a time for each case."""
    return [
        Figure(
            name,
            dtype,
            kind_of(next(iter(layers))),
            *(sum(times[op] * count for op, count in layers.items()) for times in columns),
        )
        for (name, dtype), layers in chosen.items()
    ]


def least_times(cases, peer, ours):
    bytes_per_us = peer.bytes_per_us()
    flops_per_us = {}
    for dtype in ("f32", "f16", "i8"):
        product = parse_case(f"{CEILING_PRODUCT}:dtype={dtype}")
        fastest = min(peer.time_us(product), ours.time_us(ours.selected(product)))
        flops_per_us[dtype] = product.flops / fastest
    rates = (f"{dtype} {rate / 1e6:.0f}" for dtype, rate in flops_per_us.items())
    print(f"ceilings: {bytes_per_us / 1e6:.2f} TB/s; TFLOP/s: {', '.join(rates)}")
    return {
        op: max(op.bytes_moved / bytes_per_us, op.flops / flops_per_us[op.dtype]) for op in cases
    }


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="nvidia")
    parser.add_argument("--only", default="", metavar="REGEX", help="workloads, by NAME:DTYPE")
    parser.add_argument("--tune", type=Path, metavar="FILE", help="tune too, and store it there")
    parser.add_argument("--tune-seconds", type=float, default=3600, help="start no case after that")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the ratios")
    parser.add_argument("--verbose", action="store_true", help="print each case's times")
    return parser.parse_args()


def main():
    options = arguments()
    device = find_device(options.device)
    chosen = {
        key: {parse_case(case): count for case, count in cases.items()}
        for key, cases in workloads().items()
        if re.search(options.only, ":".join(key))
    }
    layouts = {op: in_each_layout(op) for layers in chosen.values() for op in layers}
    plans = verified_plans([each for both in layouts.values() for each in both], device)
    print(f"{len(plans)} cases pass", flush=True)

    peer = PyTorchSide()
    if peer.device_name != device.capabilities.name:
        sys.exit(f"PyTorch is on {peer.device_name}, and not on {device.capabilities.name}")
    print(f"{device}; {peer.version}")
    with OpenCLSide(device) as ours:
        least_us, peer_us, our_us, better = least_times(layouts, peer, ours), {}, {}, {}
        print(f"empty launch: {peer.empty_launch_us():.1f} us, ours {ours.empty_launch_us():.1f}")
        for op, both in layouts.items():
            peer_us[op] = min(map(peer.time_us, both))
            times = {each: ours.time_us(plans[each]) for each in both}
            better[op], our_us[op] = min(times.items(), key=lambda item: item[1])
            if options.verbose:
                print(f"{op.id} {peer_us[op]:.1f}", *(f"{time:.1f}" for time in times.values()))
        figures = figures_of(chosen, peer_us, our_us, least_us)
        print_table(figures)
        met = meets_targets(figures)
        if options.plot:
            plot(figures, device.capabilities.name, options.plot)

        if options.tune:
            defaults = {op: plans[op] for op in better.values()}
            tuning = TuningFile(options.tune, writing=True)
            tuned = tuned_plans(defaults, device, tuning, options.tune_seconds)
            print(f"\nwith {len(tuned)} of {len(defaults)} cases tuned:")
            for op, each in better.items():
                if tuned.get(each, plans[each]) != plans[each]:
                    our_us[op] = ours.time_us(tuned[each])
            figures = figures_of(chosen, peer_us, our_us, least_us)
            print_table(figures)
            meets_targets(figures)
    return not met


if __name__ == "__main__":
    sys.exit(main())
