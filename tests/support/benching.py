"""Benchmarks of kernels that the command line cannot name."""

from dataclasses import replace

from clverify.device.kernels.catalogue import KERNELS
from clverify.harness.bench.baseline import Baseline
from clverify.harness.bench.benchmark import Bench
from clverify.harness.engine.engine import started
from clverify.harness.engine.listener import Listener
from clverify.harness.engine.schedule import Schedule, facts_of
from clverify.harness.results.run_files.reading import read_run


def repeated(name, times):
    """A built-in kernel that does its work `times` over: 6 times is exactly 20% more than 5."""
    kernel = next(each for each in KERNELS if each.name == name)

    class Repeated(type(kernel)):
        source_files = kernel.source_files

        def dispatches(self, op, device):
            for variant, dispatch in super().dispatches(op, device):
                timed = [step for step in dispatch.steps if not step.setup]
                yield variant, replace(dispatch, steps=[*dispatch.steps, *timed * (times - 1)])

    return Repeated()


def with_kernels(*kernels):
    """The built-in kernels, with these in place of their namesakes."""
    by_name = {kernel.name: kernel for kernel in (*KERNELS, *kernels)}
    return list(by_name.values())


def stored(path, method, cases, device, settings, command="sweep", stopped=None, **facts):
    facts = facts_of(command, settings, **facts)
    schedule = Schedule(
        cases=cases, devices=[device], settings=settings, facts=facts, out=path, stopped=stopped
    )
    with started(schedule, Listener()) as engine:
        engine.drive(method)
    return read_run(path)


def benched(path, cases, device, settings, old=None, rules=None, **options):
    baseline = Baseline(old, rules, [device], cases) if old else None
    bench = Bench(baseline=baseline, **options)
    return stored(path, bench, cases, device, settings, command="bench", cache=bench.cache)
