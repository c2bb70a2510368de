"""Estimates how long a launch would take, without making it.

The kernel is timed on smaller cases, each of which the one before shows to be safe.
"""

from collections.abc import Callable

from ...reference.keys import Count, InputShape
from ...reference.op import Op
from ..cases.resizing import resized, sizes_of
from ..common.text import duration
from ..workers.parent.supervisor import SLOWEST_RATE

_STEP = 8
# A larger case leaves the caches that a smaller one fits in.
_MARGIN = 2
_LONG_AXIS = 10_000


def _work(op: Op) -> int:
    return op.flops + op.bytes_moved


def _halved(op: Op, takes: Callable[[Op], bool]) -> Op | None:
    sizes = sorted(sizes_of(op, InputShape, Count).items(), key=lambda each: -each[1])
    # A kernel may take only whole blocks.
    values = ((size, half) for size, n in sizes for half in (n // 2, n // 512 * 256) if half)
    halves = (each for size, half in values for each in resized(op, size, half))
    return next((each for each in halves if _work(each) < _work(op) and takes(each)), None)


def _ladder(op: Op, takes: Callable[[Op], bool], safe_work: float) -> list[Op]:
    """Smaller cases of the kernel, up from one that is safe at any speed."""
    rungs, case = [op], op
    while _work(rungs[-1]) > safe_work and (smaller := _halved(case, takes)):
        case = smaller
        if _work(case) <= max(safe_work, _work(rungs[-1]) / _STEP):
            rungs.append(case)
    return rungs[:0:-1]


def launch_excess(
    op: Op, limit_ms: float, takes: Callable[[Op], bool], time_us: Callable[[Op], float | None]
) -> str | None:
    """Why the case must not be launched, if so. `time_us` gives None for a kernel that fails."""
    limit_us, us_per_work = 1000 * limit_ms, 1e6 / SLOWEST_RATE
    basis = "no smaller case shows it to be quicker"
    for rung in _ladder(op, takes, limit_us / us_per_work):
        if _work(op) * us_per_work <= limit_us or _work(rung) * us_per_work > limit_us:
            break
        if (measured := time_us(rung)) is None:
            basis = f"it did not pass the smaller {rung.id}"
            break
        us_per_work = _MARGIN * measured / _work(rung)
        basis = f"it took {duration(measured)} on {rung.id}"
    if (estimate := _work(op) * us_per_work) <= limit_us:
        return None
    return f"may take {duration(estimate)}, and --max-launch-ms is {limit_ms:g}; {basis}"


def growth_excess(
    op: Op, limit: float, takes: Callable[[Op], bool], seconds: Callable[[Op], float | None]
) -> str | None:
    """Why a case with a long axis must not be launched, if so.

    A plain kernel may go over a whole row for each of its elements. That is slow, and no hang.
    """
    if max(op.named_sizes.values()) <= _LONG_AXIS:
        return None
    halves = [op]
    while len(halves) < 5 and (smaller := _halved(halves[-1], takes)):
        halves.append(smaller)
    if len(halves) < 5 or not (sixteenth := seconds(halves[4])) or sixteenth * 16**2 <= limit:
        return None
    if not (quarter := seconds(halves[2])) or (estimate := quarter**2 / sixteenth) <= limit:
        return None
    return f"too slow: it may take {estimate:.0f} s, as it took {quarter:.2g} s on {halves[2].id}"
