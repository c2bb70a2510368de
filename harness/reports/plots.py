"""The plots of the HTML report, as coordinates for its template."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import NamedTuple

from ...device.select.registry import BUILT_IN
from ...reference.errors import InputError
from ..cases.language import parse_case
from ..common.text import duration
from ..gate.comparison import Comparison
from ..gate.speed import Pace
from ..results.rows import Row
from ..results.run import Run
from ..results.statuses import FAILURES

_WIDTH, _RIGHT, _TOP, _BOTTOM = 880, 30, 20, 44
_MOST_PARSED_CASES = 2000
# Points that would cover each other are drawn once, so a plot does not grow with the rows.
_CELL_PIXELS = 4
_EXACT, _LEAST_RATIO, _MOST_RATIO = 1e-5, 1e-4, 1e3
_PACE_STYLES = {Pace.SLOWER: "bad", Pace.FASTER: "good"}


class _LogAxis(NamedTuple):
    low: int
    high: int
    # The pixels of those two powers of ten.
    start: float
    stop: float

    @classmethod
    def around(cls, values: Sequence[float], start: float, stop: float) -> "_LogAxis":
        low = floor(log10(min(values)))
        return cls(low, max(low + 1, ceil(log10(max(values)))), start, stop)

    def at(self, value: float) -> float:
        share = (log10(value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.stop - self.start), 1)

    def ticks(self) -> dict[float, str]:
        powers = range(self.low, self.high + 1, ceil((self.high - self.low) / 10))
        return {
            self.at(10.0**n): f"{10.0**n:,.0f}" if 0 <= n < 8 else f"{10.0**n:g}" for n in powers
        }


@dataclass
class Plot:
    height: int
    left: int
    x_title: str
    y_title: str = ""
    x_ticks: dict[float, str] = field(default_factory=dict)
    y_ticks: dict[float, str] = field(default_factory=dict)
    # Each a label and its corners.
    lines: list[tuple[str, list[tuple[float, float]]]] = field(default_factory=list)
    # By style and cell: the place and the tooltip.
    points: dict[tuple[str, int, int], tuple[float, float, str]] = field(default_factory=dict)
    # By style.
    legend: dict[str, str] = field(default_factory=dict)
    width, right, top = _WIDTH, _WIDTH - _RIGHT, _TOP

    @property
    def bottom(self) -> int:
        return self.height - _BOTTOM

    def add(self, x: float, y: float, style: str, row: Row, figure: str) -> None:
        cell = style, int(x // _CELL_PIXELS), int(y // _CELL_PIXELS)
        self.points.setdefault(cell, (x, y, f"{figure}: {row.kernel} on {row.case}"))


def error_plot(rows: Iterable[Row]) -> Plot | None:
    if not (judged := [row for row in rows if row.error_ratio is not None]):
        return None
    groups = sorted({(row.op, row.dtype) for row in judged})
    plot = Plot(_TOP + 18 * len(groups) + _BOTTOM, 230, "worst error over its bound")
    axis = _LogAxis.around([_EXACT, _MOST_RATIO], plot.left + 10, plot.right)
    ends = {
        axis.at(_EXACT): "0",
        axis.at(_LEAST_RATIO): "≤ 0.0001",
        axis.at(_MOST_RATIO): "≥ 1,000",
    }
    plot.x_ticks = axis.ticks() | ends
    positions = {group: _TOP + 18.0 * line + 9 for line, group in enumerate(groups)}
    plot.y_ticks = {y: " ".join(group) for group, y in positions.items()}
    plot.lines.append(("bound", [(axis.at(1), plot.bottom), (axis.at(1), plot.top)]))
    plot.legend = {"plain": "within the bound", "bad": "failed"}
    for row in judged:
        ratio = row.error_ratio or 0
        x = axis.at(min(max(ratio, _LEAST_RATIO), _MOST_RATIO) if ratio else _EXACT)
        style = "bad" if row.status in FAILURES else "plain"
        plot.add(x, positions[row.op, row.dtype], style, row, f"{ratio:.2g}")
    return plot


def _rates(rows: Sequence[Row]) -> Iterator[tuple[Row, float, float]]:
    """Operations for each byte, and GFLOP/s: of a benchmark, or else of a sweep's choices."""
    if timed := [row for row in rows if row.gbyte_per_s]:
        yield from (
            (r, r.gflop_per_s / r.gbyte_per_s, r.gflop_per_s)
            for r in timed
            if r.gflop_per_s and r.gbyte_per_s
        )
        return
    chosen = [row for row in rows if row.selected and row.time_us]
    for row in chosen[:: len(chosen) // _MOST_PARSED_CASES + 1]:
        with suppress(InputError):
            if (op := parse_case(row.case, BUILT_IN)).flops and row.time_us:
                yield row, op.flops / op.bytes_moved, op.flops / row.time_us / 1000


def roofline(run: Run, device: str) -> Plot | None:
    if not (points := list(_rates([row for row in run.rows if row.device == device]))):
        return None
    plot, calibration = (
        Plot(380, 96, "operations for each byte", "GFLOP/s"),
        run.calibrations.get(device),
    )
    roofs: dict[float, list[str]] = {}
    for dtype, rate in calibration.gflop_per_s.items() if calibration else ():
        roofs.setdefault(rate, []).append(dtype)
    slope = calibration.gbyte_per_s if calibration else 1
    intensities = [*(x for _, x, _ in points), *(1.5 * rate / slope for rate in roofs)]
    across = _LogAxis.around(intensities, plot.left, plot.right)
    first = 10.0**across.low
    heights = [
        *(y for _, _, y in points),
        *(1.3 * r for r in roofs),
        *[first * slope] * bool(roofs),
    ]
    up = _LogAxis.around(heights, plot.bottom, plot.top)
    plot.x_ticks, plot.y_ticks = across.ticks(), up.ticks()
    for rate, dtypes in roofs.items():
        knee = max(first, rate / slope)
        corners = [(first, min(rate, first * slope)), (knee, rate), (10.0**across.high, rate)]
        plot.lines.append((", ".join(dtypes), [(across.at(x), up.at(y)) for x, y in corners]))
    for row, intensity, rate in points:
        style = {"f32": "f32", "f16": "f16", "bf16": "f16"}.get(row.dtype, "i8")
        plot.legend[style] = {"f16": "f16, bf16", "i8": "integers"}.get(style, style)
        plot.add(across.at(intensity), up.at(rate), style, row, f"{rate:,.1f} GFLOP/s")
    return plot


def old_against_new(comparison: Comparison) -> Plot | None:
    timed = [
        (r, r.speed.old_us, r.speed.new_us)
        for r in comparison.speeds
        if r.speed.old_us and r.speed.new_us
    ]
    if not timed:
        return None
    plot = Plot(380, 96, "old time, in microseconds", "new time")
    times = [time for _, *pair in timed for time in pair]
    across, up = (
        _LogAxis.around(times, *ends) for ends in ((plot.left, plot.right), (plot.bottom, plot.top))
    )
    plot.x_ticks, plot.y_ticks = across.ticks(), up.ticks()
    plot.lines.append(("unchanged", [(plot.left, plot.bottom), (plot.right, plot.top)]))
    plot.legend = {"bad": "slower", "good": "faster", "plain": "neither"}
    for pair, old, new in timed:
        style, figure = (
            _PACE_STYLES.get(pair.speed.pace, "plain"),
            f"{duration(old)} to {duration(new)}",
        )
        plot.add(across.at(old), up.at(new), style, pair.new, figure)
    return plot
