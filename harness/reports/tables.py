"""The tables and headings that several formats share."""

from collections.abc import Iterable, Iterator

from ..gate.comparison import Comparison, Race
from ..gate.speed import Pace
from ..rows import Row
from ..runs.run import Run
from ..summary import duration
from .columns import Table


def run_heading(run: Run) -> Iterator[str]:
    shard = f", shard {run.shard}" * bool(run.shard)
    cache = f", {run.facts['cache']} cache" * (run.facts["command"] == "bench")
    yield f"clverify {run.clverify_version}, seed {run.seed}, started {run.started}{shard}{cache}"
    for name, device in run.devices.items():
        yield f"{name}: {device.name}, driver {device.driver_version}"
        if calibration := run.calibrations.get(name):
            yield f"{name}: {calibration}"


def _figure(value: float | None, form: str = ",.1f") -> str:
    return "-" if value is None else format(value, form)


def time_table(rows: Iterable[Row], *, with_devices: bool) -> Table:
    """A benchmark's figures. The spread is the range of the processes' medians."""
    heading = ["time", "spread", "GFLOP/s", "GB/s", "of ceiling", "build", "kernel", "case"]
    lines = [
        [
            duration(row.time_us),
            f"{(max(row.process_times_us) - min(row.process_times_us)) / row.time_us:.1%}",
            _figure(row.gflop_per_s),
            _figure(row.gbyte_per_s),
            _figure(row.ceiling_share, ".0%"),
            duration(row.build_ms and 1000 * row.build_ms),
            f"{row.kernel}" + " *" * row.selected,
            row.case,
            *[row.device] * with_devices,
        ]
        for row in rows
        if row.time_us and row.process_times_us
    ]
    return Table([*heading, *["device"] * with_devices], lines, range(6))


def has_several_devices(comparison: Comparison) -> bool:
    return max(len(comparison.old.devices), len(comparison.new.devices)) > 1


def race_kernels(race: Race) -> str:
    changed = race.old.kernel != race.new.kernel
    return f"{race.new.kernel}" + f", for {race.old.kernel}" * changed


def race_basis(race: Race) -> str:
    speed = race.speed
    basis = speed.basis + ", measured again" * speed.again if speed.interval else "no interval"
    return basis + f"; expected: {race.excuse}" * bool(race.excuse)


def races_at(comparison: Comparison, pace: Pace) -> list[Race]:
    """The most notable first."""
    races = [race for race in comparison.races if race.speed.pace is pace]
    return sorted(races, key=lambda race: race.speed.ratio or 1, reverse=pace is not Pace.FASTER)


def speed_table(races: Iterable[Race], *, with_devices: bool) -> Table:
    heading = ["ratio", "interval", "old", "new", "kernel", "case", "from"]
    lines = [
        [
            _figure(race.speed.ratio, ".3f"),
            "{:.3f} to {:.4g}".format(*race.speed.interval) if race.speed.interval else "-",
            duration(race.speed.old_us),
            duration(race.speed.new_us),
            race_kernels(race),
            race.new.case,
            race_basis(race),
            *[race.new.device] * with_devices,
        ]
        for race in races
    ]
    return Table([*heading, *["device"] * with_devices], lines, range(4))
