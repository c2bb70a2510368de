"""The one timing routine."""

from collections.abc import Callable
from time import perf_counter

_BUDGET_SECONDS = 0.02
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 25
_LONG_SECONDS = 0.5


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
