"""A benchmark from beginning to end, with its comparison."""

from dataclasses import replace

from ...device.runtime.timing import Cache, Timer
from ...reference.errors import InputError
from ..common.errors import NotEstablishedError
from ..engine.engine import Engine, started
from ..engine.listener import Listener
from ..engine.schedule import Schedule
from ..gate.comparison import Change, Comparison, compare
from ..gate.speed import Rules
from ..results.conclusion import Conclusion
from ..results.run import Run
from .baseline import Baseline
from .benchmark import Bench


def benchmark(
    schedule: Schedule, bench: Bench, old: Run | None, rules: Rules, listener: Listener
) -> tuple[Engine, Comparison | None]:
    devices, cache = schedule.devices, schedule.facts.cache or Cache.WARM
    if timeless := [each for each in devices if each.capabilities.kind == "simulator"]:
        raise NotEstablishedError(f"{timeless[0].id} is a simulator, whose times mean nothing")
    # A baseline's plans are run, so it is never taken from a file.
    if not old and (stopped := schedule.stopped) and stopped.facts.baseline:
        raise InputError(
            f"{stopped.path} was begun with --baseline {stopped.facts.baseline}; give that again"
        )
    baseline = Baseline(old, rules, devices, schedule.cases) if old else None
    facts = replace(
        schedule.facts.awaiting_comparison(old.path) if old else schedule.facts,
        cache=cache,
        threshold=rules.threshold,
        same_code=rules.same_code,
        different_devices=rules.different_devices,
    )
    with started(replace(schedule, facts=facts), listener) as engine:
        listener.say(f"Benchmarking {schedule} on {', '.join(map(str, devices))}")
        engine.drive(
            replace(bench, timer=facts.timer or Timer.DEVICE, cache=cache, baseline=baseline)
        )
        if not old or engine.facts.device_lost:
            return engine, None
        comparison = compare(old, engine.run, rules, schedule.known)
        engine.state(against_baseline=_beyond_the_rows(comparison))
    return engine, comparison


def _beyond_the_rows(comparison: Comparison) -> Conclusion:
    """What the new run has to remember of it. Its own rows show their failures."""
    conclusion = comparison.conclusion()
    lost = (f"{each} against the baseline" for each in conclusion.failures if each == Change.LOST)
    return replace(conclusion, failures=tuple(lost))
