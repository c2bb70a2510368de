from itertools import count, cycle
from random import Random

import pytest

from clverify.device.runtime import timing
from clverify.device.runtime.timing import Reading, sample_in_turns, timer_fault


def samples_when_each_takes(seconds, monkeypatch):
    executions = []

    def execute():
        executions.append(len(executions))
        return executions[-1]

    monkeypatch.setattr(timing, "perf_counter", lambda: seconds * len(executions))
    return timing.sample_times(execute)


def test_the_warm_up_is_dropped_and_samples_follow_the_time_taken(monkeypatch):
    assert samples_when_each_takes(1e-5, monkeypatch) == tuple(range(1, 26))
    assert samples_when_each_takes(0.05, monkeypatch) == (1, 2, 3, 4, 5)
    assert samples_when_each_takes(0.3, monkeypatch) == (1, 2)


def test_a_very_slow_kernel_runs_once(monkeypatch):
    assert samples_when_each_takes(5, monkeypatch) == (0,)


def logged(log, name, times):
    def execute():
        log.append(name)
        return next(times)

    return execute


def test_turns_are_mirrored_and_each_timed_execution_follows_its_like():
    log, ticks = [], count(1)
    first, second = sample_in_turns([logged(log, name, ticks) for name in "ab"], Random(0))
    assert len(first) == len(second) >= 2
    leads = [a < b for a, b in zip(first, second, strict=True)]
    assert all(odd != even for odd, even in zip(leads[::2], leads[1::2], strict=True))
    assert all(log[tick - 2] == log[tick - 1] for tick in first + second)


def test_with_a_cold_cache_each_timed_execution_follows_a_flush():
    log, ticks = [], count(1)
    (samples,) = sample_in_turns([logged(log, "a", ticks)], Random(0), logged(log, "flush", ticks))
    assert {log[tick - 2] for tick in samples} == {"flush"}


def test_steady_times_get_few_samples_and_unsteady_ones_many():
    (steady,) = sample_in_turns([lambda: 7.0], Random(0), patience=1000)
    (unsteady,) = sample_in_turns([cycle([5.0, 9.0]).__next__], Random(0), patience=1000)
    assert (len(steady), len(unsteady)) == (8, 128)


@pytest.mark.parametrize(
    ("stamps", "fault"),
    [
        ((5, 1000, 19_000_000), None),
        (None, "no profiling timestamps"),
        ((5, 19_000_000, 1000), "out of order"),
        ((0, 2, 3), "gave 0.001 us for a launch that took 20000 us"),
        ((0, 0, 83 * 19_000_000), "by the clock"),
    ],
)
def test_a_timer_is_held_against_the_clock(stamps, fault):
    found = timer_fault([Reading(90_000, stamps), Reading(20_000, stamps)])
    assert fault in found if fault else found is None
