"""Joins the shards of one run, or runs of different cases or devices, into one file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ....reference.errors import InputError
from ..device_tags import DeviceTags
from ..run import Planned, Run
from .reading import stored_plans
from .writing import create_run, require_vacant

_MAY_DIFFER = (
    *("started", "shard", "tuning", "source", "given_drivers", "repeats", "max_launch_ms"),
    *("plugins", "networks"),
)


def merge(runs: Sequence[Run], out: Path, *, overwrite: bool) -> None:
    """`out` appears whole, or not at all."""
    _require_alike(runs)
    if any(run.shard for run in runs):
        _require_every_shard_once(runs)
    else:
        _require_no_overlap(runs)
    runs = sorted(runs, key=lambda run: run.shard.number if run.shard else 0)
    facts = {**runs[0].facts, "shard": None, "started": min(run.started for run in runs)}
    facts["plugins"] = {name: own for run in runs for name, own in run.facts["plugins"].items()}
    networks = {repr(each): each for run in runs for each in run.facts["networks"]}
    facts["networks"] = list(networks.values())
    if any(run.facts[name] != facts[name] for run in runs for name in ("source", "given_drivers")):
        facts["source"] = None
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.resolve().parent) as folder:
        draft, tags = Path(folder, "merged"), DeviceTags()
        with create_run(draft, facts, _all_cases(runs)) as writer:
            for run in runs:
                tag = {name: tags.of(name, device) for name, device in run.devices.items()}
                for name, device in run.devices.items():
                    writer.add_device(tag[name], device, run.calibrations.get(name))
                writer.add_stored_plans(stored_plans(run.path))
                for row, timings in zip(run.rows, run.timings, strict=True):
                    writer.add_row(replace(row, device=tag[row.device]), timings)
        if not overwrite:
            require_vacant(out)
        # SQLite would roll the journal of a killed run back into the file that replaces it.
        Path(f"{out.resolve()}-journal").unlink(missing_ok=True)
        draft.replace(out.resolve())


def _all_cases(runs: Sequence[Run]) -> list[Planned]:
    """What one run left undone on a device, another may have done."""
    tags, done = DeviceTags(), Counter[str]()
    places: dict[str, set[object]] = defaultdict(set)
    for index, run in enumerate(runs):
        devices = [tags.of(name, device) for name, device in run.devices.items()]
        for each in run.cases:
            unnamed = ((index, place) for place in range(each.wanted))
            places[each.case].update(devices if each.wanted == len(devices) else unnamed)
            done[each.case] += each.done
    return [Planned(case, len(wanted), done[case]) for case, wanted in places.items()]


def _require_alike(runs: Sequence[Run]) -> None:
    first = runs[0]
    for run in runs:
        if run.is_qualification:
            raise InputError(f"{run.path} is a qualification, which stands alone; leave it out")
        for name, value in first.facts.items():
            if name not in _MAY_DIFFER and run.facts.get(name) != value:
                values = f"{value!s:.60} and {run.facts.get(name)!s:.60}"
                raise InputError(
                    f"{first.path} and {run.path} differ in {name.replace('_', ' ')} ({values}); "
                    "merge only runs that were made in the same way"
                )


def _require_every_shard_once(runs: Sequence[Run]) -> None:
    first, shard = next((run, run.shard) for run in runs if run.shard)
    cases = {each.case for each in first.cases}
    by_number: dict[int, Run] = {}
    for run in runs:
        if not run.shard or run.shard.count != shard.count:
            other = f"shard {run.shard}" if run.shard else "no shard"
            raise InputError(f"{first.path} is shard {shard}, but {run.path} is {other}")
        if strangers := cases.symmetric_difference(each.case for each in run.cases):
            raise InputError(
                f"{first.path} and {run.path} are shards of different sweeps: only one of them "
                f"lists {min(strangers)}; give every shard the same sources"
            )
        if twin := by_number.get(run.shard.number):
            raise InputError(f"shard {run.shard} is doubled: it is {twin.path} and {run.path}")
        by_number[run.shard.number] = run
    if absent := [f"{n}/{shard.count}" for n in range(1, shard.count + 1) if n not in by_number]:
        more = f" and {len(absent) - 8} more" * (len(absent) > 8)
        raise InputError(f"missing shard {', '.join(absent[:8])}{more}; name the file of each")
    if len({each.wanted for run in runs for each in run.cases if each.wanted}) > 1:
        raise InputError("the shards ran on different numbers of devices; give each the same list")
    owned = sorted(each.case for run in runs for each in run.cases if each.wanted)
    if owned != sorted(cases):
        raise InputError("the shards do not add up; make them all with one version of clverify")


def _require_no_overlap(runs: Sequence[Run]) -> None:
    tags, holders = DeviceTags(), dict[tuple[str, str], int]()
    for index, run in enumerate(runs):
        tag = {name: tags.of(name, device) for name, device in run.devices.items()}
        for row in run.rows:
            if (other := holders.setdefault((row.case, tag[row.device]), index)) != index:
                raise InputError(
                    f"{row.case} on {row.device} is doubled: it is in {runs[other].path} and "
                    f"{run.path}; use `clverify compare` for two runs of the same cases"
                )
