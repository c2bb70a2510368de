"""How executions are timed: quickly in a sweep, and with care in a benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import log, sqrt
from random import Random
from statistics import median, quantiles
from time import perf_counter

_BUDGET_SECONDS = 0.02
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 25
_LONG_SECONDS = 0.5

_WARM_UP_SECONDS = 0.005
# For each execution that takes part.
_TURNS_SECONDS = 0.1
_FEWEST_TURNS = 8
_MOST_TURNS = 128
_WANTED_ERROR = 0.004
# The standard error of a normal sample's median is this many interquartile ranges over root n.
_ERROR_PER_SPREAD = 0.93
# Below any timer's resolution; it keeps a reading of zero out of logarithms.
_SHORTEST_US = 1e-3

# A sound timer shows at least this share of a long launch, and hardly more than all of it.
LEAST_SHARE, MOST_SHARE = 0.8, 1.05


class Timer(StrEnum):
    # The profiling timestamps of the launches' events.
    DEVICE = "device"
    # The host's, around enqueueing and waiting.
    CLOCK = "clock"


class Cache(StrEnum):
    WARM = "warm"
    COLD = "cold"


@dataclass(frozen=True)
class Reading:
    """One launch by both timers."""

    clock_us: float
    # When it was queued, started and ended, in nanoseconds. None if the driver would not say.
    stamps: tuple[int, int, int] | None

    def by(self, timer: Timer) -> float:
        if timer is Timer.CLOCK or not self.stamps:
            return self.clock_us
        return (self.stamps[2] - self.stamps[1]) / 1000


def timer_fault(readings: Sequence[Reading]) -> str | None:
    """Why the profiling timer cannot be trusted, going by launches that keep the device busy."""
    for reading in readings:
        if not reading.stamps:
            return "the driver gives no profiling timestamps"
        if sorted(reading.stamps) != list(reading.stamps):
            return "the driver's profiling timestamps are out of order"
    # The host can be late, and only that way, so the launch that agrees best is the witness.
    best = max(readings, key=lambda reading: reading.by(Timer.DEVICE) / reading.clock_us)
    if LEAST_SHARE <= best.by(Timer.DEVICE) / best.clock_us <= MOST_SHARE:
        return None
    return (
        f"the driver's profiling timer gave {best.by(Timer.DEVICE):.6g} us "
        f"for a launch that took {best.clock_us:.0f} us by the clock"
    )


def sample_times(execute: Callable[[], float]) -> tuple[float, ...]:
    """Call `execute`, which returns its device time, and return the times after the warm-up.

    Quick kernels are sampled for 20 ms, 5 to 25 times. Slow ones stop after half a second, and an
    execution that alone takes that long is its own warm-up.
    """
    start = perf_counter()
    warm_up = execute()
    if perf_counter() - start >= _LONG_SECONDS:
        return (warm_up,)
    samples: list[float] = []
    start = perf_counter()
    while len(samples) < _MOST_SAMPLES:
        samples.append(execute())
        enough = _BUDGET_SECONDS if len(samples) >= _FEWEST_SAMPLES else _LONG_SECONDS
        if perf_counter() - start >= enough:
            break
    return tuple(samples)


def sample_in_turns(
    executions: Sequence[Callable[[], float]],
    shuffler: Random,
    flush: Callable[[], object] | None = None,
    patience: int = 1,
) -> list[tuple[float, ...]]:
    """Each execution's times. In a turn each runs once, so the n-th times of all are a pair.

    It stops when the first one's median is known well enough, or, if there are others, its ratio to
    each; or when its time, which `patience` multiplies, is up. Before a timed execution comes
    `flush`, or without it the same execution.
    """
    for execute in executions:
        start = perf_counter()
        execute()
        while perf_counter() - start < _WARM_UP_SECONDS:
            execute()
    samples: list[list[float]] = [[] for _ in executions]
    order, previous, start = list(range(len(executions))), len(executions) - 1, perf_counter()
    for turn in range(1, _MOST_TURNS + 1):
        # Every other turn mirrors the last, so that a steady drift favours none.
        order = shuffler.sample(order, len(order)) if turn % 2 else order[::-1]
        for index in order:
            if flush:
                flush()
            elif index != previous:
                executions[index]()
            samples[index].append(max(_SHORTEST_US, executions[index]()))
            previous = index
        enough = _TURNS_SECONDS * patience if turn >= _FEWEST_TURNS else _LONG_SECONDS
        if turn % 2 == 0 and perf_counter() - start >= enough * len(executions):
            break
        if turn % _FEWEST_TURNS == 0 and _is_settled(samples):
            break
    return [tuple(each) for each in samples]


def log_ratio(samples: Sequence[float], paired: Sequence[float]) -> float:
    """The typical logarithm of one execution's time over another's in the same turn."""
    return median(_log_ratios(samples, paired))


def _log_ratios(samples: Sequence[float], paired: Sequence[float]) -> list[float]:
    return [log(mine / other) for mine, other in zip(samples, paired, strict=True)]


def _is_settled(samples: Sequence[Sequence[float]]) -> bool:
    first, *others = samples
    for logarithms in [_log_ratios(first, other) for other in others] or [list(map(log, first))]:
        lower, _, upper = quantiles(logarithms)
        if _ERROR_PER_SPREAD * (upper - lower) / sqrt(len(logarithms)) > _WANTED_ERROR:
            return False
    return True
