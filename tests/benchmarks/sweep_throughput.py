"""Measures a sweep's throughput and memory against their targets. Exits 1 if one is missed.

    parallel  `full`, cold: the default jobs against `--jobs 1 --no-batch-builds`
    warm      `smoke`: with the binary cache against without
    scale     ten times the cases: time and peak memory
    vgg       peak memory of VGG's largest convolution, at batch 256 in f16

Times are those of the whole `clverify sweep` command. Memory is the sum of the resident sizes of
the command and its workers, sampled 10 times a second.
"""

import argparse
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import monotonic, sleep

import psutil

from clverify.harness.api import case_ids

COMMAND = [sys.executable, "-P", "-m", "clverify.harness", "sweep", "--profile"]
VGG = "convolution:input=256x64x224x224:filters=64:window=3x3:padding=1:dtype=f16"
# Each number in the braces gives 5 cases with programs of their own, and about the same work.
SCALED = (
    "convolution:input=2x5x7x{}:filters=19:window=3x3:padding=1",
    "fully_connected:input=9x{}:outputs=7",
    "softmax:input=3x{}",
    "batch_norm:input=3x5x{}",
    "reorder:input=5x3x{}:out_layout=byxf",
)
FLAT_MEMORY = 1.1


@dataclass
class Measured:
    seconds: float
    peak_bytes: int
    rows: int
    # Summed over the workers, by what they were doing.
    profile: dict[str, float]


def resident_bytes(process):
    total = 0
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += each.memory_info().rss
    return total


def sweep(label, options, cache, *words, watch_memory=False):
    """Run one sweep, which must pass, and say at once how it went."""
    command = [
        *COMMAND,
        *map(str, words),
        *(["--device", options.device] if options.device else []),
    ]
    environment = os.environ | {"CLVERIFY_CACHE": str(cache), "CUDA_CACHE_DISABLE": "1"}
    peak, start = 0, monotonic()
    with TemporaryFile("w+") as log:
        with psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=environment) as run:
            while watch_memory and run.poll() is None:
                peak = max(peak, resident_bytes(run))
                sleep(0.1)
        seconds = monotonic() - start
        log.seek(0)
        text = "".join(line for line in log if not line.startswith("["))
    print(f"{label}: {seconds:.1f} s" + f", peak {peak / 1e9:.2f} GB" * watch_memory)
    print(*(f"    {line}" for line in text.splitlines()[-40:]), sep="\n", flush=True)
    if run.returncode:
        sys.exit(f"the sweep exited with {run.returncode}, so its time means nothing")
    profile = re.findall(r"([a-z-]+) ([0-9.]+)[,;]", re.search("workers: (.*?;)", text)[1])
    rows = int(re.search(r"([0-9]+) rows? of", text)[1])
    return Measured(seconds, peak, rows, {doing: float(spent) for doing, spent in profile})


def suite(path, cases):
    path.write_text("\n".join(cases))
    return path


def report(finding, target, met):
    print(f"{finding}; the target is {target}: {'met' if met else 'MISSED'}\n", flush=True)
    return met


def parallel(options, folder):
    jobs = ["--jobs", options.jobs] if options.jobs else []
    fast = sweep("in parallel, with batches", options, folder / "a", "full", *jobs)
    step, source = options.serial_one_in, "full"
    if step > 1:
        source = suite(folder / "sample.suite", case_ids("full")[step // 2 :: step])
    label = "--jobs 1 --no-batch-builds" + f", on one case in {step}" * (step > 1)
    slow = sweep(label, options, folder / "b", source, "--jobs", 1, "--no-batch-builds")
    # Starting the command and its worker takes no longer for more rows.
    for_rows = sum(slow.profile.values()) - slow.profile["start-up"]
    serial = slow.seconds + for_rows * (fast.rows / slow.rows - 1)
    how = f" (estimated from {slow.rows} rows)" * (step > 1)
    ratio = serial / fast.seconds
    finding = f"{fast.rows} rows: {serial:.0f} s{how} over {fast.seconds:.1f} s is {ratio:.1f}x"
    return report(finding, "8x with 16 cores and a GPU", ratio >= 8)


def warm(options, folder):
    first, second = (sweep(label, options, folder, "smoke") for label in ("cold", "warm"))
    ratio = first.seconds / second.seconds
    return report(f"warm is {ratio:.1f}x as fast as cold", "4x", ratio >= 4)


def scale(options, folder):
    lengths = range(65, 65 + 10 * options.cases // len(SCALED))
    measured = []
    for name, chosen in (("few", lengths[5::10]), ("many", lengths)):
        cases = [case.format(length) for length in chosen for case in SCALED]
        source = suite(folder / f"{name}.suite", cases)
        label = f"{len(cases)} cases, cold"
        measured.append(sweep(label, options, folder / name, source, watch_memory=True))
    few, many = measured
    time, memory = many.seconds / few.seconds, many.peak_bytes / few.peak_bytes
    finding = f"ten times the cases take {time:.1f}x the time and {memory:.2f}x the memory"
    return report(finding, f"11x and {FLAT_MEMORY}x", time <= 11 and memory <= FLAT_MEMORY)


def vgg(options, folder):
    words = (VGG, "--selected-only", "--strict", "--memory", f"{16 * 10**9 >> 20}M")
    peak = sweep(VGG, options, folder, *words, watch_memory=True).peak_bytes
    return report(f"it passes in {peak / 1e9:.1f} GB", "16 GB", peak <= 16e9)


def main():
    targets = {each.__name__: each for each in (parallel, warm, scale, vgg)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="+", choices=targets)
    parser.add_argument("--device")
    parser.add_argument("--jobs", type=int, help="parallel: workers of the parallel side")
    parser.add_argument(
        "--serial-one-in",
        type=int,
        default=1,
        metavar="N",
        help="parallel: run the serial side on every Nth case, and scale its time by the rows",
    )
    parser.add_argument("--cases", type=int, default=40, help="scale: those of the smaller sweep")
    options = parser.parse_args()
    missed = False
    for name in options.targets:
        with TemporaryDirectory() as folder:
            missed |= not targets[name](options, Path(folder))
    return missed


if __name__ == "__main__":
    sys.exit(main())
